//! A version that runs beside the enforcing one, and only has its differences reported.

use super::*;

/// Waits for a comparison of this many subjects.
async fn compared(lab: &Lab, name: &str, subjects: usize) -> Value {
    policy_status(lab, name, "has been compared", |it| {
        it["phase"] == "Running" && it["shadow"]["subjects"] == subjects
    })
    .await["shadow"]
        .take()
}

#[test]
fn a_shadow_counts_and_shows_its_differences_and_then_takes_over() {
    scenario(async |lab| {
        let _controller = enforcing(lab, FLAGS).await;
        let old = swap(lab, ranges_with(""), "Running").await;
        lab.api.create_all((0..7).map(|n| node(format!("small-{n}")).pods(10))).await;
        lab.api.create(node("usual")).await;
        let candidate = ranges_with("sizeByPods: {}");
        lab.status("plan can find the flags", |status| status["cidr"].is_object()).await;

        let plan =
            lab.run(&program(), ["plan", "-f", "-", "-o", "json"], &candidate.to_string()).json();
        assert_eq!(plan["candidates"][0]["comparison"]["differing"], 7);

        lab.api.apply(in_mode("shadow", candidate.clone())).await;
        let shadow = compared(lab, "mine", 8).await;
        assert_eq!(shadow["enforcing"], old["running"]);
        assert_eq!([&shadow["compared"], &shadow["differing"], &shadow["failed"]], [8, 7, 0]);
        assert_eq!(shadow["examples"].as_array().unwrap().len(), 5);
        assert_says(shadow["examples"][0].to_string(), &["node small-0", "/24", "/27"]);
        assert_says(lab.event("ConfigMap/mine", "ShadowDiffers").await, &["small-0", "/27"]);
        assert_says(lab.nodeward(["status", "--wait"]).ok(), &["Shadow mine", "small-0"]);

        assert!(join(lab, node("before").pods(10)).await.ends_with("/24"));
        assert_eq!(compared(lab, "mine", 9).await["differing"], 8);
        goes_quiet(lab).await;
        assert!(swap(lab, candidate, "Running").await["shadow"].is_null());
        assert!(join(lab, node("after").pods(10)).await.ends_with("/27"));
    });
}

#[test]
fn a_shadow_that_traps_or_loops_changes_and_delays_no_decision() {
    scenario(async |lab| {
        // Nothing will stop the loop, so a decision that waited for it would never come.
        let controller =
            enforcing(lab, &format!("{FLAGS} --policy-fuel=1E --policy-timeout=1h")).await;
        swap(lab, giving(25), "Running").await;
        join(lab, node("a")).await;

        lab.api.apply(in_mode("shadow", unruly("misbehave: panic"))).await;
        let shadow = compared(lab, "mine", 1).await;
        assert_eq!([&shadow["failed"], &shadow["differing"]], [1, 0]);
        assert_says(shadow["examples"][0].to_string(), &["no thanks, a"]);
        assert_eq!(next_length(lab).await, 25);

        swap(lab, in_mode("shadow", unruly("misbehave: loop")), "Loading").await;
        let before = controller.cpu_time().unwrap();
        until("it spins", async || (controller.cpu_time().unwrap() - before).as_secs() >= 1).await;
        assert_eq!([next_length(lab).await, next_length(lab).await], [25, 25]);
        assert_eq!(controller.metric("nodeward_policy_failures_total").await, 0.0);
        swap(lab, giving(26), "Running").await;
        assert_eq!(next_length(lab).await, 26);
        controller.stop().await;
    });
}

#[test]
fn the_enforcing_version_goes_on_beside_its_shadow_after_a_restart() {
    scenario(async |lab| {
        let controller = enforcing(lab, FLAGS).await;
        swap(lab, giving(25), "Running").await;
        swap(lab, in_mode("shadow", giving(26)), "Running").await;
        controller.stop().await;
        let _controller = enforcing(lab, FLAGS).await;
        assert_eq!(next_length(lab).await, 25);
        assert_eq!(compared(lab, "mine", 1).await["differing"], 1);

        // Not even its own shadow stops it.
        swap(lab, in_mode("shadow", giving(25)), "Running").await;
        assert_eq!(next_length(lab).await, 25);
    });
}

#[test]
fn a_new_policy_in_shadow_sets_no_label_and_holds_no_node_back() {
    scenario(async |lab| {
        lab.api.join(node("a")).await;
        lab.api.join(node("b").label("probe/hold", "")).await;
        lab.api.create(pool("all", json!({"policies": ["spread", "gate"]}))).await;
        let settings = json!({"mode": "shadow", "settings.yaml": "labels: {example.com/new: '1'}"});
        lab.api.apply(policy_config_map("labels", "tagger", settings, Some(TAGGER_POLICY))).await;
        lab.api
            .apply(policy_config_map(
                "drain-order",
                "gate",
                json!({"mode": "shadow"}),
                Some(DRAIN_PROBE),
            ))
            .await;
        let _controller =
            lab.controller(&format!("--enforce=labels,drain --disable=cidr {QUICK}")).await;

        let labels = compared(lab, "tagger", 2).await;
        assert_eq!(labels["differing"], 2);
        assert_says(labels["examples"][0].to_string(), &["node a", "example.com/new"]);
        assert_says(
            compared(lab, "gate", 1).await["examples"][0].to_string(),
            &["pool all", "b waits"],
        );

        lab.api.create(drain_request("b", "b")).await;
        until("b is drained", async || {
            lab.api.list(REQUESTS).await[0]["status"]["phase"] == "Drained"
        })
        .await;
        assert!(lab.labels().await["a"]["example.com/new"].is_null());
    });
}
