//! Which changes wait for a person, in groups that can be approved as one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::brake::{self, Brake, ChangeExtent, Held, Reason};
use nodeward_model::node::Uid;
use nodeward_model::reads::ObjectId;
use nodeward_model::text::{Text, counted};
use serde_json::json;

use super::braking::{ChangeGroups, NodeChange};
use super::dependents::SearchResults;
use super::node_index::NodeIndex;
use super::subject::{Subject, selecting_by};
use super::write::endpoint_of;
use super::{Change, Key, Kind, NodeDiff, NodeEntry, View};

/// The name of the job's BrakeLedger.
pub const JOB: &str = "labels";

/// Why a group of changes is held.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HoldCause {
    /// The changes to this subject are wide, and something depends on it.
    Brake(Subject),
    /// The changes come from an answer of this policy that may be incomplete.
    Partial { policy: Text, why: Text },
}

/// A hold, with the details that only this job has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    pub common: brake::Hold,
    pub cause: HoldCause,
    pub keys: BTreeSet<Key>,
    /// The objects that hold the rules behind the changes.
    pub objects: BTreeSet<Arc<ObjectId>>,
}

/// What the brake has decided in one pass.
#[derive(Debug, Default)]
pub(super) struct HoldDecision {
    pub holds: Vec<Hold>,
    /// The changes that may not be written now, as indexes into each node's changes.
    pub held: HashMap<Uid, BTreeSet<usize>>,
    /// The keys whose dependents should be looked for.
    pub search: BTreeSet<Key>,
    /// Whether some changes wait for that search.
    pub awaits_search: bool,
}

/// Everything that decides which changes are held, apart from the changes themselves.
#[derive(Clone, Copy)]
pub(super) struct HoldContext<'a> {
    pub view: &'a View,
    pub nodes: &'a NodeIndex,
    pub searches: &'a SearchResults,
    pub now: UnixTime,
    /// Whether the changes that are not held will be written.
    pub is_enforcing: bool,
    /// The policies that have yet to answer. What they want is not in the diffs.
    pub unanswered: &'a BTreeSet<Text>,
    /// Whether one of those policies is about to answer, since it may then match an approval.
    pub is_incomplete: bool,
}

impl<'a> HoldContext<'a> {
    /// Returns the diff of every node that may be written, active or not. This walks the whole
    /// cluster, so it is called only to measure a change that the brake guards or holds.
    pub fn all_diffs(self) -> impl Iterator<Item = &'a NodeDiff> {
        self.nodes.all().filter_map(NodeEntry::selected_diff)
    }
}

/// Decides which changes are held. `diffs` must include every diff that has a change.
pub(super) fn decide_holds(
    diffs: &[&NodeDiff],
    brake: &mut Brake,
    context: HoldContext,
) -> HoldDecision {
    let HoldContext { view, searches, .. } = context;
    let ChangeGroups { groups, extents } = ChangeGroups::new(diffs, brake, context);
    let engaged = brake.engaged().clone();
    let mut decision = HoldDecision::default();
    let mut review = brake.review(JOB, &view.approvals);
    // The policies whose changes have not all been submitted.
    let mut unseen = context.unanswered.clone();
    for (cause, changes) in groups {
        let name = match &cause {
            HoldCause::Brake(subject) => subject.to_string(),
            HoldCause::Partial { .. } => String::new(),
        };
        let known = engaged.get(&*name);
        let behind =
            changes.iter().flat_map(|it| it.change.owner.iter().chain([&it.change.policy]));
        let policies: BTreeSet<_> = behind.cloned().collect();
        if known.is_some_and(|it| it.dependents.is_empty()) {
            decision.awaits_search = true;
            decision.withhold(&changes);
            unseen.extend(policies);
            continue;
        }
        let writes = changes.chunk_by(is_one_write).map(|write| (describe_write(write), write));
        let Some(Held { digest, changes }) = review.submit_from(policies, &name, writes) else {
            continue;
        };
        let changes = changes.concat();
        decision.withhold(&changes);

        let mut hold = describe(digest, cause, &changes, &extents, context);
        hold.common.sources.extend(known.iter().flat_map(|it| it.sources.clone()));
        hold.common.dependents.extend(known.iter().flat_map(|it| it.dependents.clone()));
        // A worker's restart holds one node's keys for a moment, which is not worth a search.
        let has_any =
            |diff: &&NodeDiff| hold.keys.iter().any(|key| key.value_on(&diff.node).is_some());
        let among = || context.all_diffs().filter(has_any).count();
        if hold.common.reason != Reason::Partial
            || (ChangeExtent { nodes: hold.common.nodes.len(), among: among(), unsure: 0 })
                .is_wide()
        {
            let can_be_used = |key: &&Key| matches!(key.kind, Kind::Label | Kind::Resource);
            let keys = hold.keys.iter().filter(can_be_used).filter(|key| !searches.has(key));
            decision.search.extend(keys.cloned());
        }
        decision.holds.push(hold);
    }
    let is_undecided = |subject: &&Subject| {
        engaged.get(&*subject.to_string()).is_some_and(|it| it.dependents.is_empty())
    };
    decision.search.extend(extents.keys().filter(is_undecided).map(|it| it.key.clone()));
    let may_match = |digest: &str| {
        context.is_incomplete
            || decision.awaits_search
            || view.earlier_holds.get(digest).is_some_and(|policy| unseen.contains(policy))
    };
    review.finish_partly(|policy| unseen.contains(policy), may_match);
    decision
}

