//! The required terms of a pod's affinity and anti-affinity, and the pods that they select.

use std::sync::Arc;

use nodeward_model::fast::{HashMap, HashSet};
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::list::List;
use nodeward_model::node::Node;
use nodeward_model::text::Text;
use serde_json::Value;

use super::{Pod, Workloads};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// A pod, with the index of its node if it has one.
type Placed = (Arc<Pod>, Option<usize>);

/// Returns the required part of one field of a pod's `spec.affinity`.
pub(super) fn required(pod: &Pod, field: &str) -> Option<Value> {
    let json =
        pod.affinity.as_ref().filter(|json| json.contains(field) && json.contains(REQUIRED))?;
    let mut affinity: Value = serde_json::from_str(json).ok()?;
    Some(affinity.get_mut(field)?.get_mut(REQUIRED)?.take())
}

/// A term of `podAffinity` or of `podAntiAffinity`.
#[derive(Debug)]
pub(super) struct PodTerm {
    is_anti: bool,
    /// The node label whose values are the domains that pods share, or keep apart in.
    pub topology_key: String,
    selector: LabelSelector,
    /// The namespaces of the pods that count. It is None for a `namespaceSelector`, which is taken
    /// to select all.
    namespaces: Option<Vec<String>>,
    pub selected: Vec<Placed>,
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
            selected: Vec::new(),
        })
    }

    fn selects(&self, Pod { shape, .. }: &Pod) -> bool {
        self.namespaces.as_ref().is_none_or(|all| all.iter().any(|it| **it == *shape.namespace))
            && self.selector.matches(&shape.labels)
    }

    /// Whether the term lets its pod onto a node, given the domains that have a selected pod.
    pub fn is_met(&self, domains: &HashSet<&str>, pod: &Pod, node: &Node) -> bool {
        match node.labels.get(&self.topology_key) {
            None => self.is_anti,
            Some(domain) if self.is_anti => !domains.contains(domain),
            // The first of some pods that want to be together may go anywhere.
            Some(domain) => domains.contains(domain) || (domains.is_empty() && self.selects(pod)),
        }
    }
}

/// Finds the pods that terms select, and remembers what it has found.
#[derive(Debug)]
pub(super) struct Selections {
    nodes: List<Node>,
    workloads: Arc<Workloads>,
    /// For each label key, the pods that have it, keyed by their namespace and the label's value.
    by_label: HashMap<String, HashMap<(Text, Text), Vec<Placed>>>,
    /// The terms of each affinity, keyed by its pod's namespace and its JSON.
    terms: HashMap<(Text, Text), Arc<[PodTerm]>>,
}

impl Selections {
    pub fn new(nodes: List<Node>, workloads: Arc<Workloads>) -> Self {
        Self { nodes, workloads, by_label: HashMap::default(), terms: HashMap::default() }
    }

    /// Returns a pod's terms, and adds the number of pods that it has looked at to `steps`. A term
    /// that cannot be read requires nothing.
    pub fn terms_of(&mut self, pod: &Pod, steps: &mut usize) -> Arc<[PodTerm]> {
        let Some(json) = &pod.affinity else { return Arc::default() };
        let key = (pod.shape.namespace.clone(), json.clone());
        if let Some(terms) = self.terms.get(&key) {
            return terms.clone();
        }
        let mut terms = Vec::new();
        for (field, is_anti) in [("podAffinity", false), ("podAntiAffinity", true)] {
            for json in required(pod, field).iter().filter_map(Value::as_array).flatten() {
                let Some(term) = PodTerm::read(json, is_anti, pod) else { continue };
                let mut selected = self.candidates(&term, steps);
                *steps += selected.len();
                selected.retain(|(pod, _)| term.selects(pod));
                terms.push(PodTerm { selected, ..term });
            }
        }
        self.terms.entry(key).or_insert(terms.into()).clone()
    }

    /// Returns a list that includes every pod that the term selects. A selector usually asks for a
    /// label's value, and then few pods need to be looked at.
    fn candidates(&mut self, term: &PodTerm, steps: &mut usize) -> Vec<Placed> {
        let (nodes, workloads) = (&self.nodes, &self.workloads);
        let all = || {
            let scheduled = nodes.iter().enumerate().flat_map(|(index, node)| {
                workloads.on(&node.name).iter().map(move |pod| (pod, Some(index)))
            });
            let pods = scheduled.chain(workloads.unscheduled.iter().map(|pod| (pod, None)));
            pods.filter(|(pod, _)| !pod.is_finished())
        };
        let choices = term.selector.required_values().map(|(key, values)| {
            let index = self.by_label.entry(key.into()).or_insert_with(|| {
                *steps += workloads.pod_count;
                let mut index = HashMap::<_, Vec<_>>::default();
                for (pod, place) in all() {
                    let Some(value) = pod.shape.labels.get(key) else { continue };
                    let pods = index.entry((pod.shape.namespace.clone(), value.into()));
                    pods.or_default().push((pod.clone(), place));
                }
                index
            });
            let is_wanted = |(_, value): &&(Text, Text)| values.iter().any(|it| **it == **value);
            let keys: Vec<(Text, Text)> = match &term.namespaces {
                None => index.keys().filter(is_wanted).cloned().collect(),
                Some(all) => all
                    .iter()
                    .flat_map(|namespace| {
                        values.iter().map(|it| (namespace.as_str().into(), it.as_str().into()))
                    })
                    .collect(),
            };
            Vec::from_iter(keys.iter().filter_map(|key| index.get(key)).flatten().cloned())
        });
        let fewest = choices.min_by_key(Vec::len);
        fewest.unwrap_or_else(|| all().map(|(pod, place)| (pod.clone(), place)).collect())
    }
}
