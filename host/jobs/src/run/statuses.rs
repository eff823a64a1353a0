//! The statuses of MaintenanceRuns.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use nodeward_api::{ActiveNode, FailedNode, MaintenanceRun, RunCounts, RunPhase, RunStatus};
use nodeward_model::UnixTime;
use nodeward_model::text::{counted, joined};
use nodeward_runtime::clock::time;
use nodeward_runtime::{Amendment, Collection};

use super::input::Objects;
use super::objects::RunObject;
use super::planner::{Plan, RunPlan, RunState, Stage, Task};
use crate::drain::planner::Pool;
use crate::object_status::{Conditions, amendment};

const MAX_ACTIVE: usize = 50;
const MAX_FAILED: usize = 20;

/// Remembers the conditions that it has asked for, since the cache may not show them yet.
#[derive(Default)]
pub(super) struct Statuses(HashMap<String, Vec<Condition>>);

/// A run, and the status that it is to have.
pub(super) struct Update {
    pub object: Arc<RunObject>,
    pub status: RunStatus,
}

/// What a run is doing, in words.
pub(super) struct Summary {
    pub phase: RunPhase,
    pub reason: &'static str,
    pub message: String,
    /// Whether it will not finish until a person acts.
    pub needs_person: bool,
}

impl Update {
    pub fn amendment(&self) -> Option<Amendment> {
        // A write that lands after a retry must not say that the run has halted again.
        let (status, is_exact) = (self.status.clone(), self.status.phase == Some(RunPhase::Halted));
        amendment(Collection::of::<MaintenanceRun>, &self.object.stored, status, is_exact)
    }
}

impl Statuses {
    /// Keeps each run's counts, and says why it does not go on.
    pub fn while_observing(&mut self, runs: &[Arc<RunObject>], now: UnixTime) -> Vec<Update> {
        let each = runs.iter().map(|object| {
            let status = object.stored.status.clone();
            let phase = status.phase.unwrap_or(RunPhase::Pending);
            let summary = match &object.run.error {
                _ if phase == RunPhase::Succeeded => None,
                Some(error) => Some(Summary::new(phase, "Invalid", error.clone(), true)),
                None => Some(Summary::new(
                    phase,
                    "Observing",
                    "the controller only observes runs; it would do this one with --enforce=run"
                        .into(),
                    false,
                )),
            };
            (object, status, summary)
        });
        self.update(each, now)
    }

    pub fn after(&mut self, objects: &Objects, plan: &Plan, has_drains: bool) -> Vec<Update> {
        let each = objects.runs.iter().filter_map(|object| {
            let run_plan = plan.runs.get(&object.run.name).filter(|_| !object.is_deleting)?;
            let (status, mut summary) = describe(objects, plan, object, run_plan);
            if !has_drains && run_plan.state == RunState::Running {
                let message =
                    "no node is drained for it, since the controller lacks --enforce=drain";
                summary = Summary::new(summary.phase, "DrainsNotEnforced", message.into(), true);
            }
            Some((object, status, Some(summary)))
        });
        self.update(each, objects.now)
    }

    fn update<'a>(
        &mut self,
        runs: impl Iterator<Item = (&'a Arc<RunObject>, RunStatus, Option<Summary>)>,
        now: UnixTime,
    ) -> Vec<Update> {
        let asked = std::mem::take(&mut self.0);
        let each = runs.map(|(object, mut status, summary)| {
            let stored = &object.stored;
            if let Some(Summary { phase, reason, message, needs_person }) = summary {
                let earlier = [
                    &stored.status.conditions[..],
                    asked.get(&stored.uid).map_or(&[], Vec::as_slice),
                ];
                let conditions = Conditions { earlier, generation: stored.generation, now };
                let is_ready = phase == RunPhase::Succeeded || reason == "Template";
                let degraded = match needs_person {
                    true => conditions.make("Degraded", true, reason, &message),
                    false => conditions.make("Degraded", false, "AsExpected", ""),
                };
                status.conditions =
                    vec![conditions.make("Ready", is_ready, reason, &message), degraded];
                status.phase = Some(phase);
            }
            status.observed_generation = stored.generation;
            self.0.insert(stored.uid.clone(), status.conditions.clone());
            Update { object: object.clone(), status }
        });
        each.collect()
    }
}

impl Summary {
    fn new(phase: RunPhase, reason: &'static str, message: String, needs_person: bool) -> Self {
        Self { phase, reason, message, needs_person }
    }
}

/// Returns a run's status without its phase and conditions, and the summary that those are made from.
pub(super) fn describe(
    objects: &Objects,
    plan: &Plan,
    object: &RunObject,
    run_plan: &RunPlan,
) -> (RunStatus, Summary) {
    let (progress, run) = (&plan.ledger.progress, &object.run);
    let record = progress.record(run);
    let tasks = match record {
        Some(record) => Vec::from_iter(progress.tasks_of(record)),
        // A template shows the repairs that use it.
        None => progress
            .tasks
            .iter()
            .filter(|it| it.run == run.name && it.stage != Stage::Succeeded)
            .collect(),
    };
    let (failed, active): (Vec<&Task>, Vec<&Task>) =
        tasks.iter().partition(|it| it.stage == Stage::Failed);
    let (succeeded, skipped) = record.map_or((0, 0), |record| (record.succeeded, record.skipped));
    let counts = [run_plan.waiting.len(), active.len(), succeeded, failed.len(), skipped]
        .map(|it| it as i64);
    let [waiting, active_count, succeeded, failed_count, skipped] = counts;
    let active = active.iter().take(MAX_ACTIVE).map(|task| ActiveNode {
        node: task.node.to_string(),
        stage: format!("{:?}", task.stage),
        since: time(task.since),
        message: plan.waits.get(&task.node).cloned().unwrap_or_default(),
    });
    let failed = failed.iter().take(MAX_FAILED).filter_map(|task| {
        let failure = task.failure.clone()?;
        let (node, reason) = (task.node.to_string(), failure.reason.to_string());
        Some(FailedNode {
            node,
            reason,
            message: failure.message,
            exit_code: failure.exit_code,
            log: failure.log,
        })
    });
    let status = RunStatus {
        nodes: RunCounts {
            total: counts.iter().sum(),
            waiting,
            active: active_count,
            succeeded,
            failed: failed_count,
            skipped,
        },
        attempts: record.map_or(0, |record| record.attempts as i64),
        active: active.collect(),
        failed: failed.collect(),
        ..RunStatus::default()
    };
    let is_inherited = record.is_some_and(|record| record.is_inherited);
    let summary = summarize(objects, &run.name, run_plan, &status, is_inherited);
    (status, summary)
}

