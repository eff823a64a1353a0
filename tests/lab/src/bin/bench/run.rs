//! How well a MaintenanceRun uses its pool's slots, when its work takes no time.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use nodeward_lab::manifests::{maintenance_run, pool};
use nodeward_lab::{Api, RunPods, User, node, paths};
use serde_json::{Value, json};

use crate::costs::{cluster, name};

const FLAGS: &str = "--enforce=all --cluster-cidr=10.0.0.0/8";

/// A count, summed over time.
struct Integral {
    count: usize,
    since: Instant,
    sum: f64,
}

impl Integral {
    fn new() -> Self {
        Self { count: 0, since: Instant::now(), sum: 0.0 }
    }

    /// Returns the sum so far, in seconds.
    fn set(&mut self, count: usize) -> f64 {
        let now = Instant::now();
        self.sum += self.count as f64 * (now - self.since).as_secs_f64();
        (self.count, self.since) = (count, now);
        self.sum
    }
}

pub async fn run(nodeward: &Path, nodes: u32, slots: u32) -> Result<()> {
    let lab = cluster(nodeward).await?;
    lab.api.create_all((0..nodes).map(|n| node(name(n)))).await;
    lab.api.create(pool("all", json!({"maxParallel": slots}))).await;
    lab.allow_cordons(slots as usize);
    let pods = RunPods::unchecked(&lab.api).await;
    let controller = lab.controller_with(&lab.plane.kubeconfig(User::Nodeward), FLAGS).await;
    lab.all_served().await;
    lab.nodeward(["status", "--wait"]).ok();

    let (mut held, mut cordoned, mut names) = (Integral::new(), Integral::new(), HashSet::new());
    let (began, cpu) = (Instant::now(), controller.cpu_time()?);
    let ledgers = follow(&lab.api, paths::DRAIN_LEDGER.trim_end_matches("/cluster"), |ledger| {
        held.set(ledger["spec"]["slots"].as_array().map_or(0, Vec::len));
    });
    let cordons = follow(&lab.api, paths::NODES, |node| {
        let name = node["metadata"]["name"].to_string();
        _ = if node["spec"]["unschedulable"] == true {
            names.insert(name)
        } else {
            names.remove(&name)
        };
        cordoned.set(names.len());
    });
    tokio::select! {
        ended = ledgers => ended?,
        ended = cordons => ended?,
        ended = patch_all(&lab.api) => ended?,
    }
    let (seconds, cpu) = (began.elapsed().as_secs_f64(), controller.cpu_time()? - cpu);
    let idle = |used: &mut Integral| 100.0 * (1.0 - used.set(0) / (f64::from(slots) * seconds));

    ensure!(pods.started().len() == nodes as usize, "the work did not start once on each node");
    let violations = lab.violations().await;
    ensure!(violations.is_empty(), "a guarantee was broken: {violations:?}");
    println!(
        "\n{nodes} nodes with {slots} slots took {seconds:.1} s, and {cpu:.1?} of the controller's CPU."
    );
    println!("A slot was free for {:.1}% of that time.", idle(&mut held));
    println!("It was free, or its node was not cordoned, for {:.1}%.", idle(&mut cordoned));
    Ok(())
}

/// Shows `each` every change from now on.
async fn follow(api: &Api, path: &str, mut each: impl FnMut(Value)) -> Result<()> {
    let each = |object, _| {
        each(object);
        ControlFlow::Continue(())
    };
    api.watch(path, api.version(path).await, each).await
}

/// Makes a run of every node, and waits until it has succeeded or halted.
async fn patch_all(api: &Api) -> Result<()> {
    let version = api.version(paths::RUNS).await;
    api.create(maintenance_run("patch", json!({}))).await;
    let each = |run: Value, _| match run["status"]["phase"].as_str() {
        Some("Succeeded" | "Halted") => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    api.watch(paths::RUNS, version, each).await
}
