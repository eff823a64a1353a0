//! Pods, under the real controller manager and scheduler.

use super::*;

/// A StatefulSet's one pod on node `a`, with a budget that keeps it there. Returns its UID.
async fn guarded_web(lab: &Lab) -> Value {
    lab.api.create_all([workload("StatefulSet", "web", 1), disruption_budget("web", 1)]).await;
    healthy(lab, "web", 1).await;
    lab.api.get(&pod_path("web-0")).await["metadata"]["uid"].take()
}

#[test]
fn a_deployment_is_rolled_within_its_disruption_budget_and_daemons_stay() {
    scenario(async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        cluster(lab, &["a", "b", "c"], json!({})).await;
        let mut mirror = pod("static", "static", "a");
        mirror["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "x"});
        lab.api
            .create_all([
                workload("Deployment", "web", 6),
                workload("DaemonSet", "logs", 0),
                mirror,
            ])
            .await;
        lab.api.create_all([disruption_budget("web", 5), disruption_budget("logs", 3)]).await;
        healthy(lab, "web", 6).await;
        healthy(lab, "logs", 3).await;
        let controller = draining(lab, "").await;
        controller.ready().await;
        assert!(
            lab.proxy.seen(|request| request.path == PODS).is_empty(),
            "no drain is wanted yet"
        );

        for name in ["a", "b", "c"] {
            ask(lab, &[name]).await;
            drained(lab, name).await;
            let pods = lab.api.list(&format!("{PODS}?fieldSelector=spec.nodeName={name}")).await;
            let apps: Vec<_> = pods.iter().map(|pod| &pod["metadata"]["labels"]["app"]).collect();
            assert_eq!(apps, if name == "a" { &["logs", "static"][..] } else { &["logs"] });
            release(lab, name).await;
        }
        healthy(lab, "web", 6).await;
        assert!(lab.proxy.seen(|request| request.method == "DELETE").is_empty());
        until("pods are let go", async || {
            controller.metric("nodeward_cache_objects{resource=\"pods\"}").await == 0.0
        })
        .await;
    });
}

#[test]
fn a_blocked_pod_is_named_and_retried_at_a_pace_and_its_replacement_is_untouched() {
    scenario(async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        cluster(lab, &["a"], json!({})).await;
        let uid = guarded_web(lab).await;
        lab.api.join(node("b")).await;
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        assert_says(
            says(lab, "a", "Blocked").await,
            &["pod default/web-0", "PodDisruptionBudget web"],
        );
        let slot =
            pool_status(lab, "it is blocked", |status| status["slots"][0]["reason"] == "Blocked")
                .await["slots"][0]
                .take();
        assert_eq!(
            (&slot["blockers"][0]["pod"], &slot["blockers"][0]["disruptionBudgets"]),
            (&json!("default/web-0"), &json!(["web"]))
        );
        assert!(slot["heldSince"].is_string() && slot["phaseSince"].is_string());
        eventually_prints(lab, "explain a", &["has held a slot for", "PodDisruptionBudget web"])
            .await;

        until("it has tried a few times", async || evictions(lab) >= 7).await;
        let tries = evictions(lab);
        lab.renewals(4).await;
        assert!(evictions(lab) <= tries + 2);
        assert_eq!(lab.api.get(&pod_path("web-0")).await["metadata"]["uid"], uid);

        // An eviction is on its way while the pod is made again elsewhere, and the budget opens.
        let late = lab.proxy.inject(Fault::STALL, |request| request.path.ends_with("/eviction"));
        late.caught(1).await;
        lab.api.delete(&pod_path("web-0")).await;
        drained(lab, "a").await;
        lab.api.delete(&budget_path("web")).await;
        let new = until_some("it runs on b", async || {
            Some(lab.api.get(&pod_path("web-0")).await)
                .filter(|pod| pod["status"]["phase"] == "Running")
        })
        .await;
        late.heal();
        until("it is refused", async || {
            !lab.proxy.seen(|r| r.path.ends_with("/eviction") && r.status == Some(409)).is_empty()
        })
        .await;
        assert_eq!(
            (&new["spec"]["nodeName"], &lab.api.get(&pod_path("web-0")).await),
            (&json!("b"), &new)
        );
    });
}

#[test]
fn a_drain_is_done_when_the_old_uid_goes_and_not_before() {
    scenario(async |lab| {
        let workloads = Workloads::start(&lab.plane).await.unwrap();
        cluster(lab, &["a"], json!({})).await;
        let uid = guarded_web(lab).await;
        workloads.set_ready("a", false).await;
        lab.api.delete(&pod_path("web-0")).await;
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        assert_says(says(lab, "a", "Evicting").await, &["default/web-0 is terminating"]);

        workloads.set_ready("a", true).await;
        drained(lab, "a").await;
        let new = until_some("it is made again", async || {
            Some(lab.api.get(&pod_path("web-0")).await).filter(Value::is_object)
        })
        .await;
        assert!(new["metadata"]["uid"] != uid && new["spec"]["nodeName"].is_null());
        assert_eq!(evictions(lab), 0);
    });
}

