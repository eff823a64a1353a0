//! A NodeState's spec. Interfaces have the field names of SriovNetworkNodeState.
//!
//! Doc comments on `JsonSchema` types become descriptions in the CRD, so comments that are only for
//! readers of the code use `//`.

use std::fmt;
use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Need, is_default};

// The spec of a NodeState, which the controller writes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DesiredState {
    #[serde(flatten)]
    pub configuration: Configuration,
    /// What the node goes back to, if a change is withdrawn before it has begun.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previous: Option<Configuration>,
    /// A time. A later one makes the agent try again what it has given up on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: String,
    /// The node has been drained for one need of its agent's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drained: Option<Drained>,
    /// A run or a repair wants the node rebooted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reboot: Option<RebootOrder>,
}

// The controller's order to reboot. The agent then asks for a drain, as it does for any reboot.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RebootOrder {
    /// The status echoes it, if no reboot is required.
    pub token: String,
    /// The boot to end. In any other the order means nothing, so it causes one reboot at most.
    #[serde(rename = "bootID")]
    pub boot_id: String,
    /// Reboot only if the host's reboot sentinel is set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub if_required: bool,
}

// The SR-IOV configuration of one node, rendered from the policies that select the node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
pub struct Configuration {
    /// The ControllerRevision that this was rendered from. With none, the agent touches no NIC.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: String,
    /// Of the interfaces. The status echoes it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub interfaces: Vec<PfSpec>,
}

// The desired state of one physical function (PF).
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PfSpec {
    pub pci_address: String,
    #[serde(default)]
    pub name: String,
    #[schemars(with = "i32")]
    pub num_vfs: u32,
    /// The PF's is raised to this, and never lowered.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<i32>")]
    pub mtu: Option<u32>,
    /// Someone else makes the VFs, and sets the PF's MTU.
    #[serde(default, skip_serializing_if = "is_default")]
    pub externally_managed: bool,
    /// The strongest policy's comes first. No two overlap.
    #[serde(default)]
    pub vf_groups: Vec<VfGroup>,
}

// A range of a PF's virtual functions (VFs), which one policy offers as one resource.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VfGroup {
    pub resource_name: String,
    pub policy_name: String,
    /// Such as 0-3.
    #[schemars(with = "String")]
    pub vf_range: VfRange,
    #[serde(default)]
    pub device_type: DeviceType,
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<i32>")]
    pub mtu: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_rdma: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub need_vhost_net: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub exclude_topology: bool,
}

// The kind of driver that a VF is bound to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceType {
    #[default]
    Netdevice,
    VfioPci,
}

/// A range of VF numbers that includes both ends, written as `0-3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct VfRange {
    pub first: u32,
    pub last: u32,
}

// The controller's confirmation that it has drained the node for one drain request.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
pub struct Drained {
    /// That of the need. The agent acts on no other.
    pub token: String,
    pub scope: Disruption,
}

// How much of a node's workload a change disrupts. The variants are ordered from least to most.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema, Serialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Disruption {
    None,
    SriovPods,
    #[default]
    AllPods,
    Reboot,
}

impl DesiredState {
    /// Whether the controller says that it has drained the node for this request of the agent's.
    pub fn is_drained_for(&self, need: &Need) -> bool {
        self.drained.as_ref().is_some_and(|drained| drained.token == need.token)
    }
}

impl Disruption {
    pub const ALL: [Self; 4] = [Self::None, Self::SriovPods, Self::AllPods, Self::Reboot];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::SriovPods => "sriov-pods",
            Self::AllPods => "all-pods",
            Self::Reboot => "reboot",
        }
    }
}

impl DeviceType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Netdevice => "netdevice",
            Self::VfioPci => "vfio-pci",
        }
    }
}

impl VfRange {
    pub fn all(self) -> RangeInclusive<u32> {
        self.first..=self.last
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }
}

/// The text is not two VF numbers in ascending order with a hyphen between them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a range of VFs such as 0-3")]
pub struct VfRangeError(String);

impl TryFrom<String> for VfRange {
    type Error = VfRangeError;

    fn try_from(text: String) -> Result<Self, VfRangeError> {
        let number = |text: &str| text.parse::<u16>().ok().filter(|_| !text.starts_with('+'));
        match text.split_once('-').and_then(|(first, last)| number(first).zip(number(last))) {
            Some((first, last)) if first <= last => {
                Ok(Self { first: first.into(), last: last.into() })
            }
            _ => Err(VfRangeError(text)),
        }
    }
}

impl fmt::Display for VfRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}

impl From<VfRange> for String {
    fn from(range: VfRange) -> Self {
        range.to_string()
    }
}
