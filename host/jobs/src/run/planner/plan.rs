//! One pass: step every task, let each run begin what it may, and ask the drain job for the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::list::List;
use nodeward_model::node::{Node, find_node};
use nodeward_model::text::Text;
use nodeward_nodestate::planner::is_later_retry;

use super::task::TaskContext;
use super::{Failure, Ledger, PodAction, Progress, Record, Run, RunPlan, RunPod, Stage, Task};
use crate::drain::planner::{self as drain, REPAIR, earliest, run_requestor};

/// How many of a run's finished pods are kept, for their logs.
const KEPT_PODS: usize = 20;

/// A pass deletes at most this many old pods. Their deletion triggers the next pass.
const MAX_DELETIONS: usize = 32;

/// The cluster, from complete lists.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// The Nodes, sorted by name.
    pub nodes: List<Node>,
    /// The runs that are not being deleted, oldest first.
    pub runs: Vec<Arc<Run>>,
    /// The pods in the runs' namespace, sorted by name.
    pub pods: List<RunPod>,
    /// What each node's agent reports. It is empty while no run needs it.
    pub agents: BTreeMap<Text, Agent>,
    /// The drain job's ledger, as it was last seen.
    pub drains: Arc<drain::Ledger>,
    /// The result of the API server's dry run of each run's pods, keyed by the run's digest. A run
    /// whose pods have not been checked yet begins nothing.
    pub checked: BTreeMap<Text, Result<(), String>>,
    /// Why requests about a pod keep failing, by its name.
    pub errors: BTreeMap<Text, String>,
}

/// What a node's agent reports.
#[derive(Clone, Debug, Default)]
pub struct Agent {
    pub boot_id: Text,
    /// The token of the order for which it has found no reboot to be required.
    pub reboot_not_required: Text,
    pub warning: Option<String>,
}

/// The result of one pass. Nothing in it may be done, or told to anyone, until `ledger` is stored.
#[derive(Debug, Default)]
pub struct Plan {
    pub ledger: Ledger,
    pub actions: Vec<PodAction>,
    /// The result for each of the view's runs, by name.
    pub runs: BTreeMap<Text, RunPlan>,
    /// What each task waits for, by its node.
    pub waits: BTreeMap<Text, String>,
    pub again_at: Option<UnixTime>,
}

/// The working state of one call of [`plan`].
pub(super) struct Pass<'a> {
    pub view: &'a View,
    pub plan: Plan,
    pub now: UnixTime,
}

pub fn plan(view: &View, ledger: &Ledger, now: UnixTime) -> Plan {
    let mut progress = ledger.progress.clone();
    progress.sync_records(view, now);
    let tasks = std::mem::take(&mut progress.tasks);
    let mut pass = Pass { view, plan: Plan::default(), now };
    pass.plan.ledger.progress = progress;
    tasks.into_iter().for_each(|task| pass.step(task));
    pass.adopt_stray_pods();
    pass.begin_repairs();
    for run in &view.runs {
        let earlier = ledger.requests.queues.iter().find(|queue| queue.run == run.name);
        pass.adopt_failed_nodes(run);
        pass.plan_run(run, earlier);
    }
    pass.delete_old_pods();
    let Ledger { progress, requests } = &mut pass.plan.ledger;
    requests.begun = progress.tasks.iter().map(|task| task.request(view)).collect();
    // After a restart a template has not been checked yet, so the result in the ledger is used.
    let is_usable = |run: &&Arc<Run>| match view.checked.get(&run.digest) {
        _ if run.selector.is_some() || run.error.is_some() => false,
        Some(verdict) => verdict.is_ok(),
        None => ledger.requests.templates.contains(&run.name),
    };
    let templates = view.runs.iter().filter(is_usable);
    requests.templates = templates.map(|run| run.name.clone()).collect();
    pass.plan
}

impl View {
    pub fn run(&self, name: &str) -> Option<&Arc<Run>> {
        self.runs.iter().find(|run| *run.name == *name)
    }

    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        find_node(&self.nodes, name)
    }

    pub(super) fn pod(&self, name: &str) -> Option<&RunPod> {
        let index = self.pods.binary_search_by(|pod| (*pod.name).cmp(name)).ok()?;
        Some(&self.pods[index])
    }

    pub(super) fn context<'a>(
        &'a self,
        run: &'a Run,
        node: &'a Node,
        now: UnixTime,
    ) -> TaskContext<'a> {
        let (slot, agent) = (self.drains.slot(&node.uid), self.agents.get(&node.name));
        TaskContext { view: self, run, node, slot, agent, now }
    }

    /// Returns what is wrong with a run's spec or its pods.
    pub(super) fn refusal<'a>(&'a self, run: &'a Run) -> Option<&'a String> {
        run.error.as_ref().or_else(|| self.checked.get(&run.digest)?.as_ref().err())
    }
}

impl<'a> Pass<'a> {
    pub fn progress(&mut self) -> &mut Progress {
        &mut self.plan.ledger.progress
    }

