//! From an object's JSON to the fields that decisions use.
//!
//! No decoder fails. An object that cannot be read comes out as unknown, with the cause, so that it
//! is reported and never mistaken for one that is absent.

mod node;
mod ranges;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

pub use node::NodeDecoder;
pub use ranges::{ClusterCidrObject, ServiceCidrObject};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Meta {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub creation_timestamp: Option<jiff::Timestamp>,
    pub deletion_timestamp: Option<jiff::Timestamp>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
}

/// Decodes a whole object. Failing that, returns what can be made out of it, and the cause.
pub(crate) fn decode<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Box<Unreadable>> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(
        |error| {
            let raw: Value = serde_json::from_str(json).unwrap_or_default();
            let text = |field: &str| raw["metadata"][field].as_str().unwrap_or_default().to_owned();
            let meta = Meta::deserialize(&raw["metadata"]).unwrap_or_else(|_| Meta {
                name: text("name"),
                uid: text("uid"),
                ..Meta::default()
            });
            // The position is in JSON that nobody has seen.
            let cause = error.to_string();
            let cause =
                cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause).to_owned();
            Box::new(Unreadable { meta, raw, cause })
        },
    )
}

pub(crate) struct Unreadable {
    pub meta: Meta,
    pub raw: Value,
    pub cause: String,
}
