//! Tells a demand that was lost from one that was withdrawn. A drained node is not given back for a loss,
//! since work on it may still be going on.

use std::fmt;

use super::{Ledger, Origin, Slot, Tool, View, marks};

/// What has gone missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Requests,
    Tool(Tool),
    NodeState,
    RunLedger,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requests => f.write_str("its DrainRequests were deleted along with their CRD"),
            Self::Tool(tool @ Tool::SriovOperator) => write!(
                f,
                "its SriovNetworkNodeState was deleted before the daemon had finished, or {tool} is no longer in --serve"
            ),
            Self::Tool(tool) => write!(
                f,
                "{tool}'s NodeMaintenances were deleted along with their CRD, or {tool} is no longer in --serve"
            ),
            Self::NodeState => f.write_str("its NodeState is gone"),
            Self::RunLedger => f.write_str("the RunLedger is gone"),
        }
    }
}

impl View {
    fn has_drain_request(&self, node: &str) -> bool {
        self.demands_on(node).iter().any(|it| it.is_request() && it.tool.is_none())
    }
}

impl Ledger {
    /// Whether a node that is out has lost its last DrainRequest. Only then does
    /// [`View::requests_since`] matter.
    pub fn has_withdrawn_slot(&self, view: &View) -> bool {
        let marked = view.nodes.iter().filter(|node| marks::slot_of(node).is_some());
        marked.filter(|node| !view.has_drain_request(&node.name)).any(|node| {
            let slot = self.slots.iter().find(|slot| slot.node == node.name);
            slot.is_none_or(|slot| {
                slot.is_out() && slot.origin.requested_at.is_some() && slot.origin.tool.is_none()
            })
        })
    }
}

impl Slot {
    /// Returns what the node has lost, if it is out. An agent's need takes no turn, so its loss counts
    /// only if nobody else wants the node.
    pub(super) fn loss(&self, view: &View) -> Option<Loss> {
        let (Origin { requested_at, has_need, has_run, tool }, node) = (self.origin, &self.node);
        let is_older_than_crd = requested_at.is_some_and(|at| at < view.requests_since);
        let is_wanted = view.demands.contains_key(node);
        match tool {
            _ if !self.is_out() || self.is_abandoned => None,
            Some(tool) if view.lost_to_tools.contains(node) => Some(Loss::Tool(tool)),
            None if is_older_than_crd && !view.has_drain_request(node) => Some(Loss::Requests),
            _ if has_run && view.are_runs_lost => Some(Loss::RunLedger),
            _ if has_need && !is_wanted && !view.reporting_agents.contains(node) => {
                Some(Loss::NodeState)
            }
            _ => None,
        }
    }
}
