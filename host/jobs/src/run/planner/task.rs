//! One attempt on one node, from the start of its work until the node is given back.

use nodeward_model::UnixTime;
use nodeward_model::node::Node;
use nodeward_model::text::Text;
use nodeward_nodestate::RebootOrder;
use nodeward_nodestate::planner::is_later_retry;
use serde::{Deserialize, Serialize};

use super::{Agent, PodAction, PodState, Reboot, Run, RunPod, Step, Termination, View};
use crate::drain::planner::{Activity, Phase, RETRY, RunRequest, Slot, is_cordoned_for};

/// Returns how long a host that is shutting down has to be seen NotReady, or in a new boot.
fn shutdown_seconds(run: &Run) -> i64 {
    (run.timeout / 2).min(300)
}

/// One attempt at a run's work on one node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Task {
    pub run: Text,
    /// The id of the run's record. It is None for a repair's task, and for one rebuilt from a pod.
    pub(super) record: Option<Text>,
    pub node: Text,
    pub(super) token: Text,
    pub(super) began: UnixTime,
    pub stage: Stage,
    /// When the stage began.
    pub since: UnixTime,
    /// The run's digest, and the boots that the kubelet and the agent reported, when the work began.
    pub(super) digest: Text,
    pub(super) node_boot: Text,
    pub(super) agent_boot: Text,
    /// The run's timeout and whether its work reboots, for when the run has been deleted.
    pub(super) timeout: i64,
    pub(super) does_work_reboot: bool,
    /// The UID of the stage's pod. No other pod is ever bound for it.
    pub(super) pod: Option<Text>,
    /// When the work's pod was seen to end as if by a reboot.
    pub(super) interrupted: Option<UnixTime>,
    pub failure: Option<Failure>,
    /// The latest retry annotation of the run and the node before it failed.
    pub(super) retry: Text,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Stage {
    /// It is a retry, and waits to be told that the node is drained for it.
    Draining,
    #[default]
    Working,
    Rebooting,
    Recovering,
    Verifying,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Failure {
    pub reason: Text,
    pub message: String,
    pub exit_code: Option<i32>,
    pub log: String,
}

/// What a task's next step depends on.
pub(super) struct TaskContext<'a> {
    pub view: &'a View,
    pub run: &'a Run,
    pub node: &'a Node,
    pub slot: Option<&'a Slot>,
    pub agent: Option<&'a Agent>,
    pub now: UnixTime,
}

/// What happens to a task next.
enum Next {
    /// The text says what it waits for.
    Stay(String),
    To(Stage),
    Fail(Failure),
}

/// Whether a pod may be bound to the node under this token: it is cordoned and empty, and its
/// agent is not at work.
pub fn is_drained_for(slot: &Slot, node: &Node, token: &Text) -> bool {
    slot.phase == Phase::Drained
        && slot.answered.contains(token)
        && slot.uid == node.uid
        && is_cordoned_for(node, &slot.id)
        && !slot.is_abandoned
        && !(slot.origin.has_need && slot.is_acknowledged)
}

impl TaskContext<'_> {
    /// Whether a pod may begin. What the agent wants done comes first, and a paused pool begins nothing.
    pub fn may_begin(&self, token: &Text, must_be_fit: bool) -> bool {
        self.slot.is_some_and(|slot| {
            is_drained_for(slot, self.node, token)
                && !slot.origin.has_need
                && !slot.is_suspended
                && (!must_be_fit || slot.fit_for.as_ref() == Some(token))
        })
    }

    /// Returns the later of the run's and the node's retry annotations.
    pub fn retry(&self) -> Text {
        let of_node =
            self.node.annotations.shared(RETRY).filter(|it| is_later_retry(it, &self.run.retry));
        of_node.unwrap_or(&self.run.retry).clone()
    }
}

impl Failure {
    pub(super) fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), ..Self::default() }
    }

    fn of_pod(
        step: Step,
        pod: &RunPod,
        Termination { exit_code, reason, log }: &Termination,
    ) -> Self {
        let how = exit_code.map_or("failed".into(), |code| format!("exited with {code}"));
        let why =
            if ["", "Error"].contains(&&**reason) { String::new() } else { format!(" ({reason})") };
        let reason = if step == Step::Work { "WorkFailed" } else { "VerifyFailed" };
        let message = format!("the {} pod {} {how}{why}", step.name(), pod.name);
        Self { exit_code: *exit_code, log: log.clone(), ..Self::new(reason, message) }
    }
}

