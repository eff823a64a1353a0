//! DaemonSets, for the labels that they select nodes by.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Affinity;
use nodeward_core::text::Text;
use serde::Deserialize;

use super::{Meta, decode};

#[derive(Debug, PartialEq)]
pub struct DaemonSetObject {
    /// `namespace/name`.
    pub name: Text,
    /// None if it cannot be read.
    pub selects_by: Option<BTreeSet<Text>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire<S> {
    metadata: Meta,
    spec: S,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    template: Wire<PodSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_selector: BTreeMap<String, String>,
    affinity: Affinity,
}

impl DaemonSetObject {
    pub fn decode(json: &str) -> Self {
        let (meta, selects_by) = match decode::<Wire<Spec>>(json) {
            Ok(Wire { metadata, spec }) => (metadata, Some(spec.template.spec.keys())),
            Err(unreadable) => (unreadable.meta, None),
        };
        Self { name: format!("{}/{}", meta.namespace, meta.name).into(), selects_by }
    }
}

impl PodSpec {
    /// Despite its name, a DaemonSet's controller enforces required affinity on running pods too.
    fn keys(self) -> BTreeSet<Text> {
        let affinity = self.affinity.node_affinity;
        let required = affinity.and_then(|a| a.required_during_scheduling_ignored_during_execution);
        let terms = required.into_iter().flat_map(|selector| selector.node_selector_terms);
        let expressions = terms.flat_map(|term| term.match_expressions.unwrap_or_default());
        let keys = self.node_selector.into_keys().chain(expressions.map(|each| each.key));
        keys.map(Into::into).collect()
    }
}
