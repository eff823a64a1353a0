//! One pass: step every slot, ask each pool's policies, grant what the budgets allow.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::budget::Budget;
use super::slot::{self, Facts, Step};
use super::taints::{PENDING, VFS_CHANGING};
use super::turn::Turn;
use super::{
    Attempt, Blocker, Demand, Eviction, Intent, Ledger, Phase, Pod, Policies, Pool, Reach, Retaint,
    Slot, SlotId, Wait, Workloads, marks,
};
use crate::node::{Cordon, Node, Uid};
use crate::text::Text;
use crate::{UnixTime, fast};

/// The cluster, from complete lists.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// Both by name.
    pub nodes: Vec<Arc<Node>>,
    pub pools: Vec<Arc<Pool>>,
    /// By the node's name, oldest first.
    pub demands: BTreeMap<Text, Vec<Demand>>,
    /// None while they are being listed. Slots can still be given back.
    pub workloads: Option<Arc<Workloads>>,
    /// The node that this controller runs on.
    pub own_node: Option<Text>,
}

/// For a slot, the tokens of the demands that it had when a fresh list showed its node empty.
pub type Emptied = HashMap<SlotId, Vec<Text>>;

/// Nothing in it may be done, or told to anyone, until `ledger` is stored.
#[derive(Debug, Default)]
pub struct Plan {
    pub ledger: Ledger,
    pub intents: Vec<Intent>,
    /// Each with whether its budget seems to allow it, so that it is tried afresh when that changes.
    pub evictions: Vec<(Arc<Pod>, bool)>,
    pub checks: Vec<Check>,
    /// At most one for each node.
    pub taints: Vec<Retaint>,
    /// By the node's name.
    pub waits: BTreeMap<Text, Wait>,
    pub holdings: BTreeMap<Text, Holding>,
    /// By name.
    pub pools: Vec<PoolPlan>,
    pub again_at: Option<UnixTime>,
}

/// A node that looks empty. If a fresh list agrees, its slot and tokens go into [`Emptied`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub node: Text,
    pub slot: SlotId,
    pub tokens: Vec<Text>,
    pub reach: Reach,
}

/// What a slot's holder is waiting for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holding {
    /// Why it is not cordoned yet, or why its pods are not evicted yet.
    pub wait: Option<Wait>,
    /// The pods that have yet to leave, those that are blocked first.
    pub pods: Vec<(Arc<Pod>, Option<Blocker>)>,
    /// It has been given back, and stays cordoned until it is Ready.
    pub awaits_ready: bool,
    /// Why its agent asked for it.
    pub need: Option<Text>,
    /// It has been stuck for the pool's timeout, and cannot yield.
    pub is_overdue: bool,
}

#[derive(Debug)]
pub struct PoolPlan {
    pub pool: Arc<Pool>,
    pub size: usize,
    pub max_parallel: usize,
    pub max_unavailable: usize,
    /// Slots, and nodes that are down.
    pub out: usize,
    /// The members that are down and hold no slot.
    pub down: Vec<Text>,
    pub holders: Vec<Text>,
    /// Those in line come first and in order, with the first policy's reason.
    pub waiting: Vec<(Text, String)>,
    /// Why it can grant nothing, if that is a fault.
    pub stopped: Option<Wait>,
    /// A policy, and a node that it named though that was no candidate.
    pub stranger: Option<(Text, String)>,
}

pub fn plan(
    view: &View,
    ledger: &Ledger,
    emptied: &Emptied,
    policies: &mut Policies,
    now: UnixTime,
) -> Plan {
    let nodes = view.nodes.iter().map(|node| (&node.uid, (node, Pool::of(node, &view.pools))));
    let plan = Plan { ledger: ledger.clone(), ..Plan::default() };
    let mut pass = Pass { view, nodes: nodes.collect(), plan, now };
    pass.adopt_strays();
    pass.step_slots(emptied);

    let mut budgets: Vec<_> = view.pools.iter().map(|pool| pass.budget(pool)).collect();
    for (pool, budget) in view.pools.iter().zip(&mut budgets) {
        let members = pass.members(pool);
        Turn { view, pool, members, budget, plan: &mut pass.plan, now }.take(policies);
    }
    pass.act(&mut budgets);
    pass.explain_the_rest();
    pass.plan
}

