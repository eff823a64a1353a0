//! The ways in which the agent's work with the API server can fail.

use std::sync::Arc;

use nodeward_runtime::ApiError;

/// Why one reconciliation of the NodeState or the NodeFeature failed. The agent tries again after a
/// backoff.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReconcileError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("there is no Node {0:?}; check --node-name")]
    NoSuchNode(String),
    #[error("cannot confirm that the node is drained: {0}")]
    ConfirmDrain(ApiError),
    #[error("cannot restart the device plugin: {0}")]
    RestartDevicePlugin(ApiError),
    #[error(transparent)]
    EncodeNodeFeature(serde_json::Error),
}

/// The NodeState's spec does not decode. The agent reports this in the status.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the spec cannot be read: {0}")]
pub(crate) struct SpecError(pub Arc<serde_json::Error>);

/// Errors with the same message are equal, so that an unreadable spec counts as unchanged.
impl PartialEq for SpecError {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_string() == other.0.to_string()
    }
}
