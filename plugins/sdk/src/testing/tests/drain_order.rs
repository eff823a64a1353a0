use crate::drain_order::{Answer, Member, Policy, Request};
use crate::testing::drain_order::*;

super::define_decide!(FakePool);

fn names(members: Vec<Member>) -> Vec<String> {
    members.iter().map(Member::name).collect()
}

fn pool() -> FakePool {
    FakePool::new([
        FakeMember::idle("f"),
        FakeMember::drained("e"),
        FakeMember::evicting("d"),
        FakeMember::waiting("c").not_ready(),
        FakeMember::waiting("b"),
        FakeMember::waiting("a").demand(FakeDemand::new("firmware").since(50.0)),
    ])
}

#[test]
fn members_are_listed_as_the_host_lists_them() {
    let request = Request(pool());
    assert_eq!(names(request.members()), ["a", "b", "c", "d", "e", "f"]);
    assert_eq!(names(request.waiting()), ["b", "c", "a"]);
    assert_eq!(names(request.evicting()), ["d"]);
    assert_eq!(names(request.unavailable()), ["c", "d", "e"]);
    let demands: Vec<_> = request.members().iter().map(|member| member.demands().len()).collect();
    assert_eq!(demands, [1, 1, 1, 1, 1, 0]);
}

#[test]
fn both_limits_bound_the_free_slots() {
    assert_eq!(Request(pool()).free_slots(), 0);
    assert_eq!(Request(pool().max_parallel(4)).free_slots(), 1);
    assert_eq!(Request(pool().max_parallel(4).max_unavailable(9)).free_slots(), 2);
}

#[test]
fn pods_are_blocked_as_the_eviction_api_would_block_them() {
    let counts = |pods: &[FakePod]| {
        let member = pods.iter().cloned().fold(FakeMember::waiting("a"), FakeMember::pod);
        let member = Request(FakePool::new([member])).members().remove(0);
        (member.pod_count(), member.blocked_pod_count())
    };
    let pod = |name| FakePod::new("shop", name);
    let spare = |name| FakeBudget::new(name, 3).desired_healthy(2);
    assert_eq!(counts(&[pod("a"), pod("b").owner("DaemonSet", "logs")]), (1, 0));
    assert_eq!(counts(&[pod("a").no_owner(), pod("b").no_owner().phase("Failed")]), (2, 1));
    assert_eq!(counts(&[pod("a").budget(spare("web")), pod("b").budget(spare("web"))]), (2, 1));
    assert_eq!(counts(&[pod("a").budget(spare("web")).budget(spare("all"))]), (1, 1));
    assert_eq!(counts(&[pod("a").not_ready().budget(spare("web").current_healthy(2))]), (1, 0));
}

#[test]
fn the_first_word_on_a_node_stands() {
    let decision = decide(&pool().now(100.0), |_, answer| {
        answer.go("c", "first");
        answer.wait("c", "second", Some(500.0));
        answer.wait("a", "", Some(7.0));
        answer.go("a", "");
        answer.go("d", "");
        answer.let_finish("d", "", Some(200.5));
        answer.let_finish("b", "", None);
        answer.go("stranger", "");
    });
    let decision = decision.unwrap();
    assert_eq!([decision.go, decision.wait, decision.let_finish], [["c"], ["a"], ["d"]]);
    assert_eq!(decision.ignored, ["d", "b", "stranger"]);
    assert_eq!(decision.reasons["c"], "first");
    assert_eq!(decision.until, [("a".into(), 101.0), ("d".into(), 201.0)].into());
}
