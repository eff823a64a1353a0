use super::*;

#[test]
fn each_operator_does_as_in_nfd_master() {
    for [expression, element, wanted] in rows(include_str!("operators.txt")) {
        let node = match element {
            "(absent)" => json!({"attributes": {"a.b": {}}}),
            "(flag)" => json!({"flags": {"a.b": ["e"]}}),
            value => json!({"attributes": {"a.b": {"e": value}}}),
        };
        let term = json!({"feature": "a.b", "matchExpressions": {"e": yaml::<Value>(expression)}});
        let got = matches(json!({"matchFeatures": [term]}), &Fake::deserialize(node).unwrap());
        let is_right = match &got {
            Ok(holds) => holds.to_string() == wanted,
            Err(cause) => cause.starts_with("matchFeatures[0] a.b: e: ") && cause.contains(wanted),
        };
        assert!(is_right, "{expression} on {element}: wanted {wanted}, got {got:?}");
    }
}
