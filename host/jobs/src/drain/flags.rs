//! The `drain` job's flags.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use nodeward_api::Mode;
use nodeward_policies::DefaultPolicy;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::planner::{Amount, Pool, Tool};
use super::prometheus::Prometheus;
use crate::flags::{FlagError, Settings, Usage, duration, object_name};

/// The SR-IOV operator's own default.
const SRIOV_OPERATOR_PREFIX: &str = "openshift.io";

#[derive(clap::Args)]
#[command(next_help_heading = "Drains")]
#[group(skip)]
pub struct ControllerArgs {
    /// The node that the controller runs on, which is drained last
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node_name: Option<String>,
    #[command(flatten)]
    shared: SharedArgs,
    /// The Prometheus that answers the pools' pauseWhen, such as http://prometheus.monitoring.svc:9090
    #[arg(long, value_name = "URL", value_parser = server_url)]
    prometheus_url: Option<Url>,
    /// A file with a bearer token for that server
    #[arg(long, value_name = "FILE", requires = "prometheus_url")]
    prometheus_token_file: Option<PathBuf>,
    /// How often to ask it
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration)]
    prometheus_interval: Duration,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Drains")]
#[group(skip)]
pub struct CommandArgs {
    /// Suppose that every node of this MaintenancePool is asked for, and that it is unpaused and its window open
    #[arg(long, value_name = "POOL")]
    drain: Vec<String>,
    #[command(flatten)]
    shared: SharedArgs,
}

#[derive(clap::Args)]
#[group(skip)]
struct SharedArgs {
    /// The tools whose drains nodeward does, in place of their own drainers. --enforce=all implies none
    #[arg(long, value_name = "TOOLS", value_delimiter = ',', value_parser = tools())]
    serve: Vec<Tool>,
    /// What goes before the names of the SR-IOV operator's resources [default: openshift.io]
    #[arg(long, value_name = "PREFIX", value_parser = object_name)]
    sriov_operator_resource_prefix: Option<String>,
    /// How many nodes may hold a slot across all pools: a number, or a percentage of all nodes
    #[arg(long, value_name = "AMOUNT", value_parser = amount)]
    cluster_max_parallel: Option<String>,
    /// How many of all nodes may hold a slot or be unavailable: a number, or a percentage
    #[arg(long, value_name = "AMOUNT", value_parser = amount)]
    cluster_max_unavailable: Option<String>,
}

/// The flags that the controller publishes. Prometheus's URL is not one, since it may hold a password.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DrainFlags {
    /// The node that the controller runs on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_name: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub serve: Vec<Tool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sriov_operator_resource_prefix: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_max_parallel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_max_unavailable: Option<String>,
}

/// The job's flags, checked and parsed.
#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    pub flags: DrainFlags,
    pub cluster_limit: Option<Arc<Pool>>,
    pub prometheus: Option<Prometheus>,
    /// The pools of `--drain`, which only commands take.
    pub supposed_pools: Vec<String>,
    pub spread: DefaultPolicy,
    /// `node-health` has no default policy.
    pub no_health_policy: DefaultPolicy,
    /// Whether the `run` job enforces.
    pub has_run_job: bool,
}

impl Config {
    pub fn new(settings: Settings<'_, DrainFlags>) -> Result<Self, FlagError> {
        let (mut flags, mut supposed_pools, mut prometheus) =
            (settings.base.clone(), Vec::new(), None);
        let shared = match settings.usage {
            Usage::Controller => {
                let args = settings.parse::<ControllerArgs>()?;
                let (token_file, interval) = (args.prometheus_token_file, args.prometheus_interval);
                prometheus =
                    args.prometheus_url.map(|url| Prometheus { url, token_file, interval });
                flags.node_name = args.node_name;
                args.shared
            }
            Usage::Command => {
                let args = settings.parse::<CommandArgs>()?;
                supposed_pools = args.drain;
                args.shared
            }
        };
        let flags = shared.over(flags);
        let parse = |text: &Option<String>| {
            let parsed = text.as_deref().map(|text| Amount::parse(text).ok_or(NOT_AN_AMOUNT));
            parsed.transpose().map_err(FlagError::invalid)
        };
        Ok(Self {
            mode: settings.mode,
            cluster_limit: Pool::of_cluster(
                parse(&flags.cluster_max_parallel)?,
                parse(&flags.cluster_max_unavailable)?,
            ),
            flags,
            prometheus,
            supposed_pools,
            spread: DefaultPolicy::built_in(Pool::SPREAD, "{}").map_err(FlagError::invalid)?,
            no_health_policy: DefaultPolicy::default(),
            has_run_job: true,
        })
    }

    pub fn sriov_operator_prefix(&self) -> &str {
        self.flags.sriov_operator_resource_prefix.as_deref().unwrap_or(SRIOV_OPERATOR_PREFIX)
    }
}

impl SharedArgs {
    /// Returns `base` with the flags that were given.
    fn over(self, base: DrainFlags) -> DrainFlags {
        DrainFlags {
            node_name: base.node_name,
            serve: if self.serve.is_empty() { base.serve } else { self.serve },
            sriov_operator_resource_prefix: self
                .sriov_operator_resource_prefix
                .or(base.sriov_operator_resource_prefix),
            cluster_max_parallel: self.cluster_max_parallel.or(base.cluster_max_parallel),
            cluster_max_unavailable: self.cluster_max_unavailable.or(base.cluster_max_unavailable),
        }
    }
}

const NOT_AN_AMOUNT: &str = "give a number of nodes from 1, or a percentage from 1% to 100%";

fn amount(text: &str) -> Result<String, &'static str> {
    Amount::parse(text).map(|_| text.into()).ok_or(NOT_AN_AMOUNT)
}

fn tools() -> impl TypedValueParser<Value = Tool> {
    PossibleValuesParser::new(Tool::ALL.map(Tool::name))
        .try_map(|name| Tool::named(&name).ok_or("there is no such tool"))
}

fn server_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or("give a URL such as http://prometheus.monitoring.svc:9090")
}
