//! Runs that must drain no node.

use super::*;

#[test]
fn the_api_server_refuses_what_it_can_by_the_name_of_the_field() {
    scenario(async |lab| {
        let mut restarting = run_step("patch");
        restarting["spec"]["restartPolicy"] = "OnFailure".into();
        let repairing = |repair| pool("all", json!({"repair": repair}));
        for (object, field) in [
            (maintenance_run("a", json!({"work": null})), "spec.work"),
            (maintenance_run("a", json!({"work": restarting})), "restartPolicy"),
            (maintenance_run("a", json!({"verify": {"spec": {"containers": []}}})), "containers"),
            (maintenance_run("a", json!({"reboot": "yes"})), "spec.reboot"),
            (maintenance_run("a", json!({"maxFailures": -1})), "spec.maxFailures"),
            (maintenance_run("a", json!({"timeout": "0s"})), "spec.timeout"),
            (maintenance_run(&"a".repeat(64), json!({})), "metadata.name"),
            (repairing(json!({"steps": []})), "spec.repair.steps"),
            (repairing(json!({"steps": ["reboot"]})), "spec.repair.steps[0]"),
            (repairing(json!({"steps": ["Reboot"], "haltAbove": "a few"})), "haltAbove"),
        ] {
            let ran = tool(lab, "kubectl", "create --validate=false -f -", &object.to_string());
            assert_says(&ran.stderr, &[field]);
        }
    });
}

#[test]
fn a_run_whose_pods_would_be_refused_names_the_field_and_drains_nothing() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        let (_controller, pods) = working(lab).await;
        start(lab, json!({"nodeSelector": {"matchLabels": {"role": "none"}}})).await;
        run_says(lab, "patch", "NoNodes").await;
        for (spec, says) in [
            (json!({"nodeName": "a"}), "verify.spec.nodeName"),
            (json!({"hostPid": true}), "hostPid"),
            (json!({"serviceAccountName": "absent"}), "absent"),
            (json!({"containers": [{"name": "main"}]}), "containers[0].image"),
        ] {
            let mut verify = run_step("check");
            verify["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
            lab.api.delete(&format!("{RUNS}/patch")).await;
            start(lab, json!({"verify": verify})).await;
            assert_says(message(&run_says(lab, "patch", "Invalid").await), &["verify", says]);
        }
        lab.expect_refusals();
        assert_says(lab.nodeward(["run", "watch", "patch"]).exits(1).ok(), &["image"]);
        assert_eq!(lab.cordons().await, [""; 0]);

        lab.api.patch(&format!("{RUNS}/patch"), json!({"spec": verified()})).await;
        succeeds(lab).await;
        assert_eq!(pods.started().len(), 2);
    });
}

#[test]
fn a_controller_that_observes_runs_says_so_and_may_make_no_pod() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        let _controller = draining(lab, "").await;
        start(lab, json!({})).await;
        assert_says(message(&run_says(lab, "patch", "Observing").await), &["--enforce=run"]);
        goes_quiet(lab).await;
        assert_eq!(lab.cordons().await, [""; 0]);
        assert!(!may(lab, "nodeward", "create pods -n nodeward-run"));
    });
}

#[test]
fn the_pods_of_runs_are_never_in_the_controllers_namespace() {
    let ran = offline("controller --enforce=run --run-namespace=nodeward-system", "");
    assert_says(&ran.stderr, &["--run-namespace", "service account"]);
    assert_ne!(ran.code, Some(0));
}
