//! Decodes the objects, of any kind, that a policy asks for in its `reads.yaml`.

use nodeward_api::NodeFeatureGroupStatus;
use nodeward_model::reads::{ObjectId, ReadObject};
use serde::Deserialize;
use serde_json::Value;

/// An object that a policy reads, with the fields that only the host uses kept separately.
#[derive(Debug, PartialEq)]
pub struct Read {
    pub object: ReadObject,
    pub resource_version: String,
    /// The names of the nodes in the status, if the object is a NodeFeatureGroup.
    pub members: Option<Vec<String>>,
}

impl Read {
    /// Decodes an object without the metadata that changes on every write, because each change to
    /// the object reloads the policy.
    pub fn decode(json: &str) -> Self {
        let mut value: Value = serde_json::from_str(json).unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let [namespace, name, uid, resource_version] =
            ["namespace", "name", "uid", "resourceVersion"]
                .map(|field| text(&value["metadata"][field]));
        let (api_version, kind) = (text(&value["apiVersion"]), text(&value["kind"]));

        let mut take =
            |map: &str, field: &str| value.pointer_mut(map)?.as_object_mut()?.remove(field);
        take("/metadata", "managedFields");
        take("/metadata", "resourceVersion");
        take("/metadata/annotations", "kubectl.kubernetes.io/last-applied-configuration");
        // A group's status is written from the policy's own answers, so the policy must not see it
        // as input.
        let members = (kind == "NodeFeatureGroup").then(|| {
            let status =
                NodeFeatureGroupStatus::deserialize(take("", "status").unwrap_or_default());
            status.unwrap_or_default().nodes.into_iter().map(|node| node.name).collect()
        });

        let id = ObjectId { api_version, kind, namespace, name, uid }.into();
        Self {
            object: ReadObject { id, json: value.to_string().into() },
            resource_version,
            members,
        }
    }
}
