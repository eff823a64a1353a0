//! The SR-IOV operator's external drainer.

use super::*;

#[test]
fn a_drain_that_becomes_a_reboot_keeps_its_slot_and_its_turn_through_a_restart() {
    upstream_scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        let with_vfs = [
            ("old", "openshift.io/removed"),
            ("renamed", "example.com/fast"),
            ("gpu", "nvidia.com/gpu"),
        ];
        place(lab, with_vfs.map(|(name, resource)| pod_using(name, resource, "a"))).await;
        let controller = serving(lab).await;
        let daemon = SriovDaemon::start(&lab.api, "a").await;
        assert_eq!(
            get_node(lab, "a").await["metadata"]["annotations"]["sriovnetwork.openshift.io/state"],
            "Idle"
        );
        daemon.asks("Drain_Required").await;
        daemon.sees("DrainComplete").await;
        assert_eq!(pod_names(lab).await, ["gpu"]);

        // One waits for the slot, and another for the node.
        ask(lab, &["b"]).await;
        lab.api.create(request_with("a", "a", json!({"exclusive": true, "priority": 1000}))).await;
        says(lab, "b", "NoFreeSlot").await;
        daemon.asks("Idle").await;
        daemon.sees("Idle").await;
        controller.stop().await;
        let _controller = draining(lab, SERVE).await;
        lab.nodeward(["status", "--wait"]).ok();
        daemon.asks("Reboot_Required").await;
        daemon.sees("DrainComplete").await;
        assert_eq!((pod_names(lab).await.len(), lab.cordons().await), (0, vec!["a".into()]));
        says(lab, "a", "NodeInUse").await;
        release(lab, "a").await;

        // The daemon must hear Idle even from a node that has come back broken, or it could never mend it.
        lab.api.set_ready("a", false).await;
        daemon.finishes().await;
        pool_status(lab, "it waits for the node", |it| it["slots"][0]["reason"] == "NodeNotReady")
            .await;
        lab.api.set_ready("a", true).await;
        drained(lab, "b").await;
        let annotations = lab.api.get(&daemon.path).await["metadata"]["annotations"].take();
        assert!(!annotations.to_string().contains("nodeward.io"), "{annotations}");
    });
}

#[test]
fn a_drain_can_be_withdrawn_half_way_and_a_deleted_state_gives_no_node_back() {
    upstream_scenario(async |lab| {
        cluster(lab, &["a", "theirs"], json!({})).await;
        let mut slow = pod_using("slow", "openshift.io/fast", "a");
        slow["metadata"]["finalizers"] = json!(["example.com/slow"]);
        place(lab, [slow, owned_pod("web", "ReplicaSet", "a")]).await;
        let asking = json!({"sriovnetwork.openshift.io/current-state": "Idle", "sriovnetwork.openshift.io/desired-state": "Drain_Required"});
        let theirs = lab.api.create(SriovDaemon::state("theirs", asking)).await;
        let _controller = serving(lab).await;
        let daemon = SriovDaemon::start(&lab.api, "a").await;
        daemon.asks("Drain_Required").await;
        daemon.sees("Draining").await;
        daemon.needs_a_reboot_after_all().await;
        until("every pod is evicted", async || pod_names(lab).await == ["slow"]).await;
        daemon.sees("Draining").await;
        lab.api.patch(&pod_path("slow"), json!({"metadata": {"finalizers": null}})).await;
        daemon.sees("DrainComplete").await;

        lab.api.delete(&daemon.path).await;
        pool_status(lab, "its request is lost", |it| it["slots"][0]["reason"] == "RequestsLost")
            .await;
        // The Node still says that a reboot is required, whatever the new object says.
        let daemon = SriovDaemon::start(&lab.api, "a").await;
        lab.renewals(2).await;
        assert!(is_cordoned(lab, "a").await);
        daemon.asks("Reboot_Required").await;
        daemon.sees("DrainComplete").await;

        // A drain that has begun is finished, although the daemon changes drainers.
        let unset = json!({"metadata": {"annotations": {"sriovnetwork.openshift.io/use-external-drainer": null}}});
        lab.api.patch(&daemon.path, unset).await;
        daemon.finishes().await;
        no_slots(lab).await;
        assert_eq!(lab.cordons().await, ["a"]);
        assert_eq!(lab.api.get(&format!("{OPERATOR_STATES}/theirs")).await, theirs);
        eventually_prints(lab, "status", &["drains 2 nodes itself", "USE_EXTERNAL_DRAINER"]).await;
    });
}
