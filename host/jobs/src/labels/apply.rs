//! Sends a write to the API server as a patch.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use nodeward_model::node::Uid;
use nodeward_model::text::{joined, printable};
use nodeward_runtime::patcher::Operation;
use nodeward_runtime::{ApiError, Client, Collection};
use tokio::sync::mpsc::UnboundedSender;

use super::planner::{Endpoint, Options, Write};

/// A write that the patcher sends to one Node.
#[derive(Clone)]
pub(super) struct NodePatch {
    pub write: Arc<Write>,
    pub options: Arc<Options>,
    /// Receives each write whose request succeeds, so that a key that flaps can be frozen.
    pub written: UnboundedSender<Arc<Write>>,
}

impl PartialEq for NodePatch {
    /// A plan keeps the very same write for as long as nothing about the node changes.
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.write, &other.write)
    }
}

impl Operation for NodePatch {
    fn object(&self) -> &Uid {
        &self.write.node().uid
    }

    async fn send(&self, client: &Client) -> Result<(), ApiError> {
        let Some((endpoint, steps)) = self.write.patch(&self.options) else { return Ok(()) };
        let node = &*self.write.node().name;
        let subresource = (endpoint == Endpoint::Status).then_some("status");
        client.json_patch(&Collection::of::<Node>(), node, subresource, &steps).await?;
        let _ = self.written.send(self.write.clone());

        let changes = || self.write.changes_in(endpoint);
        let removed = changes().filter(|change| change.to.is_none()).map(|change| &change.key);
        let (set, removed) =
            (changes().filter(|change| change.to.is_some()).count(), joined(removed));
        tracing::info!(node, set, removed = printable(&removed, 600), "updated a node's keys");
        Ok(())
    }
}
