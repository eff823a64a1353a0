//! The host's own ConfigMap for each policy, which holds the version that decides.
//!
//! This record has the same keys as the policy's ConfigMap. That ConfigMap owns it, so they are
//! deleted together. A second record holds the previous version, for `nodeward rollback`.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use nodeward_runtime::Collection;
use serde::{Deserialize, Serialize};

use crate::parts::Parts;
use crate::source::Source;
use crate::version::Keys;
use crate::{MAX_STORED_BYTES, MODE, MODULE, PolicyMode, PolicyObject, StoredPolicy, Version};

/// The label that marks a record. Its value is the hook.
const LABEL: &str = "nodeward.io/last-good";

/// The annotation with the digest of the module, if that came from a file.
const MODULE_ID: &str = "nodeward.io/module";

/// The annotation with a [`Refusal`], as JSON.
const REFUSAL: &str = "nodeward.io/refused";

/// The annotation with [`Parts`], as JSON, for a module that does not fit.
const PARTS: &str = "nodeward.io/parts";

/// The annotation with the [`Proof`](crate::signature::Proof) that the module was signed, as JSON.
const PROOF: &str = "nodeward.io/signature";

/// The key with the gzipped module from a file or a registry, if that fits.
const COPY: &str = "copy.gz";

/// The record of a policy's last good version, which lets that version decide after a bad edit, a
/// restart or a failover.
#[derive(Debug, PartialEq)]
pub struct LastGood {
    name: String,
    pub(crate) resource_version: Option<String>,
    /// The UID of the policy's ConfigMap.
    owner: String,
    /// What the record holds, or None if that cannot be read.
    last_good: Option<LastGoodVersion>,
    pub(crate) refusal: Option<Refusal>,
}

/// Which of a policy's two records is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Record {
    LastGood,
    Previous,
}

/// A version that failed its trial, or that was rolled back. A failed trial stands until the next
/// edit, since a second trial might not meet the input that it failed on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Refusal {
    pub digest: String,
    pub config_map_version: String,
    /// For a rollback, the digest of what the ConfigMap asked for. The rollback stands for as long
    /// as that does, since tools that sync a ConfigMap also edit its metadata.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contents: Option<String>,
    pub why: String,
}

impl Refusal {
    /// Whether it applies to the ConfigMap as that is now.
    pub fn stands_for(&self, object: &PolicyObject) -> bool {
        self.config_map_version == object.resource_version
            || object.version.as_ref().is_ok_and(|it| Some(it.digest()) == self.contents)
    }

    /// Whether it is a rollback that a later edit has ended. It must then be removed, or it would
    /// apply again if the same version returned. A cache that lags shows an earlier edit.
    pub fn has_ended(&self, object: &PolicyObject) -> bool {
        let [then, now] =
            [&self.config_map_version, &object.resource_version].map(|it| it.parse::<u64>().ok());
        self.contents.is_some() && !self.stands_for(object) && now > then
    }
}

/// A record to be written.
pub(crate) struct Encoded {
    pub record: ConfigMap,
    /// A module that must be written in parts first.
    pub overflow: Option<(Parts, Arc<[u8]>)>,
}

/// A last good version, or None if the policy was turned off and must not come back by itself.
pub type LastGoodVersion = Option<Version>;

impl LastGood {
    /// Returns the collection of all records in the namespace.
    pub fn collection(namespace: &str) -> Collection {
        Collection::in_namespace::<ConfigMap>(namespace).labelled(LABEL).in_pages_of(20)
    }

    /// Whether this ConfigMap, given as JSON, is a last good record.
    pub fn is_record(json: &str) -> bool {
        serde_json::from_str::<serde_json::Value>(json)
            .is_ok_and(|it| it["metadata"]["labels"][LABEL].is_string())
    }

    /// Reads a record from a ConfigMap's JSON. One that is damaged holds no version.
    pub fn decode(json: &str) -> Self {
        let ConfigMap { metadata, data, binary_data, .. } =
            serde_json::from_str(json).unwrap_or_default();
        let mut keys =
            Keys { data: data.unwrap_or_default(), binary_data: binary_data.unwrap_or_default() };
        let copy = keys.binary_data.remove(COPY).map(|ByteString(bytes)| bytes.into());
        let mut annotations = metadata.annotations.unwrap_or_default();
        let module_id = annotations.remove(MODULE_ID);
        let parts = annotations.get(PARTS).and_then(|json| serde_json::from_str(json).ok());
        let proof = annotations.get(PROOF).and_then(|json| serde_json::from_str(json).ok());
        let last_good = match keys.mode() {
            Ok(PolicyMode::Off) => Some(None),
            _ => Version::from_keys(&keys).ok().map(|it| {
                let module_id = it.module_id.clone().or(module_id);
                Some(Version { module_id, copy, parts, proof, is_last_good: true, ..it })
            }),
        };
        Self {
            name: metadata.name.unwrap_or_default(),
            resource_version: metadata.resource_version,
            owner: metadata
                .owner_references
                .into_iter()
                .flatten()
                .map(|owner| owner.uid)
                .next()
                .unwrap_or_default(),
            last_good,
            refusal: annotations.get(REFUSAL).and_then(|json| serde_json::from_str(json).ok()),
        }
    }