impl HoldDecision {
    fn withhold(&mut self, changes: &[NodeChange]) {
        for NodeChange { diff, index, .. } in changes {
            self.held.entry(diff.node.uid.clone()).or_default().insert(*index);
        }
    }
}

/// Whether one request to the API server makes both changes.
fn is_one_write(a: &NodeChange, b: &NodeChange) -> bool {
    let endpoint = |wanted: &NodeChange| endpoint_of(wanted.change.key.kind.noun());
    std::ptr::eq(a.diff, b.diff) && endpoint(a) == endpoint(b)
}

/// Describes the changes of one request. Digests are made from this text, and approvals are stored,
/// so its form must not change.
fn describe_write(changes: &[NodeChange]) -> String {
    let each =
        changes.iter().map(|NodeChange { diff, change: Change { key, from, to, .. }, .. }| {
            json!([diff.node.uid.to_string(), key.to_string(), from, to]).to_string()
        });
    each.collect()
}

fn describe(
    digest: String,
    cause: HoldCause,
    changes: &[NodeChange],
    extents: &BTreeMap<Subject, ChangeExtent>,
    HoldContext { view, searches, .. }: HoldContext,
) -> Hold {
    let each = || changes.iter().map(|wanted| wanted.change);
    let keys: BTreeSet<_> = each().map(|change| change.key.clone()).collect();
    let (reason, message) = match &cause {
        HoldCause::Brake(subject) => (Reason::Brake, brake_message(subject, changes, extents)),
        HoldCause::Partial { policy, why } => {
            let is_missing = view.missing.get(policy) == Some(why);
            let reason = if is_missing { Reason::Missing } else { Reason::Partial };
            let action = if each().all(|it| it.to.is_none()) { "be removed" } else { "change" };
            (reason, format!("keys would {action}, but policy {policy} cannot be sure: {why}"))
        }
    };
    let taken: BTreeSet<_> = each().filter(|it| it.from.is_some()).map(|it| &it.key).collect();
    let dependents = taken.into_iter().flat_map(|key| {
        let watched = selecting_by(key, view).map(|daemon_set| daemon_set.as_dependent());
        watched.chain(searches.dependents(key).cloned())
    });
    let common = brake::Hold {
        digest,
        reason,
        policy: changes[0].change.policy.clone(),
        message,
        sources: each().flat_map(Change::source_names).collect(),
        dependents: dependents.collect(),
        nodes: changes.iter().map(|wanted| wanted.diff.node.name.clone()).collect(),
    };
    let objects = each().flat_map(Change::sources).filter_map(|it| it.object.clone()).collect();
    Hold { common, cause, keys, objects }
}

fn brake_message(
    subject: &Subject,
    changes: &[NodeChange],
    extents: &BTreeMap<Subject, ChangeExtent>,
) -> String {
    let key = &subject.key;
    let Some(ChangeExtent { nodes, among, .. }) = extents.get(subject) else {
        return format!("it goes with a change to {key} that is held");
    };
    // A count that is inherited from an earlier leader may have some of the same nodes.
    let (nodes, among) = (nodes.min(among), counted(*among, "node"));
    let mut own =
        changes.iter().map(|it| it.change).filter(|it| it.key == *key && it.from.is_some());
    if *subject == Subject::any_taint() {
        format!("NoExecute taints would be put on {nodes} of the fleet's {among}")
    } else if key.kind.is_taint() {
        format!("{key} would be put on {nodes} of the fleet's {among}")
    } else if subject.is_addition {
        format!("{key} would be added, and a DaemonSet would leave {nodes} of its {among}")
    } else if own.all(|change| change.to.is_none()) {
        format!("{key} would be removed from {nodes} of the {among} that have it")
    } else {
        format!("{key} would change on {nodes} of the {among} that have it")
    }
}
