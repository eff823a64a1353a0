//! The pods of runs, and what is done to them.
//!
//! A pod is created without a node, and bound once the ledger has its UID. A pod can be bound only
//! once, so work starts at most once however often a request is repeated, and a creation that
//! arrives late starts nothing.

use nodeward_model::UnixTime;
use nodeward_model::text::Text;

use super::short_hash;

/// Which of a run's two templates a pod is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Work,
    Verify,
}

/// A pod with the label of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunPod {
    pub name: Text,
    pub uid: Text,
    pub run: Text,
    pub token: Text,
    /// None until it is bound.
    pub node: Option<Text>,
    pub created: UnixTime,
    pub is_deleting: bool,
    pub state: PodState,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum PodState {
    #[default]
    Running,
    /// A container cannot start yet, for this reason.
    Waiting(String),
    Succeeded,
    Failed(Termination),
}

/// How a pod has failed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Termination {
    /// None if no container has failed, as when the kubelet refuses the pod.
    pub exit_code: Option<i32>,
    pub reason: String,
    pub log: String,
}

/// A request about a pod that a plan wants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodAction {
    Create { name: Text, run: Text, step: Step, node: Text, token: Text },
    Bind { name: Text, uid: Text, node: Text, token: Text },
    Delete { name: Text, uid: Text },
}

impl PodAction {
    pub fn pod(&self) -> &Text {
        let (Self::Create { name, .. } | Self::Bind { name, .. } | Self::Delete { name, .. }) =
            self;
        name
    }
}

impl Step {
    pub fn name(self) -> &'static str {
        match self {
            Self::Work => "work",
            Self::Verify => "verify",
        }
    }

    pub(super) fn pod_name(self, run: &str, node: &str, token: &str) -> Text {
        format!("{run}-{}-{}", self.name(), short_hash(&format!("{node} {token}"))).into()
    }
}

impl RunPod {
    /// Whether it may be running something on a node.
    pub(super) fn is_at_work(&self) -> bool {
        self.node.is_some() && matches!(self.state, PodState::Running | PodState::Waiting(_))
    }

    pub(super) fn delete(&self) -> Option<PodAction> {
        let (name, uid) = (self.name.clone(), self.uid.clone());
        (!self.is_deleting).then_some(PodAction::Delete { name, uid })
    }
}

impl Termination {
    /// Whether the pod ended as one does whose host shuts down: by a signal, or in a way that the
    /// kubelet could not see.
    pub(super) fn may_be_a_reboot(&self) -> bool {
        match self.exit_code {
            _ if ["OOMKilled", "DeadlineExceeded", "Evicted"].contains(&&*self.reason) => false,
            Some(code) => [129, 137, 143, 255].contains(&code),
            None => ["Terminated", "NodeShutdown"].contains(&&*self.reason),
        }
    }
}
