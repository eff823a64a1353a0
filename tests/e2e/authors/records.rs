//! `explain --record`, with policies that call every import.

use nodeward_lab::features;

use super::*;

const THINGS: &str = "[{name: things, apiVersion: v1, resource: configmaps, namespace: default}]";

/// Records what the probe says about node `a`, and replays that with no cluster. Returns the case.
async fn record_and_replay(lab: &Lab, hook: &str, probe: &[u8], flags: &str) -> String {
    let metadata = json!({"name": "thing", "namespace": "default"});
    lab.api.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).await;
    record_and_replay_reading(("configmaps", THINGS), lab, hook, probe, flags).await
}

/// Does the same for a probe whose `reads.yaml` selects one object of this resource.
async fn record_and_replay_reading(
    (resource, reads): (&str, &str),
    lab: &Lab,
    hook: &str,
    probe: &[u8],
    flags: &str,
) -> String {
    assert_eq!(imports_left_out(probe, &format!("{hook}-policy")), [""; 0]);
    lab.allow_reading(resource).await;
    lab.api
        .create(policy_config_map(hook, "probe", json!({"reads.yaml": reads}), Some(probe)))
        .await;
    let controller = lab.controller(&format!("--allow-reads={resource} {QUICK} {flags}")).await;
    let is_running = |it: &Value| it["name"] == "probe" && it["phase"] == "Running";
    lab.status("the probe runs", |status| {
        status["policies"].as_array().is_some_and(|all| all.iter().any(is_running))
    })
    .await;
    // Each job reports on its own, and `explain` takes the controller's flags from that report.
    let job = if ["cidr", "labels"].contains(&hook) { hook } else { "drain" };
    lab.status("the job has reported", |status| status[job].is_object()).await;

    let online = Workdir::at(lab);
    let recorded = online.sh("nodeward explain a --record case.yaml");
    let said = recorded.stderr.clone();
    recorded.ok();
    assert!(!said.contains("warning"), "{said}");
    assert_says(online.fails("nodeward explain a --record case.yaml"), &["case.yaml", "exists"]);
    controller.stop().await;

    let (offline, case) = (Workdir::new(), online.read("case.yaml"));
    offline.write("probe.wasm", probe);
    offline.write("cases/a.yaml", &case);
    assert_says(offline.sh("nodeward plugin test probe.wasm").ok(), &["1 passed"]);
    let replay = offline.sh("nodeward plugin run probe.wasm -f cases/a.yaml -o json").json();
    assert_says(said, &[&format!("The call used {} fuel.", replay["calls"][0]["fuel"])]);
    assert_says(&case, &["probe reads 1 things"]);
    case
}

#[test]
fn a_cidr_decision_replays_with_the_same_answer_and_fuel() {
    upstream_scenario(async |lab| {
        let mut neighbour = Value::from(node("b").label("rack", "r1"));
        neighbour["spec"]["podCIDRs"] = json!(["10.1.0.0/24"]);
        let nodes = [node("a").label("rack", "r1").into(), neighbour];
        lab.api.create_all(nodes.into_iter().chain([ipv4_range("main", "10.1.0.0/16")])).await;
        let flags = "--cidr-policy=probe --disable=labels,drain";
        let case = record_and_replay(lab, "cidr", CIDR_PROBE, flags).await;
        assert_says(case, &["10.1.1.0/24", "its rack holds 1 CIDRs"]);
    });
}

#[test]
fn a_node_that_the_policy_reads_is_recorded_whole() {
    scenario(async |lab| {
        lab.api.create(node("a").in_full()).await;
        let reads = ("nodes", "[{name: things, apiVersion: v1, resource: nodes}]");
        let flags = "--cidr-policy=probe --cluster-cidr=10.0.0.0/16 --disable=labels,drain";
        let case = record_and_replay_reading(reads, lab, "cidr", CIDR_PROBE, flags).await;
        assert_says(case, &["images:", "lastHeartbeatTime"]);
    });
}

#[test]
fn a_labels_decision_replays_with_the_same_answer_and_fuel() {
    upstream_scenario(async |lab| {
        lab.api.create_all([node("a"), node("b")]).await;
        let found = features("a")
            .label("seen", "true")
            .flag("cpu.cpuid", "AVX")
            .attribute("kernel.version", "major", "6")
            .instance("pci.device", json!({"vendor": "15b3"}));
        lab.api.create_all([found, features("b")]).await;
        let case = record_and_replay(lab, "labels", LABELS_PROBE, "--disable=cidr,drain").await;
        assert_says(case, &["example.com/probe=true", "3 features"]);
    });
}

#[test]
fn a_drain_decision_replays_with_the_same_answer_and_fuel_and_leaves_secrets_out() {
    scenario(async |lab| {
        let account = service_account("default");
        lab.api.create_all([account, pool("all", json!({"policies": ["probe"]}))]).await;
        lab.api.create_all([node("a"), node("b")]).await;
        let mut web = pod("web", "web", "a");
        web["spec"]["containers"][0]["env"] = json!([{"name": "PASSWORD", "value": "hunter2"}]);
        lab.api.create_all([web, disruption_budget("web", 1), drain_request("a", "a")]).await;
        let state = json!({"apiVersion": "nodeward.io/v1alpha1", "kind": "NodeState", "metadata": {"name": "b"}, "spec": {}});
        lab.api.create(state).await;
        let case =
            record_and_replay(lab, "drain-order", DRAIN_PROBE, "--disable=cidr,labels").await;
        assert_says(
            &case,
            &["pool all: 2 members", "1 demands, 0 attempts, 1 pods", "kind: NodeState"],
        );
        assert!(!case.contains("hunter2"));
    });
}

#[test]
fn a_health_check_replays_with_the_same_answer_and_fuel() {
    scenario(async |lab| {
        let pool = pool("all", json!({"health": ["probe"]}));
        lab.api.create_all([service_account("default"), pool, node("a").into()]).await;
        lab.api.create(pod("web", "web", "a")).await;
        let case =
            record_and_replay(lab, "node-health", HEALTH_PROBE, "--disable=cidr,labels").await;
        assert_says(case, &["1 pods in all"]);
    });
}
