//! Turns the keys that a rule or a NodeFeature wrote into the full keys that it wants on the node.

use std::fmt;

use crate::features::Pairs;
use crate::rule::{Rule, Taint};
use crate::text::{Text, TextMap, clip};

const DEFAULT_PREFIX: &str = "feature.node.kubernetes.io/";

/// The longest key that Kubernetes accepts.
const MAX_KEY_BYTES: usize = 317;

/// The identity of something that a rule sets on a node. Sources conflict only if both the kind and
/// the name are equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub kind: Kind,
    pub name: Text,
}

/// The part of a Node that a key belongs to. Taints with different effects are different keys.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Label,
    Annotation,
    Resource,
    Taint(Effect),
}

/// The effect of a taint. The engine has its own type so that it does not depend on the SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl Effect {
    pub fn parse(name: &str) -> Option<Self> {
        match name {
            "NoSchedule" => Some(Self::NoSchedule),
            "PreferNoSchedule" => Some(Self::PreferNoSchedule),
            "NoExecute" => Some(Self::NoExecute),
            _ => None,
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = clip(&self.name, MAX_KEY_BYTES);
        match self.kind {
            Kind::Label => write!(out, "label {name}"),
            Kind::Annotation => write!(out, "annotation {name}"),
            Kind::Resource => write!(out, "extended resource {name}"),
            Kind::Taint(effect) => write!(out, "taint {name}:{effect:?}"),
        }
    }
}

/// A key and the value that one source wants for it. A later source may override it.
pub struct DesiredKey {
    pub key: Key,
    /// The value as written. An `@` reference is resolved only if no later source overrides the
    /// key.
    pub value: Text,
    pub reason: &'static str,
}

/// The treatment of a key without a `/`, which gets NFD's default prefix unless `disableAutoPrefix`
/// is set.
#[derive(Clone, Copy, PartialEq)]
pub enum BareKeys {
    Prefixed,
    Kept,
}

impl BareKeys {
    /// Returns the keys that a rule wants, given the labels that it produced. Taints with no known
    /// effect are left out.
    pub fn of_rule<'a>(
        self,
        rule: &'a Rule,
        labels: &'a TextMap,
    ) -> impl Iterator<Item = DesiredKey> {
        let reason = |kind, written: &str| match kind {
            Kind::Label if rule.has_template() && !rule.labels.contains_key(written) => {
                "from its template"
            }
            _ => "matched",
        };
        let maps = [
            (Kind::Label, labels),
            (Kind::Annotation, &rule.annotations),
            (Kind::Resource, &rule.extended_resources),
        ];
        let desired_keys = maps.into_iter().flat_map(move |(kind, map)| {
            self.qualify(map).map(move |(name, written, value)| DesiredKey {
                key: Key { kind, name },
                value: value.clone(),
                reason: reason(kind, written),
            })
        });
        desired_keys.chain(rule.taints.iter().filter_map(|Taint { key, value, effect }| {
            let key = Key { kind: Kind::Taint(Effect::parse(effect)?), name: key.clone() };
            Some(DesiredKey { key, value: value.clone(), reason: "matched" })
        }))
    }

    /// Returns the keys that the objects' `spec.labels` want. The later object wins.
    pub fn of_node_features(self, objects: Vec<Pairs>) -> Vec<DesiredKey> {
        let mut merged = TextMap::new();
        for pairs in objects {
            let labels = pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
            let qualified = self.qualify(&labels).map(|(name, _, value)| (name, value.clone()));
            merged.append(&mut qualified.collect());
        }
        let desired = |(name, value)| DesiredKey {
            key: Key { kind: Kind::Label, name },
            value,
            reason: "requested",
        };
        merged.into_iter().map(desired).collect()
    }

    /// Returns each full key, with the key as written and its value. If a map has a key both with
    /// and without the prefix, the one with it wins.
    fn qualify(self, map: &TextMap) -> impl Iterator<Item = (Text, &Text, &Text)> {
        map.iter().filter_map(move |(written, value)| {
            if self == Self::Kept || written.contains('/') {
                return Some((written.clone(), written, value));
            }
            let full = [DEFAULT_PREFIX, written].concat();
            (!map.contains_key(&*full)).then(|| (full.into(), written, value))
        })
    }
}
