//! Policies in ConfigMaps, good and bad, under the real controller.

use crate::support::*;

const FLAGS: &str = "--cluster-cidr=10.0.0.0/16 --cidr-policy=mine";

#[test]
fn a_policy_that_misbehaves_holds_up_only_the_node_that_it_fails_for() {
    scenario(async |lab| {
        lab.api.apply(policy(json!({}), Some(UNRULY_POLICY))).await;
        let controller =
            enforcing(lab, &format!("{FLAGS} --policy-fuel=5M --policy-memory=16Mi")).await;
        for (n, (how, reason, detail)) in [
            ("loop", "PolicyOutOfFuel", "--policy-fuel is 5000000"),
            ("panic", "PolicyTrapped", "no thanks, panic"),
            ("outside", "PolicyAnswerRefused", "192.0.2.0/24 is outside range --cluster-cidr"),
            ("hoard-memory", "PolicyOutOfMemory", "16777216 bytes"),
            ("flood-choices", "PolicyAnswerTooLarge", "256 choices"),
            ("error", "PolicyFailed", r"not\ntoday \u{1b}[31m"),
        ]
        .into_iter()
        .enumerate()
        {
            lab.api.create(node(how).label("misbehave", how)).await;
            assert_eq!(join(lab, node(format!("good-{n}"))).await, format!("10.0.{n}.0/24"));
            let message = waits(lab, how, reason).await;
            assert_says(&message, &[&format!("policy mine failed for node {how}"), detail]);
            assert_says(lab.event(&format!("Node/{how}"), reason).await, &[detail]);
            let failures = format!(
                r#"nodeward_policy_failures_total{{hook="cidr",policy="mine",reason="{reason}"}}"#
            );
            assert!(controller.metric(&failures).await >= 1.0);
        }
        controller.ready().await;

        lab.api
            .patch(&format!("{NODES}/loop"), json!({"metadata": {"labels": {"misbehave": null}}}))
            .await;
        lab.served("loop").await;
        lab.api.apply(ranges_with("")).await;
        lab.all_served().await;
    });
}

#[test]
fn the_clock_stops_what_fuel_does_not_and_sigterm_does_not_wait_for_it() {
    scenario(async |lab| {
        lab.api.apply(policy(json!({}), Some(UNRULY_POLICY))).await;
        lab.api.create(node("a").label("misbehave", "loop")).await;
        let controller =
            enforcing(lab, &format!("{FLAGS} --policy-fuel=1E --policy-timeout=300ms")).await;
        assert_says(waits(lab, "a", "PolicyTimedOut").await, &["policy mine", "node a", "300ms"]);
        controller.stop().await;

        let controller =
            enforcing(lab, &format!("{FLAGS} --policy-fuel=1E --policy-timeout=1h")).await;
        until("it has begun", async || {
            controller.http("/metrics").await.1.contains("policy=\"mine\"")
        })
        .await;
        lab.renewals(3).await;
        controller.stop().await;
    });
}

#[test]
fn a_policys_log_is_capped_and_stays_text() {
    scenario(async |lab| {
        lab.api.apply(policy(json!({"settings.yaml": "onLoad: warn"}), Some(UNRULY_POLICY))).await;
        let controller = enforcing(lab, &format!("{FLAGS} --log-format=json")).await;
        join(lab, node("a").label("misbehave", "flood-log")).await;
        assert_eq!(lab.event("ConfigMap/mine", "PolicyWarning").await, "mine is uneasy");

        let log = controller.log();
        let whole_lines = log[..log.rfind('\n').unwrap()].lines();
        let lines: Vec<Value> =
            whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect();
        let chatter: Vec<_> =
            lines.iter().filter(|line| line["message"] == r"chatter\nforged").collect();
        assert_eq!(chatter.len(), 16);
        assert_eq!(
            (&chatter[0]["policy"], &chatter[0]["subject"]),
            (&json!("mine"), &json!("node a"))
        );
        assert_eq!(log.matches("past the limit of 16 a call").count(), 1);
    });
}

