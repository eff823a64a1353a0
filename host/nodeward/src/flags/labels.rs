//! The `labels` job's flags, under nfd-master's names.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ArgAction;
use nodeward_api::{LabelFlags, Mode};
use nodeward_jobs::labels::Config;
use nodeward_model::names::is_dns_subdomain;

use super::Conflict;
use super::nfd_config::NfdConfig;
use crate::files;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Labels")]
pub struct LabelArgs {
    /// Write labels and VFs only on the nodes that match, such as pool=canary; observe the others
    #[arg(long, value_name = "SELECTOR")]
    pub node_selector: Option<String>,
    /// Where nfd-worker's NodeFeatures and the NodeFeatureGroups are [default: --namespace]
    #[arg(long, value_name = "NAME", value_parser = super::object_name)]
    nfd_namespace: Option<String>,
    /// Let policies set taints. Without this, the taints that they set before are removed
    #[arg(long, value_name = "BOOL", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    enable_taints: Option<bool>,
    /// Label namespaces to allow although they are reserved or denied
    #[arg(long, value_name = "NAMESPACES", value_delimiter = ',')]
    extra_label_ns: Option<Vec<String>>,
    /// Label namespaces to deny, each exact or such as *.example.com
    #[arg(long, value_name = "NAMESPACES", value_delimiter = ',')]
    deny_label_ns: Option<Vec<String>>,
    /// Keep only the labels in whose name, after the /, this is found
    #[arg(long, value_name = "REGEX")]
    label_whitelist: Option<String>,
    /// The instance of nfd-master whose tracking annotations to keep
    #[arg(long, value_name = "NAME", value_parser = instance)]
    instance: Option<String>,
    /// nfd-master's gates. Only DisableAutoPrefix changes anything
    #[arg(long, value_name = "GATE=BOOL", value_delimiter = ',', value_parser = gate)]
    feature_gates: Vec<(String, bool)>,
    /// nfd-master's configuration file, for its restrictions. --options and flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// nfd-master's configuration, as inline YAML or JSON
    #[arg(long, value_name = "YAML")]
    options: Option<String>,
}

impl LabelArgs {
    /// From these flags, and `others` for those that are not given.
    pub fn config(self, mode: Mode, mut others: LabelFlags, namespace: &str) -> Result<Config> {
        let file = self.config.as_ref().map(|path| {
            let text =
                files::read_text(path).with_context(|| format!("--config {}", path.display()))?;
            anyhow::Ok((format!("--config {}", path.display()), text))
        });
        let inline = self.options.clone().map(|text| ("--options".to_owned(), text));
        let mut no_publish = false;
        for (origin, text) in file.transpose()?.into_iter().chain(inline) {
            let applied = NfdConfig::parse(&text)
                .and_then(|config| config.apply(&mut others, &mut no_publish));
            applied.map_err(|error| Conflict(format!("{origin}: {error}")))?;
        }
        let mode = if no_publish { Mode::Observe } else { mode };
        Ok(Config::new(mode, self.over(others), namespace).map_err(Conflict)?)
    }

    fn over(self, others: LabelFlags) -> LabelFlags {
        let gate = self.feature_gates.iter().rfind(|(gate, _)| gate == "DisableAutoPrefix");
        let list = |given: Option<Vec<String>>, other| {
            let all = given.unwrap_or(other).into_iter().map(|each| each.trim().to_owned());
            all.filter(|each| !each.is_empty()).collect()
        };
        LabelFlags {
            nfd_namespace: self.nfd_namespace.or(others.nfd_namespace),
            node_selector: self.node_selector.or(others.node_selector),
            instance: self.instance.or(others.instance),
            label_whitelist: self.label_whitelist.or(others.label_whitelist),
            extra_label_ns: list(self.extra_label_ns, others.extra_label_ns),
            deny_label_ns: list(self.deny_label_ns, others.deny_label_ns),
            enable_taints: self.enable_taints.unwrap_or(others.enable_taints),
            disable_auto_prefix: gate.map_or(others.disable_auto_prefix, |(_, is_on)| *is_on),
            ..others
        }
    }
}

fn instance(text: &str) -> Result<String, &'static str> {
    let is_valid = text.is_empty() || is_dns_subdomain(&format!("{text}.nfd.node.kubernetes.io"));
    is_valid.then(|| text.into()).ok_or("give a name of lower-case letters, digits, - and .")
}

fn gate(text: &str) -> Result<(String, bool), &'static str> {
    let known = ["DisableAutoPrefix", "NodeFeatureAPI", "NodeFeatureGroupAPI"];
    let (name, value) = text.trim().split_once('=').unwrap_or_default();
    let is_on = value.parse().ok().filter(|_| known.contains(&name));
    is_on.map(|is_on| (name.into(), is_on)).ok_or(
        "give DisableAutoPrefix, NodeFeatureAPI or NodeFeatureGroupAPI, and then =true or =false",
    )
}
