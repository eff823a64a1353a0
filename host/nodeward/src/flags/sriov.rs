//! The flags of the `sriov` job.

use anyhow::{Result, anyhow};
use nodeward_api::{Mode, SriovStatus};
use nodeward_jobs::sriov::Config;
use nodeward_model::label_selector::LabelSelector;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "SR-IOV")]
pub struct SriovArgs {
    /// Where the SriovNetworkNodePolicies are [default: the controller's own namespace]
    #[arg(long, value_name = "NAME", value_parser = super::object_name)]
    sriov_namespace: Option<String>,
}

impl SriovArgs {
    /// What is not given is as it is in `running`.
    pub fn config(
        &self,
        mode: Mode,
        namespace: &str,
        node_selector: Option<String>,
        running: Option<&SriovStatus>,
    ) -> Result<Config> {
        let text = node_selector.or_else(|| running?.node_selector.clone());
        let selector = text
            .as_deref()
            .map(LabelSelector::parse)
            .transpose()
            .map_err(|why| anyhow!("--node-selector {why}"))?;
        let policy_namespace = self.sriov_namespace.as_deref().or(running.map(|it| &*it.namespace));
        Ok(Config {
            mode,
            namespace: namespace.into(),
            policy_namespace: policy_namespace.unwrap_or(namespace).into(),
            node_selector: (text, selector.unwrap_or_default()),
            has_drains: true,
        })
    }
}
