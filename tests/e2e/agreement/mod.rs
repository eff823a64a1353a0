//! `plan` and `explain` are the controller without its writes. For random clusters, they say the
//! same from files laid over a cluster, from the cluster, from a dump of it and from a recorded
//! case, and the controller then does what they said. `NODEWARD_SEED` tries other clusters.

mod cluster;

use std::collections::BTreeSet;

use cluster::{Cluster, GPU, dump, gpu_rule};
use fastrand::Rng;
use nodeward_lab::manifests::{drain_request, health_policy, pool};
use nodeward_lab::{Ending, RunPods};

use crate::support::*;

#[test]
fn the_commands_agree_with_each_other_and_with_the_controller_for_every_job() {
    let first = std::env::var("NODEWARD_SEED").map_or(1, |seed| seed.parse().unwrap());
    for seed in first..first + 2 {
        println!("NODEWARD_SEED={seed}");
        upstream_scenario(async |lab| agree(lab, &mut Rng::with_seed(seed)).await);
    }
}

async fn agree(lab: &Lab, random: &mut Rng) {
    let Cluster { flags, workers, host, configuration } = Cluster::create(lab, random).await;
    // No command is given these flags. Each must take them from the controller.
    let observer = lab.controller(&format!("{flags} {QUICK}")).await;
    lab.status("the flags are published", |status| status["controller"].is_object()).await;
    host.reports("it has found its NIC", |state| state["status"]["interfaces"][0].is_object())
        .await;

    let laid_over = live(lab, "plan -f -", &json!(configuration).to_string());
    for object in configuration {
        lab.api.create(object).await;
    }
    let plan = live(lab, "plan", "");
    for part in
        ["/cidr/assignments", "/labels/nodes", "/drain/pools", "/sriov/changes", "/runs/0/waves"]
    {
        assert!(plan.pointer(part).is_some_and(|it| *it != json!([])), "{part} of {plan}");
        assert_eq!(laid_over.pointer(part), plan.pointer(part), "{part}");
    }
    let files = dump(lab);
    assert_eq!(jobs(&from_files("plan", &files)), jobs(&plan));

    // The first worker is next in line for a CIDR, as `explain` supposes.
    let first = explain_in_every_way(lab, &workers[0], &files, &plan);
    let nic = live(lab, "explain nic", "");
    assert_eq!(jobs(&from_files("explain nic", &files)), jobs(&nic));

    let patched = live(lab, "explain p0", "");
    assert_eq!(jobs(&from_files("explain p0", &files)), jobs(&patched));
    assert_says(patched["runs"].to_string(), &["patch"]);

    let is_unfit = ["sick", "well"].map(|node| is_unfit_in_every_way(lab, node, &files));
    assert_eq!(is_unfit, [true, false]);

    observer.stop().await;
    let (pods, waves) = (RunPods::start(lab).await, plan["runs"][0]["waves"].as_array().unwrap());
    let work_on = |wave: &Value| {
        let nodes = wave.as_array().unwrap().iter();
        BTreeSet::from_iter(nodes.map(|node| format!("patch work {}", node.as_str().unwrap())))
    };
    waves.iter().flat_map(work_on).for_each(|pod| pods.set(&pod, Ending::Never));
    let _controller = lab.controller(&format!("--enforce=all {flags} {QUICK}")).await;
    lab.nodeward(["status", "--wait"]).ok();

    let cidrs = lab.all_served().await;
    for assignment in plan["cidr"]["assignments"].as_array().unwrap() {
        assert_eq!(cidrs[assignment["node"].as_str().unwrap()], assignment["cidrs"][0]);
    }
    assert_eq!(cidrs[&workers[0]], first["cidr"]["decision"]["cidrs"][0]);

    let labels = lab.labels().await;
    let changes = plan["labels"]["changes"].as_array().unwrap();
    let keys: Vec<_> = changes.iter().map(|change| &change["key"]).collect();
    assert_eq!(keys, [GPU]);
    assert_eq!(labels.values().filter(|it| it[GPU] == "true").count(), changes[0]["nodeCount"]);
    assert!(labels.values().all(|it| it["denied.example/seen"].is_null()));
    assert_eq!(labels[&workers[0]][GPU], first["labels"]["keys"][0]["value"]);

    let pools = plan["drain"]["pools"].as_array().unwrap();
    let wave = &pools.iter().find(|pool| pool["name"] == "workers").unwrap()["waves"][0];
    let wave: BTreeSet<String> = serde_json::from_value(wave.clone()).unwrap();
    let cordoned = async || lab.cordons().await.into_iter().filter(|name| workers.contains(name));
    until("the first wave is out", async || cordoned().await.count() >= wave.len()).await;
    assert_eq!(cordoned().await.collect::<BTreeSet<_>>(), wave);
    assert_eq!(first["drain"]["isNext"], wave.contains(&workers[0]));

    let unfit = lab.api.get(&format!("{POOLS}/checked")).await["status"]["unfit"].take();
    assert_eq!((&unfit[0]["node"], &unfit[1]), (&json!("sick"), &Value::Null));

    pods.end(work_on(&waves[0]).first().unwrap(), Ending::SUCCESS).await;
    let second = work_on(&waves[1]);
    until("the second wave is at work", async || pods.started().len() > second.len()).await;
    assert_eq!(BTreeSet::from_iter(pods.started().split_off(1)), second);

    let state = host.reports("it has been told", |it| it["spec"]["interfaces"].is_array()).await;
    assert_eq!(state["spec"]["revision"], plan["sriov"]["target"]);
    assert_eq!(state["spec"]["interfaces"], nic["sriov"]["wanted"]);

    // A DaemonSet selects by this label, so an edit of it is held, by the commands too.
    let edit = gpu_rule(&format!("v{}", random.u8(..)));
    let hold = live(lab, "plan -f -", &edit.to_string())["labels"]["holds"][0].take();
    let explained = live(lab, &format!("explain {} -f -", workers[0]), &edit.to_string());
    assert_eq!(explained["labels"]["holds"][0]["digest"], hold["digest"]);
    lab.api.apply(edit).await;
    let status = lab.status("it is held", |it| it["labels"]["holds"][0].is_object()).await;
    assert_eq!(status["labels"]["holds"][0]["digest"], hold["digest"]);
}

