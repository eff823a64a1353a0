//! The loop: plan, read the Nodes that are to change, store the ledger, and only then act.

use std::sync::Arc;
use std::time::Instant;

use futures::future::{OptionFuture, join_all};
use nodeward_api::{DrainLedger, Mode};
use nodeward_model::UnixTime;
use nodeward_model::policy::Rationale;
use nodeward_model::text::Text;
use nodeward_policies::{PolicyHandle, PolicySet, policy_versions};
use nodeward_runtime::blocked::Blocked;
use nodeward_runtime::debounce::Debounce;
use nodeward_runtime::duty_cycle::DutyCycle;
use nodeward_runtime::notices::about_node;
use nodeward_runtime::patcher::Patcher;
use nodeward_runtime::retry_queue::RetryQueue;
use nodeward_runtime::runner::Reconciler;
use nodeward_runtime::source::{Informers, Object, Source};
use nodeward_runtime::task::{blocking, send_if_changed};
use nodeward_runtime::{
    ApiError, Client, ConditionDetail, LedgerStore, NotSynced, Reporter, WriteError,
};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;
use tokio::sync::watch;
use tokio::time::sleep_until;

use super::abandoned::AbandonedSlots;
use super::apply::{self, Evict, Prepared};
use super::conditions::ConditionWrite;
use super::decide::Decider;
use super::failures::Failures;
use super::flags::Config;
use super::history::HistoryWriter;
use super::input::{ActiveStates, Objects, installed_since};
use super::lost_pauses::LostPauses;
use super::metrics;
use super::objects::RequestObject;
use super::pauses::QueryResults;
use super::planner::{
    self, ConfirmedEmpty, CordonIntent, Demand, DrainOrder, EmptyCheck, Memberships, NodeHealth,
    Phase, Plan, Repair, SlotId, TaintChange, View, Withdrawals,
};
use super::prometheus::QueryChannel;
use super::statuses::Statuses;
use super::stored::{read_ledger, write_ledger};
use super::words::slot_status;
use super::workload_watch::WorkloadWatch;
use super::{agents, events, status, stuck};
use crate::rollout_channels::{RolloutChannels, Rollouts};

/// What the reconciler is made from at the start of each term as leader.
pub struct Setup {
    pub config: Config,
    pub policies: PolicyHandle<DrainOrder>,
    pub health_policies: PolicyHandle<NodeHealth>,
    pub evictions: Counter,
    pub decision_durations: Histogram,
    pub channels: RolloutChannels,
    pub queries: QueryChannel,
}

/// The drain job's state during one term as leader.
pub struct DrainReconciler {
    setup: Arc<Setup>,
    client: Client,
    latest_policies: watch::Receiver<Result<PolicySet<DrainOrder>, NotSynced>>,
    latest_health_policies: watch::Receiver<Result<PolicySet<NodeHealth>, NotSynced>>,
    ledger: LedgerStore<DrainLedger>,
    /// The two parts of the next slot's id.
    ids: (Text, u64),
    /// The memberships of the last plan. They are restored if the ledger turns out to have been
    /// deleted.
    memberships: Memberships,
    /// The repairs of the last plan, for a job that only observes and so stores none.
    repairs: Vec<Repair>,
    /// The watch for abandoned slots. There is none while the job only observes.
    abandoned: Option<AbandonedSlots>,
    /// Workloads are watched only while a node is asked for or holds a slot, during a trial, and
    /// for a `node-health` policy that reads them.
    workloads: Option<WorkloadWatch>,
    active_states: ActiveStates,
    query_results: watch::Receiver<QueryResults>,
    lost_pauses: LostPauses,
    decider: Decider,
    confirmed_empty: ConfirmedEmpty,
    withdrawals: Withdrawals,
    node_writes: RetryQueue<CordonIntent, ()>,
    checks: RetryQueue<EmptyCheck, bool>,
    evictions: Patcher<Evict>,
    taints: Patcher<TaintChange>,
    rollouts: watch::Receiver<Rollouts>,
    conditions: Patcher<ConditionWrite>,
    history: HistoryWriter,
    /// For each hook, whether a new version of a policy is on trial, for which it must see the pods.
    has_trial: watch::Receiver<bool>,
    has_health_trial: watch::Receiver<bool>,
    statuses: Statuses,
    starting: Debounce,
    duty_cycle: DutyCycle,
}

impl Reconciler for DrainReconciler {
    type Setup = Setup;
    const CONDITION: &'static str = "Drain";

    async fn subscribe(informers: &Informers, setup: &Setup) {
        _ = Objects::read(informers, &setup.config, QueryResults::default()).await;
    }

