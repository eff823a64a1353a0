//! The loop: plan for the whole fleet, and patch the Nodes that differ.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nodeward_api::{HostStatus, LabelsStatus, Mode, SINGLETON, Section};
use nodeward_cluster::{Cache, Client, Finding, NotSynced, Report, Reporter};
use nodeward_core::UnixTime;
use nodeward_core::labels::{Fleet, Labels, Plan, Scene, Stance, View};
use nodeward_core::text::Text;
use tokio::time::sleep;

use super::metrics::Gauges;
use super::order::Relabel;
use super::rounds::Rounds;
use super::{Caches, Config, LabelMetrics, Summary, groups, stored};
use crate::blocked::Blocked;
use crate::grace::Grace;
use crate::objects::Read;
use crate::pace::OBSERVER_PAUSE;
use crate::patcher::Patcher;
use crate::policies::{Lineup, Policies, PolicyMetrics, Standing};
use crate::{now, seconds_until, while_wanted};

/// Changes that arrive within this time share a pass.
const PAUSE: Duration = Duration::from_millis(50);

/// How long one policy may be asked in one pass, before the others get their turn.
const TURN: Duration = Duration::from_secs(1);

/// What lasts from one term as leader to the next.
pub struct Job {
    pub config: Config,
    pub caches: Caches,
    pub groups: Cache<Read>,
    pub policies: Policies<Labels>,
    pub host_status: Cache<String>,
    pub metrics: LabelMetrics,
}

struct Loop<'a> {
    job: &'a mut Job,
    reporter: Reporter,
    /// None until the first pass.
    fleet: Option<Fleet>,
    rounds: Rounds,
    patcher: Patcher<Relabel>,
    gauges: Gauges,
    blocked: Grace,
    working: Grace,
    /// Whether, at some time in this term, every write had landed or was known to fail.
    has_settled: bool,
}

impl Job {
    /// Does the job for as long as it is polled. Dropping it stops every request.
    pub async fn run(&mut self, client: &Client, reporter: Reporter) {
        let work = Loop {
            patcher: Patcher::new(client, "patching labels", self.metrics.patches.clone()),
            gauges: self.metrics.gauges(),
            job: self,
            reporter,
            fleet: None,
            rounds: Rounds::default(),
            blocked: Grace::default(),
            working: Grace::default(),
            has_settled: false,
        };
        work.run().await;
    }

