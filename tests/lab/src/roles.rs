//! Gives the chart's service accounts just what the chart would for some values.

use serde_json::{Value, json};

use crate::{Api, chart, until};

/// The lab starts the programs itself, and each test makes its own pools.
const LEFT_OUT: [&str; 4] = ["DaemonSet", "Deployment", "MaintenancePool", "PodDisruptionBudget"];

const FOR_PEOPLE: [&str; 2] = ["nodeward-viewer", "nodeward-requestor"];

const ADMISSION_POLICIES: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";

#[derive(Clone)]
pub(crate) struct Roles {
    pub values: Value,
    /// None until they are installed.
    applied: Option<Vec<Value>>,
}

impl Roles {
    pub fn new() -> Self {
        Self { values: chart::least_values(), applied: None }
    }

    /// Also undoes what a test has done to them.
    pub async fn install(&mut self, api: &Api) {
        self.applied = Some(Vec::new());
        self.update(api).await;
    }

    /// Follows the values, once they are installed, and waits until the authorizer has caught up.
    pub async fn update(&mut self, api: &Api) {
        let Some(applied) = &mut self.applied else { return };
        let mut objects = chart::objects(&self.values);
        objects.retain(|it| !LEFT_OUT.iter().any(|kind| it["kind"] == *kind));
        objects.retain(|it| !FOR_PEOPLE.iter().any(|name| it["metadata"]["name"] == *name));
        // Kubernetes 1.29 has none, so there the agents are not confined.
        if api.get(ADMISSION_POLICIES).await.is_null() {
            objects.retain(|it| !it["kind"].to_string().contains("ValidatingAdmissionPolicy"));
        }
        let namespaces = objects.iter().filter_map(|it| it["metadata"]["namespace"].as_str());
        let namespaces = namespaces.map(
            |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        );

        let before = applied.len();
        for object in namespaces.chain(objects.iter().cloned()) {
            if !applied.contains(&object) {
                api.apply(object.clone()).await;
                applied.push(object);
            }
        }
        for role in applied[before..]
            .iter()
            .filter(|it| it["kind"] == "Role" || it["kind"] == "ClusterRole")
        {
            in_force(api, role).await;
        }
    }
}

async fn in_force(api: &Api, role: &Value) {
    let is_agents =
        role["metadata"]["name"].as_str().is_some_and(|it| it.starts_with("nodeward-agent"));
    let user = account(if is_agents { "nodeward-agent" } else { "nodeward" });
    for rule in role["rules"].as_array().into_iter().flatten() {
        let resource = rule["resources"][0].as_str().unwrap_or_default();
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let attributes = json!({
            "namespace": role["metadata"]["namespace"],
            "group": rule["apiGroups"][0],
            "resource": resource,
            "subresource": subresource,
            "name": rule["resourceNames"][0],
            "verb": rule["verbs"].as_array().and_then(|verbs| verbs.last()),
        });
        let spec = json!({"user": user, "resourceAttributes": attributes});
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec});
        until("the role is in force", async || {
            api.create(review.clone()).await["status"]["allowed"] == true
        })
        .await;
    }
}

pub(crate) fn account(name: &str) -> String {
    format!("system:serviceaccount:{}:{name}", chart::NAMESPACE)
}