    fn new(setup: Arc<Setup>, client: &Client, _: &Informers) -> Self {
        Self {
            client: client.clone(),
            latest_policies: setup.policies.policy_set.clone(),
            latest_health_policies: setup.health_policies.policy_set.clone(),
            ledger: LedgerStore::new(client, "the drain ledger"),
            ids: (format!("{:016x}", fastrand::u64(..)).into(), 0),
            memberships: Memberships::default(),
            abandoned: (setup.config.mode == Mode::Enforce).then(|| AbandonedSlots::start(client)),
            workloads: None,
            active_states: ActiveStates::default(),
            query_results: setup.queries.0.subscribe(),
            lost_pauses: LostPauses::default(),
            decider: Decider::default(),
            repairs: Vec::new(),
            confirmed_empty: ConfirmedEmpty::new(),
            withdrawals: Withdrawals::default(),
            node_writes: RetryQueue::default(),
            checks: RetryQueue::default(),
            evictions: Patcher::new(client, "evicting pods", setup.evictions.clone()),
            taints: Patcher::new(client, "tainting nodes", Counter::default()),
            rollouts: setup.channels.rollouts.subscribe(),
            conditions: Patcher::new(client, "setting conditions on nodes", Counter::default()),
            history: HistoryWriter::new(client),
            has_trial: setup.policies.has_trial.clone(),
            has_health_trial: setup.health_policies.has_trial.clone(),
            statuses: Statuses::default(),
            starting: Debounce::default(),
            duty_cycle: DutyCycle::default(),
            setup,
        }
    }

    async fn reconcile(
        &mut self,
        informers: &Informers,
        reporter: &mut Reporter,
    ) -> Result<Option<UnixTime>, Blocked> {
        self.node_writes.finished();
        let checked = self.checks.finished();
        self.note_checks(checked);
        let order_policies = self.latest_policies.borrow_and_update().clone();
        let health_policies = self.latest_health_policies.borrow_and_update().clone();
        let stored = self.load_ledger(informers).await?;
        let objects = Arc::new(self.read(informers).await?);
        let read_pods = self.decider.health.reads_pods();
        self.decider.use_policies(
            order_policies.map_err(Blocked::not_synced)?,
            health_policies.map_err(Blocked::not_synced)?,
        );

        let began = Instant::now();
        // A node that has not entered service is answered even if it is in no pool.
        let has_pools = !objects.pools.is_empty();
        let is_tried =
            *self.has_trial.borrow_and_update() | *self.has_health_trial.borrow_and_update();
        let is_wanted =
            objects.demands(&self.setup.config, &stored).any(|it| it.is_need() || has_pools)
                || (is_tried && has_pools);
        let is_busy = self.decider.has_demands || !stored.slots.is_empty();
        self.watch_workloads(is_wanted || read_pods || is_busy).await;
        let workloads = OptionFuture::from(self.workloads.as_mut().map(WorkloadWatch::read)).await;
        let (workloads, unlisted) = match workloads.transpose() {
            Ok(workloads) => (workloads, None),
            Err(waiting) => (None, Some(waiting)),
        };
        let is_starting = unlisted.is_some() || self.decider.is_starting();
        let mut view = objects.view(workloads, &stored, &self.setup.config);
        if let Some(watch) = &mut self.workloads {
            watch.keep(view.workloads.clone());
        }
        self.decider.pools.update(&view);
        let exempt = view.take_exempt_needs(|node| stored.slot(&node.uid).is_some());
        view.in_doubt = self.withdrawals.observe(&view, &stored, Instant::now());
        self.failures(&stored).add_to(&mut view);
        self.find_lost_requests(&objects, &stored, &mut view)
            .await
            .map_err(|error| self.failed(error))?;
        let plan = self.plan(objects.clone(), view, stored).await;
        let is_busy = self.decider.has_demands || !plan.ledger.slots.is_empty();
        self.watch_workloads(is_wanted || self.decider.health.reads_pods() || is_busy).await;
        let effort = began.elapsed();
        self.duty_cycle.spend(effort);
        self.setup.decision_durations.observe(effort.as_secs_f64());

        if self.ledger.is_taken() {
            self.carry_out(&plan).await?;
            self.history.write(&plan.ledger.ended, &objects.nodes, objects.now);
            send_if_changed(&self.setup.channels.drains, agents::for_rollouts(&plan));
        }
        let began = Instant::now();
        // A start would otherwise rewrite every status twice.
        if self.starting.should_report(!is_starting) {
            self.report(informers, reporter, &objects, &plan, &exempt, unlisted);
        }
        if let Some(watch) = &mut self.workloads {
            watch.spend(effort + began.elapsed());
        }
        let again_at = plan.again_at.filter(|at| self.ledger.is_taken() || *at > informers.now());
        Ok(again_at.into_iter().chain(objects.next_deadline()).min())
    }

