//! What is left on nodes when a run is deleted, a repair moves on, or the ledger is lost.

use nodeward_model::text::Text;

use super::plan::Pass;
use super::{Failure, PodState, Progress, Record, Run, RunPod, Stage, Task};
use crate::drain::planner::earliest;

/// A record lists at most this many interrupted nodes. One is enough to halt its run.
const MAX_INTERRUPTED: usize = 20;

impl Pass<'_> {
    /// Ends an orphaned task once that is safe. The node stays drained while the task's pod may run,
    /// or while a reboot that the pod has asked for may still come. An unbound pod must be deleted
    /// first, since a late request could still bind it.
    pub(super) fn end_orphaned(&mut self, mut task: Task) {
        let (view, now) = (self.view, self.now);
        // A repair waits for the failure of a step whose run is missing.
        let is_awaited = task.record.is_none() && self.is_step_of_repair(&task);
        if is_awaited && task.stage != Stage::Failed && !task.pods(view).any(RunPod::is_at_work) {
            let message = format!("MaintenanceRun {} was deleted", task.run);
            task.fail(Failure::new("RunDeleted", message), Text::default(), now);
        }
        let left =
            Vec::from_iter(task.pods(view).filter(|it| it.node.is_none() || it.is_at_work()));
        let may_finish = |pod: &RunPod| {
            task.stage != Stage::Failed && pod.node.is_some() && pod.state == PodState::Running
        };
        self.plan
            .actions
            .extend(left.iter().filter(|it| !may_finish(it)).filter_map(|it| it.delete()));

        let (node, due) = (view.node(&task.node), task.since + task.timeout + 1);
        let pod = left.first().filter(|_| node.is_some());
        let is_rebooting = node.is_some_and(|node| node.boot_id == task.node_boot)
            && task.does_work_reboot
            && (task.stage == Stage::Rebooting
                || (task.stage == Stage::Working && self.has_pod_succeeded(&task)));
        if now < due && (pod.is_some() || is_rebooting) {
            self.plan.again_at = earliest(self.plan.again_at, Some(due));
        } else if let Some(pod) = pod {
            // There is no run status to report this, so the drain slot reports it.
            let message =
                format!("its run is gone, and pod {} has outlasted the timeout", pod.name);
            task.failure.get_or_insert_with(|| Failure::new("TimedOut", message));
        } else if !is_awaited {
            return self.record_outcome(&task);
        }
        self.progress().tasks.push(task);
    }

    /// Whether the pod of the task's present stage has succeeded.
    fn has_pod_succeeded(&self, task: &Task) -> bool {
        let is_stage_pod = |pod: &RunPod| task.pod.as_ref() == Some(&pod.uid);
        task.pods(self.view).any(|pod| is_stage_pod(pod) && pod.state == PodState::Succeeded)
    }

    /// Records how far a deleted run got on a node. If the run is created again, it then repeats no
    /// work until a person retries it.
    fn record_outcome(&mut self, task: &Task) {
        let mut slots = self.view.drains.slots.iter();
        let is_fit = slots.any(|slot| slot.node == task.node && !slot.was_unfit);
        let has_succeeded = is_fit && self.has_pod_succeeded(task);
        let Some(record) = self.record_of(task) else { return };
        if has_succeeded && (task.stage == Stage::Verifying || record.is_work_only) {
            self.finish(task, true);
        } else if record.interrupted.len() < MAX_INTERRUPTED {
            record.interrupted.push(task.node.clone());
        }
    }

    /// A pod that is at work and has no task has outlived a ledger that was lost. Its node stays
    /// drained until it ends.
    pub(super) fn adopt_stray_pods(&mut self) {
        let (view, now) = (self.view, self.now);
        for pod in view.pods.iter().filter(|pod| pod.is_at_work() && !pod.is_deleting) {
            let Some(node) = pod.node.clone().filter(|it| view.node(it).is_some()) else {
                continue;
            };
            let timeout = view.run(&pod.run).map_or(Run::TIMEOUT, |run| run.timeout);
            let (run, token) = (pod.run.clone(), pod.token.clone());
            let task =
                Task { run, node, token, began: now, since: now, timeout, ..Task::default() };
            if task.pods(view).any(|it| it.name == pod.name) && !self.has_task_on(&task.node) {
                self.progress().tasks.push(task);
            }
        }
    }

    /// The status of a run whose progress is lost still lists the nodes that had failed. Those
    /// that are still drained stay so.
    pub(super) fn adopt_failed_nodes(&mut self, run: &Run) {
        let (view, now) = (self.view, self.now);
        let slots = view.drains.slots.iter().filter(|it| it.has_drained && !it.is_abandoned);
        for slot in slots.filter(|slot| run.reported_failures.contains(&slot.node)) {
            let Progress { runs, tasks } = self.progress();
            let is_halted = |it: &&mut Record| it.uid == run.uid && it.retry_at_halt.is_some();
            let Some(record) = runs.iter_mut().find(is_halted) else { return };
            let is_left = !record.done.contains(&slot.node);
            let Some(node) = view.node(&slot.node).filter(|_| is_left) else { continue };
            // If the node's pod is still running, `adopt_stray_pods` has made an orphaned task for it.
            // The record takes over that task.
            let mut task = match tasks.iter().position(|task| task.node == node.name) {
                Some(at) if tasks[at].run == run.name && tasks[at].record.is_none() => {
                    tasks.remove(at)
                }
                Some(_) => continue,
                None => {
                    let (run, node, token) =
                        (run.name.clone(), node.name.clone(), record.new_token());
                    Task { run, node, token, began: now, ..Task::default() }
                }
            };
            task.record = Some(record.id.clone());
            let failure =
                Failure::new("ProgressLost", "it had failed before the RunLedger was lost");
            task.fail(failure, view.context(run, node, now).retry(), now);
            tasks.push(task);
        }
    }
}
