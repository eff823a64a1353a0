use serde_json::json;

use crate::{LabelSelector, Labels, Validation};

struct Node;

impl Labels for Node {
    fn value(&self, key: &str) -> Option<impl AsRef<str>> {
        match key {
            "zone" => Some("a"),
            "example.com/cores" => Some("8"),
            "bare" => Some(""),
            _ => None,
        }
    }
}

fn selects(text: &str) -> Option<bool> {
    Some(LabelSelector::parse(text).ok()?.matches(&Node))
}

#[test]
fn every_spelling() {
    for text in [
        "",
        "zone=a",
        "zone == a, bare=",
        "zone!=b,absent!=b",
        "zone in (b, a),zone notin(c)",
        "zone,!absent",
        "example.com/cores>7,example.com/cores<9",
    ] {
        assert_eq!(selects(text), Some(true), "{text}");
    }
    for text in ["zone=b", "zone=a,absent", "!zone", "zone notin (a,b)", "zone>1"] {
        assert_eq!(selects(text), Some(false), "{text}");
    }
    for text in ["zone a", "zone in a", "=a", "zone=a,", "zone=a b", "zone>x", "zone in (a"] {
        assert_eq!(selects(text), None, "{text}");
    }
}

#[test]
fn an_error_names_the_requirement_and_the_cause() {
    let long = "a".repeat(64);
    for (part, cause) in [
        ("zone a", "it has no operator"),
        ("zone in a", "its values must be in brackets"),
        ("zone>x", "it needs a whole number"),
        ("Example.com/a", "the part before / must be a DNS name, in lower case"),
        ("zone=a/b", "it may hold only letters, digits, -, _ and ."),
        ("zone=a-", "it must begin and end with a letter or a digit"),
        (&long, "it may be at most 63 characters long"),
    ] {
        assert_eq!(
            LabelSelector::parse(&format!("ok, {part}")).unwrap_err().to_string(),
            format!("{part:?}: {cause}; write a selector such as role=worker,zone in (a,b),!spot")
        );
    }
}

#[test]
fn checking_characters_only_accepts_names_that_no_label_can_have() {
    let is_accepted = |text| LabelSelector::parse_with(text, Validation::CharactersOnly).is_ok();
    for text in ["Example.com/a", "a/b/c", "zone=a/b", "zone in (-a)"] {
        assert!(is_accepted(text) && selects(text).is_none(), "{text}");
    }
    for text in ["=a", "!", "zone=a:b", "zone=a b"] {
        assert!(!is_accepted(text), "{text}");
    }
}

#[test]
fn an_object_is_spelled_as_text_that_means_the_same() {
    let expressions = json!([
        {"key": "zone", "operator": "NotIn", "values": ["b", "c"]},
        {"key": "spot", "operator": "DoesNotExist"},
        {"key": "example.com/cores", "operator": "Gt", "values": ["7"]},
    ]);
    let object = json!({"matchLabels": {"zone": "a"}, "matchExpressions": expressions});
    let text = LabelSelector::spell(&object).unwrap();
    assert_eq!(text, "zone=a,zone notin (b,c),!spot,example.com/cores>7");

    let selector = LabelSelector::from_object(&object).unwrap();
    assert_eq!(selector, LabelSelector::parse(&text).unwrap());
    assert_eq!(selector.specificity(), 4);
    assert!(selector.matches(&Node) && selector.mentions("spot") && !selector.mentions("bare"));
}

#[test]
fn an_invalid_object_is_refused_with_the_cause() {
    let error = |object| LabelSelector::from_object(&object).unwrap_err().to_string();
    assert!(error(json!({"zone": "a"})).contains("unknown field"));
    for (operator, values, cause) in [
        ("In", json!([]), "needs at least one value"),
        ("Exists", json!(["a"]), "takes no values"),
        ("Lt", json!(["x"]), "needs one whole number as its value"),
        ("Gt", json!(["1", "2"]), "needs one whole number as its value"),
        ("Equals", json!(["a"]), "is not one of In, NotIn, Exists, DoesNotExist, Gt and Lt"),
    ] {
        let expression = json!({"key": "zone", "operator": operator, "values": values});
        assert_eq!(
            error(json!({"matchExpressions": [expression]})),
            format!("operator {operator:?} on \"zone\" {cause}")
        );
    }
}
