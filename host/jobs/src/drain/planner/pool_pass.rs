//! One pool's part of a pass: who may start evicting, and who gets a slot.

use std::cmp::Reverse;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::fast::HashMap;
use nodeward_model::node::{Node, Uid};
use nodeward_model::policy::Rationale;
use nodeward_model::text::Text;

use super::budget::Budget;
use super::fleet::Fleet;
use super::order::{self, PolicyOrder};
use super::window::{self, WindowState};
use super::{
    Activity, Demand, EvictionScope, Member, Phase, Plan, Policies, Pool, PoolPlan, Request, Slot,
    Verdict, View, Wait, agents, marks,
};

/// The working state of one pool's part of a pass.
pub(super) struct PoolPass<'a, 'b> {
    pub view: &'a View,
    pub pool: &'a Arc<Pool>,
    /// The pool's nodes, sorted by name.
    pub members: Vec<&'a Arc<Node>>,
    /// The nodes that have lost their pool, and the holders that may not begin to evict.
    pub held: &'b HashMap<&'a Uid, Wait>,
    pub budget: &'b mut Budget<'a>,
    /// The cluster's budget, without the slots that this pass grants.
    pub cluster: Option<&'b Budget<'a>>,
    pub plan: &'b mut Plan,
    pub now: UnixTime,
}

impl PoolPass<'_, '_> {
    pub fn run(mut self, policies: &mut Policies) {
        let window_state = window::window_state(&self.pool.windows, self.now);
        let slots = self.plan.ledger.slots.iter().map(|slot| (&slot.uid, slot.phase));
        let slots: HashMap<_, _> = slots.collect();
        let phases: Vec<_> =
            self.members.iter().map(|node| slots.get(&node.uid).copied()).collect();
        let may_evict = |&index: &usize| {
            phases[index] == Some(Phase::Cordoned)
                && !self.held.contains_key(&self.members[index].uid)
        };
        let evicting: Vec<_> = (0..phases.len()).filter(may_evict).collect();
        let waiting = self.candidates(&phases, window_state);

        let absent = self.pool.policies.iter().find_map(|name| policies(name).err());
        let mut stopped =
            self.pool.error.clone().map(Wait::InvalidPool).or(absent
                .map(|message| Wait::PolicyUnavailable { reason: "PolicyNotLoaded", message }));
        let ordering = match self.request(&phases, &waiting, &evicting, window_state) {
            _ if waiting.is_empty() && evicting.is_empty() => Ok(PolicyOrder::default()),
            None => Err(Wait::NotSynced),
            Some(request) => order::ask(request, policies).map_err(|(wait, again_at)| {
                self.plan.wake_at(again_at);
                stopped.get_or_insert(wait.clone());
                wait
            }),
        };
        let mut ordering = ordering.unwrap_or_else(|wait| {
            let held = waiting.iter().chain(&evicting).map(|&index| (index, wait.clone()));
            PolicyOrder { held: held.collect(), ..PolicyOrder::default() }
        });
        self.plan.wake_at(ordering.again_at);
        self.start_evicting(&evicting, &mut ordering.held);
        for (index, wait) in ordering.held {
            self.plan.waits.insert(self.members[index].name.clone(), wait);
        }
        let line = self.grant(ordering.next);
        self.finish(line, stopped, ordering.unknown_nodes.into_iter().next());
    }

    /// The members that the pool's own rules would let go, longest waiting first.
    fn candidates(&mut self, phases: &[Option<Phase>], window_state: WindowState) -> Vec<usize> {
        let mut candidates = Vec::new();
        for (index, &node) in self.members.iter().enumerate() {
            let demands = self.view.demands_on(&node.name);
            if demands.is_empty() || phases[index].is_some_and(|phase| phase != Phase::Yielding) {
                continue;
            }
            let backoff = self.plan.ledger.backoff(&node.uid).filter(|backoff| {
                phases[index].is_some()
                    || (self.now < backoff.until && backoff.retry == marks::retry_of(node))
            });
            let has_yielded = self.plan.ledger.backoff(&node.uid).is_some();
            let held = self.held.get(&node.uid).cloned().or_else(|| self.pool.suspension());
            let (wait, until) = match (held, window_state, backoff) {
                _ if node.unreadable.is_some() => (Wait::NodeUnreadable, None),
                _ if marks::is_being_removed(node) => (Wait::BeingRemoved, None),
                (Some(wait @ Wait::PoolMissing { until, .. }), ..) => (wait, Some(until)),
                (Some(wait), ..) => (wait, None),
                _ if agents::is_down_with_only_needs(node, demands) => (Wait::AgentSilent, None),
                _ if has_yielded && agents::is_unheard(demands) => (Wait::AgentBehind, None),
                _ if demands.iter().all(Demand::is_unbegun_run)
                    && (!node.is_working() || self.view.is_unfit_or_unknown(node)) =>
                {
                    (Wait::Unfit, None)
                }
                (.., Some(backoff)) => {
                    let after =
                        backoff.attempts.last().map(|last| last.reason.clone()).unwrap_or_default();
                    (Wait::BackingOff { until: backoff.until, after }, Some(backoff.until))
                }
                (_, WindowState::ClosedUntil(until), _)
                    if !demands.iter().any(|demand| demand.is_urgent) =>
                {
                    (Wait::WindowClosed { until }, Some(until))
                }
                _ => match self.protected_pod(node) {
                    Some(found) => found,
                    None => {
                        candidates.extend(phases[index].is_none().then_some(index));
                        continue;
                    }
                },
            };
            self.plan.wake_at(until.filter(|until| *until > self.now));
            self.plan.waits.insert(node.name.clone(), wait);
        }
        if let (WindowState::OpenUntil(end), false) = (window_state, candidates.is_empty()) {
            self.plan.wake_at(Some(end));
        }
        candidates.sort_by_key(|&index| self.view.demands_on(&self.members[index].name)[0].since);
        candidates
    }

