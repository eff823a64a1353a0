//! Demands that cannot have a node together take turns inside its one slot.
//!
//! DrainRequests share a node with each other, and with a run or a repair that has stopped and
//! waits for a person. An agent's need always joins at once.

use std::cmp::Reverse;

use nodeward_model::text::Text;
use serde::{Deserialize, Serialize};

use super::{Activity, Demand, Ledger, Slot, View, Wait, marks};

/// A run or a repair from which a person has taken a node, with `release --force`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Override {
    pub node: Text,
    pub requestor: Text,
}

impl Ledger {
    pub fn is_overridden(&self, node: &str, requestor: &str) -> bool {
        self.overrides.iter().any(|it| *it.node == *node && *it.requestor == *requestor)
    }
}

impl View {
    /// Takes out the runs and repairs of the nodes that a person has given up on. The ledger
    /// remembers each until it stops asking, or it would only get the node again.
    pub(super) fn drop_overridden(&mut self, ledger: &mut Ledger) {
        let work_on = |node: &Text| {
            let work = self.demands_on(node).iter().filter(|it| it.activity.is_some());
            Vec::from_iter(work.map(|it| Override { node: node.clone(), requestor: it.asker() }))
        };
        ledger.overrides.retain(|it| work_on(&it.node).contains(it));
        for slot in &ledger.slots {
            let is_marked = |node: &_| marks::is_abandoned(node, &slot.id);
            if slot.is_abandoned || self.node(&slot.node).is_some_and(|node| is_marked(node)) {
                let new = work_on(&slot.node).into_iter();
                let new = Vec::from_iter(new.filter(|it| !ledger.overrides.contains(it)));
                ledger.overrides.extend(new);
            }
        }
        for Override { node, requestor } in &ledger.overrides {
            let Some(demands) = self.demands.get_mut(node) else { continue };
            demands.retain(|it| it.activity.is_none() || it.asker() != *requestor);
            if demands.is_empty() {
                self.demands.remove(node);
            }
        }
    }

    /// Takes out the demands whose turn it is not, and notes what each DrainRequest waits for.
    pub(super) fn take_turns(&mut self, ledger: &Ledger) {
        for (node, demands) in self.demands.iter_mut().filter(|(_, all)| all.len() > 1) {
            let slot = ledger.slots.iter().find(|slot| slot.node == *node);
            let Some(first) = whose_turn(demands, slot).cloned() else { continue };
            let is_shared = first.activity.as_ref().is_none_or(|it| *it == Activity::Parked);
            let goes_along = |it: &Demand| match it.activity {
                Some(_) => it.token == first.token,
                None => it.is_need() || is_shared || has_node(it, slot),
            };
            for later in demands.extract_if(.., |it| !goes_along(it)).filter(Demand::is_request) {
                self.turns.insert(later.token, Wait::Turn { holder: first.asker() });
            }
        }
    }
}

/// Whether the demand has been told that the node is drained.
pub(super) fn has_node(demand: &Demand, slot: Option<&Slot>) -> bool {
    demand.is_answered || slot.is_some_and(|slot| slot.answered.contains(&demand.token))
}

/// Whoever has the node keeps it. Otherwise a repair goes first, then DrainRequests, then the oldest.
fn whose_turn<'a>(demands: &'a [Demand], slot: Option<&Slot>) -> Option<&'a Demand> {
    demands.iter().filter(|it| !it.is_need()).min_by_key(|it| match has_node(it, slot) {
        true => (0, Reverse(0), it.is_request(), it.since),
        false => (1, Reverse(it.priority), !it.is_request(), it.since),
    })
}
