//! A NodeState's status. Interfaces have the field names of SriovNetworkNodeState.
//!
//! Doc comments on `JsonSchema` types become descriptions in the CRD, so comments that are only for
//! readers of the code use `//`.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Disruption, is_default};

// The status of a NodeState, which the agent writes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub observed_generation: i64,
    /// Counts the reports, so that one that arrives late is refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub serial: i64,
    /// Empty until the agent has looked at the host.
    #[serde(default, rename = "bootID", skip_serializing_if = "is_default")]
    pub boot_id: String,
    /// The digest and the retry of the spec that syncStatus speaks of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: String,
    /// The last digest that succeeded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub applied_digest: String,
    /// Absent while the spec has no revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sync_status: Option<SyncStatus>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_sync_error: String,
    /// What is wrong, and does not stop the spec from being applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// The agent wants the node drained, and holds its slot for as long as this is here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub need: Option<Need>,
    /// The token of the spec's order to reboot if that is required, once the agent has found that it is not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reboot_not_required: String,
    /// A pod holds VFs if it requests a resource with this prefix.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resource_prefix: String,
    /// When VFs were last made again after a boot.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub restored: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub host: HostFacts,
    /// Every NIC that can have VFs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interfaces: Vec<Pf>,
}

// How far the agent has got with applying the spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
pub enum SyncStatus {
    Succeeded,
    InProgress,
    Failed,
}

// An agent's request that the controller drain its node.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Need {
    /// It is never used again.
    pub token: String,
    pub scope: Disruption,
    pub reason: String,
    /// Pods that hold VFs only under these resource names, without the prefix, may stay.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spared_resources: Vec<String>,
    /// The spec cannot be applied without it. Otherwise it is the host's own, as for a reboot sentinel.
    #[serde(default)]
    pub for_spec: bool,
    #[schemars(with = "String")]
    pub since: Timestamp,
}

// What the planner must know about the host's kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostFacts {
    /// Those that turn the IOMMU on, and that the kernel was not started with.
    #[serde(skip_serializing_if = "is_default")]
    pub missing_kernel_arguments: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub can_set_kernel_arguments: bool,
    /// The kernel has had no address space for VFs, and was not started with pci=realloc.
    #[serde(skip_serializing_if = "is_default")]
    pub needs_pci_realloc: bool,
    /// Of the modules that a policy may need: those that could be loaded, and those that could not.
    #[serde(skip_serializing_if = "is_default")]
    pub unloaded_modules: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub missing_modules: Vec<String>,
}

// The observed state of one physical function (PF), which is a NIC that can have VFs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pf {
    pub pci_address: String,
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub alt_names: Vec<String>,
    pub mac: String,
    #[serde(skip_serializing_if = "is_default")]
    pub permanent_mac: String,
    pub driver: String,
    pub vendor: String,
    #[serde(rename = "deviceID")]
    pub device_id: String,
    #[schemars(with = "i32")]
    pub mtu: u32,
    /// The most that its driver takes.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<i32>")]
    pub max_mtu: Option<u32>,
    #[schemars(with = "i32")]
    pub num_vfs: u32,
    #[serde(rename = "totalvfs")]
    #[schemars(with = "i32")]
    pub total_vfs: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub link_speed: String,
    /// ETH or IB.
    pub link_type: String,
    /// up or down.
    pub link_admin_state: String,
    #[serde(skip_serializing_if = "is_default")]
    pub iommu: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub rdma: bool,
    /// Its VFs have representors. The agent changes nothing on such a PF.
    #[serde(skip_serializing_if = "is_default")]
    pub switchdev: bool,
    /// The host's routes that go through it: itself, a device on top of it, or one of its VFs.
    #[serde(skip_serializing_if = "is_default")]
    pub routes: Routes,
    /// The agent has a record of it, and so resets it once no policy selects it.
    #[serde(skip_serializing_if = "is_default")]
    pub owned: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub externally_managed: bool,
    #[serde(rename = "Vfs", skip_serializing_if = "is_default")]
    pub vfs: Vec<Vf>,
}

// The observed state of one virtual function (VF).
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Vf {
    pub pci_address: String,
    #[serde(rename = "vfID")]
    #[schemars(with = "i32")]
    pub vf_id: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub driver: String,
    #[serde(rename = "deviceID")]
    pub device_id: String,
    /// As its PF has it.
    #[serde(skip_serializing_if = "is_default")]
    pub mac: String,
    /// These three are absent while a pod has it, or it has no kernel driver.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<i32>")]
    pub mtu: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub routes: Routes,
}

// The most important kind of host route that uses an interface. It decides how disruptive a change
// to that interface is.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema, Serialize,
)]
pub enum Routes {
    #[default]
    None,
    Some,
    Default,
}

impl Pf {
    pub const ETHERNET: &str = "ETH";
    pub const UP: &str = "up";
}
