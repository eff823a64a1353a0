//! A pod's scheduling requirements that do not depend on other pods. An agent's need is unrelated.

use std::sync::Arc;

use nodeward_model::daemon_set::Toleration;
use nodeward_model::fast::HashMap;
use nodeward_model::node::{Node, Taint, TaintEffect};
use nodeward_model::quantity;
use nodeward_model::selector::NodeSelector;
use nodeward_model::text::{Pairs, Text};

use super::Pod;
use super::affinity::required;

/// The resource that limits the number of a node's pods.
const PODS: &str = "pods";

/// Pods that have equal needs suit the same nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Needs {
    requests: Pairs,
    node_selector: Pairs,
    tolerations: Arc<Vec<Toleration>>,
    /// The required node affinity, as JSON.
    node_affinity: Option<String>,
}

impl Needs {
    pub fn of(pod: &Pod) -> Self {
        Self {
            requests: pod.shape.requests.clone(),
            node_selector: pod.shape.node_selector.clone(),
            tolerations: pod.shape.tolerations.clone(),
            node_affinity: required(pod, "nodeAffinity").map(|json| json.to_string()),
        }
    }

    /// Returns a test of whether the scheduler would consider a node at all. An affinity that cannot
    /// be read requires nothing.
    pub fn node_filter(&self) -> impl Fn(&Node) -> bool {
        let affinity = self.node_affinity.clone().and_then(|it| NodeSelector::from_json(it).ok());
        let is_tolerated = |Taint { key, value, effect }: &Taint| {
            *effect == TaintEffect::PreferNoSchedule
                || self.tolerations.iter().any(|it| it.tolerates(key, value, *effect))
        };
        move |node| {
            node.is_working()
                && node.cordon.is_none()
                && !node.is_deleting
                && self.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
                && affinity.as_ref().is_none_or(|selector| selector.matches(node).is_some())
                && node.taints.iter().all(is_tolerated)
        }
    }
}

/// The amount of each resource, in thousandths of its base unit, so that sums are exact.
#[derive(Debug, Default)]
pub(super) struct Amounts(HashMap<Text, i128>);

impl Amounts {
    /// Returns what a pod requests, which includes one of a node's `pods`.
    pub fn requested_by(pod: &Pod) -> Self {
        let mut amounts = Self::parse(&pod.shape.requests);
        amounts.0.retain(|_, amount| *amount > 0);
        amounts.0.insert(PODS.into(), 1000);
        amounts
    }

    pub fn free_on(node: &Node, pods: &[Arc<Pod>]) -> Self {
        let mut free = Self::parse(&node.allocatable);
        // Only a Node that was written by hand has no limit on pods.
        free.0.entry(PODS.into()).or_insert(i64::MAX.into());
        let running = pods.iter().filter(|pod| !pod.is_finished());
        running.for_each(|pod| free.add(&Self::requested_by(pod), -1));
        free
    }

    fn parse(quantities: &Pairs) -> Self {
        let thousandths = |text| Some(i128::from((quantity::parse(text)? * 1000.0).round() as i64));
        Self(
            quantities
                .iter()
                .filter_map(|(name, it)| Some((name.into(), thousandths(it)?)))
                .collect(),
        )
    }

    pub fn get(&self, name: &str) -> i128 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn add(&mut self, more: &Self, times: i128) {
        more.0.iter().for_each(|(name, it)| *self.0.entry(name.clone()).or_default() += it * times);
    }

    /// Whether there is enough for a request, once `taken` is subtracted.
    pub fn covers(&self, request: &Self, taken: Option<&Self>) -> bool {
        let left = |name| self.get(name) - taken.map_or(0, |taken| taken.get(name));
        request.0.iter().all(|(name, amount)| *amount <= left(name))
    }
}
