use nodeward_sdk::testing::drain_order::*;

use crate::StorageHealthy;

const OK: &str = r#"{"metadata": {"name": "hot"}, "status": {"ceph": {"health": "HEALTH_OK"}}}"#;
const WARN: &str =
    r#"{"metadata": {"name": "warm"}, "status": {"ceph": {"health": "HEALTH_WARN"}}}"#;
const NEW: &str = r#"{"metadata": {"name": "new"}, "status": {"ready": true}}"#;

fn decide(settings: &str, clusters: &[&str]) -> Decision {
    let context = FakeContext::new().read("ceph", clusters.iter().copied());
    let pool = FakePool::new([FakeMember::waiting("a"), FakeMember::evicting("b")]);
    load_with::<StorageHealthy>(settings, context).unwrap().decide(&pool).unwrap()
}

#[test]
fn nodes_go_while_storage_is_healthy() {
    assert_eq!(decide("{}", &[OK]).go, ["a"]);
}

#[test]
fn any_doubt_holds_the_candidates_and_no_others() {
    for (clusters, reason) in [
        (&[OK, WARN][..], "warm reports HEALTH_WARN"),
        (&[OK, NEW], "new reports no status.ceph.health"),
        (&[], "no ceph object was found"),
    ] {
        let decision = decide("{}", clusters);
        assert_eq!(decision.wait, ["a"]);
        assert_eq!(decision.reasons, [("a".into(), reason.into())].into());
    }
}

#[test]
fn the_settings_say_what_healthy_means() {
    assert_eq!(decide(r#"{"healthy": ["HEALTH_OK", "HEALTH_WARN"]}"#, &[OK, WARN]).go, ["a"]);
    assert_eq!(decide(r#"{"field": "status.ready", "healthy": ["true"]}"#, &[NEW]).go, ["a"]);
}
