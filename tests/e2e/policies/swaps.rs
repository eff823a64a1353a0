//! How one version gives way to the next, and when it does not.

use super::*;

#[test]
fn a_named_policy_never_falls_back() {
    scenario(async |lab| {
        let _controller = enforcing(lab, FLAGS).await;
        lab.api.create(node("a")).await;
        assert_says(
            waits(lab, "a", "PolicyNotLoaded").await,
            &["ConfigMap nodeward-system/mine", "nodeward.io/hook=cidr"],
        );
        assert_eq!(condition_is(lab, "Available", "False").await["reason"], "PolicyNotLoaded");

        lab.api.apply(ranges_with("sizeByPods: {addressesPerPod: 1}")).await;
        assert_eq!(lab.served("a").await, "10.0.0.0/25");

        swap(lab, policy(json!({"mode": "off", "setings.yaml": ""}), None), "Off").await;
        assert_says(lab.event("ConfigMap/mine", "UnknownKey").await, &["setings.yaml"]);
        lab.api.create(node("b")).await;
        assert_says(waits(lab, "b", "PolicyNotLoaded").await, &["mode is off"]);

        // What was turned off does not come back for want of something better.
        swap(lab, module(b"broken"), "Refused").await;
        lab.renewals(2).await;
        until("it names the new cause", async || {
            waits(lab, "b", "PolicyNotLoaded").await.contains("not WebAssembly")
        })
        .await;
    });
}

#[test]
fn the_last_good_version_outlives_a_restart_and_a_failover_beside_another_policy() {
    scenario(async |lab| {
        let flags = format!("--enforce=cidr,labels --disable=drain {FLAGS} {QUICK} {SHORT_LEASE}");
        let first = lab.controller(&flags).await;
        let settings = json!({"settings.yaml": "labels: {example.com/tagged: 'true'}"});
        let tagger = policy_config_map("labels", "tagger", settings, Some(TAGGER_POLICY));
        let tagging = swap(lab, tagger, "Running").await;
        let good = swap(lab, giving(26), "Running").await;
        let refused = swap(lab, ranges_with("sizeByPod: {}"), "Refused").await;
        assert_eq!(refused["running"], good["running"]);
        assert!(
            refused["wanted"]
                .as_str()
                .is_some_and(|it| it.starts_with("sha256:") && it != good["wanted"])
        );
        assert_error(&refused, &["unknown field `sizeByPod`"]);
        let [wanted, running] = ["wanted", "running"].map(|field| refused[field].as_str().unwrap());
        assert_says(
            lab.event("ConfigMap/mine", "PolicyRejected").await,
            &[wanted, running, "sizeByPod"],
        );

        let both_run = async || {
            assert_eq!(next_length(lab).await, 26);
            until("every node is tagged", async || {
                lab.labels().await.values().all(|labels| labels["example.com/tagged"] == "true")
            })
            .await;
            assert_eq!(
                policy_status(lab, "mine", "is refused", |it| it["phase"] == "Refused").await,
                refused
            );
            assert_eq!(
                policy_status(lab, "tagger", "runs", |it| it["phase"] == "Running").await,
                tagging
            );
        };
        first.stop().await;
        let second = lab.controller(&flags).await;
        both_run().await;
        // This one has never seen the good ConfigMap either.
        let standby = lab.controller(&flags).await;
        standby.ready().await;
        second.kill();
        both_run().await;

        assert_says(lab.nodeward(["plan"]).stderr, &["the controller still decides with", running]);
        let node = lab.cidrs().await.into_keys().next().unwrap();
        assert_says(lab.nodeward(["explain", &node]).ok(), &["/26"]);
        assert_says(
            lab.nodeward(["explain", &node, "--cidr-policy=builtin:ranges"]).ok(),
            &["/24"],
        );
    });
}

