//! Objects that select nodes by their labels, or request their resources.

use std::collections::BTreeSet;

use nodeward_model::text::{Text, printable};
use serde_json::Value;

use super::planner::{Key, Kind};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// An object, and the keys of Nodes that it depends on.
#[derive(Debug, PartialEq)]
pub struct Dependent {
    /// The object's kind and name, such as `Deployment default/web`.
    pub name: Text,
    pub keys: BTreeSet<Key>,
}

impl Dependent {
    /// An object that has finished, or that is an old revision of a Deployment, depends on nothing.
    pub fn decode(kind: &str, json: &str) -> Self {
        let object: Value = serde_json::from_str(json).unwrap_or_default();
        let spec = &object["spec"];
        let (labels, resources) = match kind {
            _ if is_over(kind, &object) => Default::default(),
            "PersistentVolume" => (terms(&spec["nodeAffinity"]["required"]).collect(), Vec::new()),
            "RuntimeClass" => (names(&object["scheduling"]["nodeSelector"]).collect(), Vec::new()),
            "ClusterCIDR" => (terms(&spec["nodeSelector"]).collect(), Vec::new()),
            "SriovNetworkNodePolicy" => (names(&spec["nodeSelector"]).collect(), Vec::new()),
            "MaintenancePool" => (pool_labels(spec), Vec::new()),
            "Pod" => pod_needs(spec),
            "CronJob" => pod_needs(&spec["jobTemplate"]["spec"]["template"]["spec"]),
            _ => pod_needs(&spec["template"]["spec"]),
        };
        let labels = labels.into_iter().map(|name| Key { kind: Kind::Label, name: name.into() });
        let resources =
            resources.into_iter().map(|name| Key { kind: Kind::Resource, name: name.into() });
        Self { name: name_of(kind, &object), keys: labels.chain(resources).collect() }
    }
}

fn name_of(kind: &str, object: &Value) -> Text {
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    let name = match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{kind} {namespace}/{name}"),
        None => format!("{kind} {name}"),
    };
    printable(&name, 400).into()
}

fn is_over(kind: &str, object: &Value) -> bool {
    let status = &object["status"];
    match kind {
        "Pod" => status["phase"] == "Succeeded" || status["phase"] == "Failed",
        "Job" => items(&status["conditions"]).any(|it| {
            (it["type"] == "Complete" || it["type"] == "Failed") && it["status"] == "True"
        }),
        "ReplicaSet" => {
            object["spec"]["replicas"] == 0
                && items(&object["metadata"]["ownerReferences"])
                    .any(|it| it["kind"] == "Deployment")
        }
        _ => false,
    }
}

/// Returns the labels and the resources without which a pod cannot be scheduled.
fn pod_needs(pod: &Value) -> (Vec<&str>, Vec<&str>) {
    let affinity = &pod["affinity"];
    let neighbours =
        ["podAffinity", "podAntiAffinity"].map(|kind| items(&affinity[kind][REQUIRED]));
    let spread = items(&pod["topologySpreadConstraints"])
        .filter(|it| it["whenUnsatisfiable"] == "DoNotSchedule");
    let topology = neighbours.into_iter().flatten().chain(spread);
    let labels = names(&pod["nodeSelector"])
        .chain(terms(&affinity["nodeAffinity"][REQUIRED]))
        .chain(topology.filter_map(|it| it["topologyKey"].as_str()));

    let containers = items(&pod["containers"]).chain(items(&pod["initContainers"]));
    let resources = containers.flat_map(|container| {
        names(&container["resources"]["requests"]).chain(names(&container["resources"]["limits"]))
    });
    (labels.collect(), resources.collect())
}

fn pool_labels(spec: &Value) -> Vec<&str> {
    let selector = &spec["nodeSelector"];
    let keyed = items(&selector["matchExpressions"]).chain(items(&spec["topology"]));
    names(&selector["matchLabels"]).chain(keyed.filter_map(|it| it["key"].as_str())).collect()
}

/// Returns the label keys in a NodeSelector.
fn terms(selector: &Value) -> impl Iterator<Item = &str> {
    let expressions =
        items(&selector["nodeSelectorTerms"]).flat_map(|term| items(&term["matchExpressions"]));
    expressions.filter_map(|it| it["key"].as_str())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn names(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object().into_iter().flatten().map(|(name, _)| name.as_str())
}
