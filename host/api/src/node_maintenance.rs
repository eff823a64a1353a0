//! The objects by which other tools ask for a node. nodeward reads them only with `--serve`.

/// NVIDIA's maintenance operator.
pub mod nvidia {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, Serialize)]
    #[kube(
        group = "maintenance.nvidia.com",
        version = "v1alpha1",
        kind = "NodeMaintenance",
        namespaced,
        status = "NodeMaintenanceStatus",
        doc = "Asks for a node to be made ready for maintenance. Delete it to give the node back.",
        printcolumn = r#"{"name": "Node", "type": "string", "jsonPath": ".spec.nodeName"}"#,
        printcolumn = r#"{"name": "Requestor", "type": "string", "jsonPath": ".spec.requestorID"}"#,
        printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
        printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#
    )]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    pub struct NodeMaintenanceSpec {
        #[serde(rename = "requestorID")]
        #[schemars(extend("x-kubernetes-validations" = crate::immutable()))]
        pub requestor_id: String,
        #[schemars(extend("x-kubernetes-validations" = crate::immutable()))]
        pub node_name: String,
        /// Others who share the object. Once the node is ready, it stays out until this is empty.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub additional_requestors: Vec<String>,
        /// nodeward refuses false.
        pub cordon: Option<bool>,
        pub wait_for_pod_completion: Option<WaitForPodCompletion>,
        /// Without it, the node is only cordoned.
        pub drain_spec: Option<DrainSpec>,
    }

    #[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
    #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
    pub struct WaitForPodCompletion {
        pub pod_selector: String,
        /// 0 waits without a limit.
        #[schemars(with = "i32", range(min = 0))]
        pub timeout_seconds: u32,
    }

    #[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
    #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
    pub struct DrainSpec {
        /// Evict pods that have no controller.
        pub force: bool,
        /// Evict pods that have an emptyDir.
        pub delete_empty_dir: bool,
        pub pod_selector: String,
        /// How long one attempt may take. 0 leaves that to the node's pool.
        #[schemars(with = "i32", range(min = 0))]
        pub timeout_seconds: u32,
        /// Evict only the pods that match one of these.
        pub pod_eviction_filters: Vec<PodEvictionFilter>,
    }

    #[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    pub struct PodEvictionFilter {
        pub by_resource_name_regex: Option<String>,
    }

    #[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
    #[serde(rename_all = "camelCase")]
    pub struct NodeMaintenanceStatus {
        /// Ready is nodeward's, and RequestorFailed is the requestor's.
        #[serde(default)]
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
        pub conditions: Vec<Condition>,
        /// The pods that are waited for, each as namespace/name.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub wait_for_completion: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub drain: Option<DrainProgress>,
    }

    #[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
    #[serde(rename_all = "camelCase")]
    pub struct DrainProgress {
        pub total_pods: i64,
        pub eviction_pods: i64,
        /// A percentage.
        pub drain_progress: i64,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub wait_for_eviction: Vec<String>,
    }
}

/// medik8s's node-maintenance-operator.
pub mod medik8s {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, Serialize)]
    #[kube(
        group = "nodemaintenance.medik8s.io",
        version = "v1beta1",
        kind = "NodeMaintenance",
        shortname = "nm",
        status = "NodeMaintenanceStatus",
        doc = "Asks for a node to be drained. Delete it to give the node back.",
        printcolumn = r#"{"name": "Node", "type": "string", "jsonPath": ".spec.nodeName"}"#,
        printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}"#
    )]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    pub struct NodeMaintenanceSpec {
        pub node_name: String,
        pub reason: Option<String>,
    }

    #[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
    #[serde(rename_all = "camelCase")]
    pub struct NodeMaintenanceStatus {
        /// Running, Succeeded or Failed.
        #[serde(default)]
        pub phase: String,
        /// A percentage.
        #[serde(default)]
        pub drain_progress: i64,
        #[serde(default, rename = "totalpods")]
        pub total_pods: i64,
        #[serde(default)]
        pub eviction_pods: i64,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub pending_pods: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub pending_pods_refs: Vec<PodReference>,
        /// Why the drain has not begun, or does not go on.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        pub last_error: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub last_update: Option<Time>,
    }

    #[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
    pub struct PodReference {
        pub namespace: String,
        pub name: String,
    }
}

/// The SR-IOV network operator.
pub mod sriov_operator {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};
    use serde_json::{Map, Value};

    /// The daemon asks for a drain in the object's annotations. The operator installs this CRD.
    #[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
    #[kube(
        group = "sriovnetwork.openshift.io",
        version = "v1",
        kind = "SriovNetworkNodeState",
        namespaced
    )]
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub struct SriovNetworkNodeStateSpec {
        #[serde(flatten)]
        pub fields: Map<String, Value>,
    }
}