struct Pass<'a> {
    view: &'a View,
    nodes: fast::HashMap<&'a Uid, (&'a Arc<Node>, Option<&'a Arc<Pool>>)>,
    plan: Plan,
    now: UnixTime,
}

impl View {
    pub fn demands_on(&self, node: &str) -> &[Demand] {
        self.demands.get(node).map_or(&[], Vec::as_slice)
    }
}

impl Plan {
    pub(super) fn wake_at(&mut self, at: Option<UnixTime>) {
        self.again_at = at.into_iter().chain(self.again_at).min();
    }
}

impl Ledger {
    pub(super) fn grant(&mut self, node: &Node, pool: Text, now: UnixTime) -> &mut Slot {
        let id = self.new_id();
        self.slots.push_mut(Slot {
            id,
            node: node.name.clone(),
            uid: node.uid.clone(),
            pool,
            granted: now,
            phase: Phase::Granted,
            since: now,
            is_charged: false,
            has_drained: false,
            answered: Vec::new(),
            has_skipped_eviction: false,
            scope: Default::default(),
        })
    }
}

impl<'a> Pass<'a> {
    /// A node that bears our mark and has no slot has outlived a ledger that was deleted.
    fn adopt_strays(&mut self) {
        for node in self.view.nodes.iter().filter(|node| marks::slot_of(node).is_some()) {
            if self.plan.ledger.slot(&node.uid).is_none() {
                let pool =
                    self.nodes[&node.uid].1.map(|pool| pool.name.clone()).unwrap_or_default();
                let slot = self.plan.ledger.grant(node, pool, self.now);
                (slot.is_charged, slot.has_drained) = (node.cordon == Some(Cordon::Ours), true);
            }
        }
    }

