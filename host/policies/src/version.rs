//! One version of a policy, and the ConfigMap keys that spell it.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::ByteString;
use nodeward_model::text;
use serde::Deserialize;
use serde_json::json;

use crate::module::{MAX_STORED_BYTES, sha256};
use crate::parts::Parts;
use crate::reads::{ReadSpec, ReadsError};
use crate::signature::Proof;
use crate::source::{Source, SourceError};
use crate::yaml::{self, YamlError};

pub const MODULE: &str = "plugin.wasm";
pub const MODULE_GZ: &str = "plugin.wasm.gz";
pub const SOURCE: &str = "source";
pub const MODE: &str = "mode";
pub const SETTINGS: &str = "settings.yaml";
pub const READS: &str = "reads.yaml";

/// Whether a policy decides, is only compared, or does not run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PolicyMode {
    #[default]
    Enforce,
    Shadow,
    Off,
}

impl PolicyMode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Enforce => "enforce",
            Self::Shadow => "shadow",
            Self::Off => "off",
        }
    }
}

/// One version of a policy: its module, settings, reads and mode.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub(crate) source: Source,
    /// The digest of the module, or None for a file that has not been read.
    pub(crate) module_id: Option<String>,
    /// The settings, as JSON.
    pub(crate) settings: String,
    pub(crate) reads: Vec<ReadSpec>,
    pub(crate) mode: PolicyMode,
    /// The source, settings and reads as they were written, for the last good record.
    pub(crate) text_keys: BTreeMap<String, String>,
    /// The gzipped module from a file or a registry, so that the version outlives those.
    pub(crate) copy: Option<Arc<[u8]>>,
    /// Where that copy is stored, if it is too large for the record.
    pub(crate) parts: Option<Parts>,
    /// The proof that the copy is a signed artifact's module.
    pub(crate) proof: Option<Arc<Proof>>,
    /// Whether a command is trying it from the author's disk, before it could have been signed.
    pub(crate) is_local: bool,
    /// Whether it was read from a last good record.
    pub(crate) is_last_good: bool,
    /// The digest of all but the module. It is computed once, since every reconcile needs it.
    pub(crate) config_digest: String,
}

