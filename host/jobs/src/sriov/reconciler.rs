//! The loop: plan, store the ledger, and only then tell any node.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use nodeward_api::{Mode, RolloutLedger};
use nodeward_model::UnixTime;
use nodeward_model::node::{Node, TaintEffect};
use nodeward_runtime::blocked::Blocked;
use nodeward_runtime::brake::BrakeStore;
use nodeward_runtime::duty_cycle::DutyCycle;
use nodeward_runtime::notices::about_node;
use nodeward_runtime::patcher::Patcher;
use nodeward_runtime::retry_queue::RetryQueue;
use nodeward_runtime::runner::Reconciler;
use nodeward_runtime::source::{Informers, Object};
use nodeward_runtime::task::{blocking, send_if_changed};
use nodeward_runtime::{
    Client, ConditionDetail, LedgerStore, Loaded, Notice, Reporter, WriteError,
};
use prometheus_client::metrics::counter::Counter;
use tokio::sync::watch;

use super::apply::SpecWrite;
use super::dependents::{self, Dependents, Search};
use super::flags::Config;
use super::input::{Objects, policies, read_ledger};
use super::metrics;
use super::networks::{NetworkWriter, Networks};
use super::objects::StateObject;
use super::planner::{self, Drains, Revision, Rollout, RolloutIndex, SilentAgents, View};
use super::revisions::{self, RevisionWrite};
use super::stale_pods::{self, StalePods};
use super::status::{MAX_NODES, Summary};
use crate::drain::lost_pauses::LostPauses;
use crate::drain::objects::PoolObject;
use crate::drain::pauses::{PauseObject, QueryResults};
use crate::drain::planner::{TaintChange, UNCONFIGURED_TAINT};
use crate::drain::prometheus::QueryChannel;
use crate::rollout_channels::RolloutChannels;

/// What the reconciler is made from at the start of each term as leader.
pub struct Setup {
    pub config: Config,
    pub channels: RolloutChannels,
    pub queries: QueryChannel,
}

/// The SR-IOV job's state during one term as leader.
pub struct SriovReconciler {
    setup: Arc<Setup>,
    client: Client,
    ledger: LedgerStore<RolloutLedger>,
    /// Whether to take the ledger. It is false while the job only observes, and until some node has
    /// an agent.
    needs_ledger: bool,
    /// The revisions in use, so that one that is deleted can be made again.
    known: BTreeMap<String, Arc<Revision>>,
    index: RolloutIndex<StateObject>,
    drains: watch::Receiver<Drains>,
    query_results: watch::Receiver<QueryResults>,
    lost_pauses: LostPauses,
    revision_writes: RetryQueue<RevisionWrite, ()>,
    specs: Patcher<SpecWrite>,
    taints: Patcher<TaintChange>,
    stale_pods: StalePods,
    networks: NetworkWriter,
    brake: BrakeStore,
    dependents: Dependents,
    silent_agents: SilentAgents,
    duty_cycle: DutyCycle,
}

impl Reconciler for SriovReconciler {
    type Setup = Setup;
    const CONDITION: &'static str = "Sriov";

    async fn subscribe(informers: &Informers, setup: &Setup) {
        _ = Objects::read(informers, &setup.config, QueryResults::default()).await;
        _ = Networks::read(informers, &setup.config).await;
    }

    fn new(setup: Arc<Setup>, client: &Client, _: &Informers) -> Self {
        Self {
            client: client.clone(),
            ledger: LedgerStore::new(client, "the rollout ledger"),
            needs_ledger: false,
            known: BTreeMap::new(),
            index: RolloutIndex::default(),
            drains: setup.channels.drains.subscribe(),
            query_results: setup.queries.0.subscribe(),
            lost_pauses: LostPauses::default(),
            revision_writes: RetryQueue::default(),
            specs: Patcher::new(client, "writing NodeStates", Counter::default()),
            taints: Patcher::new(client, "untainting configured nodes", Counter::default()),
            stale_pods: StalePods::default(),
            networks: NetworkWriter::default(),
            brake: BrakeStore::new(client, planner::JOB, setup.config.mode == Mode::Enforce),
            dependents: Dependents::default(),
            silent_agents: SilentAgents::default(),
            duty_cycle: DutyCycle::default(),
            setup,
        }
    }

