//! Whose turn it is on a node that several demands want to themselves.

use std::sync::Arc;

use nodeward_jobs::drain::planner::{
    Activity, Amount, AwaitedPods, Demand, Ledger, Pause, Phase, Plan, PodRules, Pool, PoolIndex,
    Tool, View,
};
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::node::Node;

use crate::drain_deadlines::{holder, plan, request};

fn exclusive(token: &str) -> Demand {
    Demand { is_exclusive: true, ..request(token) }
}

fn of_daemon() -> Demand {
    Demand { tool: Some(Tool::SriovOperator), ..exclusive("daemon") }
}

/// Node `a` has been drained for the demand with this token.
fn drained_for(token: &str) -> (View, Ledger) {
    let (view, mut ledger) = holder(Phase::Drained);
    let slot = &mut ledger.slots[0];
    (slot.has_drained, slot.answered) = (true, vec![token.into()]);
    (view, ledger)
}

/// Plans for these demands on `a`, and also returns the tokens of those that are served.
fn pass(view: &View, ledger: &Ledger, demands: &[Demand], now: i64) -> (Plan, Vec<String>) {
    let (mut view, mut ledger, mut index) = (view.clone(), ledger.clone(), PoolIndex::default());
    view.demands.insert("a".into(), demands.to_vec());
    index.update(&view);
    view.prepare(&mut ledger, &index, now);
    let served = view.demands_on("a").iter().map(|it| it.token.to_string()).collect();
    (plan(&view, &ledger, now), served)
}

#[test]
fn a_demand_that_asks_again_under_its_old_token_waits_for_its_turn() {
    let (view, ledger) = drained_for("daemon");
    let next = Demand { has_turn: true, ..exclusive("next") };
    let (handed_over, _) = pass(&view, &ledger, std::slice::from_ref(&next), 1);
    let (again, served) = pass(&view, &handed_over.ledger, &[next, of_daemon()], 2);
    assert_eq!((served, again.ledger.slots[0].answered.len()), (vec!["next".into()], 0));
}

#[test]
fn the_node_does_not_pass_on_from_requests_or_runs_that_were_lost() {
    let waiting = [Demand { tool: Some(Tool::Medik8s), ..exclusive("next") }];
    let (mut view, mut ledger) = drained_for("lost");
    (ledger.slots[0].origin.requested_at, view.requests_since) = (Some(0), i64::MAX);
    assert_eq!(pass(&view, &ledger, &waiting, 1).1, [""; 0]);
    view.requests_since = 0;
    assert_eq!(pass(&view, &ledger, &waiting, 1).1, ["next"]);
    (ledger.slots[0].origin.has_run, view.are_runs_lost) = (true, true);
    assert_eq!(pass(&view, &ledger, &waiting, 1).1, [""; 0]);
}

#[test]
fn the_sriov_daemon_is_served_while_a_run_waits_for_the_node_to_be_fit() {
    let (view, mut ledger) = drained_for("run");
    let run = |activity| Demand { activity: Some(activity), ..request("run") };
    let recovering = [run(Activity::Recovering), of_daemon()];
    assert_eq!(pass(&view, &ledger, &recovering, 1).1, ["run"]);
    ledger.slots[0].was_unfit = true;
    assert_eq!(pass(&view, &ledger, &[run(Activity::Working), of_daemon()], 1).1, ["run"]);
    let (together, served) = pass(&view, &ledger, &recovering, 1);
    assert_eq!(served, ["run", "daemon"]);
    assert_eq!(together.ledger.slots[0].fit_for, None, "the run must wait for the daemon");
}

#[test]
fn a_later_turn_that_cannot_drain_yields_and_lets_another_demand_go_first() {
    let (view, ledger) = drained_for("done");
    let both = [exclusive("blocked"), Demand { since: 1, ..exclusive("other") }];
    let (begun, served) = pass(&view, &ledger, &both, 0);
    assert_eq!(served, ["blocked"]);
    let (late, _) = pass(&view, &begun.ledger, &both, 3601);
    assert_eq!(late.ledger.slots[0].phase, Phase::Yielding);
    assert_eq!(pass(&view, &late.ledger, &both, 3602).1, ["other"]);

    let (begun, _) = pass(&view, &ledger, &[of_daemon()], 0);
    let (late, _) = pass(&view, &begun.ledger, &[of_daemon()], 3601);
    assert_eq!(late.ledger.slots[0].phase, Phase::Cordoned, "the daemon keeps its place");
}

#[test]
fn a_high_priority_does_not_hide_an_urgent_request() {
    let (view, _) = holder(Phase::Granted);
    let both = [
        Demand { priority: 9, ..exclusive("high") },
        Demand { is_urgent: true, ..exclusive("urgent") },
    ];
    assert_eq!(pass(&view, &Ledger::default(), &both, 0).1, ["urgent"]);
}

#[test]
fn a_short_pause_does_not_end_a_long_wait_for_pods() {
    let (mut view, ledger) = holder(Phase::Cordoned);
    view.workloads = None;
    let wait_for = Some(AwaitedPods { selector: LabelSelector::default(), timeout: None });
    let waiting =
        [Demand { pods: PodRules { wait_for, ..PodRules::default() }.into(), ..request("one") }];
    let (begun, _) = pass(&view, &ledger, &waiting, 0);
    Arc::make_mut(&mut view.pools[0]).pauses = vec![Pause::Spec];
    let (paused, _) = pass(&view, &begun.ledger, &waiting, 86_400);
    assert_eq!((paused.ledger.slots[0].phase, paused.again_at), (Phase::Cordoned, Some(87_001)));
}

#[test]
fn a_node_that_is_down_gets_the_slot_that_the_clusters_limit_denies_to_a_healthy_one() {
    let node = |name: &str, is_ready| {
        Arc::new(Node { name: name.into(), uid: name.into(), is_ready, ..Node::default() })
    };
    let view = View {
        nodes: [node("a", true), node("b", false)].into_iter().collect(),
        pools: vec![Pool { max_unavailable: Some(Amount::Nodes(2)), ..Pool::named("all") }.into()],
        cluster_limit: Pool::of_cluster(None, Some(Amount::Nodes(1))),
        demands: [("b".into(), vec![Demand { node: "b".into(), since: 1, ..request("down") }])]
            .into(),
        workloads: Some(Arc::default()),
        ..View::default()
    };
    let (plan, _) = pass(&view, &Ledger::default(), &[request("healthy")], 2);
    assert_eq!((&*plan.ledger.slots[0].node, plan.waits["a"].reason()), ("b", "ClusterLimit"));
}
