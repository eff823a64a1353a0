//! The host's own ConfigMap for each policy, which holds the version that decides.
//!
//! It has the keys of a policy's ConfigMap, and is owned by that, so that the two go together.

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
use crate::{MAX_STORED_BYTES, MODE, MODULE, PolicyMode, PolicyObject, Version};

/// Its value is the hook.
const LABEL: &str = "nodeward.io/last-good";

/// The digest of a file's contents.
const MODULE_ID: &str = "nodeward.io/module";

/// A [`Refusal`], as JSON.
const REFUSAL: &str = "nodeward.io/refused";

/// [`Parts`], as JSON, for a module that does not fit.
const PARTS: &str = "nodeward.io/parts";

/// A module from a file or a registry, if it fits.
const COPY: &str = "copy.gz";

#[derive(Debug, PartialEq)]
pub struct LastGood {
    name: String,
    pub(crate) resource_version: Option<String>,
    /// The UID of the policy's ConfigMap.
    owner: String,
    /// None if it cannot be read.
    kept: Option<LastGoodVersion>,
    pub(crate) refusal: Option<Refusal>,
}

/// A trial that failed. It stands until the next edit, since what it met may not be there for another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Refusal {
    pub digest: String,
    pub config_map_version: String,
    pub why: String,
}

/// A record to be written.
pub(crate) struct Encoded {
    pub record: ConfigMap,
    /// A module that must be written in parts first.
    pub overflow: Option<(Parts, Arc<[u8]>)>,
}

/// None if the policy was stopped, and must not come back by itself.
pub type LastGoodVersion = Option<Version>;

impl LastGood {
    pub fn collection(namespace: &str) -> Collection {
        Collection::in_namespace::<ConfigMap>(namespace).labelled(LABEL).in_pages_of(20)
    }

    pub fn is_one(json: &str) -> bool {
        serde_json::from_str::<serde_json::Value>(json)
            .is_ok_and(|it| it["metadata"]["labels"][LABEL].is_string())
    }

    pub fn decode(json: &str) -> Self {
        let ConfigMap { metadata, data, binary_data, .. } =
            serde_json::from_str(json).unwrap_or_default();
        let mut keys =
            Keys { data: data.unwrap_or_default(), binary_data: binary_data.unwrap_or_default() };
        let copy = keys.binary_data.remove(COPY).map(|ByteString(bytes)| bytes.into());
        let mut annotations = metadata.annotations.unwrap_or_default();
        let module_id = annotations.remove(MODULE_ID);
        let parts = annotations.get(PARTS).and_then(|json| serde_json::from_str(json).ok());
        let kept = match keys.mode() {
            Ok(PolicyMode::Off) => Some(None),
            _ => Version::from_keys(&keys).ok().map(|it| {
                let module_id = it.module_id.clone().or(module_id);
                Some(Version { module_id, copy, parts, is_last_good: true, ..it })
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
            kept,
            refusal: annotations.get(REFUSAL).and_then(|json| serde_json::from_str(json).ok()),
        }
    }

    /// Whether it has the name that this policy's record has. It may be an earlier ConfigMap's.
    pub(crate) fn is_named_for(&self, policy: &str, hook: &str) -> bool {
        self.name == name(policy, hook)
    }

    pub(crate) fn kept_for(&self, object: &PolicyObject) -> Option<&LastGoodVersion> {
        self.kept.as_ref().filter(|_| self.owner == object.uid)
    }

    /// To replace a record, or to create one.
    pub(crate) fn encode(
        object: &PolicyObject,
        hook: &str,
        kept: &LastGoodVersion,
        refusal: Option<&Refusal>,
        replaces: Option<&Self>,
    ) -> Encoded {
        let name = name(&object.name, hook);
        let overflow = kept.as_ref().and_then(|version| {
            let texts: usize =
                version.written.iter().map(|(key, text)| key.len() + text.len()).sum();
            let copy =
                version.copy.clone().filter(|copy| copy.len() + texts + 64 > MAX_STORED_BYTES)?;
            let in_use = replaces.and_then(|it| it.kept.as_ref()?.as_ref()?.parts.as_ref());
            Some((Parts::new(&name, &copy, in_use), copy))
        });
        let parts =
            overflow.as_ref().map(|(parts, _)| parts).or_else(|| kept.as_ref()?.parts.as_ref());
        let one = |key: &str, value: &str| BTreeMap::from([(key.to_owned(), value.to_owned())]);
        let module = kept.as_ref().and_then(|version| match (&version.source, &version.copy) {
            (Source::Inline(bytes), _) => Some((MODULE, bytes)),
            (_, copy) => Some((COPY, copy.as_ref().filter(|_| parts.is_none())?)),
        });
        let file = kept.as_ref().filter(|version| matches!(version.source, Source::File(_)));
        let annotations = [
            (MODULE_ID, file.and_then(|version| version.module_id.clone())),
            (PARTS, parts.map(|it| serde_json::json!(it).to_string())),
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
            data: Some(kept.as_ref().map_or_else(
                || one(MODE, PolicyMode::Off.name()),
                |version| version.written.clone(),
            )),
            binary_data: module
                .map(|(key, bytes)| [(key.into(), ByteString(bytes.to_vec()))].into()),
            ..ConfigMap::default()
        };
        Encoded { record, overflow }
    }
}

fn name(policy: &str, hook: &str) -> String {
    format!("{policy}.{hook}.last-good")
}
