//! The loop: plan, store the ledger, and only then create, bind and delete pods.

use std::sync::Arc;
use std::time::Instant;

use nodeward_api::{Mode, RunLedger};
use nodeward_model::UnixTime;
use nodeward_runtime::blocked::Blocked;
use nodeward_runtime::duty_cycle::DutyCycle;
use nodeward_runtime::retry_queue::RetryQueue;
use nodeward_runtime::runner::Reconciler;
use nodeward_runtime::source::{Informers, Object, Source};
use nodeward_runtime::{Client, Collection, LedgerStore, Reporter};

use super::checks::Checks;
use super::flags::Config;
use super::input::Objects;
use super::objects::{RunObject, read_ledger, write_ledger};
use super::planner::{self, PodAction};
use super::statuses::{Statuses, Update};
use super::{apply, metrics, pods, status};

/// The run job's state during one term as leader.
pub struct RunReconciler {
    config: Arc<Config>,
    client: Client,
    ledger: LedgerStore<RunLedger>,
    checks: Checks,
    requests: RetryQueue<PodAction, ()>,
    statuses: Statuses,
    duty_cycle: DutyCycle,
}

impl Reconciler for RunReconciler {
    type Setup = Config;

    const CONDITION: &'static str = "Run";

    async fn subscribe(informers: &Informers, config: &Config) {
        match config.mode {
            Mode::Observe => _ = informers.list::<RunObject>(RunObject::all()).await,
            Mode::Enforce => _ = Objects::read(informers, config).await,
        }
    }

    fn new(config: Arc<Config>, client: &Client, _: &Informers) -> Self {
        Self {
            config,
            client: client.clone(),
            ledger: LedgerStore::new(client, "the run ledger"),
            checks: Checks::default(),
            requests: RetryQueue::default(),
            statuses: Statuses::default(),
            duty_cycle: DutyCycle::default(),
        }
    }

    async fn reconcile(
        &mut self,
        informers: &Informers,
        reporter: &mut Reporter,
    ) -> Result<Option<UnixTime>, Blocked> {
        let (updates, again_at) = match self.config.mode {
            Mode::Observe => {
                let runs = informers.list(RunObject::all()).await.map_err(Blocked::not_synced)?;
                (self.statuses.while_observing(&runs, informers.now()), None)
            }
            Mode::Enforce => self.enforce(informers).await?,
        };
        reporter.amend(updates.iter().filter_map(Update::amendment).collect());
        reporter.observe(informers.versions(), [(); 0]);
        let (report, notices, announcements) = status::report(self.config.mode, &updates);
        reporter.notice(notices);
        reporter.announce(announcements);
        reporter.report(report);
        reporter.show(metrics::gauges(&updates));
        Ok(again_at)
    }

    fn suspend(&mut self) {
        self.requests.due(&[]);
    }

    async fn rest(&mut self, _: bool) {
        self.duty_cycle.rest().await;
    }

    async fn changed(&mut self) {
        tokio::select! {
            () = self.ledger.changed() => {}
            () = self.checks.changed() => {}
            _ = self.requests.next() => {}
        }
    }
}

impl RunReconciler {
    async fn enforce(
        &mut self,
        informers: &Informers,
    ) -> Result<(Vec<Update>, Option<UnixTime>), Blocked> {
        let pods = pods::collection(&self.config.namespace);
        let shared = Objects::shared();
        let loaded = self.ledger.load(|| informers.relist_except(&shared), read_ledger).await?;
        let stored = loaded.deleted.unwrap_or(loaded.contents);
        let objects = Objects::read(informers, &self.config).await.map_err(Blocked::not_synced)?;
        self.requests.finished();
        for (action, error) in self.requests.failures() {
            if let PodAction::Create { run, step, .. } = action
                && let Some(run) = objects.run(run)
            {
                self.checks.note_failure(run, *step, error);
            }
        }
        self.checks.follow(&self.client, &self.config.namespace, &objects.runs);

        let began = Instant::now();
        let mut view = objects.view(&stored);
        view.checked.clone_from(&self.checks.verdicts);
        view.errors.extend(
            self.requests.failures().map(|(it, error)| (it.pod().clone(), error.to_string())),
        );
        let plan = planner::plan(&view, &stored, objects.now);
        self.duty_cycle.spend(began.elapsed());

        self.ledger.save(|spec| write_ledger(&plan.ledger, spec)).await?;
        self.send(&plan.actions, &objects, &pods);
        Ok((self.statuses.after(&objects, &plan, self.config.has_drains), plan.again_at))
    }

    fn send(&mut self, actions: &[PodAction], objects: &Objects, pods: &Collection) {
        for action in self.requests.due(actions) {
            let run = match &action {
                PodAction::Create { run, .. } => objects.run(run).cloned(),
                _ => None,
            };
            let request = apply::send(self.client.clone(), pods.clone(), action.clone(), run);
            self.requests.start(action, request);
        }
    }
}
