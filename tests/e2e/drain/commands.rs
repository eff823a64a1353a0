//! `drain`, `release`, `explain` and `plan`, and kubectl.

use super::*;

#[test]
fn a_person_drains_waits_and_releases_and_leaves_the_requests_of_others() {
    scenario(async |lab| {
        cluster(lab, &["a", "b", "c"], json!({})).await;
        let _controller = draining(lab, "").await;
        let run = |args: &str| lab.nodeward(args.split(' '));
        let typo = run("drain a nobody");
        assert_eq!((typo.code, lab.api.list(REQUESTS).await.len()), (Some(1), 0));
        assert_says(typo.stderr, &["no node \"nobody\""]);

        let first = run("drain a --requestor me --reason firmware --wait");
        assert_says(&first.stderr, &["a: Drained"]);
        assert_says(first.ok(), &["nodeward release a"]);
        tool(lab, "kubectl", "wait --for=condition=Drained drainrequests --all", "").ok();
        assert_says(
            tool(lab, "kubectl", "get nodeward", "").ok(),
            &["WAITING", "REQUESTOR", "Drained"],
        );

        let all = run("drain -l kubernetes.io/os=linux --requestor me --wait --timeout 2s -o json");
        assert_eq!((all.code, lab.api.list(REQUESTS).await.len()), (Some(1), 3));
        assert_says(all.stderr, &["the requests stand"]);
        let why = run("explain c -o json").json()["drain"].take();
        assert_eq!(
            (&why["waiting"]["reason"], &why["holders"], &why["ahead"]),
            (&json!("NoFreeSlot"), &json!(["a"]), &json!(["b"]))
        );

        run("drain a --requestor them --wait").ok();
        assert_says(run("release a --requestor me").ok(), &["Released", "belongs to them"]);
        assert_eq!(run("release a --requestor me").code, Some(1));
        assert!(is_cordoned(lab, "a").await);
        run("release a --requestor me --force").ok();
        roll(lab, 0).await;
        assert_eq!(lab.cordons().await, ["a", "b", "c"]);
    });
}

#[test]
fn plan_forecasts_the_waves_and_the_nodes_that_cannot_drain() {
    let nodes =
        [("a", "z2"), ("b", "z1"), ("c", "z2"), ("d", "z1"), ("e", "z1"), ("f", "z1"), ("g", "z2")];
    let mut objects: Vec<Value> =
        nodes.map(|(name, zone)| node(name).label(ZONE, zone).into()).into();
    let running = |name: &str, app: &str, node: &str| {
        let mut pod = pod(name, app, node);
        pod["status"] =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        pod
    };
    let with_status = |app: &str, healthy: u32| {
        let mut budget = disruption_budget(app, 1);
        budget["status"] =
            json!({"disruptionsAllowed": 0, "currentHealthy": healthy, "expectedPods": 1});
        budget
    };
    let spec = json!({"maxParallel": 2, "topology": [{"key": ZONE, "maxDomains": 1}], "drain": {"force": true}});
    objects.extend([
        pool("all", spec),
        running("busy", "busy", "b"),
        running("db", "db", "f"),
        with_status("db", 1),
    ]);
    objects.extend([running("mending", "mending", "a"), with_status("mending", 0)]);
    let plan = |args: &str| offline(&format!("plan -f - {args}"), json!(objects).to_string());

    let drain = plan("--drain all -o json").json()["drain"].take();
    assert_eq!(drain["pools"][0]["waves"], json!([["d", "e"], ["b"], ["c", "g"], ["a"]]));
    assert_eq!(
        drain["cannotDrain"][0]["message"],
        "pod default/db is held by PodDisruptionBudget db"
    );
    assert_says(plan("--drain all").ok(), &["WAVE", "CANNOT DRAIN NOW"]);
    assert_says(plan("").ok(), &["no node is asked for"]);
    assert_says(plan("--drain typo").stderr, &["no MaintenancePool \"typo\""]);
}

