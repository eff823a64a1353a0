//! What makes pods come and go as in a cluster: the real controller manager and scheduler, and one
//! simulated kubelet for every node.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::{Api, ControlPlane, Process, paths, until};

/// Node lifecycle is left out, so a node is Ready until a test says otherwise.
pub(crate) const CONTROLLERS: &str =
    "--controllers=deployment,replicaset,statefulset,daemonset,disruption,serviceaccount";

#[must_use = "dropping it stops them"]
pub struct Workloads {
    api: Api,
    /// The nodes whose kubelets do nothing.
    down: Arc<Mutex<HashSet<String>>>,
    programs: [Process; 2],
    _kubelet: JoinSet<()>,
}

impl Workloads {
    pub async fn start(plane: &ControlPlane) -> Result<Self> {
        let programs = [
            plane.run("kube-controller-manager", &[CONTROLLERS])?,
            plane.run("kube-scheduler", &[])?,
        ];

        let (api, down) = (plane.api.clone(), Arc::<Mutex<HashSet<String>>>::default());
        let (changes, mut changed) = mpsc::unbounded_channel();
        let mut kubelet = JoinSet::new();
        kubelet.spawn({
            let api = api.clone();
            async move {
                let each = |pod, is_gone: bool| {
                    _ = (!is_gone).then(|| changes.send(pod));
                    ControlFlow::Continue(())
                };
                api.watch(paths::PODS, "0".into(), each).await.expect("the kubelet keeps up");
            }
        });
        kubelet.spawn({
            let (api, down) = (api.clone(), down.clone());
            async move {
                while let Some(pod) = changed.recv().await {
                    let node = pod["spec"]["nodeName"].as_str().map(str::to_owned);
                    if node.is_some_and(|node| !down.lock().unwrap().contains(&node)) {
                        tend(&api, &pod).await;
                    }
                }
            }
        });
        let account = "/api/v1/namespaces/default/serviceaccounts/default";
        until("pods can be made", async || !api.get(account).await.is_null()).await;
        Ok(Self { api, down, programs, _kubelet: kubelet })
    }

    pub(crate) fn has_died(&mut self) -> bool {
        self.programs.iter_mut().any(|program| program.exit_status().is_some())
    }

    /// A node that is down finishes no pod's deletion.
    pub async fn set_ready(&self, node: &str, is_ready: bool) {
        {
            let mut down = self.down.lock().unwrap();
            _ = if is_ready { down.remove(node) } else { down.insert(node.into()) };
        }
        self.api.set_ready(node, is_ready).await;
        for pod in
            self.api.list(&format!("{}?fieldSelector=spec.nodeName={node}", paths::PODS)).await
        {
            if is_ready {
                tend(&self.api, &pod).await;
            }
        }
    }
}

/// Starts a pod, or finishes deleting it. The pod may have moved on, so a failure is no matter.
async fn tend(api: &Api, pod: &Value) {
    let meta = &pod["metadata"];
    // `RunPods` looks after these.
    if meta["labels"].get("nodeward.io/run").is_some() {
        return;
    }
    let [namespace, name] =
        ["namespace", "name"].map(|field| meta[field].as_str().unwrap_or_default());
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
    if meta["deletionTimestamp"].is_string() {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}});
        let _ = api.send(http::Method::DELETE, &path, "application/json", &options).await;
    } else if pod["status"]["phase"] == "Pending" {
        let status =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        let patch = json!({"metadata": {"uid": meta["uid"]}, "status": status});
        let _ = api.try_patch(&format!("{path}/status"), patch).await;
    }
}
