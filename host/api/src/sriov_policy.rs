//! The SR-IOV network operator's SriovNetworkNodePolicy, in the form that users write.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "sriovnetwork.openshift.io",
    version = "v1",
    kind = "SriovNetworkNodePolicy",
    plural = "sriovnetworknodepolicies",
    namespaced,
    doc = "The VFs that some NICs of some nodes are to have."
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SriovNetworkNodePolicySpec {
    /// What pods request, after the prefix.
    pub resource_name: String,
    /// Labels that a node must have. {} selects every node.
    pub node_selector: BTreeMap<String, String>,
    pub nic_selector: NicSelector,
    pub num_vfs: i64,
    /// From 0, which wins, to 99, the default.
    pub priority: Option<i64>,
    pub mtu: Option<i64>,
    /// netdevice, the default, or vfio-pci.
    pub device_type: Option<String>,
    pub is_rdma: Option<bool>,
    pub need_vhost_net: Option<bool>,
    pub exclude_topology: Option<bool>,
    /// Someone else makes the VFs.
    pub externally_managed: Option<bool>,
    /// nodeward supports only eth.
    pub link_type: Option<String>,
    /// nodeward supports only legacy.
    pub e_switch_mode: Option<String>,
    /// nodeward refuses these two.
    pub vdpa_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::unchecked_object")]
    pub bridge: Option<Map<String, Value>>,
}

/// A NIC must match every field that is given, and one item of each list.
#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NicSelector {
    /// Such as 8086.
    pub vendor: Option<String>,
    #[serde(rename = "deviceID")]
    pub device_id: Option<String>,
    /// PCI addresses.
    pub root_devices: Option<Vec<String>>,
    /// Such as eth0, or eth0#2-5 for some of its VFs.
    pub pf_names: Option<Vec<String>>,
    /// nodeward refuses it.
    pub net_filter: Option<String>,
}
