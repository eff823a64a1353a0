//! The API server as an administrator sees it, in plain JSON.

use std::pin::pin;

use futures::{StreamExt, TryStreamExt, stream};
use http::{Method, Request};
use kube::api::WatchEvent;
use serde_json::{Value, json};

use crate::until;

pub mod paths {
    use serde_json::Value;

    pub const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    pub const NODES: &str = "/api/v1/nodes";
    pub const PODS: &str = "/api/v1/pods";
    pub const POOLS: &str = "/apis/nodeward.io/v1alpha1/maintenancepools";
    pub const REQUESTS: &str = "/apis/nodeward.io/v1alpha1/drainrequests";
    pub const PAUSES: &str = "/apis/nodeward.io/v1alpha1/maintenancepauses";
    pub const NVIDIA: &str =
        "/apis/maintenance.nvidia.com/v1alpha1/namespaces/default/nodemaintenances";
    pub const MEDIK8S: &str = "/apis/nodemaintenance.medik8s.io/v1beta1/nodemaintenances";
    pub const OPERATOR_STATES: &str =
        "/apis/sriovnetwork.openshift.io/v1/namespaces/default/sriovnetworknodestates";
    pub const BRAKE_LEDGER: &str = "/apis/nodeward.io/v1alpha1/brakeledgers/labels";
    pub const DRAIN_LEDGER: &str = "/apis/nodeward.io/v1alpha1/drainledgers/cluster";
    pub const HISTORIES: &str = "/apis/nodeward.io/v1alpha1/nodehistories";
    pub const RUNS: &str = "/apis/nodeward.io/v1alpha1/maintenanceruns";
    pub const RUN_LEDGERS: &str = "/apis/nodeward.io/v1alpha1/runledgers";
    pub const RUN_PODS: &str = "/api/v1/namespaces/nodeward-run/pods";
    pub const STATES: &str = "/apis/nodeward.io/v1alpha1/nodestates";
    pub const ROLLOUT_LEDGER: &str = "/apis/nodeward.io/v1alpha1/rolloutledgers/cluster";
    pub const REVISIONS: &str = "/apis/apps/v1/namespaces/nodeward-system/controllerrevisions";
    pub const SRIOV_POLICIES: &str =
        "/apis/sriovnetwork.openshift.io/v1/namespaces/nodeward-system/sriovnetworknodepolicies";
    pub const CONFIG_MAPS: &str = "/api/v1/namespaces/nodeward-system/configmaps";
    pub const EVENTS: &str = "/api/v1/events";
    pub const CLUSTER_CIDRS: &str = "/apis/networking.x-k8s.io/v1/clustercidrs";
    pub const FEATURES: &str = "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeatures";
    pub const OWN_FEATURES: &str =
        "/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/nodeward-system/nodefeatures";
    pub const GROUPS: &str =
        "/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/nodeward-system/nodefeaturegroups";
    pub const RULES: &str = "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeaturerules";
    pub const LEDGERS: &str = "/apis/nodeward.io/v1alpha1/addressledgers";
    pub const LEDGER: &str = "/apis/nodeward.io/v1alpha1/addressledgers/cluster";
    pub const STATUSES: &str = "/apis/nodeward.io/v1alpha1/hoststatuses";
    pub const STATUS: &str = "/apis/nodeward.io/v1alpha1/hoststatuses/cluster";
    pub const LEASE: &str =
        "/apis/coordination.k8s.io/v1/namespaces/nodeward-system/leases/nodeward";

    /// The path of this object.
    pub(crate) fn of(object: &Value) -> String {
        format!(
            "{}/{}",
            collection(object),
            object["metadata"]["name"].as_str().unwrap_or_default()
        )
    }

    /// The path of the collection that this object belongs in.
    pub(crate) fn collection(object: &Value) -> String {
        let (version, kind) = (object["apiVersion"].as_str(), object["kind"].as_str());
        let (version, kind) = version.zip(kind).unwrap_or_else(|| panic!("{object} has no kind"));
        let root = if version.contains('/') { "apis" } else { "api" };
        let namespace =
            object["metadata"]["namespace"].as_str().map(|name| format!("namespaces/{name}/"));
        let plural = match kind.to_lowercase() {
            kind if kind.ends_with('s') => kind + "es",
            kind => kind.strip_suffix('y').map_or(format!("{kind}s"), |stem| format!("{stem}ies")),
        };
        format!("/{root}/{version}/{}{plural}", namespace.unwrap_or_default())
    }
}

#[derive(Clone)]
pub struct Api(kube::Client);

impl Api {
    pub fn new(client: kube::Client) -> Self {
        Self(client)
    }

