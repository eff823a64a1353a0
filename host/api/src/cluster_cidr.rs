//! node-ipam-controller's ClusterCIDR.

use k8s_openapi::api::core::v1::NodeSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A range from which nodes get pod CIDRs.
#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "networking.x-k8s.io",
    version = "v1",
    kind = "ClusterCIDR",
    doc = "A range from which nodes get pod CIDRs.",
    printcolumn = r#"{"name": "IPv4", "type": "string", "jsonPath": ".spec.ipv4"}"#,
    printcolumn = r#"{"name": "IPv6", "type": "string", "jsonPath": ".spec.ipv6"}"#,
    printcolumn = r#"{"name": "Host bits", "type": "integer", "jsonPath": ".spec.perNodeHostBits"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ClusterCIDRSpec {
    /// The IPv4 range, such as 10.244.0.0/16. Give this, ipv6 or both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ipv4: Option<String>,
    /// The IPv6 range, such as fd00:10::/104.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ipv6: Option<String>,
    /// The size of a node's block in both families, at least 4. 8 gives a /24 and a /120.
    pub per_node_host_bits: i32,
    /// The nodes that the range is for. Without one, it is a fallback for every node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<NodeSelector>,
}

impl ClusterCIDR {
    /// The finalizer that node-ipam-controller puts on every ClusterCIDR.
    pub const FINALIZER: &str = "networking.x-k8s.io/cluster-cidr-finalizer";
}
