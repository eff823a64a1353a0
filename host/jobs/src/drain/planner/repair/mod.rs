//! Repairs: which unfit nodes get a step, which are tainted against new pods, and when a pool
//! has so many that its repairs halt.
//!
//! ```text
//! unfit for `after` ─► step asked for ─► drained ─► step done ─┬─► fit: given back
//!                            ▲                                 │
//!                            └── next step ◄── still unfit after `after`
//! ```

mod describe;
mod node_repair;
mod rules;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::{Cordon, Node};
use nodeward_model::text::Text;

use super::taints::UNFIT;
use super::turns::was_told;
use super::{Ledger, Pool, PoolIndex, Verdict, View, earliest, marks};
use node_repair::RepairContext;
pub use node_repair::{REPAIR, Repair};
pub use rules::{RepairRules, RepairStep};

/// The ledger times no more unfit nodes than this. Any others begin to wait when there is room.
const MAX_REPAIRS: usize = 1000;

/// What a pass has found about the health of the pools.
#[derive(Clone, Debug, Default)]
pub struct HealthReview {
    /// Only the pools that have something to report, by name.
    pub pools: BTreeMap<Text, PoolHealth>,
    /// The nodes that are to have the taint that keeps new pods away.
    pub(super) tainted: BTreeSet<Text>,
    pub(super) again_at: Option<UnixTime>,
}

#[derive(Clone, Debug, Default)]
pub struct PoolHealth {
    /// The nodes that are unfit or under repair, sorted by name.
    pub nodes: Vec<UnfitNode>,
    /// Why no repair begins, if too many nodes are unfit.
    pub halted: Option<String>,
    /// The first failure of a policy, and the number of nodes for which one has failed.
    pub failure: Option<Text>,
    pub unknown_count: usize,
}

/// A node that is unfit or under repair, and what is being done about it.
#[derive(Clone, Debug)]
pub struct UnfitNode {
    pub node: Arc<Node>,
    pub reason: &'static str,
    pub message: String,
    /// Whether nothing more will happen until a person acts.
    pub is_stuck: bool,
}

/// Whether a node is fit, by the host's own check and its policies.
#[derive(Clone, Debug, PartialEq)]
enum Health {
    Fit,
    Unfit(Text),
    Unknown,
}

impl View {
    /// Whether a policy has found the node unfit.
    pub fn is_unfit(&self, node: &Node) -> bool {
        matches!(self.verdicts.get(&node.name), Some(Verdict::Unfit(_)))
    }

    /// Whether a policy would keep the node out of service, were it drained.
    pub(super) fn is_unfit_or_unknown(&self, node: &Node) -> bool {
        matches!(self.verdicts.get(&node.name), Some(Verdict::Unfit(_) | Verdict::Unknown(_)))
    }

    /// Whether the node counts against `maxUnavailable`, even if it holds no slot.
    pub(super) fn is_unavailable(&self, node: &Node) -> bool {
        marks::is_unavailable(node) || self.is_unfit(node)
    }

    fn health_of(&self, node: &Node) -> Health {
        match self.verdicts.get(&node.name) {
            _ if node.unreadable.is_some() => Health::Unknown,
            Some(Verdict::Pending | Verdict::Unknown(_)) => Health::Unknown,
            Some(Verdict::Unfit(why)) => Health::Unfit(why.clone()),
            None if !node.is_ready => Health::Unfit("it is NotReady".into()),
            None if node.is_network_unavailable => Health::Unfit("it has no network".into()),
            None => Health::Fit,
        }
    }

    /// Whether someone else is at work on the node, so that it is expected not to be fit.
    fn is_taken_by_others(&self, node: &Node, ledger: &Ledger, repair: Option<&Repair>) -> bool {
        let (slot, token) = (ledger.slot(&node.uid), repair.and_then(Repair::token));
        let mut others = self.demands_on(&node.name).iter().filter(|it| Some(&it.token) != token);
        let is_taken = node.cordon == Some(Cordon::Theirs) || marks::is_being_removed(node);
        match token {
            // A step that still waits for its slot gives way to a person.
            Some(_) => is_taken && slot.is_none(),
            None => is_taken || others.any(|demand| was_told(demand, slot)),
        }
    }
}

