//! What an idle agent costs, and how soon a change that needs no drain is made.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use nodeward_lab::kernel::Kernel;
use nodeward_lab::manifests::sriov_policy;
use nodeward_lab::{Host, Lab, Process, User, host_tree, node, paths, until};
use serde_json::json;

use crate::costs::{CRD_WARM_UP, cluster, median};

const IDLE: Duration = Duration::from_secs(10);
const CHANGES: u32 = 20;

pub async fn run(nodeward: &Path) -> Result<()> {
    let lab = cluster(nodeward).await?;
    lab.install_upstream_crds().await;
    tokio::time::sleep(CRD_WARM_UP).await;
    idle(&lab, nodeward).await?;
    println!(
        "From writing a policy to the change on a simulated host: {:.0} ms, the median of {CHANGES}",
        change(&lab).await * 1e3
    );
    Ok(())
}

/// The real binary, on a small tree of files that stands for a host.
async fn idle(lab: &Lab, nodeward: &Path) -> Result<()> {
    lab.api.create(node("real")).await;
    let root = host_tree::lay_out(lab);
    let mut command = Command::new(nodeward);
    command.args([
        "agent",
        "--node-name=real",
        "--discovery",
        "--resync-period=1s",
        "--listen=127.0.0.1:0",
        &format!("--host-root={}", root.display()),
        "--kubeconfig",
    ]);
    let agent = Process::start(
        command.arg(lab.plane.kubeconfig_via(&lab.proxy.url, User::Agent("real"))),
        &lab.plane.directory().join("agent.log"),
    )?;
    until("it has reported", async || {
        let state = lab.api.get(&format!("{}/real", paths::STATES)).await;
        state["status"]["bootID"].is_string() && !lab.api.list(paths::FEATURES).await.is_empty()
    })
    .await;
    let requests = || lab.proxy.seen(|request| !request.query.contains("watch=true")).len();
    let before = requests();
    tokio::time::sleep(IDLE).await;
    let [all, own] =
        [agent.resident_memory()?, agent.anonymous_memory()?].map(|bytes| bytes as f64 / 1e6);
    println!(
        "\nAn idle agent with discovery, looking every second for {IDLE:?}: {all:.1} MB resident, of which {own:.1} MB is not its program; {} requests",
        requests() - before
    );
    drop(agent);
    lab.api.delete(&format!("{}/real", paths::NODES)).await;
    Ok(())
}

/// Each change is the MTU of a VF that no pod has.
async fn change(lab: &Lab) -> f64 {
    let mut host = Host::join(lab, node("simulated"), Kernel::new(1)).await;
    host.config.resync = Duration::from_secs(30);
    host.start();
    let _controller = lab.controller("--enforce=all --cluster-cidr=10.0.0.0/8").await;
    let mut delays = Vec::new();
    for mtu in (0..=CHANGES).map(|n| 9000 - n) {
        let began = Instant::now();
        lab.api.apply(sriov_policy("fast", "eth0", 1, json!({"mtu": mtu}))).await;
        until("the VF has it", async || {
            host.kernel.with(|it| it.nics[0].vfs.iter().any(|vf| vf.mtu == mtu))
        })
        .await;
        delays.push(began.elapsed().as_secs_f64());
        host.gets(0, &["igbvf"]).await;
    }
    median(delays.split_off(1))
}
