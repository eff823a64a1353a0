//! The one node that tries a set of policies, and how it gives way if it cannot be drained.

use nodeward_nodestate::{Disruption, SyncStatus};
use serde::{Deserialize, Serialize};

use super::View;
use super::case::Case;
use crate::UnixTime;
use crate::drain::Pool;

/// So many nodes may be passed over at once. After that, each turn lasts at least [`PACE`].
const QUICK_PASSES: usize = 5;
/// In seconds.
const PACE: i64 = 60;

/// Once every node has been passed over. To move on forgets a node's back-off, and evicts afresh.
const PACE_OF_LATER_ROUNDS: i64 = 3600;

/// It is stored so, in the ledger.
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

pub(super) enum Verdict {
    Proven,
    /// And when to look again.
    Trying(Trial, Option<UnixTime>),
    /// No node can try it just now.
    Vacant,
}

/// The nodes whose target is one unproven set.
pub(super) struct Field<'a> {
    pub view: &'a View,
    /// By name.
    pub cases: Vec<&'a Case<'a>>,
    /// Whether a new node has another revision to start on.
    pub has_fallback: &'a dyn Fn(&Case) -> bool,
    pub now: UnixTime,
}

impl<'a> Field<'a> {
    pub fn judge(&self, trial: Option<Trial>) -> Verdict {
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
            _ => match self.candidates().find(|case| case.retry() != case.state.orders.retry) {
                None => {
                    let why = format!(
                        "node {} went away, or lost its NICs, while it tried it",
                        trial.node
                    );
                    trial.failure.get_or_insert(why);
                    Verdict::Trying(trial, None)
                }
                retried => self.begin(retried, 0),
            },
        }
    }

    fn follow(&self, mut trial: Trial, case: &Case) -> Verdict {
        let has_ended =
            case.sync() == Some(SyncStatus::Succeeded) && case.state.report.need.is_none();
        if case.has_wanted() && has_ended && case.node.is_ready {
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
            trial.successor.take_if(|_| case.has_wanted() && !case.has_not_begun());
            return Verdict::Trying(trial, Some(patience).filter(|at| *at > self.now));
        }

        if case.awaits_drain() || trial.retry != case.retry() {
            (trial.started, trial.retry) = (None, case.retry().into());
        }
        if !case.awaits_drain() {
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
            || self.now >= turn_ends;
        if case.has_wanted() && case.has_not_begun() && is_blocked {
            trial.successor = self.successor(&trial).map(|case| case.node.name.to_string());
            return Verdict::Trying(trial, Some(self.now + PACE));
        }
        Verdict::Trying(trial, Some(deadline.unwrap_or(turn_ends)).filter(|at| *at > self.now))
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
            can_change && (case.node.is_ready || case.holds_slot || case.has_wanted())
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

    fn needs_no_slot(case: &Case) -> bool {
        case.forecast.disruption() == Disruption::None || case.is_unconfigured()
    }

    fn can_go(&self, case: &Case) -> bool {
        Self::needs_no_slot(case) || case.pool.is_some_and(|pool| pool.is_open(self.now))
    }

    /// It is new, and had better start on what is known to work.
    fn is_spare(&self, case: &Case) -> bool {
        case.is_new() && Self::needs_no_slot(case) && (self.has_fallback)(case)
    }
}