/// Why the keys of a ConfigMap do not make a version.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VersionError {
    #[error("{MODE} is {0:?}, not enforce, shadow or off")]
    UnknownMode(String),
    #[error("{0} is empty; make the ConfigMap with `nodeward plugin pack`")]
    EmptyModule(&'static str),
    #[error("{0} is text under data; it must be a component under binaryData")]
    ModuleIsText(&'static str),
    #[error("it needs {MODULE} or {MODULE_GZ} under binaryData, or a {SOURCE}")]
    NoModule,
    #[error("it has more than one of {MODULE}, {MODULE_GZ} and {SOURCE}; keep one")]
    SeveralModules,
    #[error("it has the key {key}; that should be {meant}, under data")]
    MisspelledKey { key: String, meant: &'static str },
    #[error("{key}: {cause}")]
    Yaml { key: &'static str, cause: YamlError },
    #[error("{SETTINGS} expands to more than the limit of 1 MiB")]
    SettingsTooLarge,
    #[error("{READS}: {0}")]
    Reads(ReadsError),
    #[error(transparent)]
    Source(#[from] SourceError),
}

/// A ConfigMap's contents.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Keys {
    pub data: BTreeMap<String, String>,
    pub binary_data: BTreeMap<String, ByteString>,
}

impl Keys {
    pub fn mode(&self) -> Result<PolicyMode, VersionError> {
        let text = self.data.get(MODE).map_or("enforce", |text| text.trim());
        let mut all = [PolicyMode::Enforce, PolicyMode::Shadow, PolicyMode::Off].into_iter();
        all.find(|mode| mode.name() == text).ok_or_else(|| VersionError::UnknownMode(text.into()))
    }

    /// Returns the keys that mean nothing in a policy's ConfigMap.
    pub fn unknown(&self) -> Vec<String> {
        let text = self.data.keys().filter(|key| {
            ![SOURCE, MODE, SETTINGS, READS, MODULE, MODULE_GZ].contains(&key.as_str())
        });
        let binary =
            self.binary_data.keys().filter(|key| ![MODULE, MODULE_GZ].contains(&key.as_str()));
        text.chain(binary).cloned().collect()
    }

    fn source(&self) -> Result<Source, VersionError> {
        if let Some(key) = [MODULE, MODULE_GZ].into_iter().find(|key| self.data.contains_key(*key))
        {
            return Err(match self.data[key].is_empty() {
                true => VersionError::EmptyModule(key),
                false => VersionError::ModuleIsText(key),
            });
        }
        match (self.binary_data.get(MODULE), self.binary_data.get(MODULE_GZ), self.data.get(SOURCE))
        {
            (Some(ByteString(bytes)), None, None) | (None, Some(ByteString(bytes)), None) => {
                Ok(Source::Inline(bytes[..].into()))
            }
            (None, None, Some(source)) => Ok(Source::parse(source.trim())?),
            (None, None, None) => Err(VersionError::NoModule),
            _ => Err(VersionError::SeveralModules),
        }
    }

    /// Refuses a near miss of a known key. Other unknown keys are only reported, but to ignore one
    /// of these could do lasting harm.
    fn check_for_misspellings(&self) -> Result<(), VersionError> {
        for (stem, meant) in
            [("setting", SETTINGS), ("read.", READS), ("reads", READS), ("mode", MODE)]
        {
            let misspelled = self.unknown().into_iter().find(|key| {
                key.to_lowercase().starts_with(stem) && (meant != MODE || key.len() == MODE.len())
            });
            if let Some(key) = misspelled.filter(|_| !self.data.contains_key(meant)) {
                return Err(VersionError::MisspelledKey { key, meant });
            }
        }
        Ok(())
    }

    /// Moves settings and reads from binaryData to data. kubectl puts a file there if it is not
    /// UTF-8, as with one from PowerShell.
    pub fn with_text_decoded(mut self) -> Self {
        for key in [SETTINGS, READS] {
            if let Some(Ok(text)) = self.binary_data.get(key).map(|it| text::decode(it.0.clone())) {
                self.binary_data.remove(key);
                self.data.insert(key.into(), text);
            }
        }
        self
    }

    fn yaml<T>(
        &self,
        key: &'static str,
        parse: fn(&str, usize) -> Result<T, YamlError>,
    ) -> Result<T, VersionError> {
        let text = self.data.get(key).map_or("", String::as_str);
        parse(text, MAX_STORED_BYTES).map_err(|cause| VersionError::Yaml { key, cause })
    }
}

impl Version {
    /// Returns the built-in of this name, with these settings in JSON.
    pub fn built_in(name: &str, settings: &str) -> Result<Self, VersionError> {
        let data = [(SOURCE.into(), format!("builtin:{name}")), (SETTINGS.into(), settings.into())];
        Self::from_keys(&Keys { data: data.into(), ..Keys::default() })
    }

    pub(crate) fn from_keys(keys: &Keys) -> Result<Self, VersionError> {
        let (mode, source) = (keys.mode()?, keys.source()?);
        keys.check_for_misspellings()?;
        let settings = keys.yaml(SETTINGS, yaml::to_json)?.unwrap_or("{}".into());
        if settings.len() > MAX_STORED_BYTES {
            return Err(VersionError::SettingsTooLarge);
        }
        let reads = ReadSpec::checked(keys.yaml(READS, yaml::document)?.unwrap_or_default())
            .map_err(VersionError::Reads)?;
        let mut text_keys = keys.data.clone();
        text_keys.retain(|key, _| [SOURCE, SETTINGS, READS].contains(&key.as_str()));
        let place = keys.data.get(SOURCE).map(|text| text.trim());
        let rest = json!([place, settings, reads, mode.name()]);
        Ok(Self {
            config_digest: sha256(rest.to_string().as_bytes()),
            is_last_good: false,
            module_id: source.module_id(),
            source,
            settings,
            reads,
            mode,
            text_keys,
            copy: None,
            parts: None,
            proof: None,
            is_local: false,
        })
    }

    /// Returns the settings, as JSON.
    pub fn settings(&self) -> &str {
        &self.settings
    }

    /// Whether it has a copy or a proof that the record of the same version lacks. 0.1.0 kept no
    /// copy of a large module, and a proof is made only once there are keys to check it with.
    pub(crate) fn adds_to(&self, recorded: &Self) -> bool {
        let lacks_copy = recorded.copy.is_none() && recorded.parts.is_none();
        (self.copy.is_some() && lacks_copy)
            || (self.proof.is_some() && self.proof != recorded.proof)
    }

    /// Returns the digest that identifies this version. It covers the module, its source, settings,
    /// reads and mode, by their meaning and not their layout.
    pub fn digest(&self) -> String {
        sha256(json!([self.module_id, self.config_digest]).to_string().as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(data: serde_json::Value) -> Result<Version, VersionError> {
        Version::from_keys(&Keys::deserialize(json!({"data": data})).unwrap())
    }

    #[test]
    fn a_bad_config_map_says_what_to_change() {
        let reading = |reads| json!({"source": "builtin:ranges", "reads.yaml": reads});
        let aliases = format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(20));
        for (data, want) in [
            (json!({}), "it needs plugin.wasm"),
            (json!({"plugin.wasm": "AGFzbQ=="}), "under binaryData"),
            (json!({"plugin.wasm": ""}), "plugin.wasm is empty"),
            (json!({"source": "builtin:rangez"}), "the built-ins are: cel, nfd, ranges, spread"),
            (json!({"source": "builtin:ranges", "settings.yml": ""}), "should be settings.yaml"),
            (json!({"source": "builtin:ranges", "reads.yml": ""}), "should be reads.yaml"),
            (json!({"source": "builtin:ranges", "Mode": "shadow"}), "should be mode"),
            (json!({"source": "ranges"}), "not of the form builtin:NAME"),
            (json!({"source": "file://p.wasm"}), "file:///PATH"),
            (json!({"source": "file:///a\nb"}), "control character"),
            (json!({"source": format!("file:///{}", "a".repeat(2000))}), "longer than"),
            (json!({"source": "builtin:ranges", "settings.yaml": aliases}), "settings.yaml"),
            (json!({"source": "oci://example.com/p:latest"}), "must end in @sha256:"),
            (json!({"source": "oci://example.com/p@sha256:abc"}), "not of the form oci://"),
            (json!({"source": "builtin:ranges", "mode": "on"}), "not enforce, shadow or off"),
            (
                json!({"source": "builtin:ranges", "settings.yaml": "a: 1\nb: [\n"}),
                "settings.yaml: ",
            ),
            (
                reading("[{name: a, apiVersion: v1, resource: secrets}]"),
                "no policy may read Secrets",
            ),
            (reading("[{name: a, apiVersion: v1, resource: pods/../secrets}]"), "is not a plural"),
            (
                reading("[{name: a, apiVersion: v1, resource: pods, namespace: x/secrets}]"),
                "namespace",
            ),
            (reading("[{name: a, apiVersion: a/v1/x, resource: pods}]"), "apiVersion"),
            (reading("[{name: a, apiVersion: v1, resource: pods, selector: 'a b'}]"), "selector"),
            (reading("[{name: a, apiVersion: v1, kind: Pod}]"), "unknown field `kind`"),
            (
                reading(
                    "[{name: a, apiVersion: v1, resource: pods}, {name: a, apiVersion: v1, resource: nodes}]",
                ),
                "two entries",
            ),
        ] {
            let error = read(data).unwrap_err().to_string();
            assert!(error.contains(want), "{want:?} is not in {error:?}");
        }
    }

    #[test]
    fn the_digest_follows_meaning_and_not_layout() {
        let digest = |key: &str, text| {
            read(json!({"source": "builtin:ranges\n", key: text})).unwrap().digest()
        };
        let plain = Version::built_in("ranges", "{}").unwrap().digest();
        assert_eq!(
            [digest(SETTINGS, "# nothing\n"), digest(READS, "[]"), digest(MODE, "enforce")],
            [&*plain; 3]
        );
        assert_eq!(
            digest(SETTINGS, "a: 1\nb: no"),
            digest(SETTINGS, "\u{feff}b: 'no'\r\na: 1\r\n")
        );
        for (key, text) in [
            (SETTINGS, "a: 1"),
            (MODE, "shadow"),
            (READS, "[{name: a, apiVersion: v1, resource: pods}]"),
        ] {
            assert_ne!(digest(key, text), plain, "{key}");
        }
    }
}
