//! The loop: take the ledger, plan, store the claims, and only then patch the Nodes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nodeward_api::{AddressLedger, Mode};
use nodeward_model::UnixTime;
use nodeward_policies::{PolicyHandle, PolicySet, PolicyState, Running, policy_versions};
use nodeward_runtime::blocked::Blocked;
use nodeward_runtime::brake::{BrakeStore, installed_crd};
use nodeward_runtime::debounce::Debounce;
use nodeward_runtime::duty_cycle::{DutyCycle, OBSERVER_PAUSE};
use nodeward_runtime::patcher::Patcher;
use nodeward_runtime::runner::Reconciler;
use nodeward_runtime::source::{InformerPool, Informers, Object};
use nodeward_runtime::task::while_wanted;
use nodeward_runtime::{Client, LedgerStore, Loaded, NotSynced, Report, Reporter};
use prometheus_client::metrics::counter::Counter;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::finalizers::remove_from_deleted;
use super::flags::Config;
use super::input::Objects;
use super::metrics;
use super::objects::ClusterCidrObject;
use super::planner::{
    self, AddressIndex, Cidr, ClusterSnapshot, Grant, Limits, Plan, PolicyOrWhyNot, RetryState,
    View,
};
use super::status::Summary;
use super::stored::{read_ledger, write_ledger};

/// After this long a pass stores what it has, so that a slow policy holds up no status or swap.
const PASS_TIME: Duration = Duration::from_secs(1);

/// What the reconciler is made from at the start of each term as leader.
pub struct Setup {
    pub config: Config,
    pub pool: InformerPool,
    pub policies: PolicyHandle<Cidr>,
    pub assignments: Counter,
}

/// The job's state during one term as leader.
pub struct CidrReconciler {
    setup: Arc<Setup>,
    client: Client,
    policy_set: watch::Receiver<Result<PolicySet<Cidr>, NotSynced>>,
    ledger: LedgerStore<AddressLedger>,
    brake: BrakeStore,
    patcher: Patcher<Grant>,
    /// The task that removes finalizers, which ends when this is dropped.
    _finalizers: JoinSet<()>,
    /// The index of the last view that was read, whether or not its pass was blocked.
    index: Arc<AddressIndex>,
    /// The last view that was acted on, to see which nodes have gone since.
    previous_view: Arc<View>,
    /// The policy as the last pass saw it. When it changes, every waiting node is due again.
    policy_state: Option<PolicyState<Cidr>>,
    retries: RetryState,
    /// Delays the report while patches are in flight, so that a quick assignment causes no extra
    /// status write.
    assigning: Debounce,
    /// Limits the share of time that is spent on planning.
    duty_cycle: DutyCycle,
}

impl Reconciler for CidrReconciler {
    type Setup = Setup;
    const CONDITION: &'static str = "Cidr";

    async fn subscribe(informers: &Informers, _: &Setup) {
        _ = Objects::read(informers).await;
    }

    fn new(setup: Arc<Setup>, client: &Client, _: &Informers) -> Self {
        let is_enforcing = setup.config.mode == Mode::Enforce;
        setup.policies.set_named([setup.config.policy_name.clone()].into());
        let mut finalizers = JoinSet::new();
        if is_enforcing {
            let ranges = setup.pool.cache(ClusterCidrObject::all());
            finalizers.spawn(remove_from_deleted(client.clone(), ranges));
        }
        Self {
            client: client.clone(),
            policy_set: setup.policies.policy_set.clone(),
            ledger: LedgerStore::new(client, "the address ledger"),
            brake: BrakeStore::new(client, planner::JOB, is_enforcing),
            patcher: Patcher::new(client, "patching pod CIDRs", setup.assignments.clone()),
            _finalizers: finalizers,
            index: Arc::default(),
            previous_view: Arc::default(),
            policy_state: None,
            retries: RetryState::default(),
            assigning: Debounce::default(),
            duty_cycle: DutyCycle::default(),
            setup,
        }
    }

