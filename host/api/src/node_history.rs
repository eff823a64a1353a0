//! NodeHistory: the times that one node was out of service.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nodeward.io",
    version = "v1alpha1",
    kind = "NodeHistory",
    plural = "nodehistories",
    doc = "The last 20 times that one node was out of service. The controller writes it, and `nodeward history` prints it."
)]
pub struct NodeHistorySpec {
    /// Oldest first.
    #[serde(default)]
    pub trips: Vec<TripRecord>,
}

/// One trip out of service, from the grant of a slot until that is free again.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TripRecord {
    pub id: String,
    pub pool: String,
    /// The last five who asked for the node.
    pub asked_by: Vec<Asker>,
    pub began: Time,
    /// Absent if the node was never emptied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drained: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Time>,
    pub evicted_count: i64,
    /// The first ten, each as namespace/name.
    pub evicted: Vec<String>,
    /// Returned, Cancelled, Yielded, Abandoned or NodeDeleted. A trip that has not ended has its slot's phase.
    pub outcome: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct Asker {
    /// A DrainRequest's requestor or its name, run/NAME, repair, or agent.
    pub requestor: String,
    pub reason: String,
    /// What went wrong with the work of a run or a repair.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub failure: String,
}
