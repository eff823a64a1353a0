//! Reasons to take a node out of service, whoever has them.

pub use nodeward_nodestate::Disruption;

use nodeward_model::UnixTime;
use nodeward_model::text::{Pairs, Text};

use super::Pod;

/// One reason to drain a node: either a DrainRequest, or an agent's need.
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
}

impl Demand {
    /// Whether it is an agent's, and not a DrainRequest.
    pub fn is_need(&self) -> bool {
        self.vf_prefix.is_some()
    }
}

/// The pods that a node's demands, taken together, want gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvictionScope {
    all: bool,
    vf_prefix: Option<Text>,
    /// Whether VFs are to change under a running kernel.
    is_live_change: bool,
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
        }
    }

    /// Whether the pod's VFs would change under it, were it left running.
    pub(super) fn changes_vfs_of(&self, pod: &Pod) -> bool {
        self.is_live_change && self.vf_prefix.as_ref().is_some_and(|prefix| pod.holds_vfs(prefix))
    }

    /// Whether this pod must be gone before the node counts as drained.
    pub fn takes(&self, pod: &Pod) -> bool {
        let holds_vfs = || self.vf_prefix.as_ref().is_some_and(|prefix| pod.holds_vfs(prefix));
        match pod.shape.stays {
            true => holds_vfs() && (self.is_live_change || !pod.shape.is_rooted),
            false => self.all || pod.shape.unreadable.is_some() || holds_vfs(),
        }
    }
}
