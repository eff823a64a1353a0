//! What is left on nodes when a run is deleted, a repair moves on, or the ledger is lost.

use nodeward_model::text::Text;

use super::plan::Pass;
use super::{Failure, PodState, Run, RunPod, Stage, Task};

/// A record names no more nodes than this. One is enough to halt its run.
const MAX_INTERRUPTED: usize = 20;

impl Pass<'_> {
    /// Keeps the node of a task that nobody wants any more, for as long as its pod may run. A pod
    /// that is not bound yet may still be, so that has to be gone too.
    pub(super) fn end_unwanted(&mut self, mut task: Task) {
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

        let Some(pod) = left.first().filter(|_| view.node(&task.node).is_some()) else {
            return if is_awaited {
                self.progress().tasks.push(task)
            } else {
                self.remember(&task)
            };
        };
        // No run is left to say that it is stuck, so its slot must.
        let due = task.since + task.timeout + 1;
        if now >= due {
            let message =
                format!("its run is gone, and pod {} has outlasted the timeout", pod.name);
            task.failure.get_or_insert_with(|| Failure::new("TimedOut", message));
        } else {
            self.plan.again_at = self.plan.again_at.into_iter().chain([due]).min();
        }
        self.progress().tasks.push(task);
    }

    /// Notes how far a deleted run got on a node, so that it repeats nothing unasked if it returns.
    fn remember(&mut self, task: &Task) {
        let has_succeeded = task.pods(self.view).last().is_some_and(|pod| {
            task.pod.as_ref() == Some(&pod.uid) && pod.state == PodState::Succeeded
        });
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
            let is_free = !self.has_task_on(&slot.node);
            let mut records = self.progress().runs.iter_mut().filter(|it| it.uid == run.uid);
            let Some(record) = records.find(|it| it.retry_at_halt.is_some()) else { return };
            if is_free && !record.done.contains(&slot.node) {
                let mut task = Task {
                    run: run.name.clone(),
                    record: Some(record.id.clone()),
                    node: slot.node.clone(),
                    token: record.new_token(),
                    began: now,
                    ..Task::default()
                };
                let failure =
                    Failure::new("ProgressLost", "it had failed before the RunLedger was lost");
                task.fail(failure, run.retry.clone(), now);
                self.progress().tasks.push(task);
            }
        }
    }
}
