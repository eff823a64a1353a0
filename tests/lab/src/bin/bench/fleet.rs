//! All the jobs and two replicas, on a fleet and on a tenth of it.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use comfy_table::{Table, presets};
use futures::{StreamExt, stream};
use nodeward_lab::kernel::{Kernel, VF_DRIVER};
use nodeward_lab::manifests::{drain_request, feature_rules, pool, sriov_policy};
use nodeward_lab::{
    Controller, FLEET_RULES, Host, Lab, User, features, machine_with, node, paths, pod_cidrs,
    until_within,
};
use serde_json::{Value, json};

use crate::costs::{CRD_WARM_UP, DEADLINE, JOINERS, cluster, median, name, one_more_node, timed};

const FLAGS: &str = "--enforce=all --cluster-cidr=10.128.0.0/9";
const REST: Duration = Duration::from_secs(30);
const HEARTBEAT: Duration = Duration::from_secs(300);

const RELEASE: &str = "feature.node.kubernetes.io/os-id";
const EDITED: &str = "example.com/edit";

/// Each has a name, a value and a unit.
type Figures = Vec<(&'static str, f64, &'static str)>;

pub async fn run(nodeward: &Path, nodes: u32, kernel_options: u32) -> Result<()> {
    // The large fleet goes first, so that a machine that is too small for it fails sooner.
    let many = measure(nodeward, nodes, kernel_options).await?;
    let few = measure(nodeward, nodes / 10, kernel_options).await?;
    let mut table = Table::new();
    let [small, large] = [nodes / 10, nodes].map(|count| format!("{count} nodes"));
    table.load_style(presets::ASCII_MARKDOWN).set_header(["Figure", &small, &large, "Ratio"]);
    for ((name, few, unit), (_, many, _)) in few.into_iter().zip(many) {
        let ratio = if few > 0.0 { format!("{:.2}", many / few) } else { String::new() };
        table.add_row([
            name.into(),
            format!("{few:.2} {unit}"),
            format!("{many:.2} {unit}"),
            ratio,
        ]);
    }
    println!("\n{table}");
    Ok(())
}

async fn measure(nodeward: &Path, nodes: u32, kernel_options: u32) -> Result<Figures> {
    eprintln!("==> Making {nodes} nodes");
    let lab = &cluster(nodeward).await?;
    populate(lab, nodes, kernel_options).await;

    eprintln!("==> A cold start");
    let (mut leader, mut done) = (None, HashSet::new());
    let start = async { leader = Some(controller(lab).await) };
    let cold = timed(&lab.api, start, |node| {
        let has_all = !pod_cidrs(&node).is_empty() && label(&node, RELEASE).is_some();
        done.extend(has_all.then(|| node["metadata"]["name"].to_string()));
        done.len() == nodes as usize
    });
    let cold = cold.await?;
    let leader = leader.expect("it has been started");
    lab.status("every node has its VFs", |it| it["sriov"]["nodes"]["updated"] == nodes).await;
    let mut figures = vec![
        ("Cold start: every CIDR and label", cold, "s"),
        ("Cold start: CPU", leader.cpu_time()?.as_secs_f64(), "s"),
        ("Cold start: peak memory", leader.peak_memory()? as f64 / 1e6, "MB"),
    ];

    eprintln!("==> A standby, and then rest");
    let standby = controller(lab).await;
    let is_ready = async || standby.http("/readyz").await.0.contains(" 200 ").then_some(());
    until_within(DEADLINE, "the standby is ready", is_ready).await;
    figures.extend(rest(lab, &leader, nodes).await?);

    eprintln!("==> Edits, joins and a failover");
    let unshared = edit(lab, rule_on("system.name", "nodename", "d"), "d", nodes).await?;
    let mut edits = Vec::new();
    for value in ["a", "b", "c"] {
        edits.push(edit(lab, rule_on("system.osrelease", "ID", value), value, nodes).await?);
    }
    let used = leader.cpu_time()?;
    let delay = one_more_node(&lab.api).await?;
    let cpu_for_each = (leader.cpu_time()? - used).as_secs_f64() / JOINERS as f64;
    figures.extend([
        ("A rule edit: its first write", median(edits), "s"),
        ("The same, if no two nodes are alike", unshared, "s"),
        ("One more node: its CIDR", delay * 1e3, "ms"),
        ("One more node: CPU", cpu_for_each * 1e3, "ms"),
        ("Peak memory after all that", leader.peak_memory()? as f64 / 1e6, "MB"),
    ]);
    figures.extend(failover(lab, leader).await?);
    Ok(figures)
}

fn label<'a>(node: &'a Value, key: &str) -> Option<&'a str> {
    node["metadata"]["labels"][key].as_str()
}

/// With no proxy in between.
async fn controller(lab: &Lab) -> Controller {
    lab.controller_with(&lab.plane.kubeconfig(User::Nodeward), FLAGS).await
}

