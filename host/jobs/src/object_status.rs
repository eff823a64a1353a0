//! The statuses of custom resources that users write, such as pools and runs.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use nodeward_model::UnixTime;
use nodeward_runtime::clock::time;
use nodeward_runtime::objects::{Meta, decode};
use nodeward_runtime::{Amendment, Collection};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What the status writer needs of an object.
#[derive(Debug, PartialEq)]
pub struct Stored<S> {
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub resource_version: String,
    pub status: S,
}

/// An object whose spec and status are not decoded yet, so that an error in one does not lose the
/// other.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct RawObject {
    pub metadata: Meta,
    pub spec: Value,
    status: Value,
}

/// Builds one object's conditions, and keeps the transition time of each whose status is unchanged.
pub(crate) struct Conditions<'a> {
    /// Those that are stored, and those that were last asked for.
    pub earlier: [&'a [Condition]; 2],
    pub generation: i64,
    pub now: UnixTime,
}

impl RawObject {
    pub fn read(json: &str) -> Self {
        decode(json).unwrap_or_else(|bad| Self {
            metadata: bad.meta,
            spec: bad.raw["spec"].clone(),
            status: Value::Null,
        })
    }

    pub fn stored<S: Default + DeserializeOwned>(&self) -> Stored<S> {
        let Meta { name, uid, generation, resource_version, .. } = &self.metadata;
        Stored {
            name: name.clone(),
            uid: uid.clone(),
            generation: *generation,
            resource_version: resource_version.clone(),
            status: S::deserialize(&self.status).unwrap_or_default(),
        }
    }
}

/// Returns the write that gives an object this status, unless it has it. A test of the generation
/// keeps a late write from restoring an old status. With `is_exact` it tests the resourceVersion,
/// and so fails after any other write.
pub(crate) fn amendment<S: PartialEq + Serialize>(
    collection: fn() -> Collection,
    stored: &Stored<S>,
    status: S,
    is_exact: bool,
) -> Option<Amendment> {
    let (field, value) = match is_exact {
        true => ("resourceVersion", json!(stored.resource_version)),
        false => ("generation", json!(stored.generation)),
    };
    (status != stored.status).then(|| Amendment {
        collection: collection(),
        name: stored.name.clone(),
        part: Some("status"),
        steps: json!([
            {"op": "test", "path": "/metadata/uid", "value": stored.uid},
            {"op": "test", "path": format!("/metadata/{field}"), "value": value},
            {"op": "add", "path": "/status", "value": status},
        ]),
        seen: stored.resource_version.clone(),
    })
}

impl Conditions<'_> {
    pub fn make(&self, type_: &str, is_true: bool, reason: &str, message: &str) -> Condition {
        let status = if is_true { "True" } else { "False" };
        let same = self
            .earlier
            .into_iter()
            .flatten()
            .find(|old| old.type_ == type_ && old.status == status);
        Condition {
            type_: type_.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: Some(self.generation),
            last_transition_time: same
                .map_or_else(|| time(self.now), |old| old.last_transition_time.clone()),
        }
    }
}
