//! The `host` interface.

use std::cell::RefCell;

use super::fixtures::context::FakeContext;
pub use super::values::ObjectRef;

/// The number of log lines that the host keeps from one batch of calls.
const MAX_LOG_LINES: usize = 256;

thread_local! {
    pub(crate) static LOG: RefCell<Vec<(Level, String)>> = const { RefCell::new(Vec::new()) };
}

/// What a policy can read while it loads: its name and the objects that `reads.yaml` lists. When
/// any of that changes, the policy is loaded again.
#[derive(Debug)]
pub struct Context {
    pub(crate) given: FakeContext,
    pub(crate) warnings: RefCell<Vec<String>>,
}

/// The severity of a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// Writes to the controller's log. Output past the cap is dropped.
pub fn log(level: Level, message: &str) {
    eprintln!("{level:?}: {message}");
    LOG.with_borrow_mut(|lines| {
        if lines.len() < MAX_LOG_LINES {
            lines.push((level, message.into()));
        }
    });
}

impl Context {
    /// The name of the policy's ConfigMap.
    pub fn name(&self) -> String {
        self.given.name.clone()
    }

    /// The objects of the entry with this name in `reads.yaml`: each as JSON, by namespace and
    /// name. Empty if the kind is not installed; an error if there is no such entry.
    pub fn objects(&self, name: &str) -> Result<Vec<String>, String> {
        let objects = self.given.reads.get(name).cloned();
        objects.ok_or_else(|| format!("the policy reads nothing named {name:?}"))
    }

    /// Reports a problem that does not stop the load, such as one bad rule among many.
    pub fn warn(&self, message: &str) {
        self.warnings.borrow_mut().push(message.into());
    }

    /// Whether the host knows this IANA time zone.
    pub fn has_time_zone(&self, name: &str) -> bool {
        self.given.time_zones.contains(name)
    }
}
