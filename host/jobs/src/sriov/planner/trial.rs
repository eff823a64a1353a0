//! The one node that tries a set of policies, and how it gives way if it cannot be drained.

use nodeward_model::UnixTime;
use nodeward_nodestate::{Disruption, SyncStatus};
use serde::{Deserialize, Serialize};

use super::View;
use super::case::Case;
use super::halt::Halt;
use crate::drain::planner::Pool;

/// So many nodes may be passed over at once. After that, each turn lasts at least [`PACE`].
const QUICK_PASSES: usize = 5;
/// The shortest turn of a trial node after the first few, in seconds.
const PACE: i64 = 60;

/// The shortest turn once every node has been passed over. It is long because moving on forgets a
/// node's back-off, and evicts afresh.
const PACE_OF_LATER_ROUNDS: i64 = 3600;

/// One node's trial of a set of policies. The ledger stores it in this form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Trial {
    pub node: String,
    uid: String,
    since: UnixTime,
    /// When it stopped waiting for a drain, or began to give way.
    started: Option<UnixTime>,
    retry: String,
    /// How many nodes have given way.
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
pub(super) enum Verdict {
    Proven,
    /// The trial goes on. The time says when to look at it again.
    Trying(Trial, Option<UnixTime>),
    /// No node can try it just now.
    Vacant,
}

/// The nodes whose target is one unproven set.
pub(super) struct Field<'a> {
    pub view: &'a View,
    /// The nodes, sorted by name.
    pub cases: Vec<&'a Case<'a>>,
    /// Whether a new node has another revision to start on.
    pub has_fallback: &'a dyn Fn(&Case) -> bool,
    pub now: UnixTime,
}

impl<'a> Field<'a> {
    /// `retried` is the node on which `nodeward retry` has just ended a halt.
    pub fn judge(&self, trial: Option<Trial>, retried: Option<&Case>) -> Verdict {
        let Some(mut trial) = trial else { return self.begin(self.first(), 0) };
        match self.cases.iter().find(|case| case.node.uid.to_string() == trial.uid) {
            Some(case) if case.has_wanted() || case.forecast.refusals.is_empty() => {
                self.follow(trial, case)
            }
            _ if trial.failure.is_none()
                && (trial.started.is_none() || trial.successor.is_some()) =>
            {
                self.begin(self.first(), trial.passed)
            }
            // An autoscaler that removes each node that breaks must not lead to the next.
            _ => match retried {
                None => {
                    let why = format!(
                        "node {} went away, or lost its NICs, while it tried it",
                        trial.node
                    );
                    trial.failure.get_or_insert(why);
                    Verdict::Trying(trial, None)
                }
                Some(retried) => {
                    let named = self.candidates().find(|case| case.node.uid == retried.node.uid);
                    self.begin(named.or_else(|| self.first()), 0)
                }
            },
        }
    }

