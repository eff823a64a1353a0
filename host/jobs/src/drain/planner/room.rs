//! Works out whether the replacements of evicted pods would fit on other nodes.
//!
//! It simulates drains one after another. Each pod, the largest first, goes to the next node that
//! suits it by requests, node selector, required affinity and taints. It knows nothing of volumes'
//! zones, host ports, topology spread constraints, preemption or autoscalers.

use std::cmp::Reverse;
use std::sync::Arc;

use nodeward_model::fast::{HashMap, HashSet};
use nodeward_model::list::List;
use nodeward_model::node::Node;
use nodeward_model::text::Text;

use super::affinity::{PodTerm, Selections};
use super::needs::{Amounts, Needs};
use super::{Pod, Workloads};

/// A node, and the pods that a drain would take off it.
#[derive(Clone, Debug, PartialEq)]
pub struct Drain {
    pub node: Text,
    pub pods: Vec<Arc<Pod>>,
}

/// A cluster in which some drains have been simulated. A policy asks many questions that begin with
/// the same drains, so only the drains that differ from the last question's are undone and redone.
/// Nodes are known by their index.
#[derive(Debug)]
pub struct Room {
    nodes: List<Node>,
    workloads: Arc<Workloads>,
    selections: Selections,
    /// What each node has free before any pod is moved.
    free: HashMap<usize, Amounts>,
    /// Whether any node has room for these needs before any pod is moved.
    is_possible: HashMap<Needs, bool>,

    /// The simulation so far. The first stage places the pods that wait for the scheduler.
    stages: Vec<Stage>,
    drained: HashSet<usize>,
    /// Where each pod that has moved is now, keyed by its [`address`]. None means that it is Pending.
    places: HashMap<usize, Option<usize>>,
    /// The pods that have moved to each node, and what they request in all.
    arrivals: HashMap<usize, (Vec<Arc<Pod>>, Amounts)>,
    /// The needs that no node has room for any more.
    exhausted: HashSet<Needs>,
    /// The node at which the next search begins.
    next: usize,

    /// How many nodes and pods have been looked at, so that a policy can be charged for that.
    pub steps: usize,
}

/// One simulated drain, with what it takes to undo it.
#[derive(Debug, Default)]
struct Stage {
    node: Option<Text>,
    pods: Vec<Arc<Pod>>,
    /// Each pod that was moved, with its earlier entry in `places`.
    moved: Vec<(Arc<Pod>, Option<Option<usize>>)>,
    exhausted: Vec<Needs>,
    earlier_next: usize,
}

impl Room {
    pub fn new(nodes: List<Node>, workloads: Arc<Workloads>) -> Self {
        Self {
            selections: Selections::new(nodes.clone(), workloads.clone()),
            nodes,
            workloads,
            free: HashMap::default(),
            is_possible: HashMap::default(),
            stages: Vec::new(),
            drained: HashSet::default(),
            places: HashMap::default(),
            arrivals: HashMap::default(),
            exhausted: HashSet::default(),
            next: 0,
            steps: 0,
        }
    }

    /// Makes these the drains that have happened. `pods_of` gives the pods that the drain at a
    /// position takes, and must always give the same ones for one node.
    pub fn simulate(&mut self, nodes: &[&Text], pods_of: impl Fn(usize) -> Vec<Arc<Pod>>) {
        if self.stages.is_empty() {
            self.add_stage(None, self.workloads.unscheduled.to_vec());
        }
        let pairs = self.stages[1..].iter().zip(nodes);
        let kept = pairs.take_while(|(stage, node)| stage.node.as_ref() == Some(node)).count();
        self.stages.split_off(1 + kept).into_iter().rev().for_each(|stage| self.undo(stage));
        for (position, &node) in nodes.iter().enumerate().skip(kept) {
            let pods = pods_of(position).into_iter().filter(|pod| needs_another_node(pod));
            self.add_stage(Some(node.clone()), pods.collect());
        }
    }

    /// Returns the pods of the simulated drain at this position that are left Pending.
    pub fn left_pending(&self, position: usize) -> Vec<Arc<Pod>> {
        let pods = self.stages.get(1 + position).into_iter().flat_map(|stage| &stage.pods);
        pods.filter(|pod| self.places.get(&address(pod)) == Some(&None)).cloned().collect()
    }

    fn add_stage(&mut self, node: Option<Text>, pods: Vec<Arc<Pod>>) {
        let index = self.index_of(node.as_ref());
        self.drained.extend(index);
        // What earlier stages have moved to this node must move again, and goes first.
        let arrivals = index.and_then(|index| self.arrivals.get(&index));
        let mut moving = arrivals.map(|(pods, _)| pods.clone()).unwrap_or_default();
        let first_own = moving.len();
        moving.extend_from_slice(&pods);
        moving[first_own..].sort_by_cached_key(|pod| Reverse(size(pod)));

        let mut stage = Stage { node, pods, earlier_next: self.next, ..Stage::default() };
        for pod in &moving {
            stage.moved.push((pod.clone(), self.places.insert(address(pod), None)));
        }
        for pod in moving {
            let Some(index) = self.find(&pod, &Needs::of(&pod), &mut stage) else { continue };
            self.places.insert(address(&pod), Some(index));
            let (pods, requested) = self.arrivals.entry(index).or_default();
            requested.add(&Amounts::requested_by(&pod), 1);
            pods.push(pod);
            self.next = index;
        }
        self.stages.push(stage);
    }

