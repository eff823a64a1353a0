//! Policies propose an order; the budget is the host's.

use super::*;

#[test]
fn strangers_duplicates_and_too_many_nodes_get_a_policy_nothing() {
    scenario(async |lab| {
        lab.api.apply(order_policy("mine", "overreach: true", Some(GREEDY_POLICY))).await;
        cluster(lab, &["a", "b", "c", "d"], json!({"maxParallel": 2, "policies": ["mine"]})).await;
        ask(lab, &["b", "c", "d"]).await;
        let _controller = draining(lab, "").await;
        says(lab, "d", "NoFreeSlot").await;
        assert_says(lab.event("MaintenancePool/all", "PolicyWarning").await, &["stranger"]);
        roll(lab, 0).await;
        let mut cordons = lab.cordons().await;
        cordons.sort();
        assert_eq!(cordons, ["b", "c", "d"]);
    });
}

#[test]
fn while_a_policy_fails_nothing_is_granted_and_nodes_are_still_given_back() {
    scenario(async |lab| {
        lab.api.apply(order_policy("mine", "{}", Some(GREEDY_POLICY))).await;
        cluster(lab, &["a", "b"], json!({"policies": ["spread", "mine"]})).await;
        ask(lab, &["a", "b"]).await;
        let controller = draining(lab, "").await;
        drained(lab, "a").await;
        let misbehave = async |how: &str| {
            let labels = json!({"metadata": {"labels": {"misbehave": how}}});
            lab.api.patch(&format!("{NODES}/b"), labels).await;
        };
        misbehave("error").await;
        assert_says(says(lab, "b", "PolicyFailed").await, &["policy mine", "not today"]);
        misbehave("loop").await;
        says(lab, "b", "PolicyOutOfFuel").await;
        release(lab, "a").await;
        no_slots(lab).await;
        let spins = r#"nodeward_policy_failures_total{hook="drain-order",policy="mine",reason="PolicyOutOfFuel"}"#;
        assert!(controller.metric(spins).await <= 2.0, "it is not asked at every step");
        assert_eq!((is_cordoned(lab, "a").await, lab.cordons().await.len()), (false, 1));
        lab.api.apply(order_policy("mine", "{}", None)).await;
        drained(lab, "b").await;
    });
}

#[test]
fn a_blocking_pod_holds_its_node_back_and_one_that_starts_late_is_let_finish() {
    scenario(async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        lab.api.apply(order_policy("by-name", "{}", Some(GREEDY_POLICY))).await;
        lab.api.apply(order_policy("jobs", "blockingPodSelectors: ['app in (batch)']", None)).await;
        let drain = json!({"timeout": "1s", "force": true});
        cluster(lab, &["a", "b"], json!({"policies": ["by-name", "jobs"], "drain": drain})).await;
        lab.api.create(pod("early", "batch", "a")).await;
        ask(lab, &["a", "b"]).await;
        let slow = lab.proxy.inject(Fault::STALL, patches_node);
        let controller = draining(lab, "").await;
        slow.caught(1).await;
        lab.api.create(pod("late", "batch", "b")).await;
        until("it has seen the pod", async || {
            controller.metric("nodeward_cache_objects{resource=\"pods\"}").await == 2.0
        })
        .await;
        slow.heal();
        assert_says(says(lab, "a", "HeldByPolicy").await, &["policy jobs", "default/early"]);
        assert_says(says(lab, "b", "HeldByPolicy").await, &["default/late"]);

        // That wait is longer than the timeout, and does not count towards it.
        goes_quiet(lab).await;
        assert_eq!((is_cordoned(lab, "b").await, evictions(lab)), (true, 0));
        edit_pool(lab, json!({"drain": {"timeout": "1m"}})).await;
        for name in ["late", "early"] {
            lab.api
                .patch(
                    &format!("{}/status", pod_path(name)),
                    json!({"status": {"phase": "Succeeded"}}),
                )
                .await;
        }
        roll(lab, 0).await;
        assert_eq!(lab.cordons().await, ["b", "a"]);
    });
}

#[test]
fn a_policy_sees_the_pool_the_demands_the_pods_and_their_budgets() {
    let mut request = drain_request("mine", "a");
    request["metadata"]["labels"] = json!({"tier": "gold"});
    request["spec"] = json!({"nodeName": "a", "reason": "bios", "requestor": "me", "urgent": true});
    let mut web = pod("web-0", "web", "a");
    web["metadata"]["annotations"] = json!({"note": "hi"});
    web["metadata"]["ownerReferences"] =
        json!([{"kind": "StatefulSet", "name": "web", "controller": true}]);
    let asking = |cpu: &str| json!({"resources": {"requests": {"cpu": cpu}}});
    web["spec"] = json!({"nodeName": "a", "priority": 7, "containers": [asking("500m"), asking("1")], "initContainers": [asking("1200m")]});
    let mut budget = disruption_budget("web", 1);
    budget["status"] = json!({"desiredHealthy": 3});
    let objects = json!([
        Value::from(node("a")),
        pool("all", json!({"maxParallel": 2, "policies": ["echo"]})),
        order_policy("echo", "echo: true", Some(GREEDY_POLICY)),
        request,
        web,
        budget,
    ]);
    assert_says(
        offline("explain a -f -", objects.to_string()).ok(),
        &[
            r#"("all", Some(32400), None, 2, 2), (true, false, true)"#,
            r#"(Some("mine"), Some("gold"), "bios", Some("me"), true, "all-pods")"#,
            r#"([("app", "web")], Some("hi"), Some(("StatefulSet", "web")), 7, Some(1.5), false, false)"#,
            r#"("default", "web", 3)"#,
        ],
    );
}

#[test]
fn a_mistake_in_spreads_first_settings_stops_the_pool_and_does_not_fall_back() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({"topology": [{"key": "typo", "maxDomains": 1}]})).await;
        lab.api.apply(order_policy("spread", "blockingPodSelector: [app=web]", None)).await;
        let _controller = draining(lab, "").await;
        assert_says(lab.event("MaintenancePool/all", "TopologyKeyUnused").await, &["typo"]);
        pool_status(lab, "it is stopped", |status| condition(status, "Ready")["status"] == "False")
            .await;
        ask(lab, &["a"]).await;
        // A policy that is still being compiled has the same reason.
        until("it names the mistake", async || {
            says(lab, "a", "PolicyNotLoaded").await.contains("unknown field")
        })
        .await;
        lab.api.apply(order_policy("spread", "blockingPodSelectors: [app=web]", None)).await;
        drained(lab, "a").await;
    });
}
