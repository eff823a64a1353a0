//! A pool's fields, and its status.

use std::time::{Duration, SystemTime};

use super::*;

#[test]
fn the_api_server_refuses_bad_values_and_fills_in_defaults() {
    scenario(async |lab| {
        let spec = lab.api.create(pool("all", json!({}))).await["spec"].take();
        let drain = json!({"timeout": "10m", "settle": "0s", "force": false, "deleteEmptyDirData": true, "skipEviction": false, "taintWaiting": false});
        assert_eq!(
            spec,
            json!({"nodeSelector": {}, "maxParallel": 1, "paused": false, "drain": drain})
        );

        let window = |days: &str, start: &str| json!({"windows": [{"days": [days], "start": start, "end": "04:00"}]});
        for (spec, says) in [
            (json!({"maxParallel": "five"}), "maxParallel"),
            (json!({"maxParallel": 0}), "maxParallel"),
            (json!({"maxUnavailable": "101%"}), "maxUnavailable"),
            (json!({"drain": {"timeout": "soon"}}), "timeout"),
            (json!({"drain": {"timeout": "0s"}}), "at least 1s"),
            (json!({"trialTimeout": "0s"}), "at least 1s"),
            (json!({"drain": {"settle": "-1s"}}), "settle"),
            (window("Saturday", "22:00"), "days"),
            (window("Sat", "24:00"), "start"),
            (json!({"topology": [{"key": ZONE, "maxDomains": 0}]}), "maxDomains"),
            (
                json!({"nodeSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}),
                "need values",
            ),
        ] {
            assert_says(
                lab.api
                    .try_patch(&format!("{POOLS}/all"), json!({"spec": spec}))
                    .await
                    .unwrap_err(),
                &[says],
            );
        }
        ask(lab, &["a"]).await;
        let moved =
            lab.api.try_patch(&format!("{REQUESTS}/a"), json!({"spec": {"nodeName": "b"}})).await;
        assert_says(moved.unwrap_err(), &["cannot be changed"]);
        assert_eq!(
            request_status(lab, "a").await,
            json!({"observedGeneration": -1, "conditions": []})
        );
    });
}

#[test]
fn a_broken_pool_stops_alone_and_a_request_with_no_node_or_no_pool_says_so() {
    scenario(async |lab| {
        let of = |group: &str, mut spec: Value| {
            spec["nodeSelector"] = json!({"matchLabels": {"group": group}});
            pool(group, spec)
        };
        let windows = json!([{"start": "00:00", "end": "00:00", "timeZone": "Mars/Olympus"}]);
        lab.api
            .create_all([
                of("all", json!({"windows": windows})),
                of("b", json!({"policies": ["absent"]})),
                of("c", json!({})),
            ])
            .await;
        lab.api
            .create_all(
                [("a", "all"), ("b", "b"), ("c", "c"), ("d", "none")]
                    .map(|(name, group)| node(name).label("group", group)),
            )
            .await;
        ask(lab, &["a", "b", "c", "d", "e"]).await;
        let _controller = draining(lab, "").await;

        drained(lab, "c").await;
        assert_says(says(lab, "a", "InvalidPool").await, &["Mars/Olympus"]);
        assert_says(says(lab, "b", "PolicyNotLoaded").await, &["absent"]);
        says(lab, "d", "NoPool").await;
        says(lab, "e", "NodeNotFound").await;
        lab.event("DrainRequest/e", "NodeNotFound").await;
        pool_status(lab, "it is not ready", |status| {
            condition(status, "Ready")["reason"] == "InvalidPool"
        })
        .await;
        assert_says(lab.event("MaintenancePool/b", "PolicyNotLoaded").await, &["absent"]);

        // A laxer pool takes only the node that no more specific one has.
        lab.api.create(pool("a-catch-all", json!({"maxParallel": "100%"}))).await;
        drained(lab, "d").await;
        assert_eq!(
            (lab.cordons().await.len(), &request_status(lab, "a").await["pool"]),
            (2, &json!("all"))
        );
    });
}

#[test]
fn a_pause_and_a_closed_window_hold_nodes_back_and_urgent_skips_only_the_window() {
    scenario(async |lab| {
        let hour = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 3600;
        let window = |from: u64, to: u64| json!([{"start": format!("{:02}:00", (hour + from) % 24), "end": format!("{:02}:00", (hour + to) % 24)}]);
        cluster(lab, &["a", "b"], json!({"maxParallel": 2, "windows": window(3, 4)})).await;
        pause(lab, "true".into()).await;
        let mut urgent = drain_request("a", "a");
        urgent["spec"]["urgent"] = true.into();
        lab.api.create_all([urgent, drain_request("b", "b")]).await;
        let _controller = draining(lab, "").await;
        says(lab, "a", "Paused").await;
        pause(lab, Value::Null).await;
        drained(lab, "a").await;
        assert_says(
            says(lab, "b", "WindowClosed").await,
            &[&format!("T{:02}:00:00Z", (hour + 3) % 24)],
        );
        edit_pool(lab, json!({"windows": window(23, 2)})).await;
        drained(lab, "b").await;
    });
}

#[test]
fn topology_limits_and_spread_keep_a_roll_to_one_zone_at_a_time() {
    scenario(async |lab| {
        let nodes = [("a1", "z1"), ("b1", "z2"), ("c1", "z1"), ("d1", "z2"), ("e1", "z1")];
        lab.api.create_all(nodes.map(|(name, zone)| node(name).label(ZONE, zone))).await;
        lab.api.create(pool("all", json!({"maxParallel": "80%", "topology": [{"key": ZONE, "maxDomains": 1, "maxPerDomain": 2}]}))).await;
        lab.allow_cordons(2);
        ask(lab, &nodes.map(|(name, _)| name)).await;
        let _controller = draining(lab, "").await;
        assert_says(says(lab, "e1", "TopologyLimit").await, &["maxPerDomain"]);
        assert_says(says(lab, "b1", "TopologyLimit").await, &["maxDomains"]);
        let counts = json!({"total": 5, "waiting": 3, "holding": 2, "unavailable": 2, "maxParallel": 4, "maxUnavailable": 4});
        pool_status(lab, "it counts them", |status| status["nodes"] == counts).await;
        roll(lab, 0).await;
        let zones: Vec<_> = lab
            .cordons()
            .await
            .iter()
            .map(|name| nodes.iter().find(|(other, _)| other == name).unwrap().1)
            .collect();
        assert_eq!(zones, ["z1", "z1", "z1", "z2", "z2"]);
    });
}

#[test]
fn a_cordon_that_is_left_when_the_job_stops_enforcing_is_reported() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        let controller = draining(lab, "").await;
        ask(lab, &["a"]).await;
        drained(lab, "a").await;
        controller.stop().await;

        let _observer = lab.controller(&format!("--disable=cidr,labels {QUICK}")).await;
        until("it finds the cordon", async || {
            condition_is(lab, "DrainDegraded", "True").await["reason"] == "CordonLeft"
        })
        .await;
        assert_says(lab.nodeward(["release", "a", "--force"]).stderr, &["lifts no cordon"]);
        eventually_prints(lab, "status", &["node/a (CordonLeft)"]).await;
    });
}

