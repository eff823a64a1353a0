//! A Node, cut down to the fields that decisions use.

use std::fmt;

use crate::UnixTime;
use crate::prefix::{PodCidr, Prefix};
use crate::text::{Pairs, Text};

/// The annotation that lists the other annotations that nodeward added when it cordoned the node.
pub const ADDED: &str = "nodeward.io/drain-added";

/// The annotation which says that someone else had cordoned the node already. It tells whose the
/// cordon is once managedFields are lost.
pub const FOUND_CORDONED: &str = "nodeward.io/drain-found-cordoned";

/// What tells a Node from an earlier one with the same name.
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

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: Text,
    pub uid: Uid,
    pub created: UnixTime,
    pub is_deleting: bool,
    pub is_ready: bool,
    /// Its condition NetworkUnavailable is True.
    pub is_network_unavailable: bool,
    pub cordon: Option<Cordon>,
    /// The field managers of its cordon.
    pub cordoned_by: Box<[Text]>,
    /// From `status.volumesAttached`. Only a drain needs them, so only a cordoned node has any.
    pub attached_volumes: Box<[Text]>,
    pub labels: Pairs,
    pub annotations: Pairs,
    pub taints: Box<[Taint]>,
    /// It changes with each reboot. Empty until the kubelet has reported one.
    pub boot_id: Text,
    pub provider_id: Option<Text>,
    /// Quantities, as written.
    pub capacity: Pairs,
    pub pod_cidrs: Box<[PodCidr]>,
    /// Why the object would not decode. Only its identity and its CIDRs are then known.
    pub unreadable: Option<Text>,
}

impl Node {
    /// Whether it is Ready and has a network.
    pub fn is_working(&self) -> bool {
        self.is_ready && !self.is_network_unavailable
    }

    /// The addresses that its pod CIDRs take up.
    pub fn prefixes(&self) -> impl Iterator<Item = Prefix> {
        self.pod_cidrs.iter().filter_map(|cidr| cidr.prefix)
    }

    /// Whether it has a taint with this key, of any effect.
    pub fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| &*taint.key == key)
    }
}

/// Whose `spec.unschedulable` is, by managedFields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cordon {
    Ours,
    /// Another's, or one that another has a share in.
    Theirs,
}

/// Whose a node's cordon is. `managers` gives the field managers of the field at a path, and
/// `ours` is nodeward's name among them.
///
/// A restore from a backup leaves a Node with no managedFields, or with one manager for all of it.
/// The cordon is then still ours if it has the same managers as an annotation that we wrote with it.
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: TaintEffect,
}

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

    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::NoSchedule, Self::PreferNoSchedule, Self::NoExecute];
        all.into_iter().find(|effect| effect.name() == name)
    }
}
