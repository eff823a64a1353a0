//! The ledgers: nodeward's locks. They are internal; read them, but do not edit or delete them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, Resource};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A kind of ledger.
pub trait LedgerKind: Resource<DynamicType = ()> + Clone + Serialize + DeserializeOwned {
    type Spec: Clone + PartialEq;

    fn empty() -> Self;

    fn spec_mut(&mut self) -> &mut Self::Spec;

    /// Changes the object, so that the writes of whoever had it before fail.
    fn raise_epoch(&mut self, holder: &str);
}

/// Pod CIDRs that no Node shows: those being written, and those of nodes that were just deleted.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nodeward.io",
    version = "v1alpha1",
    kind = "AddressLedger",
    doc = "The lock on pod CIDRs. Internal to nodeward: do not edit or delete it.",
    printcolumn = r#"{"name": "Epoch", "type": "integer", "jsonPath": ".spec.epoch"}"#,
    printcolumn = r#"{"name": "Holder", "type": "string", "jsonPath": ".spec.holder"}"#
)]
pub struct AddressLedgerSpec {
    /// Raised each time that a controller takes the ledger.
    pub epoch: i64,
    /// The controller that took it last.
    pub holder: String,
    /// CIDRs that are promised to nodes, and may be written to them at any moment. Each claim has
    /// a node, its uid, and its cidrs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "unchecked_objects")]
    pub claims: Vec<ClaimEntry>,
    /// CIDRs of deleted nodes, which other nodes get only when nothing else is free.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cooling: Vec<CoolingEntry>,
}

/// Checking a thousand claims field by field would slow every batch, and we check them anyway.
fn unchecked_objects(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}})
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ClaimEntry {
    pub node: String,
    pub uid: String,
    pub cidrs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct CoolingEntry {
    pub node: String,
    pub cidrs: Vec<String>,
    pub until: Time,
}

/// The nodes that hold slots, and those that have given up their turn.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nodeward.io",
    version = "v1alpha1",
    kind = "DrainLedger",
    doc = "The lock on drains. Internal to nodeward: do not edit or delete it.",
    printcolumn = r#"{"name": "Epoch", "type": "integer", "jsonPath": ".spec.epoch"}"#,
    printcolumn = r#"{"name": "Holder", "type": "string", "jsonPath": ".spec.holder"}"#
)]
pub struct DrainLedgerSpec {
    /// Raised each time that a controller takes the ledger.
    pub epoch: i64,
    /// The controller that took it last.
    pub holder: String,
    /// Raised between reading a Node and writing to it, to prove that the ledger is still ours.
    #[serde(default)]
    pub confirmations: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slots: Vec<SlotEntry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub backoffs: Vec<BackoffEntry>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SlotEntry {
    pub id: String,
    pub node: String,
    pub uid: String,
    pub pool: String,
    pub granted: Time,
    pub phase: String,
    pub since: Time,
    /// A cordon of ours has been paid for.
    pub charged: bool,
    /// Someone may have begun work on the node.
    pub has_drained: bool,
    /// The demands that have been told so.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answered: Vec<AnswerEntry>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct AnswerEntry {
    /// For a DrainRequest, its UID.
    pub token: String,
    /// What the node was emptied for: sriov-pods, all-pods, reboot, or no-pods.
    pub scope: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct BackoffEntry {
    pub node: String,
    pub uid: String,
    pub until: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<String>,
    pub attempts: Vec<AttemptEntry>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct AttemptEntry {
    pub started: Time,
    pub ended: Time,
    pub reason: String,
}

/// Which SR-IOV configurations are proven, and which node is trying each of the others.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nodeward.io",
    version = "v1alpha1",
    kind = "RolloutLedger",
    doc = "The lock on rollouts. Internal to nodeward: do not edit or delete it.",
    printcolumn = r#"{"name": "Epoch", "type": "integer", "jsonPath": ".spec.epoch"}"#,
    printcolumn = r#"{"name": "Holder", "type": "string", "jsonPath": ".spec.holder"}"#
)]
pub struct RolloutLedgerSpec {
    /// Raised each time that a controller takes the ledger.
    pub epoch: i64,
    /// The controller that took it last.
    pub holder: String,
    /// The target, each pool's current revision, the proven sets of policies, and the trials.
    #[serde(default)]
    #[schemars(schema_with = "crate::unchecked_object")]
    pub rollouts: serde_json::Map<String, serde_json::Value>,
}

macro_rules! ledger_kinds {
    ($($kind:ident: $spec:ident),*) => {$(
        impl LedgerKind for $kind {
            type Spec = $spec;

            fn empty() -> Self {
                Self::new(crate::SINGLETON, $spec::default())
            }

            fn spec_mut(&mut self) -> &mut $spec {
                &mut self.spec
            }

            fn raise_epoch(&mut self, holder: &str) {
                self.spec.epoch = self.spec.epoch.wrapping_add(1);
                self.spec.holder = holder.into();
            }
        }
    )*};
}

ledger_kinds!(AddressLedger: AddressLedgerSpec, DrainLedger: DrainLedgerSpec, RolloutLedger: RolloutLedgerSpec);
