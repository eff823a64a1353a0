//! The `labels` job's flags, under nfd-master's names.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgAction, ArgMatches, FromArgMatches};
use nodeward_api::{LabelFlags, Mode};
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::names::is_dns_subdomain;
use nodeward_policies::DefaultPolicy;
use nodeward_runtime::text_file::read_text;
use regex_lite::Regex;

use super::nfd_config::NfdConfig;
use super::planner::{NFD, Options};
use crate::flags::{FlagError, Settings, Usage};

#[derive(clap::Args)]
#[command(next_help_heading = "Labels")]
pub struct LabelArgs {
    /// Write labels and VFs only on the nodes that match, such as pool=canary; observe the others
    #[arg(long, value_name = "SELECTOR")]
    pub node_selector: Option<String>,
    /// Where nfd-worker's NodeFeatures and the NodeFeatureGroups are [default: --namespace]
    #[arg(long, value_name = "NAME", value_parser = crate::flags::object_name)]
    nfd_namespace: Option<String>,
    /// Let policies set taints. Without this, the removal of taints that they set before is held for approval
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

#[derive(clap::Args)]
#[group(skip)]
pub struct ControllerArgs {
    /// Only observe labels, whatever --enforce says
    #[arg(long, value_name = "BOOL", default_value = "false", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    no_publish: bool,
    /// Accepted so that nfd-master's flags can be copied
    #[arg(long, hide = true)]
    resync_period: Option<String>,
    #[arg(long, hide = true)]
    nfd_api_parallelism: Option<u32>,
    #[arg(long, hide = true)]
    informer_page_size: Option<u32>,
}

/// The job's flags, checked and parsed.
#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    pub flags: LabelFlags,
    pub options: Arc<Options>,
    /// The namespaces whose NodeFeatures count, if not all do.
    pub namespace_selector: Option<LabelSelector>,
    /// The built-in policy, with the settings that the flags give it.
    pub nfd: DefaultPolicy,
}

impl Config {
    pub fn new(settings: Settings<'_, LabelFlags>) -> Result<Self, FlagError> {
        let args: LabelArgs = settings.parse()?;
        let is_unpublished =
            settings.usage == Usage::Controller && settings.parse::<ControllerArgs>()?.no_publish;
        let Settings { mode, namespace, base: mut flags, .. } = settings;

        let mut no_publish = false;
        for (origin, text) in args.nfd_configs()? {
            let applied =
                NfdConfig::parse(&text).and_then(|it| it.apply(&mut flags, &mut no_publish));
            applied.map_err(|error| FlagError::Invalid(format!("{origin}: {error}")))?;
        }
        let mode = if no_publish || is_unpublished { Mode::Observe } else { mode };
        Self::from_flags(mode, args.over(flags), namespace)
    }

    fn from_flags(mode: Mode, flags: LabelFlags, namespace: &str) -> Result<Self, FlagError> {
        let selector = |name: &str, text: &Option<String>| {
            let parsed = text.as_deref().map(LabelSelector::parse).transpose();
            parsed.map_err(|error| FlagError::Invalid(format!("{name}: {error}")))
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
            label_whitelist: whitelist
                .map_err(|error| FlagError::Invalid(format!("--label-whitelist: {error}")))?,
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
            nfd: DefaultPolicy::built_in(NFD, settings).map_err(FlagError::invalid)?,
            flags,
        })
    }
}

/// The value of `--node-selector`, which the `sriov` job obeys too.
pub fn node_selector(args: &ArgMatches) -> Option<String> {
    LabelArgs::from_arg_matches(args).ok()?.node_selector
}

impl LabelArgs {
    /// The texts of `--config` and `--options`, in that order, each with its flag for messages.
    fn nfd_configs(&self) -> Result<Vec<(String, String)>, FlagError> {
        let mut texts = Vec::new();
        if let Some(path) = &self.config {
            let unreadable =
                |source| FlagError::Unreadable { flag: "--config", path: path.clone(), source };
            texts.push((
                format!("--config {}", path.display()),
                read_text(path).map_err(unreadable)?,
            ));
        }
        texts.extend(self.options.clone().map(|text| ("--options".into(), text)));
        Ok(texts)
    }

    /// Returns these flags, with the values of `others` for those that are not given.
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
