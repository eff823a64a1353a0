//! Nodes on which the work or its verification fails.

use super::*;

const NO_SPACE: Ending = Ending::Exit(100, "unpacking\n\x1b[31mno space left");

#[test]
fn a_first_node_that_fails_stays_drained_shows_its_log_and_halts_the_run_until_a_retry() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({"maxParallel": 2})).await;
        let (controller, pods) = working(lab).await;
        pods.set("patch verify a", NO_SPACE);
        start(lab, json!({"verify": run_step("check"), "maxFailures": 5})).await;
        let status = run_says(lab, "patch", "TrialFailed").await;
        assert_eq!(
            (&status["phase"], &status["failed"][0]["exitCode"]),
            (&json!("Halted"), &json!(100))
        );
        let shown = lab.nodeward(["run", "watch", "patch"]).exits(1).ok();
        assert_says(&shown, &["Node a (VerifyFailed)", "exited with 100", "no space left"]);
        assert!(!shown.contains('\x1b'));
        assert_says(lab.event("MaintenanceRun/patch", "VerifyFailed").await, &["node a"]);
        assert_eq!(controller.metric("nodeward_run_stuck").await, 1.0);

        controller.kill();
        let _controller = draining(lab, "--enforce=run --leader-elect=false").await;
        pods.set("patch verify a", Ending::SUCCESS);
        lab.nodeward(["run", "retry", "patch"]).ok();
        lab.nodeward(["run", "watch", "patch"]).ok();
        let on_a = ["patch work a", "patch verify a"];
        assert_eq!(pods.started(), [on_a, on_a, ["patch work b", "patch verify b"]].concat());
        assert_eq!(lab.cordons().await, ["a", "b"]);
        assert_eq!(
            (lab.api.list(RUN_PODS).await.len(), evictions(lab)),
            (6, 0),
            "the logs are kept"
        );
        assert_says(
            trips(lab, "a", 1).await[0]["askedBy"][0]["failure"].to_string(),
            &["exited with 100"],
        );
    });
}

#[test]
fn past_max_failures_no_node_is_begun_until_a_failed_one_is_skipped_or_retried() {
    scenario(async |lab| {
        cluster(lab, &[], json!({"maxParallel": 3})).await;
        for name in ["a", "b", "c", "d"] {
            lab.api.join(node(name)).await;
        }
        let (_controller, pods) = working(lab).await;
        pods.set("patch work b", NO_SPACE);
        pods.set("patch work c", NO_SPACE);
        start(lab, json!({"maxFailures": 1, "order": {"key": "kubernetes.io/hostname"}})).await;
        let status = run_says(lab, "patch", "TooManyFailures").await;
        assert_eq!([&status["nodes"]["failed"], &status["nodes"]["waiting"]], [2, 1]);
        goes_quiet(lab).await;
        assert_eq!(lab.cordons().await, ["a", "b", "c"]);

        lab.nodeward(["release", "--force", "b"]).ok();
        run_says(lab, "patch", "NodesFailed").await;
        pods.set("patch work c", Ending::SUCCESS);
        lab.nodeward(["retry", "c"]).ok();
        assert_eq!(message(&succeeds(lab).await), "3 nodes done, and 1 skipped");
        assert_eq!(pods.started(), ["a", "b", "c", "d", "c"].map(|it| format!("patch work {it}")));
    });
}

#[test]
fn work_that_is_deleted_or_takes_too_long_fails_and_is_not_started_again_unasked() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        let (_controller, pods) = working(lab).await;
        let fails = async |reason: &str| {
            run_status(lab, "patch", reason, |it| it["failed"][0]["reason"] == reason).await;
        };
        pods.set("patch work a", Ending::Never);
        start(lab, json!({})).await;
        let name = pods.running("patch work a").await["metadata"]["name"].take();
        lab.api.delete(&format!("{RUN_PODS}/{}", name.as_str().unwrap())).await;
        fails("PodDeleted").await;

        lab.nodeward(["run", "retry", "patch"]).ok();
        pods.running("patch work a").await;
        lab.api.patch(&format!("{RUNS}/patch"), json!({"spec": {"timeout": "1s"}})).await;
        fails("TimedOut").await;
        assert_eq!((pods.started().len(), is_cordoned(lab, "a").await), (2, true));

        // Nobody else is told that the node is theirs while the pod may still be changing it.
        ask(lab, &["a"]).await;
        says(lab, "a", "NodeInUse").await;
        release(lab, "a").await;
        lab.nodeward(["run", "abort", "patch"]).ok();
        no_slots(lab).await;
    });
}

#[test]
fn a_node_that_is_deleted_under_its_work_has_failed() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        let (_controller, pods) = working(lab).await;
        pods.set("patch work b", Ending::Never);
        start(lab, json!({})).await;
        pods.running("patch work b").await;
        delete_node(lab, "b").await;
        assert_eq!(
            run_says(lab, "patch", "TooManyFailures").await["failed"][0]["reason"],
            "NodeDeleted"
        );

        lab.nodeward(["run", "retry", "patch"]).ok();
        assert_eq!(succeeds(lab).await["nodes"]["succeeded"], 1);
        assert_eq!(trips(lab, "b", 1).await[0]["outcome"], "NodeDeleted");
    });
}

#[test]
fn no_node_is_drained_for_a_run_while_its_health_is_unknown() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({"maxParallel": 2, "health": ["absent"]})).await;
        let (_controller, _pods) = working(lab).await;
        start(lab, json!({})).await;
        pool_status(lab, "they wait", |it| it["waiting"][1]["reason"] == "NodeUnfit").await;
        assert_eq!(lab.cordons().await, [""; 0]);
    });
}
