//! Which changes wait for a person, in groups that can be approved as one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::brake::{Brake, Engaged, Reach, any_taint};
use super::{Change, Draft, Key, View};
use crate::UnixTime;
use crate::node::{Node, Uid};
use crate::reads::ObjectId;
use crate::text::{Text, counted};

/// Digests, each with a token that tells a second approval from the first.
pub type Approvals = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// Changes to this key would evict pods from too many nodes.
    Brake(Key),
    Partial {
        policy: Text,
        why: Text,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    /// Covers each node, key and value, so that an approval lets through nothing else.
    pub digest: String,
    pub cause: Cause,
    pub policy: Text,
    /// The cause in words.
    pub message: String,
    pub keys: BTreeSet<Key>,
    pub sources: BTreeSet<Text>,
    /// The objects that hold those sources.
    pub objects: BTreeSet<Arc<ObjectId>>,
    /// Those that select by a label that would move.
    pub daemon_sets: BTreeSet<Text>,
    pub nodes: BTreeSet<Text>,
}

/// What lasts from one plan to the next.
#[derive(Debug, Default)]
pub(super) struct Holder {
    pub brake: Brake,
    /// What is left to write of each approved hold.
    approved: BTreeMap<String, HashSet<ChangeId>>,
    /// Approvals that have had their effect, until they are seen to be gone.
    spent: Approvals,
}

type ChangeId = (Uid, Key, Option<Text>);

#[derive(Debug, Default)]
pub(super) struct Verdict {
    pub holds: Vec<Hold>,
    /// Places in each node's changes.
    pub held: HashMap<Uid, BTreeSet<usize>>,
}

#[derive(Clone, Copy)]
struct Wanted<'a> {
    node: &'a Node,
    change: &'a Change,
    place: usize,
}

type Groups<'a> = BTreeMap<Cause, Vec<Wanted<'a>>>;

#[derive(Clone, Copy)]
pub(super) struct Moment<'a> {
    pub now: UnixTime,
    /// What is not held will be written.
    pub is_enforcing: bool,
    /// The policies that have yet to answer. What they want is not in the drafts.
    pub unheard: &'a BTreeSet<Text>,
}

impl Holder {
    pub fn judge(&mut self, drafts: &[&Draft], view: &View, moment: Moment) -> Verdict {
        let all = drafts.iter().flat_map(|Draft { node, changes, .. }| {
            changes.iter().enumerate().map(move |(place, change)| Wanted { node, change, place })
        });
        let wanted = self.unapproved(all, &view.approvals);

        let mut groups = Groups::new();
        // Doubt does not take a change out of the brake, or the brake would be off when the doubt goes.
        let is_braked = |change| {
            self.counted_under(change, view)
                .is_some_and(|key| self.brake.engaged.contains_key(&key))
        };
        let (partial, mut free): (Vec<_>, Vec<_>) = wanted
            .into_iter()
            .partition(|wanted| wanted.change.doubt.is_some() && !is_braked(wanted.change));
        for wanted in partial {
            let Change { policy, doubt, .. } = wanted.change.clone();
            let cause = Cause::Partial { policy, why: doubt.unwrap_or_default() };
            groups.entry(cause).or_default().push(wanted);
        }
        let reaches = self.engage(&free, drafts, view, moment);
        free.retain(|wanted| {
            let key = self.braked_by(wanted.change, view);
            key.map(|key| groups.entry(Cause::Brake(key.clone())).or_default().push(*wanted))
                .is_none()
        });
        for Wanted { node, change, .. } in free.iter().filter(|_| moment.is_enforcing) {
            let Some(key) = self.counted_under(change, view) else { continue };
            if let Some(reach) = reaches.get(&key) {
                self.brake.let_through(&key, &node.uid, *reach, moment.now);
            }
        }

        let mut verdict = Verdict::default();
        for (cause, changes) in groups {
            let hold = self.describe(cause, &changes, &reaches, view);
            if view.approvals.contains_key(&hold.digest) && !self.spent.contains_key(&hold.digest) {
                self.approve(hold, &changes);
                continue;
            }
            for Wanted { node, place, .. } in changes {
                verdict.held.entry(node.uid.clone()).or_default().insert(place);
            }
            verdict.holds.push(hold);
        }
        for (digest, token) in &view.approvals {
            let may_yet_match =
                view.shown.get(digest).is_some_and(|policy| moment.unheard.contains(policy));
            if !may_yet_match && !self.approved.contains_key(digest) {
                self.spent.insert(digest.clone(), token.clone());
            }
        }
        verdict
    }