#[test]
fn a_named_policy_never_falls_back_and_a_broken_edit_changes_nothing() {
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
        let good =
            lab.status("it runs", |status| status["policies"][0]["error"] == "").await["policies"]
                [0]
            .take();
        assert_eq!(good["wanted"], good["running"]);

        for (n, (broken, cause)) in [
            (ranges_with("sizeByPod: {}"), "unknown field `sizeByPod`"),
            (ranges_with("groupBy: {label: a, ipv4PrefixLength: /20}"), "groupBy.ipv4PrefixLength"),
            (policy(json!({}), Some(b"#!/bin/sh")), "not WebAssembly"),
            (policy(json!({"source": "builtin:nope"}), None), "no built-in policy"),
        ]
        .into_iter()
        .enumerate()
        {
            lab.api.apply(broken).await;
            let names_cause =
                |status: &Value| status["policies"][0]["error"].as_str().unwrap().contains(cause);
            let refused = lab.status(cause, names_cause).await["policies"][0].take();
            assert!(
                refused["running"] == good["running"] && refused["wanted"] != good["wanted"],
                "{refused}"
            );
            assert!(join(lab, node(format!("n{n}"))).await.ends_with("/25"));
        }
        assert_says(
            lab.event("ConfigMap/mine", "PolicyRejected").await,
            &["the last one still runs"],
        );

        assert_says(lab.nodeward(["plan"]).stderr, &["the controller still decides with sha256:"]);
        let built_in = lab.nodeward(["explain", "a", "--cidr-policy=builtin:ranges"]).ok();
        assert_says(built_in, &["/24 in 10.0.0.0/16"]);

        lab.api
            .apply(policy(
                json!({"source": "builtin:ranges", "mode": "off", "setings.yaml": ""}),
                None,
            ))
            .await;
        assert_says(lab.event("ConfigMap/mine", "UnknownKey").await, &["setings.yaml"]);
        lab.api.create(node("b")).await;
        assert_says(waits(lab, "b", "PolicyNotLoaded").await, &["mode is off"]);
    });
}

#[test]
fn ranges_sizes_blocks_and_keeps_racks_together() {
    scenario(async |lab| {
        let settings =
            "sizeByPods: {}\ngroupBy: {label: rack, ipv4PrefixLength: 22, ipv6PrefixLength: 60}";
        lab.api.apply(ranges_with(settings)).await;
        let _controller =
            enforcing(lab, "--cluster-cidr=10.0.0.0/16,fd00::/48 --cidr-policy=mine").await;
        let in_rack = |name, rack, pods| node(name).label("rack", rack).pods(pods);
        for (node, want) in [
            (in_rack("a1", "a", 30), "10.0.0.0/26,fd00::/64"),
            (in_rack("b1", "b", 110), "10.0.4.0/24,fd00:0:0:10::/64"),
            (node("no-rack"), "10.0.8.0/24,fd00:0:0:20::/64"),
            (in_rack("a2", "a", 250), "10.0.2.0/23,fd00:0:0:1::/64"),
            (in_rack("a3", "a", 110), "10.0.1.0/24,fd00:0:0:2::/64"),
        ] {
            assert_eq!(join(lab, node).await, want);
        }
        delete_node(lab, "b1").await;
        assert_eq!(join(lab, in_rack("c1", "c", 110)).await, "10.0.12.0/24,fd00:0:0:30::/64");
        assert_eq!(join(lab, in_rack("b1", "b", 110)).await, "10.0.4.0/24,fd00:0:0:10::/64");

        lab.api.create(in_rack("a4", "a", 110)).await;
        assert_says(
            waits(lab, "a4", "CIDRNotAvailable").await,
            &["no room in the /22 of rack=a", "overflow"],
        );
        lab.api.apply(ranges_with(&settings.replace("60}", "60, overflow: true}"))).await;
        assert_eq!(lab.served("a4").await, "10.0.16.0/24,fd00:0:0:3::/64");
    });
}

