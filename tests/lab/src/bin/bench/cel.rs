//! What a CEL label policy costs, and what it costs to start a controller that has none.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{StreamExt, stream};
use nodeward_lab::manifests::policy_config_map;
use nodeward_lab::{Lab, User, node, paths};
use serde_json::{Value, json};

use crate::costs::{cluster, measure, median, timed};

const NODES: usize = 5000;
const EDITS: usize = 3;
const STARTS: usize = 15;
const EDITED: &str = "example.com/edit";

pub async fn run(nodeward: &Path) -> Result<()> {
    let lab = &cluster(nodeward).await?;
    let mut costs = Vec::new();
    for _ in 0..STARTS {
        costs.push(start(lab).await?);
    }
    let [time, memory, cpu] =
        [0, 1, 2].map(|figure| median(costs.iter().map(|it| it[figure]).collect()));
    println!(
        "\nFrom starting a controller with no CEL policy to its first CIDR: {time:.3} s, {memory:.1} MB and {cpu:.2} s of CPU, the medians of {STARTS}"
    );

    let edit = plan_time(lab).await?;
    println!(
        "\nFrom an edit of a CEL policy to its first write, with {NODES} nodes: {edit:.2} s, the median of {EDITS}"
    );
    Ok(())
}

/// Starts a controller with every job, on a cluster of one node.
async fn start(lab: &Lab) -> Result<[f64; 3]> {
    lab.api.create(node("only")).await;
    let mut command = Command::new(lab.program());
    command.args([
        "controller",
        "--enforce=all",
        "--leader-elect=false",
        "--cluster-cidr=10.0.0.0/8",
    ]);
    command.args(["--listen=127.0.0.1:0", "--namespace=nodeward-system", "--kubeconfig"]);
    command.arg(lab.plane.kubeconfig(User::Admin));
    let cost = measure(&lab.plane, &mut command, |node| node["spec"]["podCIDR"].is_string()).await;
    lab.api.delete(paths::NODES).await;
    cost
}

/// Three labels: from the capacity, from the kernel's version, and one that each edit changes.
fn version(edit: usize) -> Value {
    let labels = json!({
        "example.com/size": r#"node.capacity["cpu"] >= 32.0 ? "large" : "small""#,
        "example.com/kernel": r#"version(node.kernelVersion) >= version("6.8") ? "current" : "old""#,
        EDITED: format!(r#"node.name + "-{edit}""#),
    });
    let settings = json!({"labels": labels}).to_string();
    policy_config_map(
        "labels",
        "mine",
        json!({"source": "builtin:cel", "settings.yaml": settings}),
        None,
    )
}

/// Nothing is written until the new version has passed its trial and the whole fleet is planned.
async fn plan_time(lab: &Lab) -> Result<f64> {
    let nodes = stream::iter(0..NODES).map(|n| {
        let mut node = Value::from(node(format!("node-{n}")).in_full());
        node["status"]["nodeInfo"] = json!({"kernelVersion": format!("6.{}.0-generic", n % 13)});
        node
    });
    nodes.for_each_concurrent(16, async |node| _ = lab.api.create(node).await).await;
    let flags = "--enforce=all --cluster-cidr=10.0.0.0/8 --leader-elect=false";
    let _controller = lab.controller_with(&lab.plane.kubeconfig(User::Nodeward), flags).await;
    let mut times = Vec::new();
    for edit in 0..=EDITS {
        let (began, mut first, mut left) = (Instant::now(), None, NODES);
        let all = timed(&lab.api, lab.api.apply(version(edit)), |node| {
            let label = node["metadata"]["labels"][EDITED].as_str();
            if label.is_some_and(|it| it.ends_with(&format!("-{edit}"))) {
                first.get_or_insert_with(|| began.elapsed().as_secs_f64());
                left -= 1;
            }
            left == 0
        });
        all.await?;
        times.extend(first);
        // The controller's own watch, and its last pass, come a moment later.
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    // The first includes the controller's start.
    Ok(median(times.split_off(1)))
}
