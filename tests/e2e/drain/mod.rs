//! The `drain` job, and the `run` job that works on the nodes which it drains.

mod absence;
mod cluster_limit;
mod commands;
mod decisions;
mod evictions;
mod faults;
mod fitness;
mod health;
mod history;
mod manners;
mod pauses;
mod policies;
mod pools;
mod repairs;
mod room;
mod runs;
mod slots;
mod stopping;
mod stuck;
mod terms;
mod tools;

pub use nodeward_lab::kernel::Kernel;
pub use nodeward_lab::manifests::*;
pub use nodeward_lab::{Ending, Host, RunPods, Workloads};

pub use crate::support::*;

const ZONE: &str = "topology.kubernetes.io/zone";

async fn draining(lab: &Lab, flags: &str) -> Controller {
    lab.controller(&format!("--enforce=drain --disable=cidr,labels {QUICK} {flags}")).await
}

/// Starts a controller that also does runs, and a kubelet for their pods.
async fn working(lab: &Lab) -> (Controller, RunPods) {
    let pods = RunPods::start(lab).await;
    (draining(lab, "--enforce=run").await, pods)
}

/// Sets the label by which `health_policy` judges a node. `1` is unfit, and a word makes it fail.
async fn set_broken(lab: &Lab, node: &str, value: Option<&str>) {
    lab.api
        .patch(&format!("{NODES}/{node}"), json!({"metadata": {"labels": {BROKEN: value}}}))
        .await;
}

/// Waits until the pool lists a node as unfit with this reason, and returns the message.
async fn unfit(lab: &Lab, node: &str, reason: &str) -> String {
    let entry = |status: &Value| {
        let mut all = status["unfit"].as_array()?.iter();
        let entry = all.find(|it| it["node"] == node && it["reason"] == reason)?;
        Some(entry["message"].as_str()?.to_owned())
    };
    entry(&pool_status(lab, &format!("{node} is {reason}"), |it| entry(it).is_some()).await)
        .unwrap()
}

/// Waits until a node has ended this many trips, and returns them as `nodeward history` does.
async fn trips(lab: &Lab, node: &str, count: usize) -> Value {
    until(&format!("{node} has made {count} trips"), async || {
        lab.api.get(&format!("{HISTORIES}/{node}")).await["spec"]["trips"][count - 1].is_object()
    })
    .await;
    lab.nodeward(["history", node, "-o", "json"]).json()["trips"].take()
}

/// The nodes, and a pool named `all`. The watcher holds nodeward to its `maxParallel`.
async fn cluster(lab: &Lab, nodes: &[&str], spec: Value) {
    lab.allow_cordons(spec["maxParallel"].as_u64().unwrap_or(1) as usize);
    for name in nodes {
        lab.api.join(node(name)).await;
    }
    lab.api.create(pool("all", spec)).await;
}

/// Each request is named after its node.
async fn ask(lab: &Lab, nodes: &[&str]) {
    for node in nodes {
        lab.api.create(drain_request(node, node)).await;
    }
}

async fn release(lab: &Lab, request: &str) {
    lab.api.delete(&format!("{REQUESTS}/{request}")).await;
}

async fn request_status(lab: &Lab, request: &str) -> Value {
    lab.api.get(&format!("{REQUESTS}/{request}")).await["status"].take()
}

/// Waits until a request's Drained condition has this reason, and returns its message.
async fn says(lab: &Lab, request: &str, reason: &str) -> String {
    until_some(&format!("request {request} says {reason}"), async || {
        let status = request_status(lab, request).await;
        let drained = condition(&status, "Drained");
        (drained["reason"] == reason).then(|| drained["message"].as_str().unwrap().to_owned())
    })
    .await
}

async fn drained(lab: &Lab, request: &str) {
    says(lab, request, "Drained").await;
}

/// Gives back each node as it is drained, until only this many requests are left.
async fn roll(lab: &Lab, left: usize) {
    until("they have all been drained", async || {
        let requests = lab.api.list(REQUESTS).await;
        for request in requests.iter().filter(|request| request["status"]["phase"] == "Drained") {
            release(lab, request["metadata"]["name"].as_str().unwrap()).await;
        }
        requests.len() == left
    })
    .await;
}

