//! The one node that tries a set of policies, and how it hands the trial over to another if it
//! cannot be drained.

use nodeward_model::UnixTime;
use nodeward_nodestate::{Disruption, SyncStatus};
use serde::{Deserialize, Serialize};

use super::View;
use super::halt::Halt;
use super::node_context::NodeContext;
use crate::drain::planner::Pool;

/// This many handovers may happen without a delay. After that, each turn lasts at least
/// [`MIN_TURN_SECONDS`].
const QUICK_HANDOVERS: usize = 5;
/// The shortest turn of a trial node after the first few, in seconds.
const MIN_TURN_SECONDS: i64 = 60;

/// The shortest turn once every node has had one. It is long because a handover forgets a node's
/// back-off, and evicts afresh.
const LATER_TURN_SECONDS: i64 = 3600;

/// One node's trial of a set of policies. The ledger stores it in this form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Trial {
    pub node: String,
    uid: String,
    since: UnixTime,
    /// When it stopped waiting for a drain, or began to hand over.
    started: Option<UnixTime>,
    retry: String,
    /// How many handovers there have been.
    passed: usize,
    /// The node that takes over, once this one has its earlier spec back.
    pub(super) successor: Option<String>,
    pub failure: Option<String>,
}

impl Trial {
    /// While its set is halted, no other node takes over.
    pub(super) fn halted(self, why: &str) -> Self {
        Self { failure: Some(why.into()), successor: None, ..self }
    }

    /// The halt that its failure amounts to, if it has failed.
    pub(super) fn halt(&self, set: &str) -> Option<Halt> {
        let (node, uid, why) = (self.node.clone(), self.uid.clone(), self.failure.clone()?);
        Some(Halt { set: set.into(), node, uid, why, ..Halt::default() })
    }
}

/// Where a set's trial stands after a pass.
pub(super) enum TrialResult {
    Proven,
    /// The trial goes on. The time says when to look at it again.
    Trying(Trial, Option<UnixTime>),
    /// No node can try it just now.
    NoCandidate,
}

/// The nodes whose target is one unproven set.
pub(super) struct TrialCandidates<'a> {
    pub view: &'a View,
    /// The nodes, sorted by name.
    pub contexts: Vec<&'a NodeContext<'a>>,
    /// Whether a new node has another revision to start on.
    pub has_fallback: &'a dyn Fn(&NodeContext) -> bool,
    pub now: UnixTime,
}

impl<'a> TrialCandidates<'a> {
    /// Starts the trial, or brings it up to date. `retried` is the node on which `nodeward retry`
    /// has just ended a halt.
    pub fn advance(&self, trial: Option<Trial>, retried: Option<&NodeContext>) -> TrialResult {
        let Some(mut trial) = trial else { return self.begin(self.first(), 0) };
        match self.contexts.iter().find(|context| context.node.uid.to_string() == trial.uid) {
            Some(context) if context.has_wanted() || context.forecast.refusals.is_empty() => {
                self.follow(trial, context)
            }
            _ if trial.failure.is_none()
                && (trial.started.is_none() || trial.successor.is_some()) =>
            {
                self.begin(self.first(), trial.passed)
            }
            // The trial does not move on, or it would break node after node while an autoscaler
            // removes them.
            _ => match retried {
                None => {
                    let why = format!(
                        "node {} went away, or lost its NICs, while it tried it",
                        trial.node
                    );
                    trial.failure.get_or_insert(why);
                    TrialResult::Trying(trial, None)
                }
                Some(retried) => {
                    let named =
                        self.candidates().find(|context| context.node.uid == retried.node.uid);
                    self.begin(named.or_else(|| self.first()), 0)
                }
            },
        }
    }

