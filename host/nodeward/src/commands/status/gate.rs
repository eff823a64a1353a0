//! The checks of `nodeward status --wait`. They pass once a live controller has acted on the
//! current configuration and has found nothing wrong.

use std::collections::BTreeSet;

use jiff::Timestamp;
use nodeward_api::{HoldStatus, HostState, InputVersion, Mode, PolicyStatus};
use nodeward_jobs::Job;
use nodeward_model::brake::Reason;
use nodeward_output as output;
use nodeward_policies::{PolicyObject, config_maps};
use nodeward_runtime::{ApiError, Client, Collection, list_all, list_version};
use tokio::time::Instant;

use super::Status;
use crate::commands::liveness::{Leader, Liveness};
use crate::holds::{holds, mode_behind};
use crate::jobs::for_each_job;

/// The prefixes of the Progressing messages that are ignored. These jobs are Progressing while they
/// write to nodes, which in a busy cluster may be always. `status.observed` already covers the
/// writes that the configuration caused.
const BUSY_WITH_NODES: [&str; 2] = ["Cidr: ", "Labels: "];

/// The reason that `--wait` cannot succeed now.
pub enum CheckError {
    /// The check may pass later, so the command keeps waiting.
    NotYet(String),
    /// The check needs a person's action, so the command fails at once.
    Failed(String),
}

/// Runs the checks of `--wait`. The gate remembers the Lease between checks, because only a renewal
/// proves that the leader is alive.
#[derive(Default)]
pub struct Gate {
    /// The renewal time in the Lease at the last check.
    renewal: Option<Timestamp>,
    /// When the renewal time was last seen to change.
    renewed_at: Option<Instant>,
}

impl Gate {
    /// Checks whether the wait is over. The status must have been read before this call. The
    /// configuration is listed afterwards, so every edit that preceded the status is taken into
    /// account.
    pub async fn check(
        &mut self,
        client: &Client,
        status: &Status,
        liveness: &Liveness,
    ) -> Result<(), CheckError> {
        let host = &status.host;
        self.leader_is_alive(host, liveness)?;
        policies_are_seen(client, host).await?;
        none_is_held(status, host.policies.iter().flat_map(|policy| &policy.holds))?;
        policies_run(host)?;
        is_available(host)?;
        jobs_have_finished(host).or_else(|closed| nothing_fails(host).and(Err(closed)))?;
        lists_are_seen(client, host).await?;
        none_is_held(status, holds(host))?;
        approvals_are_spent(status)?;
        nothing_fails(host)
    }

    fn leader_is_alive(&mut self, host: &HostState, liveness: &Liveness) -> Result<(), CheckError> {
        let Leader { identity, renewal, lease_duration, mismatch } = match liveness {
            Liveness::Leading(leader) => leader,
            Liveness::NoElection => return Ok(()),
            Liveness::Unknown(error) => {
                return Err(unreadable("whether a controller is running", error));
            }
            Liveness::Lapsed(_) => return not_yet(liveness.absence().unwrap_or_default()),
        };
        if std::mem::replace(&mut self.renewal, *renewal).is_some_and(|old| Some(old) != *renewal) {
            self.renewed_at = Some(Instant::now());
        }
        if self.renewed_at.is_none_or(|at| at.elapsed() > *lease_duration) {
            return not_yet("no controller has been seen to renew the Lease");
        }
        if host.leader.as_ref() != Some(identity) {
            return not_yet(
                "the leader has not written the status; if that lasts, see whether the CRDs and the controller are as new as this program",
            );
        }
        mismatch.as_ref().map_or(Ok(()), not_yet)
    }
}

fn not_yet(why: impl Into<String>) -> Result<(), CheckError> {
    Err(CheckError::NotYet(why.into()))
}

/// Converts a failed read into a failed check. A 403 ends the wait, because waiting does not grant
/// a permission.
fn unreadable(what: &str, error: &ApiError) -> CheckError {
    let why = format!("cannot tell {what}: {error}");
    if error.code() == Some(403) { CheckError::Failed(why) } else { CheckError::NotYet(why) }
}

/// Checks that the status describes the current policy ConfigMaps, which is not yet so just after
/// an apply.
async fn policies_are_seen(client: &Client, host: &HostState) -> Result<(), CheckError> {
    let Some(controller) = host.controller.as_ref().filter(|_| !host.policies.is_empty()) else {
        return Ok(());
    };
    let version = |json: &str| PolicyObject::decode(json).resource_version;
    let stored = list_all(client, &config_maps(&controller.namespace), version).await;
    let stored =
        stored.map_err(|error| unreadable("whether the policies are up to date", &error))?;
    let seen = host.policies.iter().filter_map(|policy| policy.config_map_version.as_ref());
    if seen.collect::<BTreeSet<_>>() != stored.iter().collect() {
        return not_yet("the controller has not seen the latest edit of a policy");
    }
    Ok(())
}

