use nodeward_sdk::testing::drain_order::load;

use crate::drain_order::DrainRules;

fn refusal(settings: &str) -> String {
    load::<DrainRules>(settings).err().expect(settings)
}

#[test]
fn a_mistake_is_refused_with_its_position() {
    for (expression, message) in [
        ("true || nod.name == 1", "line 1, column 9: unknown name nod; the variables are node,"),
        (
            "'é' == 'é' &&\n  node.lables",
            "line 2, column 8: node has no field lables; it has name,",
        ),
        ("'é' == large", "line 1, column 8: unknown name large"),
        ("node['nmae']", "line 1, column 6: node has no field nmae"),
        ("has(node.spec)", "line 1, column 10: node has no field spec"),
        ("false && semver('1')", "line 1, column 10: unknown function semver"),
        ("node.name.beginsWith('a')", "line 1, column 11: unknown function beginsWith"),
        ("node.name.startsWith()", "line 1, column 11: startsWith cannot be called"),
        ("[1].all(x, x > 0) && x", "line 1, column 22: unknown name x"),
        ("now.weekday == 'friday'", "line 1, column 16: now.weekday is never equal to this"),
        ("now.weekday in ['Friday', 6]", "line 1, column 27: now.weekday is never"),
        (
            "node.taints.exists(t, t.kye == 'a')",
            "line 1, column 25: t has no field kye; it has key,",
        ),
        ("drain.pods.all(pod, pod.owner == '')", "line 1, column 25: pod has no field owner"),
        ("node.labels[?'a'] == 'b'", "line 1, column 22: an optional value is never equal"),
        ("{'a': 'b'} == node.labels", "line 1, column 1: write the map on the right"),
        ("1 +", "line 1, column 4: Syntax error"),
        ("", "line 1, column 1: Syntax error"),
        (&"1+".repeat(3000), "the expression is longer than 4096 bytes"),
    ] {
        let said = refusal(&format!(r#"{{"wait": [{{"when": {expression:?}}}]}}"#));
        assert!(said.starts_with(&format!("settings.yaml: wait[0].when: {message}")), "{said}");
    }
}

#[test]
fn what_only_looks_like_a_mistake_is_accepted() {
    for expression in [
        "matches(node.name, 'a') && node.name.matches('a')",
        "node.taints.exists(node, node.key == 'a')",
        "node.taints.exists(t, [{'a': 1}].exists(t, t.a == 1))",
        "node.labels[?'a'] == optional.of('b')",
    ] {
        let loaded = load::<DrainRules>(&format!(r#"{{"wait": [{{"when": {expression:?}}}]}}"#));
        assert_eq!(loaded.err(), None);
    }
}

#[test]
fn settings_that_could_not_work_are_refused() {
    for (settings, cause) in [
        ("{}", "write one under wait or orderBy"),
        (r#"{"labels": {}}"#, "unknown field `labels`"),
        (r#"{"orderBy": "1", "timeZone": "Berlin"}"#, r#""Berlin" is not an IANA time zone"#),
    ] {
        assert!(refusal(settings).contains(cause), "{}", refusal(settings));
    }
}