/// Explains a node from the cluster, from the dump, and from a recorded case of each built-in
/// policy. The plan of each case must agree with the plan of the cluster.
fn explain_in_every_way(lab: &Lab, node: &str, files: &str, plan: &Value) -> Value {
    let explained = from_files(&format!("explain {node}"), files);
    for (job, policy) in [("cidr", "ranges"), ("labels", "nfd"), ("drain", "spread")] {
        let case = lab.plane.directory().join(format!("{policy}.yaml"));
        let _ = std::fs::remove_file(&case);
        let command = format!("explain {node} --of={policy} --record={}", case.display());
        assert_eq!(jobs(&live(lab, &command, "")), jobs(&explained));
        let case = std::fs::read_to_string(case).unwrap();
        let replayed = from_files(&format!("explain {node}"), &case);
        assert!(replayed[job].is_object(), "{job} of {replayed}");
        assert_eq!(replayed[job], explained[job], "{job}");
        assert_eq!(concerning_case(job, &from_files("plan", &case)), concerning_case(job, plan));
    }
    explained
}

/// Explains a node's health from the cluster, from the dump, and from a recorded case.
fn is_unfit_in_every_way(lab: &Lab, node: &str, files: &str) -> bool {
    let (explain, case) = (format!("explain {node}"), lab.plane.directory().join(node));
    let explained = live(lab, &format!("{explain} --of=gpus --record={}", case.display()), "");
    assert_eq!(jobs(&from_files(&explain, files)), jobs(&explained));
    let case =
        format!("{}\n---\n{}", std::fs::read_to_string(case).unwrap(), health_policy("gpus"));
    assert_eq!(from_files(&explain, &case)["drain"], explained["drain"]);
    explained["drain"].to_string().contains("a GPU has failed")
}

