//! Plans a fleet at rest at a cost that follows the change, and not the size of the fleet.
//!
//! While no node is asked for or holds a slot, a node that is in service and bears no mark of ours
//! affects the plan only by being counted. The planner is then given only the other nodes, and the
//! counts come from an index.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::list::{Changes, List};
use nodeward_model::node::Node;
use nodeward_model::text::Text;

use super::conditions::has_our_condition;
use super::taints::{PENDING, UNFIT, VFS_CHANGING};
use super::{ConfirmedEmpty, Ledger, Plan, Policies, Pool, View, marks, plan, taken_by};

/// What the planner needs to know of the Nodes while nothing is being drained.
#[derive(Debug, Default)]
pub struct PoolIndex {
    nodes: List<Node>,
    pools: Vec<Arc<Pool>>,
    /// The counts of each pool, in the order of `pools`.
    counts: Vec<NodeCounts>,
    /// The nodes that are unavailable, or bear a drain's annotation, taint or condition, by name.
    exceptions: BTreeMap<Text, Arc<Node>>,
}

/// How many nodes a pool's selector matches, and how many of those belong to the pool.
#[derive(Clone, Copy, Debug, Default)]
struct NodeCounts {
    selected: usize,
    members: usize,
}

impl PoolIndex {
    /// Brings the index up to date with a view, and returns how many nodes it had to examine.
    /// An edit to a pool rebuilds the index.
    pub fn update(&mut self, view: &View) -> usize {
        if self.pools != view.pools {
            let counts = vec![NodeCounts::default(); view.pools.len()];
            *self = Self { pools: view.pools.clone(), counts, ..Self::default() };
        }
        let Changes { removed, added } = self.nodes.replace(&view.nodes, Node::by_name);
        for node in &removed {
            self.count(node, |count| *count -= 1);
            self.exceptions.remove(&node.name);
        }
        for node in &added {
            self.count(node, |count| *count += 1);
            if is_exception(node) {
                self.exceptions.insert(node.name.clone(), node.clone());
            }
        }
        removed.len().max(added.len())
    }

    fn count(&mut self, node: &Node, adjust: fn(&mut usize)) {
        let own_pool = Pool::of(node, &self.pools);
        for (pool, counts) in self.pools.iter().zip(&mut self.counts) {
            if pool.selects(node) {
                adjust(&mut counts.selected);
            }
            if own_pool.is_some_and(|own| Arc::ptr_eq(own, pool)) {
                adjust(&mut counts.members);
            }
        }
    }

    /// Returns the names of the nodes that are unavailable, or bear a mark of ours.
    pub fn exceptions(&self) -> impl Iterator<Item = &Text> {
        self.exceptions.keys()
    }

    pub(super) fn size_of(&self, pool: &str) -> usize {
        let mut all = self.pools.iter().zip(&self.counts);
        all.find(|(it, _)| *it.name == *pool).map_or(0, |(_, counts)| counts.members)
    }

    /// Whether any Node bears the annotation of a slot.
    pub fn has_marked_node(&self) -> bool {
        self.exceptions.values().any(|node| marks::slot_of(node).is_some())
    }

    /// Returns the view that is enough to plan from, or None if the fleet is not at rest.
    pub fn reduced_view(&self, view: &View, ledger: &Ledger) -> Option<View> {
        let is_at_rest =
            view.demands.is_empty() && ledger.slots.is_empty() && !self.has_marked_node();
        is_at_rest.then(|| View {
            nodes: {
                let mut nodes = self.exceptions.clone();
                let judged = view.verdicts.keys().filter_map(|name| view.node(name));
                nodes.extend(
                    judged.filter(|it| view.is_unfit(it)).map(|it| (it.name.clone(), it.clone())),
                );
                nodes.into_values().collect()
            },
            pools: view.pools.clone(),
            verdicts: view.verdicts.clone(),
            health: view.health.clone(),
            ..View::default()
        })
    }

    /// Returns the same as [`plan()`]. The index must be up to date with the view's nodes and with
    /// its pools' selectors.
    pub fn plan(
        &self,
        view: &View,
        ledger: &Ledger,
        confirmed_empty: &ConfirmedEmpty,
        policies: &mut Policies,
        now: UnixTime,
    ) -> Plan {
        let Some(reduced) = self.reduced_view(view, ledger) else {
            return plan(view, ledger, confirmed_empty, policies, now);
        };
        let mut plan = plan(&reduced, ledger, confirmed_empty, policies, now);
        for (pool, counts) in plan.pools.iter_mut().zip(&self.counts) {
            pool.size = counts.members;
            pool.selects_nothing = counts.selected == 0;
            (pool.max_parallel, pool.max_unavailable) = pool.pool.limits(counts.members);
        }
        plan
    }
}

fn is_exception(node: &Node) -> bool {
    marks::is_unavailable(node)
        || marks::slot_of(node).is_some()
        || taken_by(node).is_some()
        || has_our_condition(node)
        || node.has_taint(UNFIT.0)
        || node.has_taint(PENDING.0)
        || node.has_taint(VFS_CHANGING.0)
}
