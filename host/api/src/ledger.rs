//! The ledgers, which are the objects that nodeward uses as locks. They are internal: users may
//! read them, but must not edit or delete them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::object::HasSpec;
use kube::{CustomResource, Resource};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A kind of ledger that one controller at a time holds, by raising its epoch.
pub trait LedgerKind:
    Resource<DynamicType = ()> + Clone + Serialize + DeserializeOwned + HasSpec<Spec: PartialEq>
{
    /// Returns the ledger of a cluster that has none stored yet.
    fn empty() -> Self;

    /// Takes the ledger for a new holder. Writing the result changes the resourceVersion, so the
    /// previous holder's conditional writes fail.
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
    /// The addresses that nodes hold, merged. What is left while no controller leads cools too.
    #[serde(default, rename = "inUse", skip_serializing_if = "Vec::is_empty")]
    pub in_use: Vec<String>,
    /// The ClusterCIDRs as they were last seen, so that nodes wait for one that goes missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "unchecked_objects")]
    pub ranges: Vec<RangeEntry>,
    /// The service ranges as they were last seen, so that one that goes missing stays reserved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<ServiceEntry>,
}

/// A ClusterCIDR that the address ledger remembers, so that nodes wait for it if it goes missing.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RangeEntry {
    pub name: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The ClusterCIDR's node selector, as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<String>,
    /// The CIDR of each IP family, with the prefix length of the blocks that nodes get.
    pub families: Vec<(String, u8)>,
    /// When the ClusterCIDR was first found to be missing, or None while it exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_since: Option<Time>,
    /// Whether the missing range is remembered until a person approves its loss. Otherwise it is
    /// forgotten after a cool-down.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_approval: bool,
}

/// A service range that the address ledger remembers.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceEntry {
    /// The flag or the ServiceCIDR that gave it.
    pub source: String,
    pub cidr: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_since: Option<Time>,
}

/// Returns the schema of a list of objects that the API server does not validate. Validating a
/// thousand claims field by field would slow every write, and nodeward checks them when it reads
/// the ledger.
fn unchecked_objects(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}})
}

/// Pod CIDRs that are promised to one node, and may be written to its Node at any moment.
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
    /// The pools' node selectors, and those that have just been deleted or edited away.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub selectors: Vec<SelectorEntry>,
    /// The pool of each node that is asked for, holds a slot, or is down while others are asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MembersEntry>,
    /// By name, since when a node has waited for something that may never end by itself.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stalls: BTreeMap<String, Time>,
    /// The nodes that are unfit or lately were, with the repair steps that each has had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "unchecked_objects")]
    pub repairs: Vec<Value>,
    /// The runs and repairs that a person has taken a node from, with nodeward release --force.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "unchecked_objects")]
    pub overridden: Vec<Value>,
    /// The trips out of service that have ended, until they are in their nodes' histories.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "unchecked_objects")]
    pub ended: Vec<Value>,
}

/// A pool's node selector, as it is or recently was.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SelectorEntry {
    pub pool: String,
    pub selector: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gone_since: Option<Time>,
}

/// The nodes that are drained under one pool's rules.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct MembersEntry {
    pub pool: String,
    /// Each is a name, followed by a space and the node's retry annotation if it has one.
    pub nodes: Vec<String>,
}

