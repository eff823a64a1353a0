//! A DaemonSet, reduced to the fields that decide which nodes it runs on.

use crate::node::{Node, TaintEffect};
use crate::selector::NodeSelector;
use crate::text::{Pairs, Text};

/// A DaemonSet's placement rules. They matter because the DaemonSet controller deletes its pod from
/// a node that stops matching, whereas other running pods stay.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DaemonSet {
    /// The DaemonSet's name, as `namespace/name`.
    pub name: Text,
    pub node_selector: Pairs,
    pub required_affinity: Option<NodeSelector>,
    pub tolerations: Vec<Toleration>,
    /// Whether the object could not be decoded. It is then assumed to select every node, and to
    /// depend on every label.
    pub is_unreadable: bool,
}

/// A pod's toleration. An empty key or effect matches any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(default)]
pub struct Toleration {
    pub key: String,
    pub operator: String,
    pub value: String,
    pub effect: String,
}

impl DaemonSet {
    /// Whether the node matches the node selector and the required affinity. Taints are ignored.
    pub fn selects(&self, node: &Node) -> bool {
        self.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
            && self.required_affinity.as_ref().is_none_or(|it| it.matches(node).is_some())
    }

    /// Whether the DaemonSet's choice of nodes depends on this label.
    pub fn selects_by(&self, label: &str) -> bool {
        self.is_unreadable
            || self.node_selector.get(label).is_some()
            || self.required_affinity.as_ref().is_some_and(|it| it.mentions(label))
    }

    /// Returns the name under which a hold lists this DaemonSet as a dependent.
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
