//! nfd-master's configuration file.
//!
//! nfd-master ignores a key that it does not know. Here that is an error, since a misspelt
//! restriction would restrict nothing.

use nodeward_api::LabelFlags;
use nodeward_model::label_selector::LabelSelector;
use nodeward_policies::yaml;
use serde::Deserialize;
use serde_json::Value;

/// The size limit of the file, which is the most that a ConfigMap holds.
const MAX_BYTES: usize = 1 << 20;

/// These keys are accepted and ignored. They tune what nodeward does in other ways, or has flags of
/// its own for.
const IGNORED: [&str; 5] =
    ["informerPageSize", "klog", "leaderElection", "nfdApiParallelism", "resyncPeriod"];

/// The settings of nfd-master's file that nodeward obeys.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NfdConfig {
    no_publish: Option<bool>,
    enable_taints: Option<bool>,
    extra_label_ns: Option<Vec<String>>,
    deny_label_ns: Option<Vec<String>>,
    label_white_list: Option<String>,
    restrictions: Option<Restrictions>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Restrictions {
    node_feature_namespace_selector: Option<Value>,
    disable_labels: Option<bool>,
    /// It is in NFD's example configuration, although nfd-master does not read it.
    disable_taints: Option<bool>,
    disable_annotations: Option<bool>,
    disable_extended_resources: Option<bool>,
    deny_node_feature_labels: Option<bool>,
    allow_overwrite: Option<bool>,
}

/// Why nfd-master's configuration cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum NfdConfigError {
    #[error(transparent)]
    Yaml(Box<serde_saphyr::Error>),
    #[error("it must be a map, such as {{enableTaints: true}}")]
    NotAMap,
    #[error(transparent)]
    Field(#[from] serde_path_to_error::Error<serde_json::Error>),
    #[error("nodeFeatureNamespaceSelector: {0}")]
    Selector(Box<dyn std::error::Error + Send + Sync>),
}

impl NfdConfig {
    pub fn parse(yaml: &str) -> Result<Self, NfdConfigError> {
        let value = serde_saphyr::from_str_with_options(yaml, yaml::options(MAX_BYTES));
        let mut fields = match value.map_err(|error| NfdConfigError::Yaml(error.into()))? {
            Value::Null => Default::default(),
            Value::Object(fields) => fields,
            _ => return Err(NfdConfigError::NotAMap),
        };
        fields.retain(|key, _| !IGNORED.contains(&key.as_str()));
        Ok(serde_path_to_error::deserialize(Value::Object(fields))?)
    }

    /// Overrides the flags with the settings that are given.
    pub fn apply(
        self,
        flags: &mut LabelFlags,
        no_publish: &mut bool,
    ) -> Result<(), NfdConfigError> {
        fn set<T>(field: &mut T, given: Option<T>) {
            if let Some(given) = given {
                *field = given;
            }
        }
        let restrictions = self.restrictions.unwrap_or_default();
        let selector =
            restrictions.node_feature_namespace_selector.as_ref().map(LabelSelector::spell);
        let selector =
            selector.transpose().map_err(|error| NfdConfigError::Selector(error.into()))?;

        set(no_publish, self.no_publish);
        set(&mut flags.enable_taints, self.enable_taints);
        flags.enable_taints &= restrictions.disable_taints != Some(true);
        set(&mut flags.extra_label_ns, self.extra_label_ns);
        set(&mut flags.deny_label_ns, self.deny_label_ns);
        set(&mut flags.label_whitelist, self.label_white_list.map(Some));
        set(&mut flags.node_feature_namespace_selector, selector.map(Some));
        set(&mut flags.disable_labels, restrictions.disable_labels);
        set(&mut flags.disable_annotations, restrictions.disable_annotations);
        set(&mut flags.disable_extended_resources, restrictions.disable_extended_resources);
        set(&mut flags.deny_node_feature_labels, restrictions.deny_node_feature_labels);
        set(&mut flags.deny_overwrite, restrictions.allow_overwrite.map(|allow| !allow));
        Ok(())
    }
}
