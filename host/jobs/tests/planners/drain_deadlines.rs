//! What the drain planner does as time passes, which would take too long on a real cluster.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nodeward_jobs::drain::planner::Pause;
use nodeward_jobs::drain::planner::{
    self, Answer, ConfirmedEmpty, Daemon, Demand, DrainOrder, Ledger, Phase, Plan, Pod, PodShape,
    Pool, Request, Slot, SlotId, View, Wait, Withdrawals, Workloads,
};
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::list::List;
use nodeward_model::node::{Cordon, Node};
use nodeward_model::policy::{Fault, Policy};
use nodeward_model::text::Text;

/// Lets every node go, and never lets evictions begin.
struct Patient(Text);

impl Policy<DrainOrder> for Patient {
    fn name(&self) -> &Text {
        &self.0
    }

    fn decide(&mut self, request: &Arc<Request>) -> Result<Answer, Fault> {
        let mut answer = Answer::default();
        for member in request.members.iter() {
            answer.go(&member.node.name, "")?;
            answer.let_finish(&member.node.name, "", None)?;
        }
        Ok(answer)
    }
}

pub fn plan(view: &View, ledger: &Ledger, now: i64) -> Plan {
    let mut policies =
        |name: &str| Ok(Box::new(Patient(name.into())) as Box<dyn Policy<DrainOrder>>);
    planner::plan(view, ledger, &ConfirmedEmpty::new(), &mut policies, now)
}

pub fn request(token: &str) -> Demand {
    Demand { token: token.into(), node: "a".into(), ..Demand::default() }
}