    /// The one that the node is in now, or else the one that granted the slot.
    fn pool(&self, slot: &Slot) -> Option<&'a Arc<Pool>> {
        let granting = || self.view.pools.iter().find(|pool| pool.name == slot.pool);
        self.nodes[&slot.uid].1.or_else(granting)
    }

    fn rules(&self, slot: &Slot) -> Eviction {
        self.pool(slot).map(|pool| pool.eviction).unwrap_or_default()
    }

    fn step_slots(&mut self, emptied: &Emptied) {
        for slot in std::mem::take(&mut self.plan.ledger.slots) {
            let Some(&(node, pool)) = self.nodes.get(&slot.uid) else { continue };
            let (demands, rules) = (self.view.demands_on(&node.name), self.rules(&slot));
            let emptied = emptied.get(&slot.id).map_or(&[][..], Vec::as_slice);
            let facts = Facts {
                node,
                is_in_a_pool: pool.is_some(),
                demands,
                rules,
                emptied,
                now: self.now,
            };
            let slot =
                if node.unreadable.is_none() { self.settle(slot, &facts) } else { Some(slot) };
            self.plan.ledger.slots.extend(slot);
        }
        let is_wanted = |uid| {
            self.nodes.get(uid).is_some_and(|(node, _)| self.view.demands.contains_key(&node.name))
        };
        let backoffs = std::mem::take(&mut self.plan.ledger.backoffs);
        self.plan.ledger.backoffs =
            backoffs.iter().filter(|backoff| is_wanted(&backoff.uid)).cloned().collect();
    }

    /// Steps a slot until it rests, or is gone.
    fn settle(&mut self, mut slot: Slot, facts: &Facts) -> Option<Slot> {
        loop {
            match slot::step(&slot, facts) {
                Step::Stay => return Some(slot),
                Step::Gone => return None,
                Step::Renew => {
                    slot.id = self.plan.ledger.new_id();
                    slot.enter(Phase::Granted, facts);
                }
                Step::To(phase) => {
                    if phase == Phase::Yielding {
                        let reason = self.obstacle(facts);
                        let attempt = Attempt { started: slot.granted, ended: facts.now, reason };
                        self.plan.ledger.back_off(
                            &slot,
                            marks::retry_of(facts.node),
                            attempt,
                            facts.rules.timeout,
                        );
                    }
                    slot.enter(phase, facts);
                }
            }
        }
    }

    /// The pods that have yet to leave, the most stubborn first.
    fn remaining(&self, node: &Node, rules: &Eviction) -> Option<Vec<(Arc<Pod>, Option<Blocker>)>> {
        let reach = Reach::of(self.view.demands_on(&node.name));
        let pods = self.view.workloads.as_ref()?.blockers(&node.name, rules, &reach);
        let mut pods: Vec<_> = pods.into_iter().map(|(pod, why)| (pod.clone(), why)).collect();
        pods.sort_by(|(_, a), (_, b)| (a.is_none(), a).cmp(&(b.is_none(), b)));
        Some(pods)
    }

    fn obstacle(&self, facts: &Facts) -> String {
        match self.remaining(facts.node, &facts.rules).unwrap_or_default().first() {
            _ if !facts.is_in_a_pool => "it was in no pool".into(),
            Some((pod, Some(blocker))) => format!("pod {pod} {blocker}"),
            Some((pod, None)) => format!("pod {pod} could not be evicted"),
            None => "its pods could not be listed".into(),
        }
    }

    fn members(&self, pool: &Arc<Pool>) -> Vec<&'a Arc<Node>> {
        let is_member =
            |node: &&Arc<Node>| self.nodes[&node.uid].1.is_some_and(|its| Arc::ptr_eq(its, pool));
        self.view.nodes.iter().filter(is_member).collect()
    }

    /// A holder that has moved to another pool counts in both.
    fn counts_in(&self, slot: &Slot, pool: &Pool) -> bool {
        slot.pool == pool.name || self.nodes[&slot.uid].1.is_some_and(|its| its.name == pool.name)
    }

    fn budget(&self, pool: &'a Arc<Pool>) -> Budget<'a> {
        let slots = self.plan.ledger.slots.iter().filter(|slot| self.counts_in(slot, pool));
        let holders: Vec<_> = slots.map(|slot| (&**self.nodes[&slot.uid].0, slot)).collect();
        Budget::new(pool, &self.members(pool), &holders)
    }

    /// Says what each slot needs done.
    fn act(&mut self, budgets: &mut [Budget]) {
        for place in 0..self.plan.ledger.slots.len() {
            let slot = self.plan.ledger.slots[place].clone();
            let (node, rules) = (self.nodes[&slot.uid].0, self.rules(&slot));
            let mut holding = self.plan.holdings.remove(&slot.node).unwrap_or_default();
            let need = self.view.demands_on(&slot.node).iter().find(|it| it.vf_prefix.is_some());
            holding.need = need.map(|it| it.reason.clone());
            let intent =
                |is_release| Intent { node: node.clone(), slot: slot.id.clone(), is_release };
            match slot.phase {
                _ if node.unreadable.is_some() => holding.wait = Some(Wait::NodeUnreadable),
                Phase::Granted if node.cordon.is_some() => self.plan.intents.push(intent(false)),
                Phase::Granted => match self.charge(place, budgets) {
                    Ok(()) => self.plan.intents.push(intent(false)),
                    Err(wait) => holding.wait = Some(wait),
                },
                // With no pool, there is no policy to ask.
                Phase::Cordoned if self.nodes[&slot.uid].1.is_none() => {
                    holding.wait = Some(Wait::NoPool)
                }
                // Defaults must not stand in for rules that may have protected a pod.
                Phase::Evicting => match self.pool(&slot).map(|pool| pool.error.clone()) {
                    None => holding.wait = Some(Wait::NoPool),
                    Some(Some(error)) => holding.wait = Some(Wait::InvalidPool(error)),
                    Some(None) => self.evict(&slot, node, &rules, &mut holding),
                },
                Phase::Releasing | Phase::Yielding if slot::may_release(&slot, node) => {
                    self.plan.intents.push(intent(true))
                }
                Phase::Releasing | Phase::Yielding => holding.awaits_ready = true,
                Phase::Cordoned | Phase::Drained | Phase::Settling => {}
            }
            let cannot_yield = match (slot.phase, &holding.wait) {
                (Phase::Evicting, _) => slot.has_drained,
                // An agent is expected back, and a person may take days.
                (Phase::Drained, None) => holding.need.is_some(),
                (_, Some(wait)) => !matches!(wait, Wait::HeldByPolicy { .. } | Wait::NotSynced),
                (_, None) => holding.awaits_ready,
            };
            if cannot_yield {
                let due = slot.since + rules.timeout;
                holding.is_overdue = self.now >= due;
                self.plan.wake_at(Some(due).filter(|due| *due > self.now));
            }
            self.plan.wake_at(slot::deadline(&slot, rules).filter(|at| *at > self.now));
            self.plan.holdings.insert(slot.node, holding);
        }
    }

    /// A cordon of ours is paid for first, in every pool that the slot counts in.
    fn charge(&mut self, place: usize, budgets: &mut [Budget]) -> Result<(), Wait> {
        let slot = &self.plan.ledger.slots[place];
        let node = self.nodes[&slot.uid].0;
        let counted =
            self.view.pools.iter().zip(budgets).filter(|(pool, _)| self.counts_in(slot, pool));
        let mut counted: Vec<_> = counted.map(|(_, budget)| budget).collect();
        if let Some(full) = counted.iter().find(|budget| !budget.lets_cordon(node)) {
            return Err(Wait::TooManyUnavailable { max_unavailable: full.max_unavailable });
        }
        counted.iter_mut().for_each(|budget| budget.charge(&node.uid));
        self.plan.ledger.slots[place].is_charged = true;
        Ok(())
    }

    fn evict(&mut self, slot: &Slot, node: &Node, rules: &Eviction, holding: &mut Holding) {
        let Some(pods) = self.remaining(node, rules) else {
            return holding.wait = Some(Wait::NotSynced);
        };
        if rules.skip {
            self.plan.wake_at(Some(self.now));
        } else if pods.is_empty() {
            let demands = self.view.demands_on(&node.name);
            let tokens = demands.iter().map(|demand| demand.token.clone()).collect();
            self.plan.checks.push(Check {
                node: node.name.clone(),
                slot: slot.id.clone(),
                tokens,
                reach: Reach::of(demands),
            });
        } else if pods.iter().all(|(pod, _)| pod.refusal(rules).is_none()) {
            let would_return = |pod: &Pod| pod.shape.stays && !node.has_taint(VFS_CHANGING.0);
            let to_evict = pods.iter().filter(|(pod, _)| !pod.is_deleting && !would_return(pod));
            self.plan.evictions.extend(to_evict.map(|(pod, why)| (pod.clone(), why.is_none())));
        }
        holding.pods = pods;
    }

    /// Demands that reached no pool, and taints.
    fn explain_the_rest(&mut self) {
        for node in &self.view.nodes {
            let pool = self.nodes[&node.uid].1;
            let phase = self
                .plan
                .holdings
                .get(&node.name)
                .and(self.plan.ledger.slot(&node.uid))
                .map(|slot| slot.phase);
            if pool.is_none() && phase.is_none() && self.view.demands.contains_key(&node.name) {
                let wait =
                    if node.unreadable.is_some() { Wait::NodeUnreadable } else { Wait::NoPool };
                self.plan.waits.insert(node.name.clone(), wait);
            }
            let is_pending = pool.is_some_and(|pool| pool.taints_waiting)
                && self.plan.waits.contains_key(&node.name);
            let mut leaving =
                self.plan.holdings.get(&node.name).into_iter().flat_map(|it| &it.pods);
            let is_changing = leaving.any(|(pod, _)| pod.shape.stays && !pod.shape.is_rooted)
                || (node.has_taint(VFS_CHANGING.0)
                    && matches!(phase, Some(Phase::Cordoned | Phase::Evicting | Phase::Drained)));
            // A change to the Node just now would make its cordon fail.
            if phase != Some(Phase::Granted) && node.unreadable.is_none() {
                let retaint = Retaint::to(node, VFS_CHANGING, is_changing);
                self.plan.taints.extend(retaint.or_else(|| Retaint::to(node, PENDING, is_pending)));
            }
        }
        for name in self.view.demands.keys().filter(|name| !self.plan.holdings.contains_key(*name))
        {
            self.plan.waits.entry(name.clone()).or_insert(Wait::NoNode);
        }
    }
}
