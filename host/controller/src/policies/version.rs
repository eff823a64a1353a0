//! A policy's ConfigMap, and the version that it asks for.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use nodeward_api::HOOK_LABEL;
use nodeward_core::text::{joined, printable};
use nodeward_sandbox::{BUILT_INS, Compiled, Guest, LoadError, Sandbox};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::objects::{Meta, decode};

const MODULE: &str = "plugin.wasm";
const SOURCE: &str = "source";
const MODE: &str = "mode";
const SETTINGS: &str = "settings.yaml";

#[derive(Debug, PartialEq)]
pub struct PolicyObject {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub hook: String,
    /// Or what is wrong with the ConfigMap.
    pub version: Result<Version, String>,
    pub unknown_keys: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    /// Covers all of the below.
    pub digest: String,
    wasm: Cow<'static, [u8]>,
    /// The built-in that the module is, if it is one. That settles what it reads.
    pub(super) built_in: Option<&'static str>,
    /// As JSON.
    pub(super) settings: String,
    pub(super) is_off: bool,
}

/// The name of the built-in that it is, if any, and its bytes.
type Module = (Option<&'static str>, Cow<'static, [u8]>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Wire {
    metadata: Meta,
    data: BTreeMap<String, String>,
    binary_data: BTreeMap<String, ByteString>,
}

impl PolicyObject {
    pub fn decode(json: &str) -> Self {
        let (version, Wire { metadata: mut meta, data, binary_data }) = match decode(json) {
            Ok(mut wire) => (Version::take_from(&mut wire), wire),
            Err(bad) => (Err(bad.cause), Wire { metadata: bad.meta, ..Wire::default() }),
        };
        Self {
            namespace: meta.namespace,
            name: meta.name,
            uid: meta.uid,
            hook: meta.labels.remove(HOOK_LABEL).unwrap_or_default(),
            version: version.map_err(|error| printable(&error, 600)),
            unknown_keys: data.into_keys().chain(binary_data.into_keys()).collect(),
        }
    }

    pub fn is_off(&self) -> bool {
        self.version.as_ref().is_ok_and(|version| version.is_off)
    }

    pub fn version_for<H: Guest>(&self) -> Result<&Version, String> {
        if self.hook != H::NAME {
            return Err(format!("its label {HOOK_LABEL} is {:?}, not {:?}", self.hook, H::NAME));
        }
        self.version.as_ref().map_err(Clone::clone)
    }
}

impl Version {
    /// The settings are JSON.
    pub fn built_in(name: &str, settings: &str) -> Result<Self, String> {
        Ok(Self::new(built_in_module(name)?, settings.into(), false))
    }

    /// Of the built-in that it is.
    pub fn name(&self) -> &'static str {
        self.built_in.unwrap_or_default()
    }

    fn new((built_in, wasm): Module, settings: String, is_off: bool) -> Self {
        let mode = if is_off { "off" } else { "enforce" };
        let digest = Sha256::digest(format!("{:x}\n{mode}\n{settings}", Sha256::digest(&wasm)));
        Self { digest: format!("sha256:{digest:x}"), wasm, built_in, settings, is_off }
    }

    /// Removes the keys that it knows.
    fn take_from(wire: &mut Wire) -> Result<Self, String> {
        let module = wire.binary_data.remove(MODULE);
        let [source, mode, settings, module_as_text] =
            [SOURCE, MODE, SETTINGS, MODULE].map(|key| wire.data.remove(key));

        let is_off = match mode.as_deref().map(str::trim) {
            None | Some("enforce") => false,
            Some("off") => true,
            Some(other) => return Err(format!("{MODE} is {other:?}, not enforce or off")),
        };
        let wasm = match (module, source.as_deref().map(str::trim)) {
            (Some(_), Some(_)) => {
                return Err(format!("it has both {MODULE} and {SOURCE}; keep one"));
            }
            (Some(ByteString(bytes)), None) => (None, bytes.into()),
            (None, None) if is_off => Module::default(),
            (None, Some(source)) => match source.strip_prefix("builtin:") {
                Some(name) => built_in_module(name)?,
                None => {
                    return Err(format!("{SOURCE} is {source:?}, not of the form builtin:NAME"));
                }
            },
            (None, None) if module_as_text.is_some() => {
                return Err(format!(
                    "{MODULE} is text under data; it must be a component under binaryData"
                ));
            }
            (None, None) => {
                return Err(format!(
                    "it needs {MODULE} under binaryData, or {SOURCE}: builtin:NAME"
                ));
            }
        };
        // Other unknown keys are only reported, but to run without its settings could do lasting harm.
        let mut keys = wire.data.keys().chain(wire.binary_data.keys());
        if let Some(key) =
            keys.find(|key| settings.is_none() && key.to_lowercase().starts_with("setting"))
        {
            return Err(format!("it has the key {key}; settings go in {SETTINGS}, under data"));
        }
        Ok(Self::new(wasm, settings_as_json(&settings.unwrap_or_default())?, is_off))
    }

    /// This blocks.
    pub(super) fn compile<H: Guest>(&self, sandbox: &Sandbox) -> Result<Compiled<H>, LoadError> {
        sandbox.compile(&self.wasm)
    }
}

