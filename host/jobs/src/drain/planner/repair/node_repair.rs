//! One node's way through the steps of a repair.

use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::{Node, Uid};
use nodeward_model::text::{Text, printable};
use nodeward_nodestate::RebootOrder;
use nodeward_nodestate::planner::is_later_retry;
use serde::{Deserialize, Serialize};

use super::{Health, RepairRules, RepairStep};
use crate::drain::planner::{Activity, Demand, Disruption, Ledger, View, marks};

/// The requestor of a repair's demands.
pub const REPAIR: &str = "repair";

/// A node that is unfit again within this time of its recovery has the same fault, whatever the
/// reason says, and goes on with the next step.
const MEMORY_SECONDS: i64 = 24 * 3600;

const MAX_CAUSE_BYTES: usize = 200;

/// What the ledger remembers of a node that is unfit, or lately was.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Repair {
    pub node: Text,
    pub(super) uid: Uid,
    /// Why it was unfit when its last step was chosen.
    pub(super) cause: Text,
    /// Since when it has been unfit without a break, while a repair could have begun.
    pub(super) unfit_since: Option<UnixTime>,
    fit_since: Option<UnixTime>,
    pub(super) tried: Vec<RepairStep>,
    pub(super) current: Option<Attempt>,
    /// Whether a person has taken the node from the repair. It then gets no further step.
    pub(super) is_overridden: bool,
    /// The node's retry annotation. A later one ends a quarantine, and lets every step be tried again.
    retry: String,
}

/// The one try that a step gets.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Attempt {
    pub(super) step: RepairStep,
    token: Text,
    asked: UnixTime,
    /// When the node was drained for it.
    pub(super) began: Option<UnixTime>,
    /// The boot that the node's agent reported then.
    boot_id: String,
    /// When the reboot or the work ended, so that the node's time to recover began.
    ended: Option<UnixTime>,
    pub(super) failure: Option<Text>,
}

/// What a repair's next move depends on.
pub(super) struct RepairContext<'a> {
    pub view: &'a View,
    pub node: &'a Arc<Node>,
    /// None if the node's pool repairs nothing, is stopped or is gone. A step that has begun still finishes.
    pub rules: Option<&'a RepairRules>,
    pub health: Health,
    pub is_halted: bool,
    pub is_taken_by_others: bool,
    pub now: UnixTime,
}

/// How a step that has begun stands.
enum Progress {
    UnderWay,
    /// Its reboot or its work is over. A run may yet have to verify the node.
    Ended {
        is_verified: bool,
    },
    Failed(Text),
}

impl RepairContext<'_> {
    pub(super) fn may_begin_step(&self) -> bool {
        self.rules.is_some() && !self.is_halted && !self.is_taken_by_others
    }

    pub(super) fn after(&self) -> i64 {
        self.rules.map_or(RepairRules::default().after, |rules| rules.after)
    }

    fn timeout(&self) -> i64 {
        self.rules.map_or(RepairRules::default().timeout, |rules| rules.timeout)
    }

    /// Returns what the run job says of its work under this token.
    fn run(&self, token: &Text) -> Option<&Demand> {
        self.view.demands_on(&self.node.name).iter().find(|demand| demand.token == *token)
    }

    /// Whether a step names a run that is missing or invalid. That is a mistake, so the repair
    /// neither drains the node for the step nor passes on to a harsher one.
    pub(super) fn lacks_run_for(&self, step: &RepairStep) -> bool {
        matches!(step, RepairStep::Run(name) if !self.view.run_templates.contains(name))
    }

    /// Says why a step cannot be carried out on this node, so that the node is not drained for it.
    pub(super) fn obstacle(&self, step: &RepairStep) -> Option<&'static str> {
        match step {
            RepairStep::Reboot if !self.view.boot_ids.contains_key(&self.node.name) => {
                Some("Reboot needs an agent on the node")
            }
            RepairStep::Run(_) if !self.view.has_run_job => Some("a run needs --enforce=run"),
            _ => None,
        }
    }
}

impl Repair {
    pub(super) fn new(node: &Node) -> Self {
        let retry = marks::retry_of(node).as_deref().unwrap_or_default().into();
        Self { node: node.name.clone(), uid: node.uid.clone(), retry, ..Self::default() }
    }

    pub fn token(&self) -> Option<&Text> {
        self.current.as_ref().map(|attempt| &attempt.token)
    }

    /// Returns the MaintenanceRun whose work is due on the node, with the token to do it under.
    pub fn due_run(&self) -> Option<(&Text, &Text)> {
        let attempt =
            self.current.as_ref().filter(|it| it.began.is_some() && it.failure.is_none())?;
        let RepairStep::Run(name) = &attempt.step else { return None };
        Some((name, &attempt.token))
    }

