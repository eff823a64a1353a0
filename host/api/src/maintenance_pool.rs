//! MaintenancePool: a set of nodes, and how many of them may be out of service.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) const DURATION: &str = "^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$";
const TIME: &str = "^([01]?[0-9]|2[0-3]):[0-5][0-9]$";

impl MaintenancePool {
    /// The annotation that pauses a pool without changing its spec, which a GitOps tool would
    /// revert.
    pub const PAUSED: &str = "nodeward.io/paused";
}

// A pool with an unknown field grants no slots, because the field may be a limit that this
// controller cannot apply. CRDs are upgraded before controllers, so a new field must have no
// default in the schema.
#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nodeward.io",
    version = "v1alpha1",
    kind = "MaintenancePool",
    status = "PoolStatus",
    category = "nodeward",
    doc = "A set of nodes, and how many of them may be out of service at once.",
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Nodes", "type": "integer", "jsonPath": ".status.nodes.total"}"#,
    printcolumn = r#"{"name": "Waiting", "type": "integer", "jsonPath": ".status.nodes.waiting"}"#,
    printcolumn = r#"{"name": "Slots", "type": "integer", "jsonPath": ".status.nodes.holding"}"#,
    printcolumn = r#"{"name": "Unavailable", "type": "integer", "jsonPath": ".status.nodes.unavailable"}"#,
    printcolumn = r#"{"name": "Rollout", "type": "string", "jsonPath": ".status.rollout.phase"}"#,
    printcolumn = r#"{"name": "Paused", "type": "boolean", "jsonPath": ".status.paused"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MaintenancePoolSpec {
    /// {} selects every node. A node belongs to the pool with the most requirements among those
    /// that select it, and then to the first by name.
    pub node_selector: Selector,
    /// How many nodes may hold a slot: a number, or a percentage that is rounded down to at least 1.
    #[serde(default = "one")]
    #[schemars(schema_with = "amount")]
    pub max_parallel: IntOrString,
    /// Bounds those, plus the nodes that are NotReady, without a network, unfit, cordoned by others or
    /// being removed. By default, the larger of maxParallel and 10%.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "amount")]
    pub max_unavailable: Option<IntOrString>,
    /// Limits on where the slots may be. Nodes that lack the label are a domain of their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub topology: Vec<TopologyLimit>,
    /// Let the pool's budget alone limit its control-plane nodes. By default they go one at a time
    /// across all pools, and none goes while another is down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallel_control_plane: Option<bool>,
    /// drain-order ConfigMaps. The first orders, and any may hold a node back. By default, spread.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub policies: Vec<String>,
    /// Begin nothing new: no slot, eviction, reboot or change of VFs. The annotation
    /// nodeward.io/paused does the same, and its value is shown as the reason.
    #[serde(default)]
    pub paused: bool,
    /// PromQL queries for the server in --prometheus-url. The pool is paused while one has a result, or fails.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 2048)))]
    pub pause_when: Vec<String>,
    /// When slots may be granted. With none, always.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub windows: Vec<WindowSpec>,
    #[serde(default)]
    pub drain: DrainSpec,
    /// Which SR-IOV revision a node that joins during a rollout gets. By default, WhenProven.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_nodes: Option<NewNodes>,
    /// How long the node that tries a new SR-IOV configuration may take, once it is drained, before
    /// the rollout halts. By default, 30m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION), length(min = 2, max = 20))]
    #[schemars(extend("x-kubernetes-validations" = not_zero()))]
    pub trial_timeout: Option<String>,
    /// node-health ConfigMaps. A node that any of them finds unfit counts as unavailable, and is not given back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub health: Vec<String>,
    /// What to do about nodes that are unfit. With none, nothing is repaired.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repair: Option<RepairSpec>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RepairSpec {
    /// How long a node must be unfit before the first step, and how long it has to recover after each. By default, 5m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION), length(min = 2, max = 20))]
    #[schemars(extend("x-kubernetes-validations" = not_zero()))]
    pub after: Option<String>,
    /// Each is Reboot, {run: NAME} or Quarantine, and gets one try. Quarantine keeps the node drained for a person.
    #[schemars(schema_with = "repair_steps")]
    pub steps: Vec<Value>,
    /// With more unfit nodes than this, no repair begins: a number, or a percentage that is rounded up. By default, 20%.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "amount")]
    pub halt_above: Option<IntOrString>,
    /// How long a reboot may take, or a run may take to begin. By default, 30m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION), length(min = 2, max = 20))]
    #[schemars(extend("x-kubernetes-validations" = not_zero()))]
    pub timeout: Option<String>,
    /// Do not wait for a maintenance window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub urgent: Option<bool>,
}

