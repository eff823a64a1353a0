//! One policy's latest answer for each node. A node is asked about again only when something
//! that the policy read has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::fast::HashMap;
use nodeward_model::node::{Cordon, Node, Uid};
use nodeward_model::policy::{self, Fault, Policy, PolicyError};
use nodeward_model::reads::ObjectId;
use nodeward_model::text::{Interner, Text};

use super::precedents::Precedents;
use super::{Features, Item, Key, Labels, Member, Options, Proposal, Source};

/// A call that ran out of time may only have met a busy machine.
const RETRY_SECONDS: i64 = 30;

/// A new node's features can take this long to arrive from all their publishers.
const JOINING_SECONDS: i64 = 1800;

#[derive(Debug, Default)]
pub(super) struct Answers {
    /// What decisions rest on.
    current: HashMap<Uid, Arc<Asked>>,
    /// Newer, and kept back until every node has been asked, so that the brake sees a whole edit.
    staged: HashMap<Uid, Asked>,
    /// Counts the versions of the policy.
    version: u64,
    /// The version that `current` comes from.
    current_version: Option<u64>,
    /// What the present version should have read and could not, since it went with its CRD.
    missing: Option<Text>,
    proposals: Interner<Proposal>,
    /// Whether the last pass left every node with a current answer from the present version. If not,
    /// the next pass must visit every node to find those that have none.
    pub is_up_to_date: bool,
}

/// Why a node has a new answer. The brake expects some changes, and lets those through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Occasion {
    /// The policy is the same, and the node has just joined.
    Joining,
    /// The policy is the same, and the node has changed during its own maintenance.
    Maintenance,
    #[default]
    Other,
}

#[derive(Debug)]
pub(super) struct Asked {
    pub outcome: Result<Arc<Proposal>, PolicyError>,
    /// The sources of values that the node still has, and that `outcome` no longer gives.
    former: BTreeMap<Key, Origin>,
    pub occasion: Occasion,
    version: u64,
    /// Each only if the policy read it.
    node: Option<Arc<Node>>,
    features: Option<Arc<Features>>,
    pub retry_at: Option<UnixTime>,
}

/// The source of a value on a Node. None if it was there before we first answered, or was not cited.
pub(super) type Origin = Option<Arc<Source>>;

/// What is the same for every call of one pass.
pub(super) struct Round<'a> {
    pub options: &'a Options,
    pub is_explaining: bool,
    pub now: UnixTime,
}

impl Answers {
    /// `is_new` says that the policy, or what it reads, has changed.
    pub fn follow(&mut self, is_new: bool, missing: Option<&Text>) {
        if is_new || self.missing.as_ref() != missing {
            self.version += 1;
            self.is_up_to_date = false;
            self.missing = missing.cloned();
        }
    }

    /// Whether it has given answers, and they were made in the knowledge that this is missing.
    pub fn has_answered_without(&self, missing: &Text) -> bool {
        let has_answer = self.current.values().any(|asked| asked.outcome.is_ok());
        self.missing.as_ref() == Some(missing) && self.is_complete() && has_answer
    }

    /// Whether the answers in use come from the present version.
    pub fn is_complete(&self) -> bool {
        self.current_version == Some(self.version)
    }

    pub fn has_any(&self) -> bool {
        self.current_version.is_some()
    }

    pub fn asked(&self, node: &Uid) -> Option<&Arc<Asked>> {
        self.current.get(node)
    }

    /// Returns the groups that the policy puts a node in, or None if it cannot speak for the node.
    pub fn groups_of(&self, member: &Member) -> Option<&[(Arc<ObjectId>, String)]> {
        match &self.asked(&member.node.uid)?.outcome {
            Ok(proposal) if !member.features.is_unreadable() => Some(&proposal.groups),
            _ => None,
        }
    }

    /// Drops the answers for a node that is gone.
    pub fn forget(&mut self, node: &Uid) {
        self.current.remove(node);
        self.staged.remove(node);
    }