    /// Whether it is named for this policy. It may still belong to an earlier ConfigMap of that
    /// name.
    pub(crate) fn is_named_for(&self, which: Record, policy: &str, hook: &str) -> bool {
        self.name == which.name(policy, hook)
    }

    /// Returns what the record holds, unless it belongs to an earlier ConfigMap of the same name.
    pub(crate) fn version_for(&self, object: &PolicyObject) -> Option<&LastGoodVersion> {
        self.last_good.as_ref().filter(|_| self.owner == object.uid)
    }

    /// Returns the refusal that stands for the ConfigMap as it is now.
    pub(crate) fn refusal_of(&self, object: &PolicyObject) -> Option<&Refusal> {
        self.refusal.as_ref().filter(|it| self.owner == object.uid && it.stands_for(object))
    }

    /// Returns the ConfigMaps that hold the recorded version's module, if it is split.
    fn parts(&self) -> Option<&Parts> {
        match &self.last_good {
            Some(Some(version)) => version.parts.as_ref(),
            _ => None,
        }
    }

    /// Builds the ConfigMap that creates the record, or that replaces the `stored` one if that is
    /// unchanged. A policy whose first version was refused has a record with no `last_good`.
    pub(crate) fn encode(
        which: Record,
        object: &PolicyObject,
        hook: &str,
        last_good: Option<&LastGoodVersion>,
        refusal: Option<&Refusal>,
        stored: &StoredPolicy,
    ) -> Encoded {
        let replaces = if which == Record::Previous { stored.previous } else { stored.record };
        let name = which.name(&object.name, hook);
        let (mut overflow, mut parts, mut module, mut module_id) = (None, None, None, None);
        let version = last_good.and_then(Option::as_ref);
        if let Some(version) = version {
            let text_bytes: usize =
                version.text_keys.iter().map(|(key, text)| key.len() + text.len()).sum();
            parts = version.parts.clone();
            if let Some(copy) = &version.copy
                && copy.len() + text_bytes + 64 > MAX_STORED_BYTES
            {
                let in_use =
                    [replaces, stored.previous].into_iter().flatten().find_map(Self::parts);
                let in_parts = Parts::new(&name, copy, in_use);
                parts = Some(in_parts.clone());
                overflow = Some((in_parts, copy.clone()));
            }
            module = match (&version.source, &version.copy) {
                (Source::Inline(bytes), _) => Some((MODULE, bytes)),
                (_, Some(copy)) if parts.is_none() => Some((COPY, copy)),
                _ => None,
            };
            if let Source::File(_) = version.source {
                module_id = version.module_id.clone();
            }
        }
        let one = |key: &str, value: &str| BTreeMap::from([(key.to_owned(), value.to_owned())]);
        let annotations = [
            (MODULE_ID, module_id),
            (PARTS, parts.map(|it| serde_json::json!(it).to_string())),
            (
                PROOF,
                version
                    .and_then(|it| it.proof.as_ref())
                    .map(|it| serde_json::json!(it).to_string()),
            ),
            (REFUSAL, refusal.map(|it| serde_json::json!(it).to_string())),
        ];
        let annotations =
            annotations.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
        let owner = OwnerReference {
            api_version: "v1".into(),
            kind: "ConfigMap".into(),
            name: object.name.clone(),
            uid: object.uid.clone(),
            ..OwnerReference::default()
        };
        let record = ConfigMap {
            metadata: ObjectMeta {
                name: Some(name),
                resource_version: replaces.and_then(|it| it.resource_version.clone()),
                labels: Some(one(LABEL, hook)),
                annotations: Some(annotations.collect()),
                owner_references: Some(vec![owner]),
                ..ObjectMeta::default()
            },
            data: last_good.map(|last_good| match last_good {
                Some(version) => version.text_keys.clone(),
                None => one(MODE, PolicyMode::Off.name()),
            }),
            binary_data: module
                .map(|(key, bytes)| [(key.into(), ByteString(bytes.to_vec()))].into()),
            ..ConfigMap::default()
        };
        Encoded { record, overflow }
    }
}

impl Record {
    fn name(self, policy: &str, hook: &str) -> String {
        let suffix = if self == Self::LastGood { "last-good" } else { "previous" };
        format!("{policy}.{hook}.{suffix}")
    }
}