/// One node's permission to be out of service. A DrainRequest or the node's agent can ask for it.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SlotEntry {
    /// The ID that the controller writes on the Node when it cordons or releases it. It is never reused.
    pub id: String,
    pub node: String,
    /// The Node's UID.
    pub uid: String,
    pub pool: String,
    /// When the slot was granted.
    pub granted: Time,
    /// How far the drain has got, such as Granted, Cordoned, Evicting or Releasing.
    pub phase: String,
    /// When the current phase began.
    pub since: Time,
    /// Whether the controller has reserved room in maxUnavailable for its cordon. It does that before it writes the cordon.
    pub charged: bool,
    /// Whether maintenance may have begun on the node. If so, the node keeps its slot until it works again.
    pub has_drained: bool,
    /// The DrainRequests and the agent's requests for which the node is reported as drained.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answered: Vec<AnswerEntry>,
    /// The IDs of the requests that were told that the node is drained before someone lifted its cordon. They keep their turn while it is drained again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turn: Vec<String>,
    /// For each request that lets pods finish before evictions begin: when that wait began, and whether it is over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "unchecked_objects")]
    pub pod_waits: Vec<Value>,
    /// The tool of --serve that was last asking for the drain, if one was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// A time at which a DrainRequest for the node existed. It is unset if only the agent was last asking for the drain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested_at: Option<Time>,
    /// Whether the node's agent was among those last asking for the drain.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_need: bool,
    /// Whether the node's agent has seen that the node is drained.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub acknowledged: bool,
    /// When the controller began to wait for the agent to see that the node is drained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unheard_since: Option<Time>,
    /// Whether the drain is suspended because its pool is paused, stopped or deleted, or no longer selects the node.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspended: bool,
    /// Whether the node has been drained, and did not work at the last check.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfit: bool,
    /// A person has given up on the node, with nodeward release --force.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub abandoned: bool,
    /// The DaemonSets and static pods that must be Ready again before the node counts as back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub daemons: Vec<String>,
    /// Since when one of those DaemonSets has not existed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub daemon_missing_since: Option<Time>,
    /// The UIDs of the pods that ignore the cordon and were on the node when evictions began. Their replacements are not evicted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evicted_once: Option<Vec<String>>,
    /// The node's topology and control-plane labels, for when its Node has been deleted.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The pool's drain.timeout, for when the pool has been deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<i64>,
    /// The pool's drain.settle, for when the pool has been deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settle_seconds: Option<i64>,
    /// Whether a MaintenanceRun was among those last asking for the drain.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_run: bool,
    /// The ID of the run or repair that waits for the node to be healthy. It is set only while the node is healthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fit_for: Option<String>,
    /// What the node waits for, if it has been drained and is not fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaited_state: Option<String>,
    /// Why a node-health policy last found the node unfit, for when its pool has been deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    /// What the node's history will say of this slot.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "crate::unchecked_object")]
    pub trip: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct AnswerEntry {
    /// For a DrainRequest, its UID.
    pub token: String,
    /// What the node was emptied for: sriov-pods, all-pods, reboot, some-pods or no-pods.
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
    /// The demands whose drains failed, the latest last. The node's other demands go before them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tokens: Vec<String>,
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
    pub rollouts: Map<String, Value>,
}

/// How far each MaintenanceRun has got, and the nodes that the runs ask the drain job for.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nodeward.io",
    version = "v1alpha1",
    kind = "RunLedger",
    doc = "The lock on runs. Internal to nodeward: do not edit or delete it.",
    printcolumn = r#"{"name": "Epoch", "type": "integer", "jsonPath": ".spec.epoch"}"#,
    printcolumn = r#"{"name": "Holder", "type": "string", "jsonPath": ".spec.holder"}"#
)]
pub struct RunLedgerSpec {
    /// Raised each time that a controller takes the ledger.
    pub epoch: i64,
    /// The controller that took it last.
    pub holder: String,
    /// What the runs ask of the drain job. It is absent until the run job has planned.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "crate::unchecked_object")]
    pub requests: Map<String, Value>,
    /// The nodes that each run has finished, and the work that is under way.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "crate::unchecked_object")]
    pub progress: Map<String, Value>,
}

macro_rules! ledger_kinds {
    ($($kind:ident: $spec:ident),*) => {$(
        impl LedgerKind for $kind {
            fn empty() -> Self {
                Self::new(crate::SINGLETON, $spec::default())
            }

            fn raise_epoch(&mut self, holder: &str) {
                self.spec.epoch = self.spec.epoch.wrapping_add(1);
                self.spec.holder = holder.into();
            }
        }
    )*};
}

ledger_kinds!(AddressLedger: AddressLedgerSpec, DrainLedger: DrainLedgerSpec, RolloutLedger: RolloutLedgerSpec, RunLedger: RunLedgerSpec);
