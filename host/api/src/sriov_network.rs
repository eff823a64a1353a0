//! The SR-IOV network operator's SriovNetwork, and the NetworkAttachmentDefinition that it becomes.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "sriovnetwork.openshift.io",
    version = "v1",
    kind = "SriovNetwork",
    namespaced,
    doc = "A network that pods join with a VF. It becomes a NetworkAttachmentDefinition of the same name."
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SriovNetworkSpec {
    /// The resourceName of the policies that make its VFs.
    pub resource_name: String,
    /// Where the definition goes. Only a network in the policies' namespace may set it.
    pub network_namespace: Option<String>,
    /// The IPAM configuration, as JSON.
    pub ipam: Option<String>,
    /// JSON such as {"mac": true}.
    pub capabilities: Option<String>,
    /// The configurations of chained CNI plugins, as JSON objects with commas between them.
    pub meta_plugins: Option<String>,
    #[schemars(range(min = 0, max = 4094))]
    pub vlan: Option<i64>,
    #[serde(rename = "vlanQoS")]
    #[schemars(range(min = 0, max = 7))]
    pub vlan_qos: Option<i64>,
    #[schemars(pattern("^802\\.1(q|Q|ad|AD)$"))]
    pub vlan_proto: Option<String>,
    #[schemars(pattern("^(on|off)$"))]
    pub spoof_chk: Option<String>,
    #[schemars(pattern("^(on|off)$"))]
    pub trust: Option<String>,
    #[schemars(pattern("^(auto|enable|disable)$"))]
    pub link_state: Option<String>,
    /// In Mbit/s.
    #[schemars(range(min = 0))]
    pub min_tx_rate: Option<i64>,
    /// In Mbit/s.
    #[schemars(range(min = 0))]
    pub max_tx_rate: Option<i64>,
    /// The CNI plugin's log level. By default, info.
    pub log_level: Option<String>,
    pub log_file: Option<String>,
}

#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "k8s.cni.cncf.io",
    version = "v1",
    kind = "NetworkAttachmentDefinition",
    plural = "network-attachment-definitions",
    singular = "network-attachment-definition",
    shortname = "net-attach-def",
    namespaced,
    doc = "A further network for pods, which Multus attaches."
)]
pub struct NetworkAttachmentDefinitionSpec {
    /// The CNI configuration, as JSON.
    pub config: Option<String>,
}
