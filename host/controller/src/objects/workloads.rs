//! DaemonSets, and the volumes that a drain waits for.

use std::collections::BTreeMap;

use nodeward_core::daemon_set::{DaemonSet, Toleration};
use nodeward_core::drain::{Attachment, Claim};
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

pub fn decode_daemon_set(json: &str) -> DaemonSet {
    let (metadata, pod) = match decode::<Wire<DaemonSetSpec>>(json) {
        Ok(Wire { metadata, spec }) => (metadata, Some(spec.template.spec)),
        Err(unreadable) => (unreadable.meta, None),
    };
    let is_decoded = pod.is_some();
    let PodSpec { node_selector, affinity, tolerations } = pod.unwrap_or_default();
    let required = &affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let required_affinity = NodeSelector::from_json(required.to_string()).ok();
    DaemonSet {
        name: format!("{}/{}", metadata.namespace, metadata.name).into(),
        is_unreadable: !is_decoded || (required_affinity.is_none() && !required.is_null()),
        node_selector: node_selector.into_iter().collect(),
        required_affinity,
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
