//! Turns what a rule or a NodeFeature wrote into claims on full keys.

use std::fmt;

use crate::features::Pairs;
use crate::rule::{Rule, Taint};
use crate::text::{Text, TextMap, clip};

const DEFAULT_PREFIX: &str = "feature.node.kubernetes.io/";

/// The longest key that Kubernetes accepts.
const MAX_KEY_BYTES: usize = 317;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub kind: Kind,
    pub name: Text,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Label,
    Annotation,
    Resource,
    Taint(Effect),
}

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

/// A source's wish for one key. A later source may override it.
pub struct DesiredKey {
    pub key: Key,
    /// As written: an `@` reference is only resolved if the claim wins.
    pub value: Text,
    pub reason: &'static str,
}

/// What becomes of a key without a `/`.
#[derive(Clone, Copy, PartialEq)]
pub enum BareKeys {
    Prefixed,
    Kept,
}

impl BareKeys {
    /// The claims of a rule that yielded these labels. Taints with no known effect are left out.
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

    /// The claims of the objects' `spec.labels`, among which the later object wins.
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

    /// Each full key, with the key as written and its value. Of two spellings, the full one wins.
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
