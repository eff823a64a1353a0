use nodeward_sdk::TaintEffect;
use nodeward_sdk::testing::labels::*;

use crate::labels::LabelRules;

fn decide(settings: &str) -> Decision {
    let node = FakeNode::new("a")
        .label("zone", "east")
        .label("rack", "r1")
        .capacity("cpu", 64.0)
        .allocatable("memory", 17_179_869_184.0)
        .condition("Ready", "True")
        .taint("gpu", "", TaintEffect::NoSchedule)
        .address("InternalIP", "10.0.0.1")
        .address("InternalIP", "10.0.0.2")
        .kernel_version("6.10.0-45-generic");
    load::<LabelRules>(settings).unwrap().decide(&FakeRequest::new(node)).unwrap()
}

fn label(expression: &str) -> Decision {
    decide(&format!(r#"{{"labels": {{"it": {expression:?}, "other": "1"}}}}"#))
}

#[test]
fn an_expression_gives_the_value() {
    for (expression, value) in [
        (r#"node.capacity["cpu"] >= 32.0 ? "large" : "small""#, Some("large")),
        ("node.capacity.cpu > 32", Some("true")),
        ("node.capacity.cpu", Some("64")),
        (r#"node.allocatable.memory == quantity("16Gi")"#, Some("true")),
        (r#"version(node.kernelVersion) > version("6.9")"#, Some("true")),
        ("version(node.kernelVersion)", Some("6.10.0")),
        ("node.conditions.Ready", Some("True")),
        (r#"node.taints.exists(it, it.effect == "NoSchedule")"#, Some("true")),
        (r#"node.labels.map(key, key).join("-")"#, Some("rack-zone")),
        (r#"node.labels == {"rack": "r1", "zone": "east"}"#, Some("true")),
        (r#"[has(node.labels.zone), "x" in node.labels] == [true, false]"#, Some("true")),
        ("node.addresses.InternalIP + string(size(node.addresses))", Some("10.0.0.11")),
        (r#"node.name.matches("^[a-c]$")"#, Some("true")),
        ("math.greatest(1, math.abs(-2))", Some("2")),
        ("type(node.name) == string", Some("true")),
        (r#"node.labels[?"tier"].orValue("none")"#, Some("none")),
        (r#"node.labels[?"zone"]"#, Some("east")),
        (r#"node.labels[?"tier"]"#, None),
        ("null", None),
    ] {
        let decision = label(expression);
        assert_eq!(decision.why_partial("it"), None, "{expression}");
        assert_eq!(decision.labels.get("it").map(String::as_str), value, "{expression}");
    }
}

#[test]
fn a_failure_is_partial_for_its_own_key_alone() {
    for (expression, cause) in [
        (r#"node.labels["tier"]"#, r#"there is no key "tier""#),
        ("version(node.kubeletVersion)", r#""" is not a version"#),
        ("[1]", "of type list"),
        ("1 / 0", "Division by zero"),
        (r#"node.name.matches("(")"#, "matches"),
    ] {
        let decision = label(expression);
        let why = decision.why_partial("it").unwrap();
        assert!(why.starts_with("labels[it] failed: ") && why.contains(cause), "{why}");
        assert_eq!(decision.warnings, [format!("ExpressionFailed: {why}")]);
        assert_eq!((decision.why_partial("other"), &*decision.labels["other"]), (None, "1"));
    }
}

#[test]
fn every_kind_of_key_can_be_set() {
    let decision = decide(
        r#"{"annotations": {"a": "node.name"}, "extendedResources": {"b": "node.capacity.cpu / 2.0"},
            "taints": [{"when": true, "key": "c", "effect": "NoSchedule"},
                       {"when": "false", "key": "d", "effect": "NoExecute"}]}"#,
    );
    assert_eq!([&decision.annotations["a"], &decision.extended_resources["b"]], ["a", "32"]);
    assert_eq!(decision.taints.iter().map(|it| &it.key).collect::<Vec<_>>(), ["c"]);
}
