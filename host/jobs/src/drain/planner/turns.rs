//! Demands that cannot have a node together take turns inside its one slot.
//!
//! DrainRequests that are not exclusive share a node with each other, and with a run or a repair that
//! has stopped and waits for a person. An agent's need always joins at once.

use std::cmp::Reverse;

use nodeward_model::text::Text;

use super::{Activity, Demand, Ledger, Slot, Tool, View, Wait};

impl View {
    /// Takes out the demands whose turn it is not, and notes what each request waits for.
    pub(super) fn take_turns(&mut self, ledger: &Ledger) {
        // A requester whose demand was lost may still be at work, so its turn has not ended.
        for slot in &ledger.slots {
            let Some(loss) = slot.loss(self) else { continue };
            for demand in self.demands.remove(&slot.node).into_iter().flatten() {
                let wait = Wait::DemandsLost { node: slot.node.clone(), loss };
                self.turns.insert(demand.token.clone(), (demand, wait));
            }
        }
        for (node, demands) in self.demands.iter_mut().filter(|(_, all)| all.len() > 1) {
            let slot = ledger.slots.iter().find(|slot| slot.node == *node);
            let backoff = ledger.backoffs.iter().find(|backoff| backoff.node == *node);
            let failed = backoff.map_or(&[][..], |backoff| &backoff.tokens);
            let Some(first) = whose_turn(demands, slot, failed).cloned() else { continue };
            for later in demands
                .extract_if(.., |it| !goes_along(it, &first, slot))
                .filter(Demand::is_request)
            {
                self.turns
                    .insert(later.token.clone(), (later, Wait::Turn { holder: first.asker() }));
            }
        }
    }
}

/// Whether a demand is served during the turn of `first`.
fn goes_along(demand: &Demand, first: &Demand, slot: Option<&Slot>) -> bool {
    if demand.token == first.token || demand.activity.is_some() {
        return demand.token == first.token;
    }
    let is_shared =
        !first.is_exclusive && first.activity.as_ref().is_none_or(|it| *it == Activity::Parked);
    // The operator's device plugin is not Ready until its daemon has had its drain, so a run that waits
    // for the node to be fit would wait for ever.
    let makes_node_fit = demand.tool == Some(Tool::SriovOperator)
        && first.awaits_fitness()
        && (demand.has_turn || slot.is_some_and(|slot| slot.was_unfit));
    demand.is_need()
        || (is_shared && !demand.is_exclusive)
        || makes_node_fit
        || was_told(demand, slot)
}

/// Whether the demand has been told that the node is drained, so that work may have begun.
pub(super) fn was_told(demand: &Demand, slot: Option<&Slot>) -> bool {
    let mut told = slot.into_iter().flat_map(|slot| slot.answered.iter().chain(&slot.turn));
    demand.is_answered || told.any(|token| *token == demand.token)
}

/// Whoever has the node keeps it. Otherwise a demand whose drain has failed lets the others try. Then an
/// urgent demand goes first, then the higher priority, then a request before a run, and then the oldest.
fn whose_turn<'a>(
    demands: &'a [Demand],
    slot: Option<&Slot>,
    failed: &[Text],
) -> Option<&'a Demand> {
    let rank = |it: &&Demand| match (was_told(it, slot), it.has_turn) {
        (true, _) => (0, None, Reverse((false, 0)), it.is_request(), it.since),
        (false, true) => (1, None, Reverse((false, 0)), it.is_request(), it.since),
        (false, false) => {
            let failure = failed.iter().position(|token| *token == it.token);
            (2, failure, Reverse((it.is_urgent, it.priority)), !it.is_request(), it.since)
        }
    };
    demands.iter().filter(|it| !it.is_need()).min_by_key(rank)
}
