use super::*;

const HAS_VAR: &str = "[{feature: rule.matched, matchExpressions: {v: {op: Exists}}}]";

fn grouped(rules: &str, groups: &[&str], node: &Fake) -> Vec<String> {
    let groups: Vec<_> = groups.iter().map(|rules| yaml(rules)).collect();
    let (rules, groups) = (objects("rules", &[yaml(rules)]), objects("featureGroupRules", &groups));
    lines(&Engine::new(BareKeys::Kept, &rules, &groups).decide(node, false))
}

#[test]
fn a_node_joins_once_if_any_rule_matches() {
    let group = "
    - {name: misses, matchFeatures: [{feature: no.such}]}
    - {name: only-vars, vars: {v: x}, labels: {ignored: x}, labelsTemplate: '{{', matchAny: [{}]}
    - {name: also}";
    assert_eq!(grouped("[]", &[group, "[]"], &Fake::usual()), ["only-vars: joins"]);
}

#[test]
fn a_node_without_a_node_feature_joins_nothing() {
    assert_eq!(grouped("[]", &["[{name: all}]"], &Fake::default()), [""; 0]);
}

#[test]
fn vars_are_seen_within_their_group_only() {
    // The second rule shows that it got past the var by failing.
    let first = format!(
        "[{{name: sets, varsTemplate: v=x, matchAny: [{{}}]}},
          {{name: sees, varsTemplate: seen, matchFeatures: {HAS_VAR}}}]"
    );
    let other = format!("[{{name: blind, matchFeatures: {HAS_VAR}}}]");
    assert_eq!(
        grouped("[{vars: {v: x}}]", &[&other, &first, &other], &Fake::usual()),
        ["sets: joins", r#"sees: RuleFailed: varsTemplate: the line "seen" has no ="#]
    );
}

#[test]
fn a_faulty_rule_is_skipped_and_nothing_is_partial() {
    let group =
        "[{name: r, matchFeatures: [{feature: cpu.model, matchName: {op: Near}}]}, {name: s}]";
    assert_eq!(
        grouped("[]", &[group], &Fake::usual()),
        [
            r#"r: RuleFailed: matchFeatures[0] cpu.model: matchName: "Near" is not an operator"#,
            "s: joins"
        ]
    );
}