/// The part of a job's plan that a case of the first worker has all the objects for.
fn concerning_case(job: &str, plan: &Value) -> Value {
    let each = |list: &str| plan[job][list].as_array().unwrap().iter();
    let parts: Vec<_> = match job {
        "cidr" => each("assignments").cloned().collect(),
        "labels" => each("changes").map(|it| json!([it["key"], it["to"]])).collect(),
        _ => each("pools").filter(|pool| pool["name"] == "workers").cloned().collect(),
    };
    assert!(!parts.is_empty(), "{job} of {plan}");
    parts.into()
}

/// Runs a command on the cluster, with `input` as its standard input.
fn live(lab: &Lab, command: &str, input: &str) -> Value {
    lab.run(lab.program(), command.split(' ').chain(["-o", "json"]), input).planned().json()
}

fn from_files(command: &str, files: &str) -> Value {
    offline(&format!("{command} -f - -o json"), files).planned().json()
}

/// The jobs' parts of an output, without those that say where it came from.
fn jobs(output: &Value) -> [&Value; 5] {
    ["cidr", "labels", "drain", "sriov", "runs"].map(|job| &output[job])
}

#[test]
fn the_time_of_a_case_decides_whether_a_window_is_open_in_plan_and_explain() {
    let window = json!({"windows": [{"start": "02:00", "end": "03:00", "timeZone": "UTC"}]});
    let objects = |now: &str| {
        let case = json!({"kind": "Case", "now": now});
        json!([case, Value::from(node("a")), pool("all", window.clone()), drain_request("a", "a")])
            .to_string()
    };
    for (now, is_open) in [("2020-01-01T02:30:00Z", true), ("2020-01-01T04:00:00Z", false)] {
        assert_eq!(from_files("explain a", &objects(now))["drain"]["isNext"], is_open, "{now}");
        let waves = from_files("plan", &objects(now))["drain"]["pools"][0]["waves"].take();
        assert_eq!(waves == json!([["a"]]), is_open, "{now}: {waves}");
    }
}

#[test]
fn the_commands_use_the_controllers_flags_before_any_job_has_reported() {
    scenario(async |lab| {
        lab.api.create(node("a")).await;
        // A job reports that it is blocked only after some seconds, and then with no flags.
        let _stalled = lab.proxy.inject(Fault::STALL, |request| request.lists(NODES));
        let _controller =
            lab.controller("--cluster-cidr=10.9.0.0/16 --node-cidr-mask-size=26").await;
        let status = lab.status("the flags are published", |it| it["controller"].is_object()).await;
        assert!(status["cidr"].is_null(), "{status}");
        assert_eq!(
            live(lab, "plan", "")["cidr"]["assignments"][0]["cidrs"],
            json!(["10.9.0.0/26"])
        );
    });
}

#[test]
fn a_candidate_is_compared_on_every_node_whichever_one_a_case_names() {
    let nodes = [node("a"), node("b")].map(Value::from);
    let objects = json!([{"kind": "Case", "only": "a"}, nodes[0], nodes[1]]).to_string();
    let plan = from_files("plan --policy=builtin:nfd", &objects);
    assert_eq!(plan["candidates"][0]["comparison"]["subjects"], 2);
}

#[test]
fn a_cluster_that_cannot_be_read_is_not_blamed_on_the_candidate() {
    scenario(async |lab| {
        lab.api.create_all([node("a").into(), pool("all", json!({}))]).await;
        let proxy = lab.another_proxy().await;
        let _refused = proxy.inject(Fault::Fail(403), |request| request.lists(PODS));
        let kubeconfig = lab.plane.kubeconfig_via(&proxy.url, User::Admin);
        let command = format!("plan --policy=builtin:spread --kubeconfig={}", kubeconfig.display());
        assert_says(offline(&command, "").exits(1).stderr, &["cannot list pods"]);
    });
}
