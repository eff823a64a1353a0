//! A Node, cut down to the fields that decisions use.

use std::fmt;
use std::sync::Arc;

use crate::UnixTime;
use crate::prefix::{PodCidr, Prefix};
use crate::text::{Pairs, Text};

/// The annotation that lists the labels and the other annotations that nodeward added when it cordoned the node.
pub const ADDED: &str = "nodeward.io/drain-added";

/// The annotation which says that someone else had already cordoned the node. It shows who owns the
/// cordon if managedFields are lost.
pub const FOUND_CORDONED: &str = "nodeward.io/drain-found-cordoned";

/// A Node's UID, which tells it from an earlier Node with the same name.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Deserialize,
    serde::Serialize,
)]
pub struct Uid(Text);

impl From<&str> for Uid {
    fn from(uid: &str) -> Self {
        Self(uid.into())
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The fields of a Kubernetes Node that planners and policies use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: Text,
    pub uid: Uid,
    pub created: UnixTime,
    pub is_deleting: bool,
    pub is_ready: bool,
    /// Whether the condition NetworkUnavailable is True.
    pub is_network_unavailable: bool,
    /// Who has cordoned the node, or `None` if it is schedulable.
    pub cordon: Option<Cordon>,
    /// The field managers of `spec.unschedulable`.
    pub cordoned_by: Box<[Text]>,
    /// The names in `status.volumesAttached`. Only a drain needs them, so they are kept only for a
    /// cordoned node.
    pub attached_volumes: Box<[Text]>,
    pub labels: Pairs,
    pub annotations: Pairs,
    pub taints: Box<[Taint]>,
    /// The boot ID, which changes with each reboot. It is empty until the kubelet has reported one.
    pub boot_id: Text,
    pub provider_id: Option<Text>,
    /// The quantities in `status.capacity`, unparsed.
    pub capacity: Pairs,
    /// The quantities in `status.allocatable`, unparsed.
    pub allocatable: Pairs,
    /// The conditions, sorted by type.
    pub conditions: Arc<[Condition]>,
    pub software: Arc<Software>,
    /// The type and the value of each of `status.addresses`.
    pub addresses: Arc<[(Text, Text)]>,
    pub pod_cidrs: Box<[PodCidr]>,
    /// Why the object could not be decoded. Only the node's identity and its CIDRs are known then.
    pub unreadable: Option<Text>,
}

/// One of a Node's `status.conditions`. It lacks the message and the time of the last heartbeat, so
/// that a heartbeat wakes no job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Condition {
    pub kind: Text,
    pub status: Text,
    pub reason: Text,
    /// When the status last changed.
    pub since: Option<UnixTime>,
}

/// What a node runs, from `status.nodeInfo`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Software {
    pub kubelet_version: String,
    pub kernel_version: String,
    pub container_runtime_version: String,
    pub os_image: String,
}

impl Node {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| *condition.kind == *kind)
    }

    /// Orders nodes as an informer lists them.
    pub fn by_name(&self, other: &Self) -> std::cmp::Ordering {
        self.name.cmp(&other.name)
    }

    /// Whether the node is Ready and its network is available.
    pub fn is_working(&self) -> bool {
        self.is_ready && !self.is_network_unavailable
    }

    /// Returns the address blocks that the node's pod CIDRs take up.
    pub fn prefixes(&self) -> impl Iterator<Item = Prefix> {
        self.pod_cidrs.iter().filter_map(|cidr| cidr.prefix)
    }

    /// Whether it has a taint with this key, of any effect.
    pub fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| &*taint.key == key)
    }
}

/// Finds a node in a list that is sorted by name, as an informer's is.
pub fn find_node<'a>(nodes: &'a [Arc<Node>], name: &str) -> Option<&'a Arc<Node>> {
    nodes.binary_search_by(|node| (*node.name).cmp(name)).ok().map(|index| &nodes[index])
}

/// Who owns a node's `spec.unschedulable`, according to managedFields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cordon {
    /// Only nodeward has cordoned the node.
    Ours,
    /// Someone else has cordoned the node, alone or as well as nodeward.
    Theirs,
}

/// Finds who owns a node's cordon. `managers` returns the field managers of the field at a path,
/// and `ours` is the name of nodeward's field manager.
///
/// A restore from a backup leaves a Node with no managedFields, or with one manager for all of it.
/// The cordon is then still nodeward's if it has the same managers as the [`ADDED`] annotation.
pub fn whose_cordon(
    annotations: &Pairs,
    ours: &str,
    managers: impl Fn(&[&str]) -> Vec<Text>,
) -> Cordon {
    let of_cordon = managers(&["spec", "unschedulable"]);
    let was_restored = annotations.get(ADDED).is_some()
        && annotations.get(FOUND_CORDONED).is_none()
        && of_cordon == managers(&["metadata", "annotations", ADDED]);
    if of_cordon == [ours.into()] || was_restored { Cordon::Ours } else { Cordon::Theirs }
}

/// One of a Node's `spec.taints`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: TaintEffect,
}

/// What a taint does to pods that do not tolerate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl TaintEffect {
    pub fn name(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }

    /// Parses an effect as Kubernetes spells it.
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::NoSchedule, Self::PreferNoSchedule, Self::NoExecute];
        all.into_iter().find(|effect| effect.name() == name)
    }
}