    async fn reconcile(
        &mut self,
        informers: &Informers,
        reporter: &mut Reporter,
    ) -> Result<Option<UnixTime>, Blocked> {
        let drains = self.drains.borrow_and_update().clone();
        let approvals = self.brake.load().await;
        let ((stored, objects), approvals) = (self.read(informers).await?, approvals?);
        let restored =
            self.lost_pauses.restore(&self.client, &objects.pauses, self.setup.config.mode).await;
        restored.map_err(|error| self.ledger.failed(WriteError::Failed(error)))??;
        self.brake.track_kind(&policies(&self.setup.config), objects.present_policies()).await?;
        dependents::add_to(&mut self.brake.brake, &self.dependents);
        let (now, began) = (objects.now, Instant::now());
        let mut view = objects.view_without_nodes(
            &self.setup.config,
            &stored,
            self.known.clone(),
            drains,
            approvals,
        );
        let mut brake = std::mem::take(&mut self.brake.brake);
        let mut index = std::mem::take(&mut self.index);
        let planned = blocking(move || {
            let Objects { nodes, states, .. } = &objects;
            let rollout = index.rollout(&mut view, nodes, states, &stored, &mut brake, now);
            (rollout, view, objects, brake, index)
        });
        let (rollout, view, objects, brake, index) = planned.await;
        (self.brake.brake, self.index) = (brake, index);
        self.duty_cycle.spend(began.elapsed());
        self.brake.save().await?;
        let searches = rollout.holds.iter().map(|hold| Search::new(hold, &view));
        self.dependents.want(searches.collect(), |search| search.run(self.client.clone()));
        if self.ledger.is_taken() {
            self.carry_out(&objects, &view, &rollout).await?;
        }
        let of_networks = self.reconcile_networks(informers, &objects).await?;
        let (stale, ends_at) = stale_pods::notices(&mut self.stale_pods, &self.client, &view, now);
        let overdue_at = self.silent_agents.update(&view, now);
        self.report(informers, reporter, &objects, &view, &rollout, [stale, of_networks].concat());
        let again_at = rollout.again_at.filter(|_| self.ledger.is_taken());
        Ok([again_at, ends_at, overdue_at]
            .into_iter()
            .flatten()
            .chain(objects.pauses.deadlines())
            .min())
    }

    fn suspend(&mut self) {
        self.specs.send_only([]);
        self.revision_writes.due(&[]);
        self.networks.writes.due(&[]);
        self.stale_pods.suspend();
        self.dependents.suspend();
    }

    async fn rest(&mut self, _: bool) {
        self.duty_cycle.rest().await;
    }

    async fn changed(&mut self) {
        tokio::select! {
            () = self.ledger.changed() => {}
            Ok(()) = self.drains.changed() => {}
            Ok(()) = self.query_results.changed() => {}
            _ = self.revision_writes.next() => {}
            () = self.specs.failures_changed() => {}
            () = self.taints.failures_changed() => {}
            _ = self.networks.writes.next() => {}
            () = self.stale_pods.changed() => {}
            () = self.brake.changed() => {}
            () = self.dependents.changed() => {}
        }
    }
}

impl SriovReconciler {
    /// Takes the ledger if it is needed, and then reads the objects. A ledger that was deleted, or
    /// replaced from a backup, gets its contents back.
    async fn read(&mut self, informers: &Informers) -> Result<(planner::Ledger, Objects), Blocked> {
        let config = &self.setup.config;
        let results = self.query_results.borrow_and_update().clone();
        if !self.needs_ledger {
            let objects = Objects::read(informers, config, results.clone())
                .await
                .map_err(Blocked::not_synced)?;
            if config.mode == Mode::Observe || objects.states.is_empty() {
                return Ok((planner::Ledger::default(), objects));
            }
            self.needs_ledger = true;
        }
        // The drain job has relisted these as it took its own ledger. A second list of the Nodes
        // would hold up every job.
        let shared = if config.has_drains {
            vec![Node::all(), PoolObject::all(), PauseObject::all()]
        } else {
            Vec::new()
        };
        let relist = || informers.relist_except(&shared);
        let Loaded { contents, deleted, .. } = self.ledger.load(relist, read_ledger).await?;
        let objects =
            Objects::read(informers, config, results.clone()).await.map_err(Blocked::not_synced)?;
        Ok((deleted.unwrap_or(contents), objects))
    }

