//! A simulated kubelet for the pods of MaintenanceRuns, on every node.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::manifests::service_account;
use crate::paths::RUN_PODS;
use crate::{Api, Lab, until_some};

const NAMESPACE: &str = "nodeward-run";

/// A pod is known here by its run, its step and its node, as in `patch work worker-1`.
#[must_use = "dropping it stops the kubelet"]
pub struct RunPods {
    api: Api,
    state: Arc<Mutex<State>>,
    _watch: JoinSet<()>,
}

/// How a pod ends once it has started.
#[derive(Clone, Copy)]
pub enum Ending {
    /// It exits at once with this code, and leaves this log.
    Exit(i32, &'static str),
    /// It runs until [`RunPods::end`] is called.
    Never,
}

#[derive(Default)]
struct State {
    endings: HashMap<String, Ending>,
    started: Vec<String>,
    uids: HashSet<String>,
}

impl Ending {
    pub const SUCCESS: Self = Self::Exit(0, "");

    fn status(self) -> Value {
        let Self::Exit(code, log) = self else { return json!({"phase": "Running"}) };
        let state = json!({"terminated": {"exitCode": code, "message": log}});
        let phase = if code == 0 { "Succeeded" } else { "Failed" };
        json!({"phase": phase, "containerStatuses": [{"name": "main", "state": state}]})
    }
}

impl RunPods {
    /// Every pod succeeds at once, unless it is given another ending. From now on the watcher
    /// checks that work is done only on drained nodes.
    pub async fn start(lab: &Lab) -> Self {
        lab.check_work().await;
        Self::unchecked(&lab.api).await
    }

    /// For a benchmark, in which the watcher would take CPU from the controller.
    pub async fn unchecked(api: &Api) -> Self {
        api.apply(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}),
        )
        .await;
        api.apply(service_account(NAMESPACE)).await;
        let (state, mut watch) = (Arc::<Mutex<State>>::default(), JoinSet::new());
        let (kubelet, shared) = (api.clone(), state.clone());
        watch.spawn(async move {
            let each = |pod: Value, is_gone: bool| {
                if !is_gone && pod["spec"]["nodeName"].is_string() {
                    let ending = shared.lock().unwrap().start(&pod);
                    tokio::spawn(tend(kubelet.clone(), pod, ending));
                }
                ControlFlow::Continue(())
            };
            kubelet.watch(RUN_PODS, "0".into(), each).await.expect("the kubelet keeps up");
        });
        Self { api: api.clone(), state, _watch: watch }
    }

    /// Sets how such pods end, from the next one on.
    pub fn set(&self, pod: &str, ending: Ending) {
        self.state.lock().unwrap().endings.insert(pod.into(), ending);
    }

    /// Every pod that has started, in order.
    pub fn started(&self) -> Vec<String> {
        self.state.lock().unwrap().started.clone()
    }

    /// Waits until such a pod is running, and returns it.
    pub async fn running(&self, pod: &str) -> Value {
        let is_it = |it: &Value| describe(it) == pod && it["status"]["phase"] == "Running";
        let find = async || self.api.list(RUN_PODS).await.into_iter().find(is_it);
        until_some(&format!("the pod {pod:?} is running"), find).await
    }

    /// Ends a pod that is running. Any later one succeeds.
    pub async fn end(&self, pod: &str, ending: Ending) {
        let running = self.running(pod).await;
        self.set(pod, Ending::SUCCESS);
        tend(self.api.clone(), running, Some(ending)).await;
    }
}

impl State {
    /// Returns the pod's ending, unless it has been started before.
    fn start(&mut self, pod: &Value) -> Option<Ending> {
        let is_new = pod["status"]["phase"] == "Pending";
        (is_new && self.uids.insert(pod["metadata"]["uid"].to_string())).then(|| {
            self.started.push(describe(pod));
            self.endings.get(&describe(pod)).copied().unwrap_or(Ending::SUCCESS)
        })
    }
}

fn describe(pod: &Value) -> String {
    let meta = &pod["metadata"];
    let [run, name, node] =
        [&meta["labels"]["nodeward.io/run"], &meta["name"], &pod["spec"]["nodeName"]]
            .map(|it| it.as_str().unwrap_or_default());
    format!("{run} {} {node}", name.rsplit('-').nth(1).unwrap_or_default())
}

/// Finishes deleting the pod, or gives it its ending. The API server may be down, and is asked again.
async fn tend(api: Api, pod: Value, ending: Option<Ending>) {
    let meta = &pod["metadata"];
    let path = format!("{RUN_PODS}/{}", meta["name"].as_str().unwrap_or_default());
    let (method, path, content_type, body) = match ending {
        _ if meta["deletionTimestamp"].is_string() => {
            let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}});
            (Method::DELETE, path, "application/json", options)
        }
        Some(ending) => {
            let patch = json!({"metadata": {"uid": meta["uid"]}, "status": ending.status()});
            (Method::PATCH, path + "/status", "application/merge-patch+json", patch)
        }
        None => return,
    };
    loop {
        match api.send(method.clone(), &path, content_type, &body).await {
            Ok(_) => return,
            Err(kube::Error::Api(status)) if [404, 409, 422].contains(&status.code) => return,
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}
