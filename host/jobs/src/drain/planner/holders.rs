//! The first part of a pass: match the ledger's slots to the Nodes, and step each one.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::{Cordon, Node};

use super::plan::Pass;
use super::slot::{self, SlotContext, Step};
use super::{
    Attempt, ConfirmedEmpty, Demand, Eviction, EvictionScope, Ledger, Origin, Phase, Pool, Slot,
    Trip, Unhealthy, Verdict, View, Wait, Workloads, marks,
};

impl Ledger {
    pub(super) fn grant(
        &mut self,
        node: &Node,
        pool: Option<&Pool>,
        workloads: Option<&Workloads>,
        now: UnixTime,
    ) -> &mut Slot {
        let id = self.new_id();
        let slot = self.slots.push_mut(Slot {
            trip: Trip { id: id.0.clone(), ..Trip::default() },
            id,
            node: node.name.clone(),
            uid: node.uid.clone(),
            pool: pool.map(|pool| pool.name.clone()).unwrap_or_default(),
            granted: now,
            since: now,
            daemons: workloads.map(|all| all.ready_daemons(&node.name)).unwrap_or_default(),
            ..Slot::default()
        });
        slot.remember(node, pool);
        slot
    }

    /// A drained machine is still out while its Node is deleted for reimaging, so it keeps its slot
    /// for as long as it is asked for, and the new Node takes that over. So does a Node that was
    /// restored with our mark. If it was its agent's work that left the node broken, nobody has asked
    /// for the deletion, and the slot is kept until a person gives up on it: otherwise an auto-repair
    /// would let one bad kernel through the whole pool.
    ///
    /// Returns stand-ins for the Nodes that are absent.
    pub(super) fn follow_deleted_nodes(&mut self, view: &View, now: UnixTime) -> Vec<Arc<Node>> {
        let mut absent = Vec::new();
        for mut slot in std::mem::take(&mut self.slots) {
            let is_requested = view.demands_on(&slot.node).iter().any(|it| !it.is_need());
            let is_broken_by_agent = slot.origin.has_need && slot.was_unfit && !slot.is_abandoned;
            let is_out = (slot.has_drained && is_requested) || is_broken_by_agent;
            match view.node(&slot.node) {
                Some(node) if node.uid == slot.uid => {}
                Some(node) if is_out || marks::slot_of(node).is_some() => {
                    (slot.id, slot.uid) = (self.new_id(), node.uid.clone());
                    (slot.phase, slot.since, slot.is_abandoned) = (Phase::Granted, now, false);
                    slot.has_drained |= is_broken_by_agent;
                    slot.turn.append(&mut slot.answered);
                }
                None if is_out => absent.push(Arc::new(Node {
                    name: slot.node.clone(),
                    uid: slot.uid.clone(),
                    labels: slot.labels.clone(),
                    ..Node::default()
                })),
                _ => continue,
            }
            self.slots.push(slot);
        }
        absent
    }

    /// A node that bears our mark and has no slot has outlived a ledger that was deleted, or
    /// restored from a backup.
    pub(super) fn adopt_marked_nodes(&mut self, view: &View, now: UnixTime) {
        for node in view.nodes.iter().filter(|node| marks::slot_of(node).is_some()) {
            self.slots.retain(|slot| slot.uid != node.uid || slot.phase != Phase::Settling);
            if self.slot(&node.uid).is_some() {
                continue;
            }
            let pool = Pool::of(node, &view.pools).map(|pool| &**pool);
            let slot = self.grant(node, pool, view.workloads.as_deref(), now);
            let demands = view.demands_on(&node.name);
            slot.is_charged = node.cordon == Some(Cordon::Ours);
            slot.has_drained = demands.is_empty() || demands.iter().any(|it| it.is_answered);
            slot.is_abandoned =
                marks::slot_of(node).is_some_and(|id| marks::is_abandoned(node, &id));
            if let Some((cordoned_at, pool, daemons)) = marks::grant_of(node) {
                (slot.pool, slot.daemons) = (pool, daemons);
                slot.origin.requested_at = Some(cordoned_at);
            }
        }
    }
}

impl Slot {
    /// Whether the node is being drained or is drained, and is not on its way back.
    pub fn is_wanted(&self) -> bool {
        self.phase.is_draining() || self.phase == Phase::Drained
    }

    /// Whether the node has been drained, and not given back.
    pub fn is_out(&self) -> bool {
        self.has_drained && self.is_wanted()
    }

