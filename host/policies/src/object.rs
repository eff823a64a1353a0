//! A policy's ConfigMap.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use nodeward_api::HOOK_LABEL;
use nodeward_model::policy::Hook;
use nodeward_model::text::printable;
use nodeward_runtime::objects::{Meta, decode};
use nodeward_runtime::{Collection, ConditionDetail, Notice, ObjectRef};
use serde::Deserialize;

use crate::version::Keys;
use crate::{MODULE, PolicyMode, Version, VersionError};

/// The limit on a policy's name, which begins the names of its tracking annotations and of its last
/// good record.
const MAX_NAME: usize = 200;

const MAX_ERROR_BYTES: usize = 600;

/// A policy's ConfigMap, decoded. One that is invalid is decoded too, so that it can be reported.
#[derive(Clone, Debug, PartialEq)]
pub struct PolicyObject {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub hook: String,
    /// The ConfigMap's mode, which applies even if the rest is invalid.
    pub mode: PolicyMode,
    /// The version that it asks for, or what is wrong with it.
    pub version: Result<Version, ObjectError>,
    pub unknown_keys: Vec<String>,
}

/// Why a policy's ConfigMap holds no version. Text that quotes the ConfigMap is made safe to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ObjectError {
    #[error("{}", printable(.0, MAX_ERROR_BYTES))]
    Undecodable(String),
    #[error("{}", printable(&.0.to_string(), MAX_ERROR_BYTES))]
    Invalid(VersionError),
    #[error("its name may be at most {MAX_NAME} characters long")]
    NameTooLong,
    #[error(
        "its label {HOOK_LABEL} is {found:?}, not {wanted:?}; mend the label, or to change a policy's hook, delete it first"
    )]
    WrongHook { found: String, wanted: String },
}

/// A ConfigMap as the API server sends it.
#[derive(Deserialize)]
struct RawConfigMap {
    metadata: Meta,
    #[serde(flatten)]
    keys: Keys,
}

/// Returns the collection of policies' ConfigMaps in the namespace.
pub fn config_maps(namespace: &str) -> Collection {
    Collection::in_namespace::<ConfigMap>(namespace).labelled(HOOK_LABEL).in_pages_of(20)
}

impl PolicyObject {
    pub fn decode(json: &str) -> Self {
        match decode(json) {
            Ok(RawConfigMap { metadata, keys }) => {
                let keys = keys.with_text_decoded();
                Self::new(metadata, &keys, Version::from_keys(&keys).map_err(ObjectError::Invalid))
            }
            Err(bad) => {
                Self::new(bad.meta, &Keys::default(), Err(ObjectError::Undecodable(bad.cause)))
            }
        }
    }

    /// Builds the object that a ConfigMap with these keys and this module would give, for a policy
    /// on disk.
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
        let version = Version::from_keys(&keys).map(|it| Version { is_local: true, ..it });
        Self::new(meta, &keys, version.map_err(ObjectError::Invalid))
    }

    fn new(mut meta: Meta, keys: &Keys, version: Result<Version, ObjectError>) -> Self {
        let version = match meta.name.len() {
            ..=MAX_NAME => version,
            _ => Err(ObjectError::NameTooLong),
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

    /// Returns the version that the ConfigMap asks for, provided that it is labelled for this hook.
    pub fn version_for<H: Hook>(&self) -> Result<&Version, ObjectError> {
        self.version_for_hook(H::NAME)
    }

    pub(crate) fn version_for_hook(&self, hook: &str) -> Result<&Version, ObjectError> {
        if self.hook != hook {
            return Err(ObjectError::WrongHook { found: self.hook.clone(), wanted: hook.into() });
        }
        self.version.as_ref().map_err(Clone::clone)
    }

    /// Turns a finding into an Event on this ConfigMap.
    pub(crate) fn notice(&self, ConditionDetail { reason, message }: ConditionDetail) -> Notice {
        Notice {
            object: ObjectRef::new::<ConfigMap>(Some(&self.namespace), &self.name, &self.uid),
            reason,
            message,
        }
    }
}
