//! One slot's state machine.
//!
//! A slot moves on only when the Node cache shows the last write. The reply to that write is ignored.

use nodeward_model::UnixTime;
use nodeward_model::node::Node;
use nodeward_model::text::Text;

use super::agents::is_down_with_only_needs;
use super::marks::{is_cordoned_for, is_released_from, slot_of};
use super::turns::was_told;
use super::{
    Demand, Emptied, Eviction, EvictionScope, Loss, Phase, Slot, Tool, Unhealthy, Wait, Workloads,
};

/// A write to a Node is given this long to land, however short the pool's timeout is.
pub(super) const WRITE_SECONDS: i64 = 15;

/// A policy may let a cordoned node's pods finish for this long, or for the timeout if that is longer.
const FINISH_SECONDS: i64 = 3600;

/// What a slot's next step depends on.
pub(super) struct SlotContext<'a> {
    pub node: &'a Node,
    pub demands: &'a [Demand],
    pub rules: Eviction,
    pub scope: EvictionScope,
    /// None while they are being listed.
    pub workloads: Option<&'a Workloads>,
    /// Why the drain may not go on: its pool is paused, stopped, gone, or no longer the node's.
    pub suspension: Option<Wait>,
    pub unfit: Option<Unhealthy>,
    /// The tokens of the demands for which a fresh list has shown the node empty.
    pub confirmed_empty: &'a [Text],
    /// What went missing, if the node's demands were lost and not withdrawn.
    pub loss: Option<Loss>,
    pub is_release_refused: bool,
    pub now: UnixTime,
}

/// What happens to a slot next.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    Stay,
    To(Phase),
    /// To `Yielding` after a failed attempt, so that it must wait before the next.
    GiveUp,
    /// Back to `Granted` under a new id, so that the Node must change before anyone is told more.
    Renew,
    Gone,
}

pub(super) fn step(slot: &Slot, context: &SlotContext) -> Step {
    let SlotContext { node, demands, rules, confirmed_empty, now, .. } = *context;
    let is_wanted = !demands.is_empty();
    let is_cordoned = is_cordoned_for(node, &slot.id);
    let is_suspended = context.suspension.is_some();
    let is_late = deadline(slot, context).is_some_and(|at| now >= at);
    let all_in = |tokens: &[Text]| demands.iter().all(|demand| tokens.contains(&demand.token));
    match slot.phase {
        Phase::Releasing | Phase::Settling if is_wanted && !slot.is_written_off(now) => Step::Renew,
        Phase::Releasing | Phase::Yielding if !is_released_from(node, &slot.id) => {
            // The cordon never landed and the Node takes no write of ours, so there is nothing to undo.
            let cannot_release = context.is_release_refused || slot.is_written_off(now);
            if cannot_release && slot_of(node).is_none() { Step::Gone } else { Step::Stay }
        }
        Phase::Releasing if slot.has_drained => Step::To(Phase::Settling),
        Phase::Releasing | Phase::Yielding => Step::Gone,
        Phase::Settling if slot.is_abandoned || (is_late && context.unfit.is_none()) => Step::Gone,
        Phase::Settling => Step::Stay,

        _ if context.loss.is_some() => Step::Stay,
        _ if !is_wanted => Step::To(Phase::Releasing),
        _ if !slot.has_drained && is_down_with_only_needs(node, demands) => {
            Step::To(Phase::Yielding)
        }
        Phase::Granted if is_cordoned => Step::To(Phase::Cordoned),
        // Someone has lifted the cordon, so pods may have come. If they keep doing that, the node yields.
        Phase::Cordoned | Phase::Evicting | Phase::Drained if !is_cordoned => {
            let has_time = slot.has_drained || now <= slot.granted + write_timeout(rules);
            if has_time { Step::Renew } else { Step::GiveUp }
        }
        Phase::Evicting if slot.awaits_pods() => Step::To(Phase::Cordoned),
        Phase::Evicting if !is_suspended && (rules.skip || all_in(confirmed_empty)) => {
            Step::To(Phase::Drained)
        }
        Phase::Granted | Phase::Cordoned | Phase::Evicting => match (is_late, is_suspended) {
            (false, _) => Step::Stay,
            (true, false) => Step::GiveUp,
            (true, true) => Step::To(Phase::Yielding),
        },
        Phase::Drained if slot.has_agent_timed_out(context) => Step::GiveUp,
        Phase::Drained if all_in(&slot.answered) => Step::Stay,
        Phase::Drained => Step::To(Phase::Cordoned),
    }
}

