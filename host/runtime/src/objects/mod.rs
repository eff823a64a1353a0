//! Decodes an object's JSON into the fields that planners use.
//!
//! No decoder fails. An object that cannot be parsed is marked as unreadable, so that it can be
//! reported and is never mistaken for an absent object.

mod daemon_set;
mod node;
mod read;

use std::collections::BTreeMap;

use nodeward_model::text::{Interner, Pairs};
use serde::Deserialize;
use serde_json::Value;

pub use read::Read;

/// The fields of an object's metadata that nodeward reads.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<jiff::Timestamp>,
    pub deletion_timestamp: Option<jiff::Timestamp>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
}

/// An object of which only the metadata and the spec are read.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wire<S> {
    pub metadata: Meta,
    pub spec: S,
}

impl<S: Default + for<'de> Deserialize<'de>> Wire<S> {
    /// Decodes an object. If it cannot be parsed, the result has its metadata and the default spec.
    pub fn read(json: &str) -> Self {
        decode(json).unwrap_or_else(|bad| Self { metadata: bad.meta, spec: S::default() })
    }
}

/// One of the conditions in a status.
#[derive(Deserialize)]
pub struct Condition {
    r#type: String,
    status: String,
}

/// Returns whether the condition of this type is present and True.
pub fn is_true(conditions: &[Condition], type_: &str) -> bool {
    conditions.iter().any(|condition| condition.r#type == type_ && condition.status == "True")
}

/// Copies a map with interned strings, so that labels which many objects share are stored once.
pub fn share<'a>(
    strings: &mut Interner,
    map: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> Pairs {
    map.into_iter().map(|(key, value)| (strings.share(key), strings.share(value))).collect()
}

/// Decodes a whole object. On failure, returns the metadata that could be recovered and the cause.
pub fn decode<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Box<Unreadable>> {
    // Tracking the path to each field is slow, so that is done only in a second parse after a
    // failure.
    let with_path =
        |_| serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
    serde_json::from_str(json).or_else(with_path).map_err(|error| {
        let raw: Value = serde_json::from_str(json).unwrap_or_default();
        let text = |field: &str| raw["metadata"][field].as_str().unwrap_or_default().to_owned();
        let meta = Meta::deserialize(&raw["metadata"]).unwrap_or_else(|_| Meta {
            namespace: text("namespace"),
            name: text("name"),
            uid: text("uid"),
            ..Meta::default()
        });
        // The line and column are dropped, because they refer to JSON that the user never sees.
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause).to_owned();
        Box::new(Unreadable { meta, raw, cause })
    })
}

/// What could be recovered from an object that failed to decode.
pub struct Unreadable {
    pub meta: Meta,
    /// The whole object as untyped JSON, from which a decoder may recover more fields.
    pub raw: Value,
    pub cause: String,
}
