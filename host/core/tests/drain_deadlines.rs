//! What the drain planner does as time passes, which would take too long on a real cluster.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nodeward_core::drain::{
    self, Answer, Daemon, Demand, DrainOrder, Emptied, Ledger, Phase, Plan, Pod, PodShape, Pool,
    Request, Slot, SlotId, View, Wait, Withdrawals, Workloads,
};
use nodeward_core::label_selector::LabelSelector;
use nodeward_core::node::{Cordon, Node};
use nodeward_core::policy::{Fault, Policy};
use nodeward_core::text::Text;

/// Lets every node go, and never lets evictions begin.
struct Patient(Text);

impl Policy<DrainOrder> for Patient {
    fn name(&self) -> &Text {
        &self.0
    }

    fn decide(&mut self, request: &Arc<Request>) -> Result<Answer, Fault> {
        let mut answer = Answer::default();
        for member in &request.members {
            answer.go(&member.node.name, "")?;
            answer.let_finish(&member.node.name, "", None)?;
        }
        Ok(answer)
    }
}

fn plan(view: &View, ledger: &Ledger, now: i64) -> Plan {
    let mut policies =
        |name: &str| Ok(Box::new(Patient(name.into())) as Box<dyn Policy<DrainOrder>>);
    drain::plan(view, ledger, &Emptied::new(), &mut policies, now)
}

fn request(token: &str) -> Demand {
    Demand { token: token.into(), node: "a".into(), ..Demand::default() }
}

/// Node `a` is asked for, and has been cordoned and in this phase since the time 0.
fn holder(phase: Phase) -> (View, Ledger) {
    let node = Node {
        name: "a".into(),
        is_ready: true,
        cordon: Some(Cordon::Ours),
        annotations: [("nodeward.io/drain-slot", "one")].into_iter().collect(),
        ..Node::default()
    };
    let view = View {
        nodes: vec![node.into()],
        pools: vec![Pool::named("all").into()],
        demands: [("a".into(), vec![request("one")])].into(),
        workloads: Some(Arc::default()),
        ..View::default()
    };
    let id = SlotId("one".into());
    let slot = Slot { id, node: "a".into(), pool: "all".into(), phase, ..Slot::default() };
    (view, Ledger { slots: vec![slot], ..Ledger::default() })
}

#[test]
fn a_policy_may_let_pods_finish_for_an_hour() {
    let (view, ledger) = holder(Phase::Cordoned);
    let waiting = plan(&view, &ledger, 3600);
    assert_eq!((waiting.ledger.slots[0].phase, waiting.again_at), (Phase::Cordoned, Some(3601)));
    let Ledger { slots, backoffs, .. } = plan(&view, &ledger, 3601).ledger;
    assert_eq!((slots[0].phase, backoffs.len()), (Phase::Yielding, 1));
}

#[test]
fn a_node_that_a_pause_catches_half_drained_yields_at_the_timeout_with_no_back_off() {
    let (mut view, ledger) = holder(Phase::Evicting);
    Arc::make_mut(&mut view.pools[0]).is_paused = true;
    assert!(plan(&view, &ledger, 600).checks.is_empty());
    let Ledger { slots, backoffs, .. } = plan(&view, &ledger, 601).ledger;
    assert_eq!((slots[0].phase, backoffs.len()), (Phase::Yielding, 0));
}

#[test]
fn a_node_whose_cordon_keeps_being_lifted_yields() {
    let (mut view, mut ledger) = holder(Phase::Evicting);
    Arc::make_mut(&mut view.nodes[0]).cordon = None;
    ledger.slots[0].since = 599;
    assert_eq!(plan(&view, &ledger, 600).ledger.slots[0].phase, Phase::Granted);
    let yielded = plan(&view, &ledger, 601).ledger;
    assert_eq!(yielded.backoffs[0].attempts[0].reason, "someone lifted its cordon");
}

#[test]
fn a_node_that_dies_while_draining_for_its_agent_gives_up_its_slot() {
    let (mut view, ledger) = holder(Phase::Evicting);
    view.demands
        .insert("a".into(), vec![Demand { vf_prefix: Some("vf".into()), ..request("one") }]);
    Arc::make_mut(&mut view.nodes[0]).is_ready = false;
    let plan = plan(&view, &ledger, 1);
    assert_eq!(
        (plan.ledger.slots[0].phase, &plan.waits["a"]),
        (Phase::Yielding, &Wait::AgentSilent)
    );
}

