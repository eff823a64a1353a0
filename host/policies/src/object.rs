//! A policy's ConfigMap.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use nodeward_api::HOOK_LABEL;
use nodeward_model::policy::Hook;
use nodeward_model::text::printable;
use nodeward_runtime::objects::{Meta, decode};
use nodeward_runtime::{Collection, Finding, Notice, ObjectRef};
use serde::Deserialize;

use crate::version::Keys;
use crate::{MODULE, PolicyMode, Version};

/// A policy's name begins the names of its tracking annotations and of its last good version.
const MAX_NAME: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct PolicyObject {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub hook: String,
    /// It holds even if the rest is wrong.
    pub mode: PolicyMode,
    /// Or what is wrong with the ConfigMap.
    pub version: Result<Version, String>,
    pub unknown_keys: Vec<String>,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    #[serde(flatten)]
    keys: Keys,
}

pub fn config_maps(namespace: &str) -> Collection {
    Collection::in_namespace::<ConfigMap>(namespace).labelled(HOOK_LABEL).in_pages_of(20)
}

impl PolicyObject {
    pub fn decode(json: &str) -> Self {
        match decode(json) {
            Ok(Wire { metadata, keys }) => {
                let keys = keys.with_text_decoded();
                Self::new(metadata, &keys, Version::from_keys(&keys))
            }
            Err(bad) => Self::new(bad.meta, &Keys::default(), Err(bad.cause)),
        }
    }

    /// As if there were a ConfigMap with these keys, and this module.
    pub fn local(
        name: &str,
        hook: &str,
        data: BTreeMap<String, String>,
        module: Option<&[u8]>,
    ) -> Self {
        let keys = Keys {
            data,
            binary_data: module
                .map(|wasm| (MODULE.into(), ByteString(wasm.into())))
                .into_iter()
                .collect(),
        };
        let meta = Meta {
            name: name.into(),
            labels: [(HOOK_LABEL.into(), hook.into())].into(),
            ..Meta::default()
        };
        Self::new(meta, &keys, Version::from_keys(&keys))
    }

    fn new(mut meta: Meta, keys: &Keys, version: Result<Version, String>) -> Self {
        let version = match meta.name.len() {
            ..=MAX_NAME => version.map_err(|error| printable(&error, 600)),
            _ => Err(format!("its name may be at most {MAX_NAME} characters long")),
        };
        Self {
            hook: meta.labels.remove(HOOK_LABEL).unwrap_or_default(),
            namespace: meta.namespace,
            name: meta.name,
            uid: meta.uid,
            resource_version: meta.resource_version,
            mode: keys.mode().unwrap_or_default(),
            version,
            unknown_keys: keys.unknown(),
        }
    }

    pub fn version_for<H: Hook>(&self) -> Result<&Version, String> {
        self.version_for_hook(H::NAME)
    }

    pub(crate) fn version_for_hook(&self, hook: &str) -> Result<&Version, String> {
        if self.hook != hook {
            return Err(format!(
                "its label {HOOK_LABEL} is {:?}, not {hook:?}; to change a policy's hook, delete it first",
                self.hook
            ));
        }
        self.version.as_ref().map_err(Clone::clone)
    }

    pub(crate) fn notice(&self, Finding { reason, message }: Finding) -> Notice {
        Notice {
            object: ObjectRef::new::<ConfigMap>(Some(&self.namespace), &self.name, &self.uid),
            reason,
            message,
        }
    }
}
