//! What runs cost, and the table that compares programs.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use nodeward_lab::{Api, ControlPlane, Lab, Process, Ran, chart, node, paths, pod_cidrs};
use serde_json::{Value, json};

pub const DEADLINE: Duration = Duration::from_secs(1200);

/// For five seconds after a CRD is installed, the API server delays creating objects of its kind.
pub const CRD_WARM_UP: Duration = Duration::from_secs(6);

/// Seconds, megabytes and CPU seconds.
pub type Cost = [f64; 3];

/// The name of the node with this number. The names sort as the numbers do.
pub fn name(n: impl Display) -> String {
    format!("node-{n:05}")
}

/// A lab with our roles and CRDs, ready to be timed.
pub async fn cluster(nodeward: &Path) -> Result<Lab> {
    let lab = Lab::start(nodeward).await?;
    lab.install_roles().await;
    lab.install_crds().await;
    tokio::time::sleep(CRD_WARM_UP).await;
    Ok(lab)
}

/// Installs what every job reads, for a program that runs as the administrator.
pub async fn install_crds(plane: &ControlPlane, nodeward: &Path) {
    for args in [&["crds"][..], &["crds", "--compatible"]] {
        plane.api.apply_yaml(&Ran::new(Command::new(nodeward).args(args), b"").ok()).await;
    }
    let metadata = json!({"name": chart::NAMESPACE});
    plane.api.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await;
}

/// The seconds from beginning `cause` until `is_done` has seen enough changes to Nodes.
pub async fn timed(
    api: &Api,
    cause: impl Future,
    mut is_done: impl FnMut(Value) -> bool,
) -> Result<f64> {
    let version = api.version(paths::NODES).await;
    let began = Instant::now();
    let watch = api.watch(paths::NODES, version, |node, _| match is_done(node) {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    });
    let effect = async {
        tokio::time::timeout(DEADLINE, watch).await.context("it did not finish")??;
        Ok(began.elapsed().as_secs_f64())
    };
    tokio::join!(cause, effect).1
}

/// How many nodes join in [`one_more_node`], and a label that they have.
pub const JOINERS: usize = 50;
pub const JOINER: &str = "example.com/joiner";

/// The median time from asking for a Node to seeing its CIDR. One watch serves for all, or each would wait for a new connection.
pub async fn one_more_node(api: &Api) -> Result<f64> {
    let (asked, mut delays) = (RefCell::new(HashMap::new()), Vec::new());
    let join = async {
        for name in (0..JOINERS).map(|n| format!("joiner-{n}")) {
            // Each finds the controller idle.
            tokio::time::sleep(Duration::from_millis(500)).await;
            asked.borrow_mut().insert(Value::from(&*name), Instant::now());
            api.create(node(name).label(JOINER, "")).await;
        }
    };
    let all = timed(api, join, |node| {
        if !pod_cidrs(&node).is_empty() {
            let began = asked.borrow_mut().remove(&node["metadata"]["name"]);
            delays.extend(began.map(|began| began.elapsed().as_secs_f64()));
        }
        delays.len() == JOINERS
    });
    all.await?;
    Ok(median(delays))
}

/// From starting a program until `is_done` has seen enough changes to Nodes.
pub async fn measure(
    plane: &ControlPlane,
    command: &mut Command,
    is_done: impl FnMut(Value) -> bool,
) -> Result<Cost> {
    let (log, mut process) = (plane.directory().join("contender.log"), None);
    let start = async { process = Some(Process::start(command, &log)) };
    let time = timed(&plane.api, start, is_done).await;
    let process = process.context("it was not started")??;
    let time = time.with_context(|| format!("{:?}:\n{}", command.get_program(), process.log()))?;
    Ok([time, process.peak_memory()? as f64 / 1e6, process.cpu_time()?.as_secs_f64()])
}

/// Runs each program in turn, prints the medians, and returns them. The last is the floor.
pub async fn compare(
    title: &str,
    names: &[&str],
    rounds: u32,
    mut run: impl AsyncFnMut(usize) -> Result<Cost>,
) -> Result<Vec<Cost>> {
    let mut costs = vec![Vec::new(); names.len()];
    for round in 0..rounds as usize {
        // Each takes its turn at going first.
        for index in (0..names.len()).map(|n| (n + round) % names.len()) {
            let cost @ [time, memory, cpu] = run(index).await?;
            eprintln!(
                "round {}: {}: {time:.2} s, {memory:.0} MB, {cpu:.2} s of CPU",
                round + 1,
                names[index]
            );
            costs[index].push(cost);
        }
    }
    let medians = |costs: &Vec<Cost>| {
        [0, 1, 2].map(|figure| median(costs.iter().map(|cost| cost[figure]).collect()))
    };
    let medians: Vec<Cost> = costs.iter().map(medians).collect();

    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header([
        "Program",
        "Time",
        "Of the floor",
        "Peak memory",
        "CPU",
    ]);
    for (name, [time, memory, cpu]) in names.iter().zip(&medians) {
        let ratio = format!("{:.2}", time / medians[names.len() - 1][0]);
        table.add_row([
            name.to_string(),
            format!("{time:.2} s"),
            ratio,
            format!("{memory:.0} MB"),
            format!("{cpu:.2} s"),
        ]);
    }
    let cores = std::thread::available_parallelism()?;
    println!("\n{title} from a cold start, on {cores} cores; medians of {rounds}\n\n{table}\n");
    Ok(medians)
}

pub fn print_ratios(peer: &str, ours: Cost, theirs: Cost) {
    let [time, memory, cpu] = [0, 1, 2].map(|figure| ours[figure] / theirs[figure]);
    println!(
        "nodeward takes {time:.2} of {peer}'s time, {memory:.2} of its memory and {cpu:.2} of its CPU."
    );
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}
