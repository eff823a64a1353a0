//! The `labels` job.

mod apply;
mod dependent;
mod groups;
mod hook;
mod input;
mod metrics;
pub mod missing;
pub mod objects;
pub mod planner;
mod reconciler;
mod rounds;
mod search;
mod searcher;
mod status;
mod stored;

use std::sync::Arc;

use nodeward_api::{LabelFlags, Mode};
use nodeward_model::label_selector::LabelSelector;
use planner::{NFD, Options};
use regex_lite::Regex;

pub use input::{Caches, NamespaceObject, Objects};
pub use metrics::LabelMetrics;
pub use reconciler::Job;
pub use search::Search;
pub use status::Summary;
pub use stored::{node_key, resume};

use nodeward_policies::DefaultPolicy;

#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    pub flags: LabelFlags,
    pub options: Arc<Options>,
    /// The namespaces whose NodeFeatures count, if not all do.
    namespace_selector: Option<LabelSelector>,
    /// The built-in policy, with the settings that the flags give it.
    pub nfd: DefaultPolicy,
}

impl Config {
    pub fn new(mode: Mode, flags: LabelFlags, namespace: &str) -> Result<Self, String> {
        let selector = |name: &str, text: &Option<String>| {
            let parsed = text.as_deref().map(LabelSelector::parse).transpose();
            parsed.map_err(|error| format!("{name}: {error}"))
        };
        let whitelist = flags.label_whitelist.as_deref().map(Regex::new).transpose();
        let options = Options {
            namespace: flags.nfd_namespace.as_deref().unwrap_or(namespace).into(),
            is_namespace_given: flags.nfd_namespace.is_some(),
            node_selector: selector("--node-selector", &flags.node_selector)?.unwrap_or_default(),
            instance: flags.instance.clone().unwrap_or_default(),
            enable_taints: flags.enable_taints,
            disable_labels: flags.disable_labels,
            disable_annotations: flags.disable_annotations,
            disable_resources: flags.disable_extended_resources,
            deny_third_party_labels: flags.deny_node_feature_labels,
            keep_foreign: flags.deny_overwrite,
            allow_bare_keys: flags.disable_auto_prefix,
            extra_label_namespaces: flags.extra_label_ns.clone(),
            denied_label_namespaces: flags.deny_label_ns.clone(),
            label_whitelist: whitelist.map_err(|error| format!("--label-whitelist: {error}"))?,
        };
        let settings =
            if flags.disable_auto_prefix { r#"{"disableAutoPrefix":true}"# } else { "{}" };
        Ok(Self {
            mode,
            options: options.into(),
            namespace_selector: selector(
                "nodeFeatureNamespaceSelector",
                &flags.node_feature_namespace_selector,
            )?,
            nfd: DefaultPolicy::built_in(NFD, settings).map_err(|error| error.to_string())?,
            flags,
        })
    }
}