    /// A pod that the node's drain would evict and that asks not to be, and when that ends.
    fn protected_pod(&self, node: &Node) -> Option<(Wait, Option<UnixTime>)> {
        let workloads = self.view.workloads.as_ref().filter(|it| it.may_protect(&node.name))?;
        let (rules, scope) = (
            &self.pool.eviction,
            EvictionScope::new(self.view.demands_on(&node.name), [&**self.pool]),
        );
        workloads.leaving(&node.name, rules, &scope).find_map(|pod| {
            let protection = pod.protection(rules, self.now)?;
            let wait = Wait::ProtectedPod {
                pod: pod.to_string(),
                annotation: protection.annotation,
                until: protection.until,
            };
            Some((wait, protection.until))
        })
    }

    fn request(
        &self,
        phases: &[Option<Phase>],
        waiting: &[usize],
        evicting: &[usize],
        window_state: WindowState,
    ) -> Option<Request> {
        let workloads =
            self.view.workloads.clone().filter(|_| waiting.len() + evicting.len() > 0)?;
        let members = self.members.iter().zip(phases).map(|(&node, phase)| Member {
            node: node.clone(),
            holds_slot: phase.is_some(),
            demands: self.view.demands_on(&node.name).to_vec(),
            attempts: self
                .plan
                .ledger
                .backoff(&node.uid)
                .map(|b| b.attempts.clone())
                .unwrap_or_default(),
        });
        let is_out = |&index: &usize| {
            phases[index].is_some() || self.view.is_unavailable(self.members[index])
        };
        Some(Request {
            pool: self.pool.clone(),
            now: self.now,
            window_end: if let WindowState::OpenUntil(end) = window_state {
                Some(end)
            } else {
                None
            },
            max_parallel: self.budget.max_parallel,
            free_slots: self.budget.free_slots(),
            members: members.collect(),
            waiting: waiting.to_vec(),
            evicting: evicting.to_vec(),
            unavailable: (0..phases.len()).filter(is_out).collect(),
            held_back: Default::default(),
            fleet: Fleet::new(self.view, &self.plan.ledger, &workloads).into(),
            workloads,
        })
    }

    /// The timeout starts only now, so the time that pods are given to finish does not count.
    fn start_evicting(&mut self, evicting: &[usize], held: &mut HashMap<usize, Wait>) {
        for index in evicting {
            let node = self.members[*index];
            match held.remove(index) {
                Some(wait) => {
                    self.plan.progress.entry(node.name.clone()).or_default().wait = Some(wait)
                }
                None => {
                    let slot =
                        self.plan.ledger.slots.iter_mut().filter(|slot| slot.uid == node.uid);
                    slot.for_each(|slot| (slot.phase, slot.since) = (Phase::Evicting, self.now));
                }
            }
        }
    }