#[test]
fn an_observer_says_what_it_would_do_and_touches_no_node_or_ledger() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({"drain": {"taintWaiting": true}})).await;
        ask(lab, &["a", "b"]).await;
        let _controller = lab.controller(&format!("--disable=cidr,labels {QUICK}")).await;
        assert_says(says(lab, "a", "Observing").await, &["--enforce=drain"]);
        lab.status("it counts them", |status| {
            status["drain"]["holding"] == 1 && status["drain"]["waiting"] == 1
        })
        .await;
        goes_quiet(lab).await;
        // It reads the brake's ledgers, to say what would be held.
        let touches = |request: &Seen| {
            request.writes(NODES)
                || request.path.contains("drainledgers")
                || (request.is_write() && request.path.contains("ledgers"))
        };
        assert!(lab.proxy.seen(touches).is_empty());
    });
}

#[test]
fn a_taint_that_is_refused_is_reported_on_its_node() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({"drain": {"taintWaiting": true}})).await;
        let _controller = draining(lab, "").await;
        ask(lab, &["a"]).await;
        drained(lab, "a").await;
        let _refusal =
            lab.proxy.inject(Fault::Fail(500), |request| request.writes(&format!("{NODES}/b")));
        ask(lab, &["b"]).await;
        assert_says(lab.event("Node/b", "RequestFailed").await, &["HTTP 500"]);
    });
}

#[test]
fn fifty_quick_edits_converge_although_the_watch_lags() {
    scenario(async |lab| {
        let _controller = draining(lab, "--degraded-after=1s").await;
        // A pool whose policy is slow to compile would be degraded meanwhile.
        condition_is(lab, "Ready", "True").await;
        cluster(lab, &["a"], json!({})).await;
        pool_status(lab, "it is ready", |status| condition(status, "Ready")["status"] == "True")
            .await;
        let version = lab.api.version(POOLS).await;
        let _lag = lab
            .proxy
            .inject(Fault::Delay(Duration::from_millis(100)), |request| request.writes(POOLS));
        for n in 2..=51 {
            let lag = if n % 5 == 0 { Some(lab.proxy.cut_watch(POOLS).await) } else { None };
            edit_pool(lab, json!({"maxParallel": n})).await;
            drop(lag);
        }
        let mut generations = Vec::new();
        let watch = lab.api.watch(POOLS, version, |pool, _| {
            generations.extend(pool["status"]["observedGeneration"].as_i64());
            match pool["status"]["nodes"]["maxParallel"] == 51 {
                true => std::ops::ControlFlow::Break(()),
                false => std::ops::ControlFlow::Continue(()),
            }
        });
        tokio::time::timeout(Duration::from_secs(120), watch).await.unwrap().unwrap();
        assert!(generations.is_sorted() && generations.last() == Some(&51), "{generations:?}");
        goes_quiet(lab).await;
        assert!(lab.proxy.seen(|request| request.status == Some(409)).is_empty());
        let history = lab.status_history().await;
        assert!(history.iter().all(|status| condition(status, "Degraded")["status"] == "False"));
    });
}
