//! Builds the agent's report, and writes it to the NodeState's status.

use jiff::Timestamp;
use nodeward_model::text::printable;
use nodeward_nodestate::planner::NextActions;
use nodeward_nodestate::{DesiredState, Need, SyncStatus};

use super::Reconciler;
use crate::error::ReconcileError;
use crate::node_state::{self, CachedNodeState};

/// The error and each warning in the status are cut to about this length.
const MAX_TEXT_BYTES: usize = 1000;

impl Reconciler<'_> {
    /// Copies the planner's verdict into the report, and adds, keeps or drops the drain request.
    pub(super) fn update_report(
        &mut self,
        desired: &DesiredState,
        actions: NextActions,
        warnings: Vec<String>,
    ) {
        let report = &mut self.report;
        if !actions.keeps_need {
            report.need = None;
        }
        if let Some((scope, reason)) = actions.new_need {
            tracing::info!(scope = scope.name(), "asking for a drain, for {reason}");
            report.need = Some(Need {
                token: format!("{:032x}", fastrand::u128(..)),
                scope,
                reason,
                spared_resources: actions.spared_resources,
                for_spec: !actions.is_for_host,
                since: this_second(),
            });
        }
        let is_unneeded = self.observed.is_reboot_required(desired) == Some(false);
        let unneeded_order = desired.reboot.as_ref().filter(|_| is_unneeded);
        report.reboot_not_required = unneeded_order.map(|it| it.token.clone()).unwrap_or_default();
        report.digest.clone_from(&desired.configuration.digest);
        report.retry.clone_from(&desired.retry);
        if actions.sync == Some(SyncStatus::Succeeded) {
            report.applied_digest.clone_from(&report.digest);
        }
        report.sync_status = actions.sync;
        report.last_sync_error = printable(&actions.errors.join("; "), MAX_TEXT_BYTES);
        let warnings = warnings.iter().chain(&actions.warnings);
        report.warnings = warnings.map(|warning| printable(warning, MAX_TEXT_BYTES)).collect();
        report.resource_prefix.clone_from(&self.tasks.config.resource_prefix);
    }

    /// Writes the report, unless the status shows it already or it has just been sent.
    pub(super) async fn publish_report(
        &mut self,
        state: &CachedNodeState,
    ) -> Result<(), ReconcileError> {
        self.report.observed_generation = state.generation;
        if self.report != state.report && !self.is_sent {
            // The serial is cleared first: if the write fails, only the watch can say what landed.
            let last = std::mem::take(&mut self.serial).max(state.serial);
            let node = &self.tasks.config.node;
            self.serial = node_state::publish(self.client, node, state, last, &self.report).await?;
            self.is_sent = true;
        }
        Ok(())
    }
}

/// Returns the current time in whole seconds, as Kubernetes writes timestamps.
pub(super) fn this_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