    /// The approvals that have been carried out, or that match no hold.
    pub fn spent(&self) -> Vec<String> {
        self.spent.keys().cloned().collect()
    }

    fn unapproved<'a>(
        &mut self,
        all: impl Iterator<Item = Wanted<'a>>,
        approvals: &Approvals,
    ) -> Vec<Wanted<'a>> {
        self.spent.retain(|digest, token| approvals.get(digest) == Some(token));
        self.approved.retain(|digest, _| approvals.contains_key(digest));
        let mut left: BTreeMap<String, HashSet<ChangeId>> = BTreeMap::new();
        let unapproved = all.filter(|wanted| {
            let found = self.approved.iter().find(|(_, changes)| changes.contains(&wanted.id()));
            found
                .map(|(digest, _)| left.entry(digest.clone()).or_default().insert(wanted.id()))
                .is_none()
        });
        let unapproved = unapproved.collect();
        self.approved = left;
        unapproved
    }

    fn approve(&mut self, hold: Hold, changes: &[Wanted]) {
        if let Cause::Brake(key) = &hold.cause {
            self.brake.release(key);
        }
        self.approved.insert(hold.digest, changes.iter().map(Wanted::id).collect());
    }

    /// The key that a change counts against, if it would evict pods.
    fn counted_under(&self, change: &Change, view: &View) -> Option<Key> {
        let is_own = !change.key.kind.is_taint() || self.brake.engaged.contains_key(&change.key);
        view.selected
            .would_evict(change)
            .then(|| if is_own { change.key.clone() } else { any_taint() })
    }

    /// Puts the brake on, or takes it off. Returns the reach of each key that would evict pods.
    fn engage(
        &mut self,
        free: &[Wanted],
        drafts: &[&Draft],
        view: &View,
        moment: Moment,
    ) -> BTreeMap<Key, Reach> {
        self.brake.forget_the_old(moment.now);
        let mut evicting: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for wanted in free.iter().filter(|wanted| view.selected.would_evict(wanted.change)) {
            evicting.entry(wanted.change.key.clone()).or_default().push(wanted);
        }
        // A taint that is too wide by itself is held by itself. The rest are counted together.
        let is_narrow = |key: &Key, changes: &mut Vec<_>| {
            let reach = Reach { nodes: changes.len(), among: view.nodes.len(), unsure: 0 };
            key.kind.is_taint() && !reach.is_too_wide() && !self.brake.engaged.contains_key(key)
        };
        let narrow: Vec<_> =
            evicting.extract_if(.., is_narrow).flat_map(|(_, changes)| changes).collect();
        evicting.extend((!narrow.is_empty()).then(|| (any_taint(), narrow)));
        self.brake.engaged.retain(|key, engaged| {
            evicting.contains_key(key) || moment.unheard.contains(&engaged.policy)
        });

        let reaches = evicting.into_iter().map(|(key, changes)| {
            let policy = &changes[0].change.policy;
            let nodes = changes.iter().map(|wanted| &wanted.node.uid).collect();
            let unsure = drafts.iter().filter(|draft| draft.is_unsure_of(&key, policy)).count();
            let reach = Reach { unsure, ..self.brake.reach(&key, &nodes, &view.nodes) };
            if reach.is_too_wide() || self.brake.engaged.contains_key(&key) {
                let engaged = self.brake.engaged.entry(key.clone()).or_default();
                engaged
                    .sources
                    .extend(changes.iter().flat_map(|wanted| source_names(wanted.change)));
                engaged.policy = policy.clone();
            }
            (key, reach)
        });
        reaches.collect()
    }

    /// The key whose brake holds this change. Half an edit could do more harm than all of it, so
    /// the brake also holds what else the same rule, or the same policy that cites none, would do.
    fn braked_by(&self, change: &Change, view: &View) -> Option<&Key> {
        let engaged = &self.brake.engaged;
        let own = self.counted_under(change, view).and_then(|key| engaged.get_key_value(&key));
        let goes_with = |(_, Engaged { sources, keys, .. }): &(&Key, &Engaged)| {
            let mut rules = change.sources().filter(|source| source.object.is_some());
            rules.any(|rule| sources.contains(&rule.name))
                || (change.sources().next().is_none() && keys.contains(&change.key))
                || whole_policy(change).is_some_and(|policy| sources.contains(&*policy))
        };
        let found = own.or_else(|| engaged.iter().filter(|_| !change.is_routine).find(goes_with));
        found.map(|(key, _)| key)
    }

    fn describe(
        &mut self,
        cause: Cause,
        changes: &[Wanted],
        reaches: &BTreeMap<Key, Reach>,
        view: &View,
    ) -> Hold {
        let mut digest = Sha256::new();
        for Wanted { node, change: Change { key, from, to, .. }, .. } in changes {
            digest.update(
                serde_json::json!([node.uid.to_string(), key.to_string(), from, to]).to_string(),
            );
        }
        let each = || changes.iter().map(|wanted| wanted.change);
        let keys: BTreeSet<_> = each().map(|change| change.key.clone()).collect();
        let (message, sources) = match &cause {
            Cause::Partial { policy, why } => (
                format!("policy {policy} cannot be sure: {why}"),
                each().flat_map(source_names).collect(),
            ),
            Cause::Brake(key) => {
                let engaged = self.brake.engaged.entry(key.clone()).or_default();
                engaged.keys.clone_from(&keys);
                (brake_message(key, changes, reaches.get(key)), engaged.sources.clone())
            }
        };
        Hold {
            digest: format!("{:x}", digest.finalize())[..16].into(),
            cause,
            policy: changes[0].change.policy.clone(),
            message,
            keys,
            sources,
            objects: each().flat_map(Change::sources).filter_map(|s| s.object.clone()).collect(),
            daemon_sets: each().flat_map(|change| view.selected.by(change)).cloned().collect(),
            nodes: changes.iter().map(|wanted| wanted.node.name.clone()).collect(),
        }
    }
}

