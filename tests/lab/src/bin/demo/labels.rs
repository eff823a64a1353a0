//! NodeFeature lists time out across a restart, and no label moves.

use std::path::Path;

use anyhow::{Result, ensure};
use nodeward_lab::{Controller, Fault, Lab, features, paths, until};
use serde_json::{Value, json};

use crate::{FLAGS, step};

const RULE: &str = "\
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: accelerators}
spec:
  rules:
    - name: nvidia
      labels: {example.com/gpu: nvidia}
      matchFeatures:
        - {feature: pci.device, matchExpressions: {vendor: {op: In, value: [10de]}}}
    - name: recent-kernel
      labels: {example.com/kernel: '@kernel.version.full'}
      matchFeatures:
        - {feature: kernel.version, matchExpressions: {full: {op: Ge, type: version, value: ['6.1']}}}
";

/// Stops the controller that it is given, and returns the next.
pub async fn run(lab: &Lab, kubectl: &Path, controller: Controller) -> Result<Controller> {
    step("The nodes publish their features, and a NodeFeatureRule turns those into labels");
    println!("{RULE}");
    lab.api.apply_yaml(RULE).await;
    let published = (1..=8).map(|n| {
        let kernel = if n % 2 == 0 { "6.8.0" } else { "5.15.0" };
        features(format!("worker-{n}"))
            .label("discovered", "true")
            .attribute("kernel.version", "full", kernel)
            .instance("pci.device", json!({"vendor": if n > 4 { "10de" } else { "8086" }}))
    });
    lab.api.create_all(published).await;
    let is_labelled =
        |labels: &Value| labels.get("feature.node.kubernetes.io/discovered").is_some();
    until("every node is labelled", async || lab.labels().await.values().all(is_labelled)).await;
    let before = lab.labels().await;
    let show = || {
        print!(
            "{}",
            lab.run(kubectl, ["get", "nodes", "-L", "example.com/gpu,example.com/kernel"], "").ok()
        )
    };
    show();

    step("The controller restarts, and every list of NodeFeatures times out");
    controller.stop().await;
    let writes = || lab.proxy.seen(|request| request.writes(paths::NODES)).len();
    let earlier_writes = writes();
    let timeouts = lab.proxy.inject(Fault::Fail(504), |request| request.lists(paths::FEATURES));
    let controller = lab.controller(FLAGS).await;
    let complaint = |status: &Value| {
        let mut conditions = status["conditions"].as_array()?.iter();
        let own =
            conditions.find(|each| each["type"] == "LabelsDegraded" && each["status"] == "True");
        own?["message"].as_str().map(str::to_owned)
    };
    let status =
        lab.status("it says what it waits for", |status| complaint(status).is_some()).await;
    println!("An empty cache would mean that no node has features. HostStatus says:\n");
    println!("  {}", complaint(&status).unwrap_or_default());

    step("The lists come back");
    timeouts.heal();
    lab.status("it has caught up", |status| complaint(status).is_none()).await;
    show();
    let written = writes() - earlier_writes;
    ensure!(written == 0 && lab.labels().await == before, "a label moved");
    println!("\n{written} writes to Nodes since the restart.");
    Ok(controller)
}
