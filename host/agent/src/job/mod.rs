//! The loop that reconciles the host with its NodeState.
//!
//! Each pass reads the host ([`inspect`]), asks the planner what to do and starts that work on
//! threads ([`actions`]), and writes the outcome to the NodeState's status ([`status`]).

mod actions;
mod inspect;
mod observed;
mod status;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::future::OptionFuture;
use nodeward_nodestate::{Report, SyncStatus};
use nodeward_runtime::{Cache, Client, HealthCheck};
use tokio::time::{Instant, sleep_until};

use crate::error::ReconcileError;
use crate::node_state::{self, CachedNodeState};
use crate::tasks::Tasks;
use crate::workers::KeyedWorkers;
use crate::{Config, Machine};
use inspect::READ_WAIT;
use observed::{ObservedState, Task, TaskResult};

/// The state that the loop keeps from one pass to the next.
struct Reconciler<'a> {
    client: &'a Client,
    tasks: Tasks,
    cache: Cache<CachedNodeState>,
    workers: KeyedWorkers<Task, TaskResult>,
    observed: ObservedState,
    /// The NodeState as the previous pass saw it.
    last_seen: Option<CachedNodeState>,
    /// What the NodeState's status should say.
    report: Report,
    /// Whether `report`, or the request to create a missing NodeState, has been sent since the
    /// NodeState last changed.
    is_sent: bool,
    /// The serial of the last report that the API server accepted. The watch may not show it yet.
    serial: i64,
    /// The token of the last drain request under which disruptive work began.
    begun_token: Option<String>,
    /// Whether the host must be read again before any more work starts.
    needs_host_read: bool,
    /// Whether failed work may be tried again. Each resync allows one more attempt.
    may_retry: bool,
    /// When the reboot was started, unless that attempt has failed or been withdrawn.
    reboot_started: Option<Instant>,
    /// The fingerprint of the configuration that the device plugin was last restarted with, which
    /// the record may not show yet. The outer `None` means that the record has yet to be read.
    plugin_fingerprint: Option<Option<String>>,
    /// A warning that the device plugin's pod was not found. Each resync then looks for it again.
    missed_restart: Option<String>,
    health: HealthCheck,
}

/// Reconciles whenever the NodeState changes, a task ends or is overdue, or a resync is due.
pub(crate) async fn run(client: &Client, config: Arc<Config>, machine: Arc<dyn Machine>) {
    let mut reconciler = Reconciler::new(client, config, machine);
    let mut resync = tokio::time::interval(reconciler.tasks.config.resync);
    resync.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    resync.tick().await;
    reconciler.start_sentinel_check();
    loop {
        let retry_at = match reconciler.reconcile().await {
            Ok(()) => None,
            Err(error) => Some(Instant::now() + reconciler.health.failed(&error)),
        };
        let slow_at = reconciler.workers.next_overdue(READ_WAIT);
        let hung_at = reconciler.workers.next_overdue(reconciler.tasks.config.hang_timeout);
        let wake_at = [slow_at, hung_at, retry_at].into_iter().flatten().min();
        tokio::select! {
            () = reconciler.cache.changed() => {}
            (task, result) = reconciler.workers.next_result() => {
                reconciler.handle_result(task, result);
            }
            _ = resync.tick() => {
                reconciler.needs_host_read = true;
                reconciler.may_retry = true;
                reconciler.is_sent = false;
                reconciler.observed.checked_order.take_if(|(_, found)| found.is_none());
                reconciler.start_sentinel_check();
                reconciler.retry_missed_restart().await;
            }
            Some(()) = OptionFuture::from(wake_at.map(sleep_until)) => {}
        }
    }
}

impl<'a> Reconciler<'a> {
    fn new(client: &'a Client, config: Arc<Config>, machine: Arc<dyn Machine>) -> Self {
        Self {
            cache: node_state::watch(client, &config.node),
            health: client.health().check("the NodeState"),
            tasks: Tasks { config, machine, records: Arc::default(), is_drained: Arc::default() },
            client,
            workers: KeyedWorkers::new(),
            observed: ObservedState::default(),
            last_seen: None,
            report: Report::default(),
            is_sent: false,
            serial: 0,
            begun_token: None,
            needs_host_read: true,
            may_retry: true,
            reboot_started: None,
            plugin_fingerprint: None,
            missed_restart: None,
        }
    }

    /// Runs one pass. The status is published even if acting on the spec fails.
    async fn reconcile(&mut self) -> Result<(), ReconcileError> {
        let Ok(snapshot) = self.cache.snapshot() else { return Ok(()) };
        let Some(state) = snapshot.iter().next() else { return self.create_node_state().await };
        self.observe_node_state(state);
        let mut outcome = Ok(());
        match &state.desired {
            Err(error) => {
                self.report.sync_status = Some(SyncStatus::Failed);
                self.report.last_sync_error = error.to_string();
            }
            Ok(desired) => {
                self.start_host_read(desired);
                self.start_order_check(desired);
                if self.is_waiting_for_reads() {
                    return Ok(());
                }
                let earlier = self.report.clone();
                outcome = self.plan_and_act(desired).await;
                self.is_sent &= self.report == earlier;
            }
        }
        self.publish_report(state).await?;
        outcome?;
        self.health.succeeded();
        Ok(())
    }

    /// Creates the missing NodeState once, and leaves it to the watch to show the new object.
    async fn create_node_state(&mut self) -> Result<(), ReconcileError> {
        self.tasks.is_drained.store(false, Ordering::Relaxed);
        if self.last_seen.take().is_some() {
            self.is_sent = false;
        }
        if !self.is_sent {
            node_state::create(self.client, &self.tasks.config.node).await?;
            self.is_sent = true;
        }
        Ok(())
    }

    /// Updates the loop's state for whatever has changed in the NodeState since the previous pass.
    fn observe_node_state(&mut self, state: &CachedNodeState) {
        let earlier = self.last_seen.replace(state.clone());
        match &earlier {
            Some(earlier) if earlier.uid == state.uid => {
                // The agent's own report is not a change, even if admission has rewritten it.
                // Such a rewrite is corrected at the next resync.
                let is_own_write = earlier.generation == state.generation
                    && (earlier == state || state.serial == self.serial);
                self.is_sent &= is_own_write;
            }
            // A drain request lives in the status, so it survives a restart of the agent but not
            // the deletion of the NodeState.
            _ => {
                self.report = state.report.clone();
                self.serial = 0;
                self.is_sent = false;
            }
        }
        let is_drained = match (&self.report.need, &state.desired) {
            (Some(need), Ok(desired)) => desired.is_drained_for(need),
            _ => false,
        };
        self.tasks.is_drained.store(is_drained, Ordering::Relaxed);
        if earlier.as_ref().and_then(CachedNodeState::attempt) != state.attempt() {
            self.observed.failure = None;
        }
        self.needs_host_read |= earlier.is_none_or(|earlier| earlier.desired != state.desired);
    }
}
