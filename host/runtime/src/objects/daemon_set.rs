//! Decodes the parts of a DaemonSet that decide which nodes it runs on.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1 as apps;
use nodeward_model::daemon_set::{DaemonSet, Toleration};
use nodeward_model::selector::NodeSelector;
use serde::Deserialize;
use serde_json::Value;

use super::{Wire, decode};
use crate::source::Object;

/// The part of a DaemonSet's spec that is read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct DaemonSetSpec {
    template: Wire<PodSpec>,
}

/// The fields of a pod template that decide which nodes the pod can run on.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_selector: BTreeMap<String, String>,
    affinity: Value,
    tolerations: Vec<Toleration>,
}

impl Object for DaemonSet {
    type Kind = apps::DaemonSet;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        decode_daemon_set
    }
}

fn decode_daemon_set(json: &str) -> DaemonSet {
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
