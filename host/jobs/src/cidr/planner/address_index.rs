//! What a pass needs to know about all the Nodes, kept up to date from one pass to the next.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::fast::HashMap;
use nodeward_model::list::Changes;
use nodeward_model::node::{Node, Uid};
use nodeward_model::text::Text;

use super::address_set::AddressSet;
use super::label_index::LabelIndex;
use super::problems::{ProblemKind, own_problems};
use super::{NodeProblem, View, node_problems};

/// A [`View`], with indexes over its nodes, so that a pass reads only the nodes that have changed.
///
/// It depends on the view alone, and holds no claim and no decision. So a pass that fails, or a
/// ledger that is lost, cannot leave anything stale in it.
#[derive(Clone, Debug, Default)]
pub struct AddressIndex {
    view: Arc<View>,
    pub(super) by_uid: HashMap<Uid, Arc<Node>>,
    /// The nodes that should be given CIDRs.
    pub(super) unassigned: BTreeMap<(Text, Uid), Arc<Node>>,
    /// The addresses of every Node's CIDRs, whoever set them and whatever the ranges say.
    pub(super) held: AddressSet,
    /// The same CIDRs by their nodes' labels. A pass shares this, and does not copy it.
    pub(super) by_label: Arc<LabelIndex>,
    assigned: usize,
    problems: BTreeMap<(ProblemKind, Text), NodeProblem>,
}

impl AddressIndex {
    /// Indexes every node of the view.
    pub fn new(view: Arc<View>) -> Self {
        let problems = node_problems(&view).into_iter().map(|problem| (problem.key(), problem));
        let mut index =
            Self { view: view.clone(), problems: problems.collect(), ..Self::default() };
        view.nodes.iter().for_each(|node| index.insert(node));
        index
    }

    /// Moves to another view, and returns how many nodes it had to read for that.
    ///
    /// It reads all of them if a range has changed, or if a changed node overlaps anything. In both
    /// cases, what is known about the other nodes may have changed too.
    pub fn update(&mut self, view: Arc<View>) -> usize {
        let old = std::mem::replace(&mut self.view, view.clone());
        if old.ranges == view.ranges && old.services == view.services {
            let Changes { removed, added } = old.nodes.clone().replace(&view.nodes, Node::by_name);
            if removed.iter().all(|node| self.try_remove(node))
                && added.iter().all(|node| self.try_add(node))
            {
                return removed.len() + added.len();
            }
        }
        *self = Self::new(view);
        self.view.nodes.len()
    }

    pub fn view(&self) -> &Arc<View> {
        &self.view
    }

    /// How many nodes have pod CIDRs.
    pub fn assigned(&self) -> usize {
        self.assigned
    }

    /// Returns what [`node_problems`] returns for the view.
    pub fn problems(&self) -> impl Iterator<Item = &NodeProblem> {
        self.problems.values()
    }

    /// Adds a node to everything but the problems.
    fn insert(&mut self, node: &Arc<Node>) {
        self.by_uid.insert(node.uid.clone(), node.clone());
        if wants_cidrs(node) {
            self.unassigned.insert((node.name.clone(), node.uid.clone()), node.clone());
        }
        self.assigned += usize::from(!node.pod_cidrs.is_empty());
        self.held.extend(node.prefixes());
        node.prefixes().for_each(|cidr| Arc::make_mut(&mut self.by_label).add(node, cidr));
    }

    /// Adds a node, unless one of its CIDRs overlaps a node's, a service range or another of its own.
    fn try_add(&mut self, node: &Arc<Node>) -> bool {
        let overlaps = node.prefixes().enumerate().any(|(position, cidr)| {
            let services = self.view.services.iter().map(|service| service.prefix);
            let mut others = services.chain(node.prefixes().take(position));
            self.held.overlaps(cidr) || others.any(|other| other.intersection(cidr).is_some())
        });
        if overlaps {
            return false;
        }
        self.insert(node);
        let problems = own_problems(node, &self.view.ranges);
        self.problems.extend(problems.map(|problem| (problem.key(), problem)));
        true
    }

    /// Removes a node, unless it overlaps anything: another node may then still hold its addresses.
    fn try_remove(&mut self, node: &Arc<Node>) -> bool {
        if self.problems.contains_key(&(ProblemKind::Overlap, node.name.clone())) {
            return false;
        }
        self.by_uid.remove(&node.uid);
        self.unassigned.remove(&(node.name.clone(), node.uid.clone()));
        self.assigned -= usize::from(!node.pod_cidrs.is_empty());
        self.held.remove(node.prefixes());
        node.prefixes().for_each(|cidr| Arc::make_mut(&mut self.by_label).remove(cidr));
        for problem in own_problems(node, &self.view.ranges) {
            self.problems.remove(&problem.key());
        }
        true
    }
}

fn wants_cidrs(node: &Node) -> bool {
    node.pod_cidrs.is_empty() && !node.is_deleting && node.unreadable.is_none()
}
