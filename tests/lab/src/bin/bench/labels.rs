//! From starting a program to the moment at which a watch has seen every node's labels.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use nodeward_lab::chart::NAMESPACE;
use nodeward_lab::{ControlPlane, FLEET_RULES, User, machine, node, paths};
use serde_json::Value;

use crate::costs::{self, CRD_WARM_UP, install_crds, name};

const FLOOR: &str = "the floor";

/// Every program gives every node this label, in the same patch as the rest.
const WITNESS: &str = "feature.node.kubernetes.io/kernel-version.full";

/// Each node's labels and annotations.
type Outcome = BTreeMap<String, [Value; 2]>;

pub async fn run(
    nodeward: &Path,
    nfd_master: Option<&Path>,
    nodes: u32,
    rounds: u32,
) -> Result<()> {
    if let Some(program) = nfd_master {
        ensure!(program.is_file(), "--nfd-master: there is no file {}", program.display());
    }
    // Publishing takes far longer than a run, and no run changes it, so one cluster serves them all.
    eprintln!(
        "==> Publishing {nodes} NodeFeatures of {} KB",
        Value::from(machine(&name(0), 0)).to_string().len() / 1000
    );
    let plane = ControlPlane::start().await?;
    install_crds(&plane, nodeward).await;
    tokio::time::sleep(CRD_WARM_UP).await;
    plane.api.apply_yaml(FLEET_RULES).await;
    plane.api.create_all((0..nodes).map(|n| machine(&name(n), n))).await;

    let mut contenders = commands(nodeward, nfd_master, &plane.kubeconfig(User::Admin))?;
    let names: Vec<_> = contenders.iter().map(|(name, _)| *name).collect();
    let mut agreed: Option<Outcome> = None;
    let run = async |index: usize| {
        reset(&plane, nodes).await;
        let mut labelled = HashSet::new();
        let cost = costs::measure(&plane, &mut contenders[index].1, |node| {
            let meta = &node["metadata"];
            labelled.extend(meta["labels"].get(WITNESS).map(|_| meta["name"].to_string()));
            labelled.len() == nodes as usize
        });
        let cost = cost.await?;
        if names[index] != FLOOR {
            let outcome = outcome(&plane).await;
            let first = agreed.get_or_insert_with(|| outcome.clone());
            let differing = first.iter().find(|(node, keys)| outcome.get(*node) != Some(keys));
            ensure!(
                differing.is_none(),
                "{} does not agree with the first run on {differing:?}",
                names[index]
            );
        }
        Ok(cost)
    };
    let medians = costs::compare(&format!("Labels for {nodes} nodes"), &names, rounds, run).await?;
    if nfd_master.is_some() {
        costs::print_ratios("nfd-master", medians[0], medians[1]);
        println!("Both gave every node the same labels and annotations.");
    }
    Ok(())
}

fn commands(
    nodeward: &Path,
    nfd_master: Option<&Path>,
    kubeconfig: &Path,
) -> Result<Vec<(&'static str, Command)>> {
    let command = |program: &Path, args: &[&str]| {
        let mut command = Command::new(program);
        command.args(args).arg(kubeconfig);
        command
    };
    let ours = [
        "controller",
        "--enforce=all",
        "--cluster-cidr=10.128.0.0/9",
        "--leader-elect=false",
        "--listen=127.0.0.1:0",
        "--kubeconfig",
    ];
    let theirs = nfd_master.map(|program| {
        // It would serve metrics on every interface. With a port that cannot be, it serves none.
        let mut command = command(program, &["-port=-1", "-config=", "-kubeconfig"]);
        command.env("NODE_NAME", name(0)).env("KUBERNETES_NAMESPACE", NAMESPACE);
        ("nfd-master", command)
    });
    let floor = command(&std::env::current_exe()?, &["labels-floor"]);
    Ok([Some(("nodeward", command(nodeward, &ours))), theirs, Some((FLOOR, floor))]
        .into_iter()
        .flatten()
        .collect())
}

async fn reset(plane: &ControlPlane, nodes: u32) {
    plane.api.delete(paths::NODES).await;
    // A kubelet sets this one, and nfd-master cannot patch a Node that has no annotation at all.
    let annotation = "volumes.kubernetes.io/controller-managed-attach-detach";
    let each = |n| {
        // Each has its CIDR, so that labels are the only work.
        let mut node = Value::from(node(name(n)).annotation(annotation, "true"));
        node["spec"]["podCIDR"] = format!("10.{}.{}.0/24", 128 + n / 256, n % 256).into();
        node
    };
    plane.api.create_all((0..nodes).map(each)).await;
}

async fn outcome(plane: &ControlPlane) -> Outcome {
    let nodes =
        plane.api.list(paths::NODES).await.into_iter().map(|mut node| node["metadata"].take());
    nodes
        .map(|mut meta| {
            (meta["name"].to_string(), [meta["labels"].take(), meta["annotations"].take()])
        })
        .collect()
}
