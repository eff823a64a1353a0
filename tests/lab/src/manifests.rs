//! Objects for drains, SR-IOV, rules and policies. Workloads are in the namespace `default`.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn namespaced(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let mut object = object(api_version, kind, name, spec);
    object["metadata"]["namespace"] = "default".into();
    object
}

/// It selects every node, unless `spec` says otherwise.
pub fn pool(name: &str, mut spec: Value) -> Value {
    if spec["nodeSelector"].is_null() {
        spec["nodeSelector"] = json!({});
    }
    object("nodeward.io/v1alpha1", "MaintenancePool", name, spec)
}

pub fn drain_request(name: &str, node: &str) -> Value {
    object("nodeward.io/v1alpha1", "DrainRequest", name, json!({"nodeName": node}))
}

/// NVIDIA's NodeMaintenance, whose requestor has its name. `spec` has any further fields.
pub fn nvidia_maintenance(name: &str, node: &str, mut spec: Value) -> Value {
    (spec["requestorID"], spec["nodeName"]) = (name.into(), node.into());
    namespaced("maintenance.nvidia.com/v1alpha1", "NodeMaintenance", name, spec)
}

pub fn medik8s_maintenance(name: &str, node: &str) -> Value {
    let spec = json!({"nodeName": node, "reason": "a new disk"});
    object("nodemaintenance.medik8s.io/v1beta1", "NodeMaintenance", name, spec)
}

pub fn maintenance_pause(name: &str, spec: Value) -> Value {
    object("nodeward.io/v1alpha1", "MaintenancePause", name, spec)
}

/// A run of every node, with work and nothing else. `more` goes into the spec, where null removes a field.
pub fn maintenance_run(name: &str, more: Value) -> Value {
    let mut spec = json!({"nodeSelector": {}, "work": run_step("patch")});
    more.as_object().into_iter().flatten().for_each(|(field, value)| spec[field] = value.clone());
    spec.as_object_mut().expect("it is an object").retain(|_, value| !value.is_null());
    object("nodeward.io/v1alpha1", "MaintenanceRun", name, spec)
}

/// A pod template for a run's `work` or `verify`.
pub fn run_step(image: &str) -> Value {
    json!({"spec": {"containers": [{"name": "main", "image": format!("example.com/{image}")}]}})
}

/// The label by which [`health_policy`] knows a node that is unfit.
pub const BROKEN: &str = "example.com/broken";

/// A CEL condition. It fails on a node whose label [`BROKEN`] is not a number.
pub fn is_broken() -> String {
    format!("int(node.labels[?'{BROKEN}'].orValue('0')) > 0")
}

/// A `node-health` policy that finds a node unfit by [`is_broken`].
pub fn health_policy(name: &str) -> Value {
    let settings = json!({"unfit": [{"when": is_broken(), "reason": "a GPU has failed"}]});
    let data = json!({"source": "builtin:cel", "settings.yaml": settings.to_string()});
    policy_config_map("node-health", name, data, None)
}

fn template(app: &str) -> Value {
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "main", "image": "example.com/app"}]}})
}

/// A Deployment, StatefulSet or DaemonSet whose pods have the label `app=NAME`.
pub fn workload(kind: &str, name: &str, replicas: usize) -> Value {
    let mut spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template(name)});
    if kind != "DaemonSet" {
        spec["replicas"] = replicas.into();
    }
    namespaced("apps/v1", kind, name, spec)
}

/// A pod with no controller.
pub fn pod(name: &str, app: &str, node: &str) -> Value {
    let mut pod = namespaced("v1", "Pod", name, template(app)["spec"].take());
    pod["metadata"]["labels"] = json!({"app": app});
    pod["spec"]["nodeName"] = node.into();
    pod
}

pub fn disruption_budget(app: &str, min_available: usize) -> Value {
    let spec = json!({"minAvailable": min_available, "selector": {"matchLabels": {"app": app}}});
    namespaced("policy/v1", "PodDisruptionBudget", app, spec)
}

pub fn policy_config_map(hook: &str, name: &str, data: Value, wasm: Option<&[u8]>) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": "nodeward-system", "labels": {"nodeward.io/hook": hook}},
        "data": data,
        "binaryData": wasm.map_or(json!({}), |wasm| json!({"plugin.wasm": ByteString(wasm.into())})),
    })
}

/// It selects every node, and is for these `pfNames`. Its resource has its name. `more` goes into the spec.
pub fn sriov_policy(name: &str, pf: &str, vfs: u32, more: Value) -> Value {
    let mut spec = json!({"resourceName": name, "nodeSelector": {}, "nicSelector": {"pfNames": [pf]}, "numVfs": vfs});
    more.as_object().into_iter().flatten().for_each(|(field, value)| spec[field] = value.clone());
    let mut policy = object("sriovnetwork.openshift.io/v1", "SriovNetworkNodePolicy", name, spec);
    policy["metadata"]["namespace"] = "nodeward-system".into();
    policy
}

pub fn feature_rules(name: &str, rules: Value) -> Value {
    object("nfd.k8s-sigs.io/v1alpha1", "NodeFeatureRule", name, json!({"rules": rules}))
}

/// Pods need one, and only the controller manager would make it.
pub fn service_account(namespace: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": namespace}})
}