#[test]
fn a_blocked_node_is_uncordoned_as_it_yields_and_retry_puts_it_back_in_line() {
    scenario(async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        cluster(
            lab,
            &["a", "b"],
            json!({"drain": {"timeout": "10m", "settle": "1h", "force": true}}),
        )
        .await;
        immovable(lab, "a").await;
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        says(lab, "a", "Blocked").await;
        ask(lab, &["b"]).await;
        says(lab, "b", "NoFreeSlot").await;

        edit_pool(lab, json!({"drain": {"timeout": "5s"}})).await;
        drained(lab, "b").await;
        assert!(!is_cordoned(lab, "a").await);
        assert_says(
            lab.event("Node/a", "DrainBlocked").await,
            &["default/stuck", "PodDisruptionBudget stuck"],
        );

        // As if the back-off had been a long one.
        let mut backoffs = lab.api.get(DRAIN_LEDGER).await["spec"]["backoffs"].take();
        backoffs[0]["until"] = "2100-01-01T00:00:00Z".into();
        lab.api.patch(DRAIN_LEDGER, json!({"spec": {"backoffs": backoffs}})).await;
        edit_pool(lab, json!({"drain": {"settle": "0s"}})).await;
        release(lab, "b").await;
        until("it backs off", async || says(lab, "a", "BackingOff").await.contains("2100")).await;
        lab.api.delete(&budget_path("stuck")).await;
        assert_says(lab.nodeward(["retry", "a"]).ok(), &["Retried"]);
        drained(lab, "a").await;
    });
}

#[test]
fn a_lone_worker_is_blocked_with_a_reason_and_a_pool_that_skips_eviction_completes() {
    scenario(async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        cluster(lab, &["a"], json!({})).await;
        let mut control_plane = Value::from(node("control-plane"));
        control_plane["spec"]["taints"] =
            json!([{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]);
        lab.api.create(control_plane).await;
        let uid = guarded_web(lab).await;
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        assert_says(
            says(lab, "a", "Blocked").await,
            &["default/web-0 is held by PodDisruptionBudget web"],
        );

        edit_pool(lab, json!({"drain": {"skipEviction": true}})).await;
        says(lab, "a", "EvictionSkipped").await;
        assert_eq!(request_status(lab, "a").await["phase"], "Drained");
        assert_eq!(lab.api.get(&pod_path("web-0")).await["metadata"]["uid"], uid);
    });
}

#[test]
fn while_one_pod_may_not_go_none_is_evicted() {
    scenario(async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        cluster(lab, &["a"], json!({"drain": {"deleteEmptyDirData": false}})).await;
        let mut cache = workload("Deployment", "cache", 1);
        cache["spec"]["template"]["spec"]["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
        lab.api.create_all([cache, disruption_budget("cache", 0), pod("bare", "bare", "a")]).await;
        healthy(lab, "cache", 1).await;
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        assert_says(
            says(lab, "a", "Blocked").await,
            &["default/bare has no controller", "drain.force"],
        );
        edit_pool(lab, json!({"drain": {"force": true}})).await;
        until("the next is named", async || {
            says(lab, "a", "Blocked").await.contains("has an emptyDir")
        })
        .await;

        // With its pool gone, the defaults do not take over.
        lab.api
            .create(pool("elsewhere", json!({"nodeSelector": {"matchLabels": {"no": "node"}}})))
            .await;
        lab.api.delete(&pod_path("bare")).await;
        lab.api.delete(&format!("{POOLS}/all")).await;
        says(lab, "a", "NoPool").await;
        goes_quiet(lab).await;
        assert_eq!(evictions(lab), 0);
        lab.api.create(pool("all", json!({}))).await;
        drained(lab, "a").await;
    });
}

#[test]
fn a_pod_that_the_cache_has_missed_keeps_the_node_from_counting_as_drained() {
    scenario(async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        cluster(lab, &["a"], json!({"paused": true, "drain": {"force": true}})).await;
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        until("it watches pods", async || {
            !lab.proxy.seen(|request| request.watches(PODS)).is_empty()
        })
        .await;
        let blind = lab.proxy.cut_watch(PODS).await;
        lab.api.create(pod("late", "late", "a")).await;
        edit_pool(lab, json!({"paused": false})).await;
        until("it has looked twice", async || {
            lab.proxy.seen(|r| r.query.contains("nodeName")).len() >= 2
        })
        .await;
        until("it is draining", async || request_status(lab, "a").await["phase"] == "Draining")
            .await;
        blind.heal();
        drained(lab, "a").await;
        assert!(lab.api.get(&pod_path("late")).await.is_null());
    });
}
