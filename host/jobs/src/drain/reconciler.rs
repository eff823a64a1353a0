//! The loop: plan, read the Nodes that are to change, store the ledger, and only then act.

use std::sync::Arc;
use std::time::Instant;

use futures::future::{OptionFuture, join_all};
use nodeward_api::{DrainLedger, Mode, Section};
use nodeward_model::UnixTime;
use nodeward_model::text::Text;
use nodeward_policies::{PolicyHandle, PolicySet, PolicyState, policy_versions};
use nodeward_runtime::blocked::Blocked;
use nodeward_runtime::clock::{alarm, now};
use nodeward_runtime::debounce::Debounce;
use nodeward_runtime::duty_cycle::DutyCycle;
use nodeward_runtime::notices::about_node;
use nodeward_runtime::patcher::Patcher;
use nodeward_runtime::retry_queue::RetryQueue;
use nodeward_runtime::task::{blocking, tell};
use nodeward_runtime::{Client, HealthCheck, Ledger, NotSynced, Reporter, WriteError};
use prometheus_client::metrics::counter::Counter;
use tokio::sync::watch;
use tokio::time::{sleep, sleep_until};

use super::abandoned::AbandonedSlots;
use super::apply::{self, Evict, Prepared};
use super::failures::Failures;
use super::metrics::Gauges;
use super::penalties::{Penalised, Penalties};
use super::planner::{
    self, Check, ClusterSnapshot, Demand, DrainOrder, Emptied, Intent, Memberships, Phase, Plan,
    Retaint, SlotId, View, Withdrawals,
};
use super::statuses::Statuses;
use super::stored::{read_ledger, write_ledger};
use super::workloads::WorkloadCaches;
use super::{
    Caches, Config, DrainMetrics, Objects, agents, find_policy, requests_since, slot_status,
    status, stuck, without_shadows,
};
use crate::RolloutChannels;
use crate::rollout_channels::Rollouts;

/// What lasts from one term as leader to the next.
pub struct Job {
    pub config: Config,
    /// This process, as the ledger's holder.
    pub identity: String,
    pub caches: Caches,
    pub policies: PolicyHandle<DrainOrder>,
    pub metrics: DrainMetrics,
    pub channels: RolloutChannels,
}

struct Loop<'a> {
    job: &'a mut Job,
    client: &'a Client,
    reporter: Reporter,
    ledger: Option<Ledger<DrainLedger>>,
    /// The two parts of the next slot's id.
    ids: (Text, u64),
    /// Those of the last plan, for when the ledger turns out to have been deleted.
    memberships: Memberships,
    /// None while observing.
    abandoned: Option<AbandonedSlots>,
    workloads: Option<WorkloadCaches>,
    emptied: Emptied,
    withdrawals: Withdrawals,
    node_writes: RetryQueue<Intent, ()>,
    checks: RetryQueue<Check, bool>,
    evictions: Patcher<Evict>,
    taints: Patcher<Retaint>,
    rollouts: watch::Receiver<Rollouts>,
    penalties: Penalties,
    /// That of the last plan.
    policy_set: PolicySet<DrainOrder>,
    statuses: Statuses,
    gauges: Gauges,
    check: HealthCheck,
    blocked: Debounce,
    starting: Debounce,
    pace: DutyCycle,
}

impl Job {
    /// Does the job for as long as it is polled. Dropping it stops every request.
    pub async fn run(&mut self, client: &Client, reporter: Reporter) {
        let work = Loop {
            evictions: Patcher::new(client, "evicting pods", self.metrics.evictions.clone()),
            taints: Patcher::new(client, "tainting nodes", Counter::default()),
            rollouts: self.channels.rollouts.subscribe(),
            gauges: self.metrics.gauges(),
            check: client.health().check("the drain ledger"),
            abandoned: (self.config.mode == Mode::Enforce).then(|| AbandonedSlots::start(client)),
            memberships: Memberships::default(),
            job: self,
            client,
            reporter,
            ledger: None,
            ids: (format!("{:016x}", fastrand::u64(..)).into(), 0),
            workloads: None,
            emptied: Emptied::new(),
            withdrawals: Withdrawals::default(),
            node_writes: RetryQueue::new(),
            checks: RetryQueue::new(),
            penalties: Penalties::default(),
            policy_set: PolicySet::new(),
            statuses: Statuses::default(),
            blocked: Debounce::default(),
            starting: Debounce::default(),
            pace: DutyCycle::default(),
        };
        work.run().await;
    }
}