#[test]
fn the_running_digest_changes_only_once_calls_use_it() {
    scenario(async |lab| {
        let controller = enforcing(lab, &format!("{FLAGS} --policy-compile-time=1h")).await;
        let old = swap(lab, giving(25), "Running").await["running"].take();
        let endless =
            gzipped(&gzip(&Handmade::giving(26).slow_to_compile(MINUTES_TO_COMPILE).build()));
        assert_eq!(swap(lab, endless, "Loading").await["running"], old);
        assert_eq!((controller.children().unwrap(), next_length(lab).await), (1, 25));

        lab.api.apply(giving(27)).await;
        until("the new version runs", async || {
            let is_new = entry(&lab.api.get(STATUS).await["status"], "mine")["running"] != old;
            let length = next_length(lab).await;
            assert!(length == 27 || (length == 25 && !is_new), "a node got a /{length}");
            is_new
        })
        .await;
        until("the compiler that is not wanted is gone", async || {
            controller.children().unwrap() == 0
        })
        .await;
    });
}

#[test]
fn a_version_does_not_decide_until_it_is_stored() {
    scenario(async |lab| {
        let _controller = enforcing(lab, FLAGS).await;
        let old = swap(lab, giving(25), "Running").await["running"].take();
        let denied = lab.proxy.inject(Fault::Fail(403), |request| request.writes(CONFIG_MAPS));
        let waiting = swap(lab, giving(26), "Waiting").await;
        assert_error(&waiting, &["cannot be stored as the last good version"]);
        assert_eq!((&waiting["running"], next_length(lab).await), (&old, 25));

        denied.heal();
        let new = policy_status(lab, "mine", "runs", |it| it["phase"] == "Running").await;
        assert_eq!(next_length(lab).await, 26);
        let swapped = async || {
            lab.api.list(EVENTS).await.iter().any(|event| {
                event["reason"] == "PolicySwapped"
                    && event["message"].as_str().unwrap().contains(new["running"].as_str().unwrap())
            })
        };
        until("an Event says so", swapped).await;

        lab.api.delete(&format!("{CONFIG_MAPS}/mine.cidr.last-good")).await;
        until("the record is back", async || {
            !lab.api.get(&format!("{CONFIG_MAPS}/mine.cidr.last-good")).await.is_null()
        })
        .await;
        goes_quiet(lab).await;
    });
}

#[test]
fn a_version_that_fails_where_the_running_one_does_not_is_refused() {
    scenario(async |lab| {
        let controller = enforcing(lab, FLAGS).await;
        swap(lab, unruly("length: 25"), "Running").await;
        join(lab, node("sound")).await;
        lab.api.create(node("cursed").label("misbehave", "panic")).await;
        waits(lab, "cursed", "PolicyTrapped").await;

        for (how, cause) in [
            ("panic", "no thanks, sound"),
            ("loop", "out of fuel"),
            ("outside", "is outside range"),
        ] {
            let refused = swap(lab, unruly(&format!("misbehave: {how}")), "Refused").await;
            assert_error(&refused, &["failed its trial on node sound", cause]);
        }

        // With no node left to fail on, another trial would pass.
        until("the refusal is stored", async || {
            let record = lab.api.get(&format!("{CONFIG_MAPS}/mine.cidr.last-good")).await;
            record["metadata"].to_string().contains("is outside range")
        })
        .await;
        controller.stop().await;
        delete_node(lab, "sound").await;
        let _controller = enforcing(lab, FLAGS).await;
        lab.renewals(4).await;
        assert_eq!(next_length(lab).await, 25);
        // That both fail for one node is no reason to keep the old one.
        swap(lab, unruly("length: 26"), "Running").await;
        assert_eq!(next_length(lab).await, 26);
    });
}

