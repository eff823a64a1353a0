use nodeward_sdk::testing::drain_order::*;

use crate::OneOfAQuorum;

fn voter() -> FakePod {
    FakePod::new("db", "etcd").label("example.com/quorum", "etcd")
}

/// Decides for `a` and `b`, which each run a voter, and `plain`, which runs none. The third voter
/// is on a node of another pool.
fn going(third: FakeMember) -> Vec<String> {
    let voters = ["a", "b"].map(|name| FakeMember::waiting(name).pod(voter()));
    let pool = FakePool::new(voters.into_iter().chain([FakeMember::waiting("plain")]));
    load::<OneOfAQuorum>("{}").unwrap().decide(&pool.other_node(third)).unwrap().go
}

#[test]
fn one_member_of_a_whole_quorum_goes() {
    assert_eq!(going(FakeMember::idle("c").pod(voter())), ["a", "plain"]);
}

#[test]
fn none_goes_while_another_member_is_down_or_missing() {
    for third in [
        FakeMember::evicting("c").pod(voter()),
        FakeMember::idle("c").not_ready().pod(voter()),
        FakeMember::idle("c").pod(voter().not_ready()),
        FakeMember::idle("c"),
    ] {
        assert_eq!(going(third), ["plain"]);
    }
}

#[test]
fn the_node_of_the_member_that_is_down_may_go() {
    let pool = FakePool::new([
        FakeMember::waiting("a").pod(voter()),
        FakeMember::waiting("b").pod(voter().not_ready()),
        FakeMember::idle("c").pod(voter()),
    ]);
    assert_eq!(load::<OneOfAQuorum>("{}").unwrap().decide(&pool).unwrap().go, ["b"]);
}
