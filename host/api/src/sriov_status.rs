//! The state of SR-IOV rollouts, as HostStatus and a MaintenancePool's status show it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Mode, Problem};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SriovStatus {
    pub mode: Mode,
    /// Where the SriovNetworkNodePolicies are.
    pub namespace: String,
    /// --node-selector
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<String>,
    pub policy_count: i64,
    /// The revision that holds the policies as they are now.
    pub target: String,
    pub nodes: RolloutCounts,
    /// Changes that wait for `nodeward approve`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<crate::HoldStatus>,
    /// The first 20.
    pub problems: Vec<Problem>,
    pub problem_count: i64,
}

/// Of the nodes that have an agent. The other four add up to the total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct RolloutCounts {
    pub total: i64,
    /// They have what the target asks for.
    pub updated: i64,
    /// They have been told to, and may be waiting for a slot.
    pub updating: i64,
    /// They wait for proof, or for a hold or a halt to end. While observing, they would be changed.
    pub waiting: i64,
    /// They have failed, or are known to be unable.
    pub failed: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct RolloutStatus {
    /// The last revision that every node of the pool had; empty if there has been none.
    pub current: String,
    pub target: String,
    /// Observing, Held, Halted, Proving, Rolling, Waiting or Complete: the first that holds of any node.
    pub phase: String,
    /// Which node is trying the target, or what has halted it.
    pub message: String,
    pub nodes: RolloutCounts,
}

/// The agents' DaemonSets, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct AgentsStatus {
    pub desired: i64,
    pub updated: i64,
    pub available: i64,
}
