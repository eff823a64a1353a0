//! nfd-worker's configuration file.
//!
//! nfd-worker ignores a key that it does not know. Here that is an error, since a misspelt key
//! would silently lose labels.

use std::time::Duration;

use jiff::SignedDuration;
use regex_lite::Regex;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::SOURCES;
use super::custom::{CustomRule, CustomRuleError};

/// What discovery finds, and which labels it asks for. The default is nfd-worker's.
#[derive(Clone, Debug, Default)]
pub struct DiscoveryConfig {
    pub(super) core: Core,
    pub(super) sources: Sources,
    pub(super) label_pattern: Option<Regex>,
    /// The time between scans, if the file sets one.
    pub(super) interval: Option<Duration>,
    pub(super) rules: Vec<CustomRule>,
    /// A message for each setting that has no effect, here or in nfd-worker.
    pub warnings: Vec<String>,
}

/// Why nfd-worker's configuration cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum DiscoveryConfigError {
    #[error(transparent)]
    Field(#[from] serde_path_to_error::Error<serde_json::Error>),
    #[error("core.labelWhiteList: {0}")]
    Pattern(#[from] regex_lite::Error),
    #[error("core.sleepInterval: {0:?} is not a duration such as 60s")]
    Interval(String),
    #[error("core: there is no source {0:?}")]
    UnknownSource(String),
    #[error(
        "sources.local.hooksEnabled: the agent runs no hooks; have them write files to features.d"
    )]
    Hooks,
    #[error("sources.custom[{0}]: {1}")]
    Rule(usize, CustomRuleError),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map with the keys core and sources")]
struct File {
    core: Core,
    sources: Sources,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Core {
    feature_sources: Option<Vec<String>>,
    label_sources: Option<Vec<String>>,
    /// The older name of `labelSources`. If both are given, this one is used.
    sources: Option<Vec<String>>,
    label_white_list: Option<String>,
    pub no_publish: bool,
    #[serde(deserialize_with = "text")]
    sleep_interval: Option<String>,
    // These are accepted and ignored, since the agent does those things in other ways.
    klog: IgnoredAny,
    no_owner_refs: IgnoredAny,
    owner_refs: IgnoredAny,
    no_publish_features: IgnoredAny,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Sources {
    pub cpu: Cpu,
    pub kernel: Kernel,
    pub pci: Devices,
    pub usb: Devices,
    local: Local,
    custom: Vec<Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Cpu {
    pub cpuid: Cpuid,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Cpuid {
    pub attribute_blacklist: Option<Vec<String>>,
    pub attribute_whitelist: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Kernel {
    pub kconfig_file: Option<String>,
    pub config_opts: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Devices {
    #[serde(deserialize_with = "texts")]
    pub device_class_whitelist: Option<Vec<String>>,
    pub device_label_fields: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Local {
    hooks_enabled: bool,
}

/// A string, or a number that was meant as one.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string")]
enum Scalar {
    Text(String),
    Number(serde_json::Number),
}

impl From<Scalar> for String {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Text(text) => text,
            Scalar::Number(number) => number.to_string(),
        }
    }
}

fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(Scalar::deserialize(deserializer)?.into()))
}

fn texts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Some(Vec::<Scalar>::deserialize(deserializer)?.into_iter().map(Into::into).collect()))
}

impl DiscoveryConfig {
    /// Checks the file's contents, which have been parsed as YAML.
    pub fn new(mut file: Value) -> Result<Self, DiscoveryConfigError> {
        drop_blank_keys(&mut file);
        let File { core, sources } =
            serde_path_to_error::deserialize::<_, Option<File>>(file)?.unwrap_or_default();
        if sources.local.hooks_enabled {
            return Err(DiscoveryConfigError::Hooks);
        }
        let lists = [&core.feature_sources, &core.label_sources, &core.sources];
        let is_known =
            |name: &str| ["all", "custom"].contains(&name) || SOURCES.iter().any(|it| it.0 == name);
        if let Some(name) =
            lists.into_iter().flatten().flatten().find(|it| !is_known(it.trim_start_matches('-')))
        {
            return Err(DiscoveryConfigError::UnknownSource(name.clone()));
        }
        let (mut rules, mut warnings) = (Vec::new(), Vec::new());
        for (index, rule) in sources.custom.iter().enumerate() {
            match rule.get("matchOn") {
                Some(_) => warnings.push(format!(
                    "sources.custom[{index}] sets no label, since nfd-worker has dropped matchOn; use matchFeatures"
                )),
                None => rules.push(CustomRule::new(rule.clone()).map_err(|error| DiscoveryConfigError::Rule(index, error))?),
            }
        }
        Ok(Self {
            label_pattern: core.label_white_list.as_deref().map(Regex::new).transpose()?,
            interval: core.sleep_interval.as_deref().map(interval).transpose()?,
            core,
            sources,
            rules,
            warnings,
        })
    }

    pub(super) fn finds(&self, source: &str) -> bool {
        is_enabled(self.core.feature_sources.as_deref(), source)
    }

    pub(super) fn labels(&self, source: &str) -> bool {
        is_enabled(self.core.sources.as_deref().or(self.core.label_sources.as_deref()), source)
    }
}

/// A key whose lines have all been commented out has its default. A rule's blank values mean something,
/// and are kept because rules are in a list.
fn drop_blank_keys(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(drop_blank_keys);
    }
}

/// The last entry that concerns the source decides.
fn is_enabled(entries: Option<&[String]>, source: &str) -> bool {
    let Some(entries) = entries else { return true };
    let last = entries.iter().rfind(|it| *it == "all" || it.trim_start_matches('-') == source);
    last.is_some_and(|it| !it.starts_with('-'))
}

/// Zero or less means that there is only one scan, so the interval is then a year.
fn interval(text: &str) -> Result<Duration, DiscoveryConfigError> {
    const YEAR: Duration = Duration::from_secs(365 * 86_400);
    let duration = if text == "0" { Ok(SignedDuration::ZERO) } else { text.parse() };
    let duration = duration.map_err(|_| DiscoveryConfigError::Interval(text.into()))?;
    Ok(if duration.is_positive() {
        duration.unsigned_abs().clamp(Duration::from_secs(1), YEAR)
    } else {
        YEAR
    })
}
