use nodeward_sdk::testing::drain_order::*;

use crate::drain_order::DrainRules;

/// 23:30:10 UTC on a Thursday.
const THURSDAY: f64 = 84_610.0;

fn decide(settings: &str, pool: FakePool) -> Decision {
    let context = FakeContext::new().time_zone("Asia/Kathmandu");
    load_with::<DrainRules>(settings, context).unwrap().decide(&pool).unwrap()
}

#[test]
fn a_rule_on_the_weekday_holds_by_local_time_and_is_asked_again_on_the_hour() {
    let rule =
        r#""wait": [{"when": "now.weekday == 'Friday' && !drain.urgent", "reason": "Friday"}]"#;
    let urgent = FakeMember::waiting("b").demand(FakeDemand::new("a fire").urgent());
    let pool = FakePool::new([FakeMember::waiting("a"), urgent]).now(THURSDAY);
    let pool = pool.utc_offset("Asia/Kathmandu", 20_700);
    assert_eq!(decide(&format!("{{{rule}}}"), pool.clone()).go, ["a", "b"]);

    let decision = decide(&format!(r#"{{{rule}, "timeZone": "Asia/Kathmandu"}}"#), pool);
    assert_eq!([decision.wait, decision.go], [["a"], ["b"]]);
    assert_eq!(decision.reasons["a"], "Friday");
    assert_eq!(decision.until["a"], THURSDAY - 10.0 + 45.0 * 60.0);
}

#[test]
fn a_rule_on_minutes_is_asked_again_each_minute_and_one_without_the_time_is_not() {
    let pool = || FakePool::new([FakeMember::waiting("a")]).now(THURSDAY);
    let decision = decide(r#"{"wait": [{"when": "now.minute < 45"}]}"#, pool());
    assert_eq!(
        (&*decision.reasons["a"], decision.until["a"]),
        ("now.minute < 45", THURSDAY + 50.0)
    );
    assert!(decide(r#"{"wait": [{"when": "true"}]}"#, pool()).until.is_empty());
}

#[test]
fn the_least_key_goes_first_and_a_node_whose_expression_fails_waits() {
    let node = |name, version| FakeMember::waiting(FakeNode::new(name).kubelet_version(version));
    let busy = node("b", "v1.9.0").pod(FakePod::new("shop", "web"));
    let pool = FakePool::new([node("a", "v1.10.0"), busy, node("c", "v1.9.0"), node("d", "")]);
    let decision =
        decide(r#"{"orderBy": "[version(node.kubeletVersion), size(drain.pods)]"}"#, pool);
    assert_eq!(decision.go, ["c", "b", "a"]);
    assert_eq!(decision.wait, ["d"]);
    assert!(decision.reasons["d"].starts_with("orderBy failed: "));
}
