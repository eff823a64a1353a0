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
