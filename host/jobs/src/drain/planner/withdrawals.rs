//! Notices that many DrainRequests are being deleted together.
//!
//! `kubectl delete --all` and a prune delete requests one at a time, in any order. The first
//! deletions free slots, which must not go to nodes whose requests are about to be deleted too.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use nodeward_model::text::Text;

use super::{Ledger, View};

/// Deleting a request that was drained is also the ordinary hand-over, so this wait is short.
const AFTER_FINISHED: Duration = Duration::from_millis(1500);

/// Deleting a request that was not drained yet is a sure sign of a cancellation.
const AFTER_UNFINISHED: Duration = Duration::from_secs(5);

/// Debounces the deletions of DrainRequests.
#[derive(Debug, Default)]
pub struct Withdrawals {
    /// The requests of the last pass, by token, each with whether it had been drained.
    seen: HashMap<Text, bool>,
    /// The requests that stood when the deletions began. Only these are held back and only their
    /// deletion prolongs the wait, so requests that keep coming and going stop nobody.
    in_doubt: HashSet<Text>,
    quiet_at: Option<Instant>,
}

impl Withdrawals {
    /// Returns the tokens of the requests that may not be given a slot just now.
    pub fn observe(&mut self, view: &View, ledger: &Ledger, now: Instant) -> HashSet<Text> {
        let answered: HashSet<_> = ledger.slots.iter().flat_map(|slot| &slot.answered).collect();
        let requests = view.demands.values().flatten().filter(|demand| demand.is_request());
        let standing: HashMap<_, _> =
            requests.map(|it| (it.token.clone(), answered.contains(&it.token))).collect();
        self.expire(now);

        let earlier = std::mem::replace(&mut self.seen, standing);
        let has_begun = self.quiet_at.is_some();
        for (token, was_drained) in &earlier {
            if !self.seen.contains_key(token) && (!has_begun || self.in_doubt.contains(token)) {
                let is_finished = *was_drained || answered.contains(token);
                let wait = if is_finished { AFTER_FINISHED } else { AFTER_UNFINISHED };
                self.quiet_at = self.quiet_at.max(Some(now + wait));
            }
        }
        if !has_begun && self.quiet_at.is_some() {
            self.in_doubt = earlier.into_keys().collect();
        }
        self.in_doubt.clone()
    }

    /// Ends the wait, if nothing has been deleted for long enough.
    pub fn expire(&mut self, now: Instant) {
        if self.quiet_at.take_if(|at| now >= *at).is_some() {
            self.in_doubt.clear();
        }
    }

    /// When the requests that are held back may go, unless more are deleted.
    pub fn quiet_at(&self) -> Option<Instant> {
        self.quiet_at
    }
}
