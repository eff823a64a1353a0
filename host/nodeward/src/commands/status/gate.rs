//! What `--wait` waits for: a live controller that has acted on the configuration as it is now, and
//! has found nothing wrong.

use std::collections::BTreeSet;

use jiff::Timestamp;
use nodeward_api::{HoldStatus, HostState, InputVersion, Mode, PolicyStatus};
use nodeward_jobs::Job;
use nodeward_model::brake::{Reason, job_of};
use nodeward_output as output;
use nodeward_policies::{PolicyObject, config_maps};
use nodeward_runtime::{ApiError, Client, Collection, list_all, list_version};
use tokio::time::Instant;

use super::Status;
use crate::commands::liveness::{Leader, Liveness};
use crate::jobs::for_each_job;

/// These jobs are Progressing while they write to nodes, which in a busy cluster may be always.
/// `observed` already covers the writes that the configuration caused.
const BUSY_WITH_NODES: [&str; 2] = ["Cidr: ", "Labels: "];

/// Why the gate does not open.
pub enum Closed {
    /// Waiting may help.
    NotYet(String),
    /// Only a person can help.
    Failed(String),
}

/// Remembers the Lease from one check to the next, since only a renewal proves that its holder lives.
#[derive(Default)]
pub struct Gate {
    /// The renewal time in the Lease at the last check.
    renewal: Option<Timestamp>,
    /// When it was last seen to change.
    renewed_at: Option<Instant>,
}

impl Gate {
    /// The status must have been read before this call. The configuration is listed after it, so
    /// whatever had been applied by then is taken into account.
    pub async fn check(
        &mut self,
        client: &Client,
        status: &Status,
        liveness: &Liveness,
    ) -> Result<(), Closed> {
        let host = &status.host;
        self.leader_is_alive(host, liveness)?;
        policies_are_seen(client, host).await?;
        none_is_held(status, host.policies.iter().flat_map(|policy| &policy.holds))?;
        policies_run(host)?;
        is_available(host)?;
        jobs_have_finished(host).or_else(|closed| nothing_fails(host).and(Err(closed)))?;
        lists_are_seen(client, host).await?;
        none_is_held(status, host.holds())?;
        approvals_are_spent(status)?;
        nothing_fails(host)
    }

    fn leader_is_alive(&mut self, host: &HostState, liveness: &Liveness) -> Result<(), Closed> {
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

fn not_yet(why: impl Into<String>) -> Result<(), Closed> {
    Err(Closed::NotYet(why.into()))
}

/// A gate that may not look must not open, and waiting brings no permission.
fn unreadable(what: &str, error: &ApiError) -> Closed {
    let why = format!("cannot tell {what}: {error}");
    if error.code() == Some(403) { Closed::Failed(why) } else { Closed::NotYet(why) }
}

/// Just after an apply, the status still describes the ConfigMaps as they were.
async fn policies_are_seen(client: &Client, host: &HostState) -> Result<(), Closed> {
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

fn policies_run(host: &HostState) -> Result<(), Closed> {
    let mut all = host.policies.iter();
    if let Some(policy) = all.clone().find(|policy| policy.phase == PolicyStatus::REFUSED) {
        let PolicyStatus { name, wanted, error, .. } = policy;
        let version =
            if wanted.is_empty() { String::new() } else { format!(" (version {wanted})") };
        return Err(Closed::Failed(format!(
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

fn is_available(host: &HostState) -> Result<(), Closed> {
    match host.conditions.iter().find(|condition| condition.type_ == "Available") {
        Some(available) if available.status == "True" => Ok(()),
        Some(available) => not_yet(&available.message),
        None => not_yet("the status has no conditions"),
    }
}

/// Each job has finished a pass, and with the very policies that are running.
fn jobs_have_finished(host: &HostState) -> Result<(), Closed> {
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

async fn lists_are_seen(client: &Client, host: &HostState) -> Result<(), Closed> {
    for (job, inputs) in &host.observed {
        for seen in inputs.iter().filter(|input| !input.is_policy()) {
            let Some(collection) = Collection::at(&seen.input) else {
                let input = output::inline(&seen.input);
                return Err(Closed::Failed(format!(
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

/// A job that only observes lists what it would hold, and keeps approvals until it enforces.
fn is_enforced(host: &HostState, digest: &str) -> bool {
    host.mode_of(job_of(digest)) == Some(Mode::Enforce)
}

/// A hold that has been approved is about to go.
fn none_is_held<'a>(
    Status { host, approvals, generation, .. }: &Status,
    holds: impl Iterator<Item = &'a HoldStatus>,
) -> Result<(), Closed> {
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
    // A partial answer often ends by itself, as when a node's worker is restarted.
    match held.iter().all(|hold| hold.reason == Reason::Partial.name()) {
        _ if held.is_empty() => Ok(()),
        true => not_yet(why),
        false => Err(Closed::Failed(why)),
    }
}

/// An approval is removed once its changes have been written.
fn approvals_are_spent(Status { host, approvals, .. }: &Status) -> Result<(), Closed> {
    match approvals.iter().find(|digest| is_enforced(host, digest)) {
        Some(digest) => not_yet(format!("the changes approved as {digest} have not been written")),
        None => Ok(()),
    }
}

fn nothing_fails(host: &HostState) -> Result<(), Closed> {
    let raised = || host.conditions.iter().filter(|condition| condition.status == "True");
    if let Some(failing) = raised().find(|condition| condition.type_.ends_with("Degraded")) {
        return not_yet(&failing.message);
    }
    let progressing = raised().filter(|condition| condition.type_ == "Progressing");
    let mut lines = progressing.flat_map(|condition| condition.message.lines());
    let line = lines.find(|line| !BUSY_WITH_NODES.iter().any(|job| line.starts_with(job)));
    line.map_or(Ok(()), not_yet)
}
