//! A policy's share of the controller's log.

use nodeward_core::policy::MAX_TEXT_BYTES;
use nodeward_core::text::{Text, printable};

use crate::bindings::host::Level;

const LINES_PER_CALL: usize = 16;
const LINES_PER_BATCH: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct Log {
    pub policy: Text,
    subject: String,
    lines_in_call: usize,
    lines_in_batch: usize,
    has_dropped: bool,
    /// The SDK logs a panic's message as an error, just before the trap.
    pub last_error: Option<String>,
}

impl Log {
    pub fn new(policy: Text) -> Self {
        Self { policy, ..Self::default() }
    }

    pub fn begin_call(&mut self, subject: String) {
        (self.subject, self.lines_in_call, self.last_error) = (subject, 0, None);
    }

    pub fn write(&mut self, level: Level, message: &str) {
        let (policy, subject) = (&*self.policy, &*self.subject);
        let message = printable(message, MAX_TEXT_BYTES);
        if self.lines_in_call < LINES_PER_CALL && self.lines_in_batch < LINES_PER_BATCH {
            self.lines_in_call += 1;
            self.lines_in_batch += 1;
            match level {
                Level::Debug => tracing::debug!(target: "policy", policy, subject, "{message}"),
                Level::Info => tracing::info!(target: "policy", policy, subject, "{message}"),
                Level::Warn => tracing::warn!(target: "policy", policy, subject, "{message}"),
                Level::Error => tracing::error!(target: "policy", policy, subject, "{message}"),
            }
        } else if !std::mem::replace(&mut self.has_dropped, true) {
            tracing::warn!(
                policy,
                subject,
                "dropping a policy's log lines past the limit of {LINES_PER_CALL} a call and \
                 {LINES_PER_BATCH} a batch"
            );
        }
        if level == Level::Error {
            self.last_error = Some(message);
        }
    }
}