fn built_in_module(name: &str) -> Result<Module, String> {
    let found = BUILT_INS.iter().find(|(other, _)| *other == name);
    found.map(|&(name, wasm)| (Some(name), wasm.into())).ok_or_else(|| {
        let known = joined(BUILT_INS.iter().map(|(name, _)| name));
        format!("there is no built-in policy named {name:?}; the built-ins are: {known}")
    })
}

fn settings_as_json(yaml: &str) -> Result<String, String> {
    // With strict booleans, a zone named `no` stays a string.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    match serde_saphyr::from_str_with_options(yaml, options) {
        Ok(Value::Null) => Ok("{}".into()),
        Ok(settings) => Ok(settings.to_string()),
        Err(error) => Err(format!("{SETTINGS}: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(data: Value) -> PolicyObject {
        PolicyObject::decode(&json!({"metadata": {"name": "p"}, "data": data}).to_string())
    }

    #[test]
    fn a_bad_config_map_says_what_to_change() {
        for (data, want) in [
            (json!({}), "it needs plugin.wasm"),
            (json!({"plugin.wasm": "AGFzbQ=="}), "under binaryData"),
            (json!({"source": "builtin:rangez"}), "the built-ins are: nfd, ranges, spread"),
            (json!({"source": "builtin:ranges", "settings.yml": ""}), "go in settings.yaml"),
            (json!({"source": "ranges"}), "not of the form builtin:NAME"),
            (json!({"source": "builtin:ranges", "mode": "on"}), "not enforce or off"),
            (
                json!({"source": "builtin:ranges", "settings.yaml": "a: 1\nb: [\n"}),
                "settings.yaml: ",
            ),
        ] {
            let error = read(data).version.unwrap_err();
            assert!(error.contains(want), "{error}");
        }
    }

    #[test]
    fn the_digest_follows_meaning_and_not_layout() {
        let digest = |settings| {
            read(json!({"source": "builtin:ranges\n", "settings.yaml": settings}))
                .version
                .unwrap()
                .digest
        };
        assert_eq!(digest("# nothing\n"), Version::built_in("ranges", "{}").unwrap().digest);
        assert_eq!(digest("a: 1\nb: no"), digest("\u{feff}b: 'no'\r\na: 1\r\n"));
        assert_ne!(digest("a: 1"), digest("a: 2"));
    }

    #[test]
    fn an_unknown_key_is_noticed() {
        assert_eq!(read(json!({"source": "builtin:ranges", "mod": "off"})).unknown_keys, ["mod"]);
    }
}
