//! One policy's latest answer for each node. A node is asked about again only when something
//! that the policy read has changed.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use nodeward_model::fast::HashMap;
use nodeward_model::node::{Cordon, Node, Uid};
use nodeward_model::node_reads::NodeReads;
use nodeward_model::policy::{self, Fault, Policy, PolicyError};
use nodeward_model::reads::ObjectId;
use nodeward_model::text::{Interner, Text};
use nodeward_model::{UnixTime, parallel};

use super::decision_cache::DecisionCache;
use super::{Features, Item, Key, Labels, NodeEntry, Options, Proposal, Source};

/// A call that timed out is repeated after this long, since the machine may only have been busy.
const RETRY_SECONDS: i64 = 30;

/// A new node's features can take this long to arrive from all their publishers.
const JOINING_SECONDS: i64 = 1800;

/// One policy's answers, keyed by node.
#[derive(Debug, Default)]
pub(super) struct AnswerCache {
    /// The answers that plans are made from.
    current: HashMap<Uid, Arc<CachedAnswer>>,
    /// Newer answers. They are kept back until every node has been asked, so that the brake sees
    /// the whole of an edit at once.
    staged: HashMap<Uid, CachedAnswer>,
    /// A number that goes up whenever the policy, or an object that it reads, changes.
    version: u64,
    /// The version that `current` comes from.
    current_version: Option<u64>,
    /// What the present version should have read and could not, because its CRD was deleted.
    missing: Option<Text>,
    proposals: Mutex<Interner<Proposal>>,
    node_reads: Mutex<Interner<NodeReads>>,
    /// Whether the last pass left every node with a current answer from the present version. If not,
    /// the next pass must visit every node to find those that have none.
    pub is_up_to_date: bool,
}

/// Why a node has a new answer. The brake expects some changes, and lets those through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Trigger {
    /// The policy is the same, and the node has just joined.
    Joining,
    /// The policy is the same, and the node has changed during its own maintenance.
    Maintenance,
    /// The policy has changed, or the node has changed for no known reason.
    #[default]
    Other,
}

/// The outcome of asking one policy about one node, with the inputs for which it is valid.
#[derive(Debug)]
pub(super) struct CachedAnswer {
    pub outcome: Result<Arc<Proposal>, PolicyError>,
    /// The sources of values that the node still has, and that `outcome` no longer gives.
    former: BTreeMap<Key, Origin>,
    pub trigger: Trigger,
    version: u64,
    /// The Node that the answer was made from, if the policy read it.
    node: Option<Arc<Node>>,
    /// What the policy read of that Node, or None if it may have read anything.
    node_reads: Option<Arc<NodeReads>>,
    /// The features that the answer was made from, if the policy read them.
    features: Option<Arc<Features>>,
    /// When to ask again, if the call timed out.
    pub retry_at: Option<UnixTime>,
}

/// The source of a value on a Node. It is None if the value was there before the policy first
/// answered, or if the policy cited no source.
pub(super) type Origin = Option<Arc<Source>>;

/// The arguments that are the same for every call of one pass.
pub(super) struct CallContext<'a> {
    pub options: &'a Options,
    pub is_explaining: bool,
    pub now: UnixTime,
}

impl AnswerCache {
    /// Starts a new version if the policy, what it reads, or what it is missing has changed.
    pub fn update_version(&mut self, is_new: bool, missing: Option<&Text>) {
        if is_new || self.missing.as_ref() != missing {
            self.version += 1;
            self.is_up_to_date = false;
            self.missing = missing.cloned();
        }
    }

    /// Whether the policy has given answers, and they were made in the knowledge that this is
    /// missing.
    pub fn has_answered_without(&self, missing: &Text) -> bool {
        let has_answer = self.current.values().any(|answer| answer.outcome.is_ok());
        self.missing.as_ref() == Some(missing) && self.is_complete() && has_answer
    }

    /// Whether the answers in use come from the present version.
    pub fn is_complete(&self) -> bool {
        self.current_version == Some(self.version)
    }

    /// Whether any version of the policy has answered for every node.
    pub fn has_any(&self) -> bool {
        self.current_version.is_some()
    }

    pub fn answer(&self, node: &Uid) -> Option<&Arc<CachedAnswer>> {
        self.current.get(node)
    }

