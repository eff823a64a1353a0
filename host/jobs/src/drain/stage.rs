//! How far one request has got. DrainRequests and the tools' objects each show this in their own words.

use nodeward_api::SlotStatus;

use super::planner::{Demand, Phase, Plan, Slot, SlotProgress, Wait};
use super::statuses::Slots;

pub(super) enum Stage<'a> {
    /// It has no slot, or it is not its turn.
    Waiting {
        reason: &'a str,
        message: String,
    },
    Draining(Holder<'a>),
    Drained(Holder<'a>),
}

/// The slot in which a request is being served.
#[derive(Clone, Copy)]
pub(super) struct Holder<'a> {
    pub slot: &'a Slot,
    pub status: &'a SlotStatus,
    pub progress: &'a SlotProgress,
}

impl<'a> Holder<'a> {
    pub fn of(node: &str, plan: &'a Plan, slots: &'a Slots) -> Option<Self> {
        let (slot, status) = slots.get(node)?;
        Some(Self { slot, status, progress: plan.progress.get(node)? })
    }
}

impl<'a> Stage<'a> {
    /// The reason of a tool's object from which a person has taken the node.
    pub const OVERRIDDEN: &'static str = "ReleasedByForce";

    pub fn how_to_retry(node: &str) -> String {
        format!("the node was released by force; to drain it again, run: nodeward retry {node}")
    }

    pub fn of(demand: &Demand, plan: &'a Plan, slots: &'a Slots) -> Self {
        let Demand { node, token, .. } = demand;
        let wait = plan.waits.get(node).or(plan.turns.get(token).map(|(_, wait)| wait));
        match (Holder::of(node, plan, slots), wait) {
            _ if plan.ledger.is_overridden(node, token) => {
                Self::Waiting { reason: Self::OVERRIDDEN, message: Self::how_to_retry(node) }
            }
            (Some(it), _) if it.slot.answered.contains(token) => Self::Drained(it),
            (Some(it), None) if it.slot.phase != Phase::Yielding => Self::Draining(it),
            (Some(it), None) => {
                Self::Waiting { reason: &it.status.reason, message: it.status.message.clone() }
            }
            (_, wait) => {
                let wait = wait.unwrap_or(&Wait::NotSynced);
                Self::Waiting { reason: wait.reason(), message: wait.to_string() }
            }
        }
    }

    pub fn holder(&self) -> Option<Holder<'a>> {
        match self {
            Self::Waiting { .. } => None,
            Self::Draining(holder) | Self::Drained(holder) => Some(*holder),
        }
    }
}