    fn follow(&self, mut trial: Trial, context: &NodeContext) -> TrialResult {
        if context.is_proof() {
            return TrialResult::Proven;
        }
        if let Some(name) = &trial.successor {
            // An agent that is down cannot confirm it, and was never told to go ahead.
            let confirm_deadline = *trial.started.get_or_insert(self.now) + MIN_TURN_SECONDS;
            if !context.has_wanted()
                && (context.has_reported() || (self.now >= confirm_deadline && !context.holds_slot))
            {
                let successor = self.candidates().find(|context| *context.node.name == **name);
                return self.begin(successor.or_else(|| self.first()), trial.passed + 1);
            }
            // It may have got its slot meanwhile.
            trial.successor.take_if(|_| {
                context.has_wanted() && !context.has_not_begun() && !context.is_silent()
            });
            return TrialResult::Trying(trial, Some(confirm_deadline).filter(|at| *at > self.now));
        }

        let lacks_target = !context.has_wanted() && trial.started.is_none();
        let is_waiting = lacks_target || context.awaits_drain() || context.is_silent();
        if is_waiting || trial.retry != context.retry() {
            (trial.started, trial.retry) = (None, context.retry().into());
        }
        if !is_waiting {
            trial.started.get_or_insert(self.now);
        }
        let timeout = context.pool.map_or(Pool::TRIAL_TIMEOUT, |pool| pool.trial_timeout);
        let deadline = trial.started.map(|started| started + timeout + 1);
        let late = || {
            format!(
                "node {} has not applied it and become Ready within the trialTimeout of {timeout}s",
                trial.node
            )
        };
        trial.failure =
            context.failure().or_else(|| deadline.is_some_and(|at| self.now >= at).then(late));

        // Its pool may have no room for days, while another has.
        let turn_ends = trial.since + timeout;
        let is_blocked = self.view.drains.blocked.contains(&context.node.name)
            || !self.can_change_now(context)
            || !context.works()
            || self.now >= turn_ends;
        let silence_ends = trial.since + MIN_TURN_SECONDS;
        let hands_over = match () {
            () if lacks_target => context.is_paused() || self.now >= silence_ends,
            () if context.has_wanted() && context.is_silent() => self.now >= silence_ends,
            () => context.has_wanted() && context.has_not_begun() && is_blocked,
        };
        if hands_over {
            trial.successor = self.successor(&trial).map(|context| context.node.name.to_string());
            return TrialResult::Trying(trial, Some(self.now + MIN_TURN_SECONDS));
        }
        let again_at = if lacks_target || context.is_silent() {
            silence_ends
        } else {
            deadline.unwrap_or(turn_ends)
        };
        TrialResult::Trying(trial, Some(again_at).filter(|at| *at > self.now))
    }

    fn begin(&self, context: Option<&NodeContext>, passed: usize) -> TrialResult {
        let Some(context @ NodeContext { node, .. }) = context else {
            return TrialResult::NoCandidate;
        };
        let trial = Trial {
            node: node.name.to_string(),
            uid: node.uid.to_string(),
            since: self.now,
            passed,
            ..Trial::default()
        };
        self.follow(trial, context)
    }

    fn candidates(&self) -> impl Iterator<Item = &'a NodeContext<'a>> {
        self.contexts.iter().copied().filter(|context| {
            let can_change = context.is_changed() && context.forecast.refusals.is_empty();
            can_change && (context.works() || context.holds_slot || context.has_wanted())
        })
    }

    /// Chooses the node that starts a trial. One that has been disturbed already comes first, and
    /// then the one with the least disruption.
    fn first(&self) -> Option<&'a NodeContext<'a>> {
        self.candidates().min_by_key(|context| {
            let is_disturbed = [
                context.has_wanted(),
                context.holds_slot,
                context.sync() == Some(SyncStatus::Failed),
            ];
            (
                is_disturbed.map(|is| !is),
                !self.can_change_now(context),
                self.prefers_fallback(context),
                context.forecast.disruption(),
            )
        })
    }

    /// Chooses the node that takes over: the next by name, wrapping around. A new node that has a
    /// fallback is chosen only once all the others have had a turn.
    fn successor(&self, trial: &Trial) -> Option<&'a NodeContext<'a>> {
        let others = self
            .candidates()
            .filter(|context| *context.node.name != *trial.node && self.can_change_now(context));
        let (new_nodes, old): (Vec<_>, Vec<_>) =
            others.partition(|context| self.prefers_fallback(context));
        let min_turn = match trial.passed {
            passed if passed >= old.len() => LATER_TURN_SECONDS,
            ..QUICK_HANDOVERS => 0,
            _ => MIN_TURN_SECONDS,
        };
        let is_due = self.now >= trial.since + min_turn;
        let next = old.iter().find(|context| *context.node.name > *trial.node).or(old.first());
        new_nodes.first().filter(|_| trial.passed >= old.len()).or(next.filter(|_| is_due)).copied()
    }

    /// Whether the node's pool lets it have this change now.
    fn can_change_now(&self, context: &NodeContext) -> bool {
        match context.needs_no_slot() {
            true if context.forecast.disruption() == Disruption::None => !context.is_paused(),
            // An unconfigured node needs no slot, but it does need an answer.
            true => context.pool.is_none_or(|pool| !pool.is_paused()),
            false => context.pool.is_some_and(|pool| pool.is_open(self.now)),
        }
    }

    /// Whether the node is new, and should start on its pool's current revision.
    fn prefers_fallback(&self, context: &NodeContext) -> bool {
        context.is_new() && context.needs_no_slot() && (self.has_fallback)(context)
    }
}
