//! Pods and PodDisruptionBudgets.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use nodeward_model::daemon_set::Toleration;
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::node::TaintEffect;
use nodeward_model::quantity;
use nodeward_model::text::{Interner, printable};
use nodeward_runtime::objects::{Condition, Meta, decode, is_true, share};
use nodeward_runtime::source::Object;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::planner::{DisruptionBudget, Pod, PodPhase, PodShape, VFS_CHANGING};

const MIRROR: &str = "kubernetes.io/config.mirror";

/// The taint that stands for a cordon.
const CORDON: (&str, TaintEffect) = ("node.kubernetes.io/unschedulable", TaintEffect::NoSchedule);

/// A pod has this in its managedFields only if its creator named its node, and no scheduler did.
const NAMES_ITS_NODE: &str = "\"f:nodeName\"";

/// Longer ones are copies of the spec or a network plugin's report, and differ for every pod.
const MAX_ANNOTATION_BYTES: usize = 256;

/// Decodes pods, so that the replicas of a workload share one `PodShape`.
#[derive(Debug, Default)]
struct PodDecoder {
    strings: Interner,
    shapes: Interner<PodShape>,
    tolerations: Interner<Vec<Toleration>>,
}

/// The fields of a Pod's JSON that drains use.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire<M, S, T> {
    metadata: M,
    spec: S,
    status: T,
}

/// A pod's `metadata`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodMeta {
    namespace: String,
    name: String,
    uid: String,
    deletion_timestamp: Option<jiff::Timestamp>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<Owner>,
}

/// An entry of `metadata.ownerReferences`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Owner {
    api_version: String,
    kind: String,
    name: String,
    controller: bool,
}

/// A pod's `spec`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: Option<String>,
    priority: i32,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    volumes: Vec<Volume>,
    tolerations: Vec<Toleration>,
    node_selector: BTreeMap<String, String>,
    affinity: Option<Value>,
    overhead: BTreeMap<String, Value>,
    resources: Resources,
}

/// A container or an init container.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    resources: Resources,
    restart_policy: Option<IgnoredAny>,
}

/// A container's `resources`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: BTreeMap<String, Value>,
}

/// An entry of a pod's `spec.volumes`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    empty_dir: Option<IgnoredAny>,
    ephemeral: Option<IgnoredAny>,
    persistent_volume_claim: Option<ClaimSource>,
}

/// A volume's `persistentVolumeClaim`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSource {
    claim_name: String,
}

/// A pod's `status`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    phase: PodPhase,
    start_time: Option<jiff::Timestamp>,
    conditions: Vec<Condition>,
}

impl Object for Pod {
    type Kind = core::Pod;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        let mut decoder = PodDecoder::default();
        move |json| decoder.decode(json)
    }
}

impl Object for DisruptionBudget {
    type Kind = PodDisruptionBudget;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        decode_disruption_budget
    }
}

impl PodDecoder {
    fn decode(&mut self, json: &str) -> Pod {
        let (Wire::<PodMeta, PodSpec, PodStatus> { metadata, spec, status }, unreadable) =
            match decode(json) {
                Ok(wire) => (wire, None),
                Err(bad) => {
                    let Meta { namespace, name, uid, .. } = bad.meta;
                    let metadata = PodMeta { namespace, name, uid, ..PodMeta::default() };
                    let spec = PodSpec {
                        node_name: bad.raw["spec"]["nodeName"].as_str().map(Into::into),
                        ..PodSpec::default()
                    };
                    (
                        Wire { metadata, spec, status: PodStatus::default() },
                        Some(printable(&bad.cause, 300).into()),
                    )
                }
            };
        let owner = metadata.owner_references.iter().find(|owner| owner.controller);
        let is_daemon = owner.is_some_and(|owner| {
            // Only a case that was written by hand gives no apiVersion.
            owner.kind == "DaemonSet"
                && (owner.api_version.starts_with("apps/") || owner.api_version.is_empty())
        });
        let is_mirror = metadata.annotations.contains_key(MIRROR);
        let stays = is_daemon || is_mirror;
        let tolerates =
            |(key, effect)| spec.tolerations.iter().any(|it| it.tolerates(key, "", effect));
        let claims = spec.volumes.iter().filter_map(|volume| {
            let name = match &volume.persistent_volume_claim {
                Some(source) => source.claim_name.clone(),
                None => volume.ephemeral.map(|_| format!("{}-{}", metadata.name, volume.name))?,
            };
            Some(format!("{}/{name}", metadata.namespace).into())
        });
        let claims = claims.collect();
        let short =
            metadata.annotations.iter().filter(|(_, value)| value.len() <= MAX_ANNOTATION_BYTES);
        let shape = PodShape {
            namespace: self.strings.share(&metadata.namespace),
            labels: share(&mut self.strings, &metadata.labels),
            annotations: share(&mut self.strings, short),
            owner: owner
                .map(|owner| (self.strings.share(&owner.kind), self.strings.share(&owner.name))),
            priority: spec.priority,
            requests: share(&mut self.strings, &spec.requests()),
            node_selector: share(&mut self.strings, &spec.node_selector),
            tolerations: self.tolerations.adopt(spec.tolerations.clone()),
            has_empty_dir: spec.volumes.iter().any(|volume| volume.empty_dir.is_some()),
            stays,
            is_rooted: is_mirror || (is_daemon && tolerates(VFS_CHANGING)),
            ignores_cordon: owner.is_some()
                && !stays
                && (tolerates(CORDON) || json.contains(NAMES_ITS_NODE)),
            unreadable,
        };
        Pod {
            name: metadata.name.into(),
            uid: metadata.uid.as_str().into(),
            node: spec
                .node_name
                .filter(|name| !name.is_empty())
                .map(|name| self.strings.share(&name)),
            shape: self.shapes.adopt(shape),
            phase: status.phase,
            started: status.start_time.map(|time| time.as_second()),
            is_ready: is_true(&status.conditions, "Ready"),
            deletion_due: metadata.deletion_timestamp.map(|time| time.as_second()),
            claims,
            affinity: spec.affinity.map(|json| self.strings.share(&json.to_string())),
        }
    }
}

