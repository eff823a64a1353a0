//! A run, a ledger or a job that goes while work is under way.

use super::*;

/// Returns once `a` is done, and the work on `b` is running.
async fn half_way(lab: &Lab) -> (Controller, RunPods) {
    cluster(lab, &["a", "b"], json!({})).await;
    let (controller, pods) = working(lab).await;
    pods.set("patch work b", Ending::Never);
    start(lab, json!({})).await;
    pods.running("patch work b").await;
    run_status(lab, "patch", "two have begun", |status| status["attempts"] == 2).await;
    (controller, pods)
}

#[test]
fn a_run_that_is_deleted_and_restored_repeats_nothing() {
    scenario(async |lab| {
        let (_controller, pods) = half_way(lab).await;
        for _ in 0..2 {
            lab.api.delete(&format!("{RUNS}/patch")).await;
            goes_quiet(lab).await;
            start(lab, json!({})).await;
            if is_cordoned(lab, "b").await {
                run_says(lab, "patch", "Working").await;
                pods.end("patch work b", Ending::SUCCESS).await;
            }
            succeeds(lab).await;
        }
        assert_says(message(&succeeds(lab).await), &["has succeeded before", "new name"]);
        assert_eq!(pods.started(), ["patch work a", "patch work b"]);
    });
}

#[test]
fn a_ledger_that_is_lost_halts_the_run_and_keeps_the_node_under_its_work() {
    scenario(async |lab| {
        let (controller, pods) = half_way(lab).await;
        controller.stop().await;
        lab.api.delete(RUN_LEDGERS).await;
        let _controller = draining(lab, "--enforce=run").await;
        assert_says(message(&run_says(lab, "patch", "ProgressLost").await), &["run retry patch"]);
        goes_quiet(lab).await;
        assert!(is_cordoned(lab, "b").await);

        pods.end("patch work b", Ending::SUCCESS).await;
        no_slots(lab).await;
        assert_eq!(pods.started().len(), 2);
        lab.nodeward(["run", "retry", "patch"]).ok();
        succeeds(lab).await;
    });
}

#[test]
fn a_node_stays_drained_under_its_work_when_the_run_job_is_turned_off() {
    scenario(async |lab| {
        let (controller, pods) = half_way(lab).await;
        controller.stop().await;
        lab.api.delete(DRAIN_LEDGER).await;
        let controller = draining(lab, "--disable=run").await;
        pool_status(lab, "b is held", |it| it["slots"][0]["node"] == "b").await;
        goes_quiet(lab).await;
        assert!(is_cordoned(lab, "b").await);

        controller.stop().await;
        pods.end("patch work b", Ending::SUCCESS).await;
        let _controller = draining(lab, "--enforce=run").await;
        succeeds(lab).await;
        assert_eq!(pods.started().len(), 2);
    });
}

#[test]
fn a_run_that_returns_counts_work_that_ended_meanwhile_and_halts_if_that_was_not_verified() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        let (_controller, pods) = working(lab).await;
        for (run, spec, reason) in
            [("plain", json!({}), "Succeeded"), ("patch", verified(), "Interrupted")]
        {
            let work = format!("{run} work a");
            pods.set(&work, Ending::Never);
            lab.api.create(maintenance_run(run, spec.clone())).await;
            pods.running(&work).await;
            lab.api.delete(&format!("{RUNS}/{run}")).await;
            lab.renewals(2).await;
            pods.end(&work, Ending::SUCCESS).await;
            no_slots(lab).await;
            lab.api.create(maintenance_run(run, spec)).await;
            run_says(lab, run, reason).await;
        }
        assert_eq!(pods.started(), ["plain work a", "patch work a"]);
        lab.nodeward(["run", "retry", "patch"]).ok();
        succeeds(lab).await;
        assert_eq!(pods.started()[2..], ["patch work a", "patch verify a"]);
    });
}

#[test]
fn the_pod_of_a_deleted_run_that_outlasts_its_timeout_makes_its_node_stuck() {
    scenario(async |lab| {
        let (controller, _pods) = half_way(lab).await;
        controller.stop().await;
        lab.api.delete(&format!("{RUNS}/patch")).await;
        let mut ledger = lab.api.list(RUN_LEDGERS).await.remove(0);
        ledger["spec"]["progress"]["tasks"][0]["since"] = 0.into();
        lab.api.patch(&format!("{RUN_LEDGERS}/cluster"), json!({"spec": ledger["spec"]})).await;
        let _controller = draining(lab, "--enforce=run").await;
        assert_says(lab.event("Node/b", "SlotStuck").await, &["has outlasted the timeout"]);
        assert!(is_cordoned(lab, "b").await);
    });
}

