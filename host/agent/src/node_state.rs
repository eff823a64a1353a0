//! The agent's own NodeState.

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use nodeward_api::{NodeState, NodeStateSpec};
use nodeward_cluster::{Cache, Client, Collection};
use nodeward_nodestate::{Orders, Report};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Own {
    pub uid: String,
    pub generation: i64,
    /// Or why they cannot be read.
    pub orders: Result<Orders, String>,
    pub report: Report,
}

pub(crate) fn watch(client: &Client, node: &str) -> Cache<Own> {
    Cache::start(client, Collection::of::<NodeState>().having("metadata.name", node), |json| {
        let object: Value = serde_json::from_str(json).unwrap_or_default();
        Own {
            uid: object["metadata"]["uid"].as_str().unwrap_or_default().into(),
            generation: object["metadata"]["generation"].as_i64().unwrap_or(0),
            orders: Orders::deserialize(&object["spec"])
                .map_err(|error| format!("the spec cannot be read: {error}")),
            report: Report::deserialize(&object["status"]).unwrap_or_default(),
        }
    })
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

/// The status has no other writer, so this needs no resourceVersion, and never conflicts.
pub(crate) async fn publish(
    client: &Client,
    node: &str,
    uid: &str,
    report: &Report,
) -> Result<(), String> {
    let steps = json!([
        {"op": "test", "path": "/metadata/uid", "value": uid},
        {"op": "add", "path": "/status", "value": report},
    ]);
    client
        .json_patch(&Collection::of::<NodeState>(), node, Some("status"), &steps)
        .await
        .map_err(|error| error.to_string())
}
