//! Has the API server check each run's pods in a dry run, so that no node is drained for a pod
//! that would then be refused.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use nodeward_model::text::Text;
use nodeward_runtime::{ApiError, Client};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::objects::RunObject;
use super::planner::Step;
use super::pods;
use crate::drain;

/// A refusal may end without an edit of the run, as when its namespace is made.
const AGAIN_AFTER: Duration = Duration::from_secs(10);

/// A check that got no answer is repeated sooner.
const UNANSWERED_AFTER: Duration = Duration::from_secs(1);

/// The verdict on each run's templates, by its digest.
#[derive(Default)]
pub(super) struct Checks {
    pub verdicts: BTreeMap<Text, Result<(), String>>,
    /// The digests that are being checked, or wait to be checked again.
    running: Vec<Text>,
    tasks: JoinSet<(Text, Result<(), String>)>,
}

impl Checks {
    /// Starts a check of each run that has not passed one, and forgets the runs that are gone.
    pub fn follow(&mut self, client: &Client, namespace: &str, runs: &[Arc<RunObject>]) {
        self.verdicts.retain(|digest, _| runs.iter().any(|it| it.run.digest == *digest));
        for object in
            runs.iter().filter(|it| it.run.error.is_none() && it.run.reported_successes.is_none())
        {
            let digest = object.run.digest.clone();
            let delay = match self.verdicts.get(&digest) {
                _ if self.running.contains(&digest) => continue,
                Some(Ok(())) => continue,
                Some(Err(_)) => AGAIN_AFTER,
                None => Duration::ZERO,
            };
            self.running.push(digest.clone());
            let (client, namespace, object) =
                (client.clone(), namespace.to_owned(), object.clone());
            self.tasks.spawn(async move {
                sleep(delay).await;
                (digest, check(&client, &namespace, &object).await)
            });
        }
    }

    /// Notes that a real pod was not made. If it was refused, its run stops until a check passes again.
    pub fn note_failure(&mut self, run: &RunObject, step: Step, error: &ApiError) {
        if is_refusal(error) {
            self.verdicts.insert(run.run.digest.clone(), Err(format!("{}: {error}", step.name())));
        }
    }

    /// Waits until a check has ended.
    pub async fn changed(&mut self) {
        let Some(Ok((digest, verdict))) = self.tasks.join_next().await else {
            return std::future::pending().await;
        };
        self.running.retain(|other| *other != digest);
        self.verdicts.insert(digest, verdict);
    }
}

async fn check(client: &Client, namespace: &str, object: &RunObject) -> Result<(), String> {
    for step in [Step::Work, Step::Verify] {
        let Some(template) = object.template(step) else { continue };
        let name = format!("{}-{}", object.run.name, step.name());
        let pod = pods::from_template(template, [&name, &object.run.name, "any", "check"]);
        while let Err(error) =
            client.create_strictly(&pods::collection(namespace), &pod, true).await
        {
            if is_refusal(&error) {
                return Err(format!("{}: {error}", step.name()));
            }
            sleep(UNANSWERED_AFTER.max(error.asked_delay())).await;
        }
    }
    Ok(())
}

/// Whether the API server has refused a pod. A 404 means that its namespace does not exist.
fn is_refusal(error: &ApiError) -> bool {
    error.code() == Some(404) || drain::is_refusal(error)
}