    pub(crate) async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> kube::Result<Value> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request =
            Request::builder().method(method).uri(path).header("content-type", content_type);
        self.0.request(request.body(body).expect("the path is valid")).await
    }

    async fn must(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Value {
        let reply = self.send(method.clone(), path, content_type, body).await;
        reply.unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    pub(crate) async fn text(&self, path: &str) -> kube::Result<String> {
        self.0.request_text(Request::get(path).body(Vec::new()).expect("the path is valid")).await
    }

    pub(crate) async fn is_ready(&self) -> bool {
        let service = "/api/v1/namespaces/default/services/kubernetes";
        self.text("/readyz").await.is_ok()
            && self.send(Method::GET, service, "application/json", &Value::Null).await.is_ok()
    }

    /// Waits until every custom resource can be listed.
    pub(crate) async fn serves_all(&self) {
        for crd in self.list(paths::CRDS).await {
            self.serves(&crd).await;
        }
    }

    async fn serves(&self, crd: &Value) {
        let spec = &crd["spec"];
        let [group, version, plural] =
            [&spec["group"], &spec["versions"][0]["name"], &spec["names"]["plural"]]
                .map(|it| it.as_str().unwrap_or_default());
        let path = format!("/apis/{group}/{version}/{plural}");
        until("the CRD is served", async || {
            self.send(Method::GET, &path, "application/json", &Value::Null).await.is_ok()
        })
        .await;
    }

    /// Null if it is absent.
    pub async fn get(&self, path: &str) -> Value {
        match self.send(Method::GET, path, "application/json", &Value::Null).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Value::Null,
            reply => reply.unwrap_or_else(|error| panic!("GET {path}: {error}")),
        }
    }

    pub async fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path).await["items"].take()).unwrap_or_default()
    }

    pub async fn create(&self, object: impl Into<Value>) -> Value {
        let object = object.into();
        self.must(Method::POST, &paths::collection(&object), "application/json", &object).await
    }

    pub async fn create_all<T: Into<Value>>(&self, objects: impl IntoIterator<Item = T>) {
        stream::iter(objects)
            .for_each_concurrent(16, async |object| _ = self.create(object).await)
            .await;
    }

    pub async fn patch(&self, path: &str, patch: Value) -> Value {
        self.must(Method::PATCH, path, "application/merge-patch+json", &patch).await
    }

    /// For what may be refused.
    pub async fn try_patch(&self, path: &str, patch: Value) -> Result<Value, String> {
        let reply = self.send(Method::PATCH, path, "application/merge-patch+json", &patch).await;
        reply.map_err(|error| error.to_string())
    }

    /// As a kubelet does every five minutes.
    pub async fn heartbeat(&self, node: &str) {
        let now = k8s_openapi::jiff::Timestamp::now().to_string();
        let status =
            json!({"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": now}]}});
        let path = format!("{}/{node}/status", paths::NODES);
        self.must(Method::PATCH, &path, "application/strategic-merge-patch+json", &status).await;
    }

    pub async fn set_ready(&self, node: &str, is_ready: bool) {
        let (path, status) =
            (format!("{}/{node}", paths::NODES), if is_ready { "True" } else { "Unknown" });
        let reply = self.set_condition(&path, "Ready", status).await;
        reply.unwrap_or_else(|error| panic!("PATCH {path}: {error}"));
    }

    /// Sets one condition of a Node or a pod, and leaves the others as they are.
    pub async fn set_condition(
        &self,
        path: &str,
        type_: &str,
        status: &str,
    ) -> kube::Result<Value> {
        let patch = json!({"status": {"conditions": [{"type": type_, "status": status}]}});
        let path = format!("{path}/status");
        self.send(Method::PATCH, &path, "application/strategic-merge-patch+json", &patch).await
    }

    /// Creates a Node, and takes off the taint that admission gives it, so that pods can run there.
    pub async fn join(&self, node: impl Into<Value>) {
        let name = self.create(node).await["metadata"]["name"].take();
        let path = format!("{}/{}", paths::NODES, name.as_str().unwrap_or_default());
        self.patch(&path, json!({"spec": {"taints": null}})).await;
    }

    pub async fn delete(&self, path: &str) {
        self.must(Method::DELETE, path, "application/json", &Value::Null).await;
    }

    /// Deletes what may be absent.
    pub(crate) async fn discard(&self, path: &str) {
        if !self.get(path).await.is_null() {
            self.delete(path).await;
        }
    }

    /// Server-side apply. For a CRD, waits until its kind is served.
    pub async fn apply(&self, object: impl Into<Value>) {
        let object = object.into();
        let path = format!("{}?fieldManager=lab&force=true", paths::of(&object));
        self.must(Method::PATCH, &path, "application/apply-patch+yaml", &object).await;

        if object["kind"] == "CustomResourceDefinition" {
            self.serves(&object).await;
        }
    }

    pub async fn apply_yaml(&self, yaml: &str) {
        for object in serde_saphyr::from_multiple::<Value>(yaml).expect("the manifest is YAML") {
            self.apply(object).await;
        }
    }

    /// The version to watch a collection from.
    pub async fn version(&self, path: &str) -> String {
        self.get(&format!("{path}?limit=1")).await["metadata"]["resourceVersion"]
            .as_str()
            .expect("it is a list")
            .into()
    }

    /// Shows `each` every change after `version`, and whether it is a deletion, until `each` breaks.
    pub async fn watch(
        &self,
        path: &str,
        mut version: String,
        mut each: impl FnMut(Value, bool) -> std::ops::ControlFlow<()>,
    ) -> anyhow::Result<()> {
        loop {
            let request = Request::get(format!("{path}?watch=true&resourceVersion={version}"))
                .body(Vec::new());
            let events = self.0.request_events::<Value>(request.expect("the path is valid")).await;
            let Ok(events) = events else {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                continue;
            };
            let mut events = pin!(events);
            while let Ok(Some(event)) = events.try_next().await {
                let (object, is_deleted) = match event {
                    WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
                    WatchEvent::Deleted(object) => (object, true),
                    WatchEvent::Bookmark(_) => continue,
                    WatchEvent::Error(error) if error.code != 410 => break,
                    WatchEvent::Error(error) => anyhow::bail!("watching {path}: {error}"),
                };
                version = object["metadata"]["resourceVersion"].as_str().unwrap_or_default().into();
                if each(object, is_deleted).is_break() {
                    return Ok(());
                }
            }
        }
    }
}
