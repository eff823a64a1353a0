//! The SR-IOV operator's daemon on one node, as far as its drainer can tell.

use serde_json::{Value, json};

use crate::paths::{NODES, OPERATOR_STATES};
use crate::{Api, until};

pub(crate) const CURRENT: &str = "sriovnetwork.openshift.io/current-state";
const DESIRED: &str = "sriovnetwork.openshift.io/desired-state";

pub struct SriovDaemon {
    api: Api,
    node: String,
    /// The path of its SriovNetworkNodeState.
    pub path: String,
}

impl SriovDaemon {
    /// Stands for the operator's CRD. Its status is no subresource, so a test can set it with the rest.
    pub(crate) fn crd() -> Value {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "sriovnetworknodestates.sriovnetwork.openshift.io"},
            "spec": {
                "group": "sriovnetwork.openshift.io",
                "scope": "Namespaced",
                "names": {"kind": "SriovNetworkNodeState", "plural": "sriovnetworknodestates"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
            },
        })
    }

    /// The state of a node whose VFs are the resource `fast`.
    pub fn state(node: &str, annotations: Value) -> Value {
        json!({
            "apiVersion": "sriovnetwork.openshift.io/v1",
            "kind": "SriovNetworkNodeState",
            "metadata": {"name": node, "namespace": "default", "annotations": annotations},
            "spec": {"interfaces": [{"name": "eth0", "vfGroups": [{"resourceName": "fast"}]}]},
            "status": {"syncStatus": "Succeeded"},
        })
    }

    /// Starts with an external drainer, and waits until that has set its annotations.
    pub async fn start(api: &Api, node: &str) -> Self {
        let daemon = Self::create(api, node).await;
        daemon.sees("Idle").await;
        daemon
    }

    pub(crate) async fn create(api: &Api, node: &str) -> Self {
        let external = json!({"sriovnetwork.openshift.io/use-external-drainer": "true"});
        api.create(Self::state(node, external)).await;
        Self { api: api.clone(), node: node.into(), path: format!("{OPERATOR_STATES}/{node}") }
    }

    /// Whether it has been given the drain that it still asks for.
    pub(crate) async fn is_drained(&self) -> bool {
        let annotations = self.annotations().await;
        annotations[CURRENT] == "DrainComplete" && annotations[DESIRED] != "Idle"
    }

    /// Whether it asks for nothing, and its drainer agrees.
    pub(crate) async fn is_idle(&self) -> bool {
        let annotations = self.annotations().await;
        annotations[CURRENT] == "Idle" && annotations[DESIRED] == "Idle"
    }

    /// The state that the drainer last wrote.
    pub async fn current(&self) -> Value {
        self.annotations().await[CURRENT].take()
    }

    async fn annotations(&self) -> Value {
        self.api.get(&self.path).await["metadata"]["annotations"].take()
    }

    /// Waits until the drainer says this.
    pub async fn sees(&self, state: &str) {
        until(&format!("{} is {state}", self.node), async || self.current().await == state).await;
    }

    /// Asks with `Drain_Required` or `Reboot_Required`, or withdraws with `Idle`, in the middle of a change.
    pub async fn asks(&self, state: &str) {
        self.api.patch(&self.path, json!({"status": {"syncStatus": "InProgress"}})).await;
        let on_node =
            json!({"metadata": {"annotations": {"sriovnetwork.openshift.io/state": state}}});
        self.api.patch(&format!("{NODES}/{}", self.node), on_node).await;
        self.api.patch(&self.path, json!({"metadata": {"annotations": {DESIRED: state}}})).await;
    }

    /// Withdraws its drain, and asks for a reboot once the drainer has taken note.
    pub async fn needs_a_reboot_after_all(&self) {
        self.asks("Idle").await;
        self.sees("Idle").await;
        self.asks("Reboot_Required").await;
    }

    pub async fn finishes(&self) {
        self.withdraws().await;
        self.sees("Idle").await;
    }

    /// Says that its change is done.
    pub(crate) async fn withdraws(&self) {
        self.asks("Idle").await;
        self.api.patch(&self.path, json!({"status": {"syncStatus": "Succeeded"}})).await;
    }
}
