//! The brake on taking VFs away.

use nodeward_jobs::sriov::planner::POLICY_KIND;
use nodeward_model::brake::{Hold, Present, Reason};
use nodeward_model::text::Pairs;
use serde_json::json;

use super::fleet::{Fleet, fast};

/// Lets the agents do all that they are told, and returns the one hold.
#[track_caller]
fn held(fleet: &mut Fleet) -> Hold {
    let [only] = fleet.roll().holds.try_into().unwrap();
    only.hold
}

#[test]
fn a_resource_is_not_taken_from_every_node_whatever_the_cause() {
    for (policy, cause) in [
        (None, "is gone"),
        (Some(json!({"nodeSelector": {"sriov": "yse"}})), "no longer gives"),
        (Some(json!({"nicSelector": {"pfNames": ["eht0"]}})), "no longer gives"),
        (Some(json!({"resourceName": "fats"})), "no longer gives"),
    ] {
        let mut fleet = Fleet::of(["a", "b", "c"]);
        let before = fleet.view.states.clone();
        fleet.want(policy.map(|more| fast(2, more)));
        let hold = held(&mut fleet);
        let start = "3 nodes would lose VFs of the resource fast, since policy fast";
        assert!(hold.message.starts_with(&format!("{start} {cause}")), "{}", hold.message);
        assert_eq!(fleet.view.states, before);

        fleet.want([fast(2, json!({}))]);
        assert!(fleet.pass().holds.is_empty() && fleet.brake.engaged().is_empty());
    }
}

#[test]
fn an_approval_lets_that_change_through_and_is_then_spent() {
    let mut fleet = Fleet::of(["a", "b"]);
    fleet.want([]);
    let digest = held(&mut fleet).digest;
    fleet.view.approvals.insert(digest.clone(), "now".into());
    assert!(fleet.roll().holds.is_empty());
    assert_eq!(fleet.given(), [0, 0]);
    assert!(fleet.brake.spent().contains_key(&digest) && fleet.brake.engaged().is_empty());
}

#[test]
fn nodes_that_are_relabelled_one_by_one_are_counted_together() {
    // As `kubectl label --all` does it: not even the first is told.
    let mut fleet = Fleet::of(["a", "b", "c"]);
    for name in ["a", "b", "c"] {
        fleet.node(name).labels = Pairs::default();
        fleet.pass();
        fleet.now += 3;
        fleet.pass();
        assert_eq!(fleet.given(), [2; 3]);
    }
    assert_eq!(held(&mut fleet).nodes.len(), 3);

    let names: Vec<_> = (0..20).map(|n| format!("n{n:02}")).collect();
    let mut fleet = Fleet::of(&names);
    for name in &names[..12] {
        fleet.node(name).labels = Pairs::default();
        fleet.roll();
    }
    assert_eq!(fleet.given(), [[0; 10], [2; 10]].concat());
}

#[test]
fn resources_of_one_node_each_are_counted_together() {
    let own =
        |name| fast(2, json!({"name": name, "resourceName": name, "nodeSelector": {"name": name}}));
    let mut fleet = Fleet::of([""; 0]);
    ["a", "b"].iter().for_each(|name| fleet.join(name));
    fleet.want([own("a"), own("b")]);
    fleet.roll();
    fleet.want([]);
    assert_eq!((fleet.roll().holds.len(), fleet.given()), (2, vec![2, 2]));
}

#[test]
fn when_the_crd_went_nothing_is_taken_even_from_one_node() {
    let mut fleet = Fleet::of(["a"]);
    fleet.brake.track_kind(POLICY_KIND, &[("fast".into(), "uid".into())].into(), Some("crd"));
    fleet.brake.track_kind(POLICY_KIND, &Present::new(), None);
    fleet.want([]);
    assert_eq!((held(&mut fleet).reason, fleet.given()), (Reason::Missing, vec![2]));

    fleet.loses_state("a");
    assert_eq!((held(&mut fleet).reason, fleet.given()), (Reason::Missing, vec![2]));
}

#[test]
fn a_hold_outlives_its_evidence_and_a_node_that_joins_gets_the_resource() {
    let mut fleet = Fleet::of(["a", "b"]);
    fleet.want([]);
    held(&mut fleet);
    fleet.delete("b");
    fleet.loses_state("a");
    fleet.join("new");
    assert_eq!((held(&mut fleet).nodes.len(), fleet.given()), (2, vec![2, 2]));
}

#[test]
fn an_ordinary_day_needs_no_approval() {
    let mut fleet = Fleet::of(["a", "b", "c"]);
    fleet.want([fast(4, json!({"mtu": 1500, "name": "renamed"}))]);
    fleet.join("d");
    fleet.roll();
    fleet.delete("a");
    fleet.node("b").labels = Pairs::default();
    assert!(fleet.roll().holds.is_empty());
    assert_eq!(fleet.given(), [0, 4, 4]);
}
