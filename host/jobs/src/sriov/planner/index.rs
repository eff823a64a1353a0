//! Plans a fleet at rest at a cost that follows the change, and not the size of the fleet.
//!
//! A node is *converged* if it runs the target, and there is nothing to write to it or to report of
//! it. Converged nodes that agree in all that the planner reads form a group. The planner is given
//! the first node of each group, and every node that is not converged.
//!
//! Only trials, halts, pauses, removals and drains can tell the nodes of a group apart, or count
//! them. If a pass starts or ends with any of those, it is planned from the whole fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::brake::Brake;
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::list::List;
use nodeward_model::node::Node;
use nodeward_model::node::find_node;
use nodeward_model::text::Text;
use nodeward_nodestate::SyncStatus;

use super::node_context::NodeContext;
use super::render::Renderer;
use super::{Ledger, NodeState, Remark, Revision, Rollout, View, rollout};
use crate::drain::planner::Pool;

/// Sorts the NodeStates into groups, and keeps those from one pass to the next. `S` is the
/// informer's object for a NodeState.
pub struct RolloutIndex<S> {
    /// What the groups were made for. A change to any of it rebuilds the index.
    basis: (Arc<Revision>, Vec<Arc<Pool>>, LabelSelector),
    nodes: List<Node>,
    states: List<S>,
    /// The names of the nodes in each group. No group is empty.
    groups: BTreeMap<Arc<GroupKey>, BTreeSet<Text>>,
    group_of: BTreeMap<Text, Arc<GroupKey>>,
    /// The names of the NodeStates that are in no group.
    unconverged: BTreeSet<Text>,
    /// Whether the last pass left work in progress, so that a reduced pass would be wasted.
    is_busy: bool,
    examined: usize,
}

/// All that the planner and the report read of a converged node, other than its identity.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    pool: String,
    is_selected: bool,
    works: bool,
    set: String,
    digest: String,
    remarks: Vec<Remark>,
}

impl<S> Default for RolloutIndex<S> {
    fn default() -> Self {
        Self {
            basis: Default::default(),
            nodes: List::default(),
            states: List::default(),
            groups: BTreeMap::new(),
            group_of: BTreeMap::new(),
            unconverged: BTreeSet::new(),
            is_busy: false,
            examined: 0,
        }
    }
}

impl<S: AsRef<Arc<NodeState>>> RolloutIndex<S> {
    /// Decides the same as [`rollout()`] does for these nodes and states, which are sorted by name.
    /// It replaces the view's nodes and states with those that the rollout was planned from.
    pub fn rollout(
        &mut self,
        view: &mut View,
        nodes: &List<Node>,
        states: &List<S>,
        ledger: &Ledger,
        brake: &mut Brake,
        now: UnixTime,
    ) -> Rollout {
        self.examined = 0;
        if !self.is_busy && ledger.is_at_rest() && view.drains.is_at_rest() {
            self.update(view, nodes, states, now);
            let first_of_each = self.groups.values().filter_map(BTreeSet::first);
            let names: BTreeSet<_> = first_of_each.chain(&self.unconverged).collect();
            let kept_nodes = names.iter().filter_map(|name| find_node(nodes, name));
            let kept_states = names.iter().filter_map(|name| find_state(states, name));
            view.set_nodes(kept_nodes.cloned().collect(), kept_states);

            let mut next_brake = brake.clone();
            let mut planned = rollout(view, ledger, &mut next_brake, now);
            if planned.ledger.is_at_rest() && planned.ledger.proven == ledger.proven {
                for outcome in &mut planned.nodes {
                    if let Some(key) = self.group_of.get(&outcome.node.name) {
                        outcome.node_count = self.groups[key].len();
                    }
                }
                *brake = next_brake;
                return planned;
            }
        }
        view.set_nodes(nodes.to_vec(), states.iter().map(|object| S::as_ref(object)));
        let planned = rollout(view, ledger, brake, now);
        self.is_busy = !planned.ledger.is_at_rest();
        planned
    }

    /// How many nodes the last pass had to find a group for.
    pub fn examined(&self) -> usize {
        self.examined
    }

    fn update(&mut self, view: &View, nodes: &List<Node>, states: &List<S>, now: UnixTime) {
        let basis = (view.target.clone(), view.pools.clone(), view.selector.clone());
        if self.basis != basis {
            *self = Self { basis, ..Self::default() };
        }
        // Time alone can make a node converge, so those that have not are examined in every pass.
        let mut names = std::mem::take(&mut self.unconverged);
        names.extend(self.nodes.replace(nodes, Node::by_name).all().map(|node| node.name.clone()));
        let changes = self.states.replace(states, |a, b| a.as_ref().name.cmp(&b.as_ref().name));
        names.extend(changes.all().map(|object| S::as_ref(object).name.clone()));
        self.examined = names.len();

        let mut renderer = Renderer::new(&view.target);
        for name in names {
            self.leave_group(&name);
            let Some(state) = find_state(states, &name) else { continue };
            let node = find_node(nodes, &name);
            let context = node.and_then(|node| NodeContext::new(view, node, state, &mut renderer));
            match context {
                Some(context) if is_converged(&context, now) => {
                    let key = Arc::new(GroupKey::new(&context, view));
                    let group = self.groups.entry(key);
                    self.group_of.insert(name.clone(), group.key().clone());
                    group.or_default().insert(name);
                }
                _ => _ = self.unconverged.insert(name),
            }
        }
    }

    fn leave_group(&mut self, name: &Text) {
        let Some(key) = self.group_of.remove(name) else { return };
        let Some(group) = self.groups.get_mut(&key) else { return };
        group.remove(name);
        if group.is_empty() {
            self.groups.remove(&key);
        }
    }
}

impl GroupKey {
    fn new(context: &NodeContext, view: &View) -> Self {
        Self {
            pool: context.pool_name().into(),
            is_selected: view.selector.matches(&context.node.labels),
            works: context.works(),
            set: context.wanted.set.clone(),
            digest: context.wanted.configuration.digest.clone(),
            remarks: context.wanted.remarks.clone(),
        }
    }
}

fn is_converged(context: &NodeContext, now: UnixTime) -> bool {
    let NodeState { desired, report, .. } = context.state;
    desired.configuration == context.wanted.configuration
        && desired.retry == context.retry()
        && context.has_applied()
        && context.sync() == Some(SyncStatus::Succeeded)
        && !context.is_unconfigured()
        && report.need.is_none()
        && report.warnings.is_empty()
        && context.state.recent_restore(now).is_none()
}

fn find_state<'a, S: AsRef<Arc<NodeState>>>(
    states: &'a [Arc<S>],
    name: &Text,
) -> Option<&'a Arc<NodeState>> {
    let index = states.binary_search_by(|object| S::as_ref(object).name.cmp(name)).ok()?;
    Some(S::as_ref(&states[index]))
}
