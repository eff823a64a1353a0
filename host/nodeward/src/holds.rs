//! Finds the holds of every job and policy in HostStatus.

use nodeward_api::{HoldStatus, HostState, Mode};
use nodeward_jobs::{Job, JobHook};
use nodeward_model::brake::job_of;
use nodeward_model::policy::Hook;

use crate::jobs::{for_each_hook, for_each_job};

/// The holds of one job or of one policy.
pub struct HoldList<'a> {
    /// The field of HostStatus that has them, which is `policies` or the job's name.
    pub part: &'static str,
    /// The mode of the job that they stop. One that only observes lists what it would hold.
    pub mode: Option<Mode>,
    pub holds: &'a [HoldStatus],
}

pub fn hold_lists(host: &HostState) -> Vec<HoldList<'_>> {
    let policies = host.policies.iter();
    let lists = policies.map(|it| HoldList {
        part: "policies",
        mode: mode(host, &it.hook),
        holds: &it.holds,
    });
    let mut lists: Vec<_> = lists.collect();
    for_each_job!(J => if let Some(it) = J::summarize(host) {
        lists.extend(it.holds.map(|holds| HoldList { part: J::NAME, mode: Some(it.mode), holds }));
    });
    lists
}

pub fn holds(host: &HostState) -> impl Iterator<Item = &HoldStatus> {
    hold_lists(host).into_iter().flat_map(|list| list.holds)
}

/// Returns the mode of the job that the hold with this digest stops, or None if it is disabled.
pub fn mode_behind(host: &HostState, digest: &str) -> Option<Mode> {
    mode(host, job_of(digest).trim_start_matches("policies-"))
}

/// Returns the mode of the job that has this name, or that asks the hook of this name.
fn mode(host: &HostState, mut name: &str) -> Option<Mode> {
    for_each_hook!(H => if name == H::NAME { name = <H as JobHook>::Job::NAME });
    for_each_job!(J => if name == J::NAME { return Some(J::summarize(host)?.mode) });
    None
}
