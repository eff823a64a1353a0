//! Works out whether the replacements of evicted pods would fit on other nodes.
//!
//! It puts each pod, the largest first, on the first node that suits it by requests, node selector,
//! required affinity and taints. It knows nothing of volumes' zones, host ports, topology spread
//! constraints, preemption or autoscalers.

use std::cmp::Reverse;
use std::sync::Arc;

use nodeward_model::daemon_set::Toleration;
use nodeward_model::fast::{HashMap, HashSet};
use nodeward_model::list::List;
use nodeward_model::node::{Node, Taint, TaintEffect};
use nodeward_model::quantity;
use nodeward_model::text::{Pairs, Text};

use super::affinity::{Affinity, PodTerm};
use super::{Pod, Workloads};

/// Sums of decimal fractions are not exact, and a node that is just full must still take its last pod.
const ROUNDING: f64 = 1e-6;

/// A node, and the pods that a drain would take off it.
#[derive(Clone, Debug, PartialEq)]
pub struct Drain {
    pub node: Text,
    pub pods: Vec<Arc<Pod>>,
}

/// The room that a cluster's nodes have for more pods. It remembers what it has worked out.
#[derive(Debug)]
pub struct Room {
    nodes: List<Node>,
    workloads: Arc<Workloads>,
    /// What the pods on a node request in all, keyed by the node's index.
    requested: HashMap<usize, Amounts>,
    needs: HashMap<NeedsKey, Arc<Needs>>,
    /// How many nodes and pods have been looked at, so that a policy can be charged for that.
    pub steps: usize,
}

/// The amount of each resource, in its base unit.
type Amounts = HashMap<Text, f64>;

/// All of a pod that says where it may run: its namespace, requests, node selector, tolerations
/// and affinity.
type NeedsKey = (Text, Pairs, Pairs, Arc<Vec<Toleration>>, Option<Text>);

/// What all the pods with one [`NeedsKey`] need of a node.
#[derive(Debug)]
struct Needs {
    requests: Amounts,
    affinity: Affinity,
    /// For each of the affinity's terms, the pods that it selects, each with its node's index.
    selected: Vec<Vec<(Arc<Pod>, usize)>>,
    /// No node before this index has room for such a pod, even before any pod is moved.
    first: usize,
}

/// The state of one simulated set of drains.
#[derive(Default)]
struct Moves<'a> {
    drained: HashSet<&'a Text>,
    /// The addresses of the pods that the drains take. A pod in a file may have no UID.
    evicted: HashSet<*const Pod>,
    /// The pods that have been placed, each with its new node's index.
    placed: Vec<(&'a Pod, usize)>,
    /// What the placed pods request of each node.
    added: HashMap<usize, Amounts>,
}

impl Room {
    pub fn new(nodes: List<Node>, workloads: Arc<Workloads>) -> Self {
        Self {
            nodes,
            workloads,
            requested: HashMap::default(),
            needs: HashMap::default(),
            steps: 0,
        }
    }

    /// Returns, for each of these drains, the pods that would be left Pending. Pods that wait for
    /// the scheduler already are placed first, and then the drains' in this order.
    pub fn left_pending(&mut self, drains: &[&Drain]) -> Vec<Vec<Arc<Pod>>> {
        let workloads = self.workloads.clone();
        let mut moves = Moves {
            drained: drains.iter().map(|drain| &drain.node).collect(),
            evicted: drains.iter().flat_map(|drain| &drain.pods).map(Arc::as_ptr).collect(),
            ..Moves::default()
        };
        workloads.unscheduled.iter().for_each(|pod| _ = self.place(pod, &mut moves));
        let pending = drains.iter().map(|drain| {
            let mut pods: Vec<_> =
                drain.pods.iter().filter(|pod| needs_another_node(pod)).collect();
            pods.sort_by_cached_key(|pod| Reverse(size(pod)));
            let pending: Vec<_> =
                pods.into_iter().filter(|pod| !self.place(pod, &mut moves)).collect();
            drain.pods.iter().filter(|pod| pending.contains(pod)).cloned().collect()
        });
        pending.collect()
    }

