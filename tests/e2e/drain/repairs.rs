//! Repairs of nodes that are unfit.

use super::*;

/// The pool repairs soon, with these steps. `mend` and `replace` are runs that they may name.
async fn repairing(lab: &Lab, nodes: &[&str], mut repair: Value) -> (Controller, RunPods) {
    repair["after"] = "1s".into();
    cluster(lab, nodes, json!({"health": ["gpus"], "repair": repair, "maxUnavailable": 10})).await;
    let runs = ["mend", "replace"].map(|name| maintenance_run(name, json!({"nodeSelector": null})));
    lab.api.create_all(runs.into_iter().chain([health_policy("gpus")])).await;
    let started = working(lab).await;
    lab.nodeward(["status", "--wait"]).ok();
    started
}

/// The nodes that take no new pods because they are unfit.
async fn tainted_unfit(lab: &Lab) -> Vec<Value> {
    let nodes = lab.api.list(NODES).await.into_iter();
    let tainted =
        nodes.filter(|node| node["spec"]["taints"].to_string().contains("nodeward.io/unfit"));
    tainted.map(|mut node| node["metadata"]["name"].take()).collect()
}

/// The node is fit by the time that the pod ends.
async fn is_mended_by(lab: &Lab, pods: &RunPods, pod: &str) {
    pods.running(pod).await;
    set_broken(lab, pod.rsplit(' ').next().unwrap(), None).await;
    pods.end(pod, Ending::SUCCESS).await;
}

#[test]
fn each_step_gets_one_try_in_one_trip_and_a_quarantine_lasts_until_a_retry() {
    scenario(async |lab| {
        let mut a = Host::join(lab, node("a"), Kernel::new(1)).await;
        let steps = json!(["Reboot", {"run": "mend"}, "Quarantine"]);
        let (controller, pods) = repairing(lab, &["b"], json!({"steps": steps})).await;
        set_broken(lab, "a", Some("1")).await;
        a.goes_down().await;
        a.boot().await;
        assert_says(
            unfit(lab, "a", "Quarantined").await,
            &["a GPU has failed", "nodeward retry a"],
        );
        assert_says(lab.event("Node/a", "Quarantined").await, &["nodeward retry a"]);
        assert_eq!(pods.started(), ["mend work a"]);

        controller.stop().await;
        set_broken(lab, "a", None).await;
        let _controller = draining(lab, "--enforce=run").await;
        goes_quiet(lab).await;
        assert!(is_cordoned(lab, "a").await);
        lab.nodeward(["retry", "a"]).ok();
        let asked = trips(lab, "a", 1).await[0]["askedBy"].to_string();
        assert_says(asked, &["Reboot: ", "run mend: ", "Quarantine: ", "still unfit"]);
        assert_eq!(a.kernel.with(|it| it.changes.clone()), ["run systemctl reboot"]);
        assert_eq!(lab.cordons().await, ["a"]);
    });
}

#[test]
fn a_node_that_flaps_goes_on_to_the_next_step_and_is_then_left_alone() {
    scenario(async |lab| {
        let steps = json!([{"run": "mend"}, {"run": "replace"}]);
        let (_controller, pods) = repairing(lab, &["a", "b"], json!({"steps": steps})).await;
        for (count, pod) in [(1, "mend work a"), (2, "replace work a")] {
            pods.set(pod, Ending::Never);
            set_broken(lab, "a", Some("1")).await;
            is_mended_by(lab, &pods, pod).await;
            trips(lab, "a", count).await;
        }
        set_broken(lab, "a", Some("2")).await;
        assert_says(unfit(lab, "a", "NoRepairLeft").await, &["run mend", "run replace"]);
        goes_quiet(lab).await;
        assert_eq!((pods.started().len(), lab.cordons().await.len()), (2, 2));
        assert_eq!(tainted_unfit(lab).await, ["a"]);
    });
}

#[test]
fn a_repair_waits_within_the_budget_takes_no_new_pods_meanwhile_and_goes_before_routine_work() {
    scenario(async |lab| {
        let steps = json!({"steps": [{"run": "mend"}]});
        let (_controller, pods) = repairing(lab, &["a", "b", "c"], steps).await;
        ask(lab, &["a"]).await;
        drained(lab, "a").await;
        ask(lab, &["b"]).await;
        pods.set("mend work c", Ending::Never);
        set_broken(lab, "c", Some("1")).await;
        unfit(lab, "c", "RepairWaiting").await;
        until("c is tainted", async || tainted_unfit(lab).await == ["c"]).await;

        release(lab, "a").await;
        is_mended_by(lab, &pods, "mend work c").await;
        drained(lab, "b").await;
        assert_eq!(
            (lab.cordons().await, tainted_unfit(lab).await),
            (["a", "c", "b"].map(String::from).into(), vec![])
        );
    });
}

