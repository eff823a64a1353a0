//! One pass: step every slot, ask each pool's policies, grant what the budgets allow.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use nodeward_model::list::List;
use nodeward_model::node::find_node;
use nodeward_model::node::{Cordon, Node, Uid};
use nodeward_model::policy::Rationale;
use nodeward_model::text::Text;
use nodeward_model::{UnixTime, fast};
use nodeward_nodestate::RebootOrder;

use super::budget::{Budget, Budgets};
use super::pool_pass::PoolPass;
use super::slot::SlotContext;
use super::taints::{PENDING, UNFIT, VFS_CHANGING};
use super::{
    Blocker, ConditionChange, CordonIntent, Demand, EvictionScope, HealthReview, Ledger,
    Membership, Phase, Pod, Policies, Pool, PoolIndex, Slot, SlotId, TaintChange, Unhealthy,
    Verdict, Wait, Workloads, marks, repair, taken_by, trips,
};

/// How many stalled nodes are timed in each pool. The limit keeps the ledger small.
const MAX_STALLS: usize = 100;

/// The cluster, from complete lists.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// The Nodes, sorted by name.
    pub nodes: List<Node>,
    /// The pools, sorted by name.
    pub pools: Vec<Arc<Pool>>,
    /// The limit across all pools, as a pool of every node.
    pub cluster_limit: Option<Arc<Pool>>,
    /// Each node's demands, oldest first, keyed by the node's name.
    pub demands: BTreeMap<Text, Vec<Demand>>,
    /// The pods and what concerns them, or None while they are being listed. Slots can still be
    /// given back then.
    pub workloads: Option<Arc<Workloads>>,
    /// The node that this controller runs on.
    pub own_node: Option<Text>,
    /// When the CRD of DrainRequests was installed. Any earlier request went with its CRD, and was
    /// not withdrawn. It is in the far future while the CRD is being deleted.
    pub requests_since: UnixTime,
    /// The nodes that are drained for a tool whose object is gone although nobody has withdrawn it.
    pub lost_to_tools: HashSet<Text>,
    /// The nodes that hold slots, and have a NodeState in which an agent has reported.
    pub reporting_agents: HashSet<Text>,
    /// The tokens of requests that may be about to be deleted: see [`super::Withdrawals`].
    pub in_doubt: HashSet<Text>,
    /// Why our requests keep failing, by the UID of the node or the pod.
    pub failures: BTreeMap<Uid, String>,
    /// The nodes whose release is refused outright, as by admission.
    pub refused_releases: HashSet<Uid>,
    /// Whether the `run` job enforces.
    pub has_run_job: bool,
    /// The MaintenanceRuns that a repair can use.
    pub run_templates: Vec<Text>,
    /// Whether the RunLedger is absent or was made anew, so that what the runs ask for is not known.
    pub are_runs_lost: bool,
    /// The boot that each agent reports, for the nodes that hold slots or may need a repair.
    pub boot_ids: BTreeMap<Text, String>,
    /// What the `node-health` policies have found, by node. A node that they find fit has no entry.
    pub verdicts: BTreeMap<Text, Verdict>,
    /// [`View::prepare`] fills in these two. `turns` has the requests that wait for another demand to
    /// finish with their node, by token.
    pub health: Arc<HealthReview>,
    pub turns: BTreeMap<Text, (Demand, Wait)>,
}

/// For a slot, the tokens of the demands that it had when a fresh list showed its node empty.
pub type ConfirmedEmpty = HashMap<SlotId, Vec<Text>>;

/// The result of one pass. Nothing in it may be done, or told to anyone, until `ledger` is stored.
#[derive(Debug, Default)]
pub struct Plan {
    pub ledger: Ledger,
    pub intents: Vec<CordonIntent>,
    /// The pods to evict, each with whether its budget seems to allow that, so that it is tried
    /// afresh when that changes.
    pub evictions: Vec<(Arc<Pod>, bool)>,
    pub checks: Vec<EmptyCheck>,
    /// The taints to add or remove, at most one for each node.
    pub taints: Vec<TaintChange>,
    pub conditions: Vec<ConditionChange>,
    /// The view's own, for the statuses.
    pub health: Arc<HealthReview>,
    pub turns: BTreeMap<Text, (Demand, Wait)>,
    /// The reboots that are ordered, by node.
    pub reboots: BTreeMap<Text, RebootOrder>,
    /// Why each node that is asked for has no slot, keyed by its name.
    pub waits: BTreeMap<Text, Wait>,
    /// Why each node that got its slot in this pass was chosen, keyed by its name.
    pub rationales: BTreeMap<Text, Rationale>,
    /// What each node that holds a slot waits for, keyed by its name.
    pub progress: BTreeMap<Text, SlotProgress>,
    /// The result for each pool, in the order of the view's pools.
    pub pools: Vec<PoolPlan>,
    /// The nodes that have waited for their pool's timeout for something that may never end by itself.
    pub stalled: BTreeSet<Text>,
    /// The nodes that bear nodeward's cordon, whether or not they hold slots.
    pub cordoned: Vec<Arc<Node>>,
    /// The nodes that someone else has out of service, each with who that is.
    pub taken: Vec<(Text, String)>,
    pub again_at: Option<UnixTime>,
}

