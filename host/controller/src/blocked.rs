//! Why a pass did not finish.

use std::time::Duration;

use nodeward_cluster::{Finding, Trouble, WriteError};

pub(crate) struct Blocked {
    pub why: Finding,
    /// With none, only a change to the inputs can help.
    pub retry_in: Option<Duration>,
}

impl Blocked {
    pub fn until_change(reason: &'static str, message: impl ToString) -> Self {
        Self { why: Finding::new(reason, message), retry_in: None }
    }

    pub fn by_ledger(error: &WriteError, trouble: &mut Trouble) -> Self {
        let delay = trouble.failed(error);
        let (reason, delay) = match error {
            WriteError::Lost(_) => ("LedgerContended", delay),
            WriteError::Failed(error) => ("LedgerUnavailable", delay.max(error.asked_delay())),
        };
        Self { why: Finding::new(reason, error), retry_in: Some(delay) }
    }
}
