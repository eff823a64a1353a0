//! One node, and what is remembered of it from one plan to the next.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::Node;
use nodeward_model::reads::ObjectId;
use nodeward_model::text::{Interner, Text};

use super::answers::{AnswerCache, CachedAnswer};
use super::diff::PolicyAnswer;
use super::flapping::FlapDetector;
use super::tracking::{self, TrackedKeys};
use super::{Features, NodeDiff, Options, Request, Write};
use crate::drain::planner::{MAINTENANCE_SECONDS, in_maintenance};

/// A node, with what the planner remembers about it.
#[derive(Debug, Default)]
pub struct NodeEntry {
    pub node: Arc<Node>,
    pub features: Arc<Features>,
    /// Whether `--node-selector` allows writes to the node.
    pub is_selected: bool,
    /// What the last plan would write to the node. It is None if the Node cannot be read.
    pub write: Option<Arc<Write>>,
    /// The keys that the node's tracking annotations list.
    pub(super) tracked: Arc<TrackedKeys>,
    /// The node as policies see it, which is without the keys that they have set.
    pub(super) untracked: Arc<Node>,
    /// How the node differs from what its policies want. It is None if the Node cannot be read.
    pub(super) diff: Option<Arc<NodeDiff>>,
    /// The answers that `diff` was made from, in the order of the policies.
    diffed_from: Vec<Option<Arc<CachedAnswer>>>,
    /// Each group that a policy puts the node in, with that policy's index. None in place of a
    /// group means that the policy has no usable answer for the node.
    pub(super) groups: Vec<(usize, Option<Arc<ObjectId>>)>,
    pub(super) flapping: FlapDetector,
    /// When the node was last seen to reboot or to be uncordoned, whoever did that.
    maintained_at: Option<UnixTime>,
}

impl NodeEntry {
    /// Takes the node's latest objects. Whatever is equal keeps its `Arc`, because answers are
    /// matched to their inputs by address.
    pub(super) fn update(
        &mut self,
        node: &Arc<Node>,
        features: Features,
        shared: &mut Interner<TrackedKeys>,
        options: &Options,
        now: UnixTime,
    ) {
        if *self.features != features {
            (self.features, self.flapping) = (features.into(), FlapDetector::default());
        }
        if Arc::ptr_eq(&self.node, node) {
            return;
        }
        let has_rebooted = !self.node.boot_id.is_empty() && self.node.boot_id != node.boot_id;
        if has_rebooted || (self.node.cordon.is_some() && node.cordon.is_none()) {
            self.maintained_at = Some(now);
        }
        self.tracked = shared.adopt(tracking::read(node, options));
        let untracked = tracking::untracked(node, &self.tracked, options);
        if *self.untracked != untracked {
            self.untracked = untracked.into();
        }
        self.is_selected = options.node_selector.matches(&node.labels);
        self.node = node.clone();
    }

    /// Whether the node is cordoned, or has just rebooted or been returned to service.
    pub(super) fn is_in_maintenance(&self, now: UnixTime) -> bool {
        self.node.cordon.is_some()
            || self.maintained_at.is_some_and(|at| now < at + MAINTENANCE_SECONDS)
            || in_maintenance(&self.node, now)
    }

    pub(super) fn request(&self, is_explaining: bool) -> Request {
        Request { node: self.untracked.clone(), features: self.features.clone(), is_explaining }
    }

    /// Makes a new diff, unless the Node and every answer are those that the last was made from.
    pub(super) fn update_diff(&mut self, policies: &[(Text, AnswerCache)], options: &Options) {
        let node = &self.node;
        let latest = || policies.iter().map(|(_, answers)| answers.answer(&node.uid));
        let address = |answer: Option<&Arc<CachedAnswer>>| answer.map(Arc::as_ptr);
        let is_current = self.diff.as_ref().is_some_and(|diff| Arc::ptr_eq(&diff.node, node))
            && latest().map(address).eq(self.diffed_from.iter().map(Option::as_ref).map(address));
        if node.unreadable.is_some() {
            self.diff = None;
        } else if !is_current {
            self.diffed_from = latest().map(Option::<&_>::cloned).collect();
            let policy_answers = policies.iter().zip(&self.diffed_from);
            let policy_answers: Vec<_> = policy_answers
                .map(|((policy, _), answer)| PolicyAnswer { policy, answer: answer.as_deref() })
                .collect();
            self.diff = Some(NodeDiff::new(node, &self.tracked, &policy_answers, options).into());
        }
    }

    /// Records the groups that the node is in, and returns whether they have changed.
    pub(super) fn update_groups(&mut self, policies: &[(Text, AnswerCache)]) -> bool {
        let mut groups = Vec::new();
        for (index, (_, answers)) in policies.iter().enumerate() {
            match answers.groups_of(self) {
                Some(all) => groups.extend(all.iter().map(|(id, _)| (index, Some(id.clone())))),
                None if answers.is_complete() => groups.push((index, None)),
                None => {}
            }
        }
        std::mem::replace(&mut self.groups, groups) != self.groups
    }

    /// Returns the diff if the node may be written, since the brake judges no others.
    pub(super) fn selected_diff(&self) -> Option<&NodeDiff> {
        self.diff.as_deref().filter(|_| self.is_selected)
    }

    /// Whether the node has nothing to write, hold, retry or report, so that passes may skip it
    /// until it or a policy changes.
    pub(super) fn is_idle(&self) -> bool {
        let Some(write) = &self.write else { return false };
        let is_clean = |answer: &Arc<CachedAnswer>| {
            answer.outcome.as_ref().is_ok_and(|it| it.warnings.is_empty())
        };
        write.is_empty()
            && write.diff.changes.is_empty()
            && write.diff.clashes.is_empty()
            && self.flapping.frozen().next().is_none()
            && self.diffed_from.iter().flatten().all(is_clean)
    }

    /// Makes the write from the diff, leaving out the changes at the indexes in `held` and those to
    /// frozen keys. An unchanged write keeps its `Arc`, so that it is not sent twice.
    pub(super) fn update_write(
        &mut self,
        mut held: BTreeSet<usize>,
        options: &Options,
        now: UnixTime,
    ) {
        self.write = self.diff.clone().map(|diff| {
            let indexes = diff.changes.iter().enumerate();
            held.extend(
                indexes.filter(|(_, it)| self.flapping.forbids(&it.key, now)).map(|it| it.0),
            );
            let same =
                self.write.take().filter(|old| Arc::ptr_eq(&old.diff, &diff) && old.held == held);
            same.unwrap_or_else(|| Write::new(diff, held, options).into())
        });
    }
}
