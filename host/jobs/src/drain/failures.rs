//! The job's requests that keep failing.

use std::collections::{BTreeMap, HashSet};

use nodeward_model::node::Uid;
use nodeward_runtime::ApiError;
use nodeward_runtime::retry_queue::RetryQueue;

use super::planner::{CordonIntent, EmptyCheck, Ledger, View};

/// The last error of each request that keeps failing, as of one pass.
pub(super) struct Failures {
    /// The errors, keyed by the UID of the pod or the node.
    pub errors: BTreeMap<Uid, ApiError>,
    refused_releases: HashSet<Uid>,
}

impl Failures {
    pub fn new(
        evictions: BTreeMap<Uid, ApiError>,
        node_writes: &RetryQueue<CordonIntent, ()>,
        checks: &RetryQueue<EmptyCheck, bool>,
        ledger: &Ledger,
    ) -> Self {
        let mut all = Self { errors: evictions, refused_releases: HashSet::new() };
        for (intent, error) in node_writes.failures() {
            all.add(intent, error.clone(), is_refusal(error));
        }
        // A write is sent again only if a fresh read shows the Node unchanged, so it has been undone.
        for intent in node_writes.repeated() {
            let action = format!("patch nodes {}", intent.node().name);
            all.add(intent, ApiError::without_effect(action), true);
        }
        for (check, error) in checks.failures() {
            let slot = ledger.slots.iter().find(|slot| slot.id == check.slot);
            all.errors.extend(slot.map(|slot| (slot.uid.clone(), error.clone())));
        }
        all
    }

    fn add(&mut self, intent: &CordonIntent, error: ApiError, is_refused: bool) {
        let uid = &intent.node().uid;
        self.errors.insert(uid.clone(), error);
        if is_refused && intent.is_release() {
            self.refused_releases.insert(uid.clone());
        }
    }

    /// Copies the failures into the view, so that the planner can take them into account.
    pub fn add_to(self, view: &mut View) {
        view.failures = self.errors.into_iter().map(|(uid, it)| (uid, it.to_string())).collect();
        view.refused_releases = self.refused_releases;
    }
}

/// Whether a write was turned down, as by admission, and so has certainly not landed.
pub(crate) fn is_refusal(error: &ApiError) -> bool {
    match error.code() {
        Some(400 | 403 | 422) => true,
        Some(500) => error.to_string().contains("webhook"),
        _ => false,
    }
}
