//! One node, and what is remembered of it from one plan to the next.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::Node;
use nodeward_model::text::Interner;

use super::answers::Asked;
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
    /// The answers that `write` was drafted from, in the order of the policies.
    pub(super) drafted_from: Vec<Option<Arc<Asked>>>,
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

    /// Takes this plan's draft, less the changes at the places in `held` and those of frozen keys.
    pub(super) fn settle(
        &mut self,
        draft: Option<Arc<Draft>>,
        mut held: BTreeSet<usize>,
        options: &Options,
        now: UnixTime,
    ) {
        self.write = draft.map(|draft| {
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
