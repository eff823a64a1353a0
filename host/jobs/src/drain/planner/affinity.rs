//! The required terms of a pod's `spec.affinity`.

use nodeward_model::label_selector::LabelSelector;
use nodeward_model::selector::NodeSelector;
use serde_json::Value;

use super::Pod;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// Where a pod must run. A term that cannot be read requires nothing.
#[derive(Debug, Default)]
pub(super) struct Affinity {
    pub nodes: Option<NodeSelector>,
    pub pods: Vec<PodTerm>,
}

/// A term of `podAffinity` or of `podAntiAffinity`.
#[derive(Debug)]
pub(super) struct PodTerm {
    pub is_anti: bool,
    /// The node label whose values are the domains that pods share, or keep apart in.
    pub topology_key: String,
    selector: LabelSelector,
    /// The namespaces of the pods that count. It is None for a `namespaceSelector`, which is taken
    /// to select all.
    namespaces: Option<Vec<String>>,
}

impl Affinity {
    pub fn of(pod: &Pod) -> Self {
        let Some(json) = &pod.affinity else { return Self::default() };
        let json: Value = serde_json::from_str(json).unwrap_or_default();
        let terms = [("podAffinity", false), ("podAntiAffinity", true)].map(|(field, is_anti)| {
            let terms = json[field][REQUIRED].as_array().into_iter().flatten();
            terms.filter_map(move |term| PodTerm::read(term, is_anti, pod))
        });
        Self {
            nodes: NodeSelector::from_json(json["nodeAffinity"][REQUIRED].to_string()).ok(),
            pods: terms.into_iter().flatten().collect(),
        }
    }
}

impl PodTerm {
    fn read(term: &Value, is_anti: bool, pod: &Pod) -> Option<Self> {
        let named = term["namespaces"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut named: Vec<_> = named.map(String::from).collect();
        if named.is_empty() {
            named.push(pod.shape.namespace.to_string());
        }
        Some(Self {
            is_anti,
            topology_key: term["topologyKey"].as_str()?.into(),
            selector: LabelSelector::from_object(term.get("labelSelector")?).ok()?,
            namespaces: term["namespaceSelector"].is_null().then_some(named),
        })
    }

    pub fn selects(&self, Pod { shape, .. }: &Pod) -> bool {
        self.namespaces.as_ref().is_none_or(|all| all.iter().any(|it| **it == *shape.namespace))
            && self.selector.matches(&shape.labels)
    }
}
