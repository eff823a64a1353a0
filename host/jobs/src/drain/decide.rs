//! The part of a pass that calls policies, and so blocks. It also holds the caches that avoid calls.

use std::sync::Arc;

use nodeward_policies::{PolicySet, PolicyState};

use super::health::health_policies;
use super::input::Objects;
use super::last_answers::{LastAnswers, Remembering};
use super::planner::{
    ClusterSnapshot, ConfirmedEmpty, DrainOrder, HealthIndex, HealthSnapshot, Ledger, NodeHealth,
    Plan, PoolIndex, View,
};
use super::policies::{find_policy, without_shadows};
use super::policy_backoff::{PolicyBackoffs, WithBackoff};
use super::reconciler::Setup;

/// The policies of both hooks, and the indexes that follow the cluster from pass to pass.
#[derive(Default)]
pub(super) struct Decider {
    pub order_policies: PolicySet<DrainOrder>,
    pub health_policies: PolicySet<NodeHealth>,
    pub pools: PoolIndex,
    pub health: HealthIndex,
    /// Whether the last pass had a demand that needs the pods to be watched.
    pub has_demands: bool,
    backoffs: PolicyBackoffs,
    last_answers: LastAnswers,
}

impl Decider {
    /// Takes the latest policies, and forgets the answers of those that they replace.
    pub fn use_policies(&mut self, order: PolicySet<DrainOrder>, health: PolicySet<NodeHealth>) {
        self.backoffs.reset_for_new_versions(&self.order_policies, &order);
        if self.order_policies != order {
            (self.order_policies, self.last_answers) = (order, LastAnswers::default());
        }
        if self.health_policies != health {
            (self.health_policies, self.health) = (health, HealthIndex::default());
        }
    }

    pub fn is_starting(&self) -> bool {
        self.order_policies.values().any(|it| matches!(it, PolicyState::Starting))
            || self.health_policies.values().any(|it| matches!(it, PolicyState::Starting))
    }

    /// Checks the nodes' health, settles the demands, and plans. `pools` must be up to date.
    pub fn plan(
        &mut self,
        setup: &Setup,
        objects: &Objects,
        (mut view, mut ledger): (View, Ledger),
        confirmed_empty: &ConfirmedEmpty,
    ) -> Plan {
        let (now, metrics) = (objects.now, &setup.policies.metrics);
        let mut checks = health_policies(&self.health_policies, |batch| metrics.timed(batch));
        self.health.update(&mut view, &mut checks, now);
        view.boot_ids = objects.boot_ids(&view, &ledger, &self.pools);
        view.prepare(&mut ledger, &self.pools, now);
        self.has_demands = !view.demands.is_empty() && !view.pools.is_empty();

        let view = Arc::new(view);
        share_with_trials(
            setup,
            ClusterSnapshot { view: view.clone(), ledger: ledger.clone(), now },
        );
        let mut policies = |name: &str| {
            find_policy(&self.order_policies, name, |batch| {
                let policy = WithBackoff(metrics.timed(batch), self.backoffs.clone());
                Remembering(policy, self.last_answers.clone())
            })
        };
        let view = without_shadows(view, &self.order_policies);
        let mut plan = self.pools.plan(&view, &ledger, confirmed_empty, &mut policies, now);
        self.last_answers.end_pass();
        plan.wake_at(self.health.next_due());
        plan
    }
}

/// Tells both hooks' reconcilers which policies the pools name, and what to try a new version on.
fn share_with_trials(setup: &Setup, snapshot: ClusterSnapshot) {
    let View { nodes, pools, workloads, .. } = &*snapshot.view;
    setup.policies.set_named(pools.iter().flat_map(|it| &it.policies).cloned().collect());
    setup.health_policies.set_named(pools.iter().flat_map(|it| &it.health).cloned().collect());
    setup.health_policies.set_snapshot(HealthSnapshot {
        nodes: nodes.clone(),
        pools: pools.clone(),
        workloads: workloads.clone(),
        now: snapshot.now,
    });
    setup.policies.set_snapshot(snapshot);
}
