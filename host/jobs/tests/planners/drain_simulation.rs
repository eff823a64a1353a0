//! Drives the planner through crashes, a second controller, stale reads, late writes and demands at any moment.
//!
//! The model keeps to the controller's order of steps: plan, read the Nodes, store the ledger by
//! compare-and-swap, and only then send. Anything may happen between any two of those.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use nodeward_jobs::drain::planner::{
    self, Amount, ConfirmedEmpty, Demand, DrainOrder, Eviction, Ledger, NodeWrite, Plan, Pod,
    PodShape, Pool, View, Workloads,
};
use nodeward_model::node::{Cordon, Node, Uid};
use nodeward_model::policy::Policy;
use nodeward_model::text::Text;

use crate::support::AllowAll;

const NODES: usize = 6;

/// Its pod can never be evicted.
const BLOCKED: &str = "n0";

#[derive(Clone, Default)]
struct State {
    /// Each with its resourceVersion.
    nodes: Vec<(Arc<Node>, u64)>,
    demands: Vec<Demand>,
    /// The nodes that have a pod.
    with_pods: BTreeSet<Text>,
}

#[derive(Default)]
struct Controller {
    /// The version of the ledger that it holds.
    holds: Option<u64>,
    ledger: Ledger,
    /// How much of the history its caches of Nodes, and of the rest, have seen.
    seen: [usize; 2],
    confirmed_empty: ConfirmedEmpty,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    Planned(Plan),
    Read(Plan, Vec<Patch>),
}

struct Patch {
    node: Uid,
    version: u64,
    write: NodeWrite,
}

