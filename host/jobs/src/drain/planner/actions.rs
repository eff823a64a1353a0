//! The last part of a pass: what each slot needs done, and what it waits for.

use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::{Node, Uid};
use nodeward_model::text::Text;

use super::budget::Budget;
use super::plan::Pass;
use super::slot::{self, Facts};
use super::taints::VFS_CHANGING;
use super::{
    ABSENCE_SECONDS, Blocker, Check, Holding, Intent, Phase, Pod, Reach, Slot, Unfit, Wait,
    Workloads, marks,
};

/// What stands between a node that is evicting and `Drained`.
#[derive(Default)]
pub(super) struct Remaining {
    /// The pods that have yet to leave, the most stubborn first.
    pub pods: Vec<(Arc<Pod>, Option<Blocker>)>,
    /// Once there are none, a volume that is still attached.
    pub volume: Option<Text>,
    /// Pods that are not waited for: those that a dead kubelet will never confirm as gone, and those
    /// that came back in spite of the cordon.
    left: Vec<Uid>,
    /// When the next terminating pod will no longer be waited for.
    again_at: Option<UnixTime>,
}

impl Workloads {
    pub(super) fn remaining(&self, slot: &Slot, facts: &Facts) -> Remaining {
        let Facts { node, now, .. } = *facts;
        let (reach, mut remaining) = (Reach::of(facts.demands), Remaining::default());
        for (pod, why) in self.blockers(&node.name, &facts.rules, &reach, now) {
            let has_returned = pod.shape.ignores_cordon
                && slot.evicted_once.as_ref().is_some_and(|first| !first.contains(&pod.uid));
            let given_up_at = pod.given_up_at(node);
            if given_up_at.is_some_and(|at| now >= at) {
                remaining.left.push(pod.uid.clone());
            } else if !has_returned {
                remaining.pods.push((pod.clone(), why));
                remaining.again_at = given_up_at.into_iter().chain(remaining.again_at).min();
            } else if reach.changes_vfs_of(pod) {
                remaining.pods.push((pod.clone(), Some(Blocker::Returned)));
            } else {
                remaining.left.push(pod.uid.clone());
            }
        }
        remaining.pods.sort_by(|(_, a), (_, b)| (a.is_none(), a).cmp(&(b.is_none(), b)));
        if remaining.pods.is_empty() {
            remaining.volume = self.attached_volume(node);
        }
        remaining
    }
}