    /// Puts a pod on the first node that suits it, and returns whether there is one.
    fn place<'a>(&mut self, pod: &'a Pod, moves: &mut Moves<'a>) -> bool {
        let (needs, nodes) = (self.needs(pod), self.nodes.clone());
        let terms = needs.affinity.pods.iter().zip(&needs.selected);
        let terms: Vec<_> =
            terms.map(|(term, pods)| (term, domains(term, pods, moves, &nodes))).collect();
        self.steps +=
            1 + needs.selected.iter().map(|pods| pods.len() + moves.placed.len()).sum::<usize>();
        let found = (needs.first..nodes.len()).find(|&index| {
            let node = &nodes[index];
            self.takes(index, pod, &needs, moves.added.get(&index))
                && !moves.drained.contains(&node.name)
                && terms.iter().all(|(term, domains)| is_met(term, domains, pod, node))
        });
        if let Some(index) = found {
            add(moves.added.entry(index).or_default(), &needs.requests);
            moves.placed.push((pod, index));
        }
        found.is_some()
    }

    fn needs(&mut self, pod: &Pod) -> Arc<Needs> {
        let shape = &pod.shape;
        let key = (
            shape.namespace.clone(),
            shape.requests.clone(),
            shape.node_selector.clone(),
            shape.tolerations.clone(),
            pod.affinity.clone(),
        );
        if let Some(needs) = self.needs.get(&key) {
            return needs.clone();
        }
        let affinity = Affinity::of(pod);
        let selected = affinity.pods.iter().map(|term| self.selected_by(term)).collect();
        let mut needs = Needs { requests: requests(pod), affinity, selected, first: 0 };
        let count = self.nodes.len();
        needs.first =
            (0..count).find(|&index| self.takes(index, pod, &needs, None)).unwrap_or(count);
        self.needs.entry(key).or_insert(needs.into()).clone()
    }

    fn selected_by(&mut self, term: &PodTerm) -> Vec<(Arc<Pod>, usize)> {
        self.steps += self.workloads.pod_count;
        let nodes = self.nodes.iter().enumerate();
        let pods = nodes.flat_map(|(index, node)| {
            self.workloads.on(&node.name).iter().map(move |pod| (pod, index))
        });
        let selected = pods.filter(|(pod, _)| !pod.is_finished() && term.selects(pod));
        selected.map(|(pod, index)| (pod.clone(), index)).collect()
    }

    /// Whether a node suits a pod and has room for it, besides what has been `added` to the node.
    fn takes(&mut self, index: usize, pod: &Pod, needs: &Needs, added: Option<&Amounts>) -> bool {
        self.steps += 1;
        let node = &self.nodes[index];
        if !suits(node, pod, &needs.affinity) {
            return false;
        }
        let requested = self.requested.entry(index).or_insert_with(|| {
            let (mut total, pods) = (Amounts::default(), self.workloads.on(&node.name));
            self.steps += pods.len();
            pods.iter()
                .filter(|pod| !pod.is_finished())
                .for_each(|pod| add(&mut total, &requests(pod)));
            total
        });
        needs.requests.iter().all(|(name, amount)| {
            let used: f64 = [Some(&*requested), added]
                .into_iter()
                .flatten()
                .filter_map(|it| it.get(name))
                .sum();
            match node.allocatable.get(name).and_then(quantity::parse) {
                Some(allocatable) => used + amount <= allocatable + ROUNDING,
                // Only a Node that was written by hand has no limit on pods.
                None => &**name == "pods",
            }
        })
    }
}

/// Whether a controller would replace the evicted pod, and could not do so on the same node.
fn needs_another_node(pod: &Pod) -> bool {
    let shape = &pod.shape;
    shape.owner.is_some()
        && !(shape.stays || shape.ignores_cordon || pod.is_finished() || pod.is_deleting())
}

/// Whether the scheduler would consider this node for the pod at all.
fn suits(node: &Node, Pod { shape, .. }: &Pod, affinity: &Affinity) -> bool {
    let is_tolerated = |Taint { key, value, effect }: &Taint| {
        *effect == TaintEffect::PreferNoSchedule
            || shape.tolerations.iter().any(|it| it.tolerates(key, value, *effect))
    };
    node.is_working()
        && node.cordon.is_none()
        && !node.is_deleting
        && shape.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
        && affinity.nodes.as_ref().is_none_or(|selector| selector.matches(node).is_some())
        && node.taints.iter().all(is_tolerated)
}

/// Returns the topology domains that have a pod which the term selects, after the moves so far.
fn domains<'a>(
    term: &PodTerm,
    selected: &[(Arc<Pod>, usize)],
    moves: &Moves,
    nodes: &'a [Arc<Node>],
) -> HashSet<&'a str> {
    let staying = selected.iter().filter(|(pod, _)| !moves.evicted.contains(&Arc::as_ptr(pod)));
    let moved = moves.placed.iter().filter(|(pod, _)| term.selects(pod));
    let indexes = staying.map(|it| it.1).chain(moved.map(|it| it.1));
    indexes.filter_map(|index| nodes[index].labels.get(&term.topology_key)).collect()
}

fn is_met(term: &PodTerm, domains: &HashSet<&str>, pod: &Pod, node: &Node) -> bool {
    match node.labels.get(&term.topology_key) {
        None => term.is_anti,
        Some(domain) if term.is_anti => !domains.contains(domain),
        // The first of some pods that want to be together may go anywhere.
        Some(domain) => domains.contains(domain) || (domains.is_empty() && term.selects(pod)),
    }
}

/// Returns what a pod requests, which includes one of a node's `pods`.
fn requests(pod: &Pod) -> Amounts {
    let amounts = pod
        .shape
        .requests
        .iter()
        .filter_map(|(name, amount)| Some((name.into(), amount.parse().ok()?)));
    amounts.filter(|(_, amount)| *amount > 0.0).chain([("pods".into(), 1.0)]).collect()
}

fn size(pod: &Pod) -> [u64; 2] {
    let amount = |name| pod.shape.requests.get(name).and_then(|it| it.parse().ok()).unwrap_or(0.0);
    [(amount("cpu") * 1000.0) as u64, amount("memory") as u64]
}

fn add(total: &mut Amounts, more: &Amounts) {
    more.iter().for_each(|(name, amount)| *total.entry(name.clone()).or_default() += amount);
}
