//! The limit on drains across all pools.
//!
//! Each pool first grants what its own budget allows. This then chooses among those new slots, so
//! that priorities hold across pools, and no pool goes first because of its name.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use nodeward_model::text::Text;

use super::budget::Budget;
use super::plan::Pass;
use super::{Amount, Pool, Slot, Wait};

impl Pool {
    /// Returns the budget of the whole cluster as a pool of every node, or None if it has no limit.
    pub fn of_cluster(
        max_parallel: Option<Amount>,
        max_unavailable: Option<Amount>,
    ) -> Option<Arc<Self>> {
        let unlimited = Amount::Nodes(usize::MAX);
        let pool = Self {
            max_parallel: max_parallel.unwrap_or(unlimited),
            max_unavailable: Some(max_unavailable.unwrap_or(unlimited)),
            ..Self::named("")
        };
        max_parallel.or(max_unavailable).map(|_| pool.into())
    }
}

impl Wait {
    /// Returns this refusal by a budget as one by the cluster's limit.
    pub(super) fn for_cluster(self) -> Self {
        match self {
            Self::NoSlot { max_parallel } => {
                Self::ClusterLimit { flag: "--cluster-max-parallel", max: max_parallel }
            }
            Self::TooManyUnavailable { max_unavailable } => {
                Self::ClusterLimit { flag: "--cluster-max-unavailable", max: max_unavailable }
            }
            other => other,
        }
    }
}

impl<'a> Pass<'a> {
    /// Returns the cluster's budget with the slots that exist, or None if it has no limit.
    pub(super) fn cluster_budget(&self) -> Option<Budget<'a>> {
        let limit = self.view.cluster_limit.as_ref()?;
        let slots = self.plan.ledger.slots.iter().filter(|slot| !slot.is_written_off(self.now));
        let holders = Vec::from_iter(slots.map(|slot| (&**self.nodes[&slot.uid].0, slot)));
        let nodes = Vec::from_iter(self.view.nodes.iter());
        Some(Budget::new(self.view, limit, &nodes, std::iter::empty(), &holders))
    }

    /// Takes back the slots from index `first_new` on for which the cluster has no room.
    pub(super) fn apply_cluster_limit(&mut self, first_new: usize, budget: &mut Budget<'a>) {
        let mut new: BTreeMap<Text, VecDeque<Slot>> = BTreeMap::new();
        for slot in self.plan.ledger.slots.split_off(first_new) {
            new.entry(slot.pool.clone()).or_default().push_back(slot);
        }
        let mut refused = Vec::new();
        while let Some(slot) = self.next_in_line(&mut new) {
            let node = self.nodes[&slot.uid].0;
            match budget.admits(node) {
                Ok(()) => {
                    budget.add(node);
                    self.plan.ledger.slots.push(slot);
                }
                Err(wait) => refused.push((slot, wait.for_cluster())),
            }
        }
        refused.into_iter().rev().for_each(|(slot, wait)| self.put_back_in_line(&slot, wait));
    }

    /// Each pool keeps its own order. Between pools, the higher priority goes first, then the pool that
    /// has fewer slots, and then the node that has waited longer.
    fn next_in_line(&self, new: &mut BTreeMap<Text, VecDeque<Slot>>) -> Option<Slot> {
        let rank = |slot: &Slot| {
            let demands = self.view.demands_on(&slot.node);
            let slots = self.plan.ledger.slots.iter().filter(|it| it.pool == slot.pool).count();
            let priority = demands.iter().map(|it| it.priority).max();
            (Reverse(priority), slots, demands.first().map(|it| it.since))
        };
        let lines = new.values_mut().filter(|line| !line.is_empty());
        lines.min_by_key(|line| rank(&line[0]))?.pop_front()
    }

    /// Undoes a grant of this pass. The nodes behind it wait for the same limit, and no longer for the
    /// slot that it would have taken.
    fn put_back_in_line(&mut self, slot: &Slot, wait: Wait) {
        let Some(pool) = self.plan.pools.iter_mut().find(|it| it.pool.name == slot.pool) else {
            return;
        };
        let node = self.nodes[&slot.uid].0;
        pool.holders.retain(|holder| *holder != slot.node);
        match self.view.is_unavailable(node) {
            true => pool.down.push(slot.node.clone()),
            false => pool.out -= 1,
        }
        for (behind, _) in &pool.waiting {
            let old = self.plan.waits.get_mut(behind).filter(|it| it.is_in_line());
            old.into_iter().for_each(|old| *old = wait.clone());
        }
        let reason = self.plan.rationales.remove(&slot.node).map(|it| it.reason.to_string());
        pool.waiting.insert(0, (slot.node.clone(), reason.unwrap_or_default()));
        self.plan.waits.insert(slot.node.clone(), wait);
    }
}