#[test]
fn ranges_keeps_racks_apart_within_one_batch() {
    let nodes =
        (0..600).map(|n| node(format!("n{n:03}")).label("rack", &format!("r{}", n % 40)).into());
    let objects: Vec<Value> =
        nodes.chain([ranges_with("groupBy: {label: rack, ipv4PrefixLength: 20}")]).collect();
    let plan = offline(
        "plan -f - -o json --cluster-cidr=10.0.0.0/14 --cidr-policy=mine",
        json!(objects).to_string(),
    )
    .json();
    let assignments = plan["cidr"]["assignments"].as_array().unwrap();
    assert_eq!(assignments.len(), 600);
    for (n, assignment) in assignments.iter().enumerate() {
        let block = n % 40 * 16 + n / 40;
        assert_eq!(
            assignment["cidrs"],
            json!([format!("10.{}.{}.0/24", block / 256, block % 256)]),
            "{assignment}"
        );
    }
}

#[test]
fn ranges_does_not_group_a_range_that_is_narrower_than_a_group() {
    let objects = json!([
        Value::from(node("a").label("rack", "a")),
        Value::from(node("b").label("rack", "b")),
        cluster_cidr(
            "narrow",
            json!({"ipv4": "10.0.0.0/16", "ipv6": "fd00::/104", "perNodeHostBits": 8})
        ),
        ranges_with("groupBy: {label: rack, ipv4PrefixLength: 20, ipv6PrefixLength: 56}"),
    ]);
    let plan = offline("plan -f - -o json --cidr-policy=mine", objects.to_string()).json();
    assert_eq!(plan["cidr"]["assignments"][1]["cidrs"], json!(["10.0.16.0/24", "fd00::100/120"]));
}

#[test]
fn a_slow_policy_holds_up_neither_its_first_answers_nor_its_replacement() {
    scenario(async |lab| {
        lab.api.apply(policy(json!({}), Some(UNRULY_POLICY))).await;
        lab.api
            .create_all((0..200).map(|n| node(format!("n{n}")).label("misbehave", "dawdle")))
            .await;
        let controller =
            enforcing(lab, &format!("{FLAGS} --policy-fuel=1E --policy-timeout=1m")).await;
        lab.status("one node is served", |status| status["cidr"]["nodes"]["assigned"] == 1).await;
        assert!(controller.metric("nodeward_policy_call_duration_seconds_count").await < 200.0);

        lab.api.apply(ranges_with("")).await;
        lab.all_served().await;
    });
}

#[test]
fn a_selector_beats_a_group_and_explain_says_what_was_passed_over() {
    let gpu =
        json!({"ipv4": "10.8.0.0/20", "perNodeHostBits": 8, "nodeSelector": having(&["gpu"])});
    let objects = json!([
        Value::from(node("cpu").label("rack", "a").cidrs(&["10.0.0.0/24"])),
        Value::from(node("gpu").label("rack", "a").label("gpu", "")),
        Value::from(node("more").label("rack", "a").pods(10)),
        cluster_cidr("gpu", gpu),
        ipv4_range("added-later", "10.9.0.0/16"),
        ranges_with("groupBy: {label: rack, ipv4PrefixLength: 20}\nsizeByPods:\n"),
    ]);
    let explain = |node| {
        let args = format!("explain {node} -f - --cidr-policy=mine --cluster-cidr=10.0.0.0/16");
        offline(&args, objects.to_string()).ok()
    };
    assert_says(explain("gpu"), &["would get 10.8.0.0/24 from gpu"]);
    assert_says(
        explain("more"),
        &["would get 10.0.1.0/27", "Note: added-later has no room in the /20 of rack=a"],
    );
}