    fn undo(&mut self, stage: Stage) {
        for (pod, earlier) in stage.moved.into_iter().rev() {
            let place = self.places.remove(&address(&pod)).flatten();
            if let Some((pods, requested)) = place.and_then(|index| self.arrivals.get_mut(&index)) {
                pods.pop();
                requested.add(&Amounts::requested_by(&pod), -1);
            }
            self.places.extend(earlier.map(|place| (address(&pod), place)));
        }
        stage.exhausted.iter().for_each(|needs| _ = self.exhausted.remove(needs));
        if let Some(index) = self.index_of(stage.node.as_ref()) {
            self.drained.remove(&index);
        }
        self.next = stage.earlier_next;
    }

    /// Returns the next node that would take the pod.
    fn find(&mut self, pod: &Pod, needs: &Needs, stage: &mut Stage) -> Option<usize> {
        self.steps += 1;
        if self.exhausted.contains(needs) || self.is_possible.get(needs) == Some(&false) {
            return None;
        }
        let (nodes, amounts, suits) =
            (self.nodes.clone(), Amounts::requested_by(pod), needs.node_filter());
        let terms = self.selections.terms_of(pod, &mut self.steps);
        let terms = Vec::from_iter(terms.iter().map(|term| (term, self.domains(term, &nodes))));
        let (mut is_possible, mut has_room) = (false, false);
        for index in (self.next..nodes.len()).chain(0..self.next) {
            self.steps += 1;
            let node = &nodes[index];
            if !suits(node) {
                continue;
            }
            let free = self.free.entry(index).or_insert_with(|| {
                let pods = self.workloads.on(&node.name);
                self.steps += pods.len();
                Amounts::free_on(node, pods)
            });
            is_possible |= free.covers(&amounts, None);
            let arrived = self.arrivals.get(&index).map(|(_, requested)| requested);
            if free.covers(&amounts, arrived) && !self.drained.contains(&index) {
                if terms.iter().all(|(term, domains)| term.is_met(domains, pod, node)) {
                    return Some(index);
                }
                has_room = true;
            }
        }
        self.is_possible.insert(needs.clone(), is_possible);
        if !has_room {
            self.exhausted.insert(needs.clone());
            stage.exhausted.push(needs.clone());
        }
        None
    }

    /// Returns the topology domains that now have a pod which the term selects.
    fn domains<'a>(&mut self, term: &PodTerm, nodes: &'a [Arc<Node>]) -> HashSet<&'a str> {
        self.steps += term.selected.len();
        let now = |(pod, first): &(Arc<Pod>, _)| *self.places.get(&address(pod)).unwrap_or(first);
        let indexes = term.selected.iter().filter_map(now);
        indexes.filter_map(|index| nodes[index].labels.get(&term.topology_key)).collect()
    }

    fn index_of(&self, name: Option<&Text>) -> Option<usize> {
        name.and_then(|name| self.nodes.binary_search_by(|node| node.name.cmp(name)).ok())
    }
}

/// Identifies a pod. One in a file may have no UID.
fn address(pod: &Arc<Pod>) -> usize {
    Arc::as_ptr(pod).addr()
}

/// Whether a controller would replace the evicted pod, and could not do so on the same node.
fn needs_another_node(pod: &Pod) -> bool {
    let shape = &pod.shape;
    shape.owner.is_some()
        && !(shape.stays || shape.ignores_cordon || pod.is_finished() || pod.is_deleting())
}

fn size(pod: &Pod) -> [i128; 2] {
    let requested = Amounts::requested_by(pod);
    [requested.get("cpu"), requested.get("memory")]
}

#[cfg(test)]
mod tests {
    use super::super::PodShape;
    use super::*;

    /// Whatever has been asked before, a question has the answer that a new simulation gives.
    #[test]
    fn undoing_a_drain_leaves_no_trace() {
        let mut random = fastrand::Rng::with_seed(1);
        let cpus = |count: u32| [("cpu".to_owned(), count.to_string())].into_iter().collect();
        let node = |n| Node {
            name: format!("n{n}").into(),
            is_ready: true,
            allocatable: cpus(8),
            ..Node::default()
        };
        let nodes: List<_> = (0..6).map(node).map(Arc::new).collect();
        let mut pending = 0;
        for _ in 0..50 {
            let pods = (0..14).map(|n| {
                let owner = Some(("ReplicaSet".into(), "a".into()));
                let shape =
                    PodShape { owner, requests: cpus(random.u32(1..5)), ..Default::default() };
                let node = nodes.get(random.usize(..7)).map(|node| node.name.clone());
                Arc::new(Pod {
                    name: format!("p{n}").into(),
                    node,
                    shape: shape.into(),
                    ..Pod::default()
                })
            });
            let workloads = Arc::new(Workloads::new(Vec::from_iter(pods).iter(), [].iter()));
            let mut used = Room::new(nodes.clone(), workloads.clone());
            let mut order = Vec::from_iter(nodes.iter().map(|node| &node.name));
            for _ in 0..10 {
                let from = random.usize(..4);
                random.shuffle(&mut order[from..]);
                let drains = &order[..random.usize(1..5)];
                let ask = |room: &mut Room| {
                    room.simulate(drains, |position| workloads.on(drains[position]).to_vec());
                    Vec::from_iter(
                        (0..drains.len()).flat_map(|position| room.left_pending(position)),
                    )
                };
                let answer = ask(&mut used);
                assert_eq!(answer, ask(&mut Room::new(nodes.clone(), workloads.clone())));
                pending += answer.len();
            }
        }
        assert!(pending > 100, "the cases are too easy");
    }
}
