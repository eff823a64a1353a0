//! The state of the host, as the worker threads have reported it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use nodeward_nodestate::planner::{Failure, Record};
use nodeward_nodestate::{DesiredState, Pf};

use crate::HostInfo;
use crate::tasks::RebootOutcome;

/// What a worker thread works on. At most one thread runs for each task at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Task {
    Host,
    /// The thread reads or changes the PF at this PCI address.
    Pf(String),
    Sentinel,
    /// The thread checks whether the reboot that the spec orders is required.
    Order,
    Reboot,
    Record,
}

/// What a worker thread returns when its task ends.
pub(super) enum TaskResult {
    HostRead(io::Result<HostInfo>),
    /// The PF is `None` if it has no network interface.
    PfRead(io::Result<Option<Pf>>),
    PfChanged {
        /// The PF after the change, if it could be read.
        pf: Option<Pf>,
        failure: Option<Failure>,
        /// Whether the change has recreated VFs that were lost in a reboot.
        is_restored: bool,
    },
    /// The value says whether the reboot sentinel is set.
    SentinelChecked(io::Result<bool>),
    /// The order's token, and whether a reboot is required.
    OrderChecked(String, io::Result<bool>),
    RebootTried(RebootOutcome),
    RecordWritten(io::Result<()>),
}

/// The latest results of all tasks. A read that fails leaves the previous value in place.
#[derive(Default)]
pub(super) struct ObservedState {
    pub host: Option<HostInfo>,
    /// The PFs, keyed by PCI address.
    pub pfs: BTreeMap<String, Pf>,
    /// Whether the reboot sentinel is set, or `None` until the first check has ended.
    pub is_sentinel_set: Option<bool>,
    /// The token of the last order that was checked, and whether a reboot was required, unless
    /// the check failed.
    pub checked_order: Option<(String, Option<bool>)>,
    /// The addresses of the PFs that are being changed.
    pub changing: BTreeSet<String>,
    /// The last failure to apply the spec. It is kept here too in case the record is unwritable.
    pub failure: Option<Failure>,
    /// Why the last reboot command failed.
    pub reboot_error: Option<String>,
    /// The addresses of the PFs for which a read has ended since their last change.
    read_since_change: BTreeSet<String>,
    /// The message of each task whose last run failed.
    errors: BTreeMap<Task, String>,
}

/// What has failed or hung, as messages for the NodeState's status.
pub(super) struct Problems {
    /// The problems that keep the spec from being applied.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

/// The tasks that have passed the hang timeout, each with a message that says so.
type HungTasks = [(Task, String)];

impl ObservedState {
    /// Stores a task's result, and returns whether the host should be read again.
    pub fn update(&mut self, task: Task, result: TaskResult) -> bool {
        let address = if let Task::Pf(address) = &task { address.clone() } else { String::new() };
        let mut needs_host_read = false;
        let mut error = None;
        match result {
            TaskResult::HostRead(Ok(host)) => {
                self.pfs.retain(|address, _| host.pfs.contains(address));
                self.errors.retain(|task, _| match task {
                    Task::Pf(address) => host.pfs.contains(address),
                    _ => true,
                });
                self.host = Some(host);
            }
            TaskResult::PfRead(read) => {
                match read {
                    Ok(Some(pf)) => _ = self.pfs.insert(address.clone(), pf),
                    Ok(None) => _ = self.pfs.remove(&address),
                    Err(cause) => error = Some(cause),
                }
                self.read_since_change.insert(address);
            }
            TaskResult::PfChanged { pf, failure, .. } => {
                self.changing.remove(&address);
                self.read_since_change.remove(&address);
                if let Some(pf) = pf {
                    self.pfs.insert(address, pf);
                }
                if failure.is_some() {
                    self.failure = failure;
                }
                needs_host_read = true;
            }
            TaskResult::SentinelChecked(Ok(is_set)) => {
                let has_recovered = self.errors.contains_key(&task);
                needs_host_read = self.is_sentinel_set != Some(is_set) || has_recovered;
                self.is_sentinel_set = Some(is_set);
            }
            TaskResult::SentinelChecked(Err(cause)) => {
                if self.is_sentinel_set.is_none() {
                    self.is_sentinel_set = Some(false);
                    needs_host_read = true;
                }
                error = Some(cause);
            }
            TaskResult::OrderChecked(token, result) => {
                self.checked_order = Some((token, result.as_ref().ok().copied()));
                error = result.err();
            }
            TaskResult::RebootTried(RebootOutcome::CommandRan(ran)) => {
                self.reboot_error = ran.err().map(|error| error.to_string());
            }
            TaskResult::RebootTried(RebootOutcome::Failed(failure)) => self.failure = Some(failure),
            TaskResult::RebootTried(RebootOutcome::Withdrawn)
            | TaskResult::RecordWritten(Ok(())) => {}
            TaskResult::HostRead(Err(cause)) | TaskResult::RecordWritten(Err(cause)) => {
                error = Some(cause)
            }
        }
        match error {
            Some(error) => self.errors.insert(task, error.to_string()),
            None => self.errors.remove(&task),
        };
        needs_host_read
    }

