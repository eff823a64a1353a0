//! The brake: a change that would evict pods may reach only a small part of the fleet at a time.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::{Change, Key, Kind};
use crate::UnixTime;
use crate::node::{Node, TaintEffect, Uid};
use crate::text::Text;

const WINDOW_SECONDS: i64 = 600;

/// The labels that DaemonSets select nodes by.
#[derive(Clone, Debug, Default)]
pub struct Selected {
    /// The DaemonSets, as `namespace/name`, by key.
    pub by_key: BTreeMap<Text, BTreeSet<Text>>,
    /// Those that cannot be read, and so may select by any.
    pub unknown: BTreeSet<Text>,
}

impl Selected {
    /// The DaemonSets whose pods this change could evict.
    pub(super) fn by(&self, change: &Change) -> impl Iterator<Item = &Text> {
        let moves_a_label = change.key.kind == Kind::Label && change.from.is_some();
        let all = || self.by_key.get(&change.key.name).into_iter().flatten().chain(&self.unknown);
        moves_a_label.then(all).into_iter().flatten()
    }

    pub(super) fn would_evict(&self, change: &Change) -> bool {
        (change.key.kind == Kind::Taint(TaintEffect::NoExecute) && change.to.is_some())
            || self.by(change).next().is_some()
    }
}

/// What NoExecute taints are counted under, since many keys can evict as much as one.
pub(super) fn any_taint() -> Key {
    Key { kind: Kind::Taint(TaintEffect::NoExecute), name: "*".into() }
}

/// What the brake has let through for one key within its window.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recent {
    pub key: Key,
    pub nodes: usize,
    /// The nodes that those were counted against.
    pub among: usize,
    /// The time of the last.
    pub at: UnixTime,
}

/// What a hold by the brake takes with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Engaged {
    pub policy: Text,
    pub sources: BTreeSet<Text>,
    /// After a restart, this is all that ties a removal to its source.
    pub keys: BTreeSet<Key>,
}

#[derive(Debug, Default)]
pub(super) struct Brake {
    /// It stays on for a key until no such change is wanted, however long that takes.
    pub engaged: BTreeMap<Key, Engaged>,
    passed: BTreeMap<Key, Passed>,
}

#[derive(Debug, Default)]
struct Passed {
    nodes: HashMap<Uid, UnixTime>,
    /// From an earlier leader, which left only a count.
    inherited: Option<Recent>,
    among: usize,
}

/// How far a change would go, counting the last ten minutes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reach {
    pub nodes: usize,
    pub among: usize,
    /// Those that would keep the label only because nothing sure is known of them.
    pub unsure: usize,
}

impl Reach {
    pub fn is_too_wide(self) -> bool {
        let Self { nodes, among, unsure } = self;
        (nodes + unsure >= among && among > 1) || (nodes > 10 && nodes * 10 > among)
    }
}

impl Brake {
    pub fn resume(engaged: BTreeMap<Key, Engaged>, recent: Vec<Recent>) -> Self {
        let passed = recent.into_iter().map(|recent| {
            let (key, among) = (recent.key.clone(), recent.among);
            (key, Passed { among, inherited: Some(recent), ..Passed::default() })
        });
        Self { engaged, passed: passed.collect() }
    }

    pub fn forget_the_old(&mut self, now: UnixTime) {
        self.passed.retain(|_, Passed { nodes, inherited, .. }| {
            nodes.retain(|_, at| now < *at + WINDOW_SECONDS);
            inherited.take_if(|recent| now >= recent.at + WINDOW_SECONDS);
            !nodes.is_empty() || inherited.is_some()
        });
    }

    pub fn reach(&self, key: &Key, wanted: &HashSet<&Uid>, fleet: &[Arc<Node>]) -> Reach {
        let passed = self.passed.get(key);
        let earlier: HashSet<_> = passed.iter().flat_map(|passed| passed.nodes.keys()).collect();
        let inherited = passed.and_then(|passed| passed.inherited.as_ref());
        let counts = |node: &&Arc<Node>| key.kind.is_taint() || key.value_on(node).is_some();
        let others = fleet.iter().filter(counts).filter(|node| !earlier.contains(&node.uid));
        Reach {
            unsure: 0,
            nodes: wanted.union(&earlier).count() + inherited.map_or(0, |recent| recent.nodes),
            among: (others.count() + earlier.len()).max(inherited.map_or(0, |recent| recent.among)),
        }
    }

    pub fn let_through(&mut self, key: &Key, node: &Uid, reach: Reach, now: UnixTime) {
        let passed = self.passed.entry(key.clone()).or_default();
        passed.nodes.entry(node.clone()).or_insert_with(|| {
            passed.among = reach.among;
            now
        });
    }

    /// A person has looked at this key, so the count starts again.
    pub fn release(&mut self, key: &Key) {
        self.engaged.remove(key);
        self.passed.remove(key);
    }

    pub fn recent(&self) -> Vec<Recent> {
        let recent = self.passed.iter().map(|(key, Passed { nodes, inherited, among })| Recent {
            key: key.clone(),
            nodes: nodes.len() + inherited.as_ref().map_or(0, |recent| recent.nodes),
            among: *among,
            at: nodes.values().copied().chain(inherited.iter().map(|r| r.at)).max().unwrap_or(0),
        });
        recent.collect()
    }
}

impl Recent {
    pub(super) fn ends_at(&self) -> UnixTime {
        self.at + WINDOW_SECONDS
    }
}
