//! Brings every job to the middle of its work, kills the controller, and records what is stored.

use std::path::PathBuf;

use super::*;

/// Without `NODEWARD_RECORD` it records into a temporary folder, which shows that the recorder works.
#[test]
#[ignore = "it waits for a drain to time out"]
fn a_recording_of_this_build_can_be_carried_on_from() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = match std::env::var_os("NODEWARD_RECORD") {
        Some(folder) => checkout().join(PathBuf::from(folder)),
        None => scratch.path().join("stored"),
    };
    assert!(!folder.exists(), "{} exists, and a recording is never replaced", folder.display());
    scenario(async |lab| record(lab).await.write(&folder));
    scenario(async |lab| carry_on(lab, Recording::read(&folder)).await);
}

async fn record(lab: &Lab) -> Recording {
    lab.install_upstream_crds().await;
    lab.api.create(service_account("default")).await;
    lab.api.apply(ranges_with("sizeByPods: {}")).await;
    for name in WORKERS {
        lab.api
            .join(node(name).label("pool", if name == "backed-off" { "db" } else { "web" }))
            .await;
    }
    let mut hosts = Vec::new();
    for name in SRIOV_HOSTS {
        hosts.push(Host::join(lab, node(name).label("pool", "nics"), Kernel::new(1)).await);
    }
    for (name, mut spec) in [
        ("db", json!({"drain": {"force": true, "timeout": "20s"}})),
        ("nics", json!({})),
        ("web", json!({"maxParallel": 2, "drain": {"force": true, "timeout": "1h"}})),
    ] {
        spec["nodeSelector"] = json!({"matchLabels": {"pool": name}});
        lab.api.create(pool(name, spec)).await;
    }

    let controller = lab.controller(&format!("{FLAGS} {QUICK}")).await;
    let _failing = leave_a_claim_and_a_cooling_block(lab).await;
    leave_a_last_good_version(lab).await;
    let approved = leave_holds_and_a_count(lab).await;
    leave_a_trial(lab, &hosts).await;
    let _pods = leave_a_paused_run(lab).await;
    leave_slots_and_a_back_off(lab).await;
    controller.kill();
    hosts.iter_mut().for_each(Host::kill);

    lab.nodeward(["approve", &approved]).ok();
    let recording = Recording::take(lab, &hosts).await;
    hosts[0].kernel.with(|it| it.hangs.clear());
    recording
}

async fn leave_a_claim_and_a_cooling_block(lab: &Lab) -> nodeward_lab::Injected {
    lab.all_served().await;
    join(lab, node("cooling")).await;
    lab.status("its block is seen", |status| status["cidr"]["nodes"]["assigned"] == 6).await;
    delete_node(lab, "cooling").await;
    let failing = lab.proxy.inject(Fault::Fail(500), |it| it.writes(&format!("{NODES}/claimed")));
    lab.api.join(node("claimed")).await;
    waits(lab, "claimed", "CIDRAssignmentFailed").await;
    failing
}

async fn leave_a_last_good_version(lab: &Lab) {
    lab.api.apply(ranges_with("sizeByPots: {}")).await;
    lab.status("the edit is refused", |it| it["policies"].to_string().contains("sizeByPots")).await;
}

