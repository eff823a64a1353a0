//! The job's pass in the controller, which plans and then patches the Nodes that differ.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nodeward_api::{HoldStatus, HostStatus, LabelsStatus, Mode, SINGLETON};
use nodeward_model::UnixTime;
use nodeward_model::brake::Approvals;
use nodeward_model::text::Text;
use nodeward_policies::{PolicyHandle, PolicyMetrics, PolicySet, PolicyState, policy_versions};
use nodeward_runtime::blocked::Blocked;
use nodeward_runtime::brake::BrakeStore;
use nodeward_runtime::debounce::Debounce;
use nodeward_runtime::duty_cycle::OBSERVER_PAUSE;
use nodeward_runtime::objects::Read;
use nodeward_runtime::patcher::Patcher;
use nodeward_runtime::runner::Reconciler;
use nodeward_runtime::source::Informers;
use nodeward_runtime::task::while_wanted;
use nodeward_runtime::{Cache, Client, ConditionDetail, NotSynced, Report, Reporter};
use prometheus_client::metrics::counter::Counter;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::time::sleep;

use super::apply::NodePatch;
use super::background_search::BackgroundSearch;
use super::flags::Config;
use super::groups::GroupStatuses;
use super::input::{Objects, availabilities_with};
use super::metrics;
use super::planner::{
    ClusterSnapshot, JOB, LabelPlanner, Labels, Plan, PolicyAvailability, View, Write,
};
use super::rounds::RoundTracker;
use super::status::Summary;
use super::{missing, stored};

/// Changes that arrive within this time share a pass.
const PAUSE: Duration = Duration::from_millis(50);

/// How long one policy may run in one pass, so that a slow policy delays only its own labels.
const TIME_SLICE: Duration = Duration::from_secs(1);

/// What the reconciler is made from at the start of each term as leader.
pub struct Setup {
    pub config: Config,
    pub groups: Cache<Read>,
    pub policies: PolicyHandle<Labels>,
    pub host_status: Cache<String>,
    pub patches: Counter,
}

/// The job's state during one term as leader.
pub struct LabelsReconciler {
    setup: Arc<Setup>,
    client: Client,
    groups: Cache<Read>,
    host_status: Cache<String>,
    policy_set: watch::Receiver<Result<PolicySet<Labels>, NotSynced>>,
    planner: LabelPlanner,
    brake: BrakeStore,
    /// The holds that HostStatus showed at the start of the term, for the policies that have yet to
    /// answer. It is None until the first pass.
    earlier_holds: Option<Vec<HoldStatus>>,
    background_search: BackgroundSearch,
    /// The writes that have succeeded since the last pass.
    written: (UnboundedSender<Arc<Write>>, UnboundedReceiver<Arc<Write>>),
    rounds: RoundTracker,
    group_statuses: GroupStatuses,
    patcher: Patcher<NodePatch>,
    /// Delays the status while writes are in progress, so that brief work is not reported.
    working: Debounce,
}

impl Reconciler for LabelsReconciler {
    type Setup = Setup;
    const CONDITION: &'static str = "Labels";

    async fn subscribe(informers: &Informers, setup: &Setup) {
        _ = Objects::read(informers, &setup.config, None).await;
    }

    fn new(setup: Arc<Setup>, client: &Client, informers: &Informers) -> Self {
        let is_enforcing = setup.config.mode == Mode::Enforce;
        if is_enforcing {
            // A standby's watch may have failed unnoticed, and old features would look like a change.
            informers.relist();
        }
        Self {
            client: client.clone(),
            groups: setup.groups.clone(),
            host_status: setup.host_status.clone(),
            policy_set: setup.policies.policy_set.clone(),
            planner: LabelPlanner::new(setup.config.options.clone(), is_enforcing),
            brake: BrakeStore::new(client, JOB, is_enforcing),
            earlier_holds: None,
            background_search: BackgroundSearch::default(),
            written: unbounded_channel(),
            rounds: RoundTracker::default(),
            group_statuses: GroupStatuses::default(),
            patcher: Patcher::new(client, "patching labels", setup.patches.clone()),
            working: Debounce::default(),
            setup,
        }
    }

