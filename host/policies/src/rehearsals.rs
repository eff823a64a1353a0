//! A candidate's trial, and a shadow's comparisons. Each has a thread and instances of its own, so
//! no decision waits for one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nodeward_api::{Comparison, Difference};
use nodeward_model::policy::Fault;
use nodeward_model::rehearsal;
use nodeward_runtime::NotSynced;
use nodeward_runtime::task::while_wanted;
use nodeward_sandbox::{Guest, Loaded};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::runner::{Progress, RETRY_DELAY};
use crate::tasks::{Latest, Voice};
use crate::{Lineup, Setback, Standing, enforcing};

/// A trial takes this many subjects, and then more for as long as it has time.
const TRIAL_SUBJECTS: usize = 64;
const TRIAL_TIME: Duration = Duration::from_millis(200);

/// A shadow rests for this many times as long as it worked, and for at least the pace.
const SHADOW_REST: u32 = 9;
const SHADOW_PACE: Duration = Duration::from_secs(1);

/// None until the job has had a complete snapshot in this term.
pub(crate) type Scenes<H> = watch::Receiver<Option<Arc<<H as rehearsal::Rehearse>::Scene>>>;

/// This blocks.
pub fn try_out<H: Guest>(
    scene: &H::Scene,
    candidate: &Loaded<H>,
    running: &Loaded<H>,
    is_wanted: &dyn Fn() -> bool,
) -> Result<(), Setback> {
    let began = Instant::now();
    let should_stop =
        |tried| !is_wanted() || (tried >= TRIAL_SUBJECTS && began.elapsed() > TRIAL_TIME);
    rehearsal::trial(scene, &mut candidate.quiet_batch(), &mut running.quiet_batch(), &should_stop)
        .map_err(|error| {
            let why = format!(
                "it failed its trial on {}, which the running version can decide: {}",
                error.subject, error.fault
            );
            if matches!(error.fault, Fault::TimedOut(_)) {
                Setback::Waiting(why)
            } else {
                Setback::Refused(why)
            }
        })
}

pub(crate) async fn trial<H: Guest>(
    mut scenes: Scenes<H>,
    candidate: Arc<Loaded<H>>,
    running: Arc<Loaded<H>>,
    voice: Voice<Result<(), Setback>>,
) {
    while let Some(scene) = next_scene::<H>(&mut scenes).await {
        let (candidate, running) = (candidate.clone(), running.clone());
        let verdict =
            while_wanted(move |is_wanted| try_out(&*scene, &candidate, &running, is_wanted)).await;
        voice.say(verdict.clone());
        if !matches!(verdict, Err(Setback::Waiting(_))) {
            return;
        }
        sleep(RETRY_DELAY).await;
    }
}

pub(crate) async fn shadow<H: Guest>(
    mut scenes: Scenes<H>,
    mut lineups: watch::Receiver<Result<Lineup<H>, NotSynced>>,
    mut candidates: Latest<Progress<H>>,
    voice: Voice<Comparison>,
) {
    while let Some(scene) = next_scene::<H>(&mut scenes).await {
        let (began, lineup) = (Instant::now(), lineups.borrow_and_update().clone());
        let candidate =
            candidates.borrow_and_update().clone().and_then(|progress| progress.state.ok());
        let is_whole =
            |lineup: &Lineup<H>| !lineup.values().any(|each| matches!(each, Standing::Starting));
        if let (Some(candidate), Some(lineup)) = (candidate, lineup.ok().filter(is_whole)) {
            let compared = while_wanted(move |is_wanted| {
                rehearsal::compare(
                    &*scene,
                    &mut candidate.quiet_batch(),
                    &mut enforcing(&lineup),
                    &|| !is_wanted(),
                )
            });
            voice.say(comparison_status(compared.await));
            sleep((began.elapsed() * SHADOW_REST).max(SHADOW_PACE)).await;
        }
        tokio::select! {
            Ok(()) = scenes.changed() => {}
            Ok(()) = lineups.changed() => {}
            Ok(()) = candidates.changed() => {}
            else => return,
        }
    }
}

pub fn comparison_status(it: rehearsal::Comparison) -> Comparison {
    let [subjects, compared, differing, failed] =
        [it.subjects, it.compared, it.differing, it.failed].map(|count| count as i64);
    let examples =
        it.examples.into_iter().map(|rehearsal::Difference { subject, running, candidate }| {
            Difference { subject, running, candidate }
        });
    Comparison { subjects, compared, differing, failed, examples: examples.collect() }
}

async fn next_scene<H: Guest>(scenes: &mut Scenes<H>) -> Option<Arc<H::Scene>> {
    scenes.wait_for(Option::is_some).await.ok()?.clone()
}
