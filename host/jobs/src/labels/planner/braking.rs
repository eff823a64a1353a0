//! Engages and releases the brake for the changes of one pass, and sorts out those that must wait.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use nodeward_model::brake::{Brake, ChangeExtent, Engaged};
use nodeward_model::text::Text;

use super::answers::Trigger;
use super::holds::{HoldCause, HoldContext};
use super::subject::{Subject, leaving, selecting_by};
use super::{Change, NodeDiff};

/// The most keys that are stored as held together with one subject. This keeps the ledger small.
const MAX_COMPANIONS: usize = 200;

const TAINT_DEPENDENTS: &str = "every pod that does not tolerate the taint";

/// One change to one node.
#[derive(Clone)]
pub(super) struct NodeChange<'a> {
    pub diff: &'a NodeDiff,
    pub change: &'a Change,
    /// The index of the change in the node's diff.
    pub index: usize,
    /// What the brake counts the change under, or None if the brake does not guard it.
    subject: Option<Subject>,
}

/// The changes that may not be written without a review, grouped by cause.
pub(super) struct ChangeGroups<'a> {
    /// The changes of each cause, sorted by node and then by key.
    pub groups: BTreeMap<HoldCause, Vec<NodeChange<'a>>>,
    /// The extent of the changes to each subject that may have dependents.
    pub extents: BTreeMap<Subject, ChangeExtent>,
}

impl<'a> ChangeGroups<'a> {
    /// Updates the brake and groups the changes that must wait. The others are counted as let
    /// through.
    pub fn new(diffs: &[&'a NodeDiff], brake: &mut Brake, context: HoldContext) -> Self {
        brake.expire(context.now);
        let earlier = engaged_subjects(brake);
        let mut all: Vec<_> = node_changes(diffs, &earlier, context).collect();
        exempt_expected(&mut all, &earlier);
        count_narrow_taints_together(&mut all, &earlier, context);
        let extents = engage(&all, brake, context);

        let (engaged, mut groups) = (engaged_subjects(brake), BTreeMap::<_, Vec<_>>::new());
        for wanted in all {
            let Change { policy, partial_reason, .. } = wanted.change;
            let is_braked = wanted.subject.as_ref().is_some_and(|it| engaged.contains_key(it));
            let cause = match partial_reason {
                Some(why) if !is_braked => {
                    Some(HoldCause::Partial { policy: policy.clone(), why: why.clone() })
                }
                _ => held_by(&wanted, &engaged).cloned().map(HoldCause::Brake),
            };
            if let Some(cause) = cause {
                groups.entry(cause).or_default().push(wanted);
            } else if let Some((subject, extent)) =
                wanted.subject.and_then(|subject| extents.get_key_value(&subject))
                && context.is_enforcing
            {
                brake.let_through(
                    &subject.to_string(),
                    &wanted.diff.node.uid,
                    *extent,
                    context.now,
                );
            }
        }
        for (cause, changes) in &groups {
            let HoldCause::Brake(subject) = cause else { continue };
            let keys: BTreeSet<_> = changes.iter().map(|wanted| &wanted.change.key).collect();
            let keys = keys.into_iter().take(MAX_COMPANIONS).map(|key| key.to_string().into());
            brake.engage(&subject.to_string()).companions = keys.collect();
        }
        Self { groups, extents }
    }
}

type EngagedSubjects = BTreeMap<Subject, Engaged>;

fn engaged_subjects(brake: &Brake) -> EngagedSubjects {
    let all = brake.engaged().iter();
    all.filter_map(|(name, engaged)| Some((Subject::parse(name)?, engaged.clone()))).collect()
}

/// Returns every change, with its subject.
fn node_changes<'a>(
    diffs: &[&'a NodeDiff],
    engaged: &EngagedSubjects,
    context: HoldContext,
) -> impl Iterator<Item = NodeChange<'a>> {
    diffs.iter().flat_map(move |&diff| {
        diff.changes.iter().enumerate().map(move |(index, change)| {
            let subject = counted_under(change, diff, engaged, context);
            NodeChange { diff, change, index, subject }
        })
    })
}

