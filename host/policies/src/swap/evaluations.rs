//! A candidate's trial, and a shadow's comparisons. Each has a thread and instances of its own, so
//! no decision waits for one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nodeward_api::{Comparison, Difference};
use nodeward_model::evaluation;
use nodeward_model::policy::Fault;
use nodeward_runtime::NotSynced;
use nodeward_runtime::task::while_wanted;
use nodeward_sandbox::{Guest, Loaded};
use tokio::sync::watch;
use tokio::time::sleep;

use super::step::LoadStatus;
use super::task_set::{OutputReceiver, OutputSender};
use super::workers::RETRY_DELAY;
use crate::{NotReady, PolicySet, PolicyState, enforcing};

/// A trial takes this many subjects, and then more for as long as it has time.
const TRIAL_SUBJECTS: usize = 64;
const TRIAL_TIME: Duration = Duration::from_millis(200);

/// After a comparison, a shadow idles this many times as long as it worked, and at least
/// [`SHADOW_MIN_IDLE`], so that it takes a tenth of a core at most.
const SHADOW_IDLE_FACTOR: u32 = 9;
const SHADOW_MIN_IDLE: Duration = Duration::from_secs(1);

/// Watches the job's latest snapshot, which is None until it has had a complete one in this term.
pub(crate) type Snapshots<H> = watch::Receiver<Option<Arc<<H as evaluation::Evaluate>::Snapshot>>>;

/// Runs one trial of a candidate, against the running version if there is one. This blocks.
pub fn run_trial<H: Guest>(
    snapshot: &H::Snapshot,
    candidate: &Loaded<H>,
    running: Option<&Loaded<H>>,
    is_wanted: &dyn Fn() -> bool,
) -> Result<(), NotReady> {
    let began = Instant::now();
    let should_stop =
        |tried| !is_wanted() || (tried >= TRIAL_SUBJECTS && began.elapsed() > TRIAL_TIME);
    evaluation::trial(
        snapshot,
        &mut candidate.quiet_batch(),
        running.map(Loaded::quiet_batch).as_mut().map(|batch| batch as _),
        &should_stop,
    )
    .map_err(|error| {
        let contrast =
            if running.is_some() { ", which the running version can decide" } else { "" };
        let why = format!("it failed its trial on {}{contrast}: {}", error.subject, error.fault);
        if matches!(error.fault, Fault::TimedOut(_)) {
            NotReady::Waiting(why)
        } else {
            NotReady::Refused(why)
        }
    })
}

/// Runs a trial once there is a whole snapshot, and repeats it for as long as it times out.
pub(super) async fn trial<H: Guest>(
    mut snapshots: Snapshots<H>,
    candidate: Arc<Loaded<H>>,
    running: Option<Arc<Loaded<H>>>,
    output: OutputSender<Result<(), NotReady>>,
) {
    while let Some(snapshot) = next_snapshot::<H>(&mut snapshots, H::is_whole).await {
        let (candidate, running) = (candidate.clone(), running.clone());
        let verdict = while_wanted(move |is_wanted| {
            run_trial(&*snapshot, &candidate, running.as_deref(), is_wanted)
        })
        .await;
        output.send(verdict.clone());
        if !matches!(verdict, Err(NotReady::Waiting(_))) {
            return;
        }
        sleep(RETRY_DELAY).await;
    }
}

/// Compares a shadow version with the policies that decide, whenever they or the snapshot change.
pub(super) async fn shadow<H: Guest>(
    mut snapshots: Snapshots<H>,
    mut policy_sets: watch::Receiver<Result<PolicySet<H>, NotSynced>>,
    mut candidates: OutputReceiver<LoadStatus<Arc<Loaded<H>>>>,
    output: OutputSender<Comparison>,
) {
    while let Some(snapshot) = next_snapshot::<H>(&mut snapshots, |_| true).await {
        let (began, policy_set) = (Instant::now(), policy_sets.borrow_and_update().clone());
        let candidate =
            candidates.borrow_and_update().clone().and_then(|status| status.result.ok());
        let is_complete = |policy_set: &PolicySet<H>| {
            !policy_set.values().any(|each| matches!(each, PolicyState::Starting))
        };
        if let (Some(candidate), Some(policy_set)) =
            (candidate, policy_set.ok().filter(is_complete))
        {
            let compared = while_wanted(move |is_wanted| {
                evaluation::compare(
                    &*snapshot,
                    &mut candidate.quiet_batch(),
                    &mut enforcing(&policy_set),
                    &|| !is_wanted(),
                )
            });
            output.send(comparison_status(compared.await));
            sleep((began.elapsed() * SHADOW_IDLE_FACTOR).max(SHADOW_MIN_IDLE)).await;
        }
        tokio::select! {
            Ok(()) = snapshots.changed() => {}
            Ok(()) = policy_sets.changed() => {}
            Ok(()) = candidates.changed() => {}
            else => return,
        }
    }
}

/// Converts a comparison to its form in HostStatus.
pub fn comparison_status(it: evaluation::Comparison) -> Comparison {
    let [subjects, compared, differing, failed] =
        [it.subjects, it.compared, it.differing, it.failed].map(|count| count as i64);
    let examples =
        it.examples.into_iter().map(|evaluation::Difference { subject, running, candidate }| {
            Difference { subject, running, candidate }
        });
    Comparison { subjects, compared, differing, failed, examples: examples.collect() }
}

async fn next_snapshot<H: Guest>(
    snapshots: &mut Snapshots<H>,
    is_usable: fn(&H::Snapshot) -> bool,
) -> Option<Arc<H::Snapshot>> {
    snapshots.wait_for(|it| it.as_deref().is_some_and(is_usable)).await.ok()?.clone()
}
