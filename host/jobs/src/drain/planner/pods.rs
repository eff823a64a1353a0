//! Pods and their disruption budgets, and what `kubectl drain` would make of them.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::daemon_set::Toleration;
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::node::{Node, Uid};
use nodeward_model::text::{Pairs, Text};

use super::{Eviction, EvictionScope};

/// `"true"`, or for how long after its start a pod is not to be evicted.
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

/// How overdue a pod's deletion must be, on a node that is not Ready, for a drain to stop waiting.
const OVERDUE_SECONDS: i64 = 60;

/// The fields of a Pod that drains use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub name: Text,
    pub uid: Uid,
    pub node: Option<Text>,
    pub shape: Arc<PodShape>,
    pub phase: PodPhase,
    pub started: Option<UnixTime>,
    pub is_ready: bool,
    /// Its `deletionTimestamp`, which is when its grace period ends.
    pub deletion_due: Option<UnixTime>,
    /// Its PersistentVolumeClaims, each as `namespace/name`.
    pub claims: Box<[Text]>,
    /// Its `spec.affinity` as JSON. It is not in the shape, since a DaemonSet gives each pod its own.
    pub affinity: Option<Text>,
}

/// A pod's request not to be evicted.
pub(super) struct Protection {
    pub annotation: &'static str,
    /// With none, it lasts for as long as the pod runs.
    pub until: Option<UnixTime>,
}

/// What the replicas of a workload have in common. They share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodShape {
    pub namespace: Text,
    pub labels: Pairs,
    pub annotations: Pairs,
    /// The kind and name of its controller.
    pub owner: Option<(Text, Text)>,
    pub priority: i32,
    /// The resource requests, each as a number in its base unit.
    pub requests: Pairs,
    pub node_selector: Pairs,
    pub tolerations: Arc<Vec<Toleration>>,
    pub has_empty_dir: bool,
    /// A DaemonSet's pod or a mirror pod, which would only come straight back.
    pub stays: bool,
    /// No taint of ours would keep it away either.
    pub is_rooted: bool,
    /// Its controller may put a replacement on the same node, since it tolerates the cordon or names
    /// its node. This is never so for a pod that stays.
    pub ignores_cordon: bool,
    /// Why it would not decode. It is then never evicted, and never taken to be gone.
    pub unreadable: Option<Text>,
}

/// A pod's `status.phase`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
pub enum PodPhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

/// The fields of a PodDisruptionBudget that drains use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DisruptionBudget {
    pub namespace: Text,
    pub name: Text,
    /// None selects no pod.
    pub selector: Option<LabelSelector>,
    /// Zero while its status is out of date.
    pub allowed: u32,
    pub current_healthy: u32,
    pub desired_healthy: u32,
    pub expected: u32,
    pub always_allows_unhealthy: bool,
}

