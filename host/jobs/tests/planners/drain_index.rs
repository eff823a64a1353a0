//! The drain planner's index, with the whole-fleet planner as its oracle. Statuses, gauges and
//! writes are all made from the plan, so equal plans mean that those are equal too.

use std::sync::Arc;

use fastrand::Rng;
use nodeward_jobs::drain::planner::Pause;
use nodeward_jobs::drain::planner::{
    self, Amount, ConfirmedEmpty, Demand, DrainOrder, Ledger, Pool, PoolIndex, View,
};
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::node::{Cordon, Node, Taint, TaintEffect};
use nodeward_model::policy::Policy;

use crate::support::AllowAll;

fn healthy_node(name: &str) -> Node {
    Node { name: name.into(), uid: name.into(), is_ready: true, ..Node::default() }
}

fn random_node(name: &str, rng: &mut Rng) -> Node {
    let mut node = healthy_node(name);
    node.labels = [("tier", ["a", "b", "c"][rng.usize(..3)])].into_iter().collect();
    let taint = |key: &str| {
        [Taint { key: key.into(), value: Default::default(), effect: TaintEffect::NoSchedule }]
            .into()
    };
    match rng.u8(..30) {
        0 | 1 => node.is_ready = false,
        2 => node.cordon = Some(Cordon::Ours),
        3 => node.cordon = Some(Cordon::Theirs),
        4 => node.is_deleting = true,
        5 => node.unreadable = Some("bad".into()),
        6 => node.taints = taint("nodeward.io/drain-pending"),
        7 => node.taints = taint("nodeward.io/vfs-changing"),
        8 => node.annotations = [("nodeward.io/drain-slot", "old")].into_iter().collect(),
        _ => {}
    }
    node
}

fn random_pools(rng: &mut Rng) -> Vec<Arc<Pool>> {
    let mut pools = Vec::new();
    for name in ["p", "q", "r"].into_iter().take(rng.usize(..4)) {
        let selector = ["tier", "tier=a", "tier=b", "tier=none"][rng.usize(..4)];
        pools.push(Arc::new(Pool {
            selector: LabelSelector::parse(selector).ok(),
            selector_text: selector.into(),
            max_parallel: Amount::Percent(50),
            pauses: Vec::from_iter((rng.u8(..5) == 0).then_some(Pause::Spec)),
            taints_waiting: rng.bool(),
            ..Pool::named(name)
        }));
    }
    pools
}

#[test]
fn random_changes_give_the_same_plan_with_and_without_the_index() {
    let mut policies =
        |name: &str| Ok(Box::new(AllowAll(name.into())) as Box<dyn Policy<DrainOrder>>);
    let (mut reduced, mut whole) = (0, 0);
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let (mut index, mut ledger) = (PoolIndex::default(), Ledger::default());
        let mut view =
            View { pools: random_pools(rng), workloads: Some(Arc::default()), ..View::default() };
        for now in 0..60 {
            for _ in 0..rng.u8(..4) {
                let name = format!("n{}", rng.u8(..10));
                match rng.u8(..30) {
                    0 => view.pools = random_pools(rng),
                    1 => {
                        let demand = Demand { node: name.as_str().into(), ..Demand::default() };
                        view.demands.insert(name.into(), vec![demand]);
                    }
                    2..6 => (view.demands, ledger.slots) = Default::default(),
                    6..10 => view.nodes.retain(|node| *node.name != *name),
                    _ => {
                        view.nodes.retain(|node| *node.name != *name);
                        view.nodes.push(random_node(&name, rng).into());
                        view.nodes.sort_by_key(|node| node.name.clone());
                    }
                }
            }
            index.update(&view);
            match index.reduced_view(&view, &ledger) {
                Some(_) => reduced += 1,
                None => whole += 1,
            }
            let actual = index.plan(&view, &ledger, &ConfirmedEmpty::new(), &mut policies, now);
            let expected =
                planner::plan(&view, &ledger, &ConfirmedEmpty::new(), &mut policies, now);
            assert_eq!(format!("{actual:?}"), format!("{expected:?}"), "seed {seed}, pass {now}");
            ledger = expected.ledger;
        }
    }
    assert!(reduced > 1000 && whole > 500, "{reduced} reduced passes, {whole} whole ones");
}

#[test]
fn a_join_examines_and_plans_only_the_new_node() {
    let nodes = (0..500).map(|n| healthy_node(&format!("n{n:03}")).into()).collect();
    let mut view = View { nodes, pools: vec![Pool::named("all").into()], ..View::default() };
    let mut index = PoolIndex::default();
    assert_eq!(index.update(&view), 500);

    view.nodes.insert(0, Node { is_ready: false, ..healthy_node("joins") }.into());
    // The pool's status counts its nodes, so a join makes the informer decode the pool again.
    view.pools = vec![Pool::named("all").into()];
    assert_eq!(index.update(&view), 1);
    assert_eq!(index.reduced_view(&view, &Ledger::default()).unwrap().nodes[..], view.nodes[..1]);
}
