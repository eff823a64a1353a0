//! The `labels` job.

mod absence;
mod bad_input;
mod brake;
mod commands;
mod dependents;
mod faults;
mod flapping;
mod nfd_master;
mod policies;
mod scale;
mod writes;

pub use nodeward_lab::features;

pub use crate::support::*;

/// In what these helpers take and return, `F/` stands for this.
const FEATURE_PREFIX: &str = "feature.node.kubernetes.io/";
const TRACKED_LABELS: &str = "nfd.node.kubernetes.io/feature-labels";

fn full(key: &str) -> String {
    key.replace("F/", FEATURE_PREFIX)
}

async fn labelling(lab: &Lab, flags: &str) -> Controller {
    lab.controller(&format!("--enforce=labels --disable=cidr,drain {QUICK} {flags}")).await
}

fn names(count: usize) -> impl Iterator<Item = String> + Clone {
    (0..count).map(|n| format!("n{n:04}"))
}

/// Nodes whose own NodeFeatures ask for `F/seen`. The first `gpus` have the attribute `gpu.kind.name`.
async fn fleet(lab: &Lab, count: usize, gpus: usize) {
    lab.api.create_all(names(count).map(node)).await;
    let all = names(count).enumerate().map(|(n, name)| {
        let kind = if n < gpus { "gpu.kind" } else { "cpu.kind" };
        features(name).label("seen", "true").attribute(kind, "name", "a")
    });
    lab.api.create_all(all).await;
}

/// A NodeFeatureRule, from the YAML of its `spec.rules`.
fn rules(name: &str, yaml: &str) -> Value {
    nodeward_lab::manifests::feature_rules(name, serde_saphyr::from_str(&full(yaml)).unwrap())
}

/// Gives these labels, in YAML, to the nodes whose GPU is of this kind.
fn gpu_rule(labels: &str, kind: &str) -> Value {
    let term =
        format!("{{feature: gpu.kind, matchExpressions: {{name: {{op: In, value: [{kind}]}}}}}}");
    rules("gpu", &format!("[{{name: cards, labels: {labels}, matchFeatures: [{term}]}}]"))
}

/// It selects by `nodeSelector`, or else by required affinity.
fn daemon_set(name: &str, key: &str, by_affinity: bool) -> Value {
    let mut pod = json!({"containers": [{"name": "c", "image": "i"}]});
    match by_affinity {
        true => {
            pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
                having(&[&full(key)])
        }
        false => pod["nodeSelector"][full(key)] = "true".into(),
    }
    let labels = json!({"app": name});
    json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}

/// A node's labels other than the kubelet's, as `key=value,key=value`.
async fn labels_of(lab: &Lab, name: &str) -> String {
    let node = get_node(lab, name).await;
    let labels = node["metadata"]["labels"].as_object().into_iter().flatten();
    let labels = labels.filter(|(key, _)| !key.starts_with("kubernetes.io/"));
    let mut labels: Vec<_> = labels
        .map(|(key, value)| {
            format!("{key}={}", value.as_str().unwrap()).replace(FEATURE_PREFIX, "F/")
        })
        .collect();
    labels.sort();
    labels.join(",")
}

async fn gets_labels(lab: &Lab, name: &str, wanted: &str) {
    until(&format!("{name} has exactly {wanted:?}"), async || labels_of(lab, name).await == wanted)
        .await;
}

pub async fn carriers(lab: &Lab, label: &str) -> usize {
    let path = format!("{NODES}?labelSelector={}", full(label).replace('=', "%3D"));
    lab.api.list(&path).await.len()
}

pub async fn carried_by(lab: &Lab, label: &str, count: usize) {
    until(&format!("{count} nodes have {label}"), async || carriers(lab, label).await == count)
        .await;
}

fn node_writes(lab: &Lab) -> usize {
    lab.proxy.seen(|request| request.writes(NODES)).len()
}

/// Waits until the leader has planned for this many nodes, and has nothing left to write.
async fn settled(lab: &Lab, total: usize) -> Value {
    let is_settled = |status: &Value| {
        let nodes = &status["labels"]["nodes"];
        nodes["total"] == total
            && nodes["pending"] == 0
            && condition(status, "Progressing")["status"] == "False"
    };
    lab.status("labels are settled", is_settled).await["labels"].take()
}

/// Waits for a hold of this many nodes, and returns it.
async fn held(lab: &Lab, reason: &str, nodes: usize) -> Value {
    let find = |status: &Value| {
        let mut holds = status["labels"]["holds"].as_array()?.iter();
        holds.find(|hold| hold["reason"] == reason && hold["nodeCount"] == nodes).cloned()
    };
    find(
        &lab.status(&format!("{nodes} nodes are held ({reason})"), |status| find(status).is_some())
            .await,
    )
    .unwrap()
}

async fn nothing_is_held(lab: &Lab) {
    lab.status("nothing is held", |status| status["labels"]["holdCount"] == 0).await;
}

fn approve(lab: &Lab, hold: &Value) -> String {
    lab.nodeward(["approve", hold["digest"].as_str().unwrap()]).ok()
}

/// Waits until a controller that has just started has planned with its policies' answers.
async fn has_planned(lab: &Lab, controller: &Controller) {
    let asked = "nodeward_policy_call_duration_seconds_count{hook=\"labels\"";
    until("it has asked a policy", async || controller.metric(asked).await > 0.0).await;
    until("it has reported", async || controller.http("/metrics").await.1.contains("label_nodes{"))
        .await;
    lab.renewals(2).await;
}
