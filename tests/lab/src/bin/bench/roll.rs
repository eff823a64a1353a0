//! A roll over a large fleet, while its pods come and go.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use nodeward_lab::manifests::{disruption_budget, drain_request, pod, pool, service_account};
use nodeward_lab::{Controller, Lab, node, paths, until_within};
use serde_json::{Value, json};

use crate::costs::{DEADLINE, cluster, name};
use crate::drain::controller;

const PODS_PER_NODE: usize = 30;
const PODS_PER_APP: usize = 300;
const SLOTS: usize = 10;

/// How long a drained node stays out.
const WORK: Duration = Duration::from_secs(15);
/// How often a pod is replaced, which makes 20 changes a second.
const CHURN: Duration = Duration::from_millis(100);
const MEASURED: Duration = Duration::from_secs(60);

pub async fn run(nodeward: &Path, nodes: usize) -> Result<()> {
    let pods = nodes * PODS_PER_NODE;
    eprintln!("==> Creating {nodes} nodes, and then {pods} pods");
    let lab = &cluster(nodeward).await?;
    let spec = json!({"maxParallel": SLOTS, "maxUnavailable": SLOTS});
    lab.api.create_all([service_account("default"), pool("all", spec)]).await;
    lab.api.create_all((0..nodes).map(|n| node(name(n)))).await;
    lab.api.create_all((0..nodes).map(|n| drain_request(&name(n), &name(n)))).await;
    // The first nodes are drained now, and hold every slot until the roll begins.
    let without_pods = start(lab, nodes, 0).await.resident_memory()?;

    let apps = pods.div_ceil(PODS_PER_APP);
    lab.api.create_all((0..apps).map(|app| disruption_budget(&format!("app-{app}"), 1))).await;
    lab.api.create_all((0..pods).map(|n| replica(n, apps, SLOTS + n % (nodes - SLOTS)))).await;
    let controller = start(lab, nodes, pods).await;
    let megabytes = (controller.resident_memory()? as f64 - without_pods as f64) / 1e6;

    eprintln!("==> Rolling");
    for request in lab.api.list(paths::REQUESTS).await {
        if let Some(path) = path_if_drained(&request) {
            lab.api.delete(&path).await;
        }
    }
    let mut drained = HashSet::new();
    let (share, decision) = tokio::select! {
        figures = measure(&controller) => figures?,
        ended = release_drained(lab, &mut drained) => return ended,
        () = churn(lab, nodes, apps) => unreachable!("pods churn for ever"),
    };
    println!(
        "\nA roll over {nodes} nodes and {pods} pods that churn takes {:.1}% of a core, and a decision \
         {:.1} ms. It drained {} nodes. The pods cost {megabytes:.0} MB.",
        share * 1e2,
        decision * 1e3,
        drained.len()
    );
    Ok(())
}

/// A pod that is gone as soon as it is evicted, since no kubelet runs.
fn replica(serial: usize, apps: usize, node: usize) -> Value {
    let app = format!("app-{}", serial % apps);
    let mut pod = pod(&format!("{app}-5d8f7c9b64-{serial:06}"), &app, &name(node));
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": true});
    pod["metadata"]["ownerReferences"] = json!([owner]);
    pod["spec"]["automountServiceAccountToken"] = false.into();
    pod["spec"]["terminationGracePeriodSeconds"] = 0.into();
    pod
}

/// Starts a controller, and waits until it has listed the pods and answered every request.
async fn start(lab: &Lab, nodes: usize, pods: usize) -> Controller {
    let controller = controller(lab).await;
    let has_pods = async || {
        let synced = controller.metric("nodeward_cache_synced{resource=\"pods\"}").await;
        let cached = controller.metric("nodeward_cache_objects{resource=\"pods\"}").await;
        (synced == 1.0 && cached == pods as f64).then_some(())
    };
    until_within(DEADLINE, "the pods are listed", has_pods).await;
    let last = format!("{}/{}", paths::REQUESTS, name(nodes - 1));
    let is_in_line = async || {
        (lab.api.get(&last).await["status"]["conditions"][0]["reason"] == "NoFreeSlot")
            .then_some(())
    };
    until_within(DEADLINE, "every request has its status", is_in_line).await;
    controller
}

/// Returns the controller's share of a core, and the mean of its own timings of its decisions.
async fn measure(controller: &Controller) -> Result<(f64, f64)> {
    let totals = async || {
        let metric = "nodeward_drain_decision_duration_seconds";
        let sum = controller.metric(&format!("{metric}_sum")).await;
        let count = controller.metric(&format!("{metric}_count")).await;
        anyhow::Ok([controller.cpu_time()?.as_secs_f64(), sum, count])
    };
    let (before, began) = (totals().await?, Instant::now());
    tokio::time::sleep(MEASURED).await;
    let after = totals().await?;
    let [cpu, sum, count] = [0, 1, 2].map(|figure| after[figure] - before[figure]);
    Ok((cpu / began.elapsed().as_secs_f64(), sum / count))
}

fn path_if_drained(request: &Value) -> Option<String> {
    let name = request["metadata"]["name"].as_str()?;
    (request["status"]["phase"] == "Drained").then(|| format!("{}/{name}", paths::REQUESTS))
}

/// Deletes each request once its node has been drained for a while.
async fn release_drained(lab: &Lab, drained: &mut HashSet<String>) -> Result<()> {
    let each = |request: Value, is_gone: bool| {
        if let Some(path) =
            path_if_drained(&request).filter(|it| !is_gone && drained.insert(it.clone()))
        {
            let api = lab.api.clone();
            tokio::spawn(async move {
                tokio::time::sleep(WORK).await;
                api.delete(&path).await;
            });
        }
        ControlFlow::Continue(())
    };
    lab.api.watch(paths::REQUESTS, lab.api.version(paths::REQUESTS).await, each).await
}

/// Keeps adding a pod to a node of the second half of the fleet, and deleting the one added before.
async fn churn(lab: &Lab, nodes: usize, apps: usize) {
    let (mut ticks, mut last) = (tokio::time::interval(CHURN), None);
    for serial in nodes * PODS_PER_NODE.. {
        ticks.tick().await;
        let pod = lab.api.create(replica(serial, apps, nodes - 1 - serial % (nodes / 2))).await;
        let name = pod["metadata"]["name"].as_str().unwrap_or_default();
        if let Some(path) = last.replace(format!("/api/v1/namespaces/default/pods/{name}")) {
            lab.api.delete(&path).await;
        }
    }
}