impl PodSpec {
    /// Returns what the scheduler counts. Containers run together with all sidecars, and any other
    /// init container runs with the sidecars before it. A request of the pod as a whole replaces
    /// theirs, and the overhead of its runtime comes on top.
    fn requests(&self) -> BTreeMap<String, String> {
        // For each resource: what runs to the end, and the peak while init containers run.
        let mut totals: BTreeMap<&String, (f64, f64)> = BTreeMap::new();
        let init = self.init_containers.iter().map(|each| (each, each.restart_policy.is_none()));
        for (container, ends) in init.chain(self.containers.iter().map(|each| (each, false))) {
            for (name, amount) in amounts(&container.resources.requests) {
                let (lasting, peak) = totals.entry(name).or_default();
                if ends { *peak = peak.max(*lasting + amount) } else { *lasting += amount }
            }
        }
        let mut totals: BTreeMap<_, _> =
            totals.into_iter().map(|(name, (lasting, peak))| (name, lasting.max(peak))).collect();
        totals.extend(amounts(&self.resources.requests));
        amounts(&self.overhead)
            .for_each(|(name, amount)| *totals.entry(name).or_default() += amount);
        totals.into_iter().map(|(name, amount)| (name.clone(), amount.to_string())).collect()
    }
}

fn amounts(quantities: &BTreeMap<String, Value>) -> impl Iterator<Item = (&String, f64)> {
    let amount = |it: &Value| it.as_str().and_then(quantity::parse).or(it.as_f64()).unwrap_or(0.0);
    quantities.iter().map(move |(name, quantity)| (name, amount(quantity)))
}

/// A PodDisruptionBudget's `spec`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetSpec {
    selector: Option<Value>,
    unhealthy_pod_eviction_policy: String,
}

/// A PodDisruptionBudget's `status`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetStatus {
    observed_generation: i64,
    disruptions_allowed: i64,
    current_healthy: u32,
    desired_healthy: u32,
    expected_pods: u32,
}

/// One that cannot be read selects nothing here. The API server still enforces it.
fn decode_disruption_budget(json: &str) -> DisruptionBudget {
    let Wire::<Meta, BudgetSpec, BudgetStatus> { metadata, spec, status } =
        decode(json).unwrap_or_else(|bad| Wire { metadata: bad.meta, ..Wire::default() });
    let is_current = status.observed_generation >= metadata.generation;
    DisruptionBudget {
        namespace: metadata.namespace.into(),
        name: metadata.name.into(),
        selector: spec.selector.and_then(|selector| LabelSelector::from_object(&selector).ok()),
        allowed: if is_current { status.disruptions_allowed.try_into().unwrap_or(0) } else { 0 },
        current_healthy: status.current_healthy,
        desired_healthy: status.desired_healthy,
        expected: status.expected_pods,
        always_allows_unhealthy: spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn requests_are_what_the_scheduler_counts() {
        let asking = |cpu: &str| json!({"resources": {"requests": {"cpu": cpu}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}});
        let containers = [asking("500m"), asking("1500m")];
        for (spec, want) in [
            (json!({"containers": containers}), "2"),
            (json!({"containers": containers, "overhead": {"cpu": "250m"}}), "2.25"),
            (json!({"containers": containers, "initContainers": [sidecar, asking("4")]}), "5"),
            (json!({"containers": containers, "initContainers": [asking("4"), sidecar]}), "4"),
            (json!({"containers": containers, "initContainers": [sidecar, asking("1")]}), "3"),
            (
                json!({"containers": containers, "resources": {"requests": {"cpu": 8}}, "overhead": {"cpu": 1}}),
                "9",
            ),
        ] {
            let pod = PodDecoder::default().decode(&json!({"spec": spec}).to_string());
            assert_eq!(pod.shape.requests.get("cpu"), Some(want), "{spec}");
        }
    }
}
