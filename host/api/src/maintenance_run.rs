//! MaintenanceRun: work to do once on each of a set of nodes, while it is drained.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::maintenance_pool::{DURATION, not_zero};
use crate::{Mode, Problem, Selector};

#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nodeward.io",
    version = "v1alpha1",
    kind = "MaintenanceRun",
    status = "RunStatus",
    category = "nodeward",
    doc = "Drains each selected node, runs a pod on it, and gives it back. Whoever may make one is root on the nodes.",
    printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Nodes", "type": "integer", "jsonPath": ".status.nodes.total"}"#,
    printcolumn = r#"{"name": "Succeeded", "type": "integer", "jsonPath": ".status.nodes.succeeded"}"#,
    printcolumn = r#"{"name": "Failed", "type": "integer", "jsonPath": ".status.nodes.failed"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "priority": 1, "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MaintenanceRunSpec {
    /// {} selects every node. With none, the run does nothing by itself, and a pool's repair step can name it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<Selector>,
    /// A pod template, which is run once on each drained node.
    pub work: PodTemplate,
    /// Whether the node's agent reboots it after the work. ByWork waits for a reboot that the work itself asks for. By default, Never.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reboot: Option<RebootPolicy>,
    /// A pod template, which is run once the node is fit again. The node is given back only if it succeeds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<PodTemplate>,
    /// Finish the nodes that have one value of a label before those that have the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<RunOrder>,
    /// With more failed nodes than this, no other is begun. A node that fails stays drained.
    #[serde(default)]
    #[schemars(range(min = 0))]
    pub max_failures: i32,
    /// Begin no further node. Those that have begun are finished.
    #[serde(default)]
    pub suspend: bool,
    /// How long each of the work, the reboot, the node's recovery and the verification may take. By default, 1h.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION), length(min = 2, max = 20))]
    #[schemars(extend("x-kubernetes-validations" = not_zero()))]
    pub timeout: Option<String>,
}

impl MaintenanceRun {
    /// A run's name is the value of a label on its pods, so it can be no longer than that.
    pub const MAX_NAME_LENGTH: i64 = 63;
}

/// A pod's metadata and spec, as they were written. The controller has the API server check the rest.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct PodTemplate(pub Value);

impl JsonSchema for PodTemplate {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "PodTemplate".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        const KEEP: &str = "x-kubernetes-preserve-unknown-fields";
        let strings = json_schema!({"type": "object", "additionalProperties": {"type": "string"}});
        json_schema!({
            "type": "object",
            "required": ["spec"],
            "properties": {
                "metadata": {"type": "object", "properties": {"labels": strings, "annotations": strings}},
                "spec": {
                    "description": "A pod's spec. It may not name a node, and it tolerates every taint.",
                    "type": "object",
                    KEEP: true,
                    "required": ["containers"],
                    "properties": {
                        "containers": {"type": "array", "minItems": 1, "items": {"type": "object", KEEP: true}},
                        "restartPolicy": {"type": "string", "enum": ["Never"]},
                    },
                },
            },
        })
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
pub enum RebootPolicy {
    Never,
    IfRequired,
    Always,
    ByWork,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct RunOrder {
    /// A node label, such as topology.kubernetes.io/zone. Its values go in sorted order, and nodes that lack it go last.
    #[schemars(length(min = 1))]
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    pub observed_generation: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<RunPhase>,
    /// Ready: the run has succeeded, and until then it says what the run is doing. Degraded: it needs a person.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    #[serde(default)]
    pub nodes: RunCounts,
    /// How many times work has been begun on a node.
    #[serde(default)]
    pub attempts: i64,
    /// The first 50 nodes that are being worked on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub active: Vec<ActiveNode>,
    /// The first 20 nodes that have failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<FailedNode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
pub enum RunPhase {
    Pending,
    Running,
    Succeeded,
    Halted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct RunCounts {
    pub total: i64,
    /// Their work has not begun.
    pub waiting: i64,
    pub active: i64,
    pub succeeded: i64,
    pub failed: i64,
    /// A person has given up on them, with nodeward release --force.
    pub skipped: i64,
}

/// A node on which the run has begun, and has neither succeeded nor failed.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct ActiveNode {
    pub node: String,
    /// Draining, Working, Rebooting, Recovering or Verifying.
    pub stage: String,
    /// When the stage began.
    pub since: Time,
    /// What the node waits for.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FailedNode {
    pub node: String,
    pub reason: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The end of the failed container's log, or its termination message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
}

/// Each MaintenanceRun's own status has the detail.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunJobStatus {
    pub mode: Mode,
    /// The first 20 runs that have nodes left to do.
    pub unfinished: Vec<RunSummary>,
    /// The first 20.
    pub problems: Vec<Problem>,
    pub problem_count: i64,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct RunSummary {
    pub name: String,
    pub phase: RunPhase,
    pub nodes: RunCounts,
}
