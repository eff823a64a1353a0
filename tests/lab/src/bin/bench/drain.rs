//! The hand-over of a slot, and a rolling drain in two orders.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use nodeward_lab::components::GREEDY_POLICY;
use nodeward_lab::manifests::{
    disruption_budget, drain_request, pod, policy_config_map, pool, workload,
};
use nodeward_lab::{Controller, Lab, User, Workloads, node, paths, until};
use serde_json::{Value, json};

use crate::costs::{cluster, median, name};

const FLAGS: &str = "--enforce=all --leader-elect=false";
const ROLLED: usize = 50;

/// Every tenth node has a pod that its budget will not let go.
const BLOCKED_EVERY: usize = 10;
const TIMEOUT: &str = "5s";

pub async fn run(nodeward: &Path) -> Result<()> {
    let hand_over = hand_over(nodeward).await?;
    println!(
        "\nFrom a slot coming free to the next cordon: {:.0} ms, the median of {}",
        hand_over * 1e3,
        ROLLED - 1
    );

    let [spread, by_name] = [roll(nodeward, "spread").await?, roll(nodeward, "by-name").await?];
    println!(
        "\nRolling the {} nodes that can drain, of {ROLLED}, one at a time with a timeout of {TIMEOUT}: \
         {spread:.1} s under spread, and {by_name:.1} s in name order ({:.2})",
        ROLLED - ROLLED / BLOCKED_EVERY,
        spread / by_name,
    );
    Ok(())
}

/// With no proxy in between.
pub async fn controller(lab: &Lab) -> Controller {
    let controller = lab.controller_with(&lab.plane.kubeconfig(User::Nodeward), FLAGS).await;
    controller.ready().await;
    controller
}

/// Asks for every node, and gives each back as soon as it is drained, until `count` have been.
async fn ask_and_release(lab: &Lab, count: usize) -> Result<()> {
    let version = lab.api.version(paths::REQUESTS).await;
    lab.api.create_all((0..ROLLED).map(|n| drain_request(&name(n), &name(n)))).await;
    lab.api.patch(&format!("{}/all", paths::POOLS), json!({"spec": {"paused": false}})).await;
    let mut left = count;
    let each = |request: Value, is_gone: bool| {
        if is_gone {
            left -= 1;
        } else if request["status"]["phase"] == "Drained" {
            let path = format!(
                "{}/{}",
                paths::REQUESTS,
                request["metadata"]["name"].as_str().unwrap_or_default()
            );
            let api = lab.api.clone();
            tokio::spawn(async move { api.delete(&path).await });
        }
        if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    lab.api.watch(paths::REQUESTS, version, each).await
}

/// As a watch on the Nodes sees it: from one node's cordon being lifted to the next one's landing.
async fn hand_over(nodeward: &Path) -> Result<f64> {
    let lab = cluster(nodeward).await?;
    lab.api.create_all((0..ROLLED).map(|n| node(name(n)))).await;
    lab.api.create(pool("all", json!({"paused": true}))).await;
    let _controller = controller(&lab).await;

    let (mut freed, mut gaps) = (None, Vec::new());
    let watch = lab.api.watch(paths::NODES, lab.api.version(paths::NODES).await, |node, _| {
        match node["spec"]["unschedulable"] == true {
            true => gaps.extend(freed.take().map(|at: Instant| at.elapsed().as_secs_f64())),
            false => freed = Some(Instant::now()),
        }
        if gaps.len() == ROLLED - 1 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    tokio::try_join!(watch, ask_and_release(&lab, ROLLED))?;
    Ok(median(gaps))
}

async fn roll(nodeward: &Path, policy: &str) -> Result<f64> {
    let lab = cluster(nodeward).await?;
    let _workloads = Workloads::start(&lab.plane).await?;
    for n in 0..ROLLED {
        lab.api
            .join(node(name(n)).label("topology.kubernetes.io/zone", ["a", "b", "c"][n % 3]))
            .await;
    }
    let blocked = (0..ROLLED)
        .step_by(BLOCKED_EVERY)
        .map(|n| pod(&format!("database-{n}"), "database", &name(n)));
    lab.api.create_all(blocked).await;
    let (web, databases) = (2 * ROLLED, ROLLED / BLOCKED_EVERY);
    lab.api
        .create_all([
            workload("Deployment", "web", web),
            disruption_budget("web", web - 5),
            disruption_budget("database", databases),
        ])
        .await;
    until("every pod is running", async || {
        let budgets = lab.api.list("/apis/policy/v1/poddisruptionbudgets").await;
        budgets.iter().filter_map(|budget| budget["status"]["currentHealthy"].as_u64()).sum::<u64>()
            == (web + databases) as u64
    })
    .await;

    let by_name = policy_config_map("drain-order", "by-name", json!({}), Some(GREEDY_POLICY));
    let spec =
        json!({"paused": true, "policies": [policy], "drain": {"timeout": TIMEOUT, "force": true}});
    lab.api.create_all([by_name, pool("all", spec)]).await;
    let _controller = controller(&lab).await;
    let began = Instant::now();
    ask_and_release(&lab, ROLLED - databases).await?;
    Ok(began.elapsed().as_secs_f64())
}
