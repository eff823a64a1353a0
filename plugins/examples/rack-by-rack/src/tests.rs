use nodeward_sdk::testing::drain_order::*;

use crate::RackByRack;

/// Node `a1` is in rack `a`.
fn node(name: &str) -> FakeNode {
    FakeNode::new(name).label("rack", &name[..1])
}

/// Decides for `a1`, `a2` and `b1`, which wait, and these others.
fn decide(others: impl IntoIterator<Item = FakeMember>) -> Decision {
    let waiting = ["a1", "a2", "b1"].map(|name| FakeMember::waiting(node(name)));
    let policy = load::<RackByRack>(r#"{"rackLabel": "rack"}"#).unwrap();
    policy.decide(&FakePool::new(waiting.into_iter().chain(others))).unwrap()
}

#[test]
fn the_rack_that_has_waited_longest_goes_whole() {
    let decision = decide([]);
    assert_eq!(decision.go, ["a1", "a2"]);
    assert_eq!(decision.reasons["b1"], "rack a goes first");
}

#[test]
fn a_rack_that_was_begun_is_finished() {
    assert_eq!(decide([FakeMember::drained(node("b2"))]).go, ["b1"]);
    assert_eq!(decide([FakeMember::idle(node("b2")).last_released(10.0)]).go, ["b1"]);
}

#[test]
fn the_next_rack_starts_once_the_last_node_is_back() {
    assert!(decide([FakeMember::drained(node("c1"))]).go.is_empty());
    assert_eq!(decide([FakeMember::idle(node("c1")).last_released(10.0)]).go, ["a1", "a2"]);
}

#[test]
fn with_two_racks_out_only_a_node_that_is_down_goes() {
    let down = [FakeMember::idle(node("a3")), FakeMember::waiting(node("b2"))];
    let decision = decide(down.map(FakeMember::not_ready));
    assert_eq!(decision.go, ["b2"]);
    assert_eq!(decision.reasons["b1"], "rack a has a node out");
}

#[test]
fn nodes_without_the_label_are_one_rack() {
    let decision = decide([FakeMember::drained("x"), FakeMember::waiting("y")]);
    assert_eq!(decision.go, ["y"]);
    assert_eq!(decision.reasons["a1"], "rack (none) goes first");
}
