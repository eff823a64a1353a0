use nodeward_sdk::testing::drain_order::*;

use crate::{Spread, ZONE};

fn decide(settings: &str, members: impl IntoIterator<Item = FakeMember>) -> Decision {
    load::<Spread>(settings).unwrap().decide(&FakePool::new(members)).unwrap()
}

#[test]
fn the_zone_that_was_begun_goes_first_and_in_it_the_emptiest_node() {
    let members = [
        FakeMember::waiting("a").label(ZONE, "east"),
        FakeMember::waiting("b").label(ZONE, "west").pod(FakePod::new("shop", "web")),
        FakeMember::waiting("c").label(ZONE, "west"),
        FakeMember::idle("d").label(ZONE, "west").last_released(10.0),
    ];
    let decision = decide("{}", members);
    assert_eq!(decision.go, ["c", "b", "a"]);
    assert_eq!(decision.reasons["b"], "zone west, pods to evict: 1");
}

#[test]
fn a_node_that_can_drain_now_goes_before_one_that_soon_can_or_never_will() {
    let under = |budget| FakePod::new("shop", "web").budget(budget);
    let spare = FakeBudget::new("web", 3).desired_healthy(2);
    let members = [
        FakeMember::waiting("blocked").pod(under(FakeBudget::new("web", 3))),
        FakeMember::waiting("bare").pod(under(spare.clone().current_healthy(2)).no_owner()),
        FakeMember::waiting("delayed").pod(under(spare.clone().current_healthy(2))),
        FakeMember::waiting("free").pod(under(spare)),
    ];
    let decision = decide("{}", members);
    assert_eq!(decision.go, ["free", "delayed", "bare", "blocked"]);
    assert!(decision.reasons["bare"].ends_with("one of them cannot be evicted"));
}

#[test]
fn a_blocking_pod_holds_its_node_until_it_ends() {
    let job = FakePod::new("ci", "build").label("app", "batch");
    let members = [
        FakeMember::waiting("a").pod(job.clone()),
        FakeMember::waiting("b").pod(job.clone().phase("Succeeded")),
        FakeMember::evicting("c").pod(job),
    ];
    let decision = decide(r#"{"blockingPodSelectors": ["app=batch"]}"#, members);
    assert_eq!([decision.wait, decision.go, decision.let_finish], [["a"], ["b"], ["c"]]);
    assert_eq!(decision.reasons["a"], "pod ci/build matches app=batch");
}

#[test]
fn a_blocking_selector_has_every_spelling_of_kured() {
    let blocks = |text: &str| {
        let member = FakeMember::waiting("a").pod(FakePod::new("ci", "job").label("app", "batch"));
        decide(&format!(r#"{{"blockingPodSelectors": [{text:?}]}}"#), [member]).wait == ["a"]
    };
    for text in
        ["app", "app=batch", "app == batch, !done", "app in (web, batch),tier notin (a)", "tier!=a"]
    {
        assert!(blocks(text), "{text}");
    }
    for text in ["!app", "app=web", "app=batch,tier", "app notin (batch)", "app=no/such-"] {
        assert!(!blocks(text), "{text}");
    }
}

#[test]
fn an_invalid_blocking_selector_refuses_the_settings() {
    for text in ["", " ", "app batch", "app in batch", "=a", "app=a,", "app: batch", "tries>1"] {
        let loaded = load::<Spread>(&format!(r#"{{"blockingPodSelectors": [{text:?}]}}"#));
        let cause = format!("{text:?} is not a selector such as app=batch,tier in (a,b),!done");
        assert_eq!(loaded.err(), Some(format!("settings.yaml: blockingPodSelectors[0]: {cause}")));
    }
}

#[test]
fn a_node_whose_pods_fit_elsewhere_goes_first_and_a_setting_makes_the_others_wait() {
    let pod = |name| FakePod::new("shop", name);
    let members = [
        FakeMember::waiting("a").pod(pod("huge").fits_nowhere()),
        FakeMember::waiting("b").pod(pod("web")).pod(pod("cart")),
    ];
    let decision = decide("{}", members.clone());
    assert_eq!(decision.go, ["b", "a"]);
    assert_eq!(decision.reasons["a"], "pods to evict: 1; some would fit on no other node");

    let decision = decide(r#"{"waitForRoom": true}"#, members);
    assert_eq!([decision.go, decision.wait], [["b"], ["a"]]);
    assert_eq!(decision.reasons["a"], "pod shop/huge would fit on no other node");
}
