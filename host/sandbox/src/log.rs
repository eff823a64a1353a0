//! A policy's share of the controller's log.

use nodeward_model::policy::MAX_TEXT_BYTES;
use nodeward_model::text::{Text, printable};

use crate::bindings::host::Level;

const LINES_PER_CALL: usize = 16;
const LINES_PER_BATCH: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine {
    pub level: &'static str,
    pub message: String,
}

#[derive(Debug, Default)]
pub(crate) struct Log {
    pub policy: Text,
    /// If present, lines are kept here and not logged.
    pub kept: Option<Vec<LogLine>>,
    subject: String,
    lines_in_call: usize,
    lines_in_batch: usize,
    has_dropped: bool,
    /// A line of standard output or error that has not ended yet.
    unfinished: Option<(Level, Vec<u8>)>,
    /// The SDK logs a panic's message as an error, just before the trap.
    last_error: Option<String>,
    /// Other runtimes print it. This is the start of what the call wrote to standard error.
    complaint: Vec<u8>,
}

impl Log {
    pub fn new(policy: Text) -> Self {
        Self { policy, ..Self::default() }
    }

    pub fn begin_call(&mut self, subject: String) {
        (self.subject, self.lines_in_call, self.last_error) = (subject, 0, None);
        self.complaint.clear();
    }

    pub fn end_line(&mut self) {
        if let Some((level, line)) = self.unfinished.take().filter(|(_, line)| !line.is_empty()) {
            self.write(level, &String::from_utf8_lossy(&line));
        }
    }

    /// What the guest said of its trap.
    pub fn last_words(&mut self) -> Option<String> {
        let complaint = printable(String::from_utf8_lossy(&self.complaint).trim(), MAX_TEXT_BYTES);
        self.last_error.take().or((!complaint.is_empty()).then_some(complaint))
    }

    /// Takes the lines that were kept, and renews the allowance.
    pub fn take(&mut self) -> Vec<LogLine> {
        (self.lines_in_batch, self.has_dropped) = (0, false);
        self.kept.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// For standard output, at the level of information, and standard error, as warnings.
    pub fn print(&mut self, level: Level, bytes: &[u8]) {
        let append = |to: &mut Vec<u8>, bytes: &[u8]| {
            to.extend(bytes.iter().take((MAX_TEXT_BYTES + 1).saturating_sub(to.len())));
        };
        if level == Level::Warn {
            append(&mut self.complaint, bytes);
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
        match (&mut self.kept, level) {
            (Some(kept), _) => {
                let level = ["debug", "info", "warn", "error"][level as usize];
                kept.push(LogLine { level, message: message.into() });
            }
            (None, Level::Debug) => tracing::debug!(target: "policy", policy, subject, "{message}"),
            (None, Level::Info) => tracing::info!(target: "policy", policy, subject, "{message}"),
            (None, Level::Warn) => tracing::warn!(target: "policy", policy, subject, "{message}"),
            (None, Level::Error) => tracing::error!(target: "policy", policy, subject, "{message}"),
        }
    }
}
