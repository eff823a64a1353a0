//! The last part of a pass: what each slot needs done, and what it waits for.

use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::{Node, Uid};
use nodeward_model::text::Text;

use super::budget::Budgets;
use super::marks::NodeChange;
use super::plan::Pass;
use super::slot::{self, SlotContext};
use super::taints::VFS_CHANGING;
use super::{
    ABSENCE_SECONDS, Activity, Blocker, CordonIntent, Demand, EmptyCheck, Phase, Pod, Slot,
    SlotProgress, Tool, Unhealthy, Wait, Workloads, earliest, marks,
};

/// What must still leave a node before it is `Drained`.
#[derive(Default)]
pub(super) struct Remaining {
    /// The pods that have yet to leave, those that are blocked first.
    pub pods: Vec<(Arc<Pod>, Option<Blocker>)>,
    /// Once there are none, a volume that is still attached.
    pub volume: Option<Text>,
    /// Pods that are not waited for: those that an unreachable kubelet will never confirm as gone, and those
    /// that came back in spite of the cordon.
    left: Vec<Uid>,
    /// When the next terminating pod will no longer be waited for.
    again_at: Option<UnixTime>,
}

impl Workloads {
    pub(super) fn remaining(&self, slot: &Slot, context: &SlotContext) -> Remaining {
        let SlotContext { node, now, .. } = *context;
        let (scope, mut remaining) = (&context.scope, Remaining::default());
        for (pod, why) in self.blockers(&node.name, &context.rules, scope, now) {
            let has_returned = pod.shape.ignores_cordon
                && slot.evicted_once.as_ref().is_some_and(|first| !first.contains(&pod.uid));
            let given_up_at = pod.given_up_at(node);
            if given_up_at.is_some_and(|at| now >= at) {
                remaining.left.push(pod.uid.clone());
            } else if !has_returned {
                remaining.pods.push((pod.clone(), why));
                remaining.again_at = earliest(remaining.again_at, given_up_at);
            } else if scope.changes_vfs_of(pod) {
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
    pub(super) fn act(&mut self, budgets: &mut Budgets) {
        for index in 0..self.plan.ledger.slots.len() {
            let slot = self.plan.ledger.slots[index].clone();
            let context = self.context.remove(&slot.uid).unwrap_or_else(|| self.context_of(&slot));
            let node = self.nodes[&slot.uid].0;
            let mut progress = self.plan.progress.remove(&slot.node).unwrap_or_default();
            progress.need =
                context.demands.iter().find(|it| it.is_need()).map(|it| it.reason.clone());
            let [withdrawn_at, yields_at] =
                slot.agent_deadlines(&context).map_or([None; 2], |it| it.map(Some));
            let is_work = |it: &&Demand| it.activity.is_some() || it.tool.is_some();
            progress.work = context.demands.iter().find(is_work).cloned();
            progress.pod_count = context.workloads.map_or(0, |all| all.on(&slot.node).len());
            progress.may_answer_agent = context.suspension.is_none()
                && withdrawn_at.is_none_or(|at| self.now < at)
                && may_agent_begin(&context, progress.work.as_ref());
            if let Some(Demand { activity: Some(Activity::Rebooting(order)), token, .. }) =
                &progress.work
                && slot.answered.contains(token)
            {
                self.plan.reboots.insert(slot.node.clone(), order.clone());
            }
            // Whoever was told that the node is drained counts on its cordon, whatever the pool says.
            let suspension = (context.suspension.clone())
                .filter(|_| slot.phase != Phase::Granted || !slot.has_drained);
            let leaves_load_balancers = context.rules.load_balancer_delay.is_some();
            let cordon = NodeChange::Cordon { leaves_load_balancers };
            match slot.phase {
                _ if node.unreadable.is_some() => progress.wait = Some(Wait::NodeUnreadable),
                _ if self.view.node(&slot.node).is_none() => {
                    progress.wait = Some(Wait::NodeDeleted)
                }
                _ if let Some(loss) = context.loss => {
                    progress.wait = Some(Wait::DemandsLost { node: slot.node.clone(), loss })
                }
                phase if phase.is_draining() && suspension.is_some() => progress.wait = suspension,
                Phase::Granted if node.cordon.is_some() => self.write(node, &slot, cordon),
                Phase::Granted => match self.charge(index, budgets) {
                    Ok(()) => self.write(node, &slot, cordon),
                    Err(wait) => progress.wait = Some(wait),
                },
                Phase::Cordoned => progress.wait = slot.preparation(&context).or(progress.wait),
                Phase::Evicting => self.evict(index, &context, &mut progress),
                Phase::Drained if progress.need.is_some() => progress.wait = suspension,
                // A run that has yet to begin waits for the node to be fit.
                Phase::Drained if progress.work.as_ref().is_some_and(Demand::is_unbegun_run) => {
                    progress.unfit = context.unfit.clone();
                }
                Phase::Drained => {}
                Phase::Releasing | Phase::Yielding if self.may_release(&slot, &context) => {
                    self.write(node, &slot, NodeChange::Release)
                }
                Phase::Releasing | Phase::Yielding | Phase::Settling => {
                    progress.unfit = context.unfit.clone()
                }
            }

            let overdue_at = overdue_at(&slot, &progress, &context);
            progress.is_overdue = overdue_at.is_some_and(|at| self.now >= at);
            let forgotten_at = slot.daemon_missing_since.map(|since| since + ABSENCE_SECONDS);
            for at in [
                progress.wait.as_ref().and_then(Wait::ends_at),
                overdue_at,
                slot::deadline(&slot, &context),
                slot.written_off_at(),
                forgotten_at,
                withdrawn_at,
                yields_at,
            ] {
                self.plan.wake_at(at.filter(|at| *at > self.now));
            }
            self.plan.progress.insert(slot.node, progress);
        }
    }

    fn write(&mut self, node: &Arc<Node>, slot: &Slot, change: NodeChange) {
        self.plan.intents.push(CordonIntent {
            node: node.clone(),
            slot: slot.id.clone(),
            pool: slot.pool.clone(),
            daemons: slot.daemons.clone(),
            change,
        });
    }

    /// A node that was worked on stays cordoned until it is fit, or until a person gives up on it.
    fn may_release(&self, slot: &Slot, context: &SlotContext) -> bool {
        match context.unfit {
            _ if !slot.has_drained || slot.is_abandoned => true,
            None => true,
            // Its daemons may depend on pods that have nowhere else to run. It still keeps its slot.
            Some(Unhealthy::PodNotReady(_)) => self.view.nodes.iter().all(|other| {
                marks::is_unavailable(other)
                    || marks::CONTROL_PLANE.iter().any(|key| other.has_taint(key))
            }),
            Some(_) => false,
        }
    }

    /// Reserves room for the cordon in the cluster's limit, and in the `maxUnavailable` of every pool
    /// that the slot counts in.
    fn charge(&mut self, index: usize, budgets: &mut Budgets) -> Result<(), Wait> {
        let slot = &self.plan.ledger.slots[index];
        let node = self.nodes[&slot.uid].0;
        let pools = self.view.pools.iter().zip(&mut budgets.pools);
        let counted = pools.filter(|(pool, _)| self.counts_in(slot, pool));
        let counted: Vec<_> = counted.map(|(_, budget)| budget).collect();
        counted.iter().try_for_each(|budget| budget.lets_cordon(node))?;
        budgets
            .cluster
            .iter()
            .try_for_each(|it| it.lets_cordon(node).map_err(Wait::for_cluster))?;
        counted.into_iter().chain(&mut budgets.cluster).for_each(|budget| budget.charge(&node.uid));
        self.plan.ledger.slots[index].is_charged = true;
        Ok(())
    }

    fn evict(&mut self, index: usize, context: &SlotContext, progress: &mut SlotProgress) {
        let SlotContext { node, demands, rules, now, .. } = *context;
        let Some(workloads) = &self.view.workloads else {
            return progress.wait = Some(Wait::NotSynced);
        };
        if rules.skip {
            return self.plan.wake_at(Some(now));
        }
        let slot = &mut self.plan.ledger.slots[index];
        slot.evicted_once.get_or_insert_with(|| {
            let pods = workloads.on(&node.name).iter().filter(|pod| pod.shape.ignores_cordon);
            pods.map(|pod| pod.uid.clone()).collect()
        });
        let Remaining { pods, volume, left, again_at } = workloads.remaining(slot, context);
        if pods.is_empty() && volume.is_none() {
            self.plan.checks.push(EmptyCheck {
                node: node.name.clone(),
                slot: slot.id.clone(),
                tokens: demands.iter().map(|demand| demand.token.clone()).collect(),
                scope: context.scope.clone(),
                left,
            });
        } else if !pods.iter().any(|(_, why)| why.as_ref().is_some_and(Blocker::is_refusal)) {
            let would_return = |pod: &Pod| pod.shape.stays && !node.has_taint(VFS_CHANGING.0);
            let to_evict = pods.iter().filter(|(pod, _)| !pod.is_deleting() && !would_return(pod));
            self.plan.evictions.extend(to_evict.map(|(pod, why)| (pod.clone(), why.is_none())));
        }
        let unprotected_at = pods.iter().filter_map(|(pod, _)| pod.protection(&rules, now)?.until);
        self.plan.wake_at(unprotected_at.chain(again_at).min());
        (progress.pods, progress.volume) = (pods, volume);
    }
}

/// Whether the node's agent may act on its need. It must not reboot under a run's pod, and on a
/// node that is not Ready it acts only on an order. An answer that it has had stands.
fn may_agent_begin(context: &SlotContext, work: Option<&Demand>) -> bool {
    let may_begin = match work.and_then(|demand| demand.activity.as_ref()) {
        Some(Activity::Working) => false,
        Some(Activity::Rebooting(_)) => true,
        _ => context.node.is_ready,
    };
    may_begin || context.demands.iter().any(|it| it.is_need() && it.is_answered)
}

/// Returns when a slot that cannot yield counts as stuck.
fn overdue_at(slot: &Slot, progress: &SlotProgress, context: &SlotContext) -> Option<UnixTime> {
    let timeout = context.rules.timeout;
    let allowed = match (slot.phase, &progress.wait) {
        (_, Some(Wait::Paused(_) | Wait::HeldByPolicy { .. } | Wait::NotSynced)) => return None,
        (_, Some(Wait::PodsFinishing { .. } | Wait::LoadBalancers { .. })) => return None,
        (_, Some(Wait::DemandsLost { .. })) => 0,
        (_, Some(_)) => timeout,
        _ if progress.unfit.is_some() => timeout,
        (Phase::Evicting, None) if slot.has_drained => timeout,
        (Phase::Drained, None) if progress.work.as_ref().is_some_and(Demand::has_hung) => 0,
        (Phase::Drained, None) if is_expected_back(progress) => timeout,
        (Phase::Granted | Phase::Releasing | Phase::Yielding, None) => {
            slot::write_timeout(context.rules)
        }
        (Phase::Cordoned | Phase::Evicting | Phase::Drained | Phase::Settling, None) => {
            return None;
        }
    };
    Some(slot.since + allowed)
}

/// Whether a node that is drained should be given back soon. An agent or the SR-IOV operator's daemon
/// takes minutes, and a tool that has failed needs a person. A person may take days.
fn is_expected_back(progress: &SlotProgress) -> bool {
    match &progress.work {
        Some(Demand { tool: None, .. }) => false,
        Some(it) if it.tool == Some(Tool::SriovOperator) || it.failure.is_some() => true,
        _ => progress.need.is_some(),
    }
}
