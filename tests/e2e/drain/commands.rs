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
