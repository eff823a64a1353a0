//! A new spec for a NodeState.

use std::sync::Arc;

use nodeward_api::NodeState;
use nodeward_model::node::Uid;
use nodeward_nodestate::DesiredState;
use nodeward_runtime::patcher::Operation;
use nodeward_runtime::{ApiError, Client, Collection};
use serde_json::json;

use super::objects::StateObject;

/// The write of a new spec to one NodeState.
#[derive(Clone)]
pub(super) struct SpecWrite {
    pub object: Arc<StateObject>,
    pub desired: DesiredState,
}

impl PartialEq for SpecWrite {
    fn eq(&self, other: &Self) -> bool {
        (self.object.generation, &self.desired) == (other.object.generation, &other.desired)
    }
}

impl Operation for SpecWrite {
    fn object(&self) -> &Uid {
        &self.object.uid
    }

    /// The generation keeps it from landing after any other change, the drain job's included.
    async fn send(&self, client: &Client) -> Result<(), ApiError> {
        let (StateObject { uid, generation, state, .. }, desired) = (&*self.object, &self.desired);
        let steps = json!([
            {"op": "test", "path": "/metadata/uid", "value": uid.to_string()},
            {"op": "test", "path": "/metadata/generation", "value": generation},
            {"op": "add", "path": "/spec", "value": desired},
        ]);
        client.json_patch(&Collection::of::<NodeState>(), &state.name, None, &steps).await?;
        tracing::info!(
            node = &*state.name,
            revision = desired.configuration.revision,
            "gave a node its spec"
        );
        Ok(())
    }
}
