//! The kinds that the host reads.

use k8s_openapi::api::apps::v1::{ControllerRevision, DaemonSet};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Node, Pod};
use k8s_openapi::api::networking::v1::ServiceCIDR;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use kube::core::object::HasSpec;
use nodeward_api as api;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

type SpecCheck = fn(&Value) -> Result<(), serde_path_to_error::Error<serde_json::Error>>;

pub struct Kind {
    pub name: String,
    pub api_version: String,
    group: String,
    pub is_namespaced: bool,
    schema: fn(&mut SchemaGenerator) -> Schema,
    /// For a custom resource that people write. Its spec has no field that we do not know.
    pub check_spec: Option<SpecCheck>,
}

pub fn all() -> Vec<Kind> {
    vec![
        Kind::of::<ConfigMap>(),
        Kind::of::<ControllerRevision>(),
        Kind::of::<DaemonSet>(),
        Kind::of::<Namespace>(),
        Kind::of::<Node>(),
        Kind::of::<Pod>(),
        Kind::of::<PodDisruptionBudget>(),
        Kind::of::<ServiceCIDR>(),
        Kind::of::<api::AddressLedger>(),
        Kind::of::<api::BrakeLedger>(),
        Kind::of::<api::DrainLedger>(),
        Kind::of::<api::HostStatus>(),
        Kind::of::<api::NodeState>(),
        Kind::of::<api::RolloutLedger>(),
        Kind::written::<api::ClusterCIDR>(),
        Kind::written::<api::DrainRequest>(),
        Kind::written::<api::MaintenancePool>(),
        Kind::written::<api::NodeFeature>(),
        Kind::written::<api::NodeFeatureGroup>(),
        Kind::written::<api::NodeFeatureRule>(),
        Kind::written::<api::SriovNetworkNodePolicy>(),
    ]
}

impl Kind {
    fn of<K: Resource<DynamicType = ()> + JsonSchema>() -> Self
    where
        K::Scope: 'static,
    {
        use std::any::TypeId;
        Self {
            name: K::kind(&()).into(),
            api_version: K::api_version(&()).into(),
            group: K::group(&()).into(),
            is_namespaced: TypeId::of::<K::Scope>()
                == TypeId::of::<k8s_openapi::NamespaceResourceScope>(),
            schema: K::json_schema,
            check_spec: None,
        }
    }

    fn written<K>() -> Self
    where
        K: Resource<DynamicType = (), Scope: 'static>
            + JsonSchema
            + HasSpec<Spec: DeserializeOwned>,
    {
        let check = |spec: &Value| serde_path_to_error::deserialize::<_, K::Spec>(spec).map(drop);
        Self { check_spec: Some(check), ..Self::of::<K>() }
    }

    /// Other projects have a Node too. A group that is left out, or nearly ours, means ours.
    pub fn is_foreign(&self, api_version: &str) -> bool {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        group.contains('.') && strsim::damerau_levenshtein(group, &self.group) > 2
    }

    pub fn is_misspelt_as(&self, kind: &str, api_version: &str) -> bool {
        api_version == self.api_version && strsim::damerau_levenshtein(kind, &self.name) <= 2
    }

    /// With no references in it.
    pub fn schema(&self) -> Value {
        let settings = SchemaSettings::default().with(|it| it.inline_subschemas = true);
        let mut generator = settings.into_generator();
        let mut schema = (self.schema)(&mut generator).to_value();
        let fields = &mut schema["properties"];
        fields["metadata"] = ObjectMeta::json_schema(&mut generator).to_value();
        // The schema of a custom resource leaves these to the API server.
        for field in ["apiVersion", "kind", "status"] {
            if fields[field].is_null() {
                fields[field] = json!({});
            }
        }
        schema
    }
}
