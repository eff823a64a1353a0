//! What a plan wants, as requests.

use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use kube::api::Patch;
use nodeward_model::node::{Node, Uid};
use nodeward_runtime::clock::now;
use nodeward_runtime::patcher::Operation;
use nodeward_runtime::source::Object;
use nodeward_runtime::{ApiError, Client, Collection};
use serde_json::{Value, json};

use super::planner::{CordonIntent, EmptyCheck, Pod};
use super::pods_on;

/// A patch for the Node as it has just been read. The ledger must be confirmed before it is sent.
pub(super) struct Prepared(Value);

/// Reads the Node and makes its patch. Returns None if the Node is no longer as the plan saw it.
pub(super) async fn prepare(
    client: &Client,
    intent: &CordonIntent,
) -> Result<Option<Prepared>, ApiError> {
    let found: Option<Value> =
        client.get(&Collection::of::<core::Node>(), &intent.node().name).await?;
    Ok(found.and_then(|object| {
        let write = intent.write(&Node::decoder()(&object.to_string()), now())?;
        let version = &object["metadata"]["resourceVersion"];
        let mut patch =
            json!({"metadata": {"resourceVersion": version, "annotations": write.annotations}});
        if !write.labels.is_empty() {
            patch["metadata"]["labels"] = json!(write.labels);
        }
        if let Some(unschedulable) = write.unschedulable {
            patch["spec"]["unschedulable"] = unschedulable.into();
        }
        Some(Prepared(patch))
    }))
}

/// Reads a Node from the API server, and not from a cache.
pub(crate) async fn read_node(client: &Client, name: &str) -> Result<Option<Node>, ApiError> {
    let found: Option<Value> = client.get(&Collection::of::<core::Node>(), name).await?;
    Ok(found.map(|object| Node::decoder()(&object.to_string())))
}

/// Whether fresh reads show the node cordoned and empty.
pub(super) async fn confirm(client: Client, check: EmptyCheck) -> Result<bool, ApiError> {
    let node = read_node(&client, &check.node).await?;
    Ok(node.is_some_and(|node| check.is_cordoned(&node))
        && check.is_empty(&pods_on(&client, &check.node).await?))
}

impl Prepared {
    pub async fn send(self, client: Client, intent: CordonIntent) -> Result<(), ApiError> {
        let node = &*intent.node().name;
        client.patch(&Collection::of::<core::Node>(), node, Patch::Merge(self.0)).await?;
        tracing::info!(node, "{}", if intent.is_release() { "released" } else { "cordoned" });
        Ok(())
    }
}

/// The eviction of one pod, which is sent again until it succeeds.
#[derive(Clone)]
pub(super) struct Evict {
    pub pod: Arc<Pod>,
    /// When this changes, the pod is tried afresh.
    pub seems_allowed: bool,
}

impl PartialEq for Evict {
    fn eq(&self, other: &Self) -> bool {
        (&self.pod.uid, self.seems_allowed) == (&other.pod.uid, other.seems_allowed)
    }
}

impl Operation for Evict {
    fn object(&self) -> &Uid {
        &self.pod.uid
    }

    async fn send(&self, client: &Client) -> Result<(), ApiError> {
        let Pod { name, uid, shape, node, .. } = &*self.pod;
        let pods = Collection::in_namespace::<core::Pod>(&shape.namespace);
        client.evict(&pods, name, &uid.to_string()).await?;
        tracing::info!(pod = %self.pod, node = node.as_deref(), "evicted");
        Ok(())
    }
}