    /// Returns the groups that the policy puts a node in, or None if it cannot speak for the node.
    pub fn groups_of(&self, entry: &NodeEntry) -> Option<&[(Arc<ObjectId>, String)]> {
        match &self.answer(&entry.node.uid)?.outcome {
            Ok(proposal) if !entry.features.is_unreadable() => Some(&proposal.groups),
            _ => None,
        }
    }

    /// Drops the answers for a node that is gone.
    pub fn forget(&mut self, node: &Uid) {
        self.current.remove(node);
        self.staged.remove(node);
    }

    /// Asks about each of these nodes that has no valid answer, and returns whether all now have
    /// one. If it is stopped, the next call continues from there. `entries` must include every node
    /// that needs an answer or has a staged one.
    pub fn refresh(
        &mut self,
        policy: &mut dyn Policy<Labels>,
        entries: &[&NodeEntry],
        call: &CallContext,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> bool {
        let (mut is_fresh, mut due) = (true, Vec::new());
        for &entry in entries.iter().filter(|entry| entry.node.unreadable.is_none()) {
            let is_valid = |old: &CachedAnswer| old.is_valid_for(entry, self.version, call.now);
            // One that is staged is not asked again even if it is stale, or a round might never end.
            match self.staged.get(&entry.node.uid) {
                Some(staged) if staged.version == self.version => is_fresh &= is_valid(staged),
                None if self.current.get(&entry.node.uid).is_some_and(|old| is_valid(old)) => {}
                _ => due.push(entry),
            }
        }
        if !self.stage(policy, &due, call, should_stop) {
            return false;
        }

        for entry @ NodeEntry { node, .. } in entries {
            if node.unreadable.is_some() {
                self.current.remove(&node.uid);
            } else if let Some(mut new) = self.staged.remove(&node.uid) {
                let old = self.current.remove(&node.uid);
                new.trigger = self.trigger(entry, old.as_deref(), call.now);
                self.current.insert(node.uid.clone(), new.replacing(old.as_deref(), node).into());
            }
        }
        (self.staged, self.current_version) = (HashMap::default(), Some(self.version));
        is_fresh
    }

    /// Asks about these nodes, and returns false if it was stopped. Once it is clear that they do
    /// not share calls, it asks about the rest on several cores.
    fn stage(
        &mut self,
        policy: &mut dyn Policy<Labels>,
        due: &[&NodeEntry],
        call: &CallContext,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> bool {
        let (mut decision_cache, mut is_split) = (DecisionCache::default(), false);
        for (position, entry) in due.iter().enumerate() {
            if decision_cache.has_given_up() && !std::mem::replace(&mut is_split, true) {
                let rest = &due[position..];
                let answers = parallel::ask_all(policy, rest, should_stop, |instance, entry| {
                    let answer = self.ask(instance, entry, call, None);
                    answer.outcome.is_ok().then(|| (entry.node.uid.clone(), answer))
                });
                self.staged.extend(answers);
            }
            if self.staged.get(&entry.node.uid).is_some_and(|it| it.version == self.version) {
                continue;
            }
            if should_stop() {
                return false;
            }
            let answer = self.ask(policy, entry, call, Some(&mut decision_cache));
            self.staged.insert(entry.node.uid.clone(), answer);
        }
        true
    }

    /// Works out why a node has been asked about again.
    fn trigger(&self, entry: &NodeEntry, old: Option<&CachedAnswer>, now: UnixTime) -> Trigger {
        if !self.has_any() {
            // A new leader cannot tell why an answer differs, so it trusts only nodes that are out now.
            let is_out = entry.node.cordon == Some(Cordon::Ours);
            return if is_out { Trigger::Maintenance } else { Trigger::Other };
        }
        let earlier = old.and_then(|old| old.features.as_ref());
        let has_lost_features =
            earlier.is_some_and(|it| it.objects().count() > entry.features.objects().count());
        if !self.is_complete() || has_lost_features {
            Trigger::Other
        } else if entry.is_in_maintenance(now) {
            Trigger::Maintenance
        } else if now < entry.node.created + JOINING_SECONDS {
            Trigger::Joining
        } else {
            Trigger::Other
        }
    }

    fn ask(
        &self,
        policy: &mut dyn Policy<Labels>,
        entry: &NodeEntry,
        call: &CallContext,
        mut decision_cache: Option<&mut DecisionCache>,
    ) -> CachedAnswer {
        let CallContext { options, is_explaining, now } = *call;
        let request = entry.request(is_explaining);
        // A cached decision comes from a call that read only features.
        let (mut has_read_node, mut has_read_features, mut node_reads) = (false, true, None);
        let cached = decision_cache.as_mut().and_then(|it| it.find(&request.features, options));
        let outcome = cached.map(Ok).unwrap_or_else(|| {
            // A call that fails may have read anything.
            has_read_node = true;
            policy::ask(policy, &request, |mut answer| {
                (has_read_node, has_read_features) =
                    (answer.has_read_node, answer.has_read_features);
                node_reads = answer.node_reads.take().map(|it| adopt(&self.node_reads, it));
                let reads = std::mem::take(&mut answer.reads);
                let checked = Proposal::check(answer, &request, options, self.missing.as_ref());
                let proposal = adopt(&self.proposals, checked);
                if let Some(cache) = decision_cache.filter(|_| has_read_features && !has_read_node)
                {
                    cache.add(reads, &request.features, &proposal);
                }
                Ok(proposal)
            })
        });
        let is_slow =
            outcome.as_ref().is_err_and(|error| matches!(error.fault, Fault::TimedOut(_)));
        CachedAnswer {
            outcome,
            former: BTreeMap::new(),
            trigger: Trigger::default(),
            version: self.version,
            node_reads,
            node: has_read_node.then_some(request.node),
            features: has_read_features.then_some(request.features),
            retry_at: is_slow.then_some(now + RETRY_SECONDS),
        }
    }
}

fn adopt<T: Eq + Hash>(interner: &Mutex<Interner<T>>, value: T) -> Arc<T> {
    interner.lock().unwrap_or_else(PoisonError::into_inner).adopt(value)
}

impl CachedAnswer {
    /// Whether the policy would give this answer again, because nothing that it read has changed.
    fn is_valid_for(&self, entry: &NodeEntry, version: u64, now: UnixTime) -> bool {
        let is_same = |node: &Arc<Node>| {
            Arc::ptr_eq(node, &entry.untracked)
                || self.node_reads.as_ref().is_some_and(|it| it.are_same(node, &entry.untracked))
        };
        self.version == version
            && self.retry_at.is_none_or(|at| now < at)
            && self.node.as_ref().is_none_or(is_same)
            && self.features.as_ref().is_none_or(|read| Arc::ptr_eq(read, &entry.features))
    }

    fn items(&self) -> &[Item] {
        self.outcome.as_ref().map_or(&[], |proposal| proposal.items())
    }

    /// Takes over from the node's previous answer, and remembers the sources of the values that are
    /// still on the node and that this answer no longer gives.
    fn replacing(mut self, old: Option<&Self>, node: &Node) -> Self {
        let is_on_node = |item: &Item| {
            item.key.value_on(node).is_some_and(|value| item.key.kind.is_same(value, &item.value))
        };
        let given = |key: &Key| self.outcome.as_ref().ok()?.item(key);
        let mut former = old.map(|old| old.former.clone()).unwrap_or_default();
        match old.filter(|old| old.outcome.is_ok()) {
            Some(old) => {
                let is_dropped_or_changed =
                    |item: &&Item| given(&item.key).is_none_or(|new| new.value != item.value);
                let dropped = old
                    .items()
                    .iter()
                    .filter(is_dropped_or_changed)
                    .filter(|item| is_on_node(item));
                former.extend(dropped.map(|item| (item.key.clone(), item.source.clone())));
            }
            None => {
                for item in self.items().iter().filter(|item| !is_on_node(item)) {
                    former.entry(item.key.clone()).or_default();
                }
            }
        }
        former.retain(|key, _| key.value_on(node).is_some() && !given(key).is_some_and(is_on_node));
        self.former = former;
        self
    }

    /// Returns the source of a value that the node has and that this answer would change or remove.
    pub fn former_source(&self, key: &Key) -> Option<&Origin> {
        self.former.get(key)
    }
}