    async fn reconcile(
        &mut self,
        informers: &Informers,
        reporter: &mut Reporter,
    ) -> Result<Option<UnixTime>, Blocked> {
        let objects = Objects::read(informers, &self.setup.config, None).await;
        let groups = self.groups.snapshot();
        let latest = self.policy_set.borrow_and_update().clone();
        let approvals = self.load_brake().await?;
        let objects = objects.map_err(Blocked::not_synced)?;
        let latest = latest.map_err(Blocked::not_synced)?;
        let policy_set = self.rounds.choose(latest.clone());
        if policy_set != latest {
            self.policy_set.mark_changed();
        }

        let Config { mode, options, .. } = self.setup.config.clone();
        let now = objects.now;
        let view = Arc::new(self.view(objects, approvals, &policy_set).await?);
        self.setup.policies.set_snapshot(ClusterSnapshot {
            view: view.clone(),
            options: options.clone(),
            is_explaining: false,
        });
        let plan = self.plan(view.clone(), &policy_set, now).await;
        self.rounds.passed(policy_set.clone(), &plan.unfinished);
        self.background_search.want(&plan.search, &self.client, &options);
        if plan.is_missing_harmless {
            missing::forget(&mut self.brake.brake);
        }
        let saved = self.brake.save().await;

        if mode == Mode::Enforce {
            // New nodes get their keys even while the brake cannot be stored.
            let writes = plan.writes.iter().filter(|write| saved.is_ok() || write.is_routine());
            self.patcher.send_only(writes.map(|write| NodePatch {
                write: write.clone(),
                options: options.clone(),
                written: self.written.0.clone(),
            }));
            let groups = groups.ok().filter(|_| view.missing.is_empty()).unwrap_or_default();
            reporter.amend(self.group_statuses.amendments(
                groups,
                &policy_set,
                &self.planner,
                &plan,
            ));
        }
        saved?;
        if plan.unfinished.is_empty() && !plan.awaits_search {
            let writes = plan.writes.iter().filter(|_| mode == Mode::Enforce);
            reporter.observe(policy_versions(&policy_set), writes.map(|write| &write.node().uid));
        }
        self.report(reporter, &plan, &policy_set);
        let is_due = !plan.unfinished.is_empty() || plan.is_missing_harmless;
        Ok(if is_due { Some(now) } else { plan.again_at })
    }

    fn suspend(&mut self) {
        self.working.reset();
    }

    async fn rest(&mut self, is_due: bool) {
        if !is_due {
            sleep(if self.setup.config.mode == Mode::Enforce { PAUSE } else { OBSERVER_PAUSE })
                .await;
            self.patcher.caught_up().await;
        }
    }

    async fn changed(&mut self) {
        tokio::select! {
            () = self.groups.changed() => {}
            () = self.host_status.changed(), if self.earlier_holds.is_none() => {}
            () = self.brake.changed() => {}
            () = self.background_search.ended() => {}
            Ok(()) = self.policy_set.changed() => {}
            () = self.patcher.failures_changed() => {}
            () = self.working.ended() => {}
        }
    }
}

impl LabelsReconciler {
    fn stored_status(&mut self) -> Result<Option<LabelsStatus>, NotSynced> {
        let all = self.host_status.snapshot()?;
        let mut all = all.iter().filter_map(|json| serde_json::from_str::<HostStatus>(json).ok());
        let ours = all.find(|object| object.metadata.name.as_deref() == Some(SINGLETON));
        Ok(ours.and_then(|object| object.status?.labels))
    }

    /// Loads the brake and returns the approvals. The first pass also restores holds from
    /// HostStatus.
    async fn load_brake(&mut self) -> Result<Approvals, Blocked> {
        let approvals = self.brake.load().await?;
        if self.earlier_holds.is_none() {
            let status = self.stored_status().map_err(Blocked::not_synced)?;
            if let Some(status) = status.as_ref().filter(|_| !self.brake.has_ledger()) {
                stored::resume(&mut self.brake.brake, status);
            }
            self.earlier_holds = Some(status.map(|it| it.holds).unwrap_or_default());
        }
        Ok(approvals)
    }

