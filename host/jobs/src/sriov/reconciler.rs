//! The loop: plan, store the ledger, and only then tell any node.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use nodeward_api::{Mode, RolloutCounts, RolloutLedger, Section};
use nodeward_model::UnixTime;
use nodeward_model::node::TaintEffect;
use nodeward_runtime::blocked::Blocked;
use nodeward_runtime::brake::BrakeStore;
use nodeward_runtime::clock::{alarm, now};
use nodeward_runtime::debounce::Debounce;
use nodeward_runtime::duty_cycle::DutyCycle;
use nodeward_runtime::notices::about_node;
use nodeward_runtime::patcher::Patcher;
use nodeward_runtime::retry_queue::RetryQueue;
use nodeward_runtime::series::{Labels, Series};
use nodeward_runtime::task::{blocking, tell};
use nodeward_runtime::{Client, Finding, HealthCheck, Ledger, Notice, Reporter, WriteError};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::sleep;

use super::apply::Assign;
use super::dependents::Dependents;
use super::planner::{self, Drains, Revision, Rollout, Silences, UNCONFIGURED_TAINT, View};
use super::revisions::{self, Chore};
use super::stale_pods::StalePods;
use super::status::MAX_NODES;
use super::{Caches, Config, Objects, Summary, policies, read_ledger};
use crate::RolloutChannels;
use crate::drain::planner::Retaint;

/// What lasts from one term as leader to the next.
pub struct Job {
    pub config: Config,
    /// This process, as the ledger's holder.
    pub identity: String,
    pub caches: Caches,
    pub metrics: SriovMetrics,
    pub channels: RolloutChannels,
}

pub struct SriovMetrics(Family<Labels, Gauge>);

struct Loop<'a> {
    job: &'a mut Job,
    client: &'a Client,
    reporter: Reporter,
    /// None while observing, and until there is anything to roll out.
    ledger: Option<Ledger<RolloutLedger>>,
    /// The UID and the contents of the ledger as it was last stored, should someone delete it.
    last_stored: Option<(Option<String>, planner::Ledger)>,
    /// The revisions in use, so that one that is deleted can be made again.
    known: BTreeMap<String, Arc<Revision>>,
    drains: watch::Receiver<Drains>,
    chores: RetryQueue<Chore, ()>,
    specs: Patcher<Assign>,
    taints: Patcher<Retaint>,
    stale_pods: StalePods,
    brake: BrakeStore,
    dependents: Dependents,
    silences: Silences,
    gauges: Series,
    check: HealthCheck,
    blocked: Debounce,
    pace: DutyCycle,
}

impl SriovMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let nodes = Family::default();
        registry.register(
            "sriov_nodes",
            "Nodes with an agent that are updated, updating, waiting or failed",
            nodes.clone(),
        );
        Self(nodes)
    }
}