/// Returns the schema of a repair's steps. A CRD cannot say "a string or an object", so the
/// controller checks the objects.
fn repair_steps(_: &mut SchemaGenerator) -> Schema {
    let step =
        json!({"x-kubernetes-preserve-unknown-fields": true, "pattern": "^(Reboot|Quarantine)$"});
    json_schema!({"type": "array", "minItems": 1, "maxItems": 8, "items": step})
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
pub enum NewNodes {
    WhenProven,
    Target,
    Current,
}

fn one() -> IntOrString {
    IntOrString::Int(1)
}

/// Returns a CEL rule that refuses a duration of zero.
pub(crate) fn not_zero() -> Value {
    json!([{"rule": "self.matches('[1-9]')", "message": "it must be at least 1s"}])
}

/// Returns the schema of a number of nodes or a percentage.
fn amount(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-int-or-string": true, "minimum": 1, "maximum": 1_000_000, "pattern": "^([1-9][0-9]?|100)%$"})
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    match_labels: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)",
    "message": "In and NotIn need values, and the other operators take none",
}]))]
struct Requirement {
    key: String,
    operator: SetOperator,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
enum SetOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TopologyLimit {
    /// A node label, such as topology.kubernetes.io/zone.
    #[schemars(length(min = 1))]
    pub key: String,
    /// How many of its values may have slots or unavailable nodes at once.
    #[schemars(range(min = 1))]
    pub max_domains: Option<i32>,
    /// How many slots one value may have.
    #[schemars(range(min = 1))]
    pub max_per_domain: Option<i32>,
    /// Count only slots towards maxDomains, and not nodes that are unavailable for another reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignore_unavailable: Option<bool>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WindowSpec {
    /// The days on which it opens. With none, every day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("items" = {"type": "string", "enum": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]}))]
    pub days: Vec<String>,
    /// Such as "22:00".
    #[schemars(pattern(TIME))]
    pub start: String,
    /// On the next day, unless it is later than the start.
    #[schemars(pattern(TIME))]
    pub end: String,
    /// An IANA name, such as Europe/Berlin.
    #[serde(default = "utc")]
    pub time_zone: String,
}

fn utc() -> String {
    "UTC".into()
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct DrainSpec {
    /// How long evictions may take before the node gives up its turn, such as 90s or 1h30m.
    #[schemars(pattern(DURATION), length(min = 2, max = 20))]
    #[schemars(extend("x-kubernetes-validations" = not_zero()))]
    pub timeout: String,
    /// How long a node keeps its slot after it is back in service.
    #[schemars(pattern(DURATION), length(min = 2, max = 20))]
    pub settle: String,
    /// Evict pods that have no controller too. Disruption budgets still hold.
    pub force: bool,
    /// Evict pods that have an emptyDir, whose data is then lost.
    pub delete_empty_dir_data: bool,
    /// Also evict pods that have the annotation karpenter.sh/do-not-disrupt, or
    /// cluster-autoscaler.kubernetes.io/safe-to-evict: "false". By default their nodes wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore_do_not_disrupt: Option<bool>,
    /// Only cordon: count the node as drained with its pods running.
    pub skip_eviction: bool,
    /// Give nodes that wait for a slot the taint nodeward.io/drain-pending:PreferNoSchedule.
    pub taint_waiting: bool,
    /// Evict only the pods that match this label selector, such as app!=storage. Pods that use a device
    /// which is to change are evicted all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub pod_selector: Option<String>,
    /// Take the node out of cloud load balancers as it is cordoned, and wait this long before the first
    /// eviction. By default, it stays in them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION), length(min = 2, max = 20))]
    pub load_balancer_delay: Option<String>,
}

impl Default for DrainSpec {
    fn default() -> Self {
        Self {
            timeout: "10m".into(),
            settle: "0s".into(),
            force: false,
            delete_empty_dir_data: true,
            ignore_do_not_disrupt: None,
            skip_eviction: false,
            taint_waiting: false,
            pod_selector: None,
            load_balancer_delay: None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolStatus {
    pub observed_generation: i64,
    /// Ready: it is valid and selects nodes. Progressing: nodes wait or are out. Degraded: one is stuck.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    #[serde(default)]
    pub nodes: PoolCounts,
    #[serde(default)]
    pub paused: bool,
    /// Each reason for which it is paused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<crate::PauseStatus>,
    /// The first 100.
    #[serde(default)]
    pub slots: Vec<SlotStatus>,
    /// The first 20, with the next to go at the top.
    #[serde(default)]
    pub waiting: Vec<WaitingNode>,
    /// The first 20 nodes that are unfit or under repair, with what is being done about each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unfit: Vec<WaitingNode>,
    /// Of SR-IOV policies. Absent if none of its nodes has an agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<crate::RolloutStatus>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolCounts {
    pub total: i64,
    pub waiting: i64,
    /// They hold a slot.
    pub holding: i64,
    /// Those, and the nodes that are NotReady, without a network, unfit, cordoned or being removed.
    pub unavailable: i64,
    /// The limits, as numbers of nodes.
    pub max_parallel: i64,
    pub max_unavailable: i64,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SlotStatus {
    pub node: String,
    pub held_since: Time,
    /// Granted, Cordoned, Evicting, Drained, Releasing, Yielding or Settling.
    pub phase: String,
    pub phase_since: Time,
    pub reason: String,
    pub message: String,
    /// The pods that have yet to leave.
    pub pod_count: i64,
    /// The first 10 of those that cannot just now.
    pub blockers: Vec<BlockingPod>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BlockingPod {
    /// namespace/name.
    pub pod: String,
    pub reason: String,
    pub message: String,
    pub disruption_budgets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct WaitingNode {
    pub node: String,
    pub reason: String,
    pub message: String,
}
