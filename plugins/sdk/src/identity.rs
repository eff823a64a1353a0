//! Reads the kind, namespace and name of an object from its JSON.

use serde::Deserialize;

/// The kind, namespace and name of an object, by which errors name it and the fakes sort it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Identity {
    kind: Option<String>,
    pub metadata: Metadata,
}

/// An object's namespace and name. The fields are in the order by which the host sorts objects.
#[derive(Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(default)]
pub struct Metadata {
    namespace: String,
    name: String,
}

impl Identity {
    pub fn of(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }

    pub fn describe(&self) -> String {
        let Metadata { namespace, name } = &self.metadata;
        let slash = if namespace.is_empty() { "" } else { "/" };
        format!("{} {namespace}{slash}{name}", self.kind.as_deref().unwrap_or("object"))
    }
}