/// Returns the digest of the hold on [`APPROVED`].
async fn leave_holds_and_a_count(lab: &Lab) -> String {
    let mut agent = workload("DaemonSet", "agent", 0);
    agent["spec"]["template"]["spec"]["nodeSelector"] =
        json!({HELD: "true", APPROVED: "true", RECENT: "true"});
    lab.api.create(agent).await;
    let rule = |name: &str, key: &str, feature: &str| {
        let terms = json!([{"feature": feature}]);
        feature_rules(
            name,
            json!([{"name": name, "labels": {key: "true"}, "matchFeatures": terms}]),
        )
    };
    let rules = [("held", HELD), ("approved", APPROVED)];
    for (name, key) in rules {
        lab.api.apply(rule(name, key, "gpu.kind")).await;
    }
    let own = |name| features(name).attribute("gpu.kind", "name", "a").flag("usb.kind", "none");
    lab.api.create_all(WORKERS.map(|name| own(name).label("recent", "true"))).await;
    let labelled = format!("{NODES}?labelSelector={HELD},{APPROVED},{RECENT}");
    until("the workers are labelled", async || lab.api.list(&labelled).await.len() == 3).await;

    lab.api.patch(&format!("{OWN_FEATURES}/drained"), json!({"spec": {"labels": null}})).await;
    lab.status("one node is counted", |it| it["labels"]["recent"][0]["nodeCount"] == 1).await;
    for (name, _) in rules {
        lab.api.delete(&format!("{RULES}/{name}")).await;
    }
    let status = lab.status("both are held", |it| it["labels"]["holdCount"] == 2).await;
    let mut holds = status["labels"]["holds"].as_array().unwrap().iter();
    holds.find(|it| it["keys"][0]["key"] == APPROVED).unwrap()["digest"].as_str().unwrap().into()
}

/// The first host is drained, has removed its two VFs, and is about to make four.
async fn leave_a_trial(lab: &Lab, hosts: &[Host]) {
    let policy = |vfs| sriov_policy("fast", "eth0", vfs, json!({"mtu": 9000}));
    lab.api.apply(policy(2)).await;
    for host in hosts {
        host.gets(0, &[VF_DRIVER; 2]).await;
    }
    no_slots(lab).await;
    hosts[0].kernel.with(|it| it.hangs.push("sriov_numvfs 4".into()));
    lab.api.apply(policy(4)).await;
    until("the trial has begun", async || hosts[0].kernel.with(|it| it.hanging > 0)).await;
}

/// The run has succeeded on one node, and its pod is at work on the other.
async fn leave_a_paused_run(lab: &Lab) -> RunPods {
    let pods = RunPods::unchecked(&lab.api).await;
    pods.set(AT_WORK, Ending::Never);
    for name in ["patched", "patching"] {
        lab.api.join(node(name).label("pool", "runs")).await;
    }
    let spec = json!({"nodeSelector": {"matchLabels": {"pool": "runs"}}});
    lab.api.create_all([pool("runs", spec.clone()), maintenance_run("patch", spec)]).await;
    pods.running(AT_WORK).await;
    until("the first node has a history", async || !trips(lab, "patched").await.is_empty()).await;
    lab.api.create(maintenance_pause("freeze", json!({"pools": ["runs"]}))).await;
    pods
}

/// Puts a pod on each node, under a disruption budget that lets none of them go.
pub async fn leave_stuck_pods(lab: &Lab, nodes: &[&str]) {
    let count = nodes.len();
    lab.api.create(disruption_budget("stuck", count)).await;
    for node in nodes {
        // With no grace period, an eviction needs no kubelet.
        let mut stuck = pod(&format!("on-{node}"), "stuck", node);
        stuck["spec"]["terminationGracePeriodSeconds"] = 0.into();
        stuck["spec"]["automountServiceAccountToken"] = false.into();
        lab.api.create(stuck).await;
        let status =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        let path = format!("/api/v1/namespaces/default/pods/on-{node}/status");
        lab.api.patch(&path, json!({"status": status})).await;
    }
    let healthy = json!({
        "observedGeneration": 1, "expectedPods": count, "currentHealthy": count, "desiredHealthy": count, "disruptionsAllowed": 0,
    });
    lab.api.patch(&format!("{BUDGETS}/stuck/status"), json!({"status": healthy})).await;
}

async fn leave_slots_and_a_back_off(lab: &Lab) {
    leave_stuck_pods(lab, &["backed-off", "evicting"]).await;
    lab.api.create_all(WORKERS.map(|node| drain_request(node, node))).await;
    until("a node has yielded", async || {
        let ledger = lab.api.get(DRAIN_LEDGER).await["spec"].take();
        let request = lab.api.get(&format!("{REQUESTS}/backed-off")).await;
        ledger["backoffs"].is_array()
            && ledger["slots"].as_array().is_some_and(|slots| slots.len() == 4)
            && request["status"]["phase"] == "Pending"
    })
    .await;
    lab.renewals(4).await;
}