    pub(super) fn is_worth_keeping(&self, now: UnixTime) -> bool {
        let has_history = !self.tried.is_empty() || self.is_overridden;
        self.current.is_some()
            || self.unfit_since.is_some()
            || (has_history && self.fit_since.is_none_or(|since| now < since + MEMORY_SECONDS))
    }

    pub(super) fn advance(&mut self, it: &RepairContext, ledger: &mut Ledger) {
        self.apply_override_and_retry(it, ledger);
        let is_timed = matches!(it.health, Health::Unfit(_)) && it.may_begin_step();
        self.unfit_since = is_timed.then(|| self.unfit_since.unwrap_or(it.now));
        self.fit_since = match it.health {
            Health::Fit if self.current.is_none() => Some(self.fit_since.unwrap_or(it.now)),
            Health::Unknown => self.fit_since,
            Health::Fit | Health::Unfit(_) => None,
        };
        match self.current.take() {
            None if self.unfit_since.is_some_and(|since| it.now > since + it.after()) => {
                self.ask_for_next_step(it, ledger);
            }
            None => {}
            Some(attempt) if attempt.began.is_none() => self.await_drain(attempt, it, ledger),
            Some(attempt) => self.await_recovery(attempt, it, ledger),
        }
    }

    fn apply_override_and_retry(&mut self, it: &RepairContext, ledger: &Ledger) {
        if ledger.is_overridden(&self.node, REPAIR) {
            (self.current, self.is_overridden) = (None, true);
        }
        let retry = marks::retry_of(it.node).unwrap_or_default();
        if is_later_retry(&retry, &self.retry) {
            self.current.take_if(|attempt| {
                attempt.step == RepairStep::Quarantine || attempt.failure.is_some()
            });
            self.tried.retain(|step| self.current.as_ref().is_some_and(|it| it.step == *step));
            (self.retry, self.is_overridden, self.unfit_since) = (retry.to_string(), false, None);
        }
    }