/// A node that looks empty. If fresh reads agree, its slot and tokens go into [`ConfirmedEmpty`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EmptyCheck {
    pub node: Text,
    pub slot: SlotId,
    pub tokens: Vec<Text>,
    pub(super) scope: EvictionScope,
    /// The pods that are not waited for.
    pub(super) left: Vec<Uid>,
}

impl EmptyCheck {
    /// Whether the Node, as just read, is still cordoned. The cache may not show that it was lifted.
    pub fn is_cordoned(&self, node: &Node) -> bool {
        marks::is_cordoned_for(node, &self.slot)
    }

    pub fn is_empty(&self, pods: &[Pod]) -> bool {
        pods.iter().all(|pod| !self.scope.takes(pod) || self.left.contains(&pod.uid))
    }
}

/// What a slot's holder is waiting for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SlotProgress {
    /// Why it is not cordoned yet, or why its pods are not evicted yet.
    pub wait: Option<Wait>,
    /// The pods that have yet to leave, those that are blocked first.
    pub pods: Vec<(Arc<Pod>, Option<Blocker>)>,
    /// A volume that is still attached, although its pod has left.
    pub volume: Option<Text>,
    /// Why the node does not work yet, if it has been given back.
    pub unfit: Option<Unhealthy>,
    /// Whether the node's agent may begin. It may not in a pause, or once it has ignored its answer
    /// for too long.
    pub(super) may_answer_agent: bool,
    /// Why its agent asked for it.
    pub need: Option<Text>,
    /// How many pods the node has, including those that stay.
    pub pod_count: usize,
    /// The run, the repair or the tool that has the node.
    pub work: Option<Demand>,
    /// Whether the slot has been stuck for the pool's timeout, and cannot yield.
    pub is_overdue: bool,
}

/// One pool's part of a plan.
#[derive(Debug)]
pub struct PoolPlan {
    pub pool: Arc<Pool>,
    pub size: usize,
    /// Whether the selector matches no node at all, and not merely none that a more specific pool
    /// leaves it.
    pub selects_nothing: bool,
    pub max_parallel: usize,
    pub max_unavailable: usize,
    /// How many nodes hold slots or are down.
    pub out: usize,
    /// The members that are down and hold no slot.
    pub down: Vec<Text>,
    pub holders: Vec<Text>,
    /// Those in line come first and in order, with the first policy's reason.
    pub waiting: Vec<(Text, String)>,
    /// Why it can grant nothing, if that is a fault.
    pub stopped: Option<Wait>,
    /// A policy, and a node that it named though that was no candidate.
    pub unknown_node: Option<(Text, String)>,
}