#[test]
fn a_dead_nodes_pod_is_waited_for_until_its_deletion_is_a_minute_overdue() {
    let (mut view, ledger) = holder(Phase::Evicting);
    let shape = PodShape::default().into();
    let pod = Pod { node: Some("a".into()), deletion_due: Some(30), shape, ..Pod::default() };
    view.workloads = Some(Workloads::new([&Arc::new(pod.clone())].into_iter(), [].iter()).into());
    Arc::make_mut(&mut view.nodes[0]).is_ready = false;
    let waiting = plan(&view, &ledger, 89);
    assert_eq!((waiting.checks.len(), waiting.again_at), (0, Some(90)));
    let done = plan(&view, &ledger, 90);
    assert!(done.checks[0].is_empty(&[pod]) && done.evictions.is_empty());
}

#[test]
fn a_deleted_daemon_set_holds_a_node_only_briefly() {
    let (mut view, mut ledger) = holder(Phase::Releasing);
    view.demands.clear();
    ledger.slots[0].has_drained = true;
    ledger.slots[0].daemons = vec![Daemon::Set("kube-system/cni".into())];
    let waiting = plan(&view, &ledger, 100);
    assert_eq!((waiting.intents.len(), waiting.again_at), (0, Some(130)));
    assert!(plan(&view, &waiting.ledger, 130).intents[0].is_release());
}

#[test]
fn a_node_that_breaks_while_it_settles_keeps_its_slot_and_is_reported() {
    let (mut view, ledger) = holder(Phase::Settling);
    view.demands.clear();
    view.nodes[0] = Node { name: "a".into(), ..Node::default() }.into();
    assert!(plan(&view, &ledger, 600).holdings["a"].is_overdue);
}

#[test]
fn a_pool_that_stays_deleted_keeps_later_requests_waiting_only_briefly() {
    let (mut view, _) = holder(Phase::Granted);
    let labels = [("role", "db")].into_iter().collect();
    view.nodes[0] = Node { name: "a".into(), is_ready: true, labels, ..Node::default() }.into();
    let selector = LabelSelector::parse("role=db").ok();
    let strict = Pool { selector, selector_text: "role=db".into(), ..Pool::named("strict") };
    let pools = vec![view.pools[0].clone(), strict.into()];
    let before = View { pools, demands: Default::default(), ..view.clone() };
    let waiting = plan(&view, &plan(&before, &Ledger::default(), 0).ledger, 100);
    assert_eq!(waiting.waits["a"], Wait::PoolMissing { pool: "strict".into(), until: 130 });
    assert_eq!(&*plan(&view, &waiting.ledger, 130).ledger.slots[0].pool, "all");
}

#[test]
fn a_pool_that_only_nodes_down_have_stopped_is_stalled_after_its_timeout() {
    let (mut view, _) = holder(Phase::Granted);
    let node = |name: &str, is_ready| Node {
        name: name.into(),
        uid: name.into(),
        is_ready,
        ..Node::default()
    };
    view.nodes = vec![node("a", true).into(), node("b", false).into()];
    let stalled = |now| plan(&view, &Ledger::default(), now).pools.remove(0).stalled;
    assert_eq!((stalled(599), stalled(600)), (None, Some("a".into())));
}

#[test]
fn deletions_hold_back_only_the_requests_that_stood_before_them() {
    let (mut view, mut ledger) = holder(Phase::Drained);
    ledger.slots[0].answered = vec!["done".into()];
    let (mut withdrawals, start) = (Withdrawals::default(), Instant::now());
    let mut held_at = |seconds, standing: &[&str]| -> HashSet<Text> {
        view.demands.insert("a".into(), standing.iter().copied().map(request).collect());
        withdrawals.observe(&view, &ledger, start + Duration::from_secs(seconds))
    };
    assert!(held_at(0, &["done", "x", "y"]).is_empty());
    assert!(held_at(1, &["x", "y"]).contains("x"));
    assert!(held_at(3, &["x", "y"]).is_empty(), "a hand-over is quick");

    assert!(held_at(10, &["x"]).contains("x"));
    let held = held_at(12, &["x", "new"]);
    assert!(held.contains("x") && !held.contains("new"));
    assert!(held_at(14, &["x"]).contains("x"));
    assert!(held_at(15, &["x"]).is_empty(), "a request that came and went prolongs nothing");
}
