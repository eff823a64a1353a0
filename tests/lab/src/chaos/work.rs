//! Runs and repairs: what asks for them, and the person who looks after those that fail.

use fastrand::Rng;
use serde_json::json;

use super::world::{WORKERS, World, worker};
use crate::Ending;
use crate::manifests::{BROKEN, health_policy, maintenance_run, run_step};
use crate::paths::{NODES, POOLS, RUNS};

/// The run whose templates a repair uses.
pub const MEND: &str = "mend";

/// The most MaintenanceRuns that may wait at once. A longer queue could not finish in the time that
/// the cluster has to settle.
const MOST_WAITING: usize = 5;

impl World<'_> {
    pub async fn add_repairs(&self) {
        let template = maintenance_run(MEND, json!({"nodeSelector": null}));
        self.lab.api.create_all([template, health_policy("gpus")]).await;
    }

    /// Starts a run of two workers, or one that reboots a host. A bad one fails to verify once.
    pub async fn start_run(&self, random: &mut Rng, is_good: bool) -> String {
        // The list also has the run that repairs use as their template, which never waits.
        if self.lab.api.list(RUNS).await.len() > MOST_WAITING {
            return "enough runs are waiting".into();
        }
        let (name, is_on_host) = (format!("patch-{}", self.version), random.u8(..3) == 0);
        let nodes = match is_on_host {
            true => vec![self.hosts[random.usize(..self.hosts.len())].config.node.clone()],
            false => vec![worker(random.usize(..WORKERS)), worker(random.usize(..WORKERS))],
        };
        if !is_good {
            self.run_pods.set(&format!("{name} verify {}", nodes[0]), Ending::Exit(1, "no"));
        }
        let hosts = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": nodes});
        let spec = json!({
            "nodeSelector": {"matchExpressions": [hosts]},
            "reboot": if is_on_host { "Always" } else { "Never" },
            "verify": run_step("check"),
        });
        self.lab.api.create(maintenance_run(&name, spec)).await;
        format!("the run {name} starts on {nodes:?}, and will verify: {is_good}")
    }

    /// The node stays unfit until a repair has run on it.
    pub async fn set_broken(&self, node: &str, is_broken: bool) {
        let labels = json!({"metadata": {"labels": {BROKEN: is_broken.then_some("1")}}});
        // It may have been deleted.
        let _ = self.lab.api.try_patch(&format!("{NODES}/{node}"), labels).await;
    }

    /// Lets the repairs take effect, has what has halted tried again, and deletes the runs that are over.
    pub async fn tend_work(&mut self) {
        let (api, started) = (&self.lab.api, self.run_pods.started());
        for pod in &started[self.pods_tended..] {
            self.history.note(format!("the pod {pod:?} has started"));
            self.run_pods.set(pod, Ending::SUCCESS);
            if let Some(node) = pod.strip_prefix(&format!("{MEND} work ")) {
                self.set_broken(node, false).await;
            }
        }
        self.pods_tended = started.len();

        let now = k8s_openapi::jiff::Timestamp::now().to_string();
        let retry = json!({"metadata": {"annotations": {"nodeward.io/retry": now}}});
        for run in api.list(RUNS).await {
            let path = format!("{RUNS}/{}", run["metadata"]["name"].as_str().unwrap_or_default());
            match run["status"]["phase"].as_str() {
                Some("Succeeded") => api.discard(&path).await,
                Some("Halted") => _ = api.try_patch(&path, retry.clone()).await,
                _ => {}
            }
        }
        let pool = api.get(&format!("{POOLS}/all")).await;
        for entry in pool["status"]["unfit"].as_array().into_iter().flatten() {
            if entry["message"].to_string().contains("nodeward retry") {
                let path = format!("{NODES}/{}", entry["node"].as_str().unwrap_or_default());
                let _ = api.try_patch(&path, retry.clone()).await;
            }
        }
    }

    /// Returns a run that has not succeeded, or a node that has not been repaired.
    pub async fn work_left(&self) -> Option<String> {
        let runs = self.lab.api.list(&format!("{RUNS}?fieldSelector=metadata.name!={MEND}")).await;
        let broken = self.lab.api.list(&format!("{NODES}?labelSelector={BROKEN}")).await;
        let left = runs.first().or(broken.first())?;
        let state = &left["status"]["conditions"][0]["message"];
        Some(format!("live: {} is not done: {state}", left["metadata"]["name"]))
    }
}