    /// Keeps what later passes need to know of this one.
    fn observe(&mut self, context: &SlotContext) {
        let SlotContext { demands, now, .. } = *context;
        let tool = demands.iter().find_map(|it| it.tool);
        if !demands.is_empty() {
            let requested_at = self.origin.requested_at.filter(|_| tool == self.origin.tool);
            self.origin = Origin {
                requested_at: demands
                    .iter()
                    .any(Demand::is_request)
                    .then(|| requested_at.unwrap_or(now)),
                has_need: demands.iter().any(Demand::is_need),
                has_run: demands.iter().any(Demand::is_run),
                tool,
            };
            // An object that asks again under the same token must wait for a new answer.
            for told in [&mut self.answered, &mut self.turn] {
                told.retain(|token| demands.iter().any(|it| it.token == *token));
            }
        }
        let was_worked_on = self.has_drained || self.phase == Phase::Settling;
        self.was_unfit = match context.unfit {
            Some(Unhealthy::NotSynced) => self.was_unfit,
            _ => was_worked_on && context.unfit.is_some(),
        };
        self.awaited_state =
            context.unfit.as_ref().filter(|_| was_worked_on).map(ToString::to_string);
        let is_fit = context.unfit.is_none() && tool.is_none();
        let asking = demands.iter().find(|it| is_fit && it.awaits_fitness());
        self.fit_for = asking.map(|demand| demand.token.clone());
        let is_suspended = context.suspension.is_some() && !demands.is_empty();
        // A cordoned node may have waited long for its pods, and must not yield as soon as a pause begins.
        if self.is_suspended != is_suspended && (self.is_suspended || self.phase == Phase::Cordoned)
        {
            self.since = now;
        }
        self.is_suspended = is_suspended;
        self.follow_agent(context);
    }

    /// Returns the verdict that counts. A node that has lost its pool has lost its policies too,
    /// which does not make it fit.
    fn remember_verdict(&mut self, verdict: Option<&Verdict>, has_moved: bool) -> Option<Verdict> {
        match verdict {
            Some(Verdict::Unfit(why) | Verdict::Unknown(why)) => self.verdict = Some(why.clone()),
            Some(Verdict::Pending) => {}
            None if has_moved => return self.verdict.clone().map(Verdict::Unfit),
            None => self.verdict = None,
        }
        verdict.cloned()
    }

    /// Keeps what the slot needs to know should its Node or its pool be deleted.
    fn remember(&mut self, node: &Node, pool: Option<&Pool>) {
        let topology = pool.iter().flat_map(|pool| &pool.topology).map(|limit| &*limit.key);
        let mut labels: BTreeMap<_, _> = self.labels.iter().collect();
        for key in topology.chain(marks::CONTROL_PLANE) {
            labels.extend(node.labels.get(key).map(|value| (key, value)));
        }
        self.labels = labels.into_iter().collect();
        if let Some(pool) = pool {
            (self.timeout, self.settle) = (pool.eviction.timeout, pool.eviction.settle);
        }
    }
}

impl<'a> Pass<'a> {
    pub(super) fn step_slots(&mut self, confirmed_empty: &'a ConfirmedEmpty) {
        for mut slot in std::mem::take(&mut self.plan.ledger.slots) {
            let (node, pool) = self.nodes[&slot.uid];
            let has_moved = self.held.contains_key(&slot.uid);
            if let (None, Some(pool), false) = (self.granting_pool(&slot), pool, has_moved) {
                slot.pool = pool.name.clone();
            }
            slot.remember(node, self.granting_pool(&slot));
            if !slot.is_abandoned && marks::is_abandoned(node, &slot.id) {
                slot.is_abandoned = true;
                if !slot.phase.is_draining() {
                    slot.since = self.now;
                }
            }

            let verdict = slot.remember_verdict(self.view.verdicts.get(&slot.node), has_moved);
            let workloads = self.view.workloads.as_deref();
            let unfit = slot.assess(node, workloads, verdict.as_ref(), self.now);
            let is_wanted = self.view.demands.contains_key(&slot.node);
            let context = SlotContext {
                unfit: if is_wanted { unfit } else { slot.stray_work(workloads).or(unfit) },
                confirmed_empty: confirmed_empty.get(&slot.id).map_or(&[], Vec::as_slice),
                ..self.context_of(&slot)
            };
            let is_known = node.unreadable.is_none() && self.view.node(&slot.node).is_some();
            let stepped = if is_known {
                slot.observe(&context);
                self.step_until_stable(slot, &context)
            } else {
                if slot.is_abandoned && context.demands.is_empty() && slot.phase != Phase::Releasing
                {
                    slot.enter(Phase::Releasing, &context);
                }
                Some(slot)
            };
            if let Some(slot) = stepped {
                let wait = context.suspension.clone().or_else(|| slot.preparation(&context));
                self.held.extend(wait.map(|wait| (&node.uid, wait)));
                self.context.insert(&node.uid, context);
                self.plan.ledger.slots.push(slot);
            }
        }

        let Ledger { slots, backoffs, .. } = &mut self.plan.ledger;
        backoffs.retain(|backoff| {
            self.nodes.contains_key(&backoff.uid)
                && self.view.demands.contains_key(&backoff.node)
                && !slots.iter().any(|slot| slot.uid == backoff.uid && slot.has_drained)
        });
    }