pub fn plan(
    view: &View,
    ledger: &Ledger,
    confirmed_empty: &ConfirmedEmpty,
    policies: &mut Policies,
    now: UnixTime,
) -> Plan {
    let (before, mut ledger) = (&ledger.slots, ledger.clone());
    let absent = ledger.follow_deleted_nodes(view, now);
    ledger.adopt_marked_nodes(view, now);

    let nodes = view.nodes.iter().map(|node| (&node.uid, (node, Pool::of(node, &view.pools))));
    let mut pass = Pass {
        view,
        nodes: nodes.chain(absent.iter().map(|node| (&node.uid, (node, None)))).collect(),
        held: fast::HashMap::default(),
        context: fast::HashMap::default(),
        plan: Plan {
            ledger,
            health: view.health.clone(),
            turns: view.turns.clone(),
            again_at: view.health.again_at,
            ..Plan::default()
        },
        now,
    };
    pass.follow_pools();
    pass.step_slots(confirmed_empty);

    let first_new = pass.plan.ledger.slots.len();
    let mut cluster = pass.cluster_budget();
    let mut budgets: Vec<_> = view.pools.iter().map(|pool| pass.budget(pool)).collect();
    for (pool, budget) in view.pools.iter().zip(&mut budgets) {
        let members = pass.members(pool);
        let (held, plan) = (&pass.held, &mut pass.plan);
        PoolPass { view, pool, members, held, budget, cluster: cluster.as_ref(), plan, now }
            .run(policies);
    }
    if let Some(budget) = &mut cluster {
        pass.apply_cluster_limit(first_new, budget);
    }
    pass.act(&mut Budgets { pools: budgets, cluster });
    pass.plan_taints_and_other_waits();
    pass.time_stalls();
    trips::follow(view, before, &mut pass.plan, now);
    pass.plan
}

/// The working state of one call of [`plan`].
pub(super) struct Pass<'a> {
    pub view: &'a View,
    /// Each node with its pool. It includes stand-ins for the deleted Nodes that still hold slots.
    pub nodes: fast::HashMap<&'a Uid, (&'a Arc<Node>, Option<&'a Arc<Pool>>)>,
    /// The nodes that have lost their pool, and the holders that may not begin to evict.
    pub held: fast::HashMap<&'a Uid, Wait>,
    /// The context of each slot that has been stepped, keyed by its node's UID.
    pub context: fast::HashMap<&'a Uid, SlotContext<'a>>,
    pub plan: Plan,
    pub now: UnixTime,
}

impl View {
    /// Settles which demands a pass is to serve. It advances the repairs in the ledger and adds
    /// their demands, and takes out those that are overridden or whose turn it is not. The index
    /// and the verdicts must be up to date.
    pub fn prepare(&mut self, ledger: &mut Ledger, index: &PoolIndex, now: UnixTime) {
        repair::review(self, ledger, index, now);
        self.drop_overridden(ledger);
        self.take_turns(ledger);
    }

    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        find_node(&self.nodes, name)
    }

    pub fn demands_on(&self, node: &str) -> &[Demand] {
        self.demands.get(node).map_or(&[], Vec::as_slice)
    }
}

impl Plan {
    /// Whether an agent may act on its need. One that has begun finishes, even if this turns false.
    pub fn has_met(&self, need: &Demand) -> bool {
        let may_begin = self.progress.get(&need.node).is_some_and(|it| it.may_answer_agent);
        let mut slots = self.ledger.slots.iter().filter(|slot| slot.node == need.node);
        may_begin && slots.any(|slot| slot.answered.contains(&need.token))
    }

    pub fn wake_at(&mut self, at: Option<UnixTime>) {
        self.again_at = super::earliest(self.again_at, at);
    }
}

impl<'a> Pass<'a> {
    /// Holds back each node that is in its pool only because another pool has lost it.
    fn follow_pools(&mut self) {
        let View { nodes, pools, demands, .. } = self.view;
        let Ledger { slots, memberships, .. } = &mut self.plan.ledger;
        memberships.note_pools(pools, self.now);
        let mut earlier = std::mem::take(&mut memberships.nodes);
        let slots: fast::HashMap<_, _> = slots.iter().map(|slot| (&slot.uid, &slot.pool)).collect();
        for node in nodes.iter() {
            let granting = slots.get(&node.uid);
            let is_in_the_way = !demands.is_empty() && self.view.is_unavailable(node);
            if granting.is_none() && !is_in_the_way && !demands.contains_key(&node.name) {
                continue;
            }
            let earlier = earlier.remove(&node.name).or_else(|| {
                let pool = Text::clone(granting.filter(|pool| !pool.is_empty())?);
                Some(Membership { pool, retry: marks::retry_of(node) })
            });
            let pool = self.nodes[&node.uid].1.map(|pool| &**pool);
            if let Err(wait) = memberships.follow(node, pool, earlier, pools) {
                self.held.insert(&node.uid, wait);
            }
        }
    }

