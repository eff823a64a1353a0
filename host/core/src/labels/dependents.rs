//! What depends on a key. DaemonSets are watched, since they react at once. Everything else is
//! looked for only when a wide change is planned, so that nothing more is watched at rest.

use std::collections::{BTreeMap, BTreeSet};

use super::Key;
use crate::UnixTime;
use crate::node::Node;
use crate::selector::NodeSelector;
use crate::text::{Pairs, Text};

/// For how long a search that found nothing lets changes through.
const FRESH_SECONDS: i64 = 120;

/// For each key that was looked for, what depends on it, such as `Deployment default/web`.
pub type Dependents = BTreeMap<Key, BTreeSet<Text>>;

/// Which nodes a DaemonSet runs on. Its controller removes the pod from a node that stops matching.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct DaemonSet {
    /// `DaemonSet namespace/name`.
    pub name: Text,
    /// The labels that it selects nodes by. None if it cannot be read, and so may select by any.
    pub keys: Option<BTreeSet<Text>>,
    pub node_selector: Pairs,
    /// Its required node affinity.
    pub affinity: Option<NodeSelector>,
}

impl DaemonSet {
    pub(super) fn selects_by(&self, label: &str) -> bool {
        self.keys.as_ref().is_none_or(|keys| keys.contains(label))
    }

    pub(super) fn runs_on(&self, node: &Node) -> bool {
        self.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
            && self.affinity.as_ref().is_none_or(|affinity| affinity.matches(node).is_some())
    }
}

/// The results of the searches so far.
#[derive(Debug, Default)]
pub(super) struct Searches(BTreeMap<Key, Search>);

#[derive(Debug)]
struct Search {
    dependents: BTreeSet<Text>,
    /// None once it is too old to show that the key is unused.
    fresh_until: Option<UnixTime>,
}

impl Searches {
    pub fn add(&mut self, found: Dependents, now: UnixTime) {
        let fresh_until = Some(now + FRESH_SECONDS);
        self.0.extend(
            found.into_iter().map(|(key, dependents)| (key, Search { dependents, fresh_until })),
        );
    }

    /// After this, the searches that were fresh until `time` no longer show that a key is unused.
    pub fn expire(&mut self, time: UnixTime) {
        for search in self.0.values_mut() {
            search.fresh_until.take_if(|until| *until <= time);
        }
    }

    /// An old result is kept only to describe a hold.
    pub fn forget_old_unless(&mut self, is_held: impl Fn(&Key) -> bool) {
        self.0.retain(|key, search| search.fresh_until.is_some() || is_held(key));
    }

    pub fn has(&self, key: &Key) -> bool {
        self.0.contains_key(key)
    }

    pub fn dependents(&self, key: &Key) -> impl Iterator<Item = &Text> {
        self.0.get(key).into_iter().flat_map(|search| &search.dependents)
    }

    /// What a recent search found, or None if there has been none.
    pub fn fresh(&self, key: &Key) -> Option<&BTreeSet<Text>> {
        self.0.get(key).filter(|it| it.fresh_until.is_some()).map(|it| &it.dependents)
    }
}