    fn stored(&mut self) -> Result<Option<HostStatus>, NotSynced> {
        let all = self.host_status.snapshot()?;
        let mut all = all.iter().filter_map(|json| serde_json::from_str::<HostStatus>(json).ok());
        Ok(all.find(|object| object.metadata.name.as_deref() == Some(SINGLETON)))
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
                Err(waiting) => {
                    self.working.reset();
                    let blocked = Blocked::not_synced(waiting);
                    blocked.report(Section::SameLabels, &mut self.blocked, &self.reporter);
                    None
                }
            };
            let wait = again_at.map(seconds_until);
            if wait != Some(Duration::ZERO) {
                sleep(if self.job.config.mode == Mode::Enforce { PAUSE } else { OBSERVER_PAUSE })
                    .await;
                self.patcher.caught_up().await;
            }
            tokio::select! {
                () = self.job.caches.changed() => {}
                () = self.job.groups.changed() => {}
                () = self.job.host_status.changed() => {}
                Ok(()) = self.job.policies.lineup.changed() => {}
                () = self.patcher.failures_changed() => {}
                () = self.blocked.ended() => {}
                () = self.working.ended() => {}
                () = sleep(wait.unwrap_or_default()), if wait.is_some() => {}
            }
        }
    }

    /// Returns when to plan again, should nothing change.
    async fn pass(&mut self) -> Result<Option<UnixTime>, NotSynced> {
        let (objects, stored) = (self.job.caches.objects(), self.job.stored());
        let groups = self.job.groups.snapshot().map(|all| all.iter().cloned().collect::<Vec<_>>());
        let lineup = self.job.policies.lineup.borrow_and_update().clone();
        let (objects, stored, latest) = (objects?, stored?, lineup?);
        let lineup = self.rounds.choose(latest.clone());
        if lineup != latest {
            self.job.policies.lineup.mark_changed();
        }

        let Config { mode, options, .. } = self.job.config.clone();
        let (spec, status) = stored
            .map(|object| (object.spec, object.status.and_then(|status| status.labels)))
            .unwrap_or_default();
        let fleet = self.fleet.take().unwrap_or_else(|| {
            let fleet = Fleet::new(options.clone(), mode == Mode::Enforce);
            stored::resume(fleet, status.as_ref())
        });
        let shown = status.iter().flat_map(|status| &status.holds);
        let shown = shown.map(|hold| (hold.digest.clone(), hold.policy.as_str().into())).collect();
        let view =
            Arc::new(View { approvals: spec.approvals, shown, ..objects.view(&self.job.config) });
        self.job.policies.show(Scene {
            view: view.clone(),
            options: options.clone(),
            is_explaining: false,
        });
        let (fleet, plan) = self.plan(fleet, view.clone(), &lineup).await;

        let mut amendments = Vec::from_iter(stored::withdrawal(&plan.spent, &view.approvals));
        if mode == Mode::Enforce {
            let orders = plan
                .writes
                .iter()
                .map(|write| Relabel { write: write.clone(), options: options.clone() });
            self.patcher.send_only(orders);
            amendments.extend(groups::amendments(&groups.unwrap_or_default(), &lineup, &fleet));
        }
        self.reporter.amend(amendments);
        self.report(&view, &plan, &lineup, status);
        self.rounds.passed(lineup, &plan.unfinished);
        self.fleet = Some(fleet);
        Ok(if plan.unfinished.is_empty() { plan.again_at } else { Some(now()) })
    }

    async fn plan(
        &mut self,
        mut fleet: Fleet,
        view: Arc<View>,
        lineup: &Lineup<Labels>,
    ) -> (Fleet, Plan) {
        let (lineup, earlier) = (lineup.clone(), self.rounds.asked.clone());
        let metrics = self.job.policies.metrics.clone();
        while_wanted(move |is_wanted| {
            let plan = fleet.plan(&view, stances(&lineup, &earlier, &metrics, is_wanted), now());
            (fleet, plan)
        })
        .await
    }

    fn report(
        &mut self,
        view: &View,
        plan: &Plan,
        lineup: &Lineup<Labels>,
        stored: Option<LabelsStatus>,
    ) {
        let starting = lineup.iter().filter(|(_, standing)| matches!(standing, Standing::Starting));
        let busy = starting.map(|(name, _)| name).chain(&plan.unfinished).next();
        let waiting =
            busy.map(|name| Finding::new("Planning", format!("waiting for policy {name}")));

        let failures = self.patcher.failures();
        let is_written =
            self.job.config.mode == Mode::Observe || plan.writes.len() == failures.len();
        let is_settled = is_written && waiting.is_none();
        self.has_settled |= is_settled;
        // What the brake has done must outlive this process, so that is never kept back.
        let has_braked = !(plan.recent.is_empty() && plan.holds.is_empty()) && waiting.is_none();
        if !(self.working.should_report(is_settled) || has_braked) {
            return;
        }

        let mut summary = Summary::new(view, plan);
        summary.add_failures(plan, &failures);
        summary.add_earlier_holds(plan, stored.map(|status| status.holds).unwrap_or_default());
        self.gauges.show(&summary);
        let (report, notices) = summary.into_report(&self.job.config, waiting);
        self.reporter.notice(notices);
        self.reporter.report(Report { is_tentative: !self.has_settled, ..report });
    }
}

fn stances<'a>(
    lineup: &'a Lineup<Labels>,
    earlier: &Lineup<Labels>,
    metrics: &PolicyMetrics,
    is_wanted: &'a dyn Fn() -> bool,
) -> BTreeMap<Text, Stance<'a>> {
    let stance = |name: &Text, standing: &'a Standing<Labels>| match standing {
        Standing::Off | Standing::Shadow => Stance::Off,
        Standing::Starting | Standing::Started(Err(_)) => Stance::Waiting,
        Standing::Started(Ok(loaded)) => {
            let mut began = None;
            Stance::Ready {
                policy: Box::new(metrics.timed(loaded.batch())),
                is_new: earlier.get(name) != Some(standing),
                should_stop: Box::new(move || {
                    !is_wanted() || began.get_or_insert_with(Instant::now).elapsed() > TURN
                }),
            }
        }
    };
    lineup.iter().map(|(name, standing)| (name.clone(), stance(name, standing))).collect()
}
