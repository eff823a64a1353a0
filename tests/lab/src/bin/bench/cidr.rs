//! From starting a program to the moment at which a watch has seen every node's CIDR.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use comfy_table::{Table, presets};
use nodeward_lab::{ControlPlane, Process, Ran, User, assets, node, paths, pod_cidrs};

const RANGE: &str = "--cluster-cidr=10.128.0.0/9";
const DEADLINE: Duration = Duration::from_secs(600);

/// For five seconds after a CRD is installed, the API server delays creating objects of its kind.
const CRD_WARM_UP: Duration = Duration::from_secs(6);

#[derive(Clone, Copy)]
enum Contender {
    Nodeward,
    ControllerManager,
    Floor,
}

/// Seconds, megabytes and CPU seconds.
type Cost = [f64; 3];

pub async fn run(nodeward: &Path, nodes: u32, rounds: u32) -> Result<()> {
    let contenders = [Contender::Nodeward, Contender::ControllerManager, Contender::Floor];
    let mut costs: [Vec<Cost>; 3] = Default::default();
    for round in 0..rounds as usize {
        // Each takes its turn at going first.
        for index in (0..contenders.len()).map(|n| (n + round) % contenders.len()) {
            let cost @ [time, memory, cpu] = measure(contenders[index], nodeward, nodes).await?;
            eprintln!(
                "round {}: {}: {time:.2} s, {memory:.0} MB, {cpu:.2} s of CPU",
                round + 1,
                contenders[index].name()
            );
            costs[index].push(cost);
        }
    }

    let medians = costs.map(|costs| {
        [0, 1, 2].map(|figure| median(costs.iter().map(|cost| cost[figure]).collect()))
    });
    let [ours, theirs, floor] = medians;
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header([
        "Program",
        "Time",
        "Of the floor",
        "Peak memory",
        "CPU",
    ]);
    for (contender, [time, memory, cpu]) in contenders.iter().zip(medians) {
        let ratio = format!("{:.2}", time / floor[0]);
        table.add_row([
            contender.name(),
            format!("{time:.2} s"),
            ratio,
            format!("{memory:.0} MB"),
            format!("{cpu:.2} s"),
        ]);
    }
    let cores = std::thread::available_parallelism()?;
    println!(
        "\nCIDRs for {nodes} nodes from a cold start, on {cores} cores; medians of {rounds}\n\n{table}\n"
    );
    println!(
        "nodeward takes {:.2} of kube-controller-manager's time, and {:.2} of its memory.",
        ours[0] / theirs[0],
        ours[1] / theirs[1]
    );
    Ok(())
}

/// Every run has a new control plane, so that none inherits another's history.
async fn measure(contender: Contender, nodeward: &Path, nodes: u32) -> Result<Cost> {
    let plane = ControlPlane::start().await?;
    let mut command = contender.command(nodeward, &plane.kubeconfig(User::Admin))?;
    plane.api.apply_yaml(&Ran::new(Command::new(nodeward).arg("crds"), b"").ok()).await;
    let warm_up = tokio::time::sleep(CRD_WARM_UP);
    plane.api.create_all((0..nodes).map(|n| node(format!("node-{n:05}")))).await;
    warm_up.await;

    let (version, mut served) = (plane.api.version(paths::NODES).await, HashMap::new());
    let began = Instant::now();
    let process = Process::start(&mut command, &plane.directory().join("contender.log"))?;
    let watch = plane.api.watch(paths::NODES, version, |node, _| {
        served.extend(
            pod_cidrs(&node).pop().map(|cidr| (node["metadata"]["name"].to_string(), cidr)),
        );
        if served.len() < nodes as usize {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    });
    let finished = tokio::time::timeout(DEADLINE, watch).await;
    let time = began.elapsed();
    finished.map_err(|_| anyhow!("{} did not finish:\n{}", contender.name(), process.log()))??;

    let cost = [
        time.as_secs_f64(),
        process.peak_memory()? as f64 / 1e6,
        process.cpu_time()?.as_secs_f64(),
    ];
    ensure!(
        served.values().collect::<HashSet<_>>().len() == served.len(),
        "{} gave out a CIDR twice",
        contender.name()
    );
    Ok(cost)
}

impl Contender {
    fn name(self) -> String {
        match self {
            Self::Nodeward => "nodeward".into(),
            Self::ControllerManager => "kube-controller-manager, no rate limit".into(),
            Self::Floor => "the floor".into(),
        }
    }

    fn command(self, nodeward: &Path, kubeconfig: &Path) -> Result<Command> {
        let (program, args): (_, &[&str]) = match self {
            Self::Nodeward => (
                nodeward.into(),
                &[
                    "controller",
                    "--enforce=cidr",
                    RANGE,
                    "--namespace=kube-system",
                    "--listen=127.0.0.1:0",
                    "--kubeconfig",
                ],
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

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}
