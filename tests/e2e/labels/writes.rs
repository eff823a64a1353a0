//! What is written, and when nothing is.

use super::*;

#[test]
fn a_label_that_is_removed_by_hand_is_put_back_and_so_are_a_recreated_nodes() {
    upstream_scenario(async |lab| {
        fleet(lab, 1, 0).await;
        let _controller = labelling(lab, "").await;
        gets_labels(lab, "n0000", "F/seen=true").await;
        for tampering in [Value::Null, "false".into()] {
            let labels = json!({full("F/seen"): tampering, "mine": "1"});
            lab.api.patch(&format!("{NODES}/n0000"), json!({"metadata": {"labels": labels}})).await;
            gets_labels(lab, "n0000", "F/seen=true,mine=1").await;
        }
        delete_node(lab, "n0000").await;
        lab.api.create(node("n0000")).await;
        gets_labels(lab, "n0000", "F/seen=true").await;
        goes_quiet(lab).await;
        assert_eq!(node_writes(lab), 4);
    });
}

#[test]
fn an_observer_counts_the_nodes_that_would_differ_and_a_selector_narrows_the_writes() {
    upstream_scenario(async |lab| {
        fleet(lab, 3, 0).await;
        let agrees =
            json!({"labels": {full("F/seen"): "true"}, "annotations": {TRACKED_LABELS: "seen"}});
        lab.api.patch(&format!("{NODES}/n0000"), json!({"metadata": agrees})).await;
        for flags in ["", "--enforce=all --no-publish"] {
            let controller = lab.controller(&format!("{QUICK} {flags}")).await;
            has_planned(lab, &controller).await;
            let status = lab
                .status("two differ", |status| status["labels"]["nodes"]["differing"] == 2)
                .await;
            assert_eq!((&status["labels"]["mode"], node_writes(lab)), (&json!("observe"), 0));
            eventually_prints(lab, "status", &["observing", "2 differing"]).await;
            controller.stop().await;
        }

        let _controller = labelling(lab, "--node-selector=pool=canary").await;
        lab.api
            .patch(&format!("{NODES}/n0001"), json!({"metadata": {"labels": {"pool": "canary"}}}))
            .await;
        gets_labels(lab, "n0001", "F/seen=true,pool=canary").await;
        let counts = json!({"total": 3, "selected": 1, "differing": 1, "pending": 0, "held": 0, "withoutFeatures": 0});
        lab.status("one is left", |status| status["labels"]["nodes"] == counts).await;
        assert_eq!((labels_of(lab, "n0002").await, node_writes(lab)), (String::new(), 1));
    });
}

#[test]
fn a_node_with_no_features_keeps_its_labels_until_a_person_approves() {
    upstream_scenario(async |lab| {
        let tracked = node("a")
            .label(&full("F/gpu"), "true")
            .label("example.com/site", "oslo")
            .label(&full("F/foreign"), "1");
        lab.api.create(tracked.annotation(TRACKED_LABELS, "example.com/site,gpu")).await;
        let controller = labelling(lab, "").await;
        let hold = held(lab, "Partial", 1).await;
        assert_says(
            hold.to_string(),
            &["no NodeFeature named after the node", "example.com/site", &full("F/gpu")],
        );
        assert_eq!(condition_is(lab, "LabelsDegraded", "True").await["reason"], "ChangesHeld");
        eventually_prints(
            lab,
            "status",
            &[
                "1 with no NodeFeature",
                &format!("nodeward approve {}", hold["digest"].as_str().unwrap()),
            ],
        )
        .await;

        let wrong = lab.nodeward(["approve", "0123456789abcdef"]);
        assert_eq!(wrong.code, Some(1));
        assert_says(wrong.stderr, &["no hold has the digest", hold["digest"].as_str().unwrap()]);

        // The approval waits for a controller, and the next one finds the same hold.
        controller.stop().await;
        assert_eq!(node_writes(lab), 0);
        assert_says(approve(lab, &hold), &["Approved", "Nodes: a"]);
        let backup = json!({"spec": lab.api.get(STATUS).await["spec"]});
        let refusal = lab.proxy.inject(Fault::Fail(500), |request| request.writes(NODES));
        let controller = labelling(lab, "").await;
        nothing_is_held(lab).await;
        let digest = hold["digest"].as_str().unwrap();
        assert_says(lab.nodeward(["approve", digest]).stderr, &["has been approved already"]);
        drop(refusal);
        gets_labels(lab, "a", "F/foreign=1").await;
        no_approvals(lab).await;
        controller.logged("removed an approval").await;
        let writes = node_writes(lab);
        condition_is(lab, "LabelsDegraded", "False").await;

        // The very same hold, again.
        let labels = json!({full("F/gpu"): "true", "example.com/site": "oslo"});
        let again =
            json!({"labels": labels, "annotations": {TRACKED_LABELS: "example.com/site,gpu"}});
        lab.api.patch(&format!("{NODES}/a"), json!({"metadata": again})).await;
        assert_eq!(held(lab, "Partial", 1).await, hold);

        // A restore of HostStatus brings the used approval back, and it approves nothing.
        lab.api.patch(STATUS, backup).await;
        no_approvals(lab).await;
        goes_quiet(lab).await;
        let accepted = lab.proxy.seen(|it| it.writes(NODES) && it.status == Some(200));
        assert_eq!((accepted.len(), node_writes(lab)), (1, writes));
    });
}

