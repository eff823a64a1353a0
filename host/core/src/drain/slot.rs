//! One slot's state machine.
//!
//! A phase moves on only when the view shows what the last one asked for. A reply proves nothing.

use super::marks::{is_abandoned, is_cordoned_for, is_released_from};
use super::{Demand, Eviction, Phase, Slot};
use crate::UnixTime;
use crate::node::Node;
use crate::text::Text;

/// What a slot's next step depends on.
pub(super) struct Facts<'a> {
    pub node: &'a Node,
    pub is_in_a_pool: bool,
    pub demands: &'a [Demand],
    pub rules: Eviction,
    /// The tokens of the demands for which a fresh list has shown the node empty.
    pub emptied: &'a [Text],
    pub now: UnixTime,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    Stay,
    To(Phase),
    /// Back to `Granted` under a new id, so that the Node must change before anyone is told more.
    Renew,
    Gone,
}

pub(super) fn step(slot: &Slot, facts: &Facts) -> Step {
    let Facts { node, is_in_a_pool, demands, rules, emptied, now } = *facts;
    let is_wanted = !demands.is_empty();
    let is_cordoned = is_cordoned_for(node, &slot.id);
    let all_in = |tokens: &[Text]| demands.iter().all(|demand| tokens.contains(&demand.token));
    match slot.phase {
        Phase::Releasing | Phase::Settling if is_wanted => Step::Renew,
        Phase::Releasing | Phase::Yielding if !is_released_from(node, &slot.id) => Step::Stay,
        Phase::Releasing if slot.has_drained && node.is_ready => Step::To(Phase::Settling),
        Phase::Releasing | Phase::Yielding => Step::Gone,
        Phase::Settling if now >= slot.since + rules.settle => Step::Gone,
        Phase::Settling => Step::Stay,

        _ if !is_wanted => Step::To(Phase::Releasing),
        Phase::Granted if is_cordoned => Step::To(Phase::Cordoned),
        Phase::Granted => Step::Stay,
        // Someone has lifted the cordon, so pods may have come.
        _ if !is_cordoned => Step::Renew,
        Phase::Cordoned if !is_in_a_pool && !slot.has_drained => Step::To(Phase::Yielding),
        Phase::Cordoned => Step::Stay,
        Phase::Evicting if rules.skip || all_in(emptied) => Step::To(Phase::Drained),
        Phase::Evicting if deadline(slot, rules).is_some_and(|at| now >= at) => {
            Step::To(Phase::Yielding)
        }
        Phase::Evicting => Step::Stay,
        Phase::Drained if all_in(&slot.answered) => Step::Stay,
        Phase::Drained => Step::To(Phase::Cordoned),
    }
}

/// When time alone moves the slot on.
pub(super) fn deadline(slot: &Slot, rules: Eviction) -> Option<UnixTime> {
    match slot.phase {
        // A second more, as the phase may have begun at the end of one.
        Phase::Evicting if !slot.has_drained => Some(slot.since + rules.timeout + 1),
        Phase::Settling => Some(slot.since + rules.settle),
        _ => None,
    }
}

/// A node that was worked on stays cordoned until it is Ready, or until a person gives up on it.
pub(super) fn may_release(slot: &Slot, node: &Node) -> bool {
    matches!(slot.phase, Phase::Releasing | Phase::Yielding)
        && (!slot.has_drained || node.is_ready || is_abandoned(node, &slot.id))
}

impl Slot {
    pub(super) fn enter(&mut self, phase: Phase, facts: &Facts) {
        (self.phase, self.since) = (phase, facts.now);
        match phase {
            Phase::Drained => {
                (self.has_drained, self.has_skipped_eviction) = (true, facts.rules.skip);
                self.scope = facts.demands.iter().map(|it| it.disruption).max().unwrap_or_default();
                self.answered = facts.demands.iter().map(|demand| demand.token.clone()).collect();
            }
            Phase::Cordoned | Phase::Evicting => {}
            // Back in service, it may yield again like any other.
            Phase::Settling => self.has_drained = false,
            Phase::Granted | Phase::Releasing | Phase::Yielding => self.answered.clear(),
        }
    }
}
