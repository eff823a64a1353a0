//! Which configuration each node is given now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::brake::{Approvals, Brake};
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::node::Node;
use nodeward_model::node::find_node;
use nodeward_model::text::Text;
use nodeward_nodestate::DesiredState;

use super::node_context::NodeContext;
use super::pass::Pass;
use super::render::Renderer;
use super::{Forecast, Ledger, NodeState, Rendering, ResourceHold, Revision};
use crate::drain::planner::Pool;

/// The inputs of a pass. In a view that [`super::RolloutIndex`] has reduced, one node stands for
/// each group of converged nodes.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// The Nodes, sorted by name.
    pub nodes: Vec<Arc<Node>>,
    /// The pools, sorted by name.
    pub pools: Vec<Arc<Pool>>,
    pub states: BTreeMap<Text, Arc<NodeState>>,
    pub target: Arc<Revision>,
    pub revisions: BTreeMap<String, Arc<Revision>>,
    /// Policies that are refused, and that the target has no earlier version of.
    pub lost: BTreeSet<String>,
    /// The nodes that may be written to.
    pub selector: LabelSelector,
    pub drains: Drains,
    pub approvals: Approvals,
}

/// What the drain job knows, by the nodes' names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Drains {
    pub holders: BTreeSet<Text>,
    /// The nodes that wait for something other than their turn.
    pub blocked: BTreeSet<Text>,
    /// The slot holders on which something that worked before does not work now, such as a CNI's
    /// pod.
    pub unfit: BTreeSet<Text>,
    /// The nodes that hold slots for their agents, so that it has not been checked yet whether they
    /// work again.
    pub unchecked: BTreeSet<Text>,
}

/// The result of one pass. Nothing in it may be done until `ledger` and the brake are stored.
#[derive(Debug, Default)]
pub struct Rollout {
    pub ledger: Ledger,
    /// The outcome of each node in the view whose agent has reported, sorted by name.
    pub nodes: Vec<Outcome>,
    pub pools: BTreeMap<String, PoolRollout>,
    pub holds: Vec<ResourceHold>,
    pub again_at: Option<UnixTime>,
}

/// What a pass has decided for one node.
#[derive(Debug)]
pub struct Outcome {
    pub node: Arc<Node>,
    /// How many nodes have this outcome. It is 1, unless [`super::RolloutIndex`] has planned this
    /// node in place of a group.
    pub node_count: usize,
    pub wanted: Arc<Rendering>,
    pub forecast: Forecast,
    pub stage: NodeRolloutState,
    /// Whether the target would change the node.
    pub is_changed: bool,
    /// Its new spec, if that is to change.
    pub desired: Option<DesiredState>,
    pub loses_taint: bool,
}

/// How far one node is in the rollout. A variant's text says why the node is in that state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeRolloutState {
    Updated,
    Updating,
    /// It is the one that tries the target.
    Trying,
    /// The node may not have the target yet.
    Waiting(String),
    /// It would lose VFs, and the brake holds that.
    Held(String),
    Halted(String),
    Refused(String),
    Failed(String),
}

/// One pool's part of a rollout.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PoolRollout {
    /// The name of the last revision that all the pool's nodes had applied, or empty if there is
    /// none yet. During a rollout this is the old revision, and not the target.
    pub current: String,
    /// The pool's nodes, as indexes into [`Rollout::nodes`].
    pub members: Vec<usize>,
}

pub fn rollout(view: &View, ledger: &Ledger, brake: &mut Brake, now: UnixTime) -> Rollout {
    let mut target = Renderer::new(&view.target);
    let contexts: Vec<_> = view
        .nodes
        .iter()
        .filter_map(|node| NodeContext::new(view, node, view.states.get(&node.name)?, &mut target))
        .collect();
    let ledger = Ledger { target: view.target.name.clone(), ..ledger.clone() };
    let mut pass = Pass {
        view,
        ledger,
        held: BTreeMap::new(),
        settling: BTreeMap::new(),
        again_at: None,
        now,
    };
    let selected: Vec<_> =
        contexts.iter().filter(|context| view.selector.matches(&context.node.labels)).collect();
    pass.follow_down_nodes(&selected);
    pass.advance_pools(&selected);
    let holds = pass.brake_removals(&selected, brake);
    pass.follow_pauses(&selected);
    pass.run_trials(&selected);

    let mut pools: BTreeMap<_, PoolRollout> = BTreeMap::new();
    for (index, context) in contexts.iter().enumerate() {
        let pool = pools.entry(context.pool_name().to_owned()).or_default();
        pool.current = pass.ledger.current.get(context.pool_name()).cloned().unwrap_or_default();
        pool.members.push(index);
    }
    let nodes = contexts.into_iter().map(|context| pass.outcome(context)).collect();
    Rollout { nodes, pools, holds, ledger: pass.ledger, again_at: pass.again_at }
}

impl Drains {
    /// Whether no node holds a slot.
    pub(super) fn is_at_rest(&self) -> bool {
        self.holders.is_empty() && self.unfit.is_empty() && self.unchecked.is_empty()
    }
}

impl View {
    /// Replaces the nodes, which must be sorted by name, and the NodeStates.
    pub fn set_nodes<'a>(
        &mut self,
        nodes: Vec<Arc<Node>>,
        states: impl Iterator<Item = &'a Arc<NodeState>>,
    ) {
        self.nodes = nodes;
        self.states = states.map(|state| (state.name.clone(), state.clone())).collect();
    }

    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        find_node(&self.nodes, name)
    }
}

impl NodeRolloutState {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Updated => "Updated",
            Self::Updating => "Updating",
            Self::Trying => "Trying",
            Self::Waiting(_) => "Waiting",
            Self::Held(_) => "Held",
            Self::Halted(_) => "Halted",
            Self::Refused(_) => "Refused",
            Self::Failed(_) => "Failed",
        }
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Updated | Self::Updating | Self::Trying => "",
            Self::Waiting(why)
            | Self::Held(why)
            | Self::Halted(why)
            | Self::Refused(why)
            | Self::Failed(why) => why,
        }
    }
}
