//! Watches, creates and updates the NodeState of the agent's own node.

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use nodeward_api::{NodeState, NodeStateSpec};
use nodeward_nodestate::{DesiredState, Report};
use nodeward_runtime::{Cache, Client, Collection, list_all};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{ReconcileError, SpecError};

/// The NodeState, as the watch last showed it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CachedNodeState {
    pub uid: String,
    pub generation: i64,
    /// The spec, or the reason why it cannot be read.
    pub desired: Result<DesiredState, SpecError>,
    /// The status, with its serial set to zero so that reports can be compared.
    pub report: Report,
    /// The serial that the status really has.
    pub serial: i64,
    has_status: bool,
}

impl CachedNodeState {
    /// Returns the spec's digest and retry. A failure is forgotten when either of them changes.
    pub fn attempt(&self) -> Option<(&str, &str)> {
        let desired = self.desired.as_ref().ok()?;
        Some((&desired.configuration.digest, &desired.retry))
    }
}

fn collection(node: &str) -> Collection {
    Collection::of::<NodeState>().with_field("metadata.name", node)
}

pub(crate) fn watch(client: &Client, node: &str) -> Cache<CachedNodeState> {
    Cache::start(client, collection(node), |json| {
        let object: Value = serde_json::from_str(json).unwrap_or_default();
        let report = Report::deserialize(&object["status"]).unwrap_or_default();
        CachedNodeState {
            uid: object["metadata"]["uid"].as_str().unwrap_or_default().into(),
            generation: object["metadata"]["generation"].as_i64().unwrap_or(0),
            desired: DesiredState::deserialize(&object["spec"])
                .map_err(|error| SpecError(error.into())),
            serial: object["status"]["serial"].as_i64().unwrap_or(0),
            has_status: !object["status"].is_null(),
            report: Report { serial: 0, ..report },
        }
    })
}

/// Whether the node is drained for the request with this token. It asks the API server, since a
/// watch may lag.
pub(crate) async fn is_drained_for(
    client: &Client,
    node: &str,
    token: &str,
) -> Result<bool, ReconcileError> {
    let has_token = |json: &str| {
        serde_json::from_str::<Value>(json).is_ok_and(|it| it["spec"]["drained"]["token"] == token)
    };
    match list_all(client, &collection(node), has_token).await {
        Ok(found) => Ok(found.contains(&true)),
        Err(error) => Err(ReconcileError::ConfirmDrain(error)),
    }
}

/// Returns metadata that makes the Node an object's owner, so that the object outlives the agent's
/// pod and is deleted with the Node.
pub(crate) async fn owned_by_node(
    client: &Client,
    node: &str,
) -> Result<ObjectMeta, ReconcileError> {
    let found = client.get::<Value>(&Collection::of::<Node>(), node).await?;
    let uid = found.as_ref().and_then(|node| node["metadata"]["uid"].as_str());
    let uid = uid.ok_or_else(|| ReconcileError::NoSuchNode(node.into()))?.into();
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

/// Creates an empty NodeState, unless one exists.
pub(crate) async fn create(client: &Client, node: &str) -> Result<(), ReconcileError> {
    let mut state = NodeState {
        metadata: owned_by_node(client, node).await?,
        spec: NodeStateSpec::default(),
        status: None,
    };
    match client.put(&Collection::of::<NodeState>(), &mut state).await {
        Err(error) if error.code() != Some(409) => Err(error.into()),
        _ => Ok(()),
    }
}

/// Replaces the status if its serial is still `last`, and returns the new serial. Without that
/// test, a delayed write could bring back a finished drain request and drain the node again. A
/// resourceVersion would not do, since it also changes with the spec.
pub(crate) async fn publish(
    client: &Client,
    node: &str,
    state: &CachedNodeState,
    last: i64,
    report: &Report,
) -> Result<i64, ReconcileError> {
    let path = if state.has_status || last != 0 { "/status/serial" } else { "/status" };
    let serial = last.saturating_add(1);
    let steps = json!([
        {"op": "test", "path": "/metadata/uid", "value": state.uid},
        {"op": "test", "path": path, "value": (last != 0).then_some(last)},
        {"op": "add", "path": "/status", "value": Report { serial, ..report.clone() }},
    ]);
    client.json_patch(&Collection::of::<NodeState>(), node, Some("status"), &steps).await?;
    Ok(serial)
}