/// Checks that every policy is running or turned off. A refused policy ends the wait.
fn policies_run(host: &HostState) -> Result<(), CheckError> {
    let mut all = host.policies.iter();
    if let Some(policy) = all.clone().find(|policy| policy.phase == PolicyStatus::REFUSED) {
        let PolicyStatus { name, wanted, error, .. } = policy;
        let version =
            if wanted.is_empty() { String::new() } else { format!(" (version {wanted})") };
        return Err(CheckError::Failed(format!(
            "policy {name} is refused: {}{version}",
            output::inline(error)
        )));
    }
    match all.find(|policy| ![PolicyStatus::RUNNING, PolicyStatus::OFF].contains(&&*policy.phase)) {
        Some(PolicyStatus { name, phase, error, .. }) => {
            let why = format!("policy {name} is {}: {error}", phase.to_lowercase());
            not_yet(why.trim_end_matches([':', ' ']))
        }
        None => Ok(()),
    }
}

fn is_available(host: &HostState) -> Result<(), CheckError> {
    match host.conditions.iter().find(|condition| condition.type_ == "Available") {
        Some(available) if available.status == "True" => Ok(()),
        Some(available) => not_yet(&available.message),
        None => not_yet("the status has no conditions"),
    }
}

/// Checks that each job has finished a pass with the policy versions that are now running.
fn jobs_have_finished(host: &HostState) -> Result<(), CheckError> {
    for_each_job!(J => if J::summarize(host).is_some() && !host.observed.contains_key(J::NAME) {
        return not_yet(format!("the {} job has not finished a pass and its writes", J::NAME));
    });
    let running = host.policies.iter().filter_map(|policy| {
        let digest = policy.shadow.as_ref().map_or(&policy.running, |shadow| &shadow.enforcing);
        (!digest.is_empty()).then(|| InputVersion::of_policy(&policy.hook, &policy.name, digest))
    });
    let used = host.observed.values().flatten().filter(|input| input.is_policy()).cloned();
    let (running, used): (BTreeSet<_>, BTreeSet<_>) = (running.collect(), used.collect());
    match running.symmetric_difference(&used).next() {
        Some(InputVersion { input, .. }) => {
            not_yet(format!("no job has finished a pass since {input} changed"))
        }
        None => Ok(()),
    }
}

/// Checks that each job has finished acting on the current versions of the objects that configure
/// it.
async fn lists_are_seen(client: &Client, host: &HostState) -> Result<(), CheckError> {
    for (job, inputs) in &host.observed {
        for seen in inputs.iter().filter(|input| !input.is_policy()) {
            let Some(collection) = Collection::at(&seen.input) else {
                let input = output::inline(&seen.input);
                return Err(CheckError::Failed(format!(
                    "the {job} job reads {input}, which this program cannot check; use one as new as the controller"
                )));
            };
            let stored = list_version(client, &collection.clone().optional()).await;
            let what = || format!("whether the {job} job is up to date");
            if stored.map_err(|error| unreadable(&what(), &error))? != *seen {
                return not_yet(format!(
                    "the {job} job has not finished with the latest {collection}"
                ));
            }
        }
    }
    Ok(())
}

/// Returns whether the job that a digest belongs to enforces. A job that only observes lists what
/// it would hold and keeps its approvals, so neither should prolong the wait.
fn is_enforced(host: &HostState, digest: &str) -> bool {
    mode_behind(host, digest) == Some(Mode::Enforce)
}

/// Checks that no enforcing job holds a change. An approved hold is ignored, because it is about to
/// end.
fn none_is_held<'a>(
    Status { host, approvals, generation, .. }: &Status,
    holds: impl Iterator<Item = &'a HoldStatus>,
) -> Result<(), CheckError> {
    if host.observed_generation != *generation {
        return not_yet("the controller has not seen the latest approval");
    }
    let held: Vec<_> = holds
        .filter(|it| is_enforced(host, &it.digest) && !approvals.contains(&it.digest))
        .collect();
    let lines = held.iter().map(|HoldStatus { message, digest, .. }| {
        format!("\n  {}; fix the cause, or run: nodeward approve {digest}", output::inline(message))
    });
    let why = format!("changes are held:{}", lines.collect::<String>());
    // A hold for a partial answer often ends by itself, as when a node's nfd-worker has restarted.
    match held.iter().all(|hold| hold.reason == Reason::Partial.name()) {
        _ if held.is_empty() => Ok(()),
        true => not_yet(why),
        false => Err(CheckError::Failed(why)),
    }
}

/// Checks that no enforcing job has an approval left. The controller removes an approval once its
/// changes are written.
fn approvals_are_spent(Status { host, approvals, .. }: &Status) -> Result<(), CheckError> {
    match approvals.iter().find(|digest| is_enforced(host, digest)) {
        Some(digest) => not_yet(format!("the changes approved as {digest} have not been written")),
        None => Ok(()),
    }
}

/// Checks that nothing is degraded, and that nothing is progressing apart from routine writes to
/// nodes.
fn nothing_fails(host: &HostState) -> Result<(), CheckError> {
    let raised = || host.conditions.iter().filter(|condition| condition.status == "True");
    if let Some(failing) = raised().find(|condition| condition.type_.ends_with("Degraded")) {
        return not_yet(&failing.message);
    }
    let progressing = raised().filter(|condition| condition.type_ == "Progressing");
    let mut lines = progressing.flat_map(|condition| condition.message.lines());
    let line = lines.find(|line| !BUSY_WITH_NODES.iter().any(|job| line.starts_with(job)));
    line.map_or(Ok(()), not_yet)
}
