//! The agent's own NodeState.

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use nodeward_api::{NodeState, NodeStateSpec};
use nodeward_nodestate::{Orders, Report};
use nodeward_runtime::{Cache, Client, Collection, list_all};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Own {
    pub uid: String,
    pub generation: i64,
    /// Or why they cannot be read.
    pub orders: Result<Orders, String>,
    /// Its serial is kept apart, so that reports can be compared.
    pub report: Report,
    pub serial: i64,
    has_status: bool,
}

fn only(node: &str) -> Collection {
    Collection::of::<NodeState>().having("metadata.name", node)
}

pub(crate) fn watch(client: &Client, node: &str) -> Cache<Own> {
    Cache::start(client, only(node), |json| {
        let object: Value = serde_json::from_str(json).unwrap_or_default();
        let report = Report::deserialize(&object["status"]).unwrap_or_default();
        Own {
            uid: object["metadata"]["uid"].as_str().unwrap_or_default().into(),
            generation: object["metadata"]["generation"].as_i64().unwrap_or(0),
            orders: Orders::deserialize(&object["spec"])
                .map_err(|error| format!("the spec cannot be read: {error}")),
            serial: object["status"]["serial"].as_i64().unwrap_or(0),
            has_status: !object["status"].is_null(),
            report: Report { serial: 0, ..report },
        }
    })
}

/// Whether the node is drained for this need. It asks the API server, since a watch may lag.
pub(crate) async fn is_answered(client: &Client, node: &str, token: &str) -> Result<bool, String> {
    let answers = |json: &str| {
        serde_json::from_str::<Value>(json).is_ok_and(|it| it["spec"]["drained"]["token"] == token)
    };
    match list_all(client, &only(node), answers).await {
        Ok(found) => Ok(found.contains(&true)),
        Err(error) => Err(format!("cannot confirm that the node is drained: {error}")),
    }
}

/// For an object that is to go with its Node, and not with the agent's pod.
pub(crate) async fn owned_by_node(client: &Client, node: &str) -> Result<ObjectMeta, String> {
    let found = client
        .get::<Value>(&Collection::of::<Node>(), node)
        .await
        .map_err(|error| error.to_string())?;
    let uid = found.as_ref().and_then(|node| node["metadata"]["uid"].as_str());
    let uid = uid.ok_or_else(|| format!("there is no Node {node:?}; check --node-name"))?.into();
    let owner = OwnerReference {
        api_version: "v1".into(),
        kind: "Node".into(),
        name: node.into(),
        uid,
        ..OwnerReference::default()
    };
    Ok(ObjectMeta {
        name: Some(node.into()),
        owner_references: Some(vec![owner]),
        ..ObjectMeta::default()
    })
}

pub(crate) async fn create(client: &Client, node: &str) -> Result<(), String> {
    let mut state = NodeState {
        metadata: owned_by_node(client, node).await?,
        spec: NodeStateSpec::default(),
        status: None,
    };
    match client.put(&Collection::of::<NodeState>(), &mut state).await {
        Err(error) if error.code() != Some(409) => Err(error.to_string()),
        _ => Ok(()),
    }
}

/// Replaces the report with the serial `last`, and returns the new one. If it could land late, a need
/// that has been met would drain the node again. A resourceVersion would also move with the spec.
pub(crate) async fn publish(
    client: &Client,
    node: &str,
    own: &Own,
    last: i64,
    report: &Report,
) -> Result<i64, String> {
    let path = if own.has_status || last != 0 { "/status/serial" } else { "/status" };
    let serial = last.saturating_add(1);
    let steps = json!([
        {"op": "test", "path": "/metadata/uid", "value": own.uid},
        {"op": "test", "path": path, "value": (last != 0).then_some(last)},
        {"op": "add", "path": "/status", "value": Report { serial, ..report.clone() }},
    ]);
    let sent =
        client.json_patch(&Collection::of::<NodeState>(), node, Some("status"), &steps).await;
    sent.map(|()| serial).map_err(|error| error.to_string())
}
