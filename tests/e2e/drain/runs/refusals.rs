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

#[test]
fn the_example_in_the_guide_is_planned_and_started_and_a_blank_selector_is_not() {
    let guide = include_str!("../../../../docs/guides/runs.md");
    let example = guide.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    scenario(async |lab| {
        cluster(lab, &[], json!({})).await;
        let _host = Host::join(lab, node("a").label("role", "worker"), Kernel::new(1)).await;
        let (_controller, pods) = working(lab).await;
        pods.set("patch-2027-01 work a", Ending::Never);
        let with = |args: &str, file: &str| lab.run(lab.program(), args.split(' '), file);
        assert_says(with("plan -f -", example).ok(), &["1 of 1 node left"]);
        let blank = example.replace("{matchLabels: {role: worker}}", "{matchLabels: null}");
        assert_says(with("run start -f -", &blank).exits(1).stderr, &["nodeSelector: it is blank"]);

        assert_says(
            with("run start -f -", &example.replace("command", "comand")).exits(1).ok(),
            &["comand"],
        );
        with("run start --detach -f -", example).ok();
        assert_eq!(pods.running("patch-2027-01 work a").await["spec"]["hostPID"], true);
    });
}

#[test]
fn a_run_whose_pods_come_to_be_refused_halts_until_they_are_not() {
    scenario(async |lab| {
        cluster(lab, &["a", "b", "c"], json!({})).await;
        let (_controller, pods) = working(lab).await;
        pods.set("patch work a", Ending::Never);
        start(lab, json!({})).await;
        pods.running("patch work a").await;
        lab.expect_refusals();
        let refusal = lab.proxy.inject(Fault::Fail(403), |request| request.writes(RUN_PODS));
        pods.end("patch work a", Ending::SUCCESS).await;
        assert_eq!(
            condition(&run_says(lab, "patch", "Invalid").await, "Degraded")["status"],
            "True"
        );
        refusal.heal();
        succeeds(lab).await;
    });
}

#[test]
fn a_run_that_has_succeeded_does_not_say_so_of_other_nodes_or_other_work() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        let (_controller, pods) = working(lab).await;
        let on = |node| json!({"nodeSelector": {"matchLabels": {"kubernetes.io/hostname": node}}});
        start(lab, on("a")).await;
        succeeds(lab).await;
        for edit in [on("b"), verified()] {
            lab.api.patch(&format!("{RUNS}/patch"), json!({"spec": edit})).await;
            run_says(lab, "patch", "EditedTooLate").await;
            lab.nodeward(["run", "watch", "patch"]).exits(1);
            lab.api.patch(&format!("{RUNS}/patch"), json!({"spec": on("a")})).await;
        }
        lab.nodeward(["run", "abort", "patch"]).ok();
        start(lab, on("b")).await;
        succeeds(lab).await;
        assert_eq!(pods.started(), ["patch work a", "patch work b"]);
    });
}