struct World {
    rng: Rng,
    pool: Arc<Pool>,
    limit: usize,
    history: Vec<State>,
    ledger: (Ledger, u64),
    controllers: [Controller; 2],
    in_flight: Vec<Patch>,
    /// The tokens that the ledger has said "drained" to.
    told: BTreeSet<Text>,
    /// The tokens whose answer may have become false, because someone else has changed their node.
    excused: BTreeSet<Text>,
    max_unavailable: usize,
    own_node: Text,
    now: i64,
    serial: u64,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (parallel, unavailable) = (rng.usize(1..=3), rng.usize(1..=3));
        let pool = Pool {
            max_parallel: Amount::Nodes(parallel),
            max_unavailable: Some(Amount::Nodes(unavailable)),
            eviction: Eviction {
                timeout: 40,
                settle: rng.i64(0..3),
                force: true,
                ..Eviction::default()
            },
            ..Pool::named("all")
        };
        let mut world = Self {
            rng,
            pool: pool.into(),
            limit: parallel.min(unavailable),
            history: vec![State::default()],
            ledger: Default::default(),
            controllers: Default::default(),
            in_flight: Vec::new(),
            told: BTreeSet::new(),
            excused: BTreeSet::new(),
            max_unavailable: unavailable,
            own_node: format!("n{}", seed % 8).into(),
            now: 0,
            serial: 0,
        };
        world.history[0].nodes = (0..NODES).map(|n| (world.new_node(n), 0)).collect();
        world.history[0].with_pods = (0..NODES).map(|n| format!("n{n}").into()).collect();
        world
    }

    fn unique(&mut self) -> String {
        self.serial += 1;
        self.serial.to_string()
    }

    fn new_node(&mut self, n: usize) -> Arc<Node> {
        Node {
            name: format!("n{n}").into(),
            uid: self.unique().as_str().into(),
            is_ready: true,
            ..Node::default()
        }
        .into()
    }

    fn state(&self) -> &State {
        self.history.last().unwrap()
    }

    fn change(&mut self, edit: impl FnOnce(&mut State)) {
        let mut next = self.state().clone();
        edit(&mut next);
        self.history.push(next);
    }

    fn edit_node(&mut self, n: usize, edit: impl FnOnce(&mut Node)) {
        let mut node = Node::clone(&self.state().nodes[n].0);
        edit(&mut node);
        if node != *self.state().nodes[n].0 {
            let version = self.history.len() as u64;
            self.change(|state| state.nodes[n] = (node.into(), version));
        }
    }

    fn demand(&mut self, n: usize) {
        let demand = Demand {
            token: self.unique().into(),
            node: format!("n{n}").into(),
            ..Demand::default()
        };
        self.change(|state| state.demands.push(demand));
    }

    /// Someone has undone the cordon, so what was said to the node's demands need no longer hold.
    fn excuse_demands(&mut self, n: usize) {
        let name = &self.state().nodes[n].0.name;
        let theirs = self.state().demands.iter().filter(|demand| demand.node == *name);
        self.excused.extend(theirs.map(|demand| demand.token.clone()).collect::<Vec<_>>());
    }

    fn disturb(&mut self) {
        let (n, which) = (self.rng.usize(..NODES), self.rng.usize(..2));
        match self.rng.usize(..12) {
            0..=2 => self.demand(n),
            3 | 4 => self.change(|state| {
                _ = (!state.demands.is_empty())
                    .then(|| state.demands.remove(n % state.demands.len()))
            }),
            5 => self.edit_node(n, |node| node.is_ready = false),
            6 | 7 => self.edit_node(n, |node| node.is_ready = true),
            8 => self.edit_node(n, |node| _ = node.cordon.get_or_insert(Cordon::Theirs)),
            9 => {
                self.excuse_demands(n);
                self.edit_node(n, |node| node.cordon = None);
            }
            10 if which == 0 => {
                self.excuse_demands(n);
                let node = self.new_node(n);
                self.edit_node(n, |old| *old = Node::clone(&node));
            }
            _ => self.controllers[which] = Controller::default(),
        }
    }

    fn view(&self, [nodes, rest]: [usize; 2]) -> View {
        let mut demands: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for demand in &self.history[rest].demands {
            demands.entry(demand.node.clone()).or_default().push(demand.clone());
        }
        let pod = |node: &Text| {
            Arc::new(Pod {
                node: Some(node.clone()),
                shape: PodShape::default().into(),
                ..Pod::default()
            })
        };
        let pods: Vec<_> = self.history[rest].with_pods.iter().map(pod).collect();
        View {
            nodes: self.history[nodes].nodes.iter().map(|(node, _)| node.clone()).collect(),
            pools: vec![self.pool.clone()],
            demands,
            workloads: Some(Workloads::new(pods.iter(), [].iter()).into()),
            own_node: Some(self.own_node.clone()),
            ..View::default()
        }
    }

    fn advance(&mut self, which: usize) {
        let mut it = std::mem::take(&mut self.controllers[which]);
        let latest = self.history.len() - 1;
        it.stage = match std::mem::take(&mut it.stage) {
            Stage::Idle if it.holds.is_none() => {
                self.ledger.1 += 1;
                let ledger =
                    Ledger { term: self.unique().into(), serial: 0, ..self.ledger.0.clone() };
                it = Controller {
                    holds: Some(self.ledger.1),
                    ledger,
                    seen: [latest; 2],
                    ..Controller::default()
                };
                Stage::Idle
            }
            Stage::Idle => {
                it.seen = it.seen.map(|seen| self.rng.usize(seen..=latest));
                let mut policies =
                    |name: &str| Ok(Box::new(AllowAll(name.into())) as Box<dyn Policy<DrainOrder>>);
                let view = self.view(it.seen);
                let plan =
                    planner::plan(&view, &it.ledger, &it.confirmed_empty, &mut policies, self.now);
                let is_down = |node: &Node| !node.is_ready || node.cordon.is_some();
                let taken = plan
                    .intents
                    .iter()
                    .filter(|intent| !intent.is_release() && !is_down(intent.node()))
                    .count();
                let down = view.nodes.iter().filter(|node| is_down(node)).count();
                assert!(taken == 0 || taken + down <= self.max_unavailable, "budget: {plan:#?}");
                Stage::Planned(plan)
            }
            Stage::Planned(plan) => {
                let patches = plan.intents.iter().filter_map(|intent| {
                    let (live, version) = self
                        .state()
                        .nodes
                        .iter()
                        .find(|(node, _)| node.name == intent.node().name)?;
                    Some(Patch {
                        node: live.uid.clone(),
                        version: *version,
                        write: intent.write(live, self.now)?,
                    })
                });
                let patches = patches.collect();
                Stage::Read(plan, patches)
            }
            Stage::Read(plan, patches) => {
                self.commit(&mut it, plan, patches);
                Stage::Idle
            }
        };
        self.controllers[which] = it;
    }

    fn commit(&mut self, it: &mut Controller, plan: Plan, patches: Vec<Patch>) {
        if plan.ledger != it.ledger || !patches.is_empty() {
            if it.holds.take() != Some(self.ledger.1) {
                return;
            }
            self.ledger = (plan.ledger.clone(), self.ledger.1 + 1);
            (it.holds, it.ledger) = (Some(self.ledger.1), plan.ledger.clone());
            self.told.extend(plan.ledger.slots.iter().flat_map(|slot| slot.answered.clone()));
        }
        self.in_flight.extend(patches);
        for node in plan
            .evictions
            .iter()
            .filter_map(|(pod, _)| pod.node.clone())
            .filter(|node| &**node != BLOCKED)
        {
            self.change(|state| _ = state.with_pods.remove(&node));
        }
        for check in plan.checks {
            let State { nodes, with_pods, .. } = self.state();
            if nodes.iter().any(|(node, _)| check.is_cordoned(node))
                && !with_pods.contains(&check.node)
            {
                it.confirmed_empty.insert(check.slot, check.tokens);
            }
        }
    }

    fn deliver(&mut self) {
        let Patch { node, version, write } =
            self.in_flight.swap_remove(self.rng.usize(..self.in_flight.len()));
        let Some(n) =
            self.state().nodes.iter().position(|(live, at)| live.uid == node && *at == version)
        else {
            return;
        };
        self.edit_node(n, |node| {
            assert!(
                write.unschedulable.is_none() || node.cordon != Some(Cordon::Theirs),
                "owned: {node:?}"
            );
            node.cordon =
                write.unschedulable.map_or(node.cordon, |is_on| is_on.then_some(Cordon::Ours));
            let kept =
                node.annotations.iter().filter(|(key, _)| !write.annotations.contains_key(key));
            let set =
                write.annotations.iter().filter_map(|(key, value)| Some((*key, value.as_deref()?)));
            node.annotations = kept.chain(set).collect();
        });
    }

    fn check(&self) {
        let nodes = || self.state().nodes.iter().map(|(node, _)| node);
        let ours: Vec<_> = nodes().filter(|node| node.cordon == Some(Cordon::Ours)).collect();
        assert!(ours.len() <= self.limit, "budget: {ours:#?}");
        assert!(
            ours.iter().all(|node| self.ledger.0.slot(&node.uid).is_some()),
            "a cordon has no slot: {ours:#?}"
        );
        for demand in self.state().demands.iter().filter(|demand| {
            self.told.contains(&demand.token) && !self.excused.contains(&demand.token)
        }) {
            let is_out = nodes().any(|node| node.name == demand.node && node.cordon.is_some());
            assert!(
                is_out && !self.state().with_pods.contains(&demand.node),
                "{demand:?} was told that its node is drained"
            );
        }
    }

    fn step(&mut self, has_faults: bool) {
        match self.rng.usize(..20) {
            0 if has_faults => self.disturb(),
            1 => self.now += 1,
            2..=4 if !self.in_flight.is_empty() && (!has_faults || self.rng.bool()) => {
                self.deliver()
            }
            5 if has_faults => self.advance(1),
            _ => self.advance(0),
        }
        self.check();
    }
}