impl Job {
    /// Does the job for as long as it is polled. Dropping it stops every request.
    pub async fn run(&mut self, client: &Client, reporter: Reporter) {
        let work = Loop {
            specs: Patcher::new(client, "writing NodeStates", Counter::default()),
            taints: Patcher::new(client, "untainting configured nodes", Counter::default()),
            gauges: Series::new(&self.metrics.0),
            check: client.health().check("the rollout ledger"),
            drains: self.channels.drains.subscribe(),
            brake: BrakeStore::new(client, planner::JOB, self.config.mode == Mode::Enforce),
            dependents: Dependents::new(),
            job: self,
            client,
            reporter,
            ledger: None,
            last_stored: None,
            silences: Silences::default(),
            known: BTreeMap::new(),
            chores: RetryQueue::new(),
            stale_pods: StalePods::new(),
            blocked: Debounce::default(),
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
                    self.specs.send_only([]);
                    self.chores.due(&[]);
                    self.stale_pods.stand_down();
                    self.dependents.stand_down();
                    if let Some(delay) =
                        blocked.report(Section::SameSriov, &mut self.blocked, &self.reporter)
                    {
                        sleep(delay).await;
                        continue;
                    }
                    None
                }
            };
            self.pace.rest().await;
            tokio::select! {
                () = self.job.caches.changed() => {}
                Ok(()) = self.drains.changed() => {}
                _ = self.chores.next() => {}
                () = self.specs.failures_changed() => {}
                () = self.taints.failures_changed() => {}
                () = self.stale_pods.changed() => {}
                () = self.brake.changed() => {}
                () = self.dependents.changed() => {}
                () = self.blocked.ended() => {}
                () = alarm(again_at) => {}
            }
        }
    }

    /// Returns when to plan again, should nothing change.
    async fn pass(&mut self) -> Result<Option<UnixTime>, Blocked> {
        let drains = self.drains.borrow_and_update().clone();
        let approvals = self.brake.load().await;
        let (objects, approvals) = (self.objects().await?, approvals?);
        self.brake.track_kind(&policies(&self.job.config), objects.present_policies()).await?;
        self.dependents.tell(&mut self.brake.brake);
        let (stored, began) = (self.stored()?, Instant::now());
        let view = objects.view(&self.job.config, &stored, self.known.clone(), drains, approvals);
        let mut brake = std::mem::take(&mut self.brake.brake);
        let planned =
            blocking(move || (planner::rollout(&view, &stored, &mut brake, now()), view, brake));
        let (rollout, view, brake) = planned.await;
        self.brake.brake = brake;
        self.pace.spend(began.elapsed());
        self.brake.save().await?;
        self.dependents.search(self.client, &rollout.holds, &view);
        if self.ledger.is_some() {
            self.carry_out(&objects, &view, &rollout).await?;
        }
        let (stale, ends_at) = self.stale_pods.notices(self.client, &view, now());
        let overdue_at = self.silences.update(&view, now());
        self.report(&objects, &view, &rollout, stale);
        let again_at = rollout.again_at.filter(|_| self.ledger.is_some());
        Ok([again_at, ends_at, overdue_at].into_iter().flatten().min())
    }

    /// What the ledger says. One that was deleted, or replaced from a backup, gets its contents back.
    fn stored(&mut self) -> Result<planner::Ledger, Blocked> {
        let Some(object) = self.ledger.as_ref().map(Ledger::stored) else {
            return Ok(planner::Ledger::default());
        };
        match &self.last_stored {
            Some((uid, contents)) if *uid != object.metadata.uid => Ok(contents.clone()),
            _ => read_ledger(&object.spec).map_err(|message| {
                self.ledger = None;
                Blocked::by_unreadable_ledger(message, &mut self.check)
            }),
        }
    }

    /// Takes the ledger first, unless it is not needed.
    async fn objects(&mut self) -> Result<Objects, Blocked> {
        let uid = self.ledger.as_ref().and_then(|ledger| ledger.stored().metadata.uid.as_ref());
        if self.job.caches.has_lost_ledger(uid) {
            self.ledger = None;
        }
        loop {
            let objects = self.job.caches.objects().map_err(Blocked::not_synced)?;
            if self.job.config.mode == Mode::Observe
                || self.ledger.is_some()
                || (objects.states.is_empty() && self.last_stored.is_none())
            {
                return Ok(objects);
            }
            let taken =
                Ledger::take(self.client, &self.job.identity, &self.job.caches.fleet.states).await;
            self.ledger = Some(taken.map_err(|error| self.ledger_failed(error))?);
            self.job.caches.relist();
            if !self.job.config.has_drains {
                // Otherwise the drain job does this, as it takes its own ledger.
                self.job.caches.fleet.nodes.relist();
                self.job.caches.fleet.pools.relist();
            }
            self.check.show(None);
        }
    }

    async fn carry_out(
        &mut self,
        objects: &Objects,
        view: &View,
        rollout: &Rollout,
    ) -> Result<(), Blocked> {
        if let (Some(ledger), serde_json::Value::Object(rollouts)) =
            (&mut self.ledger, serde_json::json!(rollout.ledger))
        {
            let uid = ledger.stored().metadata.uid.clone();
            ledger
                .update(|spec| spec.rollouts = rollouts)
                .await
                .map_err(|error| self.ledger_failed(error))?;
            self.last_stored = Some((uid, rollout.ledger.clone()));
            self.check.succeeded();
        }

        let in_use = revisions::in_use(view, &rollout.ledger);
        self.known = view.revisions.clone();
        self.known.retain(|name, _| in_use.contains(name));
        for chore in self.chores.due(&revisions::chores(objects, view, &in_use)) {
            self.chores.start(
                chore.clone(),
                chore.send(self.client.clone(), self.job.config.namespace.clone()),
            );
        }
        self.specs.send_only(rollout.nodes.iter().filter_map(|outcome| {
            let place =
                objects.states.binary_search_by(|it| it.state.name.cmp(&outcome.node.name)).ok()?;
            Some(Assign {
                desired: outcome.desired.clone()?,
                object: objects.states[place].clone(),
            })
        }));
        let configured = rollout.nodes.iter().filter(|outcome| outcome.loses_taint);
        self.taints.send_only(configured.map(|it| Retaint {
            node: it.node.clone(),
            key: UNCONFIGURED_TAINT,
            effect: TaintEffect::NoSchedule,
        }));
        Ok(())
    }

    fn report(&mut self, objects: &Objects, view: &View, rollout: &Rollout, stale: Vec<Notice>) {
        let config = &self.job.config;
        let mut summary = Summary::new(config, objects, view, rollout);
        summary.remarks.extend(stale);
        summary.faults.extend(self.silences.overdue(view, now()).take(MAX_NODES).map(|node| {
            let message = "its agent has not reported on its NodeState for two minutes; \
                it may be down, or its writes may be refused: see its log";
            about_node(&node.name, &node.uid, "AgentSilent", message.into())
        }));
        let failures = [self.specs.failures(), self.taints.failures()];
        for outcome in rollout.nodes.iter().filter(|_| failures.iter().any(|all| !all.is_empty())) {
            let (node, state) = (
                &outcome.node,
                objects.states.iter().find(|it| it.state.name == outcome.node.name),
            );
            let error =
                state.and_then(|it| failures[0].get(&it.uid)).or(failures[1].get(&node.uid));
            summary.faults.extend(error.map(|error| {
                about_node(&node.name, &node.uid, "RequestFailed", error.to_string())
            }));
        }

        let RolloutCounts { updated, updating, waiting, failed, .. } = summary.counts;
        let counts = [
            ("updated", updated),
            ("updating", updating),
            ("waiting", waiting),
            ("failed", failed),
        ];
        self.gauges
            .replace(counts.map(|(state, count)| (vec![("state", state.into())], count)).into());
        tell(&self.job.channels.rollouts, Some(std::mem::take(&mut summary.pools)));
        let (mut report, notices) = summary.into_report(config, objects, view);
        let unstored =
            self.chores.failures().next().map(|(_, error)| Finding::new("RequestFailed", error));
        report.degraded = report.degraded.or(unstored);
        let inputs = [self.job.caches.policies.version(), self.job.caches.fleet.pools.version()];
        let told = rollout.nodes.iter().filter(|it| it.desired.is_some() && self.ledger.is_some());
        self.reporter.observe(inputs.into_iter().flatten(), told.map(|it| &it.node.uid));
        self.reporter.notice(notices);
        self.reporter.report(report);
    }

    fn ledger_failed(&mut self, error: WriteError) -> Blocked {
        self.ledger.take_if(|_| matches!(error, WriteError::Lost(_)));
        Blocked::by_ledger(&error, &mut self.check)
    }
}
