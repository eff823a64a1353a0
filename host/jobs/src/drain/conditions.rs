//! Sets and removes a Node's conditions of maintenance.

use k8s_openapi::api::core::v1 as core;
use nodeward_model::node::Uid;
use nodeward_runtime::clock::{now, time};
use nodeward_runtime::patcher::Operation;
use nodeward_runtime::{ApiError, Client, Collection};
use serde_json::{Value, json};

use super::planner::{CONDITION_REASON, ConditionChange};

/// A change that stays the same write while the Node changes in other ways.
#[derive(Clone)]
pub(super) struct ConditionWrite(pub ConditionChange);

impl PartialEq for ConditionWrite {
    fn eq(&self, Self(other): &Self) -> bool {
        (&self.0.set, &self.0.remove) == (&other.set, &other.remove)
    }
}

impl Operation for ConditionWrite {
    fn object(&self) -> &Uid {
        &self.0.node.uid
    }

    /// Conditions are merged by type, so the kubelet's are not touched. If this lands late, the
    /// next pass puts it right.
    async fn send(&self, client: &Client) -> Result<(), ApiError> {
        let ConditionChange { node, set, remove } = &self.0;
        let (reason, message, at) = (CONDITION_REASON, "See `nodeward explain`.", time(now()));
        let set = set.iter().map(|kind| {
            json!({"type": kind, "status": "True", "reason": reason, "message": message, "lastTransitionTime": at})
        });
        let remove = remove.iter().map(|kind| json!({"type": kind, "$patch": "delete"}));
        let conditions = Value::from_iter(set.chain(remove));
        let patch = json!({"metadata": {"uid": node.uid}, "status": {"conditions": conditions}});
        client.patch_status(&Collection::of::<core::Node>(), &node.name, patch).await
    }
}
