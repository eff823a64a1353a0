//! What the loop's threads have found.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use nodeward_nodestate::planner::{Failure, Record};
use nodeward_nodestate::{Orders, Pf};

use crate::Survey;
use crate::tasks::RebootOutcome;

/// One thread at a time works on each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Task {
    Host,
    Pf(String),
    Sentinel,
    Reboot,
    Record,
}

pub(super) enum Done {
    Host(io::Result<Survey>),
    Looked(io::Result<Option<Pf>>),
    Changed { pf: Option<Pf>, failure: Option<Failure>, is_restored: bool },
    Sentinel(io::Result<bool>),
    Rebooted(RebootOutcome),
    Noted(io::Result<()>),
}

#[derive(Default)]
pub(super) struct Knowledge {
    /// These are the last that could be read.
    pub survey: Option<Survey>,
    pub pfs: BTreeMap<String, Pf>,
    pub is_sentinel_set: Option<bool>,
    /// The PFs that are being changed.
    pub changing: BTreeSet<String>,
    pub failure: Option<Failure>,
    pub reboot_error: Option<String>,
    /// The PFs whose last look has ended, and came after their last change.
    seen: BTreeSet<String>,
    errors: BTreeMap<Task, String>,
}

type Hung = [(Task, String)];

impl Knowledge {
    /// Returns whether it is worth looking at the host again.
    pub fn learn(&mut self, task: Task, done: Done) -> bool {
        let address = if let Task::Pf(address) = &task { address.clone() } else { String::new() };
        let (mut look_again, mut result) = (false, Ok(()));
        match done {
            Done::Host(survey) => {
                result = survey.map(|survey| {
                    self.pfs.retain(|address, _| survey.pfs.contains(address));
                    self.errors.retain(|task, _| match task {
                        Task::Pf(address) => survey.pfs.contains(address),
                        _ => true,
                    });
                    self.survey = Some(survey);
                })
            }
            Done::Looked(pf) => {
                result = pf.map(|pf| match pf {
                    Some(pf) => _ = self.pfs.insert(address.clone(), pf),
                    None => _ = self.pfs.remove(&address),
                });
                self.seen.insert(address);
            }
            Done::Changed { pf, failure, .. } => {
                self.changing.remove(&address);
                self.seen.remove(&address);
                self.pfs.extend(pf.map(|pf| (address, pf)));
                (self.failure, look_again) = (failure.or(self.failure.take()), true);
            }
            Done::Sentinel(is_set) => {
                let is_set = is_set
                    .map_err(|error| result = Err(error))
                    .ok()
                    .or(self.is_sentinel_set)
                    .or(Some(false));
                let has_recovered = result.is_ok() && self.errors.contains_key(&task);
                look_again =
                    std::mem::replace(&mut self.is_sentinel_set, is_set) != is_set || has_recovered;
            }
            Done::Rebooted(RebootOutcome::Ran(ran)) => {
                self.reboot_error = ran.err().map(|error| error.to_string())
            }
            Done::Rebooted(RebootOutcome::Failed(failure)) => self.failure = Some(failure),
            Done::Rebooted(RebootOutcome::Withdrawn) => {}
            Done::Noted(noted) => result = noted,
        }
        match result {
            Ok(()) => _ = self.errors.remove(&task),
            Err(error) => _ = self.errors.insert(task, error.to_string()),
        }
        look_again
    }

    pub fn is_look(&self, task: &Task) -> bool {
        match task {
            Task::Host | Task::Sentinel => true,
            Task::Pf(address) => !self.changing.contains(address),
            Task::Reboot | Task::Record => false,
        }
    }

    /// A look that failed is no proof: a sentinel that outlived its reboot would get another.
    pub fn is_sentinel_clear(&self) -> bool {
        self.is_sentinel_set == Some(false) && !self.errors.contains_key(&Task::Sentinel)
    }