#[test]
fn deleting_every_node_feature_or_their_crd_strips_nothing() {
    upstream_scenario(async |lab| {
        fleet(lab, 5, 5).await;
        lab.api.create(gpu_rule("{gpu: 'true'}", "a")).await;
        let _controller = labelling(lab, "").await;
        carried_by(lab, "F/gpu", 5).await;
        let before = (lab.labels().await, node_writes(lab));

        lab.api.delete(&format!("{CRDS}/nodefeatures.nfd.k8s-sigs.io")).await;
        held(lab, "Partial", 5).await;
        until("the kind is gone", async || lab.api.get(FEATURES).await.is_null()).await;
        goes_quiet(lab).await;
        assert_eq!((lab.labels().await, node_writes(lab)), before);
    });
}

#[test]
fn at_rest_nothing_is_listed_or_written() {
    upstream_scenario(async |lab| {
        fleet(lab, 50, 10).await;
        lab.api
            .create_all([gpu_rule("{gpu: 'true'}", "a"), daemon_set("driver", "F/gpu", false)])
            .await;
        let controller = labelling(lab, "").await;
        carried_by(lab, "F/seen", 50).await;
        goes_quiet(lab).await;
        assert_eq!(node_writes(lab), 50, "one patch for each node");

        let requests = || {
            lab.proxy
                .seen(|request| request.path != LEASE && !request.query.contains("watch=true"))
                .len()
        };
        let asked = async || controller.metric("nodeward_policy_call_duration_seconds_count").await;
        let before = (requests(), asked().await);
        // Neither a heartbeat nor a worker that publishes the same again is news.
        for name in names(50) {
            let conditions = json!([{"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T00:00:00Z"}]);
            lab.api
                .patch(
                    &format!("{NODES}/{name}/status"),
                    json!({"status": {"conditions": conditions}}),
                )
                .await;
            lab.api
                .patch(
                    &format!("{OWN_FEATURES}/{name}"),
                    json!({"metadata": {"annotations": {"at": "noon"}}}),
                )
                .await;
        }
        lab.renewals(10).await;
        assert_eq!((requests(), asked().await), before);
    });
}

#[test]
fn nodes_share_a_call_unless_they_differ_in_something_that_was_read() {
    upstream_scenario(async |lab| {
        let tests = [
            ("flag", "cpu.id, matchExpressions: {x: {op: Exists}}"),
            ("name", "cpu.more, matchName: {op: InRegexp, value: [x]}"),
            ("value", "gpu.kind, matchExpressions: {name: {op: In, value: [x]}}"),
            ("instance", "pci.device, matchExpressions: {vendor: {op: In, value: [x]}}"),
            ("kind", "usb.device"),
        ];
        let all = tests.map(|(key, term)| {
            format!("{{name: {key}, labels: {{{key}: '1'}}, matchFeatures: [{{feature: {term}}}]}}")
        });
        lab.api.apply(rules("all", &format!("[{}]", all.join(",")))).await;
        let plain = |name: &str| {
            let known = features(name).flag("cpu.id", "a").flag("cpu.more", "a");
            let known =
                known.attribute("gpu.kind", "name", "a").attribute("gpu.kind", "unread", name);
            known.instance("pci.device", json!({"vendor": "a"})).label("seen", "1")
        };
        let odd = [
            ("flag", plain("z-flag").flag("cpu.id", "x")),
            ("name", plain("z-name").flag("cpu.more", "x")),
            ("value", plain("z-value").attribute("gpu.kind", "name", "x")),
            ("instance", plain("z-instance").instance("pci.device", json!({"vendor": "x"}))),
            ("kind", plain("z-kind").instance("usb.device", json!({"vendor": "a"}))),
            ("asked", plain("z-asked").label("asked", "1")),
        ];
        lab.api.create_all(names(20).map(|name| plain(&name))).await;
        lab.api.create_all(odd.iter().map(|(_, features)| features.clone())).await;
        lab.api
            .create_all(names(20).chain(odd.iter().map(|(key, _)| format!("z-{key}"))).map(node))
            .await;

        let controller = labelling(lab, "").await;
        for (key, _) in &odd {
            let mut wanted = [format!("F/{key}=1"), "F/seen=1".into()];
            wanted.sort();
            gets_labels(lab, &format!("z-{key}"), &wanted.join(",")).await;
        }
        gets_labels(lab, "n0019", "F/seen=1").await;
        let calls = controller.metric("nodeward_policy_call_duration_seconds_count").await;
        assert!(calls < 20.0, "{calls} calls");
    });
}