#[test]
fn an_old_ledger_gives_back_no_node_under_its_work_and_revives_no_run_that_has_succeeded() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        let (controller, pods) = working(lab).await;
        pods.set("patch work a", Ending::Never);
        pods.set("patch work b", Ending::Never);
        start(lab, json!({"order": {"key": "kubernetes.io/hostname"}})).await;
        pods.running("patch work a").await;
        let mut old = lab.api.list(RUN_LEDGERS).await.remove(0)["spec"].take();
        // As it was just before the pod was made.
        old["progress"]["tasks"][0]["pod"].take();
        pods.end("patch work a", Ending::SUCCESS).await;
        pods.running("patch work b").await;
        let path = format!("{RUN_LEDGERS}/cluster");
        let restore = async |spec: &Value| {
            lab.api.delete(&path).await;
            let kind = json!({"apiVersion": "nodeward.io/v1alpha1", "kind": "RunLedger", "metadata": {"name": "cluster"}, "spec": spec});
            lab.api.create(kind).await;
        };

        controller.stop().await;
        let latest = lab.api.get(&path).await["spec"].take();
        restore(&old).await;
        let controller = draining(lab, "--disable=run").await;
        pool_status(lab, "b is held", |it| it["slots"][0]["reason"] == "WorkRunning").await;
        controller.stop().await;

        restore(&latest).await;
        let controller = draining(lab, "--enforce=run").await;
        pods.end("patch work b", Ending::SUCCESS).await;
        succeeds(lab).await;
        controller.stop().await;
        lab.api.delete(RUN_PODS).await;
        restore(&old).await;
        let _controller = draining(lab, "--enforce=run").await;
        until("the old task is over", async || {
            lab.api.get(&path).await["spec"]["progress"]["tasks"] == json!([])
        })
        .await;
        no_slots(lab).await;
        assert_eq!(pods.started(), ["patch work a", "patch work b"]);
    });
}

#[test]
fn a_node_that_has_failed_stays_drained_when_the_ledger_is_lost() {
    for has_hung in [false, true] {
        scenario(async |lab| {
            let (controller, pods) = half_way(lab).await;
            match has_hung {
                true => {
                    _ = lab
                        .api
                        .patch(&format!("{RUNS}/patch"), json!({"spec": {"timeout": "1s"}}))
                        .await
                }
                false => pods.end("patch work b", Ending::Exit(1, "")).await,
            }
            run_says(lab, "patch", "TooManyFailures").await;
            controller.stop().await;
            lab.api.delete(RUN_LEDGERS).await;
            let _controller = draining(lab, "--enforce=run").await;
            assert_eq!(run_says(lab, "patch", "ProgressLost").await["failed"][0]["node"], "b");
            if has_hung {
                pods.end("patch work b", Ending::SUCCESS).await;
            }
            goes_quiet(lab).await;
            assert!(is_cordoned(lab, "b").await);
        });
    }
}

#[test]
fn a_new_leader_does_not_give_back_a_node_that_is_being_drained_while_it_checks_the_pods() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        lab.api.create(service_account("default")).await;
        let mut slow = owned_pod("web", "ReplicaSet", "a");
        slow["spec"]["terminationGracePeriodSeconds"] = 30.into();
        lab.api.create(slow).await;
        let (controller, _pods) = working(lab).await;
        start(lab, json!({})).await;
        until("it is evicted", async || evictions(lab) > 0).await;
        controller.stop().await;

        let checks = lab.proxy.inject(Fault::STALL, |request| request.writes(RUN_PODS));
        let _controller = draining(lab, "--enforce=run").await;
        checks.caught(1).await;
        lab.renewals(4).await;
        assert!(is_cordoned(lab, "a").await);
        checks.heal();
        lab.api.delete(&format!("{}?gracePeriodSeconds=0", pod_path("web"))).await;
        succeeds(lab).await;
        assert_eq!(lab.cordons().await, ["a"]);
    });
}
