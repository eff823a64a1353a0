//! The SR-IOV device plugin's configuration, from the VFs that are on offer.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Record, digest};
use crate::DeviceType;

/// The device plugin's configuration. Both fields are `None` if no VF is on offer, because the
/// plugin exits when its list of resources is empty.
#[derive(Debug, PartialEq, Eq)]
pub struct PluginConfig {
    /// The content of the configuration file.
    pub json: Option<String>,
    /// A digest that changes whenever the plugin must be restarted, since it reads devices only
    /// when it starts.
    pub fingerprint: Option<String>,
}

impl PluginConfig {
    pub fn new(record: &Record, boot_id: &str, resource_prefix: &str) -> Self {
        let mut resources: BTreeMap<_, (bool, Vec<Value>)> = BTreeMap::new();
        // VFs that were set up in an earlier boot no longer exist.
        for (address, pf) in record.pfs.iter().filter(|(_, pf)| pf.boot_id == boot_id) {
            for group in &pf.offered {
                let mut selector =
                    json!({"rootDevices": [format!("{address}#{}", group.vf_range)]});
                if group.device_type == DeviceType::VfioPci {
                    selector["drivers"] = json!([group.device_type.name()]);
                }
                for (field, is_set) in
                    [("isRdma", group.is_rdma), ("needVhostNet", group.need_vhost_net)]
                {
                    if is_set {
                        selector[field] = true.into();
                    }
                }
                let (excludes_topology, selectors) =
                    resources.entry(&group.resource_name).or_default();
                *excludes_topology |= group.exclude_topology;
                selectors.push(selector);
            }
        }
        let list = resources.into_iter().map(|(name, (excludes_topology, selectors))| {
            json!({"resourceName": name, "resourcePrefix": resource_prefix, "excludeTopology": excludes_topology, "selectors": selectors})
        });
        let list: Vec<_> = list.collect();
        let json = (!list.is_empty()).then(|| format!("{:#}\n", json!({"resourceList": list})));
        Self {
            fingerprint: json.as_ref().map(|json| digest(&(json, boot_id, record.offers))),
            json,
        }
    }
}
