//! A cancelled roll, a pause and a withdrawn request.

use nodeward_lab::Host;
use nodeward_lab::kernel::Kernel;

use super::*;

#[test]
fn requests_that_are_deleted_one_by_one_get_no_other_node_cordoned() {
    scenario(async |lab| {
        let nodes = ["a", "b", "c", "d", "e", "f", "g", "h"];
        cluster(lab, &nodes, json!({"maxParallel": 2})).await;
        ask(lab, &nodes).await;
        let _controller = draining(lab, "").await;
        drained(lab, "a").await;
        drained(lab, "b").await;
        // The worst order: the holders go first, and the next in line last.
        for name in ["a", "b", "h", "g", "f", "e", "d", "c"] {
            release(lab, name).await;
            lab.renewals(1).await;
        }
        no_slots(lab).await;
        let mut cordons = lab.cordons().await;
        cordons.sort();
        assert_eq!(cordons, ["a", "b"]);
    });
}

#[test]
fn a_request_that_a_finalizer_keeps_asks_for_nothing() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        for name in ["a", "b"] {
            let mut request = drain_request(name, name);
            request["metadata"]["finalizers"] = json!(["example.com/keep"]);
            lab.api.create(request).await;
        }
        let _controller = draining(lab, "").await;
        drained(lab, "a").await;
        for name in ["b", "a"] {
            release(lab, name).await;
            says(lab, name, "Withdrawn").await;
        }
        no_slots(lab).await;
        assert_eq!((lab.cordons().await, is_cordoned(lab, "a").await), (vec!["a".into()], false));
    });
}

#[test]
fn a_pause_stops_evictions_and_reboots_of_nodes_that_hold_slots_and_says_why() {
    upstream_scenario(async |lab| {
        cluster(lab, &["b"], json!({"maxParallel": 2})).await;
        let a = Host::join(lab, node("a"), Kernel::new(1)).await;
        lab.api.create(service_account("default")).await;
        let mut bare = pod("bare", "bare", "b");
        bare["spec"]["terminationGracePeriodSeconds"] = 0.into();
        lab.api.create(bare).await;
        ask(lab, &["a", "b"]).await;
        let _controller = draining(lab, "").await;
        drained(lab, "a").await;
        says(lab, "b", "Blocked").await;

        pause(lab, "verify failed".into()).await;
        assert_says(says(lab, "b", "Paused").await, &["verify failed"]);
        edit_pool(lab, json!({"drain": {"force": true}})).await;
        a.set_sentinel();
        let status = pool_status(lab, "both wait", |status| {
            (0..2).all(|n| status["slots"][n]["reason"] == "Paused")
        })
        .await;
        assert_eq!(status["pauses"][0]["reason"], "verify failed");
        goes_quiet(lab).await;
        assert_eq!((a.kernel.with(|it| it.is_rebooting), evictions(lab)), (false, 0));
        drained(lab, "a").await;

        pause(lab, Value::Null).await;
        drained(lab, "b").await;
        until("it reboots", async || a.kernel.with(|it| it.is_rebooting)).await;
    });
}
