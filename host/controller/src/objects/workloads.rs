//! What a drain reads besides pods: DaemonSets, and volumes.

use std::collections::BTreeMap;

use nodeward_core::drain::{Attachment, Claim, DaemonSet, Toleration};
use nodeward_core::selector::NodeSelector;
use serde::Deserialize;
use serde_json::Value;

use super::{Meta, decode};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire<S> {
    metadata: Meta,
    spec: S,
}

impl<S: Default + for<'de> Deserialize<'de>> Wire<S> {
    /// One that cannot be read has the default spec.
    fn read(json: &str) -> Self {
        decode(json).unwrap_or_else(|bad| Self { metadata: bad.meta, spec: S::default() })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DaemonSetSpec {
    template: Wire<PodSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_selector: BTreeMap<String, String>,
    affinity: Value,
    tolerations: Vec<Toleration>,
}

/// One that cannot be read is taken to want every node.
pub fn decode_daemon_set(json: &str) -> DaemonSet {
    let Wire::<DaemonSetSpec> { metadata, spec } = Wire::read(json);
    let PodSpec { node_selector, affinity, tolerations } = spec.template.spec;
    let required = &affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    DaemonSet {
        name: format!("{}/{}", metadata.namespace, metadata.name).into(),
        node_selector: node_selector.into_iter().collect(),
        required_affinity: NodeSelector::from_json(required.to_string()).ok(),
        tolerations,
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSpec {
    node_name: String,
    source: AttachmentSource,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSource {
    persistent_volume_name: Option<String>,
}

pub(crate) fn decode_attachment(json: &str) -> Attachment {
    let AttachmentSpec { node_name, source } = Wire::read(json).spec;
    Attachment { node: node_name.into(), volume: source.persistent_volume_name.map(Into::into) }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSpec {
    volume_name: Option<String>,
}

pub(crate) fn decode_claim(json: &str) -> Claim {
    let Wire::<ClaimSpec> { metadata, spec } = Wire::read(json);
    Claim {
        name: format!("{}/{}", metadata.namespace, metadata.name).into(),
        volume: spec.volume_name.map(Into::into),
    }
}
