//! The loop: take the ledger, plan, store the claims, and only then patch the Nodes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nodeward_api::{Mode, Section};
use nodeward_model::UnixTime;
use nodeward_policies::{PolicyHandle, PolicyState, Running, policy_versions};
use nodeward_runtime::blocked::Blocked;
use nodeward_runtime::brake::{BrakeStore, crd_uid};
use nodeward_runtime::clock::{now, seconds_until};
use nodeward_runtime::debounce::Debounce;
use nodeward_runtime::duty_cycle::{DutyCycle, OBSERVER_PAUSE};
use nodeward_runtime::patcher::Patcher;
use nodeward_runtime::task::while_wanted;
use nodeward_runtime::{Client, Report, Reporter};
use tokio::time::sleep;

use super::input::cluster_cidrs;
use super::metrics::Gauges;
use super::planner::{
    self, Caps, Cidr, ClusterSnapshot, Grant, Plan, PolicyOrWhyNot, Setbacks, View,
};
use super::store::LedgerStore;
use super::{Caches, CidrMetrics, Config, Objects, Summary, finalizers};

/// After this long a pass stores what it has, so that a slow policy holds up no status or swap.
const PASS_TIME: Duration = Duration::from_secs(1);

/// What lasts from one term as leader to the next.
pub struct Job {
    pub config: Config,
    /// This process, as the ledger's holder.
    pub identity: String,
    pub caches: Caches,
    pub policies: PolicyHandle<Cidr>,
    pub metrics: CidrMetrics,
}

struct Loop<'a> {
    job: &'a mut Job,
    client: &'a Client,
    reporter: Reporter,
    ledger: LedgerStore,
    brake: BrakeStore,
    patcher: Patcher<Grant>,
    /// The last view that was acted on, to see which nodes have gone since.
    earlier: Arc<View>,
    /// The policy that the setbacks are due to.
    state: Option<PolicyState<Cidr>>,
    setbacks: Setbacks,
    gauges: Gauges,
    blocked: Debounce,
    assigning: Debounce,
    pace: DutyCycle,
    /// Whether, at some time in this term, every grant had landed or was known to fail.
    has_settled: bool,
}

