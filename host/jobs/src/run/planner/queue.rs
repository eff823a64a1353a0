//! One run's part of a pass: whether it may go on, on which nodes it begins, and which it asks for.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::fast::HashSet;
use nodeward_model::node::Node;
use nodeward_model::text::Text;

use super::plan::Pass;
use super::{Progress, Record, Run, Stage, Task, View};
use crate::drain::planner::{RunQueue, run_requestor};

/// Each run that is under way has its set of finished nodes in the ledger, whose size is limited.
const MAX_RUNS_UNDER_WAY: usize = 8;

/// What a pass has found about one run.
#[derive(Debug, Default)]
pub struct RunPlan {
    pub state: RunState,
    /// The selected nodes whose work has not begun, sorted by name.
    pub waiting: Vec<Text>,
    /// One of those that the run is to reboot, and that has no agent.
    pub without_agent: Option<Text>,
    /// Whether no node has succeeded yet with the run's templates as they are now.
    pub is_trial: bool,
}

/// Whether a run begins further nodes, and why not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum RunState {
    /// It has no `nodeSelector`.
    Template,
    /// The API server has yet to check its pods.
    #[default]
    Checking,
    Invalid(String),
    NoNodes,
    TooManyRuns,
    Suspended,
    Running,
    /// The ledger has lost which nodes are done.
    ProgressLost,
    /// It was deleted and made again, and these nodes were given back unfinished meanwhile.
    Interrupted(Vec<Text>),
    /// The node that went first has failed.
    TrialFailed,
    TooManyFailures,
    /// Only nodes that have failed are left.
    NodesFailed,
    Succeeded,
    /// Its work or its selector was changed after it had succeeded.
    EditedTooLate,
}

impl View {
    pub fn can_reboot(&self, run: &Run, node: &Node) -> bool {
        !run.reboot.needs_agent() || self.agents.contains_key(&node.name)
    }

    /// Returns the selected nodes that are not done, and on which this run has no task.
    fn nodes_left<'a>(&'a self, run: &Run, progress: &Progress) -> Vec<&'a Arc<Node>> {
        let Some(record) = progress.record(run).filter(|it| !it.is_finished) else {
            return Vec::new();
        };
        let begun = HashSet::from_iter(progress.tasks_of(record).map(|task| &task.node));
        let is_left = |node: &&Arc<Node>| {
            run.selects(node)
                && !node.is_deleting
                && !begun.contains(&node.name)
                && !record.done.contains(&node.name)
        };
        self.nodes.iter().filter(is_left).collect()
    }
}

impl Progress {
    pub fn tasks_of(&self, record: &Record) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| task.record.as_ref() == Some(&record.id))
    }
}

/// Returns the nodes on which a run has yet to begin, in the groups of its `order`.
pub fn groups_left(view: &View, run: &Run, progress: &Progress) -> Vec<Vec<Text>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for node in view.nodes_left(run, progress) {
        groups.entry(run.rank(node)).or_default().push(node.name.clone());
    }
    groups.into_values().collect()
}