    pub(super) fn next_step<'a>(&self, it: &RepairContext<'a>) -> Option<&'a RepairStep> {
        let mut steps = it.rules.filter(|_| !self.is_overridden)?.steps.iter();
        steps.find(|step| !self.tried.contains(step) && it.obstacle(step).is_none())
    }

    fn due_step<'a>(&self, it: &RepairContext<'a>) -> Option<&'a RepairStep> {
        self.next_step(it).filter(|step| !it.lacks_run_for(step))
    }

    fn ask_for_next_step(&mut self, it: &RepairContext, ledger: &mut Ledger) {
        if let Health::Unfit(cause) = &it.health {
            self.cause = printable(cause, MAX_CAUSE_BYTES).into();
        }
        self.current = self.due_step(it).map(|step| Attempt {
            step: step.clone(),
            token: format!("repair-{}", ledger.new_id()).into(),
            asked: it.now,
            began: None,
            boot_id: String::new(),
            ended: None,
            failure: None,
        });
    }

    /// Once the node is being drained, the step goes ahead even if the node then looks fit. A fault
    /// often shows only under load, and the node would otherwise be drained in a loop.
    fn await_drain(&mut self, mut attempt: Attempt, it: &RepairContext, ledger: &Ledger) {
        let slot = ledger.slot(&self.uid).filter(|slot| slot.has_asker(&attempt.token));
        let is_answered = slot.is_some_and(|it| it.answered.contains(&attempt.token));
        if is_answered && slot.is_some_and(|slot| !slot.is_suspended) {
            self.tried.push(attempt.step.clone());
            attempt.began = Some(it.now);
            attempt.boot_id = it.view.boot_ids.get(&self.node).cloned().unwrap_or_default();
        }
        // A later step takes over a node that is out already.
        let is_out = slot.is_some() || ledger.slot(&self.uid).is_some_and(|it| it.has_drained);
        let is_due = self.unfit_since.is_some() && !it.lacks_run_for(&attempt.step);
        self.current = (is_out || is_due).then_some(attempt);
    }

    fn await_recovery(&mut self, mut attempt: Attempt, it: &RepairContext, ledger: &mut Ledger) {
        if ledger.slot(&self.uid).is_some_and(|slot| slot.is_suspended) && attempt.ended.is_none() {
            // In a paused pool nothing is rebooted or begun, so the time does not count.
            attempt.began = Some(it.now - it.now % 60).max(attempt.began);
        }
        // A failure is shown for one pass before the next step, so that the history gets it.
        if attempt.failure.is_some() {
            let is_verified = matches!(attempt.progress(it), Progress::Ended { is_verified: true });
            if it.health == Health::Fit && (is_verified || attempt.step == RepairStep::Reboot) {
                return;
            } else if self.may_leave(&attempt, it) {
                return self.ask_for_next_step(it, ledger);
            }
        } else {
            match attempt.progress(it) {
                Progress::UnderWay => {}
                Progress::Failed(why) => (attempt.failure, attempt.ended) = (Some(why), None),
                Progress::Ended { is_verified: true } if it.health == Health::Fit => return,
                Progress::Ended { is_verified } => {
                    let is_late = it.now > *attempt.ended.get_or_insert(it.now) + it.after();
                    if is_late && matches!(it.health, Health::Unfit(_)) {
                        attempt.failure = Some("the node was still unfit afterwards".into());
                        // A run that never got to verify the node has not ended.
                        attempt.ended.take_if(|_| !is_verified);
                    }
                }
            }
        }
        // A halt keeps the next step from beginning, but not a node that has recovered from returning.
        let has_recovered = attempt.ended.is_some() && it.health == Health::Fit;
        self.current = (attempt.failure.is_none() || !has_recovered).then_some(attempt);
    }

    /// Whether the repair may move on from a step that has failed. If that was a run and no step is
    /// left, the node stays drained, since the run may have left it worse than its health shows.
    pub(super) fn may_leave(&self, failed: &Attempt, it: &RepairContext) -> bool {
        let is_failed_run = matches!(failed.step, RepairStep::Run(_)) && failed.ended.is_none();
        it.may_begin_step()
            && it.health != Health::Unknown
            && !(is_failed_run && self.due_step(it).is_none())
    }

    pub(super) fn demand(&self, it: &RepairContext) -> Option<Demand> {
        let attempt = self.current.as_ref()?;
        let order = || RebootOrder {
            token: attempt.token.to_string(),
            boot_id: attempt.boot_id.clone(),
            if_required: false,
        };
        let of_run = it.run(&attempt.token).and_then(|run| run.activity.clone());
        let activity = match (&attempt.step, of_run) {
            _ if attempt.began.is_none() => Activity::Waiting { is_trial: false },
            (_, Some(activity)) => activity,
            _ if attempt.failure.is_some() => Activity::Parked,
            (RepairStep::Reboot, _) if attempt.ended.is_none() => Activity::Rebooting(order()),
            (RepairStep::Reboot, _) => Activity::Recovering,
            (RepairStep::Run(_), _) => Activity::Waiting { is_trial: false },
            (RepairStep::Quarantine, _) => Activity::Parked,
        };
        let is_reboot = attempt.step == RepairStep::Reboot;
        Some(Demand {
            token: attempt.token.clone(),
            node: self.node.clone(),
            reason: format!("{}: {}", attempt.step, self.cause).into(),
            requestor: Some(REPAIR.into()),
            is_urgent: it.rules.is_some_and(|rules| rules.is_urgent),
            disruption: if is_reboot { Disruption::Reboot } else { Disruption::AllPods },
            is_answered: attempt.began.is_some(),
            since: attempt.asked,
            priority: i32::MAX,
            activity: Some(activity),
            failure: attempt.failure.clone(),
            ..Demand::default()
        })
    }

    /// Returns when time alone could move the repair on.
    pub(super) fn next_due(&self, it: &RepairContext) -> Option<UnixTime> {
        let due = match &self.current {
            Some(failed @ Attempt { failure: Some(_), .. }) if self.may_leave(failed, it) => it.now,
            Some(Attempt { ended: Some(ended), .. }) => ended + it.after(),
            Some(attempt) => attempt.began? + it.timeout(),
            None => match self.unfit_since {
                Some(since) => since + it.after(),
                None => self.fit_since? + MEMORY_SECONDS,
            },
        };
        Some(due + 1)
    }
}

impl Attempt {
    fn progress(&self, it: &RepairContext) -> Progress {
        let is_late = self.began.is_some_and(|began| it.now > began + it.timeout());
        let boot_id = it.view.boot_ids.get(&it.node.name);
        match (&self.step, it.run(&self.token)) {
            (RepairStep::Quarantine, _) => Progress::UnderWay,
            (RepairStep::Reboot, _) => {
                // Until the kubelet reports the new boot, what the Node says is from the old one.
                let has_rebooted = boot_id.is_some_and(|id| *id != self.boot_id)
                    && *it.node.boot_id != *self.boot_id;
                match (self.ended.is_some() || has_rebooted, is_late) {
                    (true, _) => Progress::Ended { is_verified: true },
                    (false, true) => Progress::Failed(
                        "the node did not come back from a reboot within repair.timeout".into(),
                    ),
                    (false, false) => Progress::UnderWay,
                }
            }
            (_, Some(Demand { failure: Some(why), .. })) => Progress::Failed(why.clone()),
            (_, Some(run)) => match run.activity {
                Some(Activity::Finished) => Progress::Ended { is_verified: true },
                Some(Activity::Recovering) => Progress::Ended { is_verified: false },
                _ => Progress::UnderWay,
            },
            (_, None) if is_late => {
                Progress::Failed("the run did not begin within repair.timeout".into())
            }
            (_, None) => Progress::UnderWay,
        }
    }
}