async fn pool_status(lab: &Lab, what: &str, passes: impl Fn(&Value) -> bool) -> Value {
    let status =
        async || Some(lab.api.get(&format!("{POOLS}/all")).await["status"].take()).filter(&passes);
    until_some(what, status).await
}

async fn is_cordoned(lab: &Lab, name: &str) -> bool {
    get_node(lab, name).await["spec"]["unschedulable"] == true
}

/// As an administrator.
async fn cordon(lab: &Lab, name: &str, is_on: bool) {
    lab.api.patch(&format!("{NODES}/{name}"), json!({"spec": {"unschedulable": is_on}})).await;
}

/// Sets the pause annotation of the pool named `all`.
async fn pause(lab: &Lab, value: Value) {
    let annotations = json!({"metadata": {"annotations": {"nodeward.io/paused": value}}});
    lab.api.patch(&format!("{POOLS}/all"), annotations).await;
}

/// A pod whose controller has its name. It has no grace period, so its eviction needs no kubelet.
fn owned_pod(name: &str, kind: &str, node: &str) -> Value {
    let mut pod = pod(name, name, node);
    pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true}]);
    pod["spec"]["terminationGracePeriodSeconds"] = 0.into();
    pod
}

fn pod_path(name: &str) -> String {
    format!("/api/v1/namespaces/default/pods/{name}")
}

fn budget_path(name: &str) -> String {
    format!("/apis/policy/v1/namespaces/default/poddisruptionbudgets/{name}")
}

/// Waits until a disruption budget has counted this many healthy pods.
async fn healthy(lab: &Lab, budget: &str, count: usize) {
    until("the pods are healthy", async || {
        lab.api.get(&budget_path(budget)).await["status"]["currentHealthy"] == count
    })
    .await;
}

/// A pod on this node that no eviction can move. The pool needs `force`, as it has no controller.
async fn immovable(lab: &Lab, node: &str) {
    lab.api.create_all([pod("stuck", "stuck", node), disruption_budget("stuck", 1)]).await;
    healthy(lab, "stuck", 1).await;
}

/// Whether it writes a Node itself, as a cordon does, and not its conditions.
fn patches_node(request: &Seen) -> bool {
    request.writes(NODES) && !request.path.ends_with("/status")
}

fn evictions(lab: &Lab) -> usize {
    lab.proxy.seen(|request| request.path.ends_with("/eviction")).len()
}

fn order_policy(name: &str, settings: &str, wasm: Option<&[u8]>) -> Value {
    let mut object =
        policy_config_map("drain-order", name, json!({"settings.yaml": settings}), wasm);
    if wasm.is_none() {
        object["data"]["source"] = "builtin:spread".into();
    }
    object
}

/// Runs a command on these objects, with no cluster.
fn on_files(args: &str, objects: &[Value]) -> Ran {
    offline(&format!("{args} -f -"), json!(objects).to_string())
}

fn explained(node: &str, objects: &[Value]) -> Value {
    on_files(&format!("explain {node} -o json"), objects).json()["drain"].take()
}

/// Why the node waits, or nothing if it is next.
fn wait_of(node: &str, objects: &[Value]) -> String {
    let it = explained(node, objects);
    assert_eq!(it["isNext"], it["waiting"].is_null(), "{it}");
    it["waiting"]["message"].as_str().unwrap_or_default().into()
}

/// A pod of a ReplicaSet that requests one of this resource.
fn pod_using(name: &str, resource: &str, node: &str) -> Value {
    let mut pod = owned_pod(name, "ReplicaSet", node);
    pod["spec"]["containers"][0]["resources"] =
        json!({"limits": {resource: "1"}, "requests": {resource: "1"}});
    pod
}

/// Makes pods, and the account that they need.
async fn place(lab: &Lab, pods: impl IntoIterator<Item = Value>) {
    lab.api.apply(service_account("default")).await;
    lab.api.create_all(pods).await;
}

async fn pod_names(lab: &Lab) -> Vec<Value> {
    lab.api.list(PODS).await.into_iter().map(|mut pod| pod["metadata"]["name"].take()).collect()
}

/// A DrainRequest that has these further fields.
fn request_with(name: &str, node: &str, mut spec: Value) -> Value {
    let mut request = drain_request(name, node);
    spec["nodeName"] = node.into();
    request["spec"] = spec;
    request
}