    /// All that a slot needs before its node has been cordoned.
    pub(super) fn context_of(&self, slot: &Slot) -> SlotContext<'a> {
        let demands = self.view.demands_on(&slot.node);
        let (node, pool) = self.nodes[&slot.uid];
        let pools = self.granting_pool(slot).into_iter().chain(pool.map(|pool| &**pool));
        let (rules, own_timeout) =
            (self.rules(slot), demands.iter().filter_map(|it| it.pods.timeout).max());
        SlotContext {
            node,
            demands,
            rules: Eviction { timeout: own_timeout.unwrap_or(rules.timeout), ..rules },
            scope: EvictionScope::new(demands, pools),
            workloads: self.view.workloads.as_deref(),
            suspension: self.suspension(slot),
            unfit: None,
            confirmed_empty: &[],
            loss: slot.loss(self.view).filter(|_| demands.is_empty()),
            is_release_refused: self.view.refused_releases.contains(&slot.uid),
            now: self.now,
        }
    }

    fn granting_pool(&self, slot: &Slot) -> Option<&'a Pool> {
        self.view.pools.iter().find(|pool| pool.name == slot.pool).map(|pool| &**pool)
    }

    /// Returns the eviction rules of the pool that granted the slot. If the node has moved since,
    /// a pod that either pool protects is protected.
    fn rules(&self, slot: &Slot) -> Eviction {
        let granted = match self.granting_pool(slot) {
            Some(pool) => pool.eviction,
            None => Eviction { timeout: slot.timeout, settle: slot.settle, ..Eviction::default() },
        };
        self.nodes[&slot.uid].1.map_or(granted, |pool| granted.and(pool.eviction))
    }

    fn suspension(&self, slot: &Slot) -> Option<Wait> {
        let current = self.nodes[&slot.uid].1.map(|pool| &**pool);
        let mut pools = self.granting_pool(slot).into_iter().chain(current);
        self.held.get(&slot.uid).cloned().or_else(|| pools.find_map(Pool::suspension))
    }

    /// Steps a slot until its phase stops changing. Returns None if the slot is freed.
    fn step_until_stable(&mut self, mut slot: Slot, context: &SlotContext) -> Option<Slot> {
        loop {
            slot.follow_pod_waits(context);
            match slot::step(&slot, context) {
                Step::Stay => return Some(slot),
                Step::Gone => return None,
                Step::To(phase) => slot.enter(phase, context),
                Step::Renew => {
                    (slot.id, slot.is_abandoned) = (self.plan.ledger.new_id(), false);
                    slot.enter(Phase::Granted, context);
                }
                Step::GiveUp => {
                    let reason = self.obstacle(&slot, context);
                    let attempt = Attempt { started: slot.granted, ended: context.now, reason };
                    self.plan.ledger.back_off(&slot, attempt, context);
                    slot.has_drained = false;
                    slot.enter(Phase::Yielding, context);
                }
            }
        }
    }

    /// Why an attempt has failed.
    fn obstacle(&self, slot: &Slot, context: &SlotContext) -> String {
        let cause =
            |uid| self.view.failures.get(uid).map(|it| format!(": {it}")).unwrap_or_default();
        if slot.phase == Phase::Granted {
            return format!("it could not be cordoned{}", cause(&slot.uid));
        } else if slot.phase == Phase::Drained && context.node.cordon.is_some() {
            return "its agent did not respond once it was drained".into();
        } else if context.node.cordon.is_none() {
            return "someone lifted its cordon".into();
        } else if slot.phase == Phase::Cordoned {
            return "its policies did not let evictions begin".into();
        }
        let Some(workloads) = &self.view.workloads else {
            return "its pods could not be listed".into();
        };
        let remaining = workloads.remaining(slot, context);
        match (remaining.pods.first(), remaining.volume) {
            (Some((pod, Some(blocker))), _) => format!("pod {pod} {blocker}"),
            (Some((pod, None)), _) => format!("pod {pod} could not be evicted{}", cause(&pod.uid)),
            (None, Some(volume)) => format!("volume {volume} is still attached"),
            (None, None) => format!("its pods could not be listed{}", cause(&slot.uid)),
        }
    }
}