    async fn reconcile(
        &mut self,
        informers: &Informers,
        reporter: &mut Reporter,
    ) -> Result<Option<UnixTime>, Blocked> {
        let mut inputs = self.policy_set.borrow().as_ref().map(policy_versions).unwrap_or_default();
        let policy = self.policy();
        let is_enforcing = self.setup.config.mode == Mode::Enforce;
        let mut ledger = match is_enforcing {
            true => self.load_ledger(informers).await?,
            false => planner::Ledger::default(),
        };
        let approvals = self.brake.load().await?;
        let objects = Objects::read(informers).await.map_err(Blocked::not_synced)?;
        let view = objects.view(&self.setup.config);
        let view =
            Arc::new(view.map_err(|error| Blocked::until_change("InvalidServiceCIDR", error))?);
        Arc::make_mut(&mut self.index).update(view.clone());
        if is_enforcing {
            let has_crd = self.has_crd(&objects, &ledger).await;
            ledger = ledger.settled_indexed(&self.previous_view.nodes, &self.index, objects.now);
            ledger.note_ranges(&view, has_crd, objects.now);
        }
        let known = ledger.ranges.len();
        let unapproved = ledger.review(&mut self.brake.brake, &approvals);
        let has_used_approval = ledger.ranges.len() < known;
        let name = self.setup.config.policy_name.clone();
        let snapshot = ClusterSnapshot {
            view: view.clone(),
            ledger: ledger.clone(),
            policy: name.clone(),
            only: None,
        };
        self.setup.policies.set_snapshot(snapshot);
        let policy = policy?;

        let (began, failing) = (Instant::now(), self.patcher.failures().len());
        let mut plan = self.plan(ledger, failing, policy.clone(), objects.now).await;
        // The job does not pause between passes while nodes are queued.
        if plan.queued == 0 {
            self.duty_cycle.spend(began.elapsed());
        }
        self.retries = std::mem::take(&mut plan.retries);
        if is_enforcing {
            // A claim that is no longer allowed must stop even if the ledger cannot be written.
            self.patcher.keep_only(&plan.grants);
            self.ledger.save(|spec| write_ledger(&plan.ledger, spec)).await?;
            self.patcher.send_only(plan.grants.iter().cloned());
            self.brake.save().await?;
        }

        if plan.queued == 0 {
            inputs.extend(informers.versions());
            let grants = plan.grants.iter().filter(|_| is_enforcing);
            reporter.observe(inputs, grants.map(|grant| &grant.claim().uid));
        }
        let failures = self.patcher.failures();
        let is_settled = !is_enforcing || plan.grants.len() + plan.queued == failures.len();
        if self.assigning.should_report(is_settled) || self.brake.brake.is_using_approval() {
            let holds = unapproved.iter().filter_map(|range| range.hold(&plan, &name));
            let mut summary = Summary::new(&objects, &self.index, &plan, holds);
            summary.add_failures(&plan, &failures);
            reporter.show(metrics::gauges(&summary));
            self.brake
                .log_holds(&summary.holds, |_| Some(policy.as_ref().ok()?.origin.digest.clone()));
            let (report, notices) =
                summary.into_report(&self.setup.config, policy.err().as_deref());
            reporter.notice(notices);
            reporter.report(Report { is_tentative: !self.assigning.has_settled, ..report });
        }
        self.previous_view = view;
        // The next pass removes that approval, or gives the room that new failures make to other nodes.
        let has_more = has_used_approval || (plan.queued > 0 && failures.len() > failing);
        Ok(if has_more { Some(objects.now) } else { plan.again_at })
    }

    fn suspend(&mut self) {
        self.assigning.reset();
        // A claim that is in the ledger may still be sent, for as long as the ledger is ours.
        if !self.ledger.is_taken() {
            self.patcher.send_only([]);
        }
    }

    async fn rest(&mut self, _: bool) {
        match self.setup.config.mode {
            Mode::Enforce => self.patcher.caught_up().await,
            Mode::Observe => sleep(OBSERVER_PAUSE).await,
        }
        self.duty_cycle.rest().await;
    }

