//! What rollouts remember, and how each pass brings that up to date.

use std::collections::BTreeMap;

use nodeward_model::UnixTime;
use serde::{Deserialize, Serialize};

use super::Trial;
use super::halt::{Halt, Halts};
use super::node_context::NodeContext;
use super::pass::Pass;
use super::pauses::Pause;
use super::removals::Settling;
use super::trial::{TrialCandidates, TrialResult};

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
    /// Makes the target a pool's current revision once all its nodes have applied it. The set of
    /// each of those nodes that works is then proven.
    pub fn advance_pools(&mut self, contexts: &[&NodeContext]) {
        self.forget_deleted_pools();
        let mut pools: BTreeMap<_, Vec<_>> = BTreeMap::new();
        contexts
            .iter()
            .for_each(|context| pools.entry(context.pool_name()).or_default().push(context));
        for (name, members) in pools {
            let is_done = |context: &&&NodeContext| {
                context.has_wanted()
                    && context.has_applied()
                    && !self.ledger.trials.contains_key(&context.wanted.set)
            };
            if members.iter().all(is_done) {
                self.ledger.current.insert(name.into(), self.view.target.name.clone());
                for context in members.iter().filter(|context| context.works()) {
                    self.prove(&context.wanted.set);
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

    /// Halts a set if a node that stopped working with it is deleted. A node that has lost its
    /// network cannot report a failure. It keeps its slot, which stops the rollout, but only until
    /// an autoscaler deletes it.
    pub fn follow_down_nodes(&mut self, contexts: &[&NodeContext]) {
        let mut down = Vec::new();
        for halt in std::mem::take(&mut self.ledger.down) {
            let named = self.view.node(&halt.node);
            if named.is_none_or(|node| node.uid.to_string() != halt.uid) {
                self.ledger.halts.add(halt, self.view);
            } else if contexts
                .binary_search_by(|context| (*context.node.name).cmp(&halt.node))
                .is_err()
            {
                // Only its NodeState is missing, so nothing new is known.
                down.push(halt);
            }
        }
        for context in contexts.iter().filter(|context| context.holds_slot && !context.works()) {
            if context.has_wanted()
                && !context.awaits_drain()
                && self.ledger.proven.contains(&context.wanted.set)
                && !self.is_current(context)
            {
                let why = format!(
                    "node {} stopped working when it got the configuration, and was deleted",
                    context.node.name
                );
                down.push(Halt::new(context, why));
            }
        }
        self.ledger.down = down;
    }

    /// Records the failures of each set that some node is to have, and moves its trial on.
    pub fn run_trials(&mut self, contexts: &[&NodeContext]) {
        let mut sets: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for context in
            contexts.iter().copied().filter(|context| self.blocked_stage(context).is_none())
        {
            sets.entry(&context.wanted.set).or_default().push(context);
        }
        let mut earlier = std::mem::take(&mut self.ledger.trials);
        for (set, contexts) in sets {
            let retried = self.ledger.halts.lift(set, &contexts);
            self.record_failures(&contexts);
            let trial = earlier.remove(set);
            if self.ledger.proven.contains(set) {
                continue;
            }
            if let Some(why) = self.ledger.halts.of(set) {
                self.ledger.trials.extend(trial.map(|trial| (set.clone(), trial.halted(why))));
                continue;
            }
            let has_fallback = |context: &NodeContext| self.fallback(context).is_some();
            let candidates = TrialCandidates {
                view: self.view,
                contexts,
                has_fallback: &has_fallback,
                now: self.now,
            };
            match candidates.advance(trial, retried) {
                TrialResult::Proven => {
                    self.prove(set);
                    // Its pool may now be complete.
                    self.again_at = Some(self.now);
                }
                TrialResult::Trying(trial, again_at) => {
                    if let Some(halt) = trial.halt(set) {
                        self.ledger.halts.add(halt, self.view);
                    }
                    self.again_at = again_at.into_iter().chain(self.again_at).min();
                    self.ledger.trials.insert(set.clone(), trial);
                }
                TrialResult::NoCandidate => {}
            }
        }
    }

    fn record_failures(&mut self, contexts: &[&NodeContext]) {
        for context in contexts {
            // If a new machine fails with what its pool runs, the machine is at fault.
            let is_bad_machine =
                context.state.report.applied_digest.is_empty() && self.is_current(context);
            if let Some(why) = context.failure().filter(|_| !is_bad_machine) {
                self.ledger.halts.add(Halt::new(context, why), self.view);
            }
        }
    }
}