impl Pass<'_> {
    /// Says what each slot needs done.
    pub(super) fn act(&mut self, budgets: &mut [Budget]) {
        for place in 0..self.plan.ledger.slots.len() {
            let slot = self.plan.ledger.slots[place].clone();
            let facts = self.facts.remove(&slot.uid).unwrap_or_else(|| self.facts_of(&slot));
            let node = self.nodes[&slot.uid].0;
            let mut holding = self.plan.holdings.remove(&slot.node).unwrap_or_default();
            holding.need = facts.demands.iter().find(|it| it.is_need()).map(|it| it.reason.clone());
            let [withdrawn_at, yields_at] =
                slot.agent_deadlines(&facts).map_or([None; 2], |it| it.map(Some));
            holding.may_answer_agent = facts.suspension.is_none()
                && withdrawn_at.is_none_or(|at| self.now < at)
                && (node.is_ready || facts.demands.iter().any(|it| it.is_need() && it.is_answered));
            // Whoever was told that the node is drained counts on its cordon, whatever the pool says.
            let suspension = (facts.suspension.clone())
                .filter(|_| slot.phase != Phase::Granted || !slot.has_drained);
            match slot.phase {
                _ if node.unreadable.is_some() => holding.wait = Some(Wait::NodeUnreadable),
                _ if self.view.node(&slot.node).is_none() => holding.wait = Some(Wait::NodeDeleted),
                _ if facts.are_demands_lost => holding.wait = Some(Wait::DemandsLost),
                phase if phase.is_draining() && suspension.is_some() => holding.wait = suspension,
                Phase::Granted if node.cordon.is_some() => self.write(node, &slot, false),
                Phase::Granted => match self.charge(place, budgets) {
                    Ok(()) => self.write(node, &slot, false),
                    Err(wait) => holding.wait = Some(wait),
                },
                Phase::Cordoned => {}
                Phase::Evicting => self.evict(place, &facts, &mut holding),
                Phase::Drained if holding.need.is_some() => holding.wait = suspension,
                Phase::Drained => {}
                Phase::Releasing | Phase::Yielding if self.may_release(&slot, &facts) => {
                    self.write(node, &slot, true)
                }
                Phase::Releasing | Phase::Yielding | Phase::Settling => {
                    holding.unfit = facts.unfit.clone()
                }
            }

            let overdue_at = overdue_at(&slot, &holding, &facts);
            holding.is_overdue = overdue_at.is_some_and(|at| self.now >= at);
            let forgotten_at = slot.daemon_missing_since.map(|since| since + ABSENCE_SECONDS);
            for at in [
                overdue_at,
                slot::deadline(&slot, &facts),
                slot.written_off_at(),
                forgotten_at,
                withdrawn_at,
                yields_at,
            ] {
                self.plan.wake_at(at.filter(|at| *at > self.now));
            }
            self.plan.holdings.insert(slot.node, holding);
        }
    }

    fn write(&mut self, node: &Arc<Node>, slot: &Slot, is_release: bool) {
        self.plan.intents.push(Intent {
            node: node.clone(),
            slot: slot.id.clone(),
            pool: slot.pool.clone(),
            daemons: slot.daemons.clone(),
            is_release,
        });
    }

    /// A node that was worked on stays cordoned until it is fit, or until a person gives up on it.
    fn may_release(&self, slot: &Slot, facts: &Facts) -> bool {
        match facts.unfit {
            _ if !slot.has_drained || slot.is_abandoned => true,
            None => true,
            // Its daemons may depend on pods that have nowhere else to run. It still keeps its slot.
            Some(Unfit::PodNotReady(_)) => self.view.nodes.iter().all(|other| {
                marks::is_unavailable(other)
                    || marks::CONTROL_PLANE.iter().any(|key| other.has_taint(key))
            }),
            Some(_) => false,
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

    fn evict(&mut self, place: usize, facts: &Facts, holding: &mut Holding) {
        let Facts { node, demands, rules, now, .. } = *facts;
        let Some(workloads) = &self.view.workloads else {
            return holding.wait = Some(Wait::NotSynced);
        };
        if rules.skip {
            return self.plan.wake_at(Some(now));
        }
        let slot = &mut self.plan.ledger.slots[place];
        slot.evicted_once.get_or_insert_with(|| {
            let pods = workloads.on(&node.name).iter().filter(|pod| pod.shape.ignores_cordon);
            pods.map(|pod| pod.uid.clone()).collect()
        });
        let Remaining { pods, volume, left, again_at } = workloads.remaining(slot, facts);
        if pods.is_empty() && volume.is_none() {
            self.plan.checks.push(Check {
                node: node.name.clone(),
                slot: slot.id.clone(),
                tokens: demands.iter().map(|demand| demand.token.clone()).collect(),
                reach: Reach::of(demands),
                left,
            });
        } else if !pods.iter().any(|(_, why)| why.as_ref().is_some_and(Blocker::is_refusal)) {
            let would_return = |pod: &Pod| pod.shape.stays && !node.has_taint(VFS_CHANGING.0);
            let to_evict = pods.iter().filter(|(pod, _)| !pod.is_deleting() && !would_return(pod));
            self.plan.evictions.extend(to_evict.map(|(pod, why)| (pod.clone(), why.is_none())));
        }
        let unprotected_at = pods.iter().filter_map(|(pod, _)| pod.protection(&rules, now)?.until);
        self.plan.wake_at(unprotected_at.chain(again_at).min());
        (holding.pods, holding.volume) = (pods, volume);
    }
}

/// When a slot that cannot get on by yielding counts as stuck.
fn overdue_at(slot: &Slot, holding: &Holding, facts: &Facts) -> Option<UnixTime> {
    let timeout = facts.rules.timeout;
    let allowed = match (slot.phase, &holding.wait) {
        (_, Some(Wait::Paused(_) | Wait::HeldByPolicy { .. } | Wait::NotSynced)) => return None,
        (_, Some(Wait::DemandsLost)) => 0,
        (_, Some(_)) => timeout,
        _ if holding.unfit.is_some() => timeout,
        (Phase::Evicting, None) if slot.has_drained => timeout,
        // An agent is expected back, but a person may take days.
        (Phase::Drained, None) if holding.need.is_some() => timeout,
        (Phase::Granted | Phase::Releasing | Phase::Yielding, None) => {
            slot::write_timeout(facts.rules)
        }
        (Phase::Cordoned | Phase::Evicting | Phase::Drained | Phase::Settling, None) => {
            return None;
        }
    };
    Some(slot.since + allowed)
}