#[test]
fn the_budget_holds_at_every_step_and_in_the_end_every_node_that_can_drain_has() {
    let seeds = std::env::var("NODEWARD_SEEDS").map_or(60, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..2000).for_each(|_| world.step(true));

        // A controller that has nothing to write does not learn that it has lost the ledger.
        world.controllers = Default::default();
        world.change(|state| state.demands.clear());
        for n in 0..NODES {
            world.edit_node(n, |node| {
                (node.is_ready, node.cordon) =
                    (true, node.cordon.filter(|whose| *whose == Cordon::Ours))
            });
            world.demand(n);
        }
        let run_until = |world: &mut World, what: &str, is_done: fn(&World) -> bool| {
            let found = (0..50_000).any(|_| {
                world.step(false);
                if let Some(done) = world
                    .state()
                    .demands
                    .iter()
                    .position(|demand| world.told.contains(&demand.token))
                {
                    world.change(|state| _ = state.demands.remove(done));
                }
                is_done(world)
            });
            assert!(found, "live: never {what}: {:#?}", world.ledger);
        };
        run_until(&mut world, "all drained", |world| {
            world.state().demands.iter().all(|demand| &*demand.node == BLOCKED)
        });
        world.change(|state| state.demands.clear());
        run_until(&mut world, "all given back", |world| {
            world.ledger.0.slots.is_empty() && world.in_flight.is_empty()
        });
        assert!(world.state().nodes.iter().all(|(node, _)| node.cordon.is_none()));
    }
}