    /// With no plan, a request may have been withdrawn unseen, so nothing more is evicted.
    fn suspend(&mut self) {
        self.evictions.send_only([]);
        self.taints.send_only([]);
        self.conditions.send_only([]);
        self.history.suspend();
        self.node_writes.due(&[]);
        self.checks.due(&[]);
        self.withdrawals.expire(Instant::now());
        self.starting.reset();
    }

    async fn rest(&mut self, _: bool) {
        self.duty_cycle.rest().await;
    }

    async fn changed(&mut self) {
        let quiet = self.withdrawals.quiet_at().map(|at| sleep_until(at.into()));
        tokio::select! {
            Some(()) = OptionFuture::from(quiet) => {}
            Some(()) = OptionFuture::from(self.workloads.as_mut().map(WorkloadWatch::changed)) => {}
            Some(()) = OptionFuture::from(self.abandoned.as_mut().map(AbandonedSlots::changed)) => {}
            () = self.ledger.changed() => {}
            Ok(()) = self.latest_policies.changed() => {}
            Ok(()) = self.latest_health_policies.changed() => {}
            () = self.history.changed() => {}
            _ = self.node_writes.next() => {}
            checked = self.checks.next() => self.note_checks(checked),
            () = self.evictions.failures_changed() => {}
            () = self.taints.failures_changed() => {}
            () = self.conditions.failures_changed() => {}
            () = self.starting.ended() => {}
            Ok(()) = self.rollouts.changed() => {}
            Ok(()) = self.query_results.changed() => {}
            Ok(()) = self.has_trial.changed() => {}
            Ok(()) = self.has_health_trial.changed() => {}
        }
    }
}

impl DrainReconciler {
    async fn read(&mut self, informers: &Informers) -> Result<Objects, Blocked> {
        let (config, results) =
            (&self.setup.config, self.query_results.borrow_and_update().clone());
        let objects =
            Objects::read_again(informers, config, results, &mut self.active_states).await;
        let objects = objects.map_err(Blocked::not_synced)?;
        let restored =
            self.lost_pauses.restore(&self.client, &objects.pauses, self.setup.config.mode).await;
        restored.map_err(|error| self.failed(error))??;
        Ok(objects)
    }

    /// Finds out whether the requests that a drained node has lost were withdrawn, or only went missing.
    async fn find_lost_requests(
        &self,
        objects: &Objects,
        stored: &planner::Ledger,
        view: &mut View,
    ) -> Result<(), ApiError> {
        if self.decider.pools.has_marked_node() && stored.has_withdrawn_slot(view) {
            view.requests_since = installed_since(&self.client, &RequestObject::all()).await?;
        }
        view.lost_to_tools = objects.tools.lost_nodes(Some(&self.client), view, stored).await?;
        Ok(())
    }

    fn failed(&mut self, error: ApiError) -> Blocked {
        self.ledger.failed(WriteError::Failed(error))
    }

    fn note_checks(&mut self, checked: impl IntoIterator<Item = (EmptyCheck, bool)>) {
        let empty = checked.into_iter().filter(|(_, is_empty)| *is_empty);
        self.confirmed_empty.extend(empty.map(|(check, _)| (check.slot, check.tokens)));
    }

    async fn watch_workloads(&mut self, is_needed: bool) {
        if !is_needed {
            self.workloads = None;
        } else if self.workloads.is_none() {
            self.workloads = Some(WorkloadWatch::start(&self.client).await);
        }
    }

    fn failures(&mut self, ledger: &planner::Ledger) -> Failures {
        Failures::new(self.evictions.failures(), &self.node_writes, &self.checks, ledger)
    }

    /// While the job only observes, the ledger is empty.
    async fn load_ledger(&mut self, informers: &Informers) -> Result<planner::Ledger, Blocked> {
        let (term, serial) = self.ids.clone();
        if self.setup.config.mode == Mode::Observe {
            return Ok(planner::Ledger {
                term,
                serial,
                repairs: self.repairs.clone(),
                ..planner::Ledger::default()
            });
        }
        let loaded = self.ledger.load(|| informers.relist(), read_ledger).await?;
        if loaded.is_newly_taken {
            self.confirmed_empty.clear();
        }
        let mut stored = loaded.contents;
        if stored.memberships == Memberships::default() {
            stored.memberships.clone_from(&self.memberships);
        }
        if let Some(planner::Ledger { repairs, overrides, ended, .. }) = loaded.deleted {
            (stored.repairs, stored.overrides, stored.ended) = (repairs, overrides, ended);
        }
        self.history.forget_written(&mut stored);
        if let Some(abandoned) = &mut self.abandoned {
            abandoned.mark(&mut stored);
        }
        Ok(planner::Ledger { term, serial, ..stored })
    }

