//! NodeState, the object through which the controller and a node's agent communicate.

use kube::CustomResource;
use nodeward_nodestate::{DesiredState, Report};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nodeward.io",
    version = "v1alpha1",
    kind = "NodeState",
    status = "Report",
    category = "nodeward",
    doc = "One node's NICs. Its agent makes it and writes the status, and the controller writes the spec.",
    printcolumn = r#"{"name": "Revision", "type": "string", "jsonPath": ".spec.revision"}"#,
    printcolumn = r#"{"name": "Sync", "type": "string", "jsonPath": ".status.syncStatus"}"#,
    printcolumn = r#"{"name": "Needs", "type": "string", "jsonPath": ".status.need.scope"}"#,
    printcolumn = r#"{"name": "Drained", "type": "string", "jsonPath": ".spec.drained.scope"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name": "Error", "type": "string", "jsonPath": ".status.lastSyncError", "priority": 1}"#
)]
pub struct NodeStateSpec {
    #[serde(flatten)]
    pub desired: DesiredState,
}
