//! A policy's share of the controller's log.

use nodeward_model::policy::MAX_TEXT_BYTES;
use nodeward_model::text::{Text, printable};

use crate::bindings::host::Level;

const LINES_PER_CALL: usize = 16;
const LINES_PER_BATCH: usize = 256;

/// One line that a policy logged, made safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine {
    pub level: &'static str,
    pub message: String,
}

/// The log of one batch, which limits the lines so that a policy cannot flood the controller's log.
#[derive(Debug, Default)]
pub(crate) struct Log {
    pub policy: Text,
    /// If this is present, lines are collected here and not logged.
    pub captured: Option<Vec<LogLine>>,
    subject: String,
    lines_in_call: usize,
    lines_in_batch: usize,
    has_dropped: bool,
    /// A line of standard output or error that has not ended yet.
    unfinished: Option<(Level, Vec<u8>)>,
    /// The SDK logs a panic's message as an error, just before the trap.
    last_error: Option<String>,
    /// The start of what the call wrote to standard error, where other runtimes print a panic.
    stderr: Vec<u8>,
}

impl Log {
    pub fn new(policy: Text) -> Self {
        Self { policy, ..Self::default() }
    }

    pub fn begin_call(&mut self, subject: String) {
        (self.subject, self.lines_in_call, self.last_error) = (subject, 0, None);
        self.stderr.clear();
    }

    pub fn end_line(&mut self) {
        if let Some((level, line)) = self.unfinished.take().filter(|(_, line)| !line.is_empty()) {
            self.write(level, &String::from_utf8_lossy(&line));
        }
    }

    /// Returns the guest's own explanation of its trap, if it gave one.
    pub fn trap_message(&mut self) -> Option<String> {
        let stderr = printable(String::from_utf8_lossy(&self.stderr).trim(), MAX_TEXT_BYTES);
        self.last_error.take().or((!stderr.is_empty()).then_some(stderr))
    }

    /// Takes the lines that were captured, and renews the allowance.
    pub fn take(&mut self) -> Vec<LogLine> {
        (self.lines_in_batch, self.has_dropped) = (0, false);
        self.captured.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Logs the guest's standard output as information, and its standard error as warnings, line by
    /// line.
    pub fn print(&mut self, level: Level, bytes: &[u8]) {
        let append = |to: &mut Vec<u8>, bytes: &[u8]| {
            to.extend(bytes.iter().take((MAX_TEXT_BYTES + 1).saturating_sub(to.len())));
        };
        if level == Level::Warn {
            append(&mut self.stderr, bytes);
        }
        for (place, part) in bytes.split(|byte| *byte == b'\n').enumerate() {
            if place > 0 || self.unfinished.as_ref().is_some_and(|(other, _)| *other != level) {
                self.end_line();
            }
            append(&mut self.unfinished.get_or_insert((level, Vec::new())).1, part);
        }
    }

    pub fn write(&mut self, level: Level, message: &str) {
        let message = printable(message, MAX_TEXT_BYTES);
        if self.lines_in_call < LINES_PER_CALL && self.lines_in_batch < LINES_PER_BATCH {
            self.lines_in_call += 1;
            self.lines_in_batch += 1;
            self.emit(level, &message);
        } else if !std::mem::replace(&mut self.has_dropped, true) {
            let notice = format!(
                "dropping a policy's log lines past the limit of {LINES_PER_CALL} a call and {LINES_PER_BATCH} a batch"
            );
            self.emit(Level::Warn, &notice);
        }
        if level == Level::Error {
            self.last_error = Some(message);
        }
    }

    fn emit(&mut self, level: Level, message: &str) {
        let (policy, subject) = (&*self.policy, &*self.subject);
        match (&mut self.captured, level) {
            (Some(captured), _) => {
                let level = ["debug", "info", "warn", "error"][level as usize];
                captured.push(LogLine { level, message: message.into() });
            }
            (None, Level::Debug) => tracing::debug!(target: "policy", policy, subject, "{message}"),
            (None, Level::Info) => tracing::info!(target: "policy", policy, subject, "{message}"),
            (None, Level::Warn) => tracing::warn!(target: "policy", policy, subject, "{message}"),
            (None, Level::Error) => tracing::error!(target: "policy", policy, subject, "{message}"),
        }
    }
}