#[test]
fn a_false_signal_closes_few_nodes_stops_no_release_and_is_not_replayed() {
    scenario(async |lab| {
        let repair = json!({"steps": [{"run": "mend"}], "haltAbove": 2});
        let (controller, pods) = repairing(lab, &["a", "b", "c", "d", "e", "f"], repair).await;
        pods.set("mend work a", Ending::Never);
        set_broken(lab, "a", Some("1")).await;
        pods.running("mend work a").await;
        for name in ["b", "c", "d", "e", "f"] {
            set_broken(lab, name, Some("1")).await;
        }
        unfit(lab, "f", "RepairHalted").await;
        let status = pool_status(lab, "it has halted", |it| {
            condition(it, "Degraded")["reason"] == "RepairHalted"
        })
        .await;
        assert_says(condition(&status, "Degraded")["message"].to_string(), &["haltAbove"]);
        until("it is counted", async || controller.metric("nodeward_repair_halted").await == 1.0)
            .await;

        is_mended_by(lab, &pods, "mend work a").await;
        trips(lab, "a", 1).await;
        goes_quiet(lab).await;
        assert!(tainted_unfit(lab).await.len() <= 2);

        // The signal ends while no controller looks, so no node is seen to be unfit alone.
        controller.stop().await;
        for name in ["b", "c", "d", "e"] {
            set_broken(lab, name, None).await;
        }
        pods.set("mend work f", Ending::Never);
        let _controller = draining(lab, "--enforce=run").await;
        is_mended_by(lab, &pods, "mend work f").await;
        trips(lab, "f", 1).await;
        assert_eq!(
            (lab.cordons().await, tainted_unfit(lab).await),
            (["a", "f"].map(String::from).into(), vec![])
        );
    });
}

#[test]
fn no_repair_begins_while_the_policy_fails_or_on_a_node_that_a_person_has_cordoned() {
    scenario(async |lab| {
        let repair = json!({"steps": ["Quarantine"], "haltAbove": "100%"});
        let (_controller, _pods) = repairing(lab, &["a", "b", "c"], repair).await;
        set_broken(lab, "a", Some("many")).await;
        pool_status(lab, "it fails", |it| condition(it, "Degraded")["reason"] == "HealthUnknown")
            .await;
        lab.api.set_ready("a", false).await;
        cordon(lab, "b", true).await;
        set_broken(lab, "b", Some("1")).await;
        assert_says(unfit(lab, "b", "Unfit").await, &["someone else"]);

        // It becomes unfit last, so the others have been so for longer than `after`.
        lab.api.set_ready("c", false).await;
        assert_says(unfit(lab, "c", "Quarantined").await, &["NotReady"]);
        assert_eq!(lab.cordons().await, ["c"]);

        lab.nodeward(["release", "--force", "c"]).ok();
        assert_says(unfit(lab, "c", "NoRepairLeft").await, &["released by force"]);
    });
}

#[test]
fn steps_that_make_no_sense_stop_the_pool_and_name_the_field() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        let _controller = draining(lab, "").await;
        for (steps, field) in [
            (json!([{"runs": "mend"}]), "repair.steps[0]"),
            (json!(["Quarantine", "Reboot"]), "repair.steps[1]"),
            (json!(["Reboot", {"run": "a"}, "Reboot"]), "repair.steps[2]"),
        ] {
            edit_pool(lab, json!({"repair": {"steps": steps}})).await;
            pool_status(lab, field, |it| {
                condition(it, "Ready")["message"].to_string().contains(field)
            })
            .await;
        }
    });
}

#[test]
fn a_step_that_waits_for_its_slot_gives_way_to_a_person_who_cordons_the_node() {
    scenario(async |lab| {
        let (_controller, _pods) =
            repairing(lab, &["a", "b"], json!({"steps": ["Quarantine"]})).await;
        pause(lab, "now".into()).await;
        set_broken(lab, "a", Some("1")).await;
        unfit(lab, "a", "RepairWaiting").await;
        cordon(lab, "a", true).await;
        assert_says(unfit(lab, "a", "Unfit").await, &["someone else"]);
        pause(lab, Value::Null).await;
        goes_quiet(lab).await;
        assert!(lab.api.get(DRAIN_LEDGER).await["spec"]["slots"].is_null());
    });
}

#[test]
fn a_node_that_recovers_late_from_its_last_step_is_given_back_only_once_it_is_verified() {
    scenario(async |lab| {
        let steps = json!({"steps": [{"run": "mend"}]});
        let (_controller, pods) = repairing(lab, &["a", "b"], steps).await;
        lab.api
            .patch(&format!("{RUNS}/mend"), json!({"spec": {"verify": run_step("check")}}))
            .await;
        pods.set("mend verify a", Ending::Never);
        set_broken(lab, "a", Some("1")).await;
        until("the work has run", async || !pods.started().is_empty()).await;
        assert_says(
            unfit(lab, "a", "RepairStepFailed").await,
            &["still unfit", "nodeward retry a"],
        );
        set_broken(lab, "a", None).await;
        goes_quiet(lab).await;
        assert!(is_cordoned(lab, "a").await);
        pods.end("mend verify a", Ending::SUCCESS).await;
        no_slots(lab).await;
    });
}

#[test]
fn a_step_whose_run_is_misspelt_or_invalid_drains_no_node_and_is_not_passed_over() {
    scenario(async |lab| {
        let steps = json!({"steps": [{"run": "mnd"}, "Quarantine"]});
        let (_controller, pods) = repairing(lab, &["a", "b"], steps).await;
        set_broken(lab, "a", Some("1")).await;
        assert_says(unfit(lab, "a", "RepairRunMissing").await, &["run mnd"]);
        let refused =
            json!({"nodeSelector": null, "work": {"spec": {"containers": [{"name": "a"}]}}});
        lab.api.apply(maintenance_run("mnd", refused)).await;
        goes_quiet(lab).await;
        assert_eq!(lab.cordons().await, [""; 0]);
        lab.api.apply(maintenance_run("mnd", json!({"nodeSelector": null}))).await;
        until("it has run", async || pods.started() == ["mnd work a"]).await;
    });
}
