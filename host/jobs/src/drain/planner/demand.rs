//! Reasons to take a node out of service, whoever has them.

pub use nodeward_nodestate::Disruption;

use std::fmt;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::text::{Pairs, Text};
use nodeward_nodestate::RebootOrder;
use serde::{Deserialize, Serialize};

use super::PodRules;

/// One reason to drain a node: a DrainRequest, another tool's object, an agent's need, a run or a repair.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// The demand's identity. It is never reused, so that "drained" can say which demand it
    /// answers.
    pub token: Text,
    /// The node's name. A demand outlives a Node that is deleted and made again.
    pub node: Text,
    /// The DrainRequest's name, if it is one.
    pub request: Option<Text>,
    pub labels: Pairs,
    pub reason: Text,
    pub requestor: Option<Text>,
    /// Whether the drain may begin outside the pool's windows.
    pub is_urgent: bool,
    pub disruption: Disruption,
    pub pods: Arc<PodRules>,
    /// The tool whose object this is, if it is one.
    pub tool: Option<Tool>,
    /// Whether a DrainRequest or a tool wants the node to itself.
    pub is_exclusive: bool,
    /// Whether the requester has been told that its turn has begun, so that nobody may go before it.
    pub has_turn: bool,
    /// An agent's need takes the pods that request a resource with this prefix, whatever else it takes.
    pub vf_prefix: Option<Text>,
    /// The resources with that prefix that do not count, since their PFs do not change.
    pub spared_resources: Vec<String>,
    /// Whether an agent asks in order to apply its node's configuration.
    pub is_for_spec: bool,
    /// Whether the requester has been told that the node is drained.
    pub is_answered: bool,
    /// Whether the agent has yet to report on the latest version of its NodeState.
    pub is_agent_behind: bool,
    pub since: UnixTime,
    /// A node whose demand has a higher one gets a slot first.
    pub priority: i32,
    /// What a run or a repair is doing with the node. Such a demand has the node to itself.
    pub activity: Option<Activity>,
    /// What has gone wrong with the work on the node.
    pub failure: Option<Text>,
}

/// Another project whose objects ask for drains, if `--serve` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tool {
    Nvidia,
    Medik8s,
    SriovOperator,
}

impl Tool {
    pub const ALL: [Self; 3] = [Self::Nvidia, Self::Medik8s, Self::SriovOperator];

    /// Returns the tool's name in `--serve`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nvidia => "nvidia",
            Self::Medik8s => "medik8s",
            Self::SriovOperator => "sriov-operator",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name() == name)
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How far a run or a repair has got with a node.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Activity {
    /// It waits for the node to be drained. In a trial, only one of its nodes gets a slot at a time.
    Waiting {
        is_trial: bool,
    },
    /// A pod is at work, so the node's agent must leave the node alone.
    Working,
    Rebooting(RebootOrder),
    /// It waits to be told that the node is fit.
    Recovering,
    /// A run has finished as a step of a repair.
    Finished,
    /// It has failed or is a quarantine, and keeps the node drained for a person.
    Parked,
}

/// The label by which a run's pod names its demand's token. A drain leaves such a pod alone.
pub const ATTEMPT_LABEL: &str = "nodeward.io/attempt";

impl Demand {
    /// Whether it is an agent's.
    pub fn is_need(&self) -> bool {
        self.vf_prefix.is_some()
    }

    /// Whether it is a DrainRequest or a tool's object.
    pub fn is_request(&self) -> bool {
        !self.is_need() && self.activity.is_none()
    }

    /// Whether it is a MaintenanceRun's own, and not a repair that uses the run's templates.
    pub(super) fn is_run(&self) -> bool {
        self.activity.is_some() && self.requestor.as_deref() != Some(super::REPAIR)
    }

    pub(super) fn is_unbegun_run(&self) -> bool {
        self.is_run()
            && !self.is_answered
            && matches!(self.activity, Some(Activity::Waiting { .. }))
    }

    /// Whether it is a run or a repair that does nothing until it is told that the node is fit.
    pub(super) fn awaits_fitness(&self) -> bool {
        matches!(self.activity, Some(Activity::Waiting { .. } | Activity::Recovering))
    }

    /// Whether its pod has outlasted the run's timeout, and is still at work.
    pub(super) fn has_hung(&self) -> bool {
        self.activity == Some(Activity::Working) && self.failure.is_some()
    }

    /// Names whoever asks, for people.
    pub fn asker(&self) -> Text {
        let named = self.requestor.as_ref().or(self.request.as_ref());
        named.cloned().unwrap_or_else(|| "agent".into())
    }
}
