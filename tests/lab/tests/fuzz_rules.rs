//! Fuzzes the built-in label rules, natively. A panic there would cost a node the answers of every rule.

use nodeward_lab::FLEET_RULES;
use nodeward_lab::fuzz::fuzz;
use nodeward_nfd::Nfd;
use nodeward_sdk::testing::labels::*;
use serde_json::{Value, json};

/// Whatever the first rule does, one that follows it in another object must still be heard.
fn another_rule_survives(rules: &str) {
    let witness = json!({"metadata": {"name": "~"}, "spec": {"rules": [{"name": "r", "labels": {"witness": "yes"}}]}});
    let context =
        FakeContext::new().read("rules", [rules, &witness.to_string()]).read("groups", []);
    let features = FakeFeatures::new()
        .flags("cpu.cpuid", ["AVX40", "AVX41"])
        .attributes("kernel.version", [("full", "6.5.0-14")])
        .attributes("cpu.topology", [("socket_count", "2")])
        .instance("pci.device", [("vendor", "10de"), ("class", "0300"), ("vfs", "8")]);
    let decision =
        load_with::<Nfd>("{}", context).unwrap().decide(&FakeRequest::new("a").features(features));
    assert_eq!(decision.unwrap().labels["feature.node.kubernetes.io/witness"], "yes");
}

fn one_rule(rule: Value) {
    another_rule_survives(
        &json!({"metadata": {"name": "a"}, "spec": {"rules": [rule]}}).to_string(),
    );
}

#[test]
fn fuzz_rules() {
    let objects: Vec<Value> = serde_saphyr::from_multiple(FLEET_RULES).unwrap();
    let samples: Vec<_> = objects.iter().map(Value::to_string).collect();
    fuzz(&samples.iter().map(String::as_str).collect::<Vec<_>>(), 2_000, another_rule_survives);
}

#[test]
fn fuzz_templates() {
    let table = include_str!("../../../plugins/nfd/src/tests/functions.txt").lines();
    let samples: Vec<_> = table.filter_map(|row| Some(row.split_once(" => ")?.0)).collect();
    fuzz(&samples, 2_000, |template| {
        let terms = json!([{"feature": "pci.device", "matchExpressions": {}}]);
        one_rule(
            json!({"name": "r", "labelsTemplate": format!("k={template}"), "matchFeatures": terms}),
        );
    });
}

#[test]
fn fuzz_regexes_and_versions() {
    fuzz(
        &[
            r"^(?i)6\.[0-9]{1,3}(\Q.0\E|\d+)[[:alpha:]-]*?$",
            r"(?P<n>a|\x41)\pL[^\]]\b",
            "v6.1.0-rc1",
        ],
        2_000,
        |value| {
            for expression in [
                json!({"op": "InRegexp", "value": [value]}),
                json!({"op": "Ge", "type": "version", "value": [value]}),
            ] {
                let terms = json!([{"feature": "kernel.version", "matchExpressions": {"full": expression}}]);
                one_rule(json!({"name": "r", "labels": {"a": "b"}, "matchFeatures": terms}));
            }
        },
    );
}
