//! Rules and features that went with their CRD. Nobody meant that as an edit, so answers that were
//! made without them are partial.

use std::collections::BTreeMap;

use nodeward_api::{NodeFeature, NodeFeatureRule};
use nodeward_cluster::Collection;
use nodeward_core::brake::{Brake, Present};
use nodeward_core::labels::{Labels, View};
use nodeward_core::reads::ReadObject;
use nodeward_core::text::{Text, joined};

use crate::policies::{Lineup, Standing};

const MAX_NAMED: usize = 5;

fn kinds() -> [Collection; 2] {
    [Collection::of::<NodeFeatureRule>(), Collection::of::<NodeFeature>()]
}

/// The NodeFeatureRules that a policy has been loaded with.
pub(super) fn rules<'a>(
    name: &str,
    standing: &'a Standing<Labels>,
) -> impl Iterator<Item = &'a ReadObject> + use<'a> {
    let read = standing.running(name).into_iter().flat_map(|it| it.reads().values().flatten());
    read.filter(|object| object.id.kind == "NodeFeatureRule")
}

/// What the brake should track now, by kind.
pub fn present(view: &View, lineup: &Lineup<Labels>) -> Vec<(Collection, Present)> {
    // A node's own NodeFeature is missed without any record. The others may be thousands, so they
    // are recorded by namespace, with their number in place of a UID.
    let mut publishers: BTreeMap<_, usize> = BTreeMap::new();
    for object in view.features.iter().filter(|it| it.node.as_ref() != Some(&it.name)) {
        *publishers.entry(&object.namespace).or_default() += 1;
    }
    let features = publishers.into_iter().map(|(namespace, count)| {
        (format!("the NodeFeatures of namespace {namespace}").into(), count.to_string().into())
    });
    let rules = lineup.iter().flat_map(|(name, standing)| rules(name, standing));
    let rules = rules.map(|it| (it.id.to_string().into(), it.id.uid.as_str().into()));

    let [of_rules, of_features] = kinds();
    let mut present = vec![(of_features, features.collect())];
    if !lineup.values().any(|standing| matches!(standing, Standing::Starting)) {
        present.push((of_rules, rules.collect()));
    }
    present
}

/// For each policy whose input is missing, what that is.
pub fn by_policy(brake: &Brake, lineup: &Lineup<Labels>) -> BTreeMap<Text, Text> {
    let [rules, features] = kinds().map(|kind| brake.missing(&kind.to_string()));
    let each = lineup.iter().filter_map(|(name, standing)| {
        let has_no_reads = standing.running(name).is_ok_and(|policy| policy.reads().is_empty());
        let missing: Vec<_> = rules.iter().filter(|_| !has_no_reads).chain(&features).collect();
        let more = if missing.len() > MAX_NAMED { " and more" } else { "" };
        let named = joined(missing.iter().take(MAX_NAMED));
        let why = format!("a CRD was deleted, and with it {named}{more}");
        let decides = !matches!(standing, Standing::Off | Standing::Shadow);
        (decides && !missing.is_empty()).then(|| (name.clone(), why.into()))
    });
    each.collect()
}

pub(super) fn forget(brake: &mut Brake) {
    kinds().iter().for_each(|kind| brake.forget_missing(&kind.to_string()));
}
