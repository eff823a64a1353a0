use nodeward_sdk::testing::node_health::*;

use crate::node_health::HealthRules;

fn decide(rules: &[&str]) -> Decision {
    let node = FakeNode::new("a").condition("GpuUnhealthy", "True");
    let driver = FakePod::new("gpu", "driver").label("app", "driver").not_ready();
    let rules = Vec::from_iter(rules.iter().map(|when| format!(r#"{{"when": {when:?}}}"#)));
    let policy = load::<HealthRules>(&format!(r#"{{"unfit": [{}]}}"#, rules.join(","))).unwrap();
    policy.decide(&FakeRequest::new(node).pod(driver)).unwrap()
}

#[test]
fn a_rule_sees_conditions_and_pods() {
    for (rule, is_unfit) in [
        ("node.conditions['GpuUnhealthy'] == 'True'", true),
        ("node.conditions[?'KernelDeadlock'].orValue('') == 'True'", false),
        ("'KernelDeadlock' in node.conditions", false),
        ("has(node.conditions.KernelDeadlock)", false),
        ("health.pods.exists(p, p.labels.app == 'driver' && !p.ready)", true),
        ("health.pool != 'default'", false),
    ] {
        let decision = decide(&[rule]);
        assert_eq!(decision.unfit.as_deref(), is_unfit.then_some(rule));
        assert_eq!(decision.warnings, [""; 0], "{rule}");
    }
}

#[test]
fn a_rule_that_fails_is_reported_and_the_others_still_apply() {
    let decision = decide(&["node.labels.tier == 'db'", "node.name == 'a'"]);
    assert_eq!(decision.unfit.unwrap(), "node.name == 'a'");
    assert!(decision.warnings[0].starts_with("unfit[0].when failed"), "{:?}", decision.warnings);
}
