//! The error that a reconciler returns when it cannot finish a pass.

use std::time::Duration;

use crate::{ConditionDetail, HealthCheck, NotSynced, UnreadableLedger, WriteError};

/// Says why a reconciler could not finish a pass, and when the runner should try again.
pub struct Blocked {
    pub why: ConditionDetail,
    /// The delay before the next attempt. If this is None, the runner waits for an input to change.
    pub retry_in: Option<Duration>,
}

impl Blocked {
    /// Blocks the job until one of its inputs changes.
    pub fn until_change(reason: &'static str, message: impl ToString) -> Self {
        Self { why: ConditionDetail::new(reason, message), retry_in: None }
    }

    /// Blocks the job until an informer has finished listing.
    pub fn not_synced(waiting: NotSynced) -> Self {
        Self::until_change("NotSynced", waiting)
    }

    /// Records on the health check that a ledger cannot be parsed, and retries with a backoff.
    pub fn by_unreadable_ledger(error: &UnreadableLedger, check: &mut HealthCheck) -> Self {
        let retry_in = Some(check.failed(error));
        Self { why: ConditionDetail::new("LedgerUnreadable", error), retry_in }
    }

    /// Records on the health check that a ledger request failed, and retries with a backoff.
    pub fn by_ledger(error: &WriteError, check: &mut HealthCheck) -> Self {
        let delay = check.failed(error);
        let (reason, delay) = match error {
            WriteError::Lost(_) => ("LedgerContended", delay),
            WriteError::Failed(error) => ("LedgerUnavailable", delay.max(error.asked_delay())),
        };
        Self { why: ConditionDetail::new(reason, error), retry_in: Some(delay) }
    }
}
