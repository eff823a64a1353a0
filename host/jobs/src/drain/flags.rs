//! The `drain` job's flags.

use nodeward_api::Mode;
use nodeward_policies::DefaultPolicy;
use serde::{Deserialize, Serialize};

use super::planner::Pool;
use crate::flags::{FlagError, Settings, Usage};

#[derive(clap::Args)]
#[command(next_help_heading = "Drains")]
#[group(skip)]
pub struct ControllerArgs {
    /// The node that the controller runs on, which is drained last
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node_name: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Drains")]
#[group(skip)]
pub struct CommandArgs {
    /// Suppose that every node of this MaintenancePool is asked for, and that it is unpaused and its window open
    #[arg(long, value_name = "POOL")]
    drain: Vec<String>,
}

/// The flags that the controller publishes.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DrainFlags {
    /// The node that the controller runs on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_name: Option<String>,
}

/// The job's flags, checked and parsed.
#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    pub flags: DrainFlags,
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
        let (flags, supposed_pools) = match settings.usage {
            Usage::Controller => (
                DrainFlags { node_name: settings.parse::<ControllerArgs>()?.node_name },
                Vec::new(),
            ),
            Usage::Command => (settings.base.clone(), settings.parse::<CommandArgs>()?.drain),
        };
        let spread = DefaultPolicy::built_in(Pool::SPREAD, "{}").map_err(FlagError::invalid)?;
        Ok(Self {
            mode: settings.mode,
            flags,
            supposed_pools,
            spread,
            no_health_policy: DefaultPolicy::default(),
            has_run_job: true,
        })
    }
}