    /// VFs do not depend on the definitions, so a rollout goes on while those cannot be listed.
    async fn reconcile_networks(
        &mut self,
        informers: &Informers,
        objects: &Objects,
    ) -> Result<Vec<Notice>, Blocked> {
        let config = &self.setup.config;
        match Networks::read(informers, config).await {
            Ok(all) if config.mode == Mode::Enforce => {
                let notices = self.networks.reconcile(&self.client, config, objects, &all).await;
                notices.map_err(|error| self.ledger.failed(WriteError::Failed(error)))
            }
            Ok(all) => Ok(all.plan(config, objects, &Default::default()).1),
            Err(_) => {
                self.networks.writes.due(&[]);
                Ok(Vec::new())
            }
        }
    }

    async fn carry_out(
        &mut self,
        objects: &Objects,
        view: &View,
        rollout: &Rollout,
    ) -> Result<(), Blocked> {
        if let serde_json::Value::Object(rollouts) = serde_json::json!(rollout.ledger) {
            self.ledger.save(|spec| spec.rollouts = rollouts).await?;
        }

        let in_use = revisions::in_use(view, &rollout.ledger);
        self.known = view.revisions.clone();
        self.known.retain(|name, _| in_use.contains(name));
        for write in self.revision_writes.due(&revisions::revision_writes(objects, view, &in_use)) {
            self.revision_writes.start(
                write.clone(),
                write.send(self.client.clone(), self.setup.config.namespace.clone()),
            );
        }
        self.specs.send_only(rollout.nodes.iter().filter_map(|outcome| {
            let (desired, object) =
                (outcome.desired.clone()?, objects.state_of(&outcome.node.name)?);
            Some(SpecWrite { desired, object: object.clone() })
        }));
        let configured = rollout.nodes.iter().filter(|outcome| outcome.loses_taint);
        self.taints.send_only(configured.map(|it| TaintChange {
            node: it.node.clone(),
            key: UNCONFIGURED_TAINT,
            effect: TaintEffect::NoSchedule,
        }));
        Ok(())
    }

    fn report(
        &mut self,
        informers: &Informers,
        reporter: &mut Reporter,
        objects: &Objects,
        view: &View,
        rollout: &Rollout,
        remarks: Vec<Notice>,
    ) {
        let config = &self.setup.config;
        let mut summary =
            Summary::new(config.mode, config.has_drains, objects.written_policies(), view, rollout);
        // A mistake in a tenant's own network must not make the job Degraded.
        let is_fault = |it: &Notice| {
            ["Invalid", "RequestFailed"].contains(&&*it.reason)
                && it.object.namespace.as_ref() == Some(&config.policy_namespace)
        };
        let (faults, remarks): (Vec<_>, Vec<_>) = remarks.into_iter().partition(is_fault);
        summary.faults.extend(faults);
        summary.remarks.extend(remarks);
        summary.faults.extend(self.silent_agents.overdue(view, objects.now).take(MAX_NODES).map(
            |node| {
                let message = "its agent has not reported on its NodeState for two minutes; \
                it may be down, or its writes may be refused: see its log";
                about_node(&node.name, &node.uid, "AgentSilent", message.into())
            },
        ));
        let failures = [self.specs.failures(), self.taints.failures()];
        for outcome in rollout.nodes.iter().filter(|_| failures.iter().any(|all| !all.is_empty())) {
            let (node, state) = (&outcome.node, objects.state_of(&outcome.node.name));
            let error =
                state.and_then(|it| failures[0].get(&it.uid)).or(failures[1].get(&node.uid));
            summary.faults.extend(error.map(|error| {
                about_node(&node.name, &node.uid, "RequestFailed", error.to_string())
            }));
        }

        reporter.show(metrics::gauges(summary.counts));
        self.brake.log_holds(&summary.holds, |_| None);
        send_if_changed(&self.setup.channels.rollouts, Some(std::mem::take(&mut summary.pools)));
        let (mut report, notices) = summary.into_report(config, objects, view);
        let unstored = self
            .revision_writes
            .failures()
            .next()
            .map(|(_, error)| ConditionDetail::new("RequestFailed", error));
        report.degraded = report.degraded.or(unstored);
        let told = rollout.nodes.iter().filter(|it| it.desired.is_some() && self.ledger.is_taken());
        reporter.observe(informers.versions(), told.map(|it| &it.node.uid));
        reporter.notice(notices);
        reporter.report(report);
    }
}