/// Returns the subject that the brake counts a change under, if any. A subject that is engaged
/// keeps all its changes, or the brake would be released as soon as they were partial or had no
/// dependent.
fn counted_under(
    change: &Change,
    diff: &NodeDiff,
    engaged: &EngagedSubjects,
    context: HoldContext,
) -> Option<Subject> {
    let subject = Subject::of(change)?;
    if engaged.contains_key(&subject) {
        return Some(subject);
    }
    if subject.key.kind.is_taint() && engaged.contains_key(&Subject::any_taint()) {
        return Some(Subject::any_taint());
    }
    let is_harmless =
        || subject.is_addition && leaving(change, diff, context.view).next().is_none();
    (change.partial_reason.is_none() && !is_harmless()).then_some(subject)
}

/// The changes to a subject are not counted if each comes from a node's own maintenance or from its
/// joining. If other nodes would change too, the cause is not the nodes' own.
fn exempt_expected(all: &mut [NodeChange], engaged: &EngagedSubjects) {
    let unexpected = all.iter().filter(|NodeChange { change, .. }| match change.trigger {
        Trigger::Maintenance => false,
        Trigger::Joining => change.from.is_some(),
        Trigger::Other => true,
    });
    let counted: BTreeSet<_> = unexpected.filter_map(|wanted| wanted.subject.clone()).collect();
    for wanted in all {
        wanted.subject.take_if(|it| !counted.contains(it) && !engaged.contains_key(it));
    }
}

/// A taint that reaches enough nodes to engage the brake keeps its own subject. The other taints
/// are counted under one shared subject.
fn count_narrow_taints_together(
    all: &mut [NodeChange],
    engaged: &EngagedSubjects,
    context: HoldContext,
) {
    let mut taints: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for subject in all.iter_mut().filter_map(|wanted| wanted.subject.as_mut()) {
        if subject.key.kind.is_taint() && !engaged.contains_key(subject) {
            taints.entry(subject.clone()).or_default().push(subject);
        }
    }
    for subjects in taints.into_values() {
        if !(ChangeExtent { nodes: subjects.len(), among: context.view.nodes.len(), unsure: 0 })
            .is_wide()
        {
            subjects.into_iter().for_each(|subject| *subject = Subject::any_taint());
        }
    }
}