    /// Grants slots in this order as far as the budget allows, and returns the nodes that are left
    /// in line.
    fn grant(&mut self, mut next: Vec<(usize, Rationale)>) -> Vec<(Text, String)> {
        let is_own = |node: &Node| self.view.own_node.as_ref() == Some(&node.name);
        let priority =
            |node: &Node| self.view.demands_on(&node.name).iter().map(|it| it.priority).max();
        next.sort_by_cached_key(|(index, _)| {
            (Reverse(priority(self.members[*index])), is_own(self.members[*index]))
        });
        // A node that may be unfit cannot be counted, so the budget is not known.
        let is_unchecked = !self.view.verdicts.is_empty()
            && self
                .members
                .iter()
                .any(|it| self.view.verdicts.get(&it.name) == Some(&Verdict::Pending));
        let mut line = Vec::new();
        for (index, rationale) in next {
            let node = self.members[index];
            let is_too_soon =
                is_own(node) && !self.view.is_unavailable(node) && self.has_others_to_do(&line);
            let admitted = match is_too_soon {
                _ if is_unchecked => Err(Wait::HealthPending),
                true => Err(Wait::OwnNode),
                false => (self.budget.admits(node))
                    .and_then(|()| self.cluster_admits(node))
                    .and_then(|()| self.control_plane_admits(node))
                    .and_then(|()| self.trial_admits(node)),
            };
            let demands = self.view.demands_on(&node.name);
            let wait = match admitted {
                Err(wait) => wait,
                // Its place is kept for it, so that nothing changes for those behind it.
                Ok(()) if demands.iter().all(|it| self.view.in_doubt.contains(&it.token)) => {
                    self.budget.reserve(node);
                    Wait::Withdrawals
                }
                Ok(()) => {
                    let workloads = self.view.workloads.as_deref();
                    self.plan.ledger.grant(node, Some(self.pool), workloads, self.now);
                    self.plan.rationales.insert(node.name.clone(), rationale);
                    self.budget.add(node);
                    continue;
                }
            };
            self.plan.waits.insert(node.name.clone(), wait);
            line.push((node.name.clone(), rationale.reason.to_string()));
        }
        line
    }

    fn cluster_admits(&self, node: &Node) -> Result<(), Wait> {
        self.cluster.map_or(Ok(()), |budget| budget.admits(node).map_err(Wait::for_cluster))
    }

    /// Control-plane nodes go one at a time across all pools, since two that are out may cost etcd
    /// its quorum. One that is broken already makes nothing worse.
    fn control_plane_admits(&self, node: &Node) -> Result<(), Wait> {
        if self.pool.is_control_plane_parallel || !marks::is_control_plane(&node.labels) {
            return Ok(());
        }
        let mut slots = self.plan.ledger.slots.iter().filter(|slot| !slot.is_written_off(self.now));
        let mut peers = self.view.nodes.iter().filter(|it| marks::is_control_plane(&it.labels));
        if slots.any(|slot| marks::is_control_plane(&slot.labels)) {
            Err(Wait::ControlPlaneBusy)
        } else if !marks::is_broken(node) && peers.any(|peer| marks::is_broken(peer)) {
            Err(Wait::ControlPlaneDown)
        } else {
            Ok(())
        }
    }

    /// Until a run has succeeded on one node, only one gets a slot for it, across all pools.
    fn trial_admits(&self, node: &Node) -> Result<(), Wait> {
        let [only] = self.view.demands_on(&node.name) else { return Ok(()) };
        let mut slots = self.plan.ledger.slots.iter().filter(|slot| slot.phase != Phase::Yielding);
        let is_for_run = |slot: &Slot| {
            self.view.demands_on(&slot.node).iter().any(|it| it.requestor == only.requestor)
        };
        match only.activity == Some(Activity::Waiting { is_trial: true }) && slots.any(is_for_run) {
            true => Err(Wait::Trial),
            false => Ok(()),
        }
    }

    /// A node that has yielded before does not count, or the controller's own might never get a turn.
    fn has_others_to_do(&self, line: &[(Text, String)]) -> bool {
        let ledger = &self.plan.ledger;
        let draining = ledger
            .slots
            .iter()
            .filter(|slot| slot.pool == self.pool.name && slot.phase.is_draining());
        let mut others = draining.map(|slot| &slot.node).chain(line.iter().map(|(node, _)| node));
        others.any(|node| ledger.backoffs.iter().all(|backoff| backoff.node != *node))
    }

    fn finish(
        self,
        mut waiting: Vec<(Text, String)>,
        stopped: Option<Wait>,
        unknown_node: Option<(Text, String)>,
    ) {
        self.budget.drop_reservations();
        let holders = self.budget.holders();
        let others = self
            .members
            .iter()
            .filter(|node| self.plan.waits.get(&node.name).is_some_and(|wait| !wait.is_in_line()));
        waiting.extend(others.map(|node| (node.name.clone(), String::new())));
        let down = self
            .members
            .iter()
            .filter(|node| self.view.is_unavailable(node) && !holders.contains(&node.name));
        self.plan.pools.push(PoolPlan {
            pool: self.pool.clone(),
            size: self.members.len(),
            selects_nothing: !self.view.nodes.iter().any(|node| self.pool.selects(node)),
            max_parallel: self.budget.max_parallel,
            max_unavailable: self.budget.max_unavailable,
            out: self.budget.out(),
            down: down.map(|node| node.name.clone()).collect(),
            holders,
            waiting,
            stopped,
            unknown_node,
        });
    }
}
