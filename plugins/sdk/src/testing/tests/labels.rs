use crate::labels::{Answer, Policy, Request};
use crate::testing::labels::*;
use crate::{ObjectRef, Taint, TaintEffect};

super::define_decide!(FakeRequest);

#[test]
fn features_are_sorted_but_instances_keep_their_order() {
    let features = FakeFeatures::new()
        .flags("cpu", ["SSE", "AVX"])
        .attributes("cpu", [("model", "1"), ("family", "6")])
        .instance("pci", [("class", "0302")])
        .instance("pci", [("class", "0200")])
        .no_instances("block");
    let given = FakeRequest::new("a").features(features);
    let features = Request { given, has_read_features: false.into() }.features();
    assert_eq!(features.names(), ["block", "cpu", "pci"]);
    assert_eq!(features.flag_names("cpu"), ["AVX", "SSE"]);
    assert_eq!(features.attribute_names("cpu"), ["family", "model"]);
    assert_eq!(features.instance_attribute("pci", 1, "class").unwrap(), "0200");
    assert_eq!(features.instance_attributes("pci", 2), []);
    assert!(features.kinds("block").has_instances && !features.kinds("usb").has_instances);
}

#[test]
fn a_key_that_is_set_again_is_replaced() {
    let decision = decide(&FakeRequest::new("a"), |_, answer| {
        answer.label("k", "1", "first");
        answer.label("k", "2", "second");
        let (soft, hard) = (TaintEffect::NoSchedule, TaintEffect::NoExecute);
        for (value, effect) in [("1", soft), ("2", hard), ("3", soft)] {
            answer.taint(&Taint { key: "t".into(), value: value.into(), effect }, "");
        }
    });
    let decision = decision.unwrap();
    assert_eq!([&decision.labels["k"], &decision.reasons["k"]], ["2", "second"]);
    assert_eq!(decision.taints.iter().map(|taint| &taint.value).collect::<Vec<_>>(), ["3", "2"]);
}

#[test]
fn asking_for_absent_features_makes_every_key_partial() {
    let is_partial = |request, script| decide(request, script).unwrap().why_partial("k").is_some();
    let bare = FakeRequest::new("a");
    let published = bare.clone().features(FakeFeatures::new());
    assert!(is_partial(&bare, |request, _| _ = request.features()));
    assert!(!is_partial(&bare, |request, _| _ = request.node()));
    assert!(!is_partial(&published, |request, _| _ = request.features()));
}

#[test]
fn doubt_covers_only_its_keys() {
    let decision = decide(&FakeRequest::new("a"), |_, answer| {
        answer.partial("a/", "prefix");
        answer.partial_key("b", "key");
        answer.cite("sound", None);
        answer.label("bb", "", "");
        answer.cite("broken", None);
        answer.label("c", "", "");
        answer.partial_source("source");
    });
    let decision = decision.unwrap();
    assert_eq!(
        ["a/x", "b", "bb", "c", "untraced"].map(|key| decision.why_partial(key)),
        [Some("prefix"), Some("key"), None, Some("source"), Some("source")]
    );
}

#[test]
fn only_warnings_are_kept_when_nobody_asks_why() {
    let decision = decide(&FakeRequest::new("a").explaining(false), |_, answer| {
        answer.label("k", "v", "because");
        answer.note("by the way");
        answer.warn("BadRule", "one");
        answer.warn("not a word", "two");
    });
    let decision = decision.unwrap();
    assert!(decision.reasons.is_empty() && decision.notes.is_empty());
    assert_eq!(decision.warnings, ["BadRule: one", "PolicyWarning: two"]);
}

#[test]
fn only_an_object_that_is_read_can_be_named() {
    fn thing(index: u32) -> ObjectRef {
        ObjectRef { read: "things".into(), index }
    }
    let request = FakeRequest::new("a");
    let joined = decide(&request, |_, answer| answer.join_group(&thing(0), ""));
    assert_eq!(joined.unwrap().groups, [thing(0)]);
    let cited = decide(&request, |_, answer| answer.cite("rule", Some(&thing(1))));
    assert_eq!(cited.unwrap_err(), r#"it reads no object 1 of "things""#);
}