impl Wanted<'_> {
    fn id(&self) -> ChangeId {
        (self.node.uid.clone(), self.change.key.clone(), self.change.to.clone())
    }
}

/// Keys of `nfd` that come from no rule come from each node's own features, and so move alone.
fn whole_policy(change: &Change) -> Option<String> {
    let has_rule = change.sources().any(|source| source.object.is_some());
    (!has_rule && &*change.policy != super::NFD).then(|| format!("policy {}", change.policy))
}

fn source_names(change: &Change) -> impl Iterator<Item = Text> {
    let cited = change.sources().map(|source| source.name.clone());
    cited.chain(whole_policy(change).map(Into::into))
}

fn brake_message(key: &Key, changes: &[Wanted], reach: Option<&Reach>) -> String {
    let Some(Reach { nodes, among, .. }) = reach else {
        return format!("it goes with a change to {key} that is held");
    };
    // A count that is inherited from an earlier leader may have some of the same nodes.
    let (nodes, among) = (nodes.min(among), counted(*among, "node"));
    if key.kind.is_taint() {
        let key = if *key == any_taint() { "NoExecute taints".into() } else { key.to_string() };
        return format!("{key} would be put on {nodes} of the fleet's {among}");
    }
    let mut own =
        changes.iter().filter(|wanted| wanted.change.key == *key && wanted.change.from.is_some());
    let verb =
        if own.all(|wanted| wanted.change.to.is_none()) { "be removed from" } else { "change on" };
    format!("{key} would {verb} {nodes} of the {among} that have it")
}