    /// Returns the task's run, or None if the task is orphaned.
    fn run_of(&self, task: &Task) -> Option<&'a Run> {
        let run = self.view.run(&task.run)?;
        let is_wanted = match &task.record {
            Some(id) => self.plan.ledger.progress.record(run).is_some_and(|it| it.id == *id),
            None => self.is_step_of_repair(task),
        };
        is_wanted.then_some(run)
    }

    pub fn record_of(&mut self, task: &Task) -> Option<&mut Record> {
        self.progress().runs.iter_mut().find(|record| Some(&record.id) == task.record.as_ref())
    }

    pub fn has_task_on(&self, node: &Text) -> bool {
        self.plan.ledger.progress.tasks.iter().any(|task| task.node == *node)
    }

    pub fn is_step_of_repair(&self, task: &Task) -> bool {
        self.view.drains.repairs.iter().any(|repair| repair.token() == Some(&task.token))
    }

    /// Moves one task on, and puts it back in the ledger unless it is over.
    pub fn step(&mut self, mut task: Task) {
        let (view, now) = (self.view, self.now);
        let requestors = [&*run_requestor(&task.run), REPAIR].map(Text::from);
        if requestors.iter().any(|requestor| view.drains.is_overridden(&task.node, requestor)) {
            self.plan
                .actions
                .extend(task.pods(view).filter(|it| it.is_at_work()).filter_map(RunPod::delete));
            if task.pods(view).any(|pod| pod.is_at_work() && !pod.is_deleting) {
                return self.progress().tasks.push(task);
            }
            return self.finish(&task, false);
        }
        // A DrainLedger that was deleted gets its repairs back along with its slots. If a repair's
        // task were dropped meanwhile, it would begin again, and reboot the node a second time.
        let has_lost_slot = |node: &Arc<Node>| {
            drain::slot_of(node).is_some() && view.drains.slot(&node.uid).is_none()
        };
        if task.record.is_none() && view.node(&task.node).is_some_and(has_lost_slot) {
            return self.progress().tasks.push(task);
        }
        let Some(run) = self.run_of(&task) else { return self.end_orphaned(task) };
        let Some(node) = view.node(&task.node) else {
            if task.stage != Stage::Failed {
                task.fail(
                    Failure::new("NodeDeleted", "its Node was deleted"),
                    run.retry.clone(),
                    now,
                );
            }
            // A retry forgets the node. A Node that later has its name is a new one to the run.
            let is_forgotten = is_later_retry(&run.retry, &task.retry);
            return self.progress().tasks.extend((!is_forgotten).then_some(task));
        };
        let context = view.context(run, node, now);
        if task.stage == Stage::Failed && is_later_retry(&context.retry(), &task.retry) {
            self.retry(&mut task);
        }
        // The next stage depends on the spec, so the task waits while the spec is invalid.
        let waiting = match &run.error {
            Some(error) if task.is_under_way() => {
                format!("it waits for the run to be mended: {error}")
            }
            _ => task.advance(&context, &mut self.plan.actions),
        };
        if task.stage == Stage::Succeeded && task.record.is_some() {
            return self.finish(&task, true);
        }
        self.plan.again_at = earliest(self.plan.again_at, task.deadline(run, now));
        self.plan.waits.insert(task.node.clone(), waiting);
        self.progress().tasks.push(task);
    }

    /// Turns a failed task into a new attempt, once its pods have stopped.
    fn retry(&mut self, task: &mut Task) {
        let (running, now) =
            (Vec::from_iter(task.pods(self.view).filter(|it| it.is_at_work())), self.now);
        self.plan.actions.extend(running.iter().filter_map(|pod| pod.delete()));
        if let Some(record) = self.record_of(task).filter(|_| running.is_empty()) {
            (task.token, task.failure) = (record.new_token(), None);
            task.enter(Stage::Draining, now);
        }
    }

    /// Counts a node as succeeded or skipped.
    pub fn finish(&mut self, task: &Task, has_succeeded: bool) {
        let Some(record) = self.record_of(task) else { return };
        record.done.insert(&task.node);
        if has_succeeded {
            (record.succeeded, record.proven_digest) = (record.succeeded + 1, task.digest.clone());
        } else {
            record.skipped += 1;
        }
    }

    /// Begins the work of each repair whose step is a run.
    fn begin_repairs(&mut self) {
        let (view, now) = (self.view, self.now);
        for repair in &view.drains.repairs {
            let (Some((name, token)), Some(node)) = (repair.due_run(), view.node(&repair.node))
            else {
                continue;
            };
            if self.has_task_on(&node.name) {
                continue;
            }
            let mut task = Task {
                run: name.clone(),
                node: node.name.clone(),
                token: token.clone(),
                began: now,
                ..Task::default()
            };
            let refusal = match view.run(name) {
                None => "does not exist".into(),
                Some(run) if run.selector.is_some() => {
                    "has a nodeSelector, so it is no template".into()
                }
                Some(run) if !view.can_reboot(run, node) => {
                    "reboots, and the node has no agent".into()
                }
                Some(run) => match view.refusal(run) {
                    Some(why) => format!("is refused: {why}"),
                    None => {
                        let context = view.context(run, node, now);
                        if !run.is_suspended && context.may_begin(token, false) {
                            task.begin(&context);
                            self.step(task);
                        }
                        continue;
                    }
                },
            };
            let message = format!("MaintenanceRun {name} {refusal}");
            task.fail(Failure::new("RunRefused", message), Text::default(), now);
            self.progress().tasks.push(task);
        }
    }

    /// Deletes the pods that belong to no task, except each run's latest finished ones.
    fn delete_old_pods(&mut self) {
        let view = self.view;
        let in_use = Vec::from_iter(self.progress().tasks.iter().flat_map(|it| it.pods(view)));
        let is_unused =
            |pod: &&RunPod| !pod.is_at_work() && !in_use.iter().any(|it| it.name == pod.name);
        let mut unused = Vec::from_iter(view.pods.iter().map(|pod| &**pod).filter(is_unused));
        unused.sort_by_key(|pod| Reverse(pod.created));
        let mut kept: BTreeMap<&Text, usize> = BTreeMap::new();
        unused.retain(|pod| {
            let count = kept.entry(&pod.run).or_default();
            *count += 1;
            !pod.token.is_empty()
                && (pod.node.is_none() || view.run(&pod.run).is_none() || *count > KEPT_PODS)
        });
        self.plan.actions.extend(unused.iter().filter_map(|pod| pod.delete()).take(MAX_DELETIONS));
    }
}