#[test]
fn releasing_a_roll_touches_no_other_node_and_a_command_that_is_cut_short_says_how_far_it_got() {
    scenario(async |lab| {
        cluster(lab, &["a", "b", "c", "d", "e", "f"], json!({"maxParallel": 2})).await;
        let _controller = draining(lab, "").await;
        let proxy = lab.another_proxy().await;
        let kubeconfig = lab.plane.kubeconfig_via(&proxy.url, User::Admin);
        let flags = format!("-l kubernetes.io/os=linux --kubeconfig={}", kubeconfig.display());
        let run = |command: &str| offline(&format!("{command} {flags} --requestor=me"), "");

        let stall = proxy.inject(Fault::STALL, |request| request.writes(REQUESTS));
        let mut command = std::process::Command::new(program());
        command.args(["drain", "--requestor=other"]).args(flags.split(' '));
        let log = lab.plane.directory().join("drain.log");
        let mut stopped = nodeward_lab::Process::start(&mut command, &log).unwrap();
        stall.caught(1).await;
        assert_eq!(stopped.terminate().await.code(), Some(1));
        assert_says(stopped.log(), &["Unknown", "NotDone", "interrupted; 5 of 6 not done"]);
        stall.heal();
        until("that write has landed", async || lab.api.list(REQUESTS).await.len() == 1).await;

        run("drain").ok();
        lab.nodeward(["release", "a", "--requestor=other"]).ok();
        until("two nodes are out", async || lab.cordons().await.len() == 2).await;
        let out = lab.cordons().await;

        // A request that cannot be withdrawn would get the next slot, so no slot is freed.
        let refused =
            proxy.inject(Fault::Fail(422), |request| request.path.contains("requests/d-"));
        let half = run("release").exits(1);
        assert_says(half.stdout, &["Released", "Failed", "NotDone"]);
        assert_says(half.stderr, &["not done, so run the command again"]);
        refused.heal();

        run("release").ok();
        no_slots(lab).await;
        assert_eq!(lab.cordons().await, out);
        let deleted = proxy.seen(|request| request.method == "DELETE");
        for last in &deleted[deleted.len() - 2..] {
            assert!(out.iter().any(|node| last.path.contains(&format!("requests/{node}-"))));
        }
    });
}

#[test]
fn a_second_reason_is_kept_and_stays_text_and_force_gets_past_a_finalizer_and_a_lost_node() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        let _controller = draining(lab, "").await;
        let drain = |reason: &str| lab.nodeward(["drain", "a", "--reason", reason]).ok();
        drain("firmware");
        let forged = "disk\nFORGED \x1b[2J";
        assert_says(drain(forged), &[r#"its reason is now "disk\nFORGED"#, r#"was "firmware""#]);
        let request = lab.api.list(REQUESTS).await.remove(0);
        assert_eq!(request["spec"]["reason"], forged);
        let name = request["metadata"]["name"].as_str().unwrap();
        drained(lab, name).await;

        let edit = json!({"metadata": {"finalizers": ["example.com/mine"]}, "spec": {"requestor": forged}});
        lab.api.patch(&format!("{REQUESTS}/{name}"), edit).await;
        let paused = json!({"metadata": {"annotations": {"nodeward.io/paused": forged}}});
        lab.api.patch(&format!("{POOLS}/all"), paused).await;
        lab.api.create(pool("typo", json!({"nodeSelector": {"matchLabels": {"a": "b"}}}))).await;
        eventually_prints(lab, "status", &["pool/typo (NoNodes)"]).await;
        pool_status(lab, "the pool is paused", |status| status["paused"] == true).await;
        for command in ["release a", "explain a", "status"] {
            let text = lab.nodeward(command.split(' ')).stdout;
            assert_says(&text, &[r"disk\nFORGED \u{1b}[2J"]);
            assert!(!text.contains(['\x1b']) && !text.contains("\nFORGED"), "{text}");
        }

        delete_node(lab, "a").await;
        let by_label = lab.nodeward(["release", "-l", "kubernetes.io/os=linux", "--force"]);
        assert_says(by_label.stderr, &["run: nodeward release a --force"]);
        assert_says(lab.nodeward(["release", "a", "--force"]).ok(), &["Released"]);
        no_slots(lab).await;

        // The request that its finalizer keeps does not stand in for a new one.
        lab.api.join(node("a")).await;
        lab.nodeward(["drain", "a", "--requestor", forged]).ok();
        assert_eq!(lab.api.list(REQUESTS).await.len(), 2);
    });
}

#[test]
fn force_frees_the_slot_of_a_node_that_refuses_every_patch() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({"maxUnavailable": 2})).await;
        lab.allow_cordons(2);
        let _controller = draining(lab, "").await;
        ask(lab, &["a"]).await;
        drained(lab, "a").await;

        let proxy = lab.another_proxy().await;
        let refusals = [&lab.proxy, &proxy]
            .map(|proxy| proxy.inject(Fault::Fail(422), |request| request.writes(NODES)));
        let kubeconfig = lab.plane.kubeconfig_via(&proxy.url, User::Admin);
        let force = |node: &str| {
            offline(&format!("release {node} --force --kubeconfig={}", kubeconfig.display()), "")
        };
        assert_says(force("a").ok(), &["Abandoned", "may stay cordoned", "Released"]);

        // The next node gets the slot, and its cordon is refused too.
        ask(lab, &["b"]).await;
        says(lab, "b", "RequestFailed").await;
        assert_says(force("b").ok(), &["never cordoned"]);

        drop(refusals);
        no_slots(lab).await;
        assert!(!is_cordoned(lab, "a").await && !is_cordoned(lab, "b").await);
    });
}
