//! Writes a grant to its Node.

use k8s_openapi::api::core::v1::Node;
use kube::api::Patch;
use nodeward_model::node::Uid;
use nodeward_runtime::patcher::Operation;
use nodeward_runtime::{ApiError, Client, Collection};
use serde_json::json;

use super::given::{ANNOTATION, Given};
use super::planner::{Claim, Grant};

impl Operation for Grant {
    fn object(&self) -> &Uid {
        &self.claim().uid
    }

    /// Patches all families at once, and only on the Node with this UID.
    async fn send(&self, client: &Client) -> Result<(), ApiError> {
        let (Claim { node, uid, .. }, given) = (self.claim(), Given::of_grant(self));
        let Given { cidrs, policy, version, reason } = &given;
        let patch = json!({
            "metadata": {"uid": uid.to_string(), "annotations": {ANNOTATION: json!(given).to_string()}},
            "spec": {"podCIDR": cidrs.first(), "podCIDRs": cidrs},
        });
        client.patch(&Collection::of::<Node>(), node, Patch::Merge(patch)).await?;
        tracing::info!(
            node = &**node,
            cidrs = cidrs.join(","),
            policy,
            version,
            reason,
            "assigned pod CIDRs"
        );
        Ok(())
    }
}
