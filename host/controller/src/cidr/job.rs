//! The loop: take the ledger, plan, store the claims, and only then patch the Nodes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nodeward_api::{AddressLedger, Mode, Section};
use nodeward_cluster::{Client, Ledger, Report, Reporter, Trouble, WriteError};
use nodeward_core::UnixTime;
use nodeward_core::cidr::{self, Caps, Cidr, Grant, Plan, PolicyOrWhyNot, Scene, Setbacks, View};
use tokio::time::sleep;

use super::metrics::Gauges;
use super::stored::{read_ledger, write_ledger};
use super::{Caches, CidrMetrics, Config, Summary, finalizers};
use crate::blocked::Blocked;
use crate::grace::Grace;
use crate::pace::{OBSERVER_PAUSE, Pace};
use crate::patcher::Patcher;
use crate::policies::{Policies, Running, Standing};
use crate::{now, seconds_until, while_wanted};

/// After this long a pass stores what it has, so that a slow policy holds up no status or swap.
const PASS_TIME: Duration = Duration::from_secs(1);

/// What lasts from one term as leader to the next.
pub struct Job {
    pub config: Config,
    /// This process, as the ledger's holder.
    pub identity: String,
    pub caches: Caches,
    pub policies: Policies<Cidr>,
    pub metrics: CidrMetrics,
}

struct Loop<'a> {
    job: &'a mut Job,
    client: &'a Client,
    reporter: Reporter,
    ledger: Option<Ledger<AddressLedger>>,
    patcher: Patcher<Grant>,
    /// The last view that was acted on, to see which nodes have gone since.
    earlier: Arc<View>,
    /// The policy that the setbacks are due to.
    standing: Option<Standing<Cidr>>,
    setbacks: Setbacks,
    gauges: Gauges,
    trouble: Trouble,
    blocked: Grace,
    assigning: Grace,
    pace: Pace,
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
            trouble: client.health().trouble("the address ledger"),
            job: self,
            client,
            reporter,
            ledger: None,
            earlier: Arc::default(),
            standing: None,
            setbacks: Setbacks::default(),
            blocked: Grace::default(),
            assigning: Grace::default(),
            pace: Pace::default(),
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
                Ok(()) = self.job.policies.lineup.changed() => self.job.policies.lineup.mark_changed(),
                () = self.patcher.failures_changed() => {}
                () = self.blocked.ended() => {}
                () = self.assigning.ended() => {}
                () = sleep(wait.unwrap_or_default()), if wait.is_some() => {}
            }
        }
    }

    async fn pass(&mut self) -> Result<Option<UnixTime>, Blocked> {
        let policy = self.policy();
        let stored = self.take_ledger().await?;
        let objects = self.job.caches.objects().map_err(Blocked::not_synced)?;
        let view = objects.view(&self.job.config.network);
        let view =
            Arc::new(view.map_err(|error| Blocked::until_change("InvalidServiceCIDR", error))?);
        let (ledger, name) =
            (stored.clone().unwrap_or_default(), self.job.config.policy.name.clone());
        self.job.policies.show(Scene { view: view.clone(), ledger, policy: name, only: None });
        let policy = policy?;

        let began = Instant::now();
        let mut plan = self.plan(&view, stored, policy.clone()).await;
        // Nodes that queue are not kept waiting for a rest.
        if plan.queued == 0 {
            self.pace.spend(began.elapsed());
        }
        self.setbacks = std::mem::take(&mut plan.setbacks);
        if let Some(ledger) = &mut self.ledger {
            let stored = ledger.update(|spec| write_ledger(&plan.ledger, spec)).await;
            stored.map_err(|error| self.ledger_failed(error))?;
            self.trouble.succeeded();
            self.patcher.send_only(plan.grants.iter().cloned());
        }

        let failures = self.patcher.failures();
        let is_settled = self.ledger.is_none() || plan.grants.len() + plan.queued == failures.len();
        self.has_settled |= is_settled;
        if self.assigning.should_report(is_settled) {
            let mut summary = Summary::new(&objects, &view, &plan);
            summary.add_failures(&plan, &failures);
            self.gauges.show(&summary);
            let (report, notices) = summary.into_report(&self.job.config, policy.err().as_deref());
            self.reporter.notice(notices);
            self.reporter.report(Report { is_tentative: !self.has_settled, ..report });
        }
        self.earlier = view;
        Ok(plan.again_at)
    }

    fn policy(&mut self) -> Result<Running<Cidr>, Blocked> {
        let (lineup, name) =
            (self.job.policies.lineup.borrow_and_update(), &self.job.config.policy.name);
        let lineup = lineup.as_ref().map_err(|waiting| Blocked::not_synced(waiting.clone()))?;
        if self.standing.as_ref() != lineup.get(name) {
            self.standing = lineup.get(name).cloned();
            self.setbacks.expire();
        }
        match &self.standing {
            None | Some(Standing::Starting) => {
                Err(Blocked::until_change("PolicyLoading", format!("waiting for policy {name}")))
            }
            Some(standing) => Ok(standing.running(name).cloned()),
        }
    }

    /// None while observing.
    async fn take_ledger(&mut self) -> Result<Option<cidr::Ledger>, Blocked> {
        if self.job.config.mode == Mode::Enforce && self.ledger.is_none() {
            let taken = Ledger::take(self.client, &self.job.identity, &self.job.caches.nodes).await;
            self.ledger = Some(taken.map_err(|error| self.ledger_failed(error))?);
            self.trouble.show(None);
        }
        let stored = self.ledger.as_ref().map(|ledger| read_ledger(&ledger.stored().spec));
        stored.transpose().map_err(|message| {
            self.ledger = None;
            Blocked::by_unreadable_ledger(message, &mut self.trouble)
        })
    }

    async fn plan(
        &mut self,
        view: &Arc<View>,
        stored: Option<cidr::Ledger>,
        policy: Running<Cidr>,
    ) -> Plan {
        if view.ranges != self.earlier.ranges {
            self.setbacks.expire();
        }
        let (view, earlier, setbacks) =
            (view.clone(), self.earlier.clone(), std::mem::take(&mut self.setbacks));
        let (metrics, swaps) =
            (self.job.policies.metrics.clone(), self.job.policies.lineup.clone());
        while_wanted(move |is_wanted| {
            // An observer stores nothing, so it could not go on from where it stopped.
            let (now, deadline) = (now(), stored.as_ref().map(|_| Instant::now() + PASS_TIME));
            let should_stop = &|| {
                !is_wanted()
                    || swaps.has_changed().unwrap_or(true)
                    || deadline.is_some_and(|deadline| Instant::now() > deadline)
            };
            let (ledger, caps) = match stored {
                Some(ledger) => (ledger.settled(&earlier.nodes, &view.nodes, now), Caps::ENFORCING),
                None => (cidr::Ledger::default(), Caps::OBSERVING),
            };
            let mut batch = policy.as_ref().map(|loaded| metrics.timed(loaded.batch()));
            let policy: PolicyOrWhyNot = match &mut batch {
                Ok(batch) => Ok(batch),
                Err(why) => Err(why),
            };
            let plan =
                cidr::plan(&view, &ledger, &setbacks, policy, Caps { should_stop, ..caps }, now);
            plan.failures.iter().for_each(|error| metrics.count_refusal::<Cidr>(error));
            plan
        })
        .await
    }

    fn ledger_failed(&mut self, error: WriteError) -> Blocked {
        if matches!(error, WriteError::Lost(_)) {
            self.ledger = None;
            self.patcher.send_only([]);
        }
        Blocked::by_ledger(&error, &mut self.trouble)
    }
}