/// Engages and releases the brake. Returns the extent of each subject that may have dependents.
fn engage(
    all: &[NodeChange],
    brake: &mut Brake,
    context: HoldContext,
) -> BTreeMap<Subject, ChangeExtent> {
    let HoldContext { view, searches, unanswered, .. } = context;
    let mut by_subject: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (subject, wanted) in all.iter().filter_map(|it| Some((it.subject.as_ref()?, it))) {
        by_subject.entry(subject).or_default().push(wanted);
    }
    let unsure_of = |subject: &Subject, policy: &Text| {
        context.all_diffs().filter(|diff| diff.is_unsure_of(&subject.key, policy)).count()
    };
    brake.release_unless(|name, Engaged { policy, .. }| {
        let Some(subject) = Subject::parse(name) else { return false };
        let nodes_with_key =
            context.all_diffs().filter(|it| subject.key.value_on(&it.node).is_some()).count();
        let is_unknown = if subject.is_addition || subject.key.kind.is_taint() {
            !context.all_diffs().any(|diff| diff.has_answer_of(policy))
        } else {
            nodes_with_key > 0 && unsure_of(&subject, policy) == nodes_with_key
        };
        by_subject.contains_key(&subject) || unanswered.contains(policy) || is_unknown
    });

    // Those with known dependents come first, since the others may be held with one of them.
    let mut subjects: Vec<_> = by_subject
        .into_iter()
        .map(|(subject, changes)| {
            (known_dependents(subject, &changes, brake, context), subject, changes)
        })
        .collect();
    subjects.sort_by_key(|(dependents, ..)| dependents.is_empty());

    let mut extents = BTreeMap::new();
    for (dependents, subject, changes) in subjects {
        let (name, policy) = (subject.to_string(), &changes[0].change.policy);
        let is_held_anyway = |wanted: &&NodeChange| {
            let mut holds = brake.engaged().values().filter(|it| !it.dependents.is_empty());
            holds.any(|engaged| is_held_with(wanted.change, engaged))
        };
        if dependents.is_empty()
            && (searches.fresh(&subject.key).is_some() || changes.iter().all(is_held_anyway))
        {
            brake.release_unless(|other, _| other != name);
            brake.reset_count(&name);
            continue;
        }

        let nodes: HashSet<_> = changes.iter().map(|wanted| &wanted.diff.node.uid).collect();
        let concerned = view
            .nodes
            .iter()
            .filter(|node| nodes.contains(&node.uid) || subject.concerns(node, view));
        let extent = ChangeExtent {
            unsure: if subject.is_addition { 0 } else { unsure_of(subject, policy) },
            ..brake.extent(&name, &nodes, concerned.map(|node| &node.uid))
        };
        // With no dependents yet, the changes wait for a search.
        if extent.is_wide() || brake.engaged().contains_key(&*name) {
            let engaged = brake.engage(&name);
            engaged.add_dependents(dependents);
            engaged.sources.extend(changes.iter().flat_map(|it| it.change.source_names()));
            engaged.policy = policy.clone();
        }
        extents.insert(subject.clone(), extent);
    }
    extents
}

/// Returns what is known to depend on a subject now, or did so earlier in its hold.
fn known_dependents(
    subject: &Subject,
    changes: &[&NodeChange],
    brake: &Brake,
    HoldContext { view, searches, .. }: HoldContext,
) -> BTreeSet<Text> {
    let earlier = brake.engaged().get(&*subject.to_string());
    let mut all = earlier.map(|it| it.dependents.clone()).unwrap_or_default();
    if subject.key.kind.is_taint() {
        all.insert(TAINT_DEPENDENTS.into());
    } else if subject.is_addition {
        let daemon_sets = changes.iter().flat_map(|it| leaving(it.change, it.diff, view));
        all.extend(daemon_sets.map(|it| it.as_dependent()));
    } else {
        all.extend(selecting_by(&subject.key, view).map(|it| it.as_dependent()));
        all.extend(searches.fresh(&subject.key).into_iter().flatten().cloned());
    }
    all
}

/// Returns the subject whose brake holds this change.
fn held_by<'e>(wanted: &NodeChange, engaged: &'e EngagedSubjects) -> Option<&'e Subject> {
    let found = match wanted.subject.as_ref().and_then(|subject| engaged.get(subject)) {
        // Subjects with the same cause make one hold, so that one approval lets the edit through.
        Some(own) => engaged.iter().find(|(_, other)| {
            (&other.policy, &other.sources) == (&own.policy, &own.sources)
                && other.dependents.is_empty() == own.dependents.is_empty()
                && (!own.sources.is_empty() || std::ptr::eq(*other, own))
        }),
        None => engaged.iter().find(|(_, other)| is_held_with(wanted.change, other)),
    };
    found.map(|(subject, _)| subject)
}

/// Whether a change is held together with an engaged subject. Half an edit could do more harm than
/// all of it, so the brake also holds what else the same rule would do, or the same policy if it
/// cites no rule.
fn is_held_with(change: &Change, Engaged { sources, companions, .. }: &Engaged) -> bool {
    let mut rules = change.sources().filter(|source| source.object.is_some());
    !change.is_routine
        && (rules.any(|rule| sources.contains(&rule.name))
            || (change.sources().next().is_none() && companions.contains(&*change.key.to_string()))
            || change.whole_policy().is_some_and(|policy| sources.contains(&policy)))
}
