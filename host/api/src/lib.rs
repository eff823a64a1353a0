//! Custom resource types: nodeward's own, and the upstream ones that it reads.
//!
//! Invariant: these are wire formats. They may gain optional fields, and lose or rename none.

mod brake;
mod cluster_cidr;
mod drain_request;
mod host_status;
mod labels_status;
mod ledger;
mod maintenance_pause;
mod maintenance_pool;
mod maintenance_run;
mod nfd;
mod node_history;
mod node_maintenance;
mod node_state;
mod policy_status;
mod sriov_network;
mod sriov_policy;
mod sriov_status;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps,
};
use kube::CustomResourceExt;

pub use brake::*;
pub use cluster_cidr::{ClusterCIDR, ClusterCIDRSpec};
pub use drain_request::*;
pub use host_status::*;
pub use labels_status::*;
pub use ledger::*;
pub use maintenance_pause::*;
pub use maintenance_pool::*;
pub use maintenance_run::*;
pub use nfd::*;
pub use node_history::*;
pub use node_maintenance::*;
pub use node_state::*;
pub use policy_status::*;
pub use sriov_network::*;
pub use sriov_policy::*;
pub use sriov_status::*;

/// The API group of nodeward's own kinds.
pub const GROUP: &str = "nodeward.io";

/// The name of the one HostStatus, and of the one ledger of each kind but BrakeLedger.
pub const SINGLETON: &str = "cluster";

/// The label that marks a ConfigMap as a policy. Its value names the policy's hook.
pub const HOOK_LABEL: &str = "nodeward.io/hook";

/// The message for a user whose cluster lacks nodeward's CRDs.
pub const HOW_TO_INSTALL: &str =
    "nodeward's CRDs are not installed; run: nodeward crds | kubectl apply --server-side -f -";

/// Returns nodeward's own CRDs.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let without_status = [
        AddressLedger::crd(),
        BrakeLedger::crd(),
        DrainLedger::crd(),
        NodeHistory::crd(),
        RolloutLedger::crd(),
        RunLedger::crd(),
    ];
    let with_status = [
        DrainRequest::crd(),
        HostStatus::crd(),
        MaintenancePool::crd(),
        with_name_limit(MaintenanceRun::crd(), MaintenanceRun::MAX_NAME_LENGTH),
        NodeState::crd(),
    ];
    let all = without_status.into_iter().chain(with_status.map(unobserved_by_default));
    // It is last, so that `kubectl delete` of this list removes the pools before their pauses.
    all.chain([MaintenancePause::crd()]).collect()
}

/// Returns CRDs for the upstream kinds, for a cluster that has never had their controllers.
pub fn compatible_crds() -> Vec<CustomResourceDefinition> {
    vec![
        ClusterCIDR::crd(),
        NetworkAttachmentDefinition::crd(),
        NodeFeature::crd(),
        NodeFeatureGroup::crd(),
        NodeFeatureRule::crd(),
        SriovNetwork::crd(),
        SriovNetworkNodePolicy::crd(),
    ]
}

/// Gives the status a default with `observedGeneration: -1`. Without that default, Flux and Argo CD
/// would take a new object with no status to be healthy.
fn unobserved_by_default(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    let schemas = crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut());
    for status in schemas
        .filter_map(|s| s.open_api_v3_schema.as_mut()?.properties.as_mut()?.get_mut("status"))
    {
        status.default = Some(JSON(serde_json::json!({"observedGeneration": -1})));
    }
    crd
}

/// Has the API server refuse an object whose name is longer than this.
fn with_name_limit(mut crd: CustomResourceDefinition, length: i64) -> CustomResourceDefinition {
    let of_type = |name: &str| JSONSchemaProps { type_: Some(name.into()), ..Default::default() };
    let name = JSONSchemaProps { max_length: Some(length), ..of_type("string") };
    let metadata =
        JSONSchemaProps { properties: Some([("name".into(), name)].into()), ..of_type("object") };
    let schemas = crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut());
    for fields in schemas.filter_map(|it| it.open_api_v3_schema.as_mut()?.properties.as_mut()) {
        fields.insert("metadata".into(), metadata.clone());
    }
    crd
}

/// Returns the schema of an object with arbitrary fields. With any other schema, the API server
/// would prune the nested fields.
fn unchecked_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// Returns a CEL rule that refuses any change to a field.
fn immutable() -> serde_json::Value {
    serde_json::json!([{"rule": "self == oldSelf", "message": "it cannot be changed; make a new request"}])
}