impl Job {
    /// Does the job for as long as it is polled. Dropping it stops every request.
    pub async fn run(&mut self, client: &Client, reporter: Reporter) {
        self.policies.set_named([self.config.policy.name.clone()].into());
        let (mode, ranges) = (self.config.mode, self.caches.cluster_cidrs.clone());
        let allocate = Loop {
            patcher: Patcher::new(client, "patching pod CIDRs", self.metrics.assigned.clone()),
            gauges: self.metrics.gauges(),
            ledger: LedgerStore::new(client, &self.identity),
            brake: BrakeStore::new(client, planner::JOB, mode == Mode::Enforce),
            job: self,
            client,
            reporter,
            earlier: Arc::default(),
            state: None,
            setbacks: Setbacks::default(),
            blocked: Debounce::default(),
            assigning: Debounce::default(),
            pace: DutyCycle::default(),
            has_settled: false,
        };
        match mode {
            Mode::Enforce => {
                _ = tokio::join!(allocate.run(), finalizers::remove_from_deleted(client, ranges))
            }
            Mode::Observe => allocate.run().await,
        }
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
                    self.assigning.reset();
                    if !self.ledger.is_taken() {
                        self.patcher.send_only([]);
                    }
                    if let Some(delay) =
                        blocked.report(Section::SameCidr, &mut self.blocked, &self.reporter)
                    {
                        sleep(delay).await;
                        continue;
                    }
                    None
                }
            };
            match self.job.config.mode {
                Mode::Enforce => self.patcher.caught_up().await,
                Mode::Observe => sleep(OBSERVER_PAUSE).await,
            }
            self.pace.rest().await;
            let wait = again_at.map(seconds_until);
            tokio::select! {
                () = self.job.caches.changed() => {}
                Ok(()) = self.job.policies.policy_set.changed() => self.job.policies.policy_set.mark_changed(),
                () = self.ledger.changed() => {}
                () = self.brake.changed() => {}
                () = self.patcher.failures_changed() => {}
                () = self.blocked.ended() => {}
                () = self.assigning.ended() => {}
                () = sleep(wait.unwrap_or_default()), if wait.is_some() => {}
            }
        }
    }

    async fn pass(&mut self) -> Result<Option<UnixTime>, Blocked> {
        let mut inputs =
            self.job.policies.policy_set.borrow().as_ref().map(policy_versions).unwrap_or_default();
        let policy = self.policy();
        let is_enforcing = self.job.config.mode == Mode::Enforce;
        let mut ledger = match is_enforcing {
            true => self.ledger.load(&self.job.caches).await?,
            false => planner::Ledger::default(),
        };
        let approvals = self.brake.load().await?;
        let objects = self.job.caches.objects().map_err(Blocked::not_synced)?;
        let view = objects.view(&self.job.config.network);
        let view =
            Arc::new(view.map_err(|error| Blocked::until_change("InvalidServiceCIDR", error))?);
        if is_enforcing {
            let has_crd = self.has_crd(&objects, &ledger).await;
            ledger = ledger.settled(&self.earlier.nodes, &view.nodes, now());
            ledger.note_ranges(&view, has_crd, now());
        }
        let known = ledger.ranges.len();
        let unapproved = ledger.review(&mut self.brake.brake, &approvals);
        let has_used_approval = ledger.ranges.len() < known;
        let name = self.job.config.policy.name.clone();
        let snapshot = ClusterSnapshot {
            view: view.clone(),
            ledger: ledger.clone(),
            policy: name.clone(),
            only: None,
        };
        self.job.policies.set_snapshot(snapshot);
        let policy = policy?;

        let (began, failing) = (Instant::now(), self.patcher.failures().len());
        let mut plan = self.plan(&view, ledger, failing, policy.clone()).await;
        // Nodes that queue are not kept waiting for a rest.
        if plan.queued == 0 {
            self.pace.spend(began.elapsed());
        }
        self.setbacks = std::mem::take(&mut plan.setbacks);
        if is_enforcing {
            // A claim that is no longer allowed must stop even if the ledger cannot be written.
            self.patcher.keep_only(&plan.grants);
            self.ledger.save(&plan.ledger).await?;
            self.patcher.send_only(plan.grants.iter().cloned());
            self.brake.save().await?;
        }

        if plan.queued == 0 {
            inputs.extend(self.job.caches.cluster_cidrs.version());
            let grants = plan.grants.iter().filter(|_| is_enforcing);
            self.reporter.observe(inputs, grants.map(|grant| &grant.claim().uid));
        }
        let failures = self.patcher.failures();
        let is_settled = !is_enforcing || plan.grants.len() + plan.queued == failures.len();
        self.has_settled |= is_settled;
        if self.assigning.should_report(is_settled) {
            let holds = unapproved.iter().filter_map(|range| range.hold(&plan, &name));
            let mut summary = Summary::new(&objects, &view, &plan, holds);
            summary.add_failures(&plan, &failures);
            self.gauges.show(&summary);
            let (report, notices) = summary.into_report(&self.job.config, policy.err().as_deref());
            self.reporter.notice(notices);
            self.reporter.report(Report { is_tentative: !self.has_settled, ..report });
        }
        self.earlier = view;
        // The next pass removes that approval, or gives the room that new failures make to other nodes.
        let has_more = has_used_approval || (plan.queued > 0 && failures.len() > failing);
        Ok(if has_more { Some(now()) } else { plan.again_at })
    }

    fn policy(&mut self) -> Result<Running<Cidr>, Blocked> {
        let (policy_set, name) =
            (self.job.policies.policy_set.borrow_and_update(), &self.job.config.policy.name);
        let policy_set =
            policy_set.as_ref().map_err(|waiting| Blocked::not_synced(waiting.clone()))?;
        if self.state.as_ref() != policy_set.get(name) {
            self.state = policy_set.get(name).cloned();
            self.setbacks.expire();
        }
        match &self.state {
            None | Some(PolicyState::Starting) => {
                Err(Blocked::until_change("PolicyLoading", format!("waiting for policy {name}")))
            }
            Some(state) => Ok(state.running(name).cloned()),
        }
    }

    /// False if the ClusterCIDRs that the ledger knows have gone with their CRD. It asks only if
    /// that would make a difference, and asks again in the next pass if it gets no answer.
    async fn has_crd(&self, objects: &Objects, ledger: &planner::Ledger) -> bool {
        let may_expire =
            |known: &planner::KnownRange| known.missing.is_none_or(|it| !it.needs_approval);
        if !objects.cluster_cidrs.is_empty() || !ledger.ranges.iter().any(may_expire) {
            return true;
        }
        !matches!(crd_uid(self.client, &cluster_cidrs()).await, Ok(None))
    }

    async fn plan(
        &mut self,
        view: &Arc<View>,
        ledger: planner::Ledger,
        failing: usize,
        policy: Running<Cidr>,
    ) -> Plan {
        if view.ranges != self.earlier.ranges {
            self.setbacks.expire();
        }
        let (view, setbacks) = (view.clone(), std::mem::take(&mut self.setbacks));
        let (caps, deadline) = match self.job.config.mode {
            Mode::Enforce => (Caps::ENFORCING, Some(Instant::now() + PASS_TIME)),
            // An observer stores nothing, so it could not go on from where it stopped.
            Mode::Observe => (Caps::OBSERVING, None),
        };
        // A claim whose patch keeps failing takes no other node's place.
        let grants = caps.grants.saturating_add(failing);
        let (metrics, swaps) =
            (self.job.policies.metrics.clone(), self.job.policies.policy_set.clone());
        while_wanted(move |is_wanted| {
            let should_stop = &|| {
                !is_wanted()
                    || swaps.has_changed().unwrap_or(true)
                    || deadline.is_some_and(|deadline| Instant::now() > deadline)
            };
            let mut batch = policy.as_ref().map(|loaded| metrics.timed(loaded.batch()));
            let policy: PolicyOrWhyNot = match &mut batch {
                Ok(batch) => Ok(batch),
                Err(why) => Err(why),
            };
            let caps = Caps { grants, should_stop, ..caps };
            let plan = planner::plan(&view, &ledger, &setbacks, policy, caps, now());
            plan.failures.iter().for_each(|error| metrics.count_refusal::<Cidr>(error));
            plan
        })
        .await
    }
}
