//! A run that patches three zones in turn, halts at a node that fails to verify, and then finishes.

use std::path::Path;

use anyhow::{Result, ensure};
use nodeward_lab::manifests::{disruption_budget, pool, workload};
use nodeward_lab::{Ending, Lab, Ran, RunPods, node, until};
use serde_json::json;

use crate::{print_from, step};

const ZONE: &str = "topology.kubernetes.io/zone";
const FAULTY: &str = "patch verify shop-b2";
const RUN: &str = "\
apiVersion: nodeward.io/v1alpha1
kind: MaintenanceRun
metadata: {name: patch}
spec:
  nodeSelector: {matchLabels: {role: shop}}
  order: {key: topology.kubernetes.io/zone}
  work:
    spec: {containers: [{name: patch, image: example.com/patch}]}
  verify:
    spec: {containers: [{name: check, image: example.com/check}]}
";

/// The pods of runs go on being started for as long as the result is kept.
pub async fn run(lab: &Lab, kubectl: &Path) -> Result<RunPods> {
    step(
        "Six nodes in three zones run a shop, which may lose one pod at a time. They are to be patched",
    );
    let pods = RunPods::start(lab).await;
    open_shop(lab).await;
    println!("{RUN}");
    let with_run = |args: &str| lab.run(lab.program(), args.split(' '), RUN);

    step("nodeward plan -f patch.yaml");
    print_from(&with_run("plan -f -").planned().ok(), "Run patch");

    step("nodeward run start -f patch.yaml");
    pods.set(FAULTY, Ending::Exit(3, "checking the storage driver\nmodule nvme_tcp is missing"));
    show(with_run("run start -f -").exits(1));
    println!();
    print!("{}", lab.run(kubectl, ["get", "nodes", "-l", "role=shop"], "").ok());

    step("The node is mended. Then: nodeward run retry patch; nodeward run watch patch");
    pods.set(FAULTY, Ending::SUCCESS);
    lab.nodeward(["run", "retry", "patch"]).ok();
    show(lab.nodeward(["run", "watch", "patch"]));

    until("every node is back", async || !lab.nodeward(["history"]).ok().contains(" now")).await;
    for command in ["history --pool shop", "history shop-b2"] {
        step(&format!("nodeward {command}"));
        print!("{}", lab.nodeward(command.split(' ')).ok());
    }
    let violations = lab.violations().await;
    ensure!(violations.is_empty(), "a guarantee was broken: {violations:?}");
    println!("\nNo work ran on a node that was not drained.");
    Ok(pods)
}

async fn open_shop(lab: &Lab) {
    let selector = json!({"matchLabels": {"role": "shop"}});
    lab.api.create(pool("shop", json!({"nodeSelector": selector, "maxParallel": 2}))).await;
    for name in ["a1", "a2", "b1", "b2", "c1", "c2"] {
        lab.api
            .join(node(format!("shop-{name}")).label("role", "shop").label(ZONE, &name[..1]))
            .await;
    }
    let mut shop = workload("Deployment", "shop", 6);
    shop["spec"]["template"]["spec"]["nodeSelector"] = json!({"role": "shop"});
    lab.api.create_all([shop, disruption_budget("shop", 5)]).await;
    let budget = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/shop";
    until("the shop is open", async || lab.api.get(budget).await["status"]["currentHealthy"] == 6)
        .await;
}

/// Prints the progress bars, and then how the command ended.
fn show(ran: Ran) {
    ran.stderr.lines().filter(|line| line.starts_with('[')).for_each(|line| println!("{line}"));
    print!("{}", ran.ok());
}
