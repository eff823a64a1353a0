//! Two SR-IOV rollouts, on simulated hosts that run the real agent.

use std::path::Path;

use anyhow::{Result, ensure};
use nodeward_lab::kernel::Kernel;
use nodeward_lab::manifests::{pool, sriov_policy};
use nodeward_lab::{Host, Lab, node, paths, until};
use serde_json::{Value, json};

use crate::{print_from, step};

const VFIO: &str = "vfio-pci";

/// Their agents run for as long as the result is kept.
pub async fn run(lab: &Lab, kubectl: &Path) -> Result<Vec<Host>> {
    let join =
        async |name: &str, kernel| Host::join(lab, node(name).label("nic", "igb"), kernel).await;
    let policy = |name, pf, vfs| sriov_policy(name, pf, vfs, json!({"deviceType": VFIO}));
    let show = || print!("{}", lab.run(kubectl, ["get", "nodestates"], "").ok());
    let earlier = lab.cordons().await.len();

    step(
        "Two nodes with two NICs each share one slot. A policy for the first NIC needs an IOMMU, and so a reboot",
    );
    let selector = json!({"matchLabels": {"nic": "igb"}});
    lab.api.create(pool("sriov", json!({"nodeSelector": selector}))).await;
    let mut a = join("nic-1", Kernel::new(2).without_iommu()).await;
    let mut b = join("nic-2", Kernel::new(2).without_iommu()).await;
    complete(lab).await;
    let first = policy("first", "eth0", 2);
    print_from(&lab.run(lab.program(), ["plan", "-f", "-"], &first.to_string()).ok(), "SR-IOV");
    lab.api.create(first).await;
    a.goes_down().await;

    step("While nic-1 is down, a policy for the second NIC arrives");
    lab.api.create(policy("second", "eth1", 2)).await;
    a.reports("its spec has both", |state| state["spec"]["interfaces"][1].is_object()).await;
    show();
    a.boot().await;
    b.goes_down().await;
    b.boot().await;
    b.gets(1, &[VFIO; 2]).await;
    complete(lab).await;
    println!(
        "\nnic-1 came back to its own slot, and both have both. Cordoned: {}",
        lab.cordons().await[earlier..].join(", ")
    );

    step("The first policy goes from 2 VFs to 4, and nodes join while nic-1 tries that, and after");
    a.kernel.with(|it| it.hangs.push("sriov_numvfs 4".into()));
    lab.api.apply(policy("first", "eth0", 4)).await;
    until("nic-1 is at work", async || a.kernel.with(|it| it.hanging > 0)).await;
    let early = join("nic-3", Kernel::new(2)).await;
    early.gets(0, &[VFIO; 2]).await;
    println!("nic-3 starts on the current revision, with 2 VFs:\n");
    show();
    a.kernel.with(|it| it.hangs.clear());
    until("it is proven", async || {
        b.kernel.drivers(0).len() == 4 || early.kernel.drivers(0).len() == 4
    })
    .await;
    let late = join("nic-4", Kernel::new(2)).await;
    late.gets(0, &[VFIO; 4]).await;
    complete(lab).await;
    ensure!(!lab.cordons().await.contains(&"nic-4".into()), "nic-4 was drained");
    println!("\nnic-4 starts on the target, which is now proven, and is never drained:\n");
    show();
    Ok(vec![a, b, early, late])
}

async fn complete(lab: &Lab) {
    let is_complete = |status: &Value| {
        let rollout = &status["rollout"];
        rollout["phase"] == "Complete"
            && rollout["current"] == rollout["target"]
            && status["nodes"]["holding"] == 0
    };
    until("the rollout is complete", async || {
        is_complete(&lab.api.get(&format!("{}/sriov", paths::POOLS)).await["status"])
    })
    .await;
}
