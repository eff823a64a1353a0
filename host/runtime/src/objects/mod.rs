//! From an object's JSON to the fields that decisions use.
//!
//! No decoder fails. An object that cannot be read comes out as unknown, with the cause, so that it
//! is reported and never mistaken for one that is absent.

mod daemon_set;
mod node;
mod read;

use std::collections::BTreeMap;

use nodeward_model::text::{Interner, Pairs};
use serde::Deserialize;
use serde_json::Value;

pub use read::Read;

#[derive(Debug, Default, Deserialize)]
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

/// An object whose metadata and spec are all that is read of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wire<S> {
    pub metadata: Meta,
    pub spec: S,
}

impl<S: Default + for<'de> Deserialize<'de>> Wire<S> {
    /// One that cannot be read has the default spec.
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

pub fn is_true(conditions: &[Condition], type_: &str) -> bool {
    conditions.iter().any(|condition| condition.r#type == type_ && condition.status == "True")
}

pub fn share<'a>(
    strings: &mut Interner,
    map: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> Pairs {
    map.into_iter().map(|(key, value)| (strings.share(key), strings.share(value))).collect()
}

/// Decodes a whole object. Failing that, returns what can be made out of it, and the cause.
pub fn decode<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Box<Unreadable>> {
    // Keeping track of the path is slow, so that is left until it is needed.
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
        // The position is in JSON that nobody has seen.
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause).to_owned();
        Box::new(Unreadable { meta, raw, cause })
    })
}

pub struct Unreadable {
    pub meta: Meta,
    pub raw: Value,
    pub cause: String,
}
