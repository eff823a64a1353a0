//! Refuses the controller's writes through a real ValidatingAdmissionPolicy.

use http::Method;
use serde_json::json;

use crate::{Api, until};

const GROUP: &str = "admissionregistration.k8s.io/v1";

/// A policy that is in force until it is lifted.
#[must_use = "it stays in force until it is lifted"]
pub struct Refusal {
    api: Api,
    name: String,
}

impl Refusal {
    /// Refuses every write of the controller's to these resources, such as `nodes` or `pods/eviction`.
    /// `reason` is `Invalid` for a 422 or `Forbidden` for a 403. It returns once the policy is in force.
    pub async fn impose(api: &Api, name: &str, resources: &[&str], reason: &str) -> Self {
        let rule = |resources: &[&str]| json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": resources});
        let mut probe = rule(&["namespaces"]);
        probe["resourceNames"] = json!([name]);
        let controller = crate::roles::account("nodeward");
        let expression = format!(
            "request.userInfo.username != '{controller}' && request.resource.resource != 'namespaces'"
        );
        let policy = json!({
            "matchConstraints": {"resourceRules": [rule(resources), probe]},
            "validations": [{"expression": expression, "reason": reason, "message": "not now"}],
        });
        let binding = json!({"policyName": name, "validationActions": ["Deny"]});
        for (kind, spec) in
            [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
        {
            let metadata = json!({"name": name});
            api.create(
                json!({"apiVersion": GROUP, "kind": kind, "metadata": metadata, "spec": spec}),
            )
            .await;
        }
        let refusal = Self { api: api.clone(), name: name.into() };
        until("the admission policy is in force", async || refusal.is_in_force().await).await;
        refusal
    }

    /// It returns once the policy is no longer in force.
    pub async fn lift(self) {
        for resource in ["validatingadmissionpolicybindings", "validatingadmissionpolicies"] {
            self.api.delete(&format!("/apis/{GROUP}/{resource}/{}", self.name)).await;
        }
        until("the admission policy is lifted", async || !self.is_in_force().await).await;
    }

    /// The API server takes a moment to load a policy. So that this can be seen, each one also
    /// refuses a namespace of its own name.
    async fn is_in_force(&self) -> bool {
        let probe =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}});
        let path = "/api/v1/namespaces?dryRun=All";
        let reply = self.api.send(Method::POST, path, "application/json", &probe).await;
        reply.is_err_and(|error| error.to_string().contains("not now"))
    }
}
