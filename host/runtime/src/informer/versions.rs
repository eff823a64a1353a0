//! Computes one digest of the versions of all objects in a collection. `nodeward status --wait`
//! compares digests to tell whether a job has seen the latest edit.

use std::collections::{BTreeMap, HashMap};

use nodeward_api::InputVersion;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::list_all;
use crate::{ApiError, Client, Collection};

/// The annotation in which kubectl keeps a copy of the object. It adds nothing to the other fields.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A hash of each object's UID, generation, labels and annotations, by its key in the cache. Unlike
/// a resourceVersion, it does not change when only the status does.
#[derive(Default)]
pub(super) struct Versions(HashMap<Box<str>, u64>);

impl Versions {
    /// Records an object's version from its JSON. Pass None if the object has been deleted.
    pub fn set(&mut self, key: &str, json: Option<&str>) {
        match json {
            Some(json) => self.0.insert(key.into(), version_of(json)),
            None => self.0.remove(key),
        };
    }

    pub fn digest(&self) -> u64 {
        combine(self.0.values().copied())
    }
}

/// Lists the collection, and returns the version that an up-to-date cache would report.
pub async fn list_version(
    client: &Client,
    collection: &Collection,
) -> Result<InputVersion, ApiError> {
    let versions = list_all(client, collection, version_of).await?;
    Ok(input_version(&collection.address(), combine(versions)))
}

pub(super) fn input_version(address: &str, digest: u64) -> InputVersion {
    InputVersion { input: address.into(), version: format!("{digest:016x}") }
}

/// Combines versions by addition, so that the result does not depend on their order.
fn combine(versions: impl IntoIterator<Item = u64>) -> u64 {
    versions.into_iter().fold(0, u64::wrapping_add)
}

/// Hashes an object's UID, generation, labels and annotations, so that edits count and status
/// updates do not. Labels and annotations are included because they do not raise the generation,
/// and an annotation can pause a pool.
fn version_of(json: &str) -> u64 {
    #[derive(Default, Deserialize)]
    struct Object {
        metadata: Metadata,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Metadata {
        uid: String,
        generation: i64,
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
    }
    let object: Object = serde_json::from_str(json).unwrap_or_default();
    let Metadata { uid, generation, labels, mut annotations } = object.metadata;
    annotations.remove(LAST_APPLIED);
    let hash =
        Sha256::digest(serde_json::json!([uid, generation, labels, annotations]).to_string());
    u64::from_be_bytes(std::array::from_fn(|index| hash[index]))
}
