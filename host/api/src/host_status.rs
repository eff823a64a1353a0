//! HostStatus: what the controller is doing, and what is stuck.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentsStatus, LabelsStatus, PolicyStatus, SriovStatus};

#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nodeward.io",
    version = "v1alpha1",
    kind = "HostStatus",
    plural = "hoststatuses",
    status = "HostState",
    category = "nodeward",
    doc = "What nodeward is doing, and what is stuck. There is one, named cluster.",
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Available", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Available\")].status"}"#,
    printcolumn = r#"{"name": "Progressing", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Progressing\")].status"}"#,
    printcolumn = r#"{"name": "Degraded", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Degraded\")].status"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
pub struct HostStatusSpec {
    /// The digests of holds that a person has approved, each with the time. `nodeward approve` adds
    /// one, and the controller removes it once its changes are written, or if it matches no hold.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub approvals: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostState {
    pub observed_generation: i64,
    /// Ready, Available, Progressing and Degraded, and one more for each part of the controller,
    /// such as CidrDegraded. Those turn True at once; Degraded follows two minutes later.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controller: Option<ControllerStatus>,
    /// The holder of the Lease that wrote this status. Absent if there is no election.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader: Option<String>,
    /// For each job, the configuration that it has finished acting on. A job is absent until it has
    /// made a whole pass under this leader, and the writes that the configuration caused have landed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Vec<InputVersion>>")]
    pub observed: BTreeMap<String, BTreeSet<InputVersion>>,
    #[serde(default)]
    pub policies: Vec<PolicyStatus>,
    /// Absent while the job is disabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cidr: Option<CidrStatus>,
    /// Absent while the job is disabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<LabelsStatus>,
    /// Absent while the job is disabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drain: Option<DrainStatus>,
    /// Absent while the job is disabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sriov: Option<SriovStatus>,
    /// Absent while the job is disabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<crate::RunJobStatus>,
    /// Absent if there is no DaemonSet of agents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agents: Option<AgentsStatus>,
}

/// The version of one input of a job.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema, Serialize)]
pub struct InputVersion {
    /// The API path of a collection of objects, or policy/HOOK/NAME.
    pub input: String,
    /// A digest of the objects' UIDs, generations, labels and annotations, or the policy's digest.
    pub version: String,
}

impl InputVersion {
    pub fn of_policy(hook: &str, name: &str, digest: &str) -> Self {
        Self { input: format!("policy/{hook}/{name}"), version: digest.into() }
    }

    pub fn is_policy(&self) -> bool {
        self.input.starts_with("policy/")
    }
}

impl HostState {
    /// Whether the jobs of a controller have reported. A controller writes its settings first, and
    /// its conditions only then.
    pub fn has_reported(&self) -> bool {
        self.controller.is_some() && !self.conditions.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ControllerStatus {
    pub version: String,
    /// Where its Lease and its policies are.
    pub namespace: String,
    /// Whether it holds a Lease while it works.
    pub leader_election: bool,
    /// --allow-reads
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_reads: Vec<String>,
    /// --allow-registries
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_registries: Vec<String>,
    /// --allow-files
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_files: Vec<String>,
    /// The public keys of --policy-keys, each as PEM.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policy_keys: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy_limits: Option<PolicyLimits>,
    /// The flags of each job that is not disabled, by the job's name. They are written as soon as a
    /// controller leads, and `nodeward plan` and `nodeward explain` start from them.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    #[schemars(schema_with = "crate::unchecked_object")]
    pub job_flags: serde_json::Map<String, serde_json::Value>,
}

/// --policy-fuel, --policy-memory and --policy-timeout.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyLimits {
    pub fuel: i64,
    pub memory_bytes: i64,
    pub timeout_milliseconds: i64,
}

/// Whether a job writes, or only reports what it would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Observe,
    Enforce,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CidrStatus {
    pub mode: Mode,
    pub flags: CidrFlags,
    pub nodes: NodeCounts,
    /// By name, and at most 500. The range that comes from flags is named --cluster-cidr.
    pub ranges: Vec<RangeStatus>,
    /// What waits for `nodeward approve`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<crate::HoldStatus>,
    /// Why nodes wait: the first 20.
    pub waiting: Vec<Problem>,
    /// What is wrong with ranges and with the CIDRs that nodes have: the worst 20.
    pub problems: Vec<Problem>,
    pub problem_count: i64,
}

/// The flags that the job's last pass was planned with.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CidrFlags {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_cidr: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_cluster_ip_range: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_cidr_mask_size: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_cidr_mask_size_ipv4: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_cidr_mask_size_ipv6: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cidr_policy: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_cidr_block_multiple: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct NodeCounts {
    pub total: i64,
    /// They have pod CIDRs.
    pub assigned: i64,
    /// They are about to get them or, while observing, would get them.
    pub pending: i64,
    /// They cannot get any now.
    pub waiting: i64,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct RangeStatus {
    pub name: String,
    /// It is being deleted, and gives out nothing more.
    pub closed: bool,
    pub families: Vec<BlockUsage>,
}

/// One family of a range, counted in its own blocks: total = used + reserved + free. Counts stop
/// at 2^63 - 1.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BlockUsage {
    pub cidr: String,
    pub block_length: i32,
    pub total: i64,
    /// Wholly or partly held by nodes, or claimed for them.
    pub used: i64,
    /// Overlapping a service range.
    pub reserved: i64,
    pub free: i64,
    /// Those of the free blocks that a deleted node had in the last ten minutes.
    pub cooling: i64,
}

/// Each MaintenancePool's own status has the detail.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DrainStatus {
    pub mode: Mode,
    /// The node that the controller runs on, which is drained last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_name: Option<String>,
    pub pool_count: i64,
    /// Nodes that are asked for and hold no slot.
    pub waiting: i64,
    /// Nodes that hold a slot or, while observing, would get one.
    pub holding: i64,
    /// The first 20 pauses of pools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<crate::PauseStatus>,
    /// The first 20 nodes that someone other than nodeward has taken out of service.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taken_by_others: Vec<TakenNode>,
    /// The first 20.
    pub problems: Vec<Problem>,
    pub problem_count: i64,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct TakenNode {
    pub node: String,
    /// The tool that has cordoned it or is removing it, or else the field manager of its cordon.
    pub by: String,
}

/// Something that is wrong with one object.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct Problem {
    pub kind: String,
    pub name: String,
    pub reason: String,
    pub message: String,
}
