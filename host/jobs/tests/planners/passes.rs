//! What one pass does about cooling blocks, and about a policy that fails.

use std::cell::Cell;
use std::sync::Arc;

use nodeward_jobs::cidr::planner::{
    Blocks, COOL_DOWN, Cooling, Ledger, Limits, Plan, Range, RetryState, Verdict, View, plan,
};
use nodeward_model::node::Node;
use nodeward_model::policy::Fault;
use nodeward_model::prefix::Prefix;
use nodeward_model::text::joined;

use crate::support::{Scripted, node, with_cidrs};

fn cidr(text: &str) -> Prefix {
    text.parse().unwrap()
}

fn view(ranges: &[&str], nodes: Vec<Arc<Node>>) -> View {
    let range = |text: &&str| Range {
        name: (*text).into(),
        ..Range::from_flags(vec![Blocks { prefix: cidr(text), length: 24 }])
    };
    View {
        nodes: nodes.into_iter().collect(),
        ranges: ranges.iter().map(range).collect(),
        ..View::default()
    }
}

fn outcomes(plan: &Plan) -> String {
    joined(plan.decisions.iter().map(|decision| match &decision.verdict {
        Verdict::Assign { cidrs, .. } => format!("{} {}", decision.node.name, joined(cidrs)),
        Verdict::Wait(wait) => format!("{} {}", decision.node.name, wait.reason()),
    }))
}

#[test]
fn cooling_blocks_go_to_their_own_nodes_first_and_to_others_last() {
    let cooling = [("older", "10.0.1.0/24", 100), ("newer", "10.0.0.0/24", 200)];
    let cooling = cooling.map(|(node, text, until)| Cooling {
        node: node.into(),
        cidrs: vec![cidr(text)],
        until,
    });
    let ledger = Ledger { cooling: cooling.into(), ..Ledger::default() };
    for (why, ranges, nodes, want) in [
        ("free blocks first", &["10.0.0.0/22"][..], &["a"][..], "a 10.0.2.0/24"),
        ("even in a later choice", &["10.0.0.0/23", "10.1.0.0/24"], &["a"], "a 10.1.0.0/24"),
        ("then the longest cooled", &["10.0.0.0/23"], &["a", "b"], "a 10.0.1.0/24, b 10.0.0.0/24"),
        ("its own node", &["10.1.0.0/24", "10.0.0.0/22"], &["newer"], "newer 10.0.0.0/24"),
        (
            "ahead of the queue",
            &["10.0.1.0/24"],
            &["a", "older"],
            "older 10.0.1.0/24, a CIDRNotAvailable",
        ),
        ("but not from a range that has gone", &["10.1.0.0/24"], &["newer"], "newer 10.1.0.0/24"),
    ] {
        let view = view(ranges, nodes.iter().map(|name| node(name)).collect());
        let plan = plan(
            &view,
            &ledger,
            &RetryState::default(),
            Ok(&mut Scripted::in_order()),
            Limits::NONE,
            0,
        );
        assert_eq!(outcomes(&plan), want, "{why}");
        let is_given =
            |entry: &Cooling| plan.ledger.claims.iter().any(|claim| claim.cidrs == entry.cidrs);
        assert!(!plan.ledger.cooling.iter().any(is_given), "{why}");
    }
}

#[test]
fn cooling_ends_on_time_and_is_capped() {
    let holder = |n: u32| {
        with_cidrs(&node(&n.to_string()), &[cidr(&format!("10.{}.{}.0/24", n / 256, n % 256))])
    };
    let first = Ledger::default().settled(&[holder(0)], &[], 0);
    assert_eq!(
        first.settled(&[holder(0)], &[], COOL_DOWN - 1),
        first,
        "a second sighting renewed it"
    );
    assert_eq!(first.settled(&[], &[], COOL_DOWN), Ledger::default());

    let many = first.settled(&(1..=1500).map(holder).collect::<Vec<_>>(), &[], 1);
    assert_eq!(many.cooling.len(), 1000);
    assert!(many.cooling.iter().all(|entry| entry.until == 1 + COOL_DOWN));
}

