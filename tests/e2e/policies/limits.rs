//! What a running policy may do wrong.

use super::*;

#[test]
fn a_policy_that_misbehaves_holds_up_only_the_node_that_it_fails_for() {
    scenario(async |lab| {
        lab.api.apply(policy(json!({}), Some(UNRULY_POLICY))).await;
        let controller =
            enforcing(lab, &format!("{FLAGS} --policy-fuel=5M --policy-memory=16Mi")).await;
        policy_status(lab, "mine", "runs", |it| it["phase"] == "Running").await;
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
        let controller =
            enforcing(lab, &format!("{FLAGS} --policy-fuel=1E --policy-timeout=1s")).await;
        policy_status(lab, "mine", "runs", |it| it["phase"] == "Running").await;
        lab.api.create(node("a").label("misbehave", "loop")).await;
        assert_says(waits(lab, "a", "PolicyTimedOut").await, &["policy mine", "node a", "1s"]);
        controller.stop().await;

        let controller =
            enforcing(lab, &format!("{FLAGS} --policy-fuel=1E --policy-timeout=1h")).await;
        until("it has begun", async || {
            controller.http("/metrics").await.1.contains("policy=\"mine\"")
        })
        .await;
        lab.renewals(2).await;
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
fn a_lower_limit_applies() {
    scenario(async |lab| {
        lab.api.apply(unruly("misbehave: toil")).await;
        let controller = enforcing(lab, FLAGS).await;
        join(lab, node("a")).await;
        controller.stop().await;

        let _controller = enforcing(lab, &format!("{FLAGS} --policy-fuel=2M")).await;
        lab.api.create(node("b")).await;
        assert_says(waits(lab, "b", "PolicyOutOfFuel").await, &["--policy-fuel is 2000000"]);
    });
}

#[test]
fn a_policy_that_sleeps_holds_no_thread() {
    scenario(async |lab| {
        lab.api.apply(module(&Handmade::giving(24).sleeping().build())).await;
        let controller = enforcing(lab, &format!("{FLAGS} --policy-timeout=1h")).await;
        policy_status(lab, "mine", "runs", |it| it["phase"] == "Running").await;
        lab.api.create(node("a")).await;
        assert_says(waits(lab, "a", "PolicyDenied").await, &["node a", "it tried to sleep"]);

        let before = controller.threads().unwrap();
        lab.api.create_all((0..100).map(|n| node(format!("n{n}")))).await;
        let denied =
            r#"nodeward_policy_failures_total{hook="cidr",policy="mine",reason="PolicyDenied"}"#;
        until("every call has ended", async || controller.metric(denied).await > 100.0).await;
        let after = controller.threads().unwrap();
        assert!(after < before + 10, "from {before} threads to {after}");
    });
}

#[test]
fn what_a_policy_does_not_read_costs_it_nothing_and_its_budget_grows_with_its_input() {
    let folder = tempfile::tempdir().unwrap();
    let wasm = folder.path().join("greedy.wasm");
    std::fs::write(&wasm, GREEDY_POLICY).unwrap();
    const FUEL: u64 = 2_000_000;
    let cost = |sort: bool, pods: usize| {
        let case = json!({"kind": "Case", "settings": {"sort": sort}});
        let others = [case, node("a").into(), pool("all", json!({"drain": {"force": true}}))];
        let objects: Value =
            (0..pods).map(|n| pod(&format!("p{n}"), "web", "a")).chain(others).collect();
        let args = format!("plugin run {} -f - -o json --policy-fuel={FUEL}", wasm.display());
        let call = offline(&args, objects.to_string()).json()["calls"][0].take();
        ["fuel", "fuelBudget"].map(|figure| call[figure].as_u64().unwrap())
    };
    let [idle, sorting] = [false, true].map(|sort| [10, 250, 5000].map(|pods| cost(sort, pods)));
    assert!(idle.iter().all(|[fuel, _]| *fuel == idle[0][0]), "{idle:?}");
    assert!(sorting.is_sorted_by(|a, b| a[0] < b[0] && a[1] < b[1]), "{sorting:?}");
    assert!(sorting[2][0] > FUEL, "it would not have passed on the bare budget: {sorting:?}");
}

#[test]
fn a_block_of_more_than_sixteen_times_the_ranges_own_needs_a_flag() {
    let explain = |length: u8, flags: &str| {
        let objects = json!([giving(length), Value::from(node("a"))]).to_string();
        offline(&format!("explain a -f - {FLAGS} {flags}"), objects).ok()
    };
    assert_says(explain(20, ""), &["would get 10.0.0.0/20"]);
    let refused = explain(19, "");
    assert_says(&refused, &["--max-cidr-block-multiple"]);
    assert!(!refused.contains("would get"), "{refused}");
    assert_says(explain(19, "--max-cidr-block-multiple=32"), &["would get 10.0.0.0/19"]);
}

#[test]
fn settings_that_are_nested_up_to_the_limit_or_past_it_are_refused_and_the_controller_runs_on() {
    scenario(async |lab| {
        let _controller = enforcing(lab, FLAGS).await;
        swap(lab, giving(25), "Running").await;
        for (depth, why) in [(63, "unknown field"), (100, "nesting")] {
            let settings = format!("{}1{}", "{a: ".repeat(depth), "}".repeat(depth));
            let data = json!({"source": "builtin:ranges", "settings.yaml": settings});
            lab.api.apply(policy(data, None)).await;
            policy_status(lab, "mine", why, |it| it["error"].to_string().contains(why)).await;
        }
        assert_eq!(next_length(lab).await, 25);
    });
}
