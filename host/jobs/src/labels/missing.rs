//! Rules and features that went with their CRD. Nobody meant that as an edit, so answers that were
//! made without them are partial.

use std::collections::BTreeMap;

use nodeward_api::{NodeFeature, NodeFeatureRule};
use nodeward_model::brake::{Brake, Present};
use nodeward_model::reads::ReadObject;
use nodeward_model::text::{Text, counted, joined};
use nodeward_policies::{PolicySet, PolicyState, RULES};
use nodeward_runtime::Collection;

use super::planner::{Labels, NFD};

const MAX_NAMED: usize = 5;

fn kinds() -> [Collection; 2] {
    [Collection::of::<NodeFeatureRule>(), Collection::of::<NodeFeature>()]
}

/// Returns the rules that a policy has been loaded with, or None if it is not running or reads
/// none.
pub(super) fn rules<'a>(name: &str, state: &'a PolicyState<Labels>) -> Option<&'a [ReadObject]> {
    state.running(name).ok()?.reads().get(RULES).map(Vec::as_slice)
}

/// Returns the objects that the brake should track now, for each kind.
pub fn present(
    third_party_counts: &BTreeMap<Text, usize>,
    policy_set: &PolicySet<Labels>,
) -> Vec<(Collection, Present)> {
    // The absence of a node's own NodeFeature is noticed without any record. The others may be
    // thousands, so they are recorded as a number for each namespace, and are back once there are
    // as many again.
    let features = third_party_counts.iter().map(|(namespace, &count)| {
        let name = format!("{} of namespace {namespace}", counted(count, "NodeFeature"));
        (name.into(), Text::default())
    });
    let [of_rules, of_features] = kinds();
    let mut present = vec![(of_features, features.collect())];

    // A policy that is not running reads no rules, and that does not mean that they were deleted.
    let read: Vec<_> = policy_set.iter().filter_map(|(name, state)| rules(name, state)).collect();
    let is_nfd_due =
        matches!(policy_set.get(NFD), Some(PolicyState::Starting | PolicyState::Started(Err(_))));
    if !read.is_empty() && !is_nfd_due {
        let each = read.into_iter().flatten().map(|it| &it.id);
        present.push((
            of_rules,
            each.map(|id| (id.to_string().into(), id.uid.as_str().into())).collect(),
        ));
    }
    present
}

/// Returns a description of what is missing, for each policy that lacks some of its input.
pub fn by_policy(brake: &Brake, policy_set: &PolicySet<Labels>) -> BTreeMap<Text, Text> {
    let [of_rules, of_features] = kinds().map(|kind| brake.missing(&kind.to_string()));
    let each = policy_set.iter().filter_map(|(name, state)| {
        let may_read_rules = match state {
            PolicyState::Off | PolicyState::Shadow => return None,
            PolicyState::Starting | PolicyState::Started(Err(_)) => true,
            PolicyState::Started(Ok(_)) => rules(name, state).is_some(),
        };
        let missing: Vec<_> =
            of_rules.iter().filter(|_| may_read_rules).chain(&of_features).collect();
        let more = if missing.len() > MAX_NAMED { " and more" } else { "" };
        let named = joined(missing.iter().take(MAX_NAMED));
        let why = format!("a CRD was deleted, and with it {named}{more}");
        (!missing.is_empty()).then(|| (name.clone(), why.into()))
    });
    each.collect()
}

/// Marks input as missing for a hold that only HostStatus remembers, since that does not say which
/// objects have to come back.
pub(super) fn mark_unknown(brake: &mut Brake) {
    let [_, of_features] = kinds();
    brake.mark_missing(&of_features.to_string(), "some rules or NodeFeatures".into());
}

/// Stops waiting for the objects that are missing.
pub(super) fn forget(brake: &mut Brake) {
    kinds().iter().for_each(|kind| brake.forget_missing(&kind.to_string()));
}
