//! Demands that cannot have a node together take turns inside its one slot.
//!
//! DrainRequests that are not exclusive share a node with each other, and with a run or a repair that
//! has stopped and waits for a person. An agent's need always joins at once.

use std::cmp::Reverse;

use super::{Activity, Demand, Ledger, Slot, View, Wait};

impl View {
    /// Takes out the demands whose turn it is not, and notes what each request waits for.
    pub(super) fn take_turns(&mut self, ledger: &Ledger) {
        // A tool that is no longer heard may still be at work, so its turn has not ended.
        for node in &self.lost_to_tools {
            let waiting = self.demands.remove(node).into_iter().flatten();
            self.turns.extend(waiting.map(|it| (it.token.clone(), (it, Wait::DemandsLost))));
        }
        for (node, demands) in self.demands.iter_mut().filter(|(_, all)| all.len() > 1) {
            let slot = ledger.slots.iter().find(|slot| slot.node == *node);
            let Some(first) = whose_turn(demands, slot).cloned() else { continue };
            let is_shared = !first.is_exclusive
                && first.activity.as_ref().is_none_or(|it| *it == Activity::Parked);
            let goes_along = |it: &Demand| match it.activity {
                _ if it.token == first.token => true,
                Some(_) => false,
                None => it.is_need() || (is_shared && !it.is_exclusive) || was_told(it, slot),
            };
            for later in demands.extract_if(.., |it| !goes_along(it)).filter(Demand::is_request) {
                self.turns
                    .insert(later.token.clone(), (later, Wait::Turn { holder: first.asker() }));
            }
        }
    }
}

/// Whether the demand has been told that the node is drained, so that work may have begun.
pub(super) fn was_told(demand: &Demand, slot: Option<&Slot>) -> bool {
    let mut told = slot.into_iter().flat_map(|slot| slot.answered.iter().chain(&slot.turn));
    demand.is_answered || told.any(|token| *token == demand.token)
}

/// Whoever has the node keeps it. Otherwise the higher priority goes first, then an urgent demand,
/// then a request before a run, and then the oldest.
fn whose_turn<'a>(demands: &'a [Demand], slot: Option<&Slot>) -> Option<&'a Demand> {
    let rank = |it: &&Demand| match (was_told(it, slot), it.has_turn) {
        (true, _) => (0, Reverse((0, false)), it.is_request(), it.since),
        (false, true) => (1, Reverse((0, false)), false, it.since),
        (false, false) => (2, Reverse((it.priority, it.is_urgent)), !it.is_request(), it.since),
    };
    demands.iter().filter(|it| !it.is_need()).min_by_key(rank)
}
