//! From starting a program to the moment at which a watch has seen every node's CIDR.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use nodeward_lab::{ControlPlane, Process, User, assets, node, paths, pod_cidrs};

use crate::costs::{self, CRD_WARM_UP, Cost, install_crds, name, one_more_node};

const RANGE: &str = "--cluster-cidr=10.128.0.0/9";

#[derive(Clone, Copy)]
enum Contender {
    Nodeward,
    ControllerManager,
    Floor,
}

pub async fn run(nodeward: &Path, nodes: u32, rounds: u32) -> Result<()> {
    let contenders = [Contender::Nodeward, Contender::ControllerManager, Contender::Floor];
    let (title, names) = (format!("CIDRs for {nodes} nodes"), contenders.map(Contender::name));
    let run = async |index: usize| {
        measure(contenders[index], nodeward, nodes).await.map(|(cost, _)| cost)
    };
    let medians = costs::compare(&title, &names, rounds, run).await?;
    costs::print_ratios("kube-controller-manager", medians[0], medians[1]);

    let (_, plane) = measure(Contender::Floor, nodeward, nodes).await?;
    let kubeconfig = plane.kubeconfig(User::Admin);
    let join_floor = |flags: &[&str]| {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("join-floor").arg(&kubeconfig).args(flags);
        anyhow::Ok(command)
    };
    let floor = time_joins(&plane, join_floor(&[])?).await?;
    let ours = time_joins(&plane, Contender::Nodeward.command(nodeward, &kubeconfig)?).await?;
    let with_ledger = time_joins(&plane, join_floor(&["--with-ledger"])?).await?;
    println!("One more node has its CIDR in {:.1} ms.", ours * 1e3);
    for (name, time) in [("the floor", floor), ("the floor with a ledger write", with_ledger)] {
        println!("That is {:.2} times the {:.1} ms of {name}.", ours / time, time * 1e3);
    }
    Ok(())
}

/// Returns the median time of a join, and leaves the cluster with the nodes that it had.
async fn time_joins(plane: &ControlPlane, mut command: Command) -> Result<f64> {
    let program = Process::start(&mut command, &plane.directory().join("joins.log"))?;
    let delay = one_more_node(&plane.api).await?;
    drop(program);
    plane.api.delete(&format!("{}?labelSelector={}", paths::NODES, costs::JOINER)).await;
    Ok(delay)
}

/// Every run has a new control plane, so that none inherits another's history.
async fn measure(
    contender: Contender,
    nodeward: &Path,
    nodes: u32,
) -> Result<(Cost, ControlPlane)> {
    let plane = ControlPlane::start().await?;
    let mut command = contender.command(nodeward, &plane.kubeconfig(User::Admin))?;
    install_crds(&plane, nodeward).await;
    let warm_up = tokio::time::sleep(CRD_WARM_UP);
    plane.api.create_all((0..nodes).map(|n| node(name(n)))).await;
    warm_up.await;

    let mut served = HashMap::new();
    let cost = costs::measure(&plane, &mut command, |node| {
        served.extend(
            pod_cidrs(&node).pop().map(|cidr| (node["metadata"]["name"].to_string(), cidr)),
        );
        served.len() == nodes as usize
    });
    let cost = cost.await?;
    ensure!(
        served.values().collect::<HashSet<_>>().len() == served.len(),
        "{} gave out a CIDR twice",
        contender.name()
    );
    Ok((cost, plane))
}

impl Contender {
    fn name(self) -> &'static str {
        match self {
            Self::Nodeward => "nodeward",
            Self::ControllerManager => "kube-controller-manager, no rate limit",
            Self::Floor => "the floor",
        }
    }

    fn command(self, nodeward: &Path, kubeconfig: &Path) -> Result<Command> {
        let (program, args): (_, &[&str]) = match self {
            Self::Nodeward => (
                nodeward.into(),
                &["controller", "--enforce=all", RANGE, "--listen=127.0.0.1:0", "--kubeconfig"],
            ),
            Self::ControllerManager => (
                assets::program("kube-controller-manager")?,
                &[
                    "--controllers=nodeipam",
                    "--allocate-node-cidrs",
                    RANGE,
                    "--kube-api-qps=100000",
                    "--kube-api-burst=100000",
                    "--leader-elect=false",
                    "--secure-port=0",
                    "--kubeconfig",
                ],
            ),
            Self::Floor => (std::env::current_exe()?, &["cidr-floor"]),
        };
        let mut command = Command::new(program);
        command.args(args).arg(kubeconfig);
        Ok(command)
    }
}