    async fn plan(&mut self, objects: Arc<Objects>, view: View, stored: planner::Ledger) -> Plan {
        let (setup, confirmed_empty) = (self.setup.clone(), self.confirmed_empty.clone());
        let mut decider = std::mem::take(&mut self.decider);
        let planned = blocking(move || {
            (decider.plan(&setup, &objects, (view, stored), &confirmed_empty), decider)
        });
        let plan;
        (plan, self.decider) = planned.await;
        self.ids.1 = plan.ledger.serial;
        self.memberships.clone_from(&plan.ledger.memberships);
        self.repairs.clone_from(&plan.ledger.repairs);
        plan
    }

    /// The order matters: a controller that has lost the ledger must find that out *after* its read.
    async fn carry_out(&mut self, plan: &Plan) -> Result<(), Blocked> {
        let writes = self.read_nodes(plan).await;
        let saved = self.ledger.save(|spec| {
            write_ledger(&plan.ledger, spec);
            spec.confirmations = spec.confirmations.wrapping_add(i64::from(!writes.is_empty()));
        });
        saved.await?;
        for (node, Rationale { policy, version, reason }) in &plan.rationales {
            let [node, policy, version, reason] = [node, policy, version, reason].map(|it| &**it);
            tracing::info!(node, policy, version, reason, "granted a slot");
        }

        for (intent, write) in writes {
            self.node_writes.start(intent.clone(), write.send(self.client.clone(), intent));
        }
        for check in self.checks.due(&plan.checks) {
            self.checks.start(check.clone(), apply::confirm(self.client.clone(), check));
        }
        let is_evicting = |id: &SlotId| {
            plan.ledger.slots.iter().any(|slot| slot.id == *id && slot.phase == Phase::Evicting)
        };
        self.confirmed_empty.retain(|id, _| is_evicting(id));
        self.evictions.send_only(
            plan.evictions.iter().cloned().map(|(pod, seems_allowed)| Evict { pod, seems_allowed }),
        );
        self.taints.send_only(plan.taints.iter().cloned());
        self.conditions.send_only(plan.conditions.iter().cloned().map(ConditionWrite));
        Ok(())
    }

    async fn read_nodes(&mut self, plan: &Plan) -> Vec<(CordonIntent, Prepared)> {
        let due = self.node_writes.due(&plan.intents);
        let read = join_all(due.iter().map(|intent| apply::prepare(&self.client, intent))).await;
        let writes = due.into_iter().zip(read).filter_map(|(intent, read)| {
            let write = read.map_err(|error| self.node_writes.fail(&intent, error)).ok()??;
            Some((intent, write))
        });
        writes.collect()
    }

    fn report(
        &mut self,
        informers: &Informers,
        reporter: &mut Reporter,
        objects: &Objects,
        plan: &Plan,
        exempt: &[Demand],
        unlisted: Option<NotSynced>,
    ) {
        let failures = self.failures(&plan.ledger).errors;
        let slots = plan
            .ledger
            .slots
            .iter()
            .map(|slot| (&*slot.node, (slot, slot_status(slot, plan, &failures))));
        let slots = slots.collect();
        let stuck = stuck::find(objects, plan, &slots);

        let config = &self.setup.config;
        let rollouts = self.rollouts.borrow_and_update().clone();
        let mut amendments = if config.mode == Mode::Enforce {
            let tools = objects.tools.answers(config, &objects.nodes, plan, &slots, objects.now);
            [agents::answers(objects, plan, exempt), tools].concat()
        } else {
            Vec::new()
        };
        amendments.extend(self.statuses.amendments(
            objects,
            plan,
            &slots,
            &stuck,
            &rollouts,
            config.mode,
        ));
        reporter.amend(amendments);
        let taint_changes = plan.taints.iter().filter(|_| config.mode == Mode::Enforce);
        reporter.observe(
            (policy_versions(&self.decider.order_policies).into_iter())
                .chain(policy_versions(&self.decider.health_policies))
                .chain(informers.versions()),
            taint_changes.map(|it| &it.node.uid),
        );
        let mut refusals = self.taints.failures();
        refusals.extend(self.conditions.failures());
        let written = plan.taints.iter().map(|it| &it.node);
        let refused = written.chain(plan.conditions.iter().map(|it| &it.node)).filter_map(|node| {
            let error = refusals.remove(&node.uid)?;
            Some(about_node(&node.name, &node.uid, "RequestFailed", error.to_string()))
        });
        let (mut report, notices) =
            status::report(config, objects, plan, &slots, &stuck, refused.collect(), unlisted);
        let unrecorded =
            self.history.failure().map(|it| ConditionDetail::new("HistoryUnwritable", it));
        report.degraded = report.degraded.or(unrecorded);
        if config.mode == Mode::Enforce {
            reporter.announce(events::announcements(objects, plan));
        }
        reporter.notice(notices);
        reporter.report(report);
        reporter.show(metrics::gauges(plan, &stuck));
    }
}