/// Advances every repair in the ledger, and adds their demands to the view.
pub(super) fn review(view: &mut View, ledger: &mut Ledger, index: &PoolIndex, now: UnixTime) {
    let mut repairs = BTreeMap::from_iter(ledger.repairs.drain(..).map(|it| (it.node.clone(), it)));
    repairs.retain(|name, repair| view.node(name).is_some_and(|node| node.uid == repair.uid));
    let names = index.exceptions().chain(view.verdicts.keys()).chain(repairs.keys());
    let mut by_pool: BTreeMap<Option<Text>, Vec<_>> = BTreeMap::new();
    for node in BTreeSet::from_iter(names).into_iter().filter_map(|name| view.node(name)) {
        let pool = Pool::of(node, &view.pools).map(|pool| pool.name.clone());
        by_pool.entry(pool).or_default().push(node.clone());
    }

    let (mut review, mut demands) = (HealthReview::default(), Vec::new());
    for (name, nodes) in by_pool {
        let pool = view.pools.iter().find(|pool| Some(&pool.name) == name.as_ref());
        let rules = pool.filter(|it| it.error.is_none()).and_then(|it| it.repair.as_ref());
        let counts_as_unfit = |node: &&Arc<Node>| {
            matches!(view.health_of(node), Health::Unfit(_))
                && !view.is_taken_by_others(node, ledger, repairs.get(&node.name))
        };
        let unfit = Vec::from_iter(nodes.iter().filter(counts_as_unfit));
        let size = name.as_ref().map_or(0, |name| index.size_of(name));
        let halted = rules.and_then(|rules| rules.halt(unfit.len(), size));
        let mut health = PoolHealth { halted, ..PoolHealth::default() };
        if let Some(rules) = rules {
            let limit = rules.max_tainted(size);
            review.tainted.extend(to_taint(view, &unfit, limit, health.halted.is_some()));
        }

        for node in &nodes {
            if let Some(Verdict::Unknown(why)) = view.verdicts.get(&node.name) {
                health.failure.get_or_insert_with(|| why.clone());
                health.unknown_count += 1;
            }
            let earlier = repairs.remove(&node.name);
            let has_room = earlier.is_some() || ledger.repairs.len() + repairs.len() < MAX_REPAIRS;
            let context = RepairContext {
                view,
                node,
                rules,
                health: view.health_of(node),
                is_halted: health.halted.is_some(),
                is_taken_by_others: view.is_taken_by_others(node, ledger, earlier.as_ref()),
                now,
            };
            let mut repair = earlier.unwrap_or_else(|| Repair::new(node));
            repair.advance(&context, ledger);
            health.nodes.extend(repair.describe(&context));
            demands.extend(repair.demand(&context));
            if has_room && repair.is_worth_keeping(now) {
                let due = repair.next_due(&context).filter(|due| *due > now);
                review.again_at = earliest(review.again_at, due);
                ledger.repairs.push(repair);
            }
        }
        let has_problems = !health.nodes.is_empty() || health.failure.is_some();
        review.pools.extend(name.filter(|_| has_problems).map(|name| (name, health)));
    }

    for demand in demands {
        let all = view.demands.entry(demand.node.clone()).or_default();
        // A step that is a run has that run's request too, and stands for it.
        all.retain(|other| other.token != demand.token);
        all.insert(all.partition_point(|other| other.since <= demand.since), demand);
    }
    view.health = review.into();
}

/// Chooses the unfit nodes to taint. Those that have the taint keep it, and while repairs are
/// halted no other gets it. Kubernetes itself taints a node that is NotReady.
fn to_taint(view: &View, unfit: &[&Arc<Node>], limit: usize, is_halted: bool) -> Vec<Text> {
    let schedulable = unfit.iter().filter(|node| view.is_unfit(node) && node.cordon.is_none());
    let (tainted, others): (Vec<&&Arc<Node>>, _) =
        schedulable.partition(|node| node.has_taint(UNFIT.0));
    let all = tainted.into_iter().chain(others.into_iter().filter(|_| !is_halted));
    all.take(limit).map(|node| node.name.clone()).collect()
}
