//! Asks the planner what to do next, and starts the PF changes and the reboot that it calls for.

use std::time::Duration;

use nodeward_nodestate::planner::{self, AgentState, NextActions, PfPlan, PluginConfig, Record};
use nodeward_nodestate::{DesiredState, Disruption, SyncStatus};
use tokio::time::Instant;

use super::Reconciler;
use super::observed::{Problems, Task, TaskResult};
use crate::error::ReconcileError;
use crate::{HostInfo, device_plugin, node_state};

/// The reboot command is run again if the host is still up after this long.
const REBOOT_RETRY_AFTER: Duration = Duration::from_secs(300);

/// Stands in the record for the configuration of a device plugin that could not be restarted. It
/// equals no fingerprint, so an agent that starts with a corrected selector restarts the plugin.
const UNKNOWN_FINGERPRINT: &str = "unknown";

impl Reconciler<'_> {
    /// Plans from the observed state, starts the work that may start, and updates the report.
    pub(super) async fn plan_and_act(
        &mut self,
        desired: &DesiredState,
    ) -> Result<(), ReconcileError> {
        let config = self.tasks.config.clone();
        let record = self.current_record(desired);
        let hung = self.workers.hung(config.hang_timeout);
        let hung: Vec<_> = hung.map(|(task, message)| (task.clone(), message)).collect();
        let Problems { errors, mut warnings } = self.observed.problems(desired, &record, &hung);
        if let Some(records) = self.tasks.records.get() {
            warnings.extend(records.warning.clone());
        }
        let Some(host) = self.observed.host.clone() else {
            if !errors.is_empty() {
                let sync = Some(SyncStatus::Failed);
                let failed =
                    NextActions { keeps_need: true, sync, errors, ..NextActions::default() };
                self.update_report(desired, failed, warnings);
            }
            return Ok(());
        };

        let has_sentinel =
            config.reboot_sentinel.is_some() || config.reboot_sentinel_command.is_some();
        warnings.extend(host.cannot_reboot.clone().filter(|_| has_sentinel));

        let fingerprint =
            PluginConfig::new(&record, &host.boot_id, &config.resource_prefix).fingerprint;
        let is_plugin_stale =
            fingerprint != *self.plugin_fingerprint.get_or_insert(record.plugin_has.clone());
        let is_changing = self.observed.is_changing(&hung);
        let is_rebooting = self.workers.is_busy(&Task::Reboot);
        let pfs = self.observed.plannable_pfs(&hung);
        let need = self.report.need.as_ref();
        let input = |is_plugin_stale| AgentState {
            facts: &host.facts,
            boot_id: &host.boot_id,
            pfs: &pfs,
            is_busy: is_plugin_stale || is_rebooting || self.observed.is_incomplete(&hung),
            is_changing,
            blocking_errors: errors.clone(),
            record: &record,
            cannot_reboot: host.cannot_reboot.as_deref(),
            is_sentinel_set: self.observed.is_sentinel_set == Some(true),
            is_reboot_required: self.observed.is_reboot_required(desired) == Some(true),
            need,
            has_begun: need.is_some_and(|need| self.begun_token.as_ref() == Some(&need.token)),
            may_retry: self.may_retry,
            desired,
        };
        let mut actions = planner::next_actions(input(is_plugin_stale));
        let mut outcome = Ok(());
        if is_plugin_stale && !is_changing && actions.start.is_empty() {
            match device_plugin::restart(self.client, &config).await {
                Ok(restart) => {
                    actions = planner::next_actions(input(false));
                    self.plugin_fingerprint = Some(fingerprint);
                    self.missed_restart = restart.into_warning();
                }
                // While the job only observes, the agent may delete no pod. That must not keep a node
                // whose spec is unchanged out of service after a reboot.
                Err(error)
                    if error.code() == Some(403)
                        && self.report.applied_digest == desired.configuration.digest =>
                {
                    actions = planner::next_actions(input(false));
                    warnings.push(ReconcileError::RestartDevicePlugin(error).to_string());
                }
                Err(error) => {
                    let error = ReconcileError::RestartDevicePlugin(error);
                    warnings.push(error.to_string());
                    outcome = Err(error);
                }
            }
        }

        if self.is_host_up_to_date() {
            match self.confirm_drain(&actions).await {
                Ok(true) => self.start_actions(desired, &actions, &record, &host),
                // The drain has been withdrawn, and the watch will soon show that.
                Ok(false) => {}
                Err(error) => outcome = Err(error),
            }
        }
        self.report.boot_id = host.boot_id;
        self.report.host = host.facts;
        self.report.interfaces = self.observed.inventory(&record);
        actions.warnings.extend(self.missed_restart.clone());
        self.update_report(desired, actions, warnings);
        outcome
    }

    /// Restarts a device plugin whose pod was not found before. The host's state does not depend on
    /// this, so a failure only waits for the next resync.
    pub(super) async fn retry_missed_restart(&mut self) {
        if self.missed_restart.is_some() {
            match device_plugin::restart(self.client, &self.tasks.config).await {
                Ok(restart) => self.missed_restart = restart.into_warning(),
                Err(error) => tracing::info!("{error}"),
            }
        }
    }

    /// Returns the record with the failure, stored or in memory, that belongs to the current spec.
    /// A change that began under an earlier spec may fail after this one has arrived.
    fn current_record(&self, desired: &DesiredState) -> Record {
        let mut record = self.tasks.records.get().map(|it| it.get()).unwrap_or_default();
        let digest = &desired.configuration.digest;
        record.failure = match (record.failure.take(), &self.observed.failure) {
            (Some(stored), _) if stored.digest == *digest => Some(stored),
            (_, Some(in_memory)) if in_memory.digest == *digest => Some(in_memory.clone()),
            _ => None,
        };
        record
    }

    /// Whether the last read of the host succeeded, and no newer read is due or running.
    fn is_host_up_to_date(&self) -> bool {
        !self.needs_host_read
            && !self.workers.is_busy(&Task::Host)
            && self.observed.is_host_readable()
    }

    /// Returns whether the actions may start. Before any that disrupt pods, the API server must
    /// confirm that the node is still drained.
    async fn confirm_drain(&mut self, actions: &NextActions) -> Result<bool, ReconcileError> {
        let is_disruptive = self.is_reboot_due(actions)
            || actions.start.iter().any(|plan| plan.disruption > Disruption::None);
        let token = match &self.report.need {
            Some(need) if is_disruptive => &need.token,
            _ => return Ok(true),
        };
        let is_drained =
            node_state::is_drained_for(self.client, &self.tasks.config.node, token).await?;
        if is_drained {
            self.begun_token = Some(token.clone());
        }
        Ok(is_drained)
    }

    fn is_reboot_due(&self, actions: &NextActions) -> bool {
        if actions.reboot.is_empty() {
            return false;
        }
        match self.reboot_started {
            Some(started) => started.elapsed() > REBOOT_RETRY_AFTER,
            None => self.may_retry || self.observed.reboot_error.is_none(),
        }
    }

    /// Hands the PF changes, the reboot and any update of the record to worker threads.
    fn start_actions(
        &mut self,
        desired: &DesiredState,
        actions: &NextActions,
        record: &Record,
        host: &HostInfo,
    ) {
        let is_reboot_due = self.is_reboot_due(actions);
        let may_retry = std::mem::take(&mut self.may_retry);
        for plan in &actions.start {
            self.start_pf_change(desired, plan.clone(), host.boot_id.clone());
        }
        if is_reboot_due {
            self.start_reboot(desired, actions, host.clone());
        }

        let has_recovered = actions.is_settled && record.failure.is_some();
        if has_recovered {
            self.observed.failure = None;
        }
        let fingerprint = match self.missed_restart {
            Some(_) => Some(UNKNOWN_FINGERPRINT.into()),
            None => self.plugin_fingerprint.clone().flatten(),
        };
        let is_record_stale = has_recovered || fingerprint != record.plugin_has;
        if is_record_stale && (may_retry || self.observed.is_record_writable()) {
            self.start_record_write(fingerprint, has_recovered);
        }
    }

    fn start_pf_change(&mut self, desired: &DesiredState, plan: PfPlan, boot_id: String) {
        let task = Task::Pf(plan.address.clone());
        if self.workers.is_busy(&task) {
            return;
        }
        let (tasks, wanted) = (self.tasks.clone(), desired.configuration.clone());
        self.observed.changing.insert(plan.address.clone());
        self.workers.start(task, "change it".into(), move |activity| {
            let (pf, failure) = tasks.change_pf(&plan, &wanted, &boot_id, activity);
            let is_restored = plan.is_restoring && !plan.policies.is_empty() && failure.is_none();
            TaskResult::PfChanged { pf, failure, is_restored }
        });
    }

    fn start_reboot(&mut self, desired: &DesiredState, actions: &NextActions, host: HostInfo) {
        let (tasks, wanted) = (self.tasks.clone(), desired.configuration.clone());
        let causes = actions.reboot.clone();
        self.reboot_started = Some(Instant::now());
        self.workers.start(Task::Reboot, "reboot".into(), move |_| {
            TaskResult::RebootTried(tasks.reboot(causes, &wanted, &host))
        });
    }

    /// Stores the device plugin's fingerprint, and clears the failure if the node has recovered.
    fn start_record_write(&mut self, fingerprint: Option<String>, has_recovered: bool) {
        let tasks = self.tasks.clone();
        self.workers.start(Task::Record, "write the record".into(), move |_| {
            TaskResult::RecordWritten(tasks.update_record(|record| {
                record.plugin_has = fingerprint;
                if has_recovered {
                    record.failure = None;
                }
            }))
        });
    }
}