#[test]
fn a_first_version_that_fails_on_half_the_nodes_is_refused_each_time_that_it_is_applied() {
    scenario(async |lab| {
        lab.api.create_all([node("sound"), node("cursed").label("misbehave", "panic")]).await;
        let _controller = enforcing(lab, FLAGS).await;
        for _ in 0..2 {
            let refused = swap(lab, unruly("length: 25"), "Refused").await;
            assert_error(&refused, &["failed its trial on node cursed", "no thanks, cursed"]);
            assert_eq!(refused["running"], "");
            waits(lab, "sound", "PolicyNotLoaded").await;
            lab.api.delete(&format!("{CONFIG_MAPS}/mine")).await;
        }
        swap(lab, giving(26), "Running").await;
        assert_eq!(lab.all_served().await.len(), 2);
    });
}

#[test]
fn a_drain_order_trial_sees_pods_although_no_drain_is_requested() {
    scenario(async |lab| {
        let pool = pool("all", json!({"policies": ["mine"]}));
        lab.api.create_all([service_account("default"), node("a").into(), pool]).await;
        lab.api.create(pod("web-0", "web", "a")).await;
        let controller = lab.controller(&format!("--disable=cidr,labels {QUICK}")).await;
        // It looks at the first pod's first budget, and panics if either is missing.
        let settings = json!({"settings.yaml": "echo: true"});
        let echo = policy_config_map("drain-order", "mine", settings, Some(GREEDY_POLICY));
        assert_error(&swap(lab, echo.clone(), "Refused").await, &["failed its trial on pool all"]);
        lab.api.create(disruption_budget("web", 1)).await;
        swap(lab, in_mode("enforce", echo), "Running").await;
        until("it has stopped watching pods", async || {
            controller.metric("nodeward_cache_objects{resource=\"pods\"}").await == 0.0
        })
        .await;
    });
}

#[test]
fn no_decision_fails_or_is_lost_while_versions_change() {
    scenario(async |lab| {
        let controller = enforcing(lab, FLAGS).await;
        swap(lab, giving(24), "Running").await;
        for round in 0..12 {
            let nodes = (0..20).map(|n| node(format!("n{round}-{n}")));
            tokio::join!(lab.api.create_all(nodes), swap(lab, giving(25 + round % 3), "Running"));
        }
        assert_eq!(lab.all_served().await.len(), 240);
        assert_eq!(controller.metric("nodeward_policy_failures_total").await, 0.0);
        for status in lab
            .status_history()
            .await
            .iter()
            .skip_while(|status| entry(status, "mine")["phase"] != "Running")
        {
            assert!(
                entry(status, "mine")["running"] != "" && status["cidr"]["nodes"]["waiting"] == 0,
                "{status}"
            );
        }
    });
}

#[test]
fn status_wait_gives_a_pipeline_the_verdict_on_what_it_has_just_applied() {
    scenario(async |lab| {
        let controller = enforcing(lab, FLAGS).await;
        swap(lab, giving(25), "Running").await;
        lab.nodeward(["status", "--wait"]).ok();

        // The status still says that all is well.
        controller.pause();
        lab.api.apply(module(b"broken")).await;
        assert_eq!(lab.nodeward(["status", "--wait", "--timeout=1s"]).code, Some(1));
        controller.resume();
        let refused = lab.nodeward(["status", "--wait", "--timeout=1h"]);
        assert_eq!(refused.code, Some(1));
        assert_says(refused.stderr, &["policy mine is refused", "it is not WebAssembly"]);

        lab.api.apply(giving(26)).await;
        lab.nodeward(["status", "--wait"]).ok();
        assert_eq!(next_length(lab).await, 26);
    });
}

#[test]
fn a_policy_that_nothing_would_ask_is_reported() {
    scenario(async |lab| {
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/8").await;
        lab.api.apply(giving(25)).await;
        policy_status(lab, "mine", "is unused", |it| it["unused"] == true).await;
        assert_says(lab.event("ConfigMap/mine", "PolicyUnused").await, &["--cidr-policy"]);
        assert_eq!(next_length(lab).await, 24);

        let typo =
            swap(lab, policy_config_map("cdir", "typo", json!({}), Some(UNRULY_POLICY)), "Refused")
                .await;
        assert_error(&typo, &["cdir", "cidr"]);
    });
}
