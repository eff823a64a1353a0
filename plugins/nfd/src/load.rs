//! Decodes NodeFeatureRule and NodeFeatureGroup objects. A rule or an object that does not decode
//! fails without affecting the others.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::decision::{ObjectKind, Source, SourceObject};
use crate::fuel::{self, Budget, OutOfFuel};
use crate::nullable::nullable;
use crate::rule::Rule;
use crate::text::{Text, clip, excerpt};

const MAX_CAUSE_BYTES: usize = 256;

const FUEL_TO_SKIM_BYTE: u64 = 30;
const FUEL_TO_DECODE_BYTE: u64 = 40;
const FUEL_TO_DECODE_VALUE: u64 = 1_700;
const FUEL_TO_DECODE_RULE: u64 = 10_000;

/// The reason why a rule, or the whole object that holds it, did not load.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    OutOfFuel(#[from] OutOfFuel),
    #[error("it does not decode: {0}")]
    Decode(String),
}

/// One rule of an object, or the error that it failed to load with. A failed rule keeps its
/// position, so that its failure is reported for each node.
pub struct LoadedRule {
    pub source: Source,
    pub rule: Result<Rule, LoadError>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Manifest<'a> {
    metadata: Named,
    #[serde(borrow, deserialize_with = "nullable")]
    spec: Spec<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a spec")]
struct Spec<'a> {
    #[serde(borrow, deserialize_with = "nullable")]
    rules: Vec<&'a RawValue>,
    #[serde(borrow, deserialize_with = "nullable")]
    feature_group_rules: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
}

/// Returns the rules of each object. An object that is too large for its share of the fuel fails as
/// a whole.
pub fn objects(
    kind: ObjectKind,
    objects: &[String],
    budget: &mut Budget,
) -> impl Iterator<Item = Vec<LoadedRule>> {
    (0..).zip(objects).map(move |(index, json)| {
        budget.run_with_all_spare(|| object(kind, index, json)).unwrap_or_else(|cause| {
            let object = Some(SourceObject { kind, index, name: Text::default() });
            vec![LoadedRule { source: Source { name: "spec".into(), object }, rule: Err(cause) }]
        })
    })
}

fn object(kind: ObjectKind, index: u32, json: &str) -> Result<Vec<LoadedRule>, LoadError> {
    fuel::charge_each(json.len(), FUEL_TO_SKIM_BYTE)?;
    let Manifest { metadata, spec } = decode(json)?;
    let object = SourceObject { kind, index, name: metadata.name.into() };
    let rules = match kind {
        ObjectKind::Rules => spec.rules,
        ObjectKind::Groups => spec.feature_group_rules,
    };

    let mut taken = BTreeSet::new();
    let load = |(place, json): (usize, &RawValue)| {
        fuel::charge(decoding_cost(json.get()))?;
        let rule = decode::<Rule>(json.get());
        let name = match &rule {
            Ok(rule) => unique_name(&rule.name, place, &mut taken),
            Err(_) => {
                let Named { name } = decode(json.get()).unwrap_or_default();
                unique_name(&name, place, &mut taken)
            }
        };
        let rule = if kind == ObjectKind::Groups { rule.map(Rule::for_group) } else { rule };
        Ok(LoadedRule { source: Source { name, object: Some(object.clone()) }, rule })
    };
    rules.into_iter().enumerate().map(load).collect()
}

fn decoding_cost(rule: &str) -> u64 {
    let values = rule.bytes().filter(|byte| matches!(byte, b':' | b',')).count() as u64;
    // Keys are compared as they go into a tree, and more often in a large one.
    let passes = 1 + u64::from((1 + values / 16).ilog2());
    FUEL_TO_DECODE_RULE
        + rule.len() as u64 * passes * FUEL_TO_DECODE_BYTE
        + values * FUEL_TO_DECODE_VALUE
}

/// Returns a name for the rule that is unique in its object. The host traces keys to a source by
/// its name, so the rule's position, which edits change, is used only as a last resort.
fn unique_name(name: &str, place: usize, taken: &mut BTreeSet<String>) -> String {
    let mut unique = match name {
        "" => format!("rule #{}", place + 1),
        name => ["rule ", &excerpt(name)].concat(),
    };
    while !taken.insert(unique.clone()) {
        unique = format!("{unique} #{}", place + 1);
    }
    unique
}

pub fn decode<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, LoadError> {
    serde_json::from_str(json).map_err(|error| {
        // The position is in JSON that the rule's author never saw.
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        LoadError::Decode(clip(cause, MAX_CAUSE_BYTES).into())
    })
}
