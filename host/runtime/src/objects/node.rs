//! Decodes a Node into the fields that planners use.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use nodeward_model::node::{Condition, Node, Software, Taint, TaintEffect, whose_cordon};
use nodeward_model::prefix::PodCidr;
use nodeward_model::text::{Interner, Text};
use serde::Deserialize;
use serde_json::Value;

use super::{Meta, Unreadable, decode, share};
use crate::MANAGER;
use crate::source::Object;

impl Object for Node {
    type Kind = core::Node;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        let mut decoder = NodeDecoder::default();
        move |json| decoder.decode(json)
    }

    fn refusal(&self) -> Option<&str> {
        self.unreadable.as_deref()
    }

    /// Keeps the live Node's UID, creation time and pod CIDRs, because applying a file cannot
    /// change them.
    fn applied_over(self, live: &Self) -> Self {
        let pod_cidrs = if live.pod_cidrs.is_empty() { &self.pod_cidrs } else { &live.pod_cidrs };
        Self { uid: live.uid.clone(), created: live.created, pod_cidrs: pod_cidrs.clone(), ..self }
    }
}

/// Decodes Nodes, and interns the strings that they have in common.
#[derive(Debug, Default)]
struct NodeDecoder {
    strings: Interner,
    software: Interner<Software>,
}

/// The parts of a Node's JSON that are read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

/// The parts of a Node's spec that are read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(rename = "podCIDR")]
    pod_cidr: String,
    #[serde(rename = "podCIDRs")]
    pod_cidrs: Vec<String>,
    #[serde(rename = "providerID")]
    provider_id: Option<String>,
    unschedulable: bool,
    taints: Vec<WireTaint>,
}

/// One entry of a Node's `spec.taints`.
#[derive(Deserialize)]
struct WireTaint {
    key: String,
    #[serde(default)]
    value: String,
    effect: TaintEffect,
}

/// The parts of a Node's status that are read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    capacity: BTreeMap<String, String>,
    allocatable: Option<BTreeMap<String, String>>,
    conditions: Vec<WireCondition>,
    addresses: Vec<Address>,
    #[serde(rename = "volumesAttached")]
    volumes_attached: Vec<AttachedVolume>,
    #[serde(rename = "nodeInfo")]
    node_info: NodeInfo,
}

/// One entry of a Node's `status.conditions`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireCondition {
    r#type: String,
    status: String,
    reason: Option<String>,
    last_transition_time: Option<jiff::Timestamp>,
}

/// One entry of a Node's `status.addresses`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    r#type: String,
    address: String,
}

/// One entry of a Node's `status.volumesAttached`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct AttachedVolume {
    name: String,
}

/// The part of a Node's `status.nodeInfo` that is read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeInfo {
    #[serde(rename = "bootID")]
    boot_id: String,
    #[serde(flatten)]
    software: Software,
}

