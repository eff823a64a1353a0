//! What is known about a kind that the host reads, to check the objects in users' files.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use kube::core::object::HasSpec;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

type SpecCheck = fn(&Value) -> Result<(), serde_path_to_error::Error<serde_json::Error>>;

/// A kind of object that the host reads.
pub struct Kind {
    pub name: String,
    pub api_version: String,
    group: String,
    pub is_namespaced: bool,
    schema: fn(&mut SchemaGenerator) -> Schema,
    /// Decodes the spec and refuses unknown fields. It is set only for a custom resource that
    /// people write.
    pub check_spec: Option<SpecCheck>,
}

impl Kind {
    /// A kind whose objects are read leniently, since other programs write them.
    pub fn of<K: Resource<DynamicType = ()> + JsonSchema>() -> Self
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

    /// A custom resource that people write, so that an unknown field in its spec is a mistake.
    pub fn written<K>() -> Self
    where
        K: Resource<DynamicType = (), Scope: 'static>
            + JsonSchema
            + HasSpec<Spec: DeserializeOwned>,
    {
        let check = |spec: &Value| serde_path_to_error::deserialize::<_, K::Spec>(spec).map(drop);
        Self { check_spec: Some(check), ..Self::of::<K>() }
    }

    /// Whether this API version belongs to another project's kind of the same name. A group that is
    /// left out or slightly misspelt counts as this kind's.
    pub fn is_foreign(&self, api_version: &str) -> bool {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        group.contains('.') && strsim::damerau_levenshtein(group, &self.group) > 2
    }

    pub fn is_misspelt_as(&self, kind: &str, api_version: &str) -> bool {
        api_version == self.api_version && strsim::damerau_levenshtein(kind, &self.name) <= 2
    }

    /// Returns the kind's JSON schema, with every `$ref` inlined.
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