impl Pass<'_> {
    /// Plans one run. `earlier` is its queue as the drain job knows it. In the methods below, `index`
    /// is the position of the run's record in [`Progress::runs`].
    pub(super) fn plan_run(&mut self, run: &Run, earlier: Option<&RunQueue>) {
        let view = self.view;
        let index =
            self.progress().runs.iter().position(|it| it.uid == run.uid && it.name == run.name);
        let Some(index) = index.filter(|_| run.selector.is_some()) else {
            let state = view.refusal(run).cloned().map_or(RunState::Template, RunState::Invalid);
            if let Some(index) = index {
                self.withdraw_from_queue(index, earlier, &[]);
            }
            self.plan.runs.insert(run.name.clone(), RunPlan { state, ..RunPlan::default() });
            return;
        };
        if view.checked.get(&run.digest).is_some_and(Result::is_ok) {
            self.progress().runs[index].accepted_digest = run.digest.clone();
        }
        self.skip_overridden(index, earlier);
        let mut left = view.nodes_left(run, self.progress());
        let state = self.state(run, index, left.is_empty());
        let record = &mut self.progress().runs[index];
        if state == RunState::Succeeded {
            (record.is_finished, record.done) = (true, Default::default());
        }
        let is_trial = record.proven_digest != run.digest;

        // A person has asked for each retry, so those go ahead even in a run that has halted.
        if matches!(state, RunState::Running | RunState::TrialFailed | RunState::TooManyFailures) {
            self.begin_retries(run, index, is_trial);
        }
        let mut queue =
            if state == RunState::Running { self.queue(run, index, &left) } else { Vec::new() };
        let token = self.progress().runs[index].token.clone();
        let mut begun = HashSet::default();
        for node in queue.extract_if(.., |node| {
            let task = Task {
                run: run.name.clone(),
                node: node.name.clone(),
                token: token.clone(),
                ..Task::default()
            };
            self.try_to_begin(run, index, is_trial, task).is_ok()
        }) {
            begun.insert(&node.name);
        }
        left.retain(|node| !begun.contains(&node.name));

        let nodes = Vec::from_iter(queue.iter().map(|node| node.name.clone()));
        self.withdraw_from_queue(index, earlier, &nodes);
        if !nodes.is_empty() {
            let token = self.progress().runs[index].token.clone();
            let queue =
                RunQueue { run: run.name.clone(), token, since: run.created, is_trial, nodes };
            self.plan.ledger.requests.queues.push(queue);
        }
        let without_agent =
            left.iter().find(|it| !view.can_reboot(run, it)).map(|it| it.name.clone());
        let waiting = left.iter().map(|node| node.name.clone()).collect();
        self.plan
            .runs
            .insert(run.name.clone(), RunPlan { state, waiting, without_agent, is_trial });
    }

    fn state(&self, run: &Run, index: usize, has_begun_all: bool) -> RunState {
        let progress = &self.plan.ledger.progress;
        let record = &progress.runs[index];
        let tasks = progress.tasks_of(record).count();
        let failed = progress.tasks_of(record).filter(|task| task.stage == Stage::Failed).count();
        // A run that has not begun waits behind those that have, and behind older ones.
        let is_under_way =
            |it: &&Record| it.deleted.is_none() && !it.is_finished && it.attempts > 0;
        let has_not_begun = |queue: &&RunQueue| {
            progress.runs.iter().any(|it| it.name == queue.run && it.attempts == 0)
        };
        let under_way = progress.runs.iter().filter(is_under_way).count()
            + self.plan.ledger.requests.queues.iter().filter(has_not_begun).count();
        match self.view.refusal(run) {
            _ if record.is_finished && !record.is_continued_by(run) => RunState::EditedTooLate,
            _ if record.is_finished => RunState::Succeeded,
            _ if !record.interrupted.is_empty() => {
                RunState::Interrupted(record.interrupted.clone())
            }
            _ if record.retry_at_halt.is_some() => RunState::ProgressLost,
            Some(why) => RunState::Invalid(why.clone()),
            _ if failed > 0 && record.proven_digest != run.digest => RunState::TrialFailed,
            _ if failed > run.max_failures => RunState::TooManyFailures,
            _ if has_begun_all && failed > 0 && failed == tasks => RunState::NodesFailed,
            _ if has_begun_all && tasks == 0 && record.succeeded + record.skipped == 0 => {
                RunState::NoNodes
            }
            _ if has_begun_all && tasks == 0 => RunState::Succeeded,
            _ if run.is_suspended => RunState::Suspended,
            _ if record.accepted_digest != run.digest => RunState::Checking,
            _ if record.attempts == 0 && under_way >= MAX_RUNS_UNDER_WAY => RunState::TooManyRuns,
            _ => RunState::Running,
        }
    }

    /// Counts as skipped the queued nodes that a person has released by force.
    fn skip_overridden(&mut self, index: usize, earlier: Option<&RunQueue>) {
        let Some(queue) = earlier else { return };
        let (view, requestor) = (self.view, run_requestor(&queue.run));
        let record = &mut self.progress().runs[index];
        for it in view.drains.overrides.iter().filter(|it| it.requestor == requestor) {
            if queue.nodes.contains(&it.node) && !record.done.contains(&it.node) {
                record.done.insert(&it.node);
                record.skipped += 1;
            }
        }
    }

    /// Returns the nodes that the run wants now: those with the value of `order` whose turn it is,
    /// less those that another run has or wants, and those that could not be worked on.
    fn queue<'a>(&self, run: &Run, index: usize, left: &[&'a Arc<Node>]) -> Vec<&'a Arc<Node>> {
        let (view, ledger) = (self.view, &self.plan.ledger);
        let active = ledger
            .progress
            .tasks_of(&ledger.progress.runs[index])
            .filter(|it| it.stage != Stage::Failed);
        let active =
            active.filter_map(|task| view.node(&task.node)).map(|node| run.rank(node)).min();
        let turn = active.or_else(|| left.iter().map(|node| run.rank(node)).min());
        let mut taken = HashSet::from_iter(ledger.progress.tasks.iter().map(|task| &task.node));
        taken.extend(ledger.requests.queues.iter().flat_map(|queue| &queue.nodes));
        // A node that is out and broken is left to its repair, or to a person.
        taken.extend(view.drains.slots.iter().filter(|slot| slot.was_unfit).map(|slot| &slot.node));
        let is_due = |node: &&Arc<Node>| {
            Some(run.rank(node)) == turn
                && !taken.contains(&node.name)
                && view.can_reboot(run, node)
        };
        left.iter().copied().filter(is_due).collect()
    }

    /// Changes the queue's token if a node has left it without being begun. The drain job may still
    /// answer the old one, which must not count should the node be queued again.
    fn withdraw_from_queue(&mut self, index: usize, earlier: Option<&RunQueue>, nodes: &[Text]) {
        let Progress { runs, tasks } = self.progress();
        let record = &mut runs[index];
        let has_begun =
            |node: &Text| tasks.iter().any(|it| it.node == *node && it.token == record.token);
        let mut queued = earlier.iter().flat_map(|queue| &queue.nodes);
        if queued.any(|node| nodes.binary_search(node).is_err() && !has_begun(node)) {
            record.token = record.new_token();
        }
    }

    fn begin_retries(&mut self, run: &Run, index: usize, is_trial: bool) {
        let Progress { runs, tasks } = self.progress();
        let is_retry = |it: &mut Task| {
            it.stage == Stage::Draining && it.record.as_ref() == Some(&runs[index].id)
        };
        for task in Vec::from_iter(tasks.extract_if(.., is_retry)) {
            if let Err(task) = self.try_to_begin(run, index, is_trial, task) {
                self.progress().tasks.push(*task);
            }
        }
    }

    /// Begins a task if its node is drained and fit. In a trial, only one is under way at a time.
    fn try_to_begin(
        &mut self,
        run: &Run,
        index: usize,
        is_trial: bool,
        mut task: Task,
    ) -> Result<(), Box<Task>> {
        let (view, progress) = (self.view, &self.plan.ledger.progress);
        let context = view.node(&task.node).map(|node| view.context(run, node, self.now));
        // A retry may be what mends the node.
        let context = context.filter(|it| it.may_begin(&task.token, task.stage != Stage::Draining));
        let is_free =
            || !is_trial || !progress.tasks_of(&progress.runs[index]).any(Task::is_under_way);
        let is_allowed = !run.is_suspended && view.checked.contains_key(&run.digest);
        let Some(context) = context.filter(|_| is_allowed && is_free()) else {
            return Err(task.into());
        };
        let record = &mut self.progress().runs[index];
        (record.attempts, task.record) = (record.attempts + 1, Some(record.id.clone()));
        task.begin(&context);
        self.step(task);
        Ok(())
    }
}