/// Each node has a copy of the report of one simulated host, whose VFs are as they should be.
async fn populate(lab: &Lab, nodes: u32, kernel_options: u32) {
    lab.install_upstream_crds().await;
    tokio::time::sleep(CRD_WARM_UP).await;
    lab.api.apply_yaml(FLEET_RULES).await;
    lab.api.create_all([pool("all", json!({})), sriov_policy("fast", "eth0", 4, json!({}))]).await;
    let (host, first) =
        (Host::join(lab, node("model"), Kernel::new(2)).await, controller(lab).await);
    let model = host.gets(0, &[VF_DRIVER; 4]).await;
    drop(host);
    first.stop().await;
    for path in [paths::NODES, paths::STATES] {
        lab.api.delete(path).await;
    }

    let each = stream::iter(0..nodes).for_each_concurrent(16, async |n| {
        lab.api.create(node(name(n)).in_full()).await;
        lab.api.create(machine_with(&name(n), n, kernel_options)).await;
        let mut state = model.clone();
        state["metadata"] = json!({"name": name(n)});
        state["status"]["observedGeneration"] = 1.into();
        let status = json!({"status": state["status"].take()});
        lab.api.create(state).await;
        lab.api.patch(&format!("{}/{}/status", paths::STATES, name(n)), status).await;
    });
    each.await;
}

async fn rest(lab: &Lab, leader: &Controller, nodes: u32) -> Result<Figures> {
    let writes = async || {
        let (_, metrics) = leader.http("/metrics").await;
        let is_write = |line: &&str| {
            line.starts_with("nodeward_api_requests_total")
                && !["leases", "\"get", "\"list", "\"watch", "\"discover"]
                    .iter()
                    .any(|it| line.contains(it))
        };
        let counts = metrics
            .lines()
            .filter(is_write)
            .filter_map(|it| it.rsplit(' ').next()?.parse::<f64>().ok());
        counts.sum::<f64>()
    };
    let (written, used, began) = (writes().await, leader.cpu_time()?, Instant::now());
    let mut beats = tokio::time::interval(HEARTBEAT / nodes);
    for n in (0..nodes).take_while(|_| began.elapsed() < REST) {
        beats.tick().await;
        lab.api.heartbeat(&name(n)).await;
    }
    Ok(vec![
        (
            "At rest: CPU",
            (leader.cpu_time()? - used).div_duration_f64(began.elapsed()) * 1e2,
            "% of a core",
        ),
        ("At rest: memory", leader.resident_memory()? as f64 / 1e6, "MB"),
        ("At rest: writes but the Lease's", writes().await - written, ""),
    ])
}

/// It reads one attribute, and gives every machine a label with this value.
pub fn rule_on(feature: &str, attribute: &str, value: &str) -> Value {
    let terms = json!([{"feature": feature, "matchExpressions": {attribute: {"op": "NotIn", "value": ["none"]}}}]);
    feature_rules(
        "edited",
        json!([{"name": "r", "labels": {EDITED: value}, "matchFeatures": terms}]),
    )
}

/// Nothing is written until the whole fleet is planned, so this is at least the time for that.
async fn edit(lab: &Lab, rule: Value, value: &str, nodes: u32) -> Result<f64> {
    let (mut began, mut first, mut left) = (None, None, nodes);
    let apply = async {
        began = Some(Instant::now());
        lab.api.apply(rule).await;
    };
    let all = timed(&lab.api, apply, |node| {
        if label(&node, EDITED) == Some(value) {
            first.get_or_insert_with(Instant::now);
            left -= 1;
        }
        left == 0
    });
    all.await?;
    // The controller's own watch, and its last pass, come a moment later.
    tokio::time::sleep(Duration::from_secs(2)).await;
    Ok(first.zip(began).map_or(0.0, |(first, began)| (first - began).as_secs_f64()))
}

/// From SIGTERM until the standby has done a first thing in each job that nodes wait for.
async fn failover(lab: &Lab, leader: Controller) -> Result<Figures> {
    let stop = async {
        leader.stop().await;
        let wanted = [
            features("late").label("a", "b").into(),
            node("late").into(),
            drain_request("a", &name(0)),
        ];
        lab.api.create_all(wanted).await;
    };
    let (began, mut times) = (Instant::now(), [None; 3]);
    let all = timed(&lab.api, stop, |node| {
        let is_late = node["metadata"]["name"] == "late";
        let seen = [
            is_late && label(&node, "feature.node.kubernetes.io/a").is_some(),
            is_late && !pod_cidrs(&node).is_empty(),
            node["spec"]["unschedulable"] == true,
        ];
        for (time, _) in times.iter_mut().zip(seen).filter(|(_, is_seen)| *is_seen) {
            time.get_or_insert_with(|| began.elapsed().as_secs_f64());
        }
        times.iter().all(Option::is_some)
    });
    all.await?;
    let names = ["Failover: a label", "Failover: a CIDR", "Failover: a cordon"];
    Ok(names
        .into_iter()
        .zip(times)
        .map(|(name, time)| (name, time.unwrap_or_default(), "s"))
        .collect())
}