    fn follow(&self, mut trial: Trial, case: &Case) -> Verdict {
        if case.is_proof() {
            return Verdict::Proven;
        }
        if let Some(name) = &trial.successor {
            // An agent that is down cannot confirm it, and was never told to go ahead.
            let patience = *trial.started.get_or_insert(self.now) + PACE;
            if !case.has_wanted()
                && (case.has_reported() || (self.now >= patience && !case.holds_slot))
            {
                let successor = self.candidates().find(|case| *case.node.name == **name);
                return self.begin(successor.or_else(|| self.first()), trial.passed + 1);
            }
            // It may have got its slot meanwhile.
            trial
                .successor
                .take_if(|_| case.has_wanted() && !case.has_not_begun() && !case.is_silent());
            return Verdict::Trying(trial, Some(patience).filter(|at| *at > self.now));
        }

        let is_untold = !case.has_wanted() && trial.started.is_none();
        let is_waiting = is_untold || case.awaits_drain() || case.is_silent();
        if is_waiting || trial.retry != case.retry() {
            (trial.started, trial.retry) = (None, case.retry().into());
        }
        if !is_waiting {
            trial.started.get_or_insert(self.now);
        }
        let timeout = case.pool.map_or(Pool::TRIAL_TIMEOUT, |pool| pool.trial_timeout);
        let deadline = trial.started.map(|started| started + timeout + 1);
        let late = || {
            format!(
                "node {} has not applied it and become Ready within the trialTimeout of {timeout}s",
                trial.node
            )
        };
        trial.failure =
            case.failure().or_else(|| deadline.is_some_and(|at| self.now >= at).then(late));

        // Its pool may have no room for days, while another has.
        let turn_ends = trial.since + timeout;
        let is_blocked = self.view.drains.blocked.contains(&case.node.name)
            || !self.can_go(case)
            || !case.works()
            || self.now >= turn_ends;
        let silence_ends = trial.since + PACE;
        let gives_way = match () {
            () if is_untold => case.is_paused() || self.now >= silence_ends,
            () if case.has_wanted() && case.is_silent() => self.now >= silence_ends,
            () => case.has_wanted() && case.has_not_begun() && is_blocked,
        };
        if gives_way {
            trial.successor = self.successor(&trial).map(|case| case.node.name.to_string());
            return Verdict::Trying(trial, Some(self.now + PACE));
        }
        let again_at = if is_untold || case.is_silent() {
            silence_ends
        } else {
            deadline.unwrap_or(turn_ends)
        };
        Verdict::Trying(trial, Some(again_at).filter(|at| *at > self.now))
    }

    fn begin(&self, case: Option<&Case>, passed: usize) -> Verdict {
        let Some(case @ Case { node, .. }) = case else { return Verdict::Vacant };
        let trial = Trial {
            node: node.name.to_string(),
            uid: node.uid.to_string(),
            since: self.now,
            passed,
            ..Trial::default()
        };
        self.follow(trial, case)
    }

    fn candidates(&self) -> impl Iterator<Item = &'a Case<'a>> {
        self.cases.iter().copied().filter(|case| {
            let can_change = case.is_changed() && case.forecast.refusals.is_empty();
            can_change && (case.works() || case.holds_slot || case.has_wanted())
        })
    }

    /// A node that has been disturbed already comes first, and then the one that would suffer least.
    fn first(&self) -> Option<&'a Case<'a>> {
        self.candidates().min_by_key(|case| {
            let is_disturbed =
                [case.has_wanted(), case.holds_slot, case.sync() == Some(SyncStatus::Failed)];
            (
                is_disturbed.map(|is| !is),
                !self.can_go(case),
                self.is_spare(case),
                case.forecast.disruption(),
            )
        })
    }

    /// The next old node by name, round and round. Once each has had a turn, an empty new one will do.
    fn successor(&self, trial: &Trial) -> Option<&'a Case<'a>> {
        let others =
            self.candidates().filter(|case| *case.node.name != *trial.node && self.can_go(case));
        let (spare, old): (Vec<_>, Vec<_>) = others.partition(|case| self.is_spare(case));
        let pace = match trial.passed {
            passed if passed >= old.len() => PACE_OF_LATER_ROUNDS,
            ..QUICK_PASSES => 0,
            _ => PACE,
        };
        let is_due = self.now >= trial.since + pace;
        let next = old.iter().find(|case| *case.node.name > *trial.node).or(old.first());
        spare.first().filter(|_| trial.passed >= old.len()).or(next.filter(|_| is_due)).copied()
    }

    fn can_go(&self, case: &Case) -> bool {
        match case.needs_no_slot() {
            true if case.forecast.disruption() == Disruption::None => !case.is_paused(),
            // An unconfigured node needs no slot, but it does need an answer.
            true => case.pool.is_none_or(|pool| !pool.is_paused),
            false => case.pool.is_some_and(|pool| pool.is_open(self.now)),
        }
    }

    /// Whether the node is new, and had better start on what is known to work.
    fn is_spare(&self, case: &Case) -> bool {
        case.is_new() && case.needs_no_slot() && (self.has_fallback)(case)
    }
}
