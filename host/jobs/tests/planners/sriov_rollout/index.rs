//! The rollout's index, with the whole-fleet planner as its oracle.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use nodeward_api::Mode;
use nodeward_jobs::drain::planner::Pause;
use nodeward_jobs::drain::planner::{Pool, UNCONFIGURED_TAINT};
use nodeward_jobs::sriov::Summary;
use nodeward_jobs::sriov::objects::{SriovPolicyObject, StateObject};
use nodeward_jobs::sriov::planner::{
    POLICY_KIND, Rollout, RolloutIndex, SilentAgents, View, rollout,
};
use nodeward_model::UnixTime;
use nodeward_model::brake::Brake;
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::list::List;
use nodeward_model::node::{Taint, TaintEffect};
use serde_json::json;

use super::cluster::{Cluster, fast};

/// An index, and the NodeStates as an informer would give them to it.
#[derive(Default)]
struct Indexed {
    index: RolloutIndex<StateObject>,
    states: List<StateObject>,
}

impl Indexed {
    /// Plans the fleet's next pass through the index, checks it against the whole-fleet planner,
    /// and carries it out. Returns how many nodes were planned.
    fn pass(&mut self, cluster: &mut Cluster, context: &str) -> usize {
        let states = cluster.view.states.values().map(|state| {
            match self.states.iter().find(|known| Arc::ptr_eq(&known.state, state)) {
                Some(known) => known.clone(),
                None => Arc::new(StateObject {
                    uid: Default::default(),
                    generation: 0,
                    resource_version: String::new(),
                    state: state.clone(),
                }),
            }
        });
        self.states = states.collect();

        let Cluster { view, ledger, brake, now } = &*cluster;
        let (mut reduced, mut next_brake) = (view.clone(), brake.clone());
        let planned = self.index.rollout(
            &mut reduced,
            &view.nodes.iter().cloned().collect(),
            &self.states,
            ledger,
            &mut next_brake,
            *now,
        );
        let actual = describe(&reduced, &planned, &next_brake, *now);
        let mut next_brake = brake.clone();
        let expected = rollout(view, ledger, &mut next_brake, *now);
        assert_eq!(actual, describe(view, &expected, &next_brake, *now), "{context}");
        cluster.pass();
        planned.nodes.len()
    }
}

/// All that the job stores, writes and reports after a pass.
fn describe(view: &View, planned: &Rollout, brake: &Brake, now: UnixTime) -> Vec<String> {
    let policies = view.target.policies.iter().map(|policy| {
        let (namespace, uid) = Default::default();
        let name = policy.name.clone();
        Arc::new(SriovPolicyObject { namespace, name, uid, policy: Ok(policy.clone()) })
    });
    let policies: Vec<_> = policies.collect();
    let summary = Summary::new(Mode::Enforce, false, policies.iter(), view, planned);
    let written = planned.nodes.iter().filter(|it| it.desired.is_some() || it.loses_taint);
    let mut silent_agents = SilentAgents::default();
    silent_agents.update(view, now);
    let restored = view.states.values().filter(|state| state.recent_restore(now).is_some());
    let revisions = view.states.values().map(|state| &state.desired.configuration.revision);
    vec![
        format!("{:?}", (&planned.ledger, &planned.holds, planned.again_at, brake)),
        format!("{summary:?}"),
        format!("{:?}", written.collect::<Vec<_>>()),
        format!("{silent_agents:?} {:?}", restored.map(|state| &state.name).collect::<Vec<_>>()),
        format!("{:?}", revisions.collect::<BTreeSet<_>>()),
    ]
}