    /// Whether a running task is a read, which planning waits for, and not a change.
    pub fn is_read(&self, task: &Task) -> bool {
        match task {
            Task::Host | Task::Sentinel | Task::Order => true,
            Task::Pf(address) => !self.changing.contains(address),
            Task::Reboot | Task::Record => false,
        }
    }

    /// Whether the sentinel is known to be clear. A failed check does not count, or a sentinel that
    /// is still set after its reboot would cause another reboot.
    pub fn is_sentinel_clear(&self) -> bool {
        self.is_sentinel_set == Some(false) && !self.errors.contains_key(&Task::Sentinel)
    }

    /// Returns what the check for the spec's order to reboot has found, if there has been one.
    pub fn is_reboot_required(&self, desired: &DesiredState) -> Option<bool> {
        let (token, is_required) = self.checked_order.as_ref()?;
        is_required.filter(|_| desired.reboot.as_ref().is_some_and(|it| it.token == *token))
    }

    pub fn is_host_readable(&self) -> bool {
        !self.errors.contains_key(&Task::Host)
    }

    pub fn is_record_writable(&self) -> bool {
        !self.errors.contains_key(&Task::Record)
    }

    /// Whether some PF is being changed by a task that has not hung.
    pub fn is_changing(&self, hung: &HungTasks) -> bool {
        self.changing.iter().any(|address| !is_hung(address, hung))
    }

    /// Whether a change is running, or the sentinel or some PF has yet to be read. A read that has
    /// hung does not count, since [`Self::problems`] reports it.
    pub fn is_incomplete(&self, hung: &HungTasks) -> bool {
        let is_awaited =
            |address: &String| !self.read_since_change.contains(address) && !is_hung(address, hung);
        !self.changing.is_empty()
            || self.is_sentinel_set.is_none()
            || self.host.as_ref().is_some_and(|host| host.pfs.iter().any(is_awaited))
    }

    /// Returns the PFs whose state is current, and which no task is changing or has hung on.
    pub fn plannable_pfs(&self, hung: &HungTasks) -> Vec<Pf> {
        let is_current = |address: &str| {
            self.was_read(address) && !is_hung(address, hung) && !self.changing.contains(address)
        };
        self.pfs
            .iter()
            .filter(|(address, _)| is_current(address))
            .map(|(_, pf)| pf.clone())
            .collect()
    }

    /// Returns every PF as the status lists it, with its ownership taken from the record.
    pub fn inventory(&self, record: &Record) -> Vec<Pf> {
        let pfs = self.pfs.iter().map(|(address, pf)| {
            let recorded = record.pfs.get(address).filter(|it| it.is_for_card(pf));
            Pf {
                owned: recorded.is_some(),
                externally_managed: recorded.is_some_and(|it| it.is_external),
                ..pf.clone()
            }
        });
        pfs.collect()
    }

    /// Lists the tasks that have failed or hung, and the PFs in the spec that the host lacks. A
    /// problem with a PF is only a warning unless the spec or the record has that PF.
    pub fn problems(&self, desired: &DesiredState, record: &Record, hung: &HungTasks) -> Problems {
        let specs = &desired.configuration.interfaces;
        let mut errors = Vec::new();
        let mut warnings = Vec::from_iter(self.reboot_error.clone());
        let hung = hung.iter().map(|(task, message)| (task, message));
        for (task, message) in self.errors.iter().chain(hung) {
            match task {
                Task::Host => errors.push(message.clone()),
                Task::Pf(address) => {
                    let message = match self.pfs.get(address) {
                        Some(pf) => format!("PF {} ({address}): {message}", pf.name),
                        None => format!("PF {address}: {message}"),
                    };
                    let is_managed = record.pfs.contains_key(address)
                        || specs.iter().any(|spec| spec.pci_address == *address);
                    if is_managed { errors.push(message) } else { warnings.push(message) }
                }
                Task::Sentinel | Task::Order | Task::Reboot | Task::Record => {
                    warnings.push(message.clone())
                }
            }
        }
        for spec in specs.iter().filter(|spec| self.is_gone(&spec.pci_address)) {
            errors.push(format!(
                "PF {} ({}) is gone, or has lost its driver",
                spec.name, spec.pci_address
            ));
        }
        Problems { errors, warnings }
    }

    /// Whether the PF has been read without an error since its last change.
    fn was_read(&self, address: &str) -> bool {
        self.read_since_change.contains(address)
            && !self.errors.contains_key(&Task::Pf(address.into()))
    }

    /// Whether the host does not list the PF, or a read has found it without a network interface.
    fn is_gone(&self, address: &String) -> bool {
        let is_listed = self.host.as_ref().is_none_or(|host| host.pfs.contains(address));
        !is_listed || (self.was_read(address) && !self.pfs.contains_key(address))
    }
}

fn is_hung(address: &str, hung: &HungTasks) -> bool {
    hung.iter().any(|(task, _)| matches!(task, Task::Pf(other) if other == address))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentinel_that_cannot_be_read_is_not_clear() {
        let mut observed = ObservedState::default();
        let failed = TaskResult::SentinelChecked(Err(io::Error::other("no such program")));
        observed.update(Task::Sentinel, failed);
        assert!(!observed.is_sentinel_clear() && !observed.is_incomplete(&[]));
        assert!(observed.update(Task::Sentinel, TaskResult::SentinelChecked(Ok(false))));
        assert!(observed.is_sentinel_clear());
    }
}