    pub fn is_host_readable(&self) -> bool {
        !self.errors.contains_key(&Task::Host)
    }

    pub fn is_record_writable(&self) -> bool {
        !self.errors.contains_key(&Task::Record)
    }

    /// Not counting a change that hangs.
    pub fn is_changing(&self, hung: &Hung) -> bool {
        self.changing.iter().any(|address| !is_hung(address, hung))
    }

    /// A PF that hangs counts only if it is being changed. If it matters otherwise, it is a trouble.
    pub fn is_incomplete(&self, hung: &Hung) -> bool {
        let mut all = self.survey.iter().flat_map(|survey| &survey.pfs);
        !self.changing.is_empty()
            || self.is_sentinel_set.is_none()
            || all.any(|address| !self.seen.contains(address) && !is_hung(address, hung))
    }

    pub fn plannable(&self, hung: &Hung) -> Vec<Pf> {
        let is_known = |address: &String| {
            let is_readable =
                !self.errors.contains_key(&Task::Pf(address.clone())) && !is_hung(address, hung);
            is_readable && self.seen.contains(address) && !self.changing.contains(address)
        };
        self.pfs.iter().filter(|(address, _)| is_known(address)).map(|(_, pf)| pf.clone()).collect()
    }

    pub fn inventory(&self, record: &Record) -> Vec<Pf> {
        let each = self.pfs.iter().map(|(address, pf)| {
            let ours = record.pfs.get(address).filter(|it| it.is_of(pf));
            Pf {
                owned: ours.is_some(),
                externally_managed: ours.is_some_and(|it| it.is_external),
                ..pf.clone()
            }
        });
        each.collect()
    }

    /// Those that keep the spec from being applied, and the others.
    pub fn troubles(
        &self,
        orders: &Orders,
        record: &Record,
        hung: &Hung,
    ) -> (Vec<String>, Vec<String>) {
        let specs = &orders.configuration.interfaces;
        let (mut troubles, mut warnings) = (Vec::new(), Vec::from_iter(self.reboot_error.clone()));
        for (task, words) in
            self.errors.iter().chain(hung.iter().map(|(task, words)| (task, words)))
        {
            match task {
                Task::Host => troubles.push(words.clone()),
                Task::Pf(address) => {
                    let matters = record.pfs.contains_key(address)
                        || specs.iter().any(|it| it.pci_address == *address);
                    let name = self
                        .pfs
                        .get(address)
                        .map_or(address.clone(), |pf| format!("{} ({address})", pf.name));
                    if matters { &mut troubles } else { &mut warnings }
                        .push(format!("PF {name}: {words}"));
                }
                Task::Sentinel | Task::Reboot | Task::Record => warnings.push(words.clone()),
            }
        }
        let is_gone = |address: &String| {
            let is_listed = self.survey.as_ref().is_none_or(|survey| survey.pfs.contains(address));
            let is_bare = self.seen.contains(address)
                && !self.errors.contains_key(&Task::Pf(address.clone()));
            !is_listed || (is_bare && !self.pfs.contains_key(address))
        };
        let gone = specs.iter().filter(|spec| is_gone(&spec.pci_address));
        troubles.extend(gone.map(|it| {
            format!("PF {} ({}) is gone, or has lost its driver", it.name, it.pci_address)
        }));
        (troubles, warnings)
    }
}

fn is_hung(address: &str, hung: &Hung) -> bool {
    hung.iter().any(|(task, _)| matches!(task, Task::Pf(other) if other == address))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentinel_that_cannot_be_read_is_not_clear() {
        let mut known = Knowledge::default();
        known.learn(Task::Sentinel, Done::Sentinel(Err(io::Error::other("no such program"))));
        assert!(!known.is_sentinel_clear() && !known.is_incomplete(&[]));
        assert!(known.learn(Task::Sentinel, Done::Sentinel(Ok(false))));
        assert!(known.is_sentinel_clear());
    }
}
