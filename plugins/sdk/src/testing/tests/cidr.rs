use std::sync::Arc;

use crate::cidr::Family::{Ipv4, Ipv6};
use crate::cidr::{Answer, ClusterRange, Policy, Request};
use crate::testing::cidr::*;

super::define_decide!(FakeRequest);

fn ranges(request: FakeRequest) -> Vec<ClusterRange> {
    Request(Arc::new(request)).ranges()
}

fn cluster() -> FakeRequest {
    let in_rack = |rack| FakeNode::new("other").label("rack", rack);
    FakeRequest::new(FakeNode::new("a").label("zone", "east"))
        .range(FakeRange::new("wide").blocks("10.0.0.0/16", 24).blocks("fd00::/32", 64))
        .range(FakeRange::new("full").blocks("10.1.0.0/24", 24).selects("zone", "east"))
        .held("10.1.0.0/24", "unracked")
        .held("10.0.17.0/24", in_rack("r1"))
        .held("10.0.0.0/24", in_rack("r1"))
        .held("10.0.1.128/25", in_rack("r1"))
        .held("10.0.32.0/24", in_rack("r2"))
        .service_range("10.0.128.0/17")
}

#[test]
fn ranges_come_by_name_and_match_their_selectors() {
    let west = FakeRange::new("west").selects("zone", "west");
    let ranges = ranges(cluster().range(west).range(FakeRange::from_flags()));
    let names: Vec<_> = ranges.iter().map(ClusterRange::name).collect();
    assert_eq!(names, ["--cluster-cidr", "full", "west", "wide"]);
    let matches: Vec<_> = ranges.iter().map(ClusterRange::selector_matches).collect();
    assert_eq!(matches, [Some(0), Some(1), None, Some(0)]);
    assert!(ranges[0].is_default() && ranges[0].selector().is_none());
    assert!(ranges[1].selector().unwrap().contains(r#""values":["east"]"#));
}

#[test]
fn a_block_that_is_partly_in_use_is_not_free() {
    let wide = ranges(cluster()).remove(1);
    assert_eq!((wide.free_blocks(Ipv4), wide.free_blocks(Ipv6)), (124, 1 << 32));
    assert!(wide.has_room("10.0.1.0/24", 25) && wide.has_room("10.0.0.0/8", 24));
    for (prefix, length) in
        [("10.0.1.0/24", 24), ("10.0.2.0/24", 23), ("10.9.0.0/16", 24), ("x", 24)]
    {
        assert!(!wide.has_room(prefix, length), "{prefix}");
    }
    assert_eq!(wide.first_empty(Ipv4, 20).unwrap(), "10.0.48.0/20");
    assert_eq!([8, 17, 33].map(|length| wide.first_empty(Ipv4, length)), [None, None, None]);
}

#[test]
fn the_whole_address_space_does_not_overflow() {
    let all = FakeRequest::new("a").range(FakeRange::new("all").blocks("::/0", 128));
    assert_eq!(ranges(all.clone())[0].free_blocks(Ipv6), u64::MAX);
    assert_eq!(ranges(all.clone())[0].first_empty(Ipv6, 0).unwrap(), "::/0");
    assert_eq!(ranges(all.service_range("::/0"))[0].free_blocks(Ipv6), 0);
}

#[test]
fn holdings_come_in_address_order() {
    let request = Request(Arc::new(cluster()));
    assert_eq!(request.held_by("rack", "r1"), ["10.0.0.0/24", "10.0.1.128/25", "10.0.17.0/24"]);
    let [full, wide] = &request.ranges()[..] else { panic!("there are two ranges") };
    assert_eq!(
        wide.prefixes_held_by(Ipv4, 20, "rack", Some("r1")),
        ["10.0.0.0/20", "10.0.16.0/20"]
    );
    assert!(wide.prefixes_held_by(Ipv4, 20, "rack", None).is_empty());
    assert_eq!(full.prefixes_held_by(Ipv4, 24, "rack", None), ["10.1.0.0/24"]);
}

#[test]
fn the_first_choice_with_room_gives_every_family() {
    let decision = decide(&cluster(), |_, answer| {
        answer.prefer("full", "it is near");
        let choice = answer.prefer("wide", "it is narrowed");
        choice.stay_within("10.0.16.0/20");
        choice.set_block_length(Ipv4, 23);
        answer.prefer("wide", "it is not");
    });
    let decision = decision.unwrap();
    assert_eq!(decision.cidrs, ["10.0.18.0/23", "fd00::/64"]);
    assert_eq!(decision.preferred, ["full", "wide", "wide"]);
    assert_eq!(decision.reasons["wide"], "it is narrowed");
}

#[test]
fn a_choice_that_could_never_be_met_voids_the_answer() {
    let error = |script| decide(&cluster(), script).unwrap_err();
    assert_eq!(error(|_, answer| _ = answer.prefer("x", "")), r#"there is no range named "x""#);
    assert_eq!(
        error(|_, answer| answer.prefer("full", "").stay_within("10.2.0.0/24")),
        "10.2.0.0/24 is outside range full"
    );
    assert_eq!(
        error(|_, answer| answer.prefer("full", "").set_block_length(Ipv4, 23)),
        "a /23 block does not fit in 10.1.0.0/24 of range full"
    );
    let misaligned = error(|_, answer| answer.prefer("full", "").stay_within("10.1.0.1/24"));
    assert!(misaligned.contains("host bits"));
}
