//! Who holds a slot, and for how long.

use super::*;

const KEEP: &str = "karpenter.sh/do-not-disrupt";
const NO_SCALE_DOWN: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

#[test]
fn a_node_that_never_comes_back_stops_the_pool_until_a_person_gives_up_on_it() {
    scenario(async |lab| {
        let nodes = ["a", "b", "c", "d", "e"];
        cluster(lab, &nodes, json!({"maxUnavailable": 2})).await;
        ask(lab, &nodes).await;
        let _controller = draining(lab, "").await;
        drained(lab, "a").await;
        lab.api.set_ready("a", false).await;
        release(lab, "a").await;

        // Only while it is stuck, since even an empty node can take longer than this to drain.
        edit_pool(lab, json!({"drain": {"timeout": "1s"}})).await;
        let status = pool_status(lab, "it is stuck", |status| {
            condition(status, "Degraded")["status"] == "True"
        })
        .await;
        assert_says(
            condition(&status, "Degraded")["message"].as_str().unwrap(),
            &["node a", "until it is Ready"],
        );
        assert_says(
            condition_is(lab, "DrainDegraded", "True").await.to_string(),
            &["Node a", "release --force a"],
        );
        goes_quiet(lab).await;
        assert_eq!((lab.cordons().await, is_cordoned(lab, "a").await), (vec!["a".into()], true));

        edit_pool(lab, json!({"drain": {"timeout": "10m"}})).await;
        lab.nodeward(["release", "--force", "a"]).ok();
        roll(lab, 0).await;
        assert_eq!(
            (lab.cordons().await, is_cordoned(lab, "a").await),
            (nodes.map(Into::into).into(), false)
        );
    });
}

#[test]
fn a_second_demand_joins_a_holder_that_is_down_while_another_node_waits() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        ask(lab, &["a", "b"]).await;
        let _controller = draining(lab, "").await;
        drained(lab, "a").await;
        lab.api.set_ready("a", false).await;

        lab.api.create(drain_request("while-held", "a")).await;
        drained(lab, "while-held").await;
        release(lab, "a").await;
        release(lab, "while-held").await;
        pool_status(lab, "it is being released", |status| {
            status["slots"][0]["reason"] == "NodeNotReady"
        })
        .await;
        lab.api.create(drain_request("while-releasing", "a")).await;
        drained(lab, "while-releasing").await;
        says(lab, "b", "NoFreeSlot").await;

        lab.api.set_ready("a", true).await;
        roll(lab, 0).await;
        assert_eq!(lab.cordons().await, ["a", "b"]);
    });
}

#[test]
fn our_cordon_outlives_restarts_a_slow_reboot_and_the_ledger() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        lab.api
            .patch(&format!("{NODES}/a"), json!({"metadata": {"annotations": {KEEP: "true"}}}))
            .await;
        ask(lab, &["a", "b"]).await;
        let controller = draining(lab, "").await;
        drained(lab, "a").await;
        assert_eq!(get_node(lab, "a").await["metadata"]["annotations"][NO_SCALE_DOWN], "true");
        controller.stop().await;
        lab.api.set_ready("a", false).await;
        release(lab, "a").await;

        for is_ledger_lost in [false, true] {
            if is_ledger_lost {
                lab.api.delete(DRAIN_LEDGER).await;
            }
            let controller = draining(lab, "").await;
            until("it has the slot", async || {
                lab.api.get(DRAIN_LEDGER).await["spec"]["slots"][0]["phase"] == "Releasing"
            })
            .await;
            goes_quiet(lab).await;
            assert!(is_cordoned(lab, "a").await);
            controller.stop().await;
        }
        let _controller = draining(lab, "").await;
        lab.api.set_ready("a", true).await;
        drained(lab, "b").await;
        let annotations = get_node(lab, "a").await["metadata"]["annotations"].take();
        let keys: Vec<_> = annotations.as_object().unwrap().keys().collect();
        assert_eq!(
            (is_cordoned(lab, "a").await, keys),
            (false, vec![&KEEP.into(), &"nodeward.io/drain-released".into()])
        );
    });
}

#[test]
fn an_administrators_cordon_counts_against_the_budget_and_is_never_lifted() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        cordon(lab, "a", true).await;
        ask(lab, &["b"]).await;
        let controller = draining(lab, "").await;
        says(lab, "b", "TooManyUnavailable").await;

        ask(lab, &["a"]).await;
        drained(lab, "a").await;
        release(lab, "a").await;
        no_slots(lab).await;
        assert_eq!((is_cordoned(lab, "a").await, lab.cordons().await.len()), (true, 0));

        // Lifted by hand while it is drained, it is put back.
        cordon(lab, "a", false).await;
        drained(lab, "b").await;
        cordon(lab, "b", false).await;
        until("it is cordoned again", async || lab.cordons().await == ["b", "b"]).await;

        // Lifted and put back by hand, it is the administrator's.
        controller.stop().await;
        cordon(lab, "b", false).await;
        cordon(lab, "b", true).await;
        release(lab, "b").await;
        let _controller = draining(lab, "").await;
        no_slots(lab).await;
        assert!(is_cordoned(lab, "b").await);
    });
}

