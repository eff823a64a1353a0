use nodeward_sdk::testing::cidr::*;

use crate::Ranges;

fn decide(settings: &str, request: FakeRequest) -> Decision {
    load::<Ranges>(settings).unwrap().decide(&request).unwrap()
}

fn main_range() -> FakeRange {
    FakeRange::new("main").blocks("10.0.0.0/16", 24)
}

#[test]
fn a_selector_beats_no_selector_which_beats_the_flags() {
    let request = FakeRequest::new(FakeNode::new("a").label("zone", "east"))
        .range(FakeRange::from_flags().blocks("10.1.0.0/16", 24))
        .range(main_range())
        .range(FakeRange::new("sunrise").blocks("10.2.0.0/16", 24).selects("zone", "east"))
        .range(FakeRange::new("sunset").blocks("10.3.0.0/16", 24).selects("zone", "west"));
    let decision = decide("{}", request);
    assert_eq!(decision.preferred, ["sunrise", "main", "--cluster-cidr"]);
    assert_eq!(decision.cidrs, ["10.2.0.0/24"]);
}

#[test]
fn a_full_range_says_what_to_do() {
    let decision = decide("{}", FakeRequest::new("a").range(main_range()).held("10.0.0.0/16", "b"));
    assert!(decision.cidrs.is_empty());
    assert_eq!(
        decision.why_wait,
        "main has no free /24 in 10.0.0.0/16 (add a ClusterCIDR, or delete a node)"
    );
}

#[test]
fn a_block_is_sized_for_the_pods() {
    let request = FakeRequest::new(FakeNode::new("a").capacity("pods", 30.0)).range(main_range());
    assert_eq!(decide(r#"{"sizeByPods": {}}"#, request).cidrs, ["10.0.0.0/26"]);
}

#[test]
fn a_node_joins_its_rack_and_a_new_rack_gets_an_empty_prefix() {
    let cidrs = |rack| {
        let request = FakeRequest::new(FakeNode::new("a").label("rack", rack))
            .range(main_range())
            .held("10.0.0.0/24", FakeNode::new("b").label("rack", "r1"))
            .held("10.0.16.0/24", FakeNode::new("c").label("rack", "r2"));
        decide(r#"{"groupBy": {"label": "rack", "ipv4PrefixLength": 20}}"#, request).cidrs
    };
    assert_eq!(cidrs("r2"), ["10.0.17.0/24"]);
    assert_eq!(cidrs("r3"), ["10.0.32.0/24"]);
}