impl NodeDecoder {
    pub fn decode(&mut self, json: &str) -> Node {
        let (Wire { metadata, spec, status }, unreadable) = match decode(json) {
            Ok(wire) => (wire, None),
            Err(unreadable) => salvage(*unreadable),
        };
        let taints = spec.taints.iter().map(|taint| Taint {
            key: self.strings.share(&taint.key),
            value: self.strings.share(&taint.value),
            effect: taint.effect,
        });
        let taints = taints.collect();

        // The API server keeps podCIDR and podCIDRs consistent, but a file may have only one of
        // them.
        let mut cidrs = spec.pod_cidrs;
        if !spec.pod_cidr.is_empty() && !cidrs.contains(&spec.pod_cidr) {
            cidrs.insert(0, spec.pod_cidr);
        }
        let annotations = share(&mut self.strings, &metadata.annotations);
        // Few nodes are cordoned, so managedFields is parsed only for those.
        let cordoned = spec.unschedulable.then(|| ManagedFields::read(json));
        let volumes = status.volumes_attached.into_iter().filter(|_| spec.unschedulable);
        let is_true =
            |kind| status.conditions.iter().any(|it| it.r#type == kind && it.status == "True");
        let mut conditions = Vec::from_iter(status.conditions.iter().map(|it| self.condition(it)));
        conditions.sort_by(|a, b| a.kind.cmp(&b.kind));
        let addresses = status.addresses.iter();
        let addresses =
            addresses.map(|it| (self.strings.share(&it.r#type), it.address.as_str().into()));
        Node {
            addresses: addresses.collect(),
            conditions: conditions.into(),
            software: self.software.adopt(status.node_info.software),
            // The API server has the same default.
            allocatable: share(
                &mut self.strings,
                status.allocatable.as_ref().unwrap_or(&status.capacity),
            ),
            name: metadata.name.into(),
            uid: metadata.uid.as_str().into(),
            created: metadata.creation_timestamp.map_or(0, |time| time.as_second()),
            is_deleting: metadata.deletion_timestamp.is_some(),
            is_ready: is_true("Ready"),
            is_network_unavailable: is_true("NetworkUnavailable"),
            cordon: (cordoned.as_ref())
                .map(|fields| whose_cordon(&annotations, MANAGER, |path| fields.managers(path))),
            cordoned_by: cordoned
                .iter()
                .flat_map(|it| it.managers(&["spec", "unschedulable"]))
                .collect(),
            attached_volumes: volumes.map(|volume| volume.name.into()).collect(),
            labels: share(&mut self.strings, &metadata.labels),
            annotations,
            taints,
            boot_id: status.node_info.boot_id.into(),
            provider_id: spec.provider_id.map(Into::into),
            capacity: share(&mut self.strings, &status.capacity),
            pod_cidrs: cidrs.iter().map(|text| PodCidr::read(text)).collect(),
            unreadable: unreadable.map(Into::into),
        }
    }

    fn condition(&mut self, wire: &WireCondition) -> Condition {
        Condition {
            kind: self.strings.share(&wire.r#type),
            status: self.strings.share(&wire.status),
            reason: self.strings.share(wire.reason.as_deref().unwrap_or_default()),
            since: wire.last_transition_time.map(|time| time.as_second()),
        }
    }
}

/// A Node's `metadata.managedFields`, which shows who cordoned the node.
struct ManagedFields(Value);

impl ManagedFields {
    fn read(json: &str) -> Self {
        let node: Value = serde_json::from_str(json).unwrap_or_default();
        Self(node["metadata"]["managedFields"].clone())
    }

    /// Returns the field managers that own the field at this path.
    fn managers(&self, path: &[&str]) -> Vec<Text> {
        let has_field = |entry: &&Value| {
            path.iter()
                .try_fold(&entry["fieldsV1"], |at, name| at.get(format!("f:{name}")))
                .is_some()
        };
        let entries = self.0.as_array().into_iter().flatten().filter(has_field);
        entries.map(|entry| entry["manager"].as_str().unwrap_or_default().into()).collect()
    }
}

/// Recovers the metadata and pod CIDRs of a Node that failed to decode, so that its CIDRs are not
/// given to another node.
fn salvage(Unreadable { meta, raw, cause }: Unreadable) -> (Wire, Option<String>) {
    let (one, many) = (&raw["spec"]["podCIDR"], &raw["spec"]["podCIDRs"]);
    let cidrs = many.as_array().map_or(std::slice::from_ref(many), Vec::as_slice);
    let spec = Spec {
        pod_cidr: one.as_str().unwrap_or_default().into(),
        pod_cidrs: cidrs.iter().filter_map(|cidr| Some(cidr.as_str()?.to_owned())).collect(),
        ..Spec::default()
    };
    (Wire { metadata: meta, spec, status: Status::default() }, Some(cause))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_node_that_will_not_decode_keeps_its_cidrs() {
        let json = json!({
            "metadata": {"name": "a", "uid": "1"},
            "spec": {"podCIDRs": ["10.0.0.0/24"], "taints": [{"key": "k", "effect": "FromTheFuture"}]},
        });
        let node = NodeDecoder::default().decode(&json.to_string());
        assert_eq!((&*node.name, node.uid.to_string()), ("a", "1".into()));
        assert_eq!(node.prefixes().collect::<Vec<_>>(), ["10.0.0.0/24".parse().unwrap()]);
        assert!(node.unreadable.unwrap().starts_with("spec.taints[0].effect: unknown variant"));
    }

    #[test]
    fn a_heartbeat_changes_nothing() {
        let at = |version: &str| {
            let status = json!({"conditions": [{"type": "Ready", "lastHeartbeatTime": version}]});
            let json =
                json!({"metadata": {"name": "a", "resourceVersion": version}, "status": status});
            NodeDecoder::default().decode(&json.to_string())
        };
        assert_eq!(at("1"), at("2"));
    }
}
