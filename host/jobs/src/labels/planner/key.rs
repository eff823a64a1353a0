//! The things on a Node that a policy can set.

use std::fmt;

use nodeward_model::node::{Node, TaintEffect};
use nodeward_model::quantity;
use nodeward_model::text::Text;

/// The part of a Node that a key is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Label,
    Annotation,
    /// Taints with one key and different effects have nothing to do with each other.
    Taint(TaintEffect),
    Resource,
}

/// One label, annotation, taint or extended resource, without its value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub name: Text,
}

impl Kind {
    /// Returns the word for this kind in messages, in HostStatus and in the ledger.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Label => "label",
            Self::Annotation => "annotation",
            Self::Taint(_) => "taint",
            Self::Resource => "resource",
        }
    }

    pub(super) fn is_taint(self) -> bool {
        matches!(self, Self::Taint(_))
    }

    /// Whether two values are equal. The API server respells quantities, and rounds them up to a
    /// thousandth, so those are compared as numbers.
    pub(super) fn is_same(self, a: &str, b: &str) -> bool {
        let is_close = |(a, b): (f64, f64)| (a - b).abs() < 0.000_999_9;
        a == b
            || (self == Self::Resource
                && quantity::parse(a).zip(quantity::parse(b)).is_some_and(is_close))
    }
}

impl Key {
    /// Parses the output of [`Kind::noun`] and [`Self::spelled`].
    pub fn parse(noun: &str, spelled: &str) -> Option<Self> {
        let (kind, name) = match noun {
            "label" => (Kind::Label, spelled),
            "annotation" => (Kind::Annotation, spelled),
            "resource" => (Kind::Resource, spelled),
            _ => {
                let (name, effect) = spelled.rsplit_once(':')?;
                (Kind::Taint(TaintEffect::named(effect)?), name)
            }
        };
        Some(Self { kind, name: name.into() })
    }

    /// Returns the name, followed by the effect if this is a taint.
    pub fn spelled(&self) -> String {
        match self.kind {
            Kind::Taint(effect) => format!("{}:{}", self.name, effect.name()),
            _ => self.name.to_string(),
        }
    }

    pub fn value_on<'a>(&self, node: &'a Node) -> Option<&'a Text> {
        match self.kind {
            Kind::Label => node.labels.shared(&self.name),
            Kind::Annotation => node.annotations.shared(&self.name),
            Kind::Resource => node.capacity.shared(&self.name),
            Kind::Taint(_) => Some(&node.taints[self.taint_index(node)?].value),
        }
    }

    pub(super) fn taint_index(&self, node: &Node) -> Option<usize> {
        let mut taints = node.taints.iter();
        taints.position(|taint| taint.key == self.name && Kind::Taint(taint.effect) == self.kind)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.noun(), self.spelled())
    }
}
