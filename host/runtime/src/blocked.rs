//! Why a pass did not finish.

use std::time::Duration;

use nodeward_api::Section;

use crate::grace::Grace;
use crate::{Finding, NotSynced, Report, Reporter, Trouble, WriteError};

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

    pub fn by_unreadable_ledger(message: String, trouble: &mut Trouble) -> Self {
        let retry_in = Some(trouble.failed(&message));
        Self { why: Finding::new("LedgerUnreadable", message), retry_in }
    }

    pub fn by_ledger(error: &WriteError, trouble: &mut Trouble) -> Self {
        let delay = trouble.failed(error);
        let (reason, delay) = match error {
            WriteError::Lost(_) => ("LedgerContended", delay),
            WriteError::Failed(error) => ("LedgerUnavailable", delay.max(error.asked_delay())),
        };
        Self { why: Finding::new(reason, error), retry_in: Some(delay) }
    }

    /// Reports it once it has lasted. Returns how soon to try again, unless only a change can help.
    pub fn report(self, same: Section, grace: &mut Grace, reporter: &Reporter) -> Option<Duration> {
        if grace.should_report(false) {
            reporter.report(Report::blocked(same, self.why));
        }
        self.retry_in
    }
}
