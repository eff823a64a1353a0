//! Reasons to take a node out of service, whoever has them.

pub use nodeward_nodestate::Disruption;

use nodeward_model::UnixTime;
use nodeward_model::text::{Pairs, Text};
use nodeward_nodestate::RebootOrder;
use serde::{Deserialize, Serialize};

use super::Pod;

/// One reason to drain a node: a DrainRequest, an agent's need, a run or a repair.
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
    /// An agent's need takes the pods that request a resource with this prefix, whatever else it takes.
    pub vf_prefix: Option<Text>,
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
    /// What has gone wrong with that.
    pub failure: Option<Text>,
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

    /// Whether it is a DrainRequest.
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

/// The pods that a node's demands, taken together, want gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvictionScope {
    all: bool,
    vf_prefix: Option<Text>,
    /// Whether VFs are to change under a running kernel.
    is_live_change: bool,
    /// The tokens of the runs and repairs, whose own pods stay.
    attempts: Vec<Text>,
}

impl EvictionScope {
    /// Combines a node's demands. If there are none, the result is the same as for a DrainRequest.
    pub(super) fn of(demands: &[Demand]) -> Self {
        Self {
            all: demands.is_empty()
                || demands.iter().any(|it| it.disruption >= Disruption::AllPods),
            is_live_change: demands
                .iter()
                .any(|it| it.is_need() && it.disruption < Disruption::Reboot),
            vf_prefix: demands.iter().find_map(|it| it.vf_prefix.clone()),
            attempts: demands
                .iter()
                .filter(|it| it.activity.is_some())
                .map(|it| it.token.clone())
                .collect(),
        }
    }

    /// Whether the pod's VFs would change under it, were it left running.
    pub(super) fn changes_vfs_of(&self, pod: &Pod) -> bool {
        self.is_live_change && self.vf_prefix.as_ref().is_some_and(|prefix| pod.holds_vfs(prefix))
    }

    /// Whether this pod must be gone before the node counts as drained.
    pub fn takes(&self, pod: &Pod) -> bool {
        let holds_vfs = || self.vf_prefix.as_ref().is_some_and(|prefix| pod.holds_vfs(prefix));
        let attempt = || pod.shape.labels.shared(ATTEMPT_LABEL);
        match pod.shape.stays {
            // A run's pod that has ended is kept for its log.
            _ if pod.is_finished() && attempt().is_some() => false,
            _ if self.attempts.iter().any(|token| Some(token) == attempt()) => false,
            true => holds_vfs() && (self.is_live_change || !pod.shape.is_rooted),
            false => self.all || pod.shape.unreadable.is_some() || holds_vfs(),
        }
    }
}
