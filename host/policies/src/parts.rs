//! The copy of a last good module that does not fit in its record is kept in further ConfigMaps.
//!
//! There are two sets of them. A new version is written to the set that the record does not name,
//! and only then is the record replaced, so the record never names parts that are half written.

use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ObjectMeta;
use nodeward_runtime::{ApiError, Client, Collection, list_all};
use serde::{Deserialize, Serialize};

use crate::module::{MAX_MODULE_BYTES, MAX_STORED_BYTES, sha256};

const KEY: &str = "part";
const PART_BYTES: usize = MAX_STORED_BYTES - 1024;

/// Where a gzipped module is stored. The record has this as an annotation.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct Parts {
    /// The start of each part's name, which its number follows.
    pub prefix: String,
    count: usize,
    /// The digest of all the parts joined, which shows whether any was changed.
    digest: String,
}

impl Parts {
    /// Chooses names for a module's parts beside this record, avoiding those that are `in_use`.
    pub fn new(record: &str, copy: &[u8], in_use: Option<&Self>) -> Self {
        let [first, second] = ["a", "b"].map(|set| format!("{record}.{set}"));
        let prefix = if in_use.is_some_and(|it| it.prefix == first) { second } else { first };
        Self { prefix, count: copy.len().div_ceil(PART_BYTES), digest: sha256(copy) }
    }

    /// Writes the module's parts. They have the record's owner, so they go when it does.
    pub async fn write(
        &self,
        client: &Client,
        namespace: &str,
        copy: &[u8],
        record: &ConfigMap,
    ) -> Result<(), ApiError> {
        for (number, bytes) in copy.chunks(PART_BYTES).enumerate() {
            let existing = self.find(client, namespace, number).await?;
            let mut part = ConfigMap {
                metadata: ObjectMeta {
                    name: Some(self.name(number)),
                    resource_version: existing.and_then(|it| it.metadata.resource_version),
                    owner_references: record.metadata.owner_references.clone(),
                    ..ObjectMeta::default()
                },
                binary_data: Some([(KEY.into(), ByteString(bytes.into()))].into()),
                ..ConfigMap::default()
            };
            client.put(&Collection::in_namespace::<ConfigMap>(namespace), &mut part).await?;
        }
        Ok(())
    }

    /// Returns the gzipped module, or None if a part is missing or has been changed.
    pub async fn read(
        &self,
        client: &Client,
        namespace: &str,
    ) -> Result<Option<Arc<[u8]>>, ApiError> {
        let mut copy = Vec::new();
        for number in 0..self.count.min(MAX_MODULE_BYTES / PART_BYTES + 2) {
            let part = self.find(client, namespace, number).await?;
            match part.and_then(|it| it.binary_data?.remove(KEY)) {
                Some(ByteString(bytes)) => copy.extend(bytes),
                None => return Ok(None),
            }
        }
        Ok((sha256(&copy) == self.digest).then(|| copy.into()))
    }

    fn name(&self, number: usize) -> String {
        format!("{}{number}", self.prefix)
    }

    /// Returns one part. It uses a list, since the controller's role has no `get` on ConfigMaps.
    async fn find(
        &self,
        client: &Client,
        namespace: &str,
        number: usize,
    ) -> Result<Option<ConfigMap>, ApiError> {
        let named = Collection::in_namespace::<ConfigMap>(namespace)
            .with_field("metadata.name", &self.name(number));
        Ok(list_all(client, &named, |json| serde_json::from_str(json).ok()).await?.pop().flatten())
    }
}
