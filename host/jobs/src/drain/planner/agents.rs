//! A node that is drained for its agent alone. If that agent has died, the node must not keep its slot.

use nodeward_model::UnixTime;
use nodeward_model::node::Node;

use super::slot::{SlotContext, WRITE_SECONDS, write_timeout};
use super::{Demand, Phase, Slot};

/// Whether only its agent wants the node and it is not Ready, so that the agent would never finish.
pub(super) fn is_down_with_only_needs(node: &Node, demands: &[Demand]) -> bool {
    !node.is_ready && demands.iter().all(Demand::is_need)
}

/// Whether only its agent wants the node, and that agent has not read what it was last told.
pub(super) fn is_unheard(demands: &[Demand]) -> bool {
    !demands.is_empty() && demands.iter().all(|it| it.is_need() && it.is_agent_behind)
}

impl Slot {
    /// Notes whether the agent has seen that the node is drained. If it has, it may be at work.
    pub(super) fn follow_agent(&mut self, context: &SlotContext) {
        let has_seen = |it: &Demand| it.is_need() && it.is_answered && !it.is_agent_behind;
        self.is_acknowledged |= context.demands.iter().any(has_seen);
        let is_unheard = self.phase == Phase::Drained
            && !self.is_acknowledged
            && context.unfit.is_none()
            && is_unheard(context.demands);
        self.unheard_since = is_unheard.then(|| self.unheard_since.unwrap_or(context.now));
    }

    /// When an answer that the agent has not read is withdrawn, and when the node then yields.
    pub(super) fn agent_deadlines(&self, context: &SlotContext) -> Option<[UnixTime; 2]> {
        let withdrawn_at = self.unheard_since? + write_timeout(context.rules);
        Some([withdrawn_at, withdrawn_at + WRITE_SECONDS])
    }

    /// Whether the answer has been withdrawn unread, so that no work can have begun.
    pub(super) fn has_agent_timed_out(&self, context: &SlotContext) -> bool {
        self.agent_deadlines(context).is_some_and(|[_, yields_at]| context.now >= yields_at)
            && context.demands.iter().all(|demand| !demand.is_answered)
    }
}