impl Loop<'_> {
    async fn run(mut self) {
        loop {
            let again_at = match self.pass().await {
                Ok(again_at) => {
                    self.blocked.reset();
                    again_at
                }
                Err(blocked) => {
                    self.stand_down();
                    if let Some(delay) =
                        blocked.report(Section::SameDrain, &mut self.blocked, &self.reporter)
                    {
                        sleep(delay).await;
                        continue;
                    }
                    None
                }
            };
            self.pace.rest().await;
            self.wait(again_at).await;
        }
    }

    async fn wait(&mut self, until: Option<UnixTime>) {
        let quiet = self.withdrawals.quiet_at().map(|at| sleep_until(at.into()));
        tokio::select! {
            Some(()) = OptionFuture::from(quiet) => {}
            () = self.job.caches.changed() => {}
            Some(()) = OptionFuture::from(self.workloads.as_mut().map(WorkloadCaches::changed)) => {}
            Some(()) = OptionFuture::from(self.abandoned.as_mut().map(AbandonedSlots::changed)) => {}
            Ok(()) = self.job.policies.policy_set.changed() => {}
            _ = self.node_writes.next() => {}
            checked = self.checks.next() => if let Some((Check { slot, tokens, .. }, true)) = checked {
                self.emptied.insert(slot, tokens);
            },
            () = self.evictions.failures_changed() => {}
            () = self.taints.failures_changed() => {}
            () = self.blocked.ended() => {}
            () = self.starting.ended() => {}
            Ok(()) = self.rollouts.changed() => {}
            () = alarm(until) => {}
        }
    }

    /// With no plan, a request may have been withdrawn unseen, so nothing more is evicted.
    fn stand_down(&mut self) {
        self.evictions.send_only([]);
        self.taints.send_only([]);
        self.node_writes.due(&[]);
        self.checks.due(&[]);
        self.withdrawals.expire(Instant::now());
        self.starting.reset();
        self.workloads.iter_mut().for_each(|caches| _ = caches.workloads());
    }

    /// Returns when to plan again, should nothing change.
    async fn pass(&mut self) -> Result<Option<UnixTime>, Blocked> {
        let policy_set = self.job.policies.policy_set.borrow_and_update().clone();
        let stored = self.take_ledger().await?;
        let objects = self.job.caches.objects().map_err(Blocked::not_synced)?;
        let policy_set = policy_set.map_err(Blocked::not_synced)?;

        self.penalties.forgive_new(&self.policy_set, &policy_set);
        self.policy_set.clone_from(&policy_set);

        let began = Instant::now();
        // A node that has not entered service is answered even if it is in no pool.
        let is_wanted =
            objects.demands().any(|demand| demand.is_need() || !objects.pools.is_empty());
        self.watch_workloads(is_wanted || !stored.slots.is_empty());
        let (workloads, unlisted) = match self.workloads.as_mut().map(WorkloadCaches::workloads) {
            Some(Err(waiting)) => (None, Some(waiting)),
            workloads => (workloads.and_then(Result::ok), None),
        };
        let is_starting = unlisted.is_some()
            || policy_set.values().any(|each| matches!(each, PolicyState::Starting));
        let mut view = objects.view(workloads, self.job.config.own_node.as_deref());
        let waved = view.wave_through(|node| stored.slot(&node.uid).is_some());
        view.in_doubt = self.withdrawals.observe(&view, &stored, Instant::now());
        self.failures(&stored).add_to(&mut view);
        if stored.has_withdrawn_slot(&view) {
            view.requests_since = requests_since(self.client)
                .await
                .map_err(|error| Blocked::by_ledger(&WriteError::Failed(error), &mut self.check))?;
        }
        let view = Arc::new(view);
        self.job
            .policies
            .set_named(view.pools.iter().flat_map(|pool| &pool.policies).cloned().collect());
        self.job.policies.set_snapshot(ClusterSnapshot {
            view: view.clone(),
            ledger: stored.clone(),
            now: now(),
        });
        let plan = self.plan(without_shadows(view, &policy_set), stored, policy_set).await;
        self.watch_workloads(is_wanted || !plan.ledger.slots.is_empty());
        let effort = began.elapsed();
        self.pace.spend(effort);
        self.job.metrics.decisions.observe(effort.as_secs_f64());

        if self.ledger.is_some() {
            self.carry_out(&plan).await?;
            tell(&self.job.channels.drains, agents::for_rollouts(&plan));
        }
        // A start would otherwise rewrite every status twice.
        if self.starting.should_report(!is_starting) {
            self.report(&objects, &plan, &waved, unlisted);
        }
        Ok(plan.again_at.filter(|at| self.ledger.is_some() || *at > now()))
    }

    fn watch_workloads(&mut self, is_needed: bool) {
        if !is_needed {
            self.workloads = None;
        } else if self.workloads.is_none() {
            self.workloads = Some(WorkloadCaches::start(self.client));
        }
    }

    fn failures(&mut self, ledger: &planner::Ledger) -> Failures {
        Failures::new(self.evictions.failures(), &self.node_writes, &self.checks, ledger)
    }

    /// While observing, it is empty.
    async fn take_ledger(&mut self) -> Result<planner::Ledger, Blocked> {
        if self.job.config.mode == Mode::Enforce && self.ledger.is_none() {
            let taken =
                Ledger::take(self.client, &self.job.identity, &self.job.caches.fleet.nodes).await;
            self.ledger = Some(taken.map_err(|error| self.ledger_failed(error))?);
            self.job.caches.relist();
            self.emptied.clear();
            self.check.show(None);
        }
        let (term, serial) = self.ids.clone();
        let Some(ledger) = &self.ledger else {
            return Ok(planner::Ledger { term, serial, ..planner::Ledger::default() });
        };
        let mut stored = read_ledger(&ledger.stored().spec).map_err(|message| {
            self.ledger = None;
            Blocked::by_unreadable_ledger(message, &mut self.check)
        })?;
        if stored.memberships == Memberships::default() {
            stored.memberships.clone_from(&self.memberships);
        }
        if let Some(abandoned) = &mut self.abandoned {
            abandoned.mark(&mut stored);
        }
        Ok(planner::Ledger { term, serial, ..stored })
    }

    async fn plan(
        &mut self,
        view: Arc<View>,
        stored: planner::Ledger,
        policy_set: PolicySet<DrainOrder>,
    ) -> Plan {
        let (emptied, metrics) = (self.emptied.clone(), self.job.policies.metrics.clone());
        let penalties = self.penalties.clone();
        let plan = blocking(move || {
            let mut policies = |name: &str| {
                find_policy(&policy_set, name, |batch| {
                    Penalised(metrics.timed(batch), penalties.clone())
                })
            };
            planner::plan(&view, &stored, &emptied, &mut policies, now())
        });
        let plan = plan.await;
        self.ids.1 = plan.ledger.serial;
        self.memberships.clone_from(&plan.ledger.memberships);
        plan
    }

    /// The order matters: a controller that has lost the ledger must find that out *after* its read.
    async fn carry_out(&mut self, plan: &Plan) -> Result<(), Blocked> {
        let writes = self.read_nodes(plan).await;
        if let Some(ledger) = &mut self.ledger {
            let stored = ledger.update(|spec| {
                write_ledger(&plan.ledger, spec);
                spec.confirmations = spec.confirmations.wrapping_add(i64::from(!writes.is_empty()));
            });
            stored.await.map_err(|error| self.ledger_failed(error))?;
            self.check.succeeded();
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
        self.emptied.retain(|id, _| is_evicting(id));
        self.evictions.send_only(
            plan.evictions.iter().cloned().map(|(pod, seems_allowed)| Evict { pod, seems_allowed }),
        );
        self.taints.send_only(plan.taints.iter().cloned());
        Ok(())
    }

    async fn read_nodes(&mut self, plan: &Plan) -> Vec<(Intent, Prepared)> {
        let due = self.node_writes.due(&plan.intents);
        let read = join_all(due.iter().map(|intent| apply::prepare(self.client, intent))).await;
        let writes = due.into_iter().zip(read).filter_map(|(intent, read)| {
            let write = read.map_err(|error| self.node_writes.fail(&intent, error)).ok()??;
            Some((intent, write))
        });
        writes.collect()
    }

    fn report(
        &mut self,
        objects: &Objects,
        plan: &Plan,
        waved: &[Demand],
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

        let config = &self.job.config;
        let rollouts = self.rollouts.borrow_and_update().clone();
        let mut amendments = if config.mode == Mode::Enforce {
            agents::answers(objects, plan, waved)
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
        self.reporter.amend(amendments);
        let pools = self.job.caches.fleet.pools.version();
        let retaints = plan.taints.iter().filter(|_| config.mode == Mode::Enforce);
        self.reporter.observe(
            policy_versions(&self.policy_set).into_iter().chain(pools),
            retaints.map(|it| &it.node.uid),
        );
        let refusals = self.taints.failures();
        let refused = plan.taints.iter().filter_map(|Retaint { node, .. }| {
            Some(about_node(
                &node.name,
                &node.uid,
                "RequestFailed",
                refusals.get(&node.uid)?.to_string(),
            ))
        });
        let (report, notices) =
            status::report(config, objects, plan, &slots, &stuck, refused.collect(), unlisted);
        self.reporter.notice(notices);
        self.reporter.report(report);
        self.gauges.show(plan, &stuck);
    }

    fn ledger_failed(&mut self, error: WriteError) -> Blocked {
        self.ledger.take_if(|_| matches!(error, WriteError::Lost(_)));
        Blocked::by_ledger(&error, &mut self.check)
    }
}
