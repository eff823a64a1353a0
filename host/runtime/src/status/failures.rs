//! Reports the status writer's own failures, which become the condition StatusDegraded.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tokio::sync::watch;

use super::{ConditionDetail, Report, Reports};
use crate::lock;

const SOURCE: &str = "Status";

/// Tracks the status and Event writes that keep failing. While none does, there is no
/// StatusDegraded condition.
pub(super) struct Failures {
    reports: watch::Sender<Reports>,
    /// The current failure message for each category of write.
    lines: Mutex<BTreeMap<&'static str, String>>,
}

impl Failures {
    pub fn new(reports: watch::Sender<Reports>) -> Self {
        Self { reports, lines: Mutex::default() }
    }

    /// Replaces the errors of one category of write, such as `Events`. The condition quotes the
    /// error that is first in alphabetical order, so that its message does not change with each
    /// retry.
    pub fn set(&self, category: &'static str, errors: impl Iterator<Item = String>) {
        let line = errors.min().map(|error| format!("some {category} cannot be written: {error}"));
        let mut lines = lock(&self.lines);
        if lines.get(category) == line.as_ref() {
            return;
        }
        match line {
            Some(line) => {
                tracing::warn!("{line}");
                lines.insert(category, line);
            }
            None => _ = lines.remove(category),
        }
        let message = lines.values().cloned().collect::<Vec<_>>().join("\n");
        self.reports.send_modify(|reports| {
            if message.is_empty() {
                reports.remove(SOURCE);
            } else {
                let degraded = Some(ConditionDetail::new("WriteFailed", message));
                let report = Report { degraded, ..Report::default() };
                reports.insert(SOURCE, Some(report));
            }
        });
    }
}

impl Drop for Failures {
    fn drop(&mut self) {
        self.reports.send_if_modified(|reports| reports.remove(SOURCE).is_some());
    }
}
