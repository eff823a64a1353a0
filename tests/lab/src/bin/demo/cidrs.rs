//! Nodes get their CIDRs while the controller is killed.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use nodeward_lab::{Controller, Fault, Lab, User, node, paths, until};

use crate::{FLAGS, step};

const POLICY: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: by-rack
  namespace: nodeward-system
  labels: {nodeward.io/hook: cidr}
data:
  source: builtin:ranges
  settings.yaml: |
    sizeByPods: {addressesPerPod: 2}
    groupBy: {label: rack, ipv4PrefixLength: 20}
";

/// Returns the controller that is left.
pub async fn run(lab: &Lab, kubectl: &Path) -> Result<Controller> {
    step("Starting two controllers, with a policy that sizes blocks and keeps racks together");
    println!("{POLICY}");
    lab.api.apply_yaml(POLICY).await;
    let leader = lab.controller(FLAGS).await;
    leader.leading().await;
    let standby = lab.controller_with(&lab.plane.kubeconfig(User::Nodeward), FLAGS).await;
    standby.ready().await;

    step("Four nodes join");
    join(lab, 1..=4).await;
    lab.all_served().await;
    show_nodes(lab, kubectl);

    step("Four more join. The leader's writes are held up, and it is killed with SIGKILL");
    let held_up = lab.proxy.inject(Fault::STALL, |request| request.writes(paths::NODES));
    join(lab, 5..=8).await;
    held_up.caught(4).await;
    leader.kill();
    let killed = Instant::now();
    println!("It had put its claims in the ledger first:");
    for claim in lab.api.get(paths::LEDGER).await["spec"]["claims"].as_array().into_iter().flatten()
    {
        println!("  {} -> {}", claim["node"], claim["cidrs"]);
    }

    step("The standby takes over, and honours those claims");
    let cidrs = lab.all_served().await;
    println!(
        "All served {:.1} s after the kill, with a Lease of 4 s.\n",
        killed.elapsed().as_secs_f64()
    );
    show_nodes(lab, kubectl);

    step("The dead leader's writes arrive after all, and change nothing");
    held_up.heal();
    let is_pending = || {
        !lab.proxy
            .seen(|request| request.writes(paths::NODES) && request.status.is_none())
            .is_empty()
    };
    until("the late writes have landed", async || !is_pending()).await;
    let violations = lab.violations().await;
    ensure!(
        violations.is_empty() && lab.cidrs().await == cidrs,
        "a guarantee was broken: {violations:?}"
    );
    let distinct = cidrs.values().collect::<BTreeSet<_>>().len();
    println!("{} nodes, {distinct} distinct CIDRs, and no overlap at any moment.", cidrs.len());

    lab.status("all are counted", |status| status["cidr"]["nodes"]["assigned"] == cidrs.len())
        .await;

    Ok(standby)
}

async fn join(lab: &Lab, numbers: impl Iterator<Item = u32>) {
    for n in numbers {
        let (rack, pods) =
            (if n % 2 == 1 { "a" } else { "b" }, [110, 110, 30, 250][n as usize % 4]);
        lab.api.create(node(format!("worker-{n}")).label("rack", rack).pods(pods)).await;
    }
}

fn show_nodes(lab: &Lab, kubectl: &Path) {
    let columns = "custom-columns=NODE:.metadata.name,RACK:.metadata.labels.rack,PODS:.status.capacity.pods,CIDR:.spec.podCIDR";
    print!("{}", lab.run(kubectl, ["get", "nodes", "-o", columns], "").ok());
}
