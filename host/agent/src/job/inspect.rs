//! Starts the tasks that read the host, and takes in the result of every task.

use std::time::Duration;

use nodeward_nodestate::DesiredState;

use super::Reconciler;
use super::observed::{Task, TaskResult};
use super::status::this_second;
use crate::tasks::{RebootOutcome, Tasks};
use crate::{HostInfo, boot, read_pf};

/// How long planning waits for a read of the host before it goes ahead without the result.
pub(super) const READ_WAIT: Duration = Duration::from_secs(2);

impl Reconciler<'_> {
    pub(super) fn start_sentinel_check(&mut self) {
        let Tasks { config, machine, .. } = self.tasks.clone();
        self.workers.start(Task::Sentinel, "look for the reboot sentinel".into(), move |_| {
            TaskResult::SentinelChecked(boot::is_sentinel_set(&*machine, &config))
        });
    }

    /// Starts to check whether an ordered reboot is required, unless that has been done for this
    /// order. The last check of the sentinel will not do, since it may precede the run's work.
    pub(super) fn start_order_check(&mut self, desired: &DesiredState) {
        let Some(order) = desired.reboot.as_ref().filter(|it| it.if_required) else { return };
        let is_checked = self.observed.checked_order.as_ref().is_some_and(|it| it.0 == order.token);
        if is_checked || self.workers.is_busy(&Task::Order) {
            return;
        }
        let (Tasks { config, machine, .. }, token) = (self.tasks.clone(), order.token.clone());
        self.workers.start(Task::Order, "look for the reboot sentinel".into(), move |_| {
            TaskResult::OrderChecked(token, boot::is_reboot_required(&*machine, &config))
        });
    }

    /// Starts to read the host, if a read is due and none is running.
    pub(super) fn start_host_read(&mut self, desired: &DesiredState) {
        if !self.needs_host_read || self.workers.is_busy(&Task::Host) {
            return;
        }
        let (tasks, desired) = (self.tasks.clone(), desired.clone());
        let is_sentinel_clear = self.observed.is_sentinel_clear();
        let has_reboot_failed =
            self.may_retry && self.reboot_started.is_none() && self.observed.reboot_error.is_some();
        self.workers.start(Task::Host, "look at the host".into(), move |_| {
            TaskResult::HostRead(tasks.refresh_host(&desired, is_sentinel_clear, has_reboot_failed))
        });
        self.needs_host_read = false;
    }

    /// Whether planning should wait, because a read has been running for less than [`READ_WAIT`].
    pub(super) fn is_waiting_for_reads(&self) -> bool {
        let slow: Vec<_> = self.workers.hung(READ_WAIT).map(|(task, _)| task).collect();
        self.workers.busy().any(|task| self.observed.is_read(task) && !slow.contains(&task))
    }

    /// Stores the result of a task that has ended, and starts any reads that follow from it.
    pub(super) fn handle_result(&mut self, task: Task, result: TaskResult) {
        match &result {
            TaskResult::HostRead(Ok(host)) => self.start_pf_reads(host),
            TaskResult::RebootTried(RebootOutcome::CommandRan(Ok(()))) => {}
            TaskResult::RebootTried(_) => self.reboot_started = None,
            TaskResult::PfChanged { is_restored: true, .. } => {
                self.report.restored = Some(this_second());
            }
            _ => {}
        }
        self.needs_host_read |= self.observed.update(task, result);
    }

    /// Reads each PF on a thread of its own, so that one hung driver does not hide the other PFs.
    fn start_pf_reads(&mut self, host: &HostInfo) {
        for address in &host.pfs {
            let address = address.clone();
            let machine = self.tasks.machine.clone();
            let routes = host.routes.clone();
            let earlier = self.observed.pfs.get(&address).cloned();
            self.workers.start(Task::Pf(address.clone()), "read it".into(), move |_| {
                TaskResult::PfRead(read_pf(&*machine, &address, &routes, earlier.as_ref()))
            });
        }
    }
}
