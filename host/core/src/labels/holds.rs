//! Which changes wait for a person, in groups that can be approved as one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::brake::{Brake, Engaged, Reach};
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
        let (partial, mut free): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|wanted| wanted.change.doubt.is_some());
        for wanted in partial {
            let Change { policy, doubt, .. } = wanted.change.clone();
            let cause = Cause::Partial { policy, why: doubt.unwrap_or_default() };
            groups.entry(cause).or_default().push(wanted);
        }
        let reaches = self.engage(&free, view, moment);
        free.retain(|wanted| {
            let key = self.braked_by(wanted.change, view);
            key.map(|key| groups.entry(Cause::Brake(key.clone())).or_default().push(*wanted))
                .is_none()
        });
        for Wanted { node, change, .. } in free.iter().filter(|_| moment.is_enforcing) {
            if let Some(reach) =
                reaches.get(&change.key).filter(|_| view.selected.would_evict(change))
            {
                self.brake.let_through(&change.key, &node.uid, *reach, moment.now);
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
        for (digest, token) in view.approvals.iter().filter(|_| moment.unheard.is_empty()) {
            if !self.approved.contains_key(digest) {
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
        let is_done =
            |digest: &String| self.approved.contains_key(digest) && !left.contains_key(digest);
        self.spent.extend(approvals.clone().into_iter().filter(|(digest, _)| is_done(digest)));
        self.approved = left;
        unapproved
    }

    fn approve(&mut self, hold: Hold, changes: &[Wanted]) {
        if let Cause::Brake(key) = &hold.cause {
            self.brake.release(key);
        }
        self.approved.insert(hold.digest, changes.iter().map(Wanted::id).collect());
    }

    /// Puts the brake on, or takes it off. Returns the reach of each key that would evict pods.
    fn engage<'a>(
        &mut self,
        free: &[Wanted<'a>],
        view: &View,
        moment: Moment,
    ) -> BTreeMap<&'a Key, Reach> {
        let mut evicting: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for wanted in free.iter().filter(|wanted| view.selected.would_evict(wanted.change)) {
            evicting.entry(&wanted.change.key).or_default().push(wanted);
        }
        self.brake.forget_the_old(moment.now);
        self.brake.engaged.retain(|key, engaged| {
            evicting.contains_key(key) || moment.unheard.contains(&engaged.policy)
        });

        let reaches = evicting.into_iter().map(|(key, changes)| {
            let nodes = changes.iter().map(|wanted| &wanted.node.uid).collect();
            let reach = self.brake.reach(key, &nodes, &view.nodes);
            if reach.is_too_wide() || self.brake.engaged.contains_key(key) {
                let sources = changes.iter().flat_map(|wanted| source_names(wanted.change));
                let engaged = self.brake.engaged.entry(key.clone()).or_default();
                engaged.sources.extend(sources);
                engaged.policy = changes[0].change.policy.clone();
            }
            (key, reach)
        });
        reaches.collect()
    }

    /// The key whose brake holds this change. Half an edit could do more harm than all of it, so
    /// the brake also holds what else the same rule, or the same policy that cites none, would do.
    fn braked_by(&self, change: &Change, view: &View) -> Option<&Key> {
        let engaged = &self.brake.engaged;
        let own = engaged.get_key_value(&change.key).filter(|_| view.selected.would_evict(change));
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
        reaches: &BTreeMap<&Key, Reach>,
        view: &View,
    ) -> Hold {
        let mut digest = Sha256::new();
        for Wanted { node, change: Change { key, from, to, .. }, .. } in changes {
            digest.update(format!("{} {key} {from:?} {to:?}\n", node.uid));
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
    let Some(Reach { nodes, among }) = reach else {
        return format!("it goes with a change to {key} that is held");
    };
    let among = counted(*among, "node");
    if key.kind.is_taint() {
        return format!("{key} would be put on {nodes} of the fleet's {among}");
    }
    let mut own =
        changes.iter().filter(|wanted| wanted.change.key == *key && wanted.change.from.is_some());
    let verb =
        if own.all(|wanted| wanted.change.to.is_none()) { "be removed from" } else { "change on" };
    format!("{key} would {verb} {nodes} of the {among} that have it")
}
