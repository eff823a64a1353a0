//! DrainRequest: someone needs a node out of service.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::maintenance_pool::{DURATION, not_zero};

#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nodeward.io",
    version = "v1alpha1",
    kind = "DrainRequest",
    status = "RequestStatus",
    category = "nodeward",
    doc = "Asks for a node to be drained. Delete it to give the node back.",
    printcolumn = r#"{"name": "Node", "type": "string", "jsonPath": ".spec.nodeName"}"#,
    printcolumn = r#"{"name": "Requestor", "type": "string", "jsonPath": ".spec.requestor"}"#,
    printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Drained\")].reason"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "priority": 1, "jsonPath": ".status.conditions[?(@.type==\"Drained\")].message"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = fixed_fields()))]
pub struct DrainRequestSpec {
    #[schemars(length(min = 1, max = 253))]
    #[schemars(extend("x-kubernetes-validations" = crate::immutable()))]
    pub node_name: String,
    /// Why, for people and policies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub reason: Option<String>,
    /// Who. `nodeward release` leaves the requests of others alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub requestor: Option<String>,
    /// Do not wait for a maintenance window. Everything else still holds.
    #[serde(default)]
    pub urgent: bool,
    /// Evict only the pods that match this label selector, such as app!=storage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub pod_selector: Option<String>,
    /// Evict only the pods that request a resource whose name matches one of these regular expressions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 32), inner(length(min = 1, max = 256)))]
    pub pod_resources: Option<Vec<String>>,
    /// Once the node is cordoned, evict nothing until these pods have ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait_for_pods: Option<WaitForPods>,
    /// Share the node with no other request, run or repair. They take turns while it stays drained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exclusive: Option<bool>,
    /// A higher priority gets a slot first. By default, 0. Repairs go before any request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = -1000, max = 1000))]
    pub priority: Option<i32>,
    /// From this time the request asks for nothing, even if its node is drained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct WaitForPods {
    /// A label selector, such as app=training.
    #[schemars(length(min = 1, max = 1024))]
    pub selector: String,
    /// After this long, the drain goes on all the same. By default, there is no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION), length(min = 2, max = 20))]
    #[schemars(extend("x-kubernetes-validations" = not_zero()))]
    pub timeout: Option<String>,
}

/// Returns CEL rules that refuse a change to any field that says what `Drained` means.
fn fixed_fields() -> Value {
    let rule = |field| {
        let (new, old) = (format!("self.{field}"), format!("oldSelf.{field}"));
        json!({
            "rule": format!("has({new}) ? has({old}) && {new} == {old} : !has({old})"),
            "message": format!("{field} cannot be changed; make a new request"),
        })
    };
    ["podSelector", "podResources", "waitForPods", "exclusive"].map(rule).into()
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestStatus {
    pub observed_generation: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<RequestPhase>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// Drained, which says why while it is False; and Ready, which is the same.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema, Serialize,
)]
pub enum RequestPhase {
    Pending,
    Draining,
    Drained,
}
