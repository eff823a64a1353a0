//! The flags of the `sriov` job.

use nodeward_api::Mode;
use nodeward_model::label_selector::LabelSelector;
use serde::{Deserialize, Serialize};

use crate::flags::{FlagError, Settings};
use crate::labels::node_selector;

#[derive(clap::Args)]
#[command(next_help_heading = "SR-IOV")]
pub struct SriovArgs {
    /// Where the SriovNetworkNodePolicies are [default: the controller's own namespace]
    #[arg(long, value_name = "NAME", value_parser = crate::flags::object_name)]
    sriov_namespace: Option<String>,
}

/// The flags that the controller publishes.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SriovFlags {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sriov_namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<String>,
}

/// The job's flags, checked and parsed.
#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    pub flags: SriovFlags,
    /// The controller's own namespace, where the revisions are.
    pub namespace: String,
    pub policy_namespace: String,
    pub node_selector: LabelSelector,
    /// Whether an agent that asks for a drain can get one.
    pub has_drains: bool,
}

impl Config {
    pub fn new(settings: Settings<'_, SriovFlags>) -> Result<Self, FlagError> {
        let flags = SriovFlags {
            sriov_namespace: settings
                .parse::<SriovArgs>()?
                .sriov_namespace
                .or(settings.base.sriov_namespace),
            node_selector: node_selector(settings.args).or(settings.base.node_selector),
        };
        let selector = flags.node_selector.as_deref().map(LabelSelector::parse).transpose();
        let selector =
            selector.map_err(|why| FlagError::Invalid(format!("--node-selector: {why}")))?;
        Ok(Self {
            mode: settings.mode,
            namespace: settings.namespace.into(),
            policy_namespace: flags.sriov_namespace.as_deref().unwrap_or(settings.namespace).into(),
            node_selector: selector.unwrap_or_default(),
            has_drains: true,
            flags,
        })
    }
}