fn summarize(
    objects: &Objects,
    name: &str,
    plan: &RunPlan,
    status: &RunStatus,
    is_inherited: bool,
) -> Summary {
    use RunPhase::{Halted, Pending, Running, Succeeded};
    let idle = if status.attempts == 0 { Pending } else { Running };
    let failure = |what: &str| {
        let first = status.failed.first().map(|it| format!("; node {}: {}", it.node, it.message));
        format!(
            "{what}{}. Mend that and run `nodeward run retry {name}`, or skip a node with `nodeward release --force`",
            first.unwrap_or_default()
        )
    };
    let (phase, reason, message, needs_person) = match &plan.state {
        RunState::Template => (Pending, "Template", "it has no nodeSelector, so only a pool's repair can use it".into(), false),
        RunState::Checking => (idle, "Checking", "the API server is checking its pods".into(), false),
        RunState::Invalid(why) => (if status.attempts == 0 { Pending } else { Halted }, "Invalid", why.clone(), true),
        RunState::NoNodes => (Pending, "NoNodes", "its nodeSelector matches no node".into(), true),
        RunState::TooManyRuns => (Pending, "TooManyRuns", "it begins once fewer runs are under way".into(), false),
        RunState::Suspended => (idle, "Suspended", format!("it begins no further node until `nodeward run resume {name}`"), false),
        RunState::ProgressLost => {
            let message = format!("the RunLedger was deleted or restored, so some finished nodes are forgotten; to go on and do those again, run `nodeward run retry {name}`");
            (Halted, "ProgressLost", message, true)
        }
        RunState::Interrupted(nodes) => {
            let message = format!("it was deleted before it had finished with {}; to go on and do the work there again, run `nodeward run retry {name}`", joined(nodes));
            (Halted, "Interrupted", message, true)
        }
        RunState::TrialFailed => (Halted, "TrialFailed", failure("no node has succeeded with these templates, and one has failed"), true),
        RunState::TooManyFailures => (Halted, "TooManyFailures", failure("more nodes have failed than maxFailures allows"), true),
        RunState::NodesFailed => (Halted, "NodesFailed", failure("only nodes that have failed are left"), true),
        RunState::EditedTooLate => {
            (Halted, "EditedTooLate", "it was edited after it had succeeded, and does nothing more; for other work or other nodes, use a new name".into(), true)
        }
        RunState::Succeeded if is_inherited => {
            (Succeeded, "Succeeded", "a run with this name and these templates has succeeded before; to do the work again, use a new name".into(), false)
        }
        RunState::Succeeded => {
            let RunCounts { succeeded, skipped, .. } = status.nodes;
            let skipped = if skipped == 0 { String::new() } else { format!(", and {skipped} skipped") };
            (Succeeded, "Succeeded", format!("{} done{skipped}", counted(succeeded as usize, "node")), false)
        }
        RunState::Running if status.nodes.active > 0 => {
            let message = if plan.is_trial { "it is tried on one node, before any other" } else { "its nodes are being worked on" };
            (Running, "Working", message.into(), false)
        }
        RunState::Running => {
            let (reason, message, needs_person) = obstacle(objects, plan);
            (idle, reason, message, needs_person || status.nodes.failed > 0)
        }
    };
    Summary { phase, reason, message, needs_person }
}

/// Says why a run that may go on has no node to work on.
fn obstacle(objects: &Objects, plan: &RunPlan) -> (&'static str, String, bool) {
    let statuses = || objects.pools.iter().map(|pool| &pool.stored.status);
    let is_ours = |node: &str| plan.waiting.binary_search_by(|it| (**it).cmp(node)).is_ok();
    let draining = statuses().flat_map(|it| &it.slots).map(|it| (&it.node, &it.message));
    let in_line = statuses().flat_map(|it| &it.waiting).map(|it| (&it.node, &it.message));
    if let Some((node, why)) = draining.chain(in_line).find(|(node, _)| is_ours(node)) {
        return ("WaitingForDrain", format!("node {node}: {why}"), false);
    }
    let pools = Vec::from_iter(objects.pools.iter().map(|it| it.pool.clone()));
    let mut nodes = objects.nodes.iter().filter(|node| is_ours(&node.name));
    match (&plan.without_agent, nodes.find(|node| Pool::of(node, &pools).is_none())) {
        (Some(node), _) => (
            "NoAgent",
            format!("node {node} has no agent to reboot it, so it is not drained"),
            true,
        ),
        (_, Some(node)) => (
            "NoPool",
            format!("no MaintenancePool selects node {}, so it is never drained", node.name),
            true,
        ),
        _ => ("WaitingForDrain", "it waits for a node to be drained".into(), false),
    }
}