/// Why a pod is still on its node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blocker {
    Unreadable(Text),
    Rooted,
    /// It holds VFs that are to change, and came back after it was evicted.
    Returned,
    /// With the annotation that says so.
    DoNotDisrupt(&'static str),
    /// These two have the setting that would let the pod be evicted.
    NoController(&'static str),
    EmptyDir(&'static str),
    /// The API server refuses to evict such a pod, whatever the budgets allow.
    SeveralBudgets(Vec<Text>),
    Budget(Text),
    Terminating,
}

impl Pod {
    /// Orders pods as a cache does, by `namespace/name`.
    pub(super) fn by_key(&self, other: &Self) -> Ordering {
        let [ours, theirs] = [self, other]
            .map(|pod| pod.shape.namespace.bytes().chain(*b"/").chain(pod.name.bytes()));
        ours.cmp(theirs)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_due.is_some()
    }

    /// When a drain stops waiting for it to go. Only a kubelet can finish a deletion, and that of a
    /// dead node never will.
    pub(super) fn given_up_at(&self, node: &Node) -> Option<UnixTime> {
        self.deletion_due.filter(|_| !node.is_ready).map(|due| due + OVERDUE_SECONDS)
    }

    /// Whether it has an annotation by which it may ask not to be evicted.
    pub(super) fn may_be_protected(&self) -> bool {
        let annotations = &self.shape.annotations;
        annotations.get(SAFE_TO_EVICT) == Some("false") || annotations.get(DO_NOT_DISRUPT).is_some()
    }

    /// Whether it asks autoscalers not to evict it, which drains respect too.
    pub(super) fn protection(&self, rules: &Eviction, now: UnixTime) -> Option<Protection> {
        let annotations = &self.shape.annotations;
        if rules.ignore_do_not_disrupt || self.is_finished() || self.is_deleting() {
            return None;
        } else if annotations.get(SAFE_TO_EVICT) == Some("false") {
            return Some(Protection { annotation: SAFE_TO_EVICT, until: None });
        }
        let until = match annotations.get(DO_NOT_DISRUPT)? {
            "true" => None,
            text => {
                let seconds = text.parse::<jiff::SignedDuration>().ok()?.as_secs();
                self.started.map(|started| started.saturating_add(seconds))
            }
        };
        until.is_none_or(|at| now < at).then_some(Protection { annotation: DO_NOT_DISRUPT, until })
    }

    pub(super) fn is_finished(&self) -> bool {
        matches!(self.phase, PodPhase::Succeeded | PodPhase::Failed)
    }

    pub(super) fn is_static(&self) -> bool {
        self.shape.stays && self.shape.owner.as_ref().is_none_or(|(kind, _)| &**kind != "DaemonSet")
    }

    /// Returns the rest of the name of each resource with this prefix that a container requests. Init
    /// containers count too.
    pub fn resources_with_prefix(&self, prefix: &str) -> impl Iterator<Item = &str> {
        let requested = self.shape.requests.iter().filter(|(_, amount)| *amount != "0");
        requested.filter_map(move |(name, _)| name.strip_prefix(prefix)?.strip_prefix('/'))
    }

    /// As with kubectl, while one pod is refused none on its node is evicted.
    pub(super) fn refusal(
        &self,
        rules: &Eviction,
        scope: &EvictionScope,
        now: UnixTime,
    ) -> Option<Blocker> {
        if let Some(Protection { annotation, .. }) = self.protection(rules, now) {
            return Some(Blocker::DoNotDisrupt(annotation));
        }
        let PodShape { owner, has_empty_dir, unreadable, .. } = &*self.shape;
        match unreadable {
            Some(cause) => Some(Blocker::Unreadable(cause.clone())),
            None if self.is_finished() || self.is_deleting() => None,
            None if self.shape.is_rooted => Some(Blocker::Rooted),
            None => {
                let empty_dir = has_empty_dir.then(|| scope.keeps_empty_dir(self, rules));
                let bare = owner.is_none().then(|| scope.keeps_bare_pod(self, rules));
                empty_dir
                    .flatten()
                    .map(Blocker::EmptyDir)
                    .or(bare.flatten().map(Blocker::NoController))
            }
        }
    }

    /// Whether evicting it draws on the budget.
    pub(super) fn spends(&self, budget: &DisruptionBudget) -> bool {
        let is_healthy =
            budget.current_healthy >= budget.desired_healthy && budget.desired_healthy > 0;
        self.is_ready || !(budget.always_allows_unhealthy || is_healthy)
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.shape.namespace, self.name)
    }
}

impl Blocker {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Unreadable(_) => "PodUnreadable",
            Self::Rooted | Self::Returned => "CannotLeave",
            Self::DoNotDisrupt(_) => "DoNotDisrupt",
            Self::NoController(_) => "NoController",
            Self::EmptyDir(_) => "EmptyDir",
            Self::SeveralBudgets(_) => "SeveralDisruptionBudgets",
            Self::Budget(_) => "DisruptionBudget",
            Self::Terminating => "Terminating",
        }
    }

    /// Whether it is nodeward that will not evict the pod. No other on its node is then evicted.
    pub(super) fn is_refusal(&self) -> bool {
        !matches!(self, Self::SeveralBudgets(_) | Self::Budget(_) | Self::Terminating)
    }

    pub fn budgets(&self) -> &[Text] {
        match self {
            Self::SeveralBudgets(names) => names,
            Self::Budget(name) => std::slice::from_ref(name),
            _ => &[],
        }
    }
}

/// The text is a phrase that follows the pod's name.
impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(cause) => write!(f, "cannot be read: {cause}"),
            Self::Rooted => f.write_str("holds VFs, and is a static pod or tolerates the taint nodeward.io/vfs-changing; take it off the node yourself"),
            Self::Returned => f.write_str("holds VFs, and came back in spite of the cordon; take it off the node yourself"),
            Self::DoNotDisrupt(annotation) => write!(f, "asks not to be disrupted, with the annotation {annotation} (drain.ignoreDoNotDisrupt would evict it)"),
            Self::NoController(setting) => write!(f, "has no controller to make it again ({setting} would evict it)"),
            Self::EmptyDir(setting) => write!(f, "has an emptyDir ({setting} would evict it)"),
            Self::SeveralBudgets(names) => {
                write!(f, "has more than one PodDisruptionBudget: {}", names.join(", "))
            }
            Self::Budget(name) => write!(f, "is held by PodDisruptionBudget {name}"),
            Self::Terminating => f.write_str("is terminating"),
        }
    }
}
