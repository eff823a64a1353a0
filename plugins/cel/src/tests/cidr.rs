use nodeward_sdk::testing::cidr::*;

use crate::cidr::RangeRule;

fn decide(expression: &str) -> Decision {
    let request = FakeRequest::new(FakeNode::new("a").label("zone", "east"))
        .range(FakeRange::new("zone-east").blocks("10.1.0.0/16", 24))
        .range(FakeRange::new("gpus").blocks("10.2.0.0/16", 24).selects("gpu", "yes"));
    load::<RangeRule>(&format!(r#"{{"range": {expression:?}}}"#)).unwrap().decide(&request).unwrap()
}

#[test]
fn the_first_named_range_that_can_serve_the_node_does() {
    for expression in ["'zone-' + node.labels.zone", "['absent', 'gpus', 'zone-east']"] {
        assert_eq!(decide(expression).cidrs, ["10.1.0.0/24"]);
    }
}

#[test]
fn a_node_with_no_range_waits_and_is_told_why() {
    for (expression, why) in [
        ("node.labels.rack", r#"range failed: there is no key \"rack\""#),
        ("'absent'", "there is no range absent"),
        ("'gpus'", "range gpus does not select the node"),
        ("null", "names no range"),
    ] {
        let decision = decide(expression);
        assert!(decision.cidrs.is_empty() && format!("{decision:?}").contains(why), "{decision:?}");
    }
}
