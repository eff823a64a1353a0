//! The rollout's index, with the whole-fleet planner as its oracle.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use nodeward_api::Mode;
use nodeward_jobs::drain::planner::{Pool, UNCONFIGURED_TAINT};
use nodeward_jobs::sriov::Summary;
use nodeward_jobs::sriov::objects::{SriovPolicyObject, StateObject};
use nodeward_jobs::sriov::planner::{POLICY_KIND, Rollout, RolloutIndex, Silences, View, rollout};
use nodeward_model::UnixTime;
use nodeward_model::brake::Brake;
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::node::{Taint, TaintEffect};
use serde_json::json;

use super::fleet::{Fleet, fast};

/// An index, and the NodeStates as an informer would give them to it.
#[derive(Default)]
struct Indexed {
    index: RolloutIndex<StateObject>,
    states: Vec<Arc<StateObject>>,
}

impl Indexed {
    /// Plans the fleet's next pass through the index, checks it against the whole-fleet planner,
    /// and carries it out. Returns how many nodes were planned.
    fn pass(&mut self, fleet: &mut Fleet, context: &str) -> usize {
        let states = fleet.view.states.values().map(|state| {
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

        let Fleet { view, ledger, brake, now } = &*fleet;
        let (mut reduced, mut next_brake) = (view.clone(), brake.clone());
        let planned = self.index.rollout(
            &mut reduced,
            &view.nodes,
            &self.states,
            ledger,
            &mut next_brake,
            *now,
        );
        let actual = describe(&reduced, &planned, &next_brake, *now);
        let mut next_brake = brake.clone();
        let expected = rollout(view, ledger, &mut next_brake, *now);
        assert_eq!(actual, describe(view, &expected, &next_brake, *now), "{context}");
        fleet.pass();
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
    let mut silences = Silences::default();
    silences.update(view, now);
    let restored = view.states.values().filter(|state| state.recent_restore(now).is_some());
    let revisions = view.states.values().map(|state| &state.desired.configuration.revision);
    vec![
        format!("{:?}", (&planned.ledger, &planned.holds, planned.again_at, brake)),
        format!("{summary:?}"),
        format!("{:?}", written.collect::<Vec<_>>()),
        format!("{silences:?} {:?}", restored.map(|state| &state.name).collect::<Vec<_>>()),
        format!("{:?}", revisions.collect::<BTreeSet<_>>()),
    ]
}

fn change_configuration(fleet: &mut Fleet, rng: &mut Rng) {
    let gold = json!({"name": "gold", "nodeSelector": {"tier": "gold"}, "priority": 1});
    match rng.u8(..8) {
        0 => fleet.want([fast(rng.u32(2..4), json!({}))]),
        1 => fleet.want([fast(2, json!({})), fast(2, gold)]),
        2 => fleet.want([]),
        3 | 4 => {
            let selector = LabelSelector::parse("tier=gold").ok();
            let gold = Pool { selector, is_paused: rng.bool(), ..Pool::named("gold") };
            fleet.view.pools = vec![Pool::named("all").into(), gold.into()];
            fleet.view.pools.truncate(rng.usize(..3));
        }
        5 => {
            fleet.view.selector =
                LabelSelector::parse(["tier!=gold", "sriov"][rng.usize(..2)]).unwrap()
        }
        6 => fleet.brake.mark_missing(POLICY_KIND, "gold".into()),
        _ => fleet.view.lost = rng.bool().then(|| "fast".into()).into_iter().collect(),
    }
}

fn change_node(fleet: &mut Fleet, name: &str, rng: &mut Rng) {
    if fleet.view.node(name).is_none() || !fleet.view.states.contains_key(name) {
        fleet.delete(name);
        return fleet.join(name);
    }
    match rng.u8(..24) {
        0 => fleet.delete(name),
        1 => fleet.view.nodes.retain(|node| *node.name != *name),
        2 => _ = fleet.view.states.remove(name),
        3 => fleet.loses_state(name),
        4 => fleet.fails(name),
        5 => fleet.asks_for_drain(name),
        6 | 7 => fleet.retry(name),
        8 => fleet.node(name).unreadable = rng.bool().then(|| "bad".into()),
        9 => fleet.state(name).report.warnings = vec!["odd".into(); rng.usize(..2)],
        10 => fleet.state(name).report.restored = jiff::Timestamp::from_second(fleet.now).ok(),
        11 => {
            let (key, effect) = (UNCONFIGURED_TAINT.into(), TaintEffect::NoSchedule);
            let taint = Taint { key, value: Default::default(), effect };
            fleet.node(name).taints = rng.bool().then_some(taint).into_iter().collect();
        }
        12 => _ = fleet.view.drains.holders.insert(name.into()),
        13..16 => fleet.node(name).is_ready = rng.u8(..3) > 0,
        16 => fleet.node(name).labels = Default::default(),
        _ => {
            let tier = if rng.bool() { "gold" } else { "tin" };
            fleet.node(name).labels = [("sriov", "yes"), ("tier", tier)].into_iter().collect();
        }
    }
}

#[test]
fn random_changes_give_the_same_writes_and_status_with_and_without_the_index() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let (mut reduced, mut whole) = (0, 0);
    for seed in 0..80 {
        let rng = &mut Rng::with_seed(seed);
        let (mut fleet, mut indexed) = (Fleet::of(names), Indexed::default());
        for step in 0..40 {
            match rng.u8(..12) {
                0 => change_configuration(&mut fleet, rng),
                1..4 => {
                    fleet.view.drains.holders.clear();
                    fleet.view.states.clone().keys().for_each(|name| fleet.applies(name));
                }
                _ => change_node(&mut fleet, names[rng.usize(..names.len())], rng),
            }
            fleet.now += [0, 1, 10, 400][rng.usize(..4)];
            let planned = indexed.pass(&mut fleet, &format!("seed {seed}, step {step}"));
            if planned < 5 { reduced += 1 } else { whole += 1 }
        }
    }
    assert!(reduced > 300 && whole > 300, "{reduced} reduced passes, {whole} larger ones");
}

#[test]
fn a_join_examines_one_node_and_plans_two() {
    let mut fleet = Fleet::of((0..100).map(|n| format!("n{n:03}")));
    let mut indexed = Indexed::default();
    fleet.pass();
    assert_eq!((indexed.pass(&mut fleet, "at rest"), indexed.index.examined()), (1, 100));

    fleet.join("joins");
    for context in ["it gets its spec", "it works on its spec"] {
        assert_eq!((indexed.pass(&mut fleet, context), indexed.index.examined()), (2, 1));
    }
    fleet.applies("joins");
    assert_eq!((indexed.pass(&mut fleet, "it is done"), indexed.index.examined()), (1, 1));
    assert_eq!((indexed.pass(&mut fleet, "at rest again"), indexed.index.examined()), (1, 0));
}
