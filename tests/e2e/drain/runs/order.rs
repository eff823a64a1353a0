//! Which node is worked on when.

use super::*;

#[test]
fn one_node_goes_first_then_zone_follows_zone_as_plan_has_forecast() {
    scenario(async |lab| {
        cluster(lab, &[], json!({"maxParallel": 2})).await;
        for (name, zone) in [("a", "west"), ("b", "east"), ("c", "east"), ("d", "east")] {
            lab.api.join(node(name).label(ZONE, zone)).await;
        }
        lab.api.create(service_account("default")).await;
        lab.api.create(owned_pod("web", "ReplicaSet", "a")).await;
        let (_controller, pods) = working(lab).await;
        let run =
            maintenance_run("patch", json!({"verify": run_step("check"), "order": {"key": ZONE}}));
        let with_run = |args: &str| lab.run(lab.program(), args.split(' '), &run.to_string());
        let plan = with_run("plan -f - -o json").json();
        assert_eq!(plan["runs"][0]["waves"], json!([["b"], ["c", "d"], ["a"]]));

        for pod in ["patch verify b", "patch work c", "patch work d"] {
            pods.set(pod, Ending::Never);
        }
        with_run("run start -f - --detach").ok();
        let pod = pods.running("patch verify b").await;
        assert_eq!(pod["metadata"]["labels"]["nodeward.io/run"], "patch");
        goes_quiet(lab).await;
        assert_eq!(lab.cordons().await, ["b"]);

        pods.end("patch verify b", Ending::SUCCESS).await;
        pods.running("patch work c").await;
        pods.end("patch work d", Ending::SUCCESS).await;
        trips(lab, "d", 1).await;
        assert!(!is_cordoned(lab, "a").await, "the next zone has begun");
        eventually_prints(lab, "explain a", &["patch", "Waiting"]).await;
        eventually_prints(lab, "status", &["patch", "2 of 4"]).await;

        pods.end("patch work c", Ending::SUCCESS).await;
        let watched = with_run("run start -f -");
        assert_says(&watched.stderr, &["exists already", "4 of 4 done"]);
        assert_says(watched.ok(), &["Succeeded: 4 nodes done"]);
        assert_eq!((pods.started().len(), &pods.started()[6]), (8, &"patch work a".into()));
        let trip = &trips(lab, "a", 1).await[0];
        assert_eq!(trip["askedBy"][0]["requestor"], "run/patch");
        assert_eq!(trip["evicted"], json!(["default/web"]));
    });
}

#[test]
fn a_node_that_joins_is_included_and_one_that_leaves_before_its_turn_is_not_waited_for() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        let (_controller, pods) = working(lab).await;
        pods.set("patch work a", Ending::Never);
        start(lab, json!({})).await;
        pods.running("patch work a").await;
        lab.api.join(node("c")).await;
        delete_node(lab, "b").await;
        pods.end("patch work a", Ending::SUCCESS).await;
        assert_eq!(succeeds(lab).await["nodes"]["total"], 2);

        lab.api.join(node("late")).await;
        goes_quiet(lab).await;
        assert_eq!(pods.started(), ["patch work a", "patch work c"]);
    });
}

#[test]
fn two_runs_and_a_request_take_turns_on_one_node() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        let (_controller, pods) = working(lab).await;
        pods.set("patch work a", Ending::Never);
        start(lab, json!({})).await;
        pods.running("patch work a").await;
        lab.api.create(maintenance_run("second", json!({}))).await;
        ask(lab, &["a"]).await;
        assert_says(says(lab, "a", "NodeInUse").await, &["run/patch"]);

        pods.end("patch work a", Ending::SUCCESS).await;
        drained(lab, "a").await;
        goes_quiet(lab).await;
        assert_eq!(pods.started(), ["patch work a"]);
        release(lab, "a").await;
        run_says(lab, "second", "Succeeded").await;
        assert_eq!(pods.started(), ["patch work a", "second work a"]);
    });
}

#[test]
fn a_suspended_or_aborted_run_lets_its_work_finish_and_begins_no_more() {
    scenario(async |lab| {
        cluster(lab, &["a", "b", "c"], json!({})).await;
        let (_controller, pods) = working(lab).await;
        pods.set("patch work a", Ending::Never);
        pods.set("patch work b", Ending::Never);
        start(lab, json!({})).await;
        pods.running("patch work a").await;
        lab.nodeward(["run", "suspend", "patch"]).ok();
        run_says(lab, "patch", "Suspended").await;
        pods.end("patch work a", Ending::SUCCESS).await;
        trips(lab, "a", 1).await;
        assert_eq!(lab.cordons().await, ["a"]);

        lab.nodeward(["run", "resume", "patch"]).ok();
        pods.running("patch work b").await;
        assert_says(lab.nodeward(["run", "abort", "patch"]).ok(), &["1 of 3"]);
        goes_quiet(lab).await;
        assert!(is_cordoned(lab, "b").await);
        pods.end("patch work b", Ending::SUCCESS).await;
        trips(lab, "b", 1).await;
        until("its pods are gone", async || lab.api.list(RUN_PODS).await.is_empty()).await;
        assert_eq!(lab.cordons().await, ["a", "b"]);
    });
}
