//! A DaemonSet, cut down to which nodes it wants.

use crate::node::{Node, TaintEffect};
use crate::selector::NodeSelector;
use crate::text::{Pairs, Text};

/// Its controller removes its pod from a node that stops matching, although a required affinity is
/// ignored for other running pods.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DaemonSet {
    /// `namespace/name`.
    pub name: Text,
    pub node_selector: Pairs,
    pub required_affinity: Option<NodeSelector>,
    pub tolerations: Vec<Toleration>,
    /// It is then taken to want every node, and to select by every label.
    pub is_unreadable: bool,
}

/// A pod's toleration. An empty key or effect matches any.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

impl DaemonSet {
    /// Whether the node has the labels that it asks for. Taints are not looked at.
    pub fn selects(&self, node: &Node) -> bool {
        self.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
            && self.required_affinity.as_ref().is_none_or(|it| it.matches(node).is_some())
    }

    pub fn selects_by(&self, label: &str) -> bool {
        self.is_unreadable
            || self.node_selector.get(label).is_some()
            || self.required_affinity.as_ref().is_some_and(|it| it.mentions(label))
    }

    /// As a hold names what depends on a change.
    pub fn as_dependent(&self) -> Text {
        format!("DaemonSet {}", self.name).into()
    }
}

impl Toleration {
    pub fn tolerates(&self, key: &str, value: &str, effect: TaintEffect) -> bool {
        ["", key].contains(&&*self.key)
            && ["", effect.name()].contains(&&*self.effect)
            && (self.operator == "Exists" || self.value == value)
    }
}
