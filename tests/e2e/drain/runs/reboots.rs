//! Reboots that a run orders, and those that its work causes.

use super::*;

/// As the kubelet does.
async fn report_boot(lab: &Lab, id: &str) {
    lab.api
        .patch(&format!("{NODES}/a/status"), json!({"status": {"nodeInfo": {"bootID": id}}}))
        .await;
}

#[test]
fn a_node_is_verified_only_once_it_is_back_from_its_reboot_and_the_next_waits() {
    scenario(async |lab| {
        cluster(lab, &["b"], json!({})).await;
        let mut a = Host::join(lab, node("a"), Kernel::new(1)).await;
        report_boot(lab, "boot-0").await;
        let (_controller, pods) = working(lab).await;
        start(lab, json!({"reboot": "Always", "verify": run_step("check")})).await;
        a.goes_down().await;
        a.boot().await;
        waits_for(lab, "the kubelet to report the new boot").await;
        assert_eq!(pods.started(), ["patch work a"]);

        report_boot(lab, "boot-1").await;
        assert_says(message(&run_says(lab, "patch", "NoAgent").await), &["node b has no agent"]);
        no_slots(lab).await;
        assert_eq!(pods.started(), ["patch work a", "patch verify a"]);
        assert_eq!((a.reboots(), lab.cordons().await), (1, vec!["a".into()]));
    });
}

#[test]
fn if_required_reboots_only_the_node_whose_work_has_set_the_sentinel() {
    scenario(async |lab| {
        cluster(lab, &[], json!({})).await;
        let mut a = Host::join(lab, node("a"), Kernel::new(1)).await;
        let b = Host::join(lab, node("b"), Kernel::new(1)).await;
        a.config.reboot_sentinel = None;
        a.start();
        let (_controller, pods) = working(lab).await;
        pods.set("patch work a", Ending::Never);
        start(lab, json!({"reboot": "IfRequired"})).await;
        pods.running("patch work a").await;
        a.set_sentinel();
        pods.end("patch work a", Ending::SUCCESS).await;
        a.goes_down().await;
        a.boot().await;
        succeeds(lab).await;
        assert_eq!([a.reboots(), b.reboots()], [1, 0]);
    });
}

#[test]
fn a_sentinel_does_not_reboot_a_node_under_its_work() {
    scenario(async |lab| {
        cluster(lab, &[], json!({})).await;
        let mut a = Host::join(lab, node("a"), Kernel::new(1)).await;
        let (_controller, pods) = working(lab).await;
        pods.set("patch work a", Ending::Never);
        start(lab, verified()).await;
        pods.running("patch work a").await;
        a.set_sentinel();
        a.reports("it wants a reboot", |it| it["status"]["need"]["scope"] == "reboot").await;
        goes_quiet(lab).await;
        assert_eq!(a.reboots(), 0);

        pods.end("patch work a", Ending::SUCCESS).await;
        a.goes_down().await;
        assert_eq!(pods.started(), ["patch work a"]);
        a.boot().await;
        succeeds(lab).await;
        assert_eq!((a.reboots(), lab.cordons().await), (1, vec!["a".into()]));
    });
}

#[test]
fn work_that_reboots_its_own_host_has_not_failed_and_is_not_repeated() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        report_boot(lab, "one").await;
        let (_controller, pods) = working(lab).await;
        pods.set("patch work a", Ending::Never);
        start(lab, verified()).await;
        pods.end("patch work a", Ending::Exit(143, "")).await;
        waits_for(lab, "whether that was a reboot").await;
        lab.api.set_ready("a", false).await;
        report_boot(lab, "two").await;
        waits_for(lab, "Ready").await;
        lab.api.set_ready("a", true).await;
        succeeds(lab).await;
        assert_eq!(pods.started(), ["patch work a", "patch verify a"]);

        // The same exit with no new boot is a failure.
        pods.set("killed work a", Ending::Never);
        lab.api.create(maintenance_run("killed", json!({}))).await;
        pods.end("killed work a", Ending::Exit(143, "")).await;
        run_status(lab, "killed", "it waits", |it| it["active"].to_string().contains("a reboot"))
            .await;
        lab.api.patch(&format!("{RUNS}/killed"), json!({"spec": {"timeout": "1s"}})).await;
        assert_eq!(run_says(lab, "killed", "TrialFailed").await["failed"][0]["exitCode"], 143);
    });
}

#[test]
fn work_that_asks_for_a_reboot_and_exits_keeps_its_slot_until_the_new_boot() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        report_boot(lab, "one").await;
        let (_controller, pods) = working(lab).await;
        start(lab, json!({"reboot": "ByWork"})).await;
        waits_for(lab, "the reboot that its work has asked for").await;
        assert_eq!(lab.cordons().await, ["a"]);
        report_boot(lab, "two").await;
        until("b is next", async || pods.started() == ["patch work a", "patch work b"]).await;

        // An abort does not call off the reboot that has been asked for.
        waits_for(lab, "the reboot that its work has asked for").await;
        lab.nodeward(["run", "abort", "patch"]).ok();
        goes_quiet(lab).await;
        assert!(is_cordoned(lab, "b").await);
        let rebooted = json!({"status": {"nodeInfo": {"bootID": "new"}}});
        lab.api.patch(&format!("{NODES}/b/status"), rebooted).await;
        no_slots(lab).await;
    });
}
