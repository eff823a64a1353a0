//! What rollouts remember, and how each pass brings that up to date.

use std::collections::BTreeMap;

use nodeward_model::UnixTime;
use serde::{Deserialize, Serialize};

use super::Trial;
use super::case::Case;
use super::halt::{Halt, Halts};
use super::pass::Pass;
use super::pauses::Pause;
use super::removals::Settling;
use super::trial::{Field, Verdict};

const MAX_PROOFS: usize = 1000;

/// For how many seconds a pool that has been deleted keeps its current revision, in case it returns.
const DELETED_POOL_SECONDS: i64 = 24 * 3600;

/// The contents of the RolloutLedger. It is stored as it is, so fields may only be added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    pub target: String,
    /// Each pool's current revision, keyed by the pool's name. The nodes that are in no pool count
    /// as a pool with an empty name.
    pub current: BTreeMap<String, String>,
    /// The sets of policies that have worked on some node, oldest first.
    pub proven: Vec<String>,
    /// The trials in progress, keyed by the set of policies that each one tries.
    pub trials: BTreeMap<String, Trial>,
    #[serde(skip_serializing_if = "Halts::is_empty")]
    pub(super) halts: Halts,
    /// The nodes that were drained for a proven set and do not work now, each with the halt that
    /// begins if it is deleted in that state.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) down: Vec<Halt>,
    /// When each pool that still has a current revision was found to be gone.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) deleted_pools: BTreeMap<String, UnixTime>,
    /// The pause that each node's change waits on, keyed by the node's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) pauses: BTreeMap<String, Pause>,
    /// The resources that some nodes are to lose.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) settling: BTreeMap<String, Settling>,
}

impl Ledger {
    /// Whether it records no trial, halt, node that is down, pause or removal.
    pub(super) fn is_at_rest(&self) -> bool {
        let Self {
            target: _,
            current: _,
            proven: _,
            deleted_pools: _,
            trials,
            halts,
            down,
            pauses,
            settling,
        } = self;
        trials.is_empty()
            && halts.is_empty()
            && down.is_empty()
            && pauses.is_empty()
            && settling.is_empty()
    }

    /// Why rollouts are halted.
    pub fn halt_causes(&self) -> impl Iterator<Item = &str> {
        self.halts.causes()
    }
}

impl Pass<'_> {
    /// What every node of a pool runs is its current revision. It is proven where the node works.
    pub fn advance_pools(&mut self, cases: &[&Case]) {
        self.forget_deleted_pools();
        let mut pools: BTreeMap<_, Vec<_>> = BTreeMap::new();
        cases.iter().for_each(|case| pools.entry(case.pool_name()).or_default().push(case));
        for (name, members) in pools {
            let is_done = |case: &&&Case| {
                case.has_wanted()
                    && case.has_applied()
                    && !self.ledger.trials.contains_key(&case.wanted.set)
            };
            if members.iter().all(is_done) {
                self.ledger.current.insert(name.into(), self.view.target.name.clone());
                for case in members.iter().filter(|case| case.works()) {
                    self.prove(&case.wanted.set);
                }
            }
        }
    }

    fn forget_deleted_pools(&mut self) {
        let Ledger { current, deleted_pools, .. } = &mut self.ledger;
        let earlier = std::mem::take(deleted_pools);
        current.retain(|name, _| {
            if name.is_empty() || self.view.pools.iter().any(|pool| *pool.name == **name) {
                return true;
            }
            let since = earlier.get(name).copied().unwrap_or(self.now);
            let is_kept = self.now - since < DELETED_POOL_SECONDS;
            if is_kept {
                deleted_pools.insert(name.clone(), since);
            }
            is_kept
        });
    }

    fn prove(&mut self, set: &String) {
        let proven = &mut self.ledger.proven;
        if !proven.contains(set) {
            proven.push(set.clone());
            proven.drain(..proven.len().saturating_sub(MAX_PROOFS));
        }
    }

    /// A node that a configuration has cut off cannot report a failure. It keeps its slot, which
    /// stops the rollout, but only until an autoscaler deletes it.
    pub fn follow_down_nodes(&mut self, cases: &[&Case]) {
        let mut down = Vec::new();
        for halt in std::mem::take(&mut self.ledger.down) {
            let named = self.view.node(&halt.node);
            if named.is_none_or(|node| node.uid.to_string() != halt.uid) {
                self.ledger.halts.add(halt, self.view);
            } else if cases.binary_search_by(|case| (*case.node.name).cmp(&halt.node)).is_err() {
                // Only its NodeState is missing, so nothing new is known.
                down.push(halt);
            }
        }
        for case in cases.iter().filter(|case| case.holds_slot && !case.works()) {
            if case.has_wanted()
                && !case.awaits_drain()
                && self.ledger.proven.contains(&case.wanted.set)
                && !self.is_current(case)
            {
                let why = format!(
                    "node {} stopped working when it got the configuration, and was deleted",
                    case.node.name
                );
                down.push(Halt::new(case, why));
            }
        }
        self.ledger.down = down;
    }

    /// Records the failures of each set that some node is to have, and moves its trial on.
    pub fn hold_trials(&mut self, cases: &[&Case]) {
        let mut sets: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for case in cases.iter().copied().filter(|case| self.standstill(case).is_none()) {
            sets.entry(&case.wanted.set).or_default().push(case);
        }
        let mut earlier = std::mem::take(&mut self.ledger.trials);
        for (set, cases) in sets {
            let retried = self.ledger.halts.lift(set, &cases);
            self.record_failures(&cases);
            let trial = earlier.remove(set);
            if self.ledger.proven.contains(set) {
                continue;
            }
            if let Some(why) = self.ledger.halts.of(set) {
                self.ledger.trials.extend(trial.map(|trial| (set.clone(), trial.halted(why))));
                continue;
            }
            let has_fallback = |case: &Case| self.fallback(case).is_some();
            let field =
                Field { view: self.view, cases, has_fallback: &has_fallback, now: self.now };
            match field.judge(trial, retried) {
                Verdict::Proven => {
                    self.prove(set);
                    // Its pool may now be complete.
                    self.again_at = Some(self.now);
                }
                Verdict::Trying(trial, again_at) => {
                    if let Some(halt) = trial.halt(set) {
                        self.ledger.halts.add(halt, self.view);
                    }
                    self.again_at = again_at.into_iter().chain(self.again_at).min();
                    self.ledger.trials.insert(set.clone(), trial);
                }
                Verdict::Vacant => {}
            }
        }
    }

    fn record_failures(&mut self, cases: &[&Case]) {
        for case in cases {
            // If a new machine fails with what its pool runs, the machine is at fault.
            let is_bad_machine =
                case.state.report.applied_digest.is_empty() && self.is_current(case);
            if let Some(why) = case.failure().filter(|_| !is_bad_machine) {
                self.ledger.halts.add(Halt::new(case, why), self.view);
            }
        }
    }
}
