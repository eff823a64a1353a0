//! The brake that all jobs share: its ledger, and a hold as HostStatus shows it.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::NodeKey;

#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nodeward.io",
    version = "v1alpha1",
    kind = "BrakeLedger",
    doc = "The state of one job's brake, named after the job. Internal to nodeward: do not edit or delete it."
)]
pub struct BrakeLedgerSpec {
    /// What is held and what depends on it, the changes of the last ten minutes, the approvals
    /// that are being carried out, and the objects that the job has decided from.
    #[serde(default)]
    #[schemars(schema_with = "crate::unchecked_object")]
    pub brake: serde_json::Map<String, serde_json::Value>,
}

/// Changes that wait for their cause to end, or for `nodeward approve`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HoldStatus {
    /// It covers each change that is held, and changes when they do.
    pub digest: String,
    /// Brake: the changes are wide, and something depends on them. Partial: a policy's answer may
    /// be incomplete. Missing: an object has gone, and nobody may have meant that.
    pub reason: String,
    pub policy: String,
    pub message: String,
    /// For labels, the first 100 keys. For the brake, the one that put it on comes first.
    pub keys: Vec<NodeKey>,
    pub key_count: i64,
    /// The rules or objects behind the changes, as far as they are known: the first 20.
    pub sources: Vec<String>,
    /// What depends on the changes, each as a kind and a name: the first 20.
    #[serde(default)]
    pub dependents: Vec<String>,
    /// The DaemonSets among the dependents, as namespace/name: the first 20.
    pub daemon_sets: Vec<String>,
    /// The first 10.
    pub nodes: Vec<String>,
    pub node_count: i64,
}