fn change_configuration(cluster: &mut Cluster, rng: &mut Rng) {
    let gold = json!({"name": "gold", "nodeSelector": {"tier": "gold"}, "priority": 1});
    match rng.u8(..8) {
        0 => cluster.want([fast(rng.u32(2..4), json!({}))]),
        1 => cluster.want([fast(2, json!({})), fast(2, gold)]),
        2 => cluster.want([]),
        3 | 4 => {
            let selector = LabelSelector::parse("tier=gold").ok();
            let gold = Pool {
                selector,
                pauses: Vec::from_iter(rng.bool().then_some(Pause::Spec)),
                ..Pool::named("gold")
            };
            cluster.view.pools = vec![Pool::named("all").into(), gold.into()];
            cluster.view.pools.truncate(rng.usize(..3));
        }
        5 => {
            cluster.view.selector =
                LabelSelector::parse(["tier!=gold", "sriov"][rng.usize(..2)]).unwrap()
        }
        6 => cluster.brake.mark_missing(POLICY_KIND, "gold".into()),
        _ => cluster.view.lost = rng.bool().then(|| "fast".into()).into_iter().collect(),
    }
}

fn change_node(cluster: &mut Cluster, name: &str, rng: &mut Rng) {
    if cluster.view.node(name).is_none() || !cluster.view.states.contains_key(name) {
        cluster.delete(name);
        return cluster.join(name);
    }
    match rng.u8(..24) {
        0 => cluster.delete(name),
        1 => cluster.view.nodes.retain(|node| *node.name != *name),
        2 => _ = cluster.view.states.remove(name),
        3 => cluster.loses_state(name),
        4 => cluster.fails(name),
        5 => cluster.asks_for_drain(name),
        6 | 7 => cluster.retry(name),
        8 => cluster.node(name).unreadable = rng.bool().then(|| "bad".into()),
        9 => cluster.state(name).report.warnings = vec!["odd".into(); rng.usize(..2)],
        10 => cluster.state(name).report.restored = jiff::Timestamp::from_second(cluster.now).ok(),
        11 => {
            let (key, effect) = (UNCONFIGURED_TAINT.into(), TaintEffect::NoSchedule);
            let taint = Taint { key, value: Default::default(), effect };
            cluster.node(name).taints = rng.bool().then_some(taint).into_iter().collect();
        }
        12 => _ = cluster.view.drains.holders.insert(name.into()),
        13..16 => cluster.node(name).is_ready = rng.u8(..3) > 0,
        16 => cluster.node(name).labels = Default::default(),
        _ => {
            let tier = if rng.bool() { "gold" } else { "tin" };
            cluster.node(name).labels = [("sriov", "yes"), ("tier", tier)].into_iter().collect();
        }
    }
}

#[test]
fn random_changes_give_the_same_writes_and_status_with_and_without_the_index() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let (mut reduced, mut whole) = (0, 0);
    for seed in 0..80 {
        let rng = &mut Rng::with_seed(seed);
        let (mut cluster, mut indexed) = (Cluster::of(names), Indexed::default());
        for step in 0..40 {
            match rng.u8(..12) {
                0 => change_configuration(&mut cluster, rng),
                1..4 => {
                    cluster.view.drains.holders.clear();
                    cluster.view.states.clone().keys().for_each(|name| cluster.applies(name));
                }
                _ => change_node(&mut cluster, names[rng.usize(..names.len())], rng),
            }
            cluster.now += [0, 1, 10, 400][rng.usize(..4)];
            let planned = indexed.pass(&mut cluster, &format!("seed {seed}, step {step}"));
            if planned < 5 { reduced += 1 } else { whole += 1 }
        }
    }
    assert!(reduced > 300 && whole > 300, "{reduced} reduced passes, {whole} larger ones");
}

#[test]
fn a_join_examines_one_node_and_plans_two() {
    let mut cluster = Cluster::of((0..100).map(|n| format!("n{n:03}")));
    let mut indexed = Indexed::default();
    cluster.pass();
    assert_eq!((indexed.pass(&mut cluster, "at rest"), indexed.index.examined()), (1, 100));

    cluster.join("joins");
    for context in ["it gets its spec", "it works on its spec"] {
        assert_eq!((indexed.pass(&mut cluster, context), indexed.index.examined()), (2, 1));
    }
    cluster.applies("joins");
    assert_eq!((indexed.pass(&mut cluster, "it is done"), indexed.index.examined()), (1, 1));
    assert_eq!((indexed.pass(&mut cluster, "at rest again"), indexed.index.examined()), (1, 0));
}
