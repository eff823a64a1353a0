//! Adds or removes one of our taints.

use k8s_openapi::api::core::v1 as core;
use nodeward_model::node::{Node, Uid};
use nodeward_runtime::patcher::Operation;
use nodeward_runtime::{ApiError, Client, Collection};
use serde_json::{Value, json};

use super::planner::TaintChange;

impl Operation for TaintChange {
    fn object(&self) -> &Uid {
        &self.node.uid
    }

    /// Others write the list too, so this touches one entry, and tests it first.
    async fn send(&self, client: &Client) -> Result<(), ApiError> {
        let Node { name, uid, taints, .. } = &*self.node;
        let taint = json!({"key": self.key, "effect": self.effect.name()});
        let step = |op: &str, path: &str, value: Value| json!({"op": op, "path": format!("/spec/taints{path}"), "value": value});
        let mut steps =
            vec![json!({"op": "test", "path": "/metadata/uid", "value": uid.to_string()})];
        match taints.iter().position(|taint| &*taint.key == self.key) {
            Some(at) => steps.extend([
                step("test", &format!("/{at}/key"), self.key.into()),
                step("remove", &format!("/{at}"), Value::Null),
            ]),
            None if taints.is_empty() => {
                steps.extend([step("test", "", Value::Null), step("add", "", json!([taint]))])
            }
            None => steps.push(step("add", "/-", taint)),
        }
        client.json_patch(&Collection::of::<core::Node>(), name, None, &steps.into()).await
    }
}