/// When time alone moves the slot on. A node on which someone may be at work never yields.
pub(super) fn deadline(slot: &Slot, context: &SlotContext) -> Option<UnixTime> {
    let rules = context.rules;
    let allowed = match slot.phase {
        Phase::Settling => return Some(slot.since + rules.settle),
        _ if slot.has_drained && !is_new_turn(slot, context) => return None,
        Phase::Granted => write_timeout(rules),
        Phase::Cordoned if context.suspension.is_none() && slot.awaits_pods() => return None,
        Phase::Cordoned if context.suspension.is_none() => {
            rules.timeout.max(FINISH_SECONDS) + rules.load_balancer_delay.unwrap_or(0)
        }
        Phase::Cordoned | Phase::Evicting => rules.timeout,
        Phase::Drained | Phase::Releasing | Phase::Yielding => return None,
    };
    // A second more, as the phase may have begun at the end of one.
    Some(slot.since + allowed + 1)
}

/// Whether the work for which the node was drained is over, and those who now want it have not begun.
/// An agent or the SR-IOV operator's daemon may be asking for more in the middle of a change.
fn is_new_turn(slot: &Slot, context: &SlotContext) -> bool {
    let is_new = |it: &Demand| {
        let is_request = it.is_request() && it.tool != Some(Tool::SriovOperator);
        (is_request || it.is_unbegun_run()) && !was_told(it, Some(slot))
    };
    matches!(slot.phase, Phase::Cordoned | Phase::Evicting)
        && context.unfit.is_none()
        && !context.demands.is_empty()
        && context.demands.iter().all(is_new)
}

pub(super) fn write_timeout(rules: Eviction) -> i64 {
    rules.timeout.max(WRITE_SECONDS)
}

impl Slot {
    pub(super) fn enter(&mut self, phase: Phase, context: &SlotContext) {
        // Once it works again, it may yield like any other.
        if self.phase == Phase::Settling {
            self.has_drained = context.unfit.is_some();
        }
        (self.phase, self.since, self.evicted_once) = (phase, context.now, None);
        self.unheard_since = None;
        match phase {
            Phase::Drained => {
                self.is_acknowledged = false;
                self.origin.requested_at = self.origin.requested_at.map(|_| context.now);
                self.has_drained = true;
                self.emptied = match (context.rules.skip, context.scope.is_filtered()) {
                    (true, _) => Emptied::NotAtAll,
                    (false, true) => Emptied::Partly,
                    (false, false) => Emptied::Fully,
                };
                self.turn.clear();
                self.scope =
                    context.demands.iter().map(|it| it.disruption).max().unwrap_or_default();
                self.answered = context.demands.iter().map(|demand| demand.token.clone()).collect();
            }
            Phase::Cordoned | Phase::Evicting => {}
            Phase::Settling => self.has_drained = false,
            Phase::Granted => self.turn.append(&mut self.answered),
            Phase::Releasing | Phase::Yielding => {
                (self.answered, self.turn, self.pod_waits) = Default::default()
            }
        }
    }

    /// When a slot that a person has given up on stops counting, should its release not land.
    pub(super) fn written_off_at(&self) -> Option<UnixTime> {
        let is_returning = matches!(self.phase, Phase::Releasing | Phase::Yielding);
        (self.is_abandoned && is_returning).then_some(self.since + WRITE_SECONDS)
    }

    /// The node then counts only as unavailable. The release is still tried.
    pub fn is_written_off(&self, now: UnixTime) -> bool {
        self.written_off_at().is_some_and(|at| now >= at)
    }
}