    async fn view(
        &mut self,
        objects: Objects,
        approvals: Approvals,
        policy_set: &PolicySet<Labels>,
    ) -> Result<View, Blocked> {
        let view = objects.view(&self.setup.config);
        for (kind, present) in missing::present(self.planner.third_party_counts(&view), policy_set)
        {
            self.brake.track_kind(&kind, present).await?;
        }
        let earlier = self.earlier_holds.iter().flatten();
        Ok(View {
            approvals,
            missing: missing::by_policy(&self.brake.brake, policy_set),
            loading: starting(policy_set).cloned().collect(),
            earlier_holds: earlier
                .map(|it| (it.digest.clone(), it.policy.as_str().into()))
                .collect(),
            ..view
        })
    }

    async fn plan(
        &mut self,
        view: Arc<View>,
        policy_set: &PolicySet<Labels>,
        now: UnixTime,
    ) -> Plan {
        while let Ok(write) = self.written.1.try_recv() {
            self.planner.record_write(&write, now);
        }
        if self.rounds.is_edited(policy_set) {
            self.planner.record_edit();
        }
        if let Some(found) = self.background_search.found.take() {
            self.planner.record_search(found, now);
        }

        let (mut planner, mut brake) = (take(&mut self.planner), take(&mut self.brake.brake));
        let (policy_set, earlier) = (policy_set.clone(), self.rounds.asked.clone());
        let metrics = self.setup.policies.metrics.clone();
        let plan;
        (plan, self.planner, self.brake.brake) = while_wanted(move |is_wanted| {
            let availabilities = availabilities(&policy_set, &earlier, &metrics, is_wanted);
            (planner.plan_incrementally(&view, availabilities, &mut brake, now), planner, brake)
        })
        .await;
        plan
    }

    fn report(&mut self, reporter: &Reporter, plan: &Plan, policy_set: &PolicySet<Labels>) {
        let earlier_holds = self.earlier_holds.get_or_insert_default();
        earlier_holds.retain(|hold| plan.unanswered.contains(&*hold.policy));
        let waiting = match starting(policy_set).chain(&plan.unfinished).next() {
            Some(policy) => Some(format!("waiting for policy {policy}")),
            None if plan.search.is_empty() => None,
            None => Some("looking for what depends on the keys of a wide change".into()),
        };
        let waiting = waiting.map(|message| ConditionDetail::new("Planning", message));

        let failures = self.patcher.failures();
        let is_written =
            self.setup.config.mode == Mode::Observe || plan.writes.len() == failures.len();
        let is_settled = is_written && waiting.is_none();
        if !self.working.should_report(is_settled) && !self.brake.brake.is_using_approval() {
            return;
        }

        let mut summary = Summary::new(plan);
        summary.recent = stored::recent_changes(&self.brake.brake);
        summary.add_failures(plan, &failures);
        summary.add_earlier_holds(earlier_holds);
        reporter.show(metrics::gauges(&summary));
        self.brake.log_holds(&summary.holds, |name| {
            Some(policy_set.get(name)?.running(name).ok()?.origin.digest.clone())
        });
        let (mut report, notices) = summary.into_report(&self.setup.config, waiting);
        if let Some(error) = &self.background_search.error {
            let message = format!("a wide change waits until its dependents are known: {error}");
            report.degraded.get_or_insert(ConditionDetail::new("SearchFailed", message));
        }
        reporter.notice(notices);
        reporter.report(Report { is_tentative: !self.working.has_settled, ..report });
    }
}

/// Returns the policies whose first version is still loading.
fn starting(policy_set: &PolicySet<Labels>) -> impl Iterator<Item = &Text> {
    let starting = policy_set.iter().filter(|(_, state)| matches!(state, PolicyState::Starting));
    starting.map(|(name, _)| name)
}

fn availabilities<'a>(
    policy_set: &'a PolicySet<Labels>,
    earlier: &PolicySet<Labels>,
    metrics: &PolicyMetrics,
    is_wanted: &'a dyn Fn() -> bool,
) -> BTreeMap<Text, PolicyAvailability<'a>> {
    availabilities_with(policy_set, |name, loaded| {
        let mut began = None;
        PolicyAvailability::Ready {
            policy: Box::new(metrics.timed(loaded.batch())),
            is_new: earlier.get(name) != policy_set.get(name),
            should_stop: Box::new(move || {
                !is_wanted() || began.get_or_insert_with(Instant::now).elapsed() > TIME_SLICE
            }),
        }
    })
}