/// Node `a` is asked for, and has been cordoned and in this phase since the time 0.
pub fn holder(phase: Phase) -> (View, Ledger) {
    let node = Node {
        name: "a".into(),
        is_ready: true,
        cordon: Some(Cordon::Ours),
        annotations: [("nodeward.io/drain-slot", "one")].into_iter().collect(),
        ..Node::default()
    };
    let view = View {
        nodes: List::from_iter([node.into()]),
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
    Arc::make_mut(&mut view.pools[0]).pauses = vec![Pause::Spec];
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
    assert!(plan(&view, &ledger, 600).progress["a"].is_overdue);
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
    *view.nodes = vec![node("a", true).into(), node("b", false).into()];
    let began = plan(&view, &Ledger::default(), 1000).ledger;
    let is_stalled = |now| plan(&view, &began, now).stalled.contains("a");
    assert_eq!((is_stalled(1599), is_stalled(1600)), (false, true));
}

#[test]
fn a_pod_that_may_never_be_disrupted_stalls_its_node() {
    let (mut view, _) = holder(Phase::Granted);
    view.nodes[0] = Node { name: "a".into(), is_ready: true, ..Node::default() }.into();
    let annotations = [("karpenter.sh/do-not-disrupt", "true")].into_iter().collect();
    let shape = PodShape { annotations, ..PodShape::default() }.into();
    let pod = Arc::new(Pod { node: Some("a".into()), shape, ..Pod::default() });
    view.workloads = Some(Workloads::new([&pod].into_iter(), [].iter()).into());
    let began = plan(&view, &Ledger::default(), 0);
    assert_eq!(began.again_at, Some(600));
    assert!(plan(&view, &began.ledger, 600).stalled.contains("a"));
}

/// Node `a` is drained for its agent, which has been told so.
fn drained_for_agent(is_agent_behind: bool) -> (View, Ledger, Demand) {
    let (mut view, mut ledger) = holder(Phase::Drained);
    let vf_prefix = Some("vf".into());
    let need = Demand { vf_prefix, is_answered: true, is_agent_behind, ..request("one") };
    view.demands.insert("a".into(), vec![need.clone()]);
    view.reporting_agents.insert("a".into());
    (ledger.slots[0].has_drained, ledger.slots[0].answered) = (true, vec!["one".into()]);
    let ledger = plan(&view, &ledger, 0).ledger;
    (view, ledger, need)
}

#[test]
fn an_answer_that_the_agent_never_reads_is_withdrawn_and_then_its_node_yields() {
    let (mut view, ledger, need) = drained_for_agent(true);
    assert!(plan(&view, &ledger, 599).has_met(&need));
    assert!(!plan(&view, &ledger, 600).has_met(&need));
    assert_eq!(plan(&view, &ledger, 700).ledger.slots[0].phase, Phase::Drained);
    view.demands.insert("a".into(), vec![Demand { is_answered: false, ..need }]);
    let yielded = plan(&view, &ledger, 700);
    assert_eq!((yielded.intents[0].is_release(), &yielded.waits["a"]), (true, &Wait::AgentBehind));

    // An agent that has read its answer may be at work, however silent it is afterwards.
    let (_, acknowledged, _) = drained_for_agent(false);
    let later = plan(&view, &plan(&view, &acknowledged, 1).ledger, 9000);
    assert_eq!(later.ledger.slots[0].phase, Phase::Drained);
}

#[test]
fn a_pause_withdraws_an_answer_and_its_time_is_not_held_against_the_agent() {
    let (view, ledger, need) = drained_for_agent(false);
    let mut paused = view.clone();
    Arc::make_mut(&mut paused.pools[0]).pauses = vec![Pause::Spec];
    let during = plan(&paused, &ledger, 9000);
    assert!(!during.has_met(&need) && !during.progress["a"].is_overdue);
    let after = plan(&view, &during.ledger, 9001);
    assert!(after.has_met(&need) && !after.progress["a"].is_overdue);
}

#[test]
fn a_need_that_goes_with_its_node_state_does_not_release_the_node() {
    let (mut view, ledger, _) = drained_for_agent(false);
    view.demands.clear();
    assert!(plan(&view, &ledger, 1).intents[0].is_release());
    view.reporting_agents.clear();
    let held = plan(&view, &ledger, 1);
    let reason = held.progress["a"].wait.as_ref().map(Wait::reason);
    assert_eq!((held.intents.len(), reason), (0, Some("RequestsLost")));
}

#[test]
fn a_node_that_its_agent_left_broken_keeps_its_slot_when_it_is_deleted() {
    let (mut view, healthy, _) = drained_for_agent(false);
    Arc::make_mut(&mut view.nodes[0]).is_ready = false;
    let mut broken = plan(&view, &healthy, 1).ledger;
    view.nodes.clear();
    view.demands.clear();
    assert_eq!(plan(&view, &broken, 2).progress["a"].wait, Some(Wait::NodeDeleted));
    assert!(plan(&view, &healthy, 2).ledger.slots.is_empty());
    broken.slots[0].is_abandoned = true;
    assert!(plan(&view, &broken, 2).ledger.slots.is_empty());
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

#[test]
fn a_static_pod_that_is_not_ready_keeps_its_node_cordoned_unless_no_other_node_is_up() {
    for (is_other_up, is_released) in [(true, false), (false, true)] {
        let (mut view, mut ledger) = holder(Phase::Releasing);
        view.demands.clear();
        let other = Node { name: "b".into(), uid: "b".into(), ..Node::default() };
        view.nodes.push(Node { is_ready: is_other_up, ..other }.into());
        let shape = PodShape { namespace: "system".into(), stays: true, ..PodShape::default() };
        let pod = Pod { name: "proxy".into(), node: Some("a".into()), ..Pod::default() };
        let pod = Arc::new(Pod { shape: shape.into(), ..pod });
        view.workloads = Some(Workloads::new([&pod].into_iter(), [].iter()).into());
        ledger.slots[0].has_drained = true;
        ledger.slots[0].daemons = vec![Daemon::Pod("system/proxy".into())];

        let plan = plan(&view, &ledger, 1);
        assert_eq!(plan.intents.iter().any(|intent| intent.is_release()), is_released);
        assert_eq!(plan.ledger.slots.len(), 1);
    }
}

#[test]
fn a_pod_that_comes_back_with_vfs_that_are_to_change_blocks_the_drain() {
    let (mut view, mut ledger) = holder(Phase::Evicting);
    let (vf_prefix, disruption) = (Some("vf".into()), planner::Disruption::SriovPods);
    view.demands.insert("a".into(), vec![Demand { vf_prefix, disruption, ..request("one") }]);
    let shape = PodShape {
        owner: Some(("ReplicaSet".into(), "router".into())),
        requests: [("vf/fast", "1")].into_iter().collect(),
        ignores_cordon: true,
        ..PodShape::default()
    };
    let pod = Pod { uid: "second".into(), node: Some("a".into()), ..Pod::default() };
    let pod = Arc::new(Pod { shape: shape.into(), ..pod });
    view.workloads = Some(Workloads::new([&pod].into_iter(), [].iter()).into());
    ledger.slots[0].evicted_once = Some(vec!["first".into()]);

    let plan = plan(&view, &ledger, 1);
    assert_eq!(plan.progress["a"].pods[0].1, Some(planner::Blocker::Returned));
    assert!(plan.evictions.is_empty() && plan.checks.is_empty());
}
