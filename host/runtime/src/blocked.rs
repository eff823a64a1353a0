//! Why a pass did not finish.

use std::time::Duration;

use crate::{Finding, HealthCheck, NotSynced, UnreadableLedger, WriteError};

/// Why a pass did not finish, and when to try again.
pub struct Blocked {
    pub why: Finding,
    /// With none, only a change to the inputs can help.
    pub retry_in: Option<Duration>,
}

impl Blocked {
    pub fn until_change(reason: &'static str, message: impl ToString) -> Self {
        Self { why: Finding::new(reason, message), retry_in: None }
    }

    pub fn not_synced(waiting: NotSynced) -> Self {
        Self::until_change("NotSynced", waiting)
    }

    pub fn by_unreadable_ledger(error: &UnreadableLedger, check: &mut HealthCheck) -> Self {
        let retry_in = Some(check.failed(error));
        Self { why: Finding::new("LedgerUnreadable", error), retry_in }
    }

    pub fn by_ledger(error: &WriteError, check: &mut HealthCheck) -> Self {
        let delay = check.failed(error);
        let (reason, delay) = match error {
            WriteError::Lost(_) => ("LedgerContended", delay),
            WriteError::Failed(error) => ("LedgerUnavailable", delay.max(error.asked_delay())),
        };
        Self { why: Finding::new(reason, error), retry_in: Some(delay) }
    }
}
