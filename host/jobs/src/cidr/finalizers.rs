//! Lets a ClusterCIDR be deleted although node-ipam-controller left its finalizer on it.
//!
//! That finalizer protected blocks in use. This job reads those from the Nodes, so it can go at once.

use kube::api::Patch;
use nodeward_api::ClusterCIDR;
use nodeward_runtime::{ApiError, Cache, Client, Collection};
use serde_json::json;

use super::objects::{ClusterCidrObject, FinalizerRemoval};

/// Removes the finalizer from each ClusterCIDR that is being deleted. It never returns.
pub(super) async fn remove_from_deleted(client: Client, mut objects: Cache<ClusterCidrObject>) {
    let mut check = client.health().check("removing finalizers");
    loop {
        let mut failure = None;
        for object in objects.snapshot().unwrap_or_default().iter() {
            if let Err(error) = remove(&client, object).await {
                failure = Some(error);
            }
        }
        match failure {
            Some(error) => check.wait_after(&error).await,
            None => {
                check.succeeded();
                objects.changed().await;
            }
        }
    }
}

async fn remove(client: &Client, object: &ClusterCidrObject) -> Result<(), ApiError> {
    let Some(FinalizerRemoval { resource_version, remaining }) = &object.finalizer_removal else {
        return Ok(());
    };
    let patch = json!({"metadata": {"resourceVersion": resource_version, "finalizers": remaining}});
    match client.patch(&Collection::of::<ClusterCIDR>(), &object.name, Patch::Merge(patch)).await {
        // It has changed or gone, and the watch will say how.
        Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
        result => {
            result.inspect(|()| tracing::info!(name = object.name, "let a ClusterCIDR be deleted"))
        }
    }
}