    async fn changed(&mut self) {
        tokio::select! {
            Ok(()) = self.policy_set.changed() => {}
            () = self.ledger.changed() => {}
            () = self.brake.changed() => {}
            () = self.patcher.failures_changed() => {}
            () = self.assigning.ended() => {}
        }
    }
}

impl CidrReconciler {
    /// Loads the ledger. If it was deleted, its claims may still be in flight, so they are put
    /// back.
    async fn load_ledger(&mut self, informers: &Informers) -> Result<planner::Ledger, Blocked> {
        let Loaded { mut contents, deleted, .. } =
            self.ledger.load(|| informers.relist(), read_ledger).await?;
        if let Some(deleted) = deleted {
            contents.restore(&deleted);
        }
        Ok(contents)
    }

    /// Returns the policy or why it cannot run, and blocks the pass while the policy is loading.
    fn policy(&mut self) -> Result<Running<Cidr>, Blocked> {
        let (policy_set, name) =
            (self.policy_set.borrow_and_update(), &self.setup.config.policy_name);
        let policy_set =
            policy_set.as_ref().map_err(|waiting| Blocked::not_synced(waiting.clone()))?;
        if self.policy_state.as_ref() != policy_set.get(name) {
            self.policy_state = policy_set.get(name).cloned();
            self.retries.expire();
        }
        match &self.policy_state {
            None | Some(PolicyState::Starting) => {
                Err(Blocked::until_change("PolicyLoading", format!("waiting for policy {name}")))
            }
            Some(state) => Ok(state.running(name).cloned()),
        }
    }

    /// Returns false if the ClusterCIDRs that the ledger knows have gone with their CRD. It asks
    /// the API server only if that would make a difference, and asks again in the next pass if it
    /// gets no answer.
    async fn has_crd(&self, objects: &Objects, ledger: &planner::Ledger) -> bool {
        let may_expire =
            |known: &planner::KnownRange| known.missing.is_none_or(|it| !it.needs_approval);
        if !objects.cluster_cidrs.is_empty() || !ledger.ranges.iter().any(may_expire) {
            return true;
        }
        !matches!(installed_crd(&self.client, &ClusterCidrObject::all()).await, Ok(None))
    }

    /// Plans on a blocking thread. `failing` is the number of claims whose patches keep failing.
    async fn plan(
        &mut self,
        ledger: planner::Ledger,
        failing: usize,
        policy: Running<Cidr>,
        now: UnixTime,
    ) -> Plan {
        if self.index.view().ranges != self.previous_view.ranges {
            self.retries.expire();
        }
        let (index, retries) = (self.index.clone(), std::mem::take(&mut self.retries));
        let (limits, deadline) = match self.setup.config.mode {
            Mode::Enforce => (Limits::ENFORCING, Some(Instant::now() + PASS_TIME)),
            // An observer stores nothing, so it could not go on from where it stopped.
            Mode::Observe => (Limits::OBSERVING, None),
        };
        // A claim whose patch keeps failing takes no other node's place.
        let grants = limits.grants.saturating_add(failing);
        let (metrics, policy_set) = (self.setup.policies.metrics.clone(), self.policy_set.clone());
        while_wanted(move |is_wanted| {
            let should_stop = &|| {
                !is_wanted()
                    || policy_set.has_changed().unwrap_or(true)
                    || deadline.is_some_and(|deadline| Instant::now() > deadline)
            };
            let mut batch = policy.as_ref().map(|loaded| metrics.timed(loaded.batch()));
            let policy: PolicyOrWhyNot = match &mut batch {
                Ok(batch) => Ok(batch),
                Err(why) => Err(why),
            };
            let limits = Limits { grants, should_stop, ..limits };
            let plan = planner::plan_indexed(&index, &ledger, &retries, policy, limits, now);
            plan.failures.iter().for_each(|error| metrics.count_refusal::<Cidr>(error));
            plan
        })
        .await
    }
}