impl Task {
    /// Starts the work. Nothing is done about it until the ledger has this.
    pub(super) fn begin(&mut self, it: &TaskContext) {
        (self.began, self.digest, self.node_boot) =
            (it.now, it.run.digest.clone(), it.node.boot_id.clone());
        self.agent_boot = it.agent.map(|agent| agent.boot_id.clone()).unwrap_or_default();
        self.enter(Stage::Working, it.now);
    }

    pub(super) fn enter(&mut self, stage: Stage, now: UnixTime) {
        (self.stage, self.since, self.pod, self.interrupted) = (stage, now, None, None);
    }

    pub(super) fn fail(&mut self, failure: Failure, retry: Text, now: UnixTime) {
        self.enter(Stage::Failed, now);
        (self.failure, self.retry) = (Some(failure), retry);
    }

    /// Whether it has begun, and has neither succeeded nor failed.
    pub fn is_under_way(&self) -> bool {
        !matches!(self.stage, Stage::Draining | Stage::Succeeded | Stage::Failed)
    }

    /// Returns those of its two pods that exist.
    pub(super) fn pods<'a>(&self, view: &'a View) -> impl Iterator<Item = &'a RunPod> {
        let names =
            [Step::Work, Step::Verify].map(|it| it.pod_name(&self.run, &self.node, &self.token));
        names.into_iter().filter_map(|name| view.pod(&name))
    }

    /// Advances the task as far as it can go, and returns what it then waits for.
    pub(super) fn advance(&mut self, it: &TaskContext, actions: &mut Vec<PodAction>) -> String {
        (self.timeout, self.does_work_reboot) = (it.run.timeout, it.run.reboot == Reboot::ByWork);
        // `end_orphaned` may have set a failure while the run was deleted. The run is back, so clear it.
        self.failure.take_if(|_| self.stage != Stage::Failed);
        // In a paused pool nothing is rebooted or begun, so the time does not count.
        let is_paused = it.slot.is_some_and(|slot| slot.is_suspended);
        if is_paused && matches!(self.stage, Stage::Rebooting | Stage::Recovering) {
            self.since = self.since.max(it.now - it.now % 60);
        }
        loop {
            let next = match self.stage {
                Stage::Working => self.work(it, actions),
                Stage::Rebooting => self.reboot(it),
                Stage::Recovering => self.recover(it),
                Stage::Verifying => self.run_pod(Step::Verify, Stage::Succeeded, it, actions),
                Stage::Draining => return "it waits for its turn to be tried again".into(),
                Stage::Succeeded | Stage::Failed => return String::new(),
            };
            match next {
                Next::Stay(waiting) if is_paused || it.now <= self.since + it.run.timeout => {
                    return waiting;
                }
                Next::Stay(waiting) => {
                    let message =
                        format!("{waiting}, and that has taken longer than the run's timeout");
                    self.fail(Failure::new("TimedOut", message), it.retry(), it.now);
                }
                Next::To(stage) => self.enter(stage, it.now),
                Next::Fail(failure) => self.fail(failure, it.retry(), it.now),
            }
        }
    }

    /// Runs the work's pod. A pod that is killed because it rebooted its own host has not failed.
    fn work(&mut self, it: &TaskContext, actions: &mut Vec<PodAction>) -> Next {
        let failure = match self.run_pod(Step::Work, Stage::Rebooting, it, actions) {
            Next::Fail(failure) => failure,
            next => return next,
        };
        let may_be_a_reboot = self.pods(it.view).next().is_some_and(
            |pod| matches!(&pod.state, PodState::Failed(ended) if ended.may_be_a_reboot()),
        );
        let since = *self.interrupted.get_or_insert(it.now);
        match may_be_a_reboot {
            true if self.has_rebooted(it) => Next::To(Stage::Rebooting),
            true if !it.node.is_ready || it.now <= since + shutdown_seconds(it.run) => Next::Stay(
                format!("{}, and it waits to see whether that was a reboot", failure.message),
            ),
            _ => Next::Fail(failure),
        }
    }

    fn run_pod(
        &mut self,
        step: Step,
        then: Stage,
        it: &TaskContext,
        actions: &mut Vec<PodAction>,
    ) -> Next {
        let name = step.pod_name(&self.run, &self.node, &self.token);
        let (node, token) = (self.node.clone(), self.token.clone());
        let pod =
            it.view.pod(&name).filter(|pod| self.pod.as_ref().is_none_or(|uid| *uid == pod.uid));
        let error = it.view.errors.get(&name).map(|it| format!(": {it}")).unwrap_or_default();
        let Some(pod) = pod else {
            if self.pod.is_some() {
                let message =
                    format!("the {} pod {name} was deleted before it was seen to end", step.name());
                return Next::Fail(Failure::new("PodDeleted", message));
            }
            let waiting = format!("it waits for pod {name} to be created{error}");
            actions.push(PodAction::Create { name, run: self.run.clone(), step, node, token });
            return Next::Stay(waiting);
        };
        self.pod = Some(pod.uid.clone());
        match &pod.state {
            PodState::Succeeded => Next::To(then),
            PodState::Failed(ended) => Next::Fail(Failure::of_pod(step, pod, ended)),
            _ if pod.node.is_none() => {
                let waiting = format!("it waits for pod {name} to be bound{error}");
                if it.slot.is_some_and(|slot| is_drained_for(slot, it.node, &token)) {
                    actions.push(PodAction::Bind { name, uid: pod.uid.clone(), node, token });
                }
                Next::Stay(waiting)
            }
            PodState::Waiting(why) => {
                Next::Stay(format!("it waits for pod {name} to start ({why})"))
            }
            PodState::Running => Next::Stay(format!("it waits for pod {name} to end")),
        }
    }

    fn has_rebooted(&self, it: &TaskContext) -> bool {
        let differs = |then: &Text, now: &Text| !then.is_empty() && !now.is_empty() && then != now;
        differs(&self.node_boot, &it.node.boot_id)
            || it.agent.is_some_and(|agent| differs(&self.agent_boot, &agent.boot_id))
    }

    /// Until the kubelet reports the new boot, what the Node says of its health is from the old one.
    fn reboot(&self, it: &TaskContext) -> Next {
        let needs_no_reboot = it.agent.is_some_and(|agent| agent.reboot_not_required == self.token);
        if self.has_rebooted(it) {
            match self.node_boot.is_empty() || it.node.boot_id != self.node_boot {
                true => Next::To(Stage::Recovering),
                false => Next::Stay("it waits for the kubelet to report the new boot".into()),
            }
        } else if it.run.reboot == Reboot::Never || needs_no_reboot {
            Next::To(Stage::Recovering)
        } else if it.run.reboot == Reboot::ByWork {
            Next::Stay("it waits for the reboot that its work has asked for".into())
        } else {
            let warning = it.agent.and_then(|agent| agent.warning.as_ref());
            let warning = warning.map(|it| format!(" (the agent says: {it})")).unwrap_or_default();
            Next::Stay(format!("it waits for its agent to reboot it{warning}"))
        }
    }

    fn recover(&self, it: &TaskContext) -> Next {
        let is_fit = it.slot.is_some_and(|slot| slot.fit_for.as_ref() == Some(&self.token));
        match it.slot.and_then(|slot| slot.awaited_state.as_ref()) {
            _ if it.run.has_verify && it.may_begin(&self.token, true) => Next::To(Stage::Verifying),
            _ if !it.run.has_verify && is_fit => Next::To(Stage::Succeeded),
            Some(until) => Next::Stay(format!("it waits until {until}")),
            None => Next::Stay("it waits to be found fit".into()),
        }
    }

    /// When time alone could move the task on.
    pub(super) fn deadline(&self, run: &Run, now: UnixTime) -> Option<UnixTime> {
        let shutdown = self.interrupted.map(|since| since + shutdown_seconds(run));
        let deadlines = shutdown.into_iter().chain([self.since + run.timeout]).map(|at| at + 1);
        deadlines.filter(|at| *at > now && self.is_under_way()).min()
    }

    /// Returns what the task asks of the drain job.
    pub(super) fn request(&self, view: &View) -> RunRequest {
        let order = || RebootOrder {
            token: self.token.to_string(),
            boot_id: self.agent_boot.to_string(),
            if_required: view.run(&self.run).is_some_and(|run| run.reboot != Reboot::Always),
        };
        let activity = match self.stage {
            Stage::Draining => Activity::Waiting { is_trial: false },
            Stage::Working | Stage::Verifying => Activity::Working,
            // Its pod may have outlasted the timeout.
            Stage::Failed if self.pods(view).any(RunPod::is_at_work) => Activity::Working,
            Stage::Rebooting if self.does_work_reboot => Activity::Working,
            Stage::Rebooting => Activity::Rebooting(order()),
            Stage::Recovering => Activity::Recovering,
            Stage::Succeeded => Activity::Finished,
            Stage::Failed => Activity::Parked,
        };
        RunRequest {
            run: self.run.clone(),
            node: self.node.clone(),
            token: self.token.clone(),
            since: self.began,
            activity,
            failure: self.failure.as_ref().map(|failure| failure.message.as_str().into()),
        }
    }
}