#[test]
fn a_holder_that_is_deleted_before_it_is_drained_frees_its_slot_and_its_namesake_starts_afresh() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        lab.api.create(service_account("default")).await;
        lab.api.create(pod("bare", "bare", "a")).await;
        ask(lab, &["a"]).await;
        let controller = draining(lab, "").await;
        says(lab, "a", "Blocked").await;
        ask(lab, &["b"]).await;
        delete_node(lab, "a").await;
        says(lab, "a", "NodeNotFound").await;
        drained(lab, "b").await;
        lab.api.join(node("a")).await;
        says(lab, "a", "NoFreeSlot").await;

        // One that was drained hands its slot on, even if no controller saw it go.
        controller.stop().await;
        delete_node(lab, "b").await;
        lab.api.join(node("b")).await;
        let _controller = draining(lab, "").await;
        until("it is cordoned again", async || lab.cordons().await == ["a", "b", "b"]).await;
    });
}

#[test]
fn the_controllers_own_node_goes_last_and_the_next_leader_finishes_it() {
    scenario(async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        cluster(lab, &["a", "b", "c"], json!({"maxParallel": 2, "drain": {"force": true}})).await;
        lab.api.create(pod("nodeward", "nodeward", "a")).await;
        ask(lab, &["a", "b", "c"]).await;
        let stall = lab.proxy.inject(Fault::STALL, |request| request.path.ends_with("/eviction"));
        let leader = draining(lab, "--node-name=a").await;
        roll(lab, 1).await;
        stall.caught(1).await;
        assert_eq!(lab.cordons().await[2..], ["a"]);

        leader.stop().await;
        let proxy = lab.another_proxy().await;
        let _next =
            lab.controller_via(&proxy, "--enforce=drain --disable=cidr,labels --node-name=b").await;
        drained(lab, "a").await;
        assert!(lab.api.get(&pod_path("nodeward")).await.is_null());
    });
}

#[test]
fn the_controllers_own_node_does_not_wait_for_those_that_wait_for_it() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        cordon(lab, "a", true).await;
        ask(lab, &["a", "b"]).await;
        let _controller = draining(lab, "--node-name=a").await;
        drained(lab, "a").await;
    });
}

#[test]
fn waiting_nodes_are_tainted_and_foreign_taints_survive() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({"drain": {"taintWaiting": true}})).await;
        let keys = async |name: &str| {
            let taints = get_node(lab, name).await["spec"]["taints"].take();
            taints
                .as_array()
                .into_iter()
                .flatten()
                .map(|taint| taint["key"].as_str().unwrap())
                .collect::<Vec<_>>()
                .join(",")
        };
        let add = async |name: &str, key: &str| {
            let mut taints =
                get_node(lab, name).await["spec"]["taints"].as_array().cloned().unwrap_or_default();
            taints.push(json!({"key": key, "effect": "NoSchedule"}));
            lab.api.patch(&format!("{NODES}/{name}"), json!({"spec": {"taints": taints}})).await;
        };
        add("b", "before").await;
        ask(lab, &["a", "b"]).await;
        let _controller = draining(lab, "").await;
        drained(lab, "a").await;
        until("b is tainted", async || keys("b").await == "before,nodeward.io/drain-pending").await;
        add("a", "during").await;
        add("b", "during").await;
        roll(lab, 0).await;
        no_slots(lab).await;
        until("only theirs are left", async || {
            (keys("a").await, keys("b").await) == ("during".into(), "before,during".into())
        })
        .await;
    });
}

#[test]
fn a_node_keeps_its_slot_while_it_settles() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({"drain": {"settle": "1h"}})).await;
        ask(lab, &["a", "b"]).await;
        let _controller = draining(lab, "").await;
        drained(lab, "a").await;
        release(lab, "a").await;
        pool_status(lab, "it settles", |status| status["slots"][0]["phase"] == "Settling").await;
        goes_quiet(lab).await;
        assert_eq!((is_cordoned(lab, "a").await, is_cordoned(lab, "b").await), (false, false));
        edit_pool(lab, json!({"drain": {"settle": "7s"}})).await;
        drained(lab, "b").await;
    });
}