    fn members(&self, pool: &Arc<Pool>) -> Vec<&'a Arc<Node>> {
        let is_member =
            |node: &&Arc<Node>| self.nodes[&node.uid].1.is_some_and(|its| Arc::ptr_eq(its, pool));
        self.view.nodes.iter().filter(is_member).collect()
    }

    /// A holder that has moved to another pool counts in both.
    pub fn counts_in(&self, slot: &Slot, pool: &Pool) -> bool {
        slot.pool == pool.name || self.nodes[&slot.uid].1.is_some_and(|its| its.name == pool.name)
    }

    fn budget(&self, pool: &'a Arc<Pool>) -> Budget<'a> {
        let Ledger { slots, memberships, .. } = &self.plan.ledger;
        let slots = slots.iter().filter(|slot| self.counts_in(slot, pool));
        let slots = slots.filter(|slot| !slot.is_written_off(self.now));
        let holders: Vec<_> = slots.map(|slot| (&**self.nodes[&slot.uid].0, slot)).collect();
        let held = self.held.keys().map(|uid| &**self.nodes[*uid].0);
        let former = held.filter(|node| memberships.pool_of(&node.name) == Some(&pool.name));
        Budget::new(self.view, pool, &self.members(pool), former, &holders)
    }

    /// Times the waits that may need a person: for a pod that asks not to be disrupted, for an unfit
    /// node to recover, and, in a pool where no drain is going on, for other nodes to recover.
    fn time_stalls(&mut self) {
        let Plan { ledger, pools, waits, stalled, .. } = &mut self.plan;
        let is_idle = ledger.slots.is_empty();
        let (earlier, mut next_due) = (std::mem::take(&mut ledger.stalls), Vec::new());
        for PoolPlan { pool, holders, waiting, .. } in pools.iter() {
            let is_stalled = |index: usize, node: &Text| match waits.get(node) {
                Some(Wait::ProtectedPod { until, .. }) => until.is_none(),
                Some(Wait::Unfit) => true,
                Some(Wait::ClusterLimit { .. }) => index == 0 && is_idle,
                Some(wait) => index == 0 && holders.is_empty() && wait.is_for_nodes_down(),
                None => false,
            };
            let nodes = waiting.iter().map(|(node, _)| node).enumerate();
            for (_, node) in nodes.filter(|(index, node)| is_stalled(*index, node)).take(MAX_STALLS)
            {
                let since = earlier.get(node).copied().unwrap_or(self.now);
                ledger.stalls.insert(node.clone(), since);
                match since + pool.eviction.timeout {
                    due if self.now < due => next_due.push(due),
                    _ => _ = stalled.insert(node.clone()),
                }
            }
        }
        self.plan.wake_at(next_due.into_iter().min());
    }

    /// Says why the demands that reached no pool wait, and works out each node's taints and conditions.
    fn plan_taints_and_other_waits(&mut self) {
        for node in self.view.nodes.iter() {
            if node.cordon == Some(Cordon::Ours) {
                self.plan.cordoned.push(node.clone());
            }
            self.plan.taken.extend(taken_by(node).map(|who| (node.name.clone(), who)));
            let pool = self.nodes[&node.uid].1;
            let phase = self
                .plan
                .progress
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
                self.plan.progress.get(&node.name).into_iter().flat_map(|it| &it.pods);
            let is_changing = leaving.any(|(pod, _)| pod.shape.stays && !pod.shape.is_rooted)
                || (node.has_taint(VFS_CHANGING.0)
                    && matches!(phase, Some(Phase::Cordoned | Phase::Evicting | Phase::Drained)));
            // A change to the Node just now would make its cordon fail.
            if phase != Some(Phase::Granted) && node.unreadable.is_none() {
                let is_closed = self.view.health.tainted.contains(&node.name);
                let taints =
                    [(VFS_CHANGING, is_changing), (UNFIT, is_closed), (PENDING, is_pending)];
                let change = |(taint, is_wanted)| TaintChange::to(node, taint, is_wanted);
                self.plan.taints.extend(taints.into_iter().find_map(change));
                let slot = phase.and_then(|_| self.plan.ledger.slot(&node.uid));
                let is_written =
                    slot.is_some() && self.plan.intents.iter().any(|it| it.node.uid == node.uid);
                let is_wanted = pool.is_some() && self.view.demands.contains_key(&node.name);
                let change = ConditionChange::of(node, is_wanted, slot);
                self.plan.conditions.extend(change.filter(|_| !is_written));
            }
        }
        for name in self.view.demands.keys().filter(|name| !self.plan.progress.contains_key(*name))
        {
            self.plan.waits.entry(name.clone()).or_insert(Wait::NoNode);
        }
    }
}
