//! What a drain leaves behind: Events, Node conditions and the node's history.

use super::*;

/// Waits until the node has just these conditions, besides Ready.
async fn has_conditions(lab: &Lab, name: &str, wanted: &[&str]) {
    until(&format!("{name} has the conditions {wanted:?}"), async || {
        let node = get_node(lab, name).await;
        let all = node["status"]["conditions"].as_array().unwrap().iter();
        let mut types = Vec::from_iter(all.map(|it| it["type"].as_str().unwrap()));
        types.sort();
        types == [wanted, &["Ready"]].concat()
    })
    .await;
}

#[test]
fn a_drain_sets_the_nodes_conditions_leaves_events_and_is_remembered_after_its_request() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        lab.api.create(service_account("default")).await;
        let mut slow = owned_pod("web", "ReplicaSet", "a");
        slow["spec"]["terminationGracePeriodSeconds"] = 30.into();
        lab.api.create(slow).await;
        let _controller = draining(lab, "").await;
        let mut request = drain_request("a", "a");
        request["spec"]["reason"] = "new \x1b[2Jfirmware".into();
        request["spec"]["requestor"] = "ops".into();
        lab.api.create(request).await;
        has_conditions(lab, "a", &["DrainInProgress", "MaintenancePlanned"]).await;
        ask(lab, &["b"]).await;
        has_conditions(lab, "b", &["MaintenancePlanned"]).await;

        until("it is evicted", async || evictions(lab) > 0).await;
        lab.api.delete(&format!("{}?gracePeriodSeconds=0", pod_path("web"))).await;
        has_conditions(lab, "a", &["Drained", "MaintenanceInProgress"]).await;
        assert_says(lab.nodeward(["history"]).ok(), &["Drained now", "ops"]);
        release(lab, "a").await;
        drained(lab, "b").await;
        release(lab, "b").await;
        has_conditions(lab, "a", &[]).await;
        assert_says(lab.event("Node/a", "Cordoned").await, &["pool all", "ops"]);
        assert_says(lab.event("Node/a", "Drained").await, &["1 pod evicted"]);
        assert_says(lab.event("Node/a", "Released").await, &["Back in service"]);

        trips(lab, "b", 1).await;
        delete_node(lab, "a").await;
        let trip = &trips(lab, "a", 1).await[0];
        assert_eq!([&trip["outcome"], &trip["askedBy"][0]["requestor"]], ["Returned", "ops"]);
        assert!(["began", "drained", "ended"].map(|it| trip[it].as_str().unwrap()).is_sorted());
        let shown = lab.nodeward(["history", "a"]).ok();
        assert_says(&shown, &["Asked by ops: new", "firmware", "Evicted: default/web"]);
        assert!(!shown.contains('\x1b'));
        assert_says(
            lab.nodeward(["history", "--pool", "all", "--since=30d"]).ok(),
            &["\na |", "\nb |", "█"],
        );
        assert_says(&lab.nodeward(["history", "c"]).exits(1).stderr, &["no node \"c\""]);
    });
}

#[test]
fn a_history_keeps_the_last_twenty_trips_and_loses_none_that_cannot_be_written_at_once() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        let old = |n| json!({"id": format!("old-{n}"), "pool": "all", "askedBy": [], "evicted": [], "evictedCount": 0, "outcome": "Returned", "began": format!("2020-01-{n}T00:00:00Z")});
        let spec = json!({"trips": Value::from_iter((10..30).map(old))});
        lab.api.create(json!({"apiVersion": "nodeward.io/v1alpha1", "kind": "NodeHistory", "metadata": {"name": "a"}, "spec": spec})).await;
        let failing = lab.proxy.inject(Fault::Fail(503), |request| request.writes(HISTORIES));
        let controller = draining(lab, "").await;
        ask(lab, &["a"]).await;
        roll(lab, 0).await;
        no_slots(lab).await;
        assert_eq!(trips(lab, "a", 20).await.as_array().unwrap().len(), 21);

        controller.stop().await;
        failing.heal();
        let _controller = draining(lab, "").await;
        until("the ledger has let it go", async || {
            lab.api.get(DRAIN_LEDGER).await["spec"]["ended"].is_null()
        })
        .await;
        let kept = trips(lab, "a", 20).await;
        assert_eq!([&kept[0]["id"], &kept[19]["askedBy"][0]["requestor"]], ["old-11", "a"]);
        assert!(kept[20].is_null());
    });
}