#[test]
fn a_node_that_is_being_deleted_or_cannot_be_read_gets_nothing() {
    let deleting = Node { is_deleting: true, ..Node::clone(&node("a")) };
    let unreadable = Node { unreadable: Some("why".into()), ..Node::clone(&node("b")) };
    let view = view(&["10.0.0.0/16"], vec![deleting.into(), unreadable.into(), node("c")]);
    let plan = plan(
        &view,
        &Ledger::default(),
        &RetryState::default(),
        Ok(&mut Scripted::in_order()),
        Limits::NONE,
        0,
    );
    assert_eq!(outcomes(&plan), "c 10.0.0.0/24");
}

#[test]
fn a_failing_policy_is_asked_less_and_less_and_starves_nobody() {
    let calls = Cell::new(0);
    let mut policy = Scripted::new(|request, answer| {
        calls.set(calls.get() + 1);
        match &*request.node.name {
            "good" => answer.prefer("10.0.0.0/16", "").map(drop),
            _ => Err(Fault::OutOfFuel(1)),
        }
    });
    let mut view = view(&["10.0.0.0/16"], ["bad1", "bad2", "bad3", "good"].map(node).into());
    let (limits, mut last) = (Limits { failures: 2, ..Limits::ENFORCING }, Plan::default());
    let mut pass = |view: &View, now| {
        last = plan(view, &last.ledger, &last.retries, Ok(&mut policy), limits, now);
        (calls.replace(0), last.grants.len(), last.again_at)
    };
    assert_eq!(pass(&view, 100), (2, 0, Some(100)), "the cap ends the pass, and asks for another");
    assert_eq!(pass(&view, 100), (2, 1, Some(105)));
    assert_eq!(pass(&view, 104), (0, 1, Some(105)));
    assert_eq!(pass(&view, 105), (2, 1, Some(105)));
    assert_eq!(pass(&view, 105), (1, 1, Some(115)));

    Arc::make_mut(&mut view.nodes[0]).labels = [("new", "label")].into_iter().collect();
    assert_eq!(pass(&view, 106).0, 1, "a changed node is due at once");
}

#[test]
fn a_slow_policy_reaches_every_node_and_then_sees_what_changed_meanwhile() {
    let mut view =
        view(&["10.0.0.0/24"], vec![with_cidrs(&node("holder"), &[cidr("10.0.0.0/24")])]);
    view.nodes.extend(["a", "b", "c"].map(node));
    let asked = Cell::new(None);
    let mut policy = Scripted::new(|request, answer| {
        assert_eq!(asked.replace(Some(request.node.name.to_string())), None);
        if &*request.node.name == "a" { answer.prefer("10.0.0.0/24", "").map(drop) } else { Ok(()) }
    });
    let (limits, mut last) =
        (Limits { should_stop: &|| true, ..Limits::ENFORCING }, Plan::default());
    let mut pass = |view: &View| {
        last = plan(view, &last.ledger, &last.retries, Ok(&mut policy), limits, 7);
        (asked.take().unwrap(), last.grants.len(), last.again_at.is_some())
    };
    assert_eq!(pass(&view), ("a".into(), 0, true));
    view.nodes.remove(0);
    for want in [("b", 0, true), ("c", 0, true), ("a", 1, true), ("b", 1, true), ("c", 1, false)] {
        let (name, grants, goes_on) = pass(&view);
        assert_eq!((&*name, grants, goes_on), want);
    }
}

#[test]
fn a_node_that_comes_back_gets_all_its_families_if_any_choice_allows() {
    let mut view = view(&["10.0.0.0/16"], vec![node("a")]);
    view.ranges[0].families.push(Blocks { prefix: cidr("fd00::/48"), length: 64 });
    let left = Cooling {
        node: "a".into(),
        cidrs: vec![cidr("10.0.16.0/24"), cidr("fd00:0:0:7::/64")],
        until: 1,
    };
    let mut policy = Scripted::new(|_, answer| {
        ["10.0.0.0/20", "10.0.16.0/20"].into_iter().try_for_each(|prefix| {
            let choice = answer.prefer("10.0.0.0/16", "")?;
            answer.stay_within(choice, prefix)
        })
    });
    let ledger = Ledger { cooling: vec![left], ..Ledger::default() };
    let plan = plan(&view, &ledger, &RetryState::default(), Ok(&mut policy), Limits::NONE, 0);
    assert_eq!(outcomes(&plan), "a 10.0.16.0/24, fd00:0:0:7::/64");
}