    /// Returns whether it got through. If not, the next call goes on from where this one stopped.
    pub fn refresh(
        &mut self,
        policy: &mut dyn Policy<Labels>,
        members: &[&Member],
        round: &Round,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> bool {
        let (mut is_fresh, mut precedents) = (true, Precedents::default());
        for member in members.iter().filter(|member| member.node.unreadable.is_none()) {
            let uid = &member.node.uid;
            let is_current = || {
                self.current
                    .get(uid)
                    .is_some_and(|old| old.holds_for(member, self.version, round.now))
            };
            // One that is staged is not asked again even if it is stale, or a round might never end.
            match self.staged.get(uid) {
                Some(staged) if staged.version == self.version => {
                    is_fresh &= staged.holds_for(member, self.version, round.now);
                    continue;
                }
                None if is_current() => continue,
                _ => {}
            }
            if should_stop() {
                return false;
            }
            let asked = self.ask(policy, member, round, &mut precedents);
            self.staged.insert(uid.clone(), asked);
        }

        for member @ Member { node, .. } in members {
            if node.unreadable.is_some() {
                self.current.remove(&node.uid);
            } else if let Some(mut new) = self.staged.remove(&node.uid) {
                let old = self.current.remove(&node.uid);
                new.occasion = self.occasion(member, old.as_deref(), round.now);
                self.current.insert(node.uid.clone(), new.succeeding(old.as_deref(), node).into());
            }
        }
        (self.staged, self.current_version) = (HashMap::default(), Some(self.version));
        is_fresh
    }

    /// Why a node has been asked about again.
    fn occasion(&self, member: &Member, old: Option<&Asked>, now: UnixTime) -> Occasion {
        if !self.has_any() {
            // A new leader cannot tell why an answer differs, so it trusts only nodes that are out now.
            let is_out = member.node.cordon == Some(Cordon::Ours);
            return if is_out { Occasion::Maintenance } else { Occasion::Other };
        }
        let earlier = old.and_then(|old| old.features.as_ref());
        let has_lost_features =
            earlier.is_some_and(|it| it.objects().count() > member.features.objects().count());
        if !self.is_complete() || has_lost_features {
            Occasion::Other
        } else if member.is_in_maintenance(now) {
            Occasion::Maintenance
        } else if now < member.node.created + JOINING_SECONDS {
            Occasion::Joining
        } else {
            Occasion::Other
        }
    }

    fn ask(
        &mut self,
        policy: &mut dyn Policy<Labels>,
        member: &Member,
        round: &Round,
        precedents: &mut Precedents,
    ) -> Asked {
        let Round { options, is_explaining, now } = *round;
        let request = member.request(is_explaining);
        // A cached decision comes from a call that read only features.
        let (mut has_read_node, mut has_read_features) = (false, true);
        let outcome = precedents.find(&request.features, options).map(Ok).unwrap_or_else(|| {
            // A call that fails may have read anything.
            has_read_node = true;
            policy::ask(policy, &request, |mut answer| {
                (has_read_node, has_read_features) =
                    (answer.has_read_node, answer.has_read_features);
                let looks = std::mem::take(&mut answer.looks);
                let checked = Proposal::check(answer, &request, options, self.missing.as_ref());
                let proposal = self.proposals.adopt(checked);
                if has_read_features && !has_read_node {
                    precedents.add(looks, &request.features, &proposal);
                }
                Ok(proposal)
            })
        });
        let is_slow =
            outcome.as_ref().is_err_and(|error| matches!(error.fault, Fault::TimedOut(_)));
        Asked {
            outcome,
            former: BTreeMap::new(),
            occasion: Occasion::default(),
            version: self.version,
            node: has_read_node.then_some(request.node),
            features: has_read_features.then_some(request.features),
            retry_at: is_slow.then_some(now + RETRY_SECONDS),
        }
    }
}

impl Asked {
    fn holds_for(&self, member: &Member, version: u64, now: UnixTime) -> bool {
        self.version == version
            && self.retry_at.is_none_or(|at| now < at)
            && self.node.as_ref().is_none_or(|node| Arc::ptr_eq(node, &member.untracked))
            && self.features.as_ref().is_none_or(|read| Arc::ptr_eq(read, &member.features))
    }

    fn items(&self) -> &[Item] {
        self.outcome.as_ref().map_or(&[], |said| said.items())
    }

    fn succeeding(mut self, old: Option<&Self>, node: &Node) -> Self {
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

    /// Where a value came from that the node has, and that this answer would move.
    pub fn holder(&self, key: &Key) -> Option<&Origin> {
        self.former.get(key)
    }
}
