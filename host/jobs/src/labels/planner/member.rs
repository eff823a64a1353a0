//! One node, and what is remembered of it from one plan to the next.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::Node;
use nodeward_model::reads::ObjectId;
use nodeward_model::text::{Interner, Text};

use super::answers::{Answers, Asked};
use super::draft::Said;
use super::flapping::Flapping;
use super::tracking::{self, Tracked};
use super::{Draft, Features, Options, Request, Write};
use crate::drain::planner::in_maintenance;

/// A node's new features can take this long to arrive after its reboot or its return to service.
const MAINTENANCE_SECONDS: i64 = 600;

#[derive(Debug, Default)]
pub struct Member {
    pub node: Arc<Node>,
    pub features: Arc<Features>,
    /// Whether `--node-selector` lets it be written.
    pub is_selected: bool,
    /// None for a Node that cannot be read.
    pub write: Option<Arc<Write>>,
    pub(super) tracked: Arc<Tracked>,
    pub(super) untracked: Arc<Node>,
    /// How the node differs from what its policies want. It is None if the Node cannot be read.
    pub(super) draft: Option<Arc<Draft>>,
    /// The answers that `draft` was made from, in the order of the policies.
    drafted_from: Vec<Option<Arc<Asked>>>,
    /// Each group that a policy puts the node in, with that policy's index. None in place of a group
    /// means that the policy cannot speak for the node.
    pub(super) groups: Vec<(usize, Option<Arc<ObjectId>>)>,
    pub(super) flapping: Flapping,
    /// When it was last seen to reboot or to lose a cordon, whoever did that.
    maintained_at: Option<UnixTime>,
}

impl Member {
    /// Keeps whatever has not changed, since answers are matched to their inputs by address.
    pub(super) fn follow(
        &mut self,
        node: &Arc<Node>,
        features: Features,
        shared: &mut Interner<Tracked>,
        options: &Options,
        now: UnixTime,
    ) {
        if *self.features != features {
            (self.features, self.flapping) = (features.into(), Flapping::default());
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

    /// Whether it is cordoned, or has just rebooted or been returned to service.
    pub(super) fn is_in_maintenance(&self, now: UnixTime) -> bool {
        self.node.cordon.is_some()
            || self.maintained_at.is_some_and(|at| now < at + MAINTENANCE_SECONDS)
            || in_maintenance(&self.node, now)
    }

    pub(super) fn request(&self, is_explaining: bool) -> Request {
        Request { node: self.untracked.clone(), features: self.features.clone(), is_explaining }
    }

    /// Makes a new draft, unless the Node and every answer are those that the last was made from.
    pub(super) fn update_draft(&mut self, policies: &[(Text, Answers)], options: &Options) {
        let node = &self.node;
        let asked = || policies.iter().map(|(_, answers)| answers.asked(&node.uid));
        let address = |asked: Option<&Arc<Asked>>| asked.map(Arc::as_ptr);
        let is_current = self.draft.as_ref().is_some_and(|draft| Arc::ptr_eq(&draft.node, node))
            && asked().map(address).eq(self.drafted_from.iter().map(Option::as_ref).map(address));
        if node.unreadable.is_some() {
            self.draft = None;
        } else if !is_current {
            self.drafted_from = asked().map(Option::<&_>::cloned).collect();
            let said = policies.iter().zip(&self.drafted_from);
            let said: Vec<_> =
                said.map(|((policy, _), asked)| Said { policy, asked: asked.as_deref() }).collect();
            self.draft = Some(Draft::new(node, &self.tracked, &said, options).into());
        }
    }

    /// Records the groups that the node is in, and returns whether they have changed.
    pub(super) fn update_groups(&mut self, policies: &[(Text, Answers)]) -> bool {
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

    /// Returns the draft if the node may be written, since the brake judges no others.
    pub(super) fn selected_draft(&self) -> Option<&Draft> {
        self.draft.as_deref().filter(|_| self.is_selected)
    }

    /// Whether the node has nothing to write, hold, retry or report, so that passes may skip it
    /// until it or a policy changes.
    pub(super) fn is_idle(&self) -> bool {
        let Some(write) = &self.write else { return false };
        let is_clean =
            |asked: &Arc<Asked>| asked.outcome.as_ref().is_ok_and(|it| it.warnings.is_empty());
        write.is_empty()
            && write.draft.changes.is_empty()
            && write.draft.clashes.is_empty()
            && self.flapping.frozen().next().is_none()
            && self.drafted_from.iter().flatten().all(is_clean)
    }

    /// Takes this plan's draft, less the changes at the places in `held` and those of frozen keys.
    pub(super) fn settle(&mut self, mut held: BTreeSet<usize>, options: &Options, now: UnixTime) {
        self.write = self.draft.clone().map(|draft| {
            let places = draft.changes.iter().enumerate();
            held.extend(
                places.filter(|(_, it)| self.flapping.forbids(&it.key, now)).map(|it| it.0),
            );
            let same =
                self.write.take().filter(|old| Arc::ptr_eq(&old.draft, &draft) && old.held == held);
            same.unwrap_or_else(|| Write::new(draft, held, options).into())
        });
    }
}
