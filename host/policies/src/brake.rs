//! Applies the brake to one hook's policies, and reads and writes their BrakeLedger.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::OptionFuture;
use nodeward_model::brake::{Approvals, Hold};
use nodeward_model::text::Text;
use nodeward_runtime::blocked::Blocked;
use nodeward_runtime::brake::BrakeStore;
use tokio::time::{Instant, sleep_until};

use crate::holds::{KindsRead, brake_name};
use crate::store::Leader;
use crate::{BrakedHook, DefaultPolicy, StoredPolicy};

/// The brake on one hook's policies, for one term as leader. A failed request stops only the
/// policies that could not be checked because of it.
pub(crate) struct PolicyBrake {
    pub term: u64,
    store: BrakeStore,
    /// The approvals in the ledger, or None until that has been read in this term.
    approvals: Option<Approvals>,
    /// The last failure to read or write the ledger in this reconcile.
    pub failure: Option<String>,
    retry_at: Option<Instant>,
}

impl PolicyBrake {
    pub fn new<H: BrakedHook>(leader: &Leader, is_enforcing: bool) -> Self {
        let store = BrakeStore::new(&leader.client, &brake_name::<H>(), is_enforcing);
        Self { term: leader.term, store, approvals: None, failure: None, retry_at: None }
    }

    pub fn is_using_approval(&self) -> bool {
        self.store.brake.is_using_approval()
    }

    /// Begins a reconcile. It removes the built-in from `stored_policies` if that is held or the
    /// ledger has not been read, because a swap could otherwise store it as the last good version.
    /// Returns whether the built-in would have become active.
    pub async fn begin(
        &mut self,
        default_policy: &DefaultPolicy,
        stored_policies: &mut BTreeMap<&str, StoredPolicy<'_>>,
    ) -> bool {
        (self.failure, self.retry_at) = (None, None);
        match self.store.load().await {
            Ok(approvals) => self.approvals = Some(approvals),
            Err(blocked) => self.failed(&blocked),
        }
        if self.approvals.is_some() && !default_policy.track(stored_policies, &mut self.store.brake)
        {
            return false;
        }
        let stored = default_policy.name.as_deref().and_then(|it| stored_policies.get_mut(it));
        let Some(stored) = stored else { return false };
        let was_due = stored.last_good().is_none() && stored.active_version(None).is_some();
        stored.built_in = None;
        was_due
    }

    /// Ends a reconcile. Returns the holds, and the policies whose reads could not be checked.
    pub async fn review<H: BrakedHook>(
        &mut self,
        default_policy: &DefaultPolicy,
        stored_policies: &BTreeMap<&str, StoredPolicy<'_>>,
        kinds: &KindsRead,
        is_complete: bool,
    ) -> (Vec<Hold>, BTreeSet<Text>) {
        let Some(approvals) = self.approvals.clone() else {
            return (Vec::new(), kinds.iter().flat_map(|(.., readers)| readers.clone()).collect());
        };
        let mut unchecked = BTreeSet::new();
        for (kind, present, readers) in kinds.iter() {
            if let Err(blocked) = self.store.track_kind(kind, present.clone()).await {
                self.failed(&blocked);
                unchecked.extend(readers.clone());
            }
        }
        let holds = default_policy.review::<H>(
            stored_policies,
            kinds,
            &mut self.store.brake,
            &approvals,
            is_complete,
        );
        // An approval ends its hold in this pass. It takes effect, and is spent, in the next.
        if self.is_using_approval() && self.failure.is_none() {
            self.retry_at = Some(Instant::now());
        }
        if let Err(blocked) = self.store.save().await {
            self.failed(&blocked);
        }
        (holds, unchecked)
    }

    /// Waits until the ledger changes or a retry is due.
    pub async fn changed(&mut self) {
        tokio::select! {
            () = self.store.changed() => {}
            Some(()) = OptionFuture::from(self.retry_at.map(sleep_until)) => self.retry_at = None,
        }
    }

    fn failed(&mut self, blocked: &Blocked) {
        self.failure = Some(blocked.why.message.clone());
        self.retry_at = blocked.retry_in.map(|delay| Instant::now() + delay).or(self.retry_at);
    }
}
