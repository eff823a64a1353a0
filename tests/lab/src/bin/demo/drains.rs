//! A rolling drain across zones, in which one node is blocked and the others pass it.

use std::path::Path;

use anyhow::{Result, ensure};
use nodeward_lab::manifests::{disruption_budget, workload};
use nodeward_lab::{Lab, Workloads, paths, until};
use serde_json::{Value, json};

use crate::{print_from, step};

const ZONE: &str = "topology.kubernetes.io/zone";
const STUCK: &str = "worker-1";

const POOL: &str = "\
apiVersion: nodeward.io/v1alpha1
kind: MaintenancePool
metadata: {name: workers}
spec:
  nodeSelector: {}
  maxParallel: 2
  topology: [{key: topology.kubernetes.io/zone, maxDomains: 1}]
  drain: {timeout: 5s}
";

/// The pods go on being looked after for as long as the result is kept.
pub async fn run(lab: &Lab, kubectl: &Path) -> Result<Workloads> {
    step(
        "The real scheduler and controller manager start. A Deployment may lose one pod at a time, and a database none",
    );
    let workloads = Workloads::start(&lab.plane).await?;
    for n in 1..=8 {
        let labels = json!({ZONE: if n % 2 == 1 { "a" } else { "b" }});
        let patch = json!({"metadata": {"labels": labels}, "spec": {"taints": null}});
        lab.api.patch(&format!("{}/worker-{n}", paths::NODES), patch).await;
    }
    let mut database = workload("StatefulSet", "database", 1);
    database["spec"]["template"]["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": STUCK});
    let budgets = [disruption_budget("web", 7), disruption_budget("database", 1)];
    lab.api
        .create_all([workload("Deployment", "web", 8), database].into_iter().chain(budgets))
        .await;
    let healthy = async || {
        let budgets = lab.api.list("/apis/policy/v1/poddisruptionbudgets").await;
        budgets.iter().filter_map(|budget| budget["status"]["currentHealthy"].as_u64()).sum::<u64>()
    };
    until("every pod is running", async || healthy().await == 9).await;
    println!("{POOL}");
    lab.api.apply_yaml(POOL).await;
    lab.allow_cordons(2);

    step("nodeward plan --drain workers");
    print_from(&lab.nodeward(["plan", "--drain", "workers"]).ok(), "Drains");

    step(
        "The database's node is asked for first, and is blocked. Then all are, and each is released once drained",
    );
    lab.nodeward(["drain", STUCK, "--reason", "firmware"]).ok();
    let is_started = |request: &Value| request["status"]["phase"] == "Draining";
    until("it has the first slot", async || {
        lab.api.list(paths::REQUESTS).await.iter().any(is_started)
    })
    .await;
    lab.nodeward(["drain", "-l", "kubernetes.io/os=linux", "--reason", "firmware"]).ok();
    until("only the blocked node is left", async || {
        let requests = lab.api.list(paths::REQUESTS).await;
        for request in requests.iter().filter(|request| request["status"]["phase"] == "Drained") {
            let node = request["spec"]["nodeName"].as_str().unwrap_or_default();
            let zone = lab.labels().await[node][ZONE].clone();
            let stuck = requests.iter().find(|other| other["spec"]["nodeName"] == STUCK);
            let stuck = stuck.and_then(|stuck| stuck["status"]["conditions"][0]["reason"].as_str());
            println!(
                "  {node}, in zone {zone}, is drained. {STUCK}: {}",
                stuck.unwrap_or("waiting")
            );
            lab.nodeward(["release", node]).ok();
        }
        let has_yielded =
            |request: &Value| request["status"]["conditions"][0]["reason"] == "BackingOff";
        matches!(&requests[..], [last] if has_yielded(last))
    })
    .await;
    println!();
    print!("{}", lab.run(kubectl, ["get", "drainrequests", "-o", "wide"], "").ok());
    lab.nodeward(["release", STUCK]).ok();

    let violations = lab.violations().await;
    ensure!(violations.is_empty(), "a guarantee was broken: {violations:?}");
    println!("\nAt no moment were more than two nodes cordoned.");
    Ok(workloads)
}
