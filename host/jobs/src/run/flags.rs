//! The `run` job's flags.

use nodeward_api::Mode;
use serde::{Deserialize, Serialize};

use crate::flags::{FlagError, Settings, Usage, object_name};

const DEFAULT_NAMESPACE: &str = "nodeward-run";

#[derive(clap::Args)]
#[command(next_help_heading = "Runs")]
#[group(skip)]
pub struct RunArgs {
    /// Where the pods of MaintenanceRuns are made. It cannot be the controller's own [default: nodeward-run]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    run_namespace: Option<String>,
}

/// The flags that the controller publishes.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunFlags {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_namespace: Option<String>,
}

/// The job's flags, checked and parsed.
#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    pub flags: RunFlags,
    /// The namespace of the runs' pods.
    pub namespace: String,
    /// Whether the `drain` job enforces.
    pub has_drains: bool,
}

impl Config {
    pub fn new(settings: Settings<'_, RunFlags>) -> Result<Self, FlagError> {
        let run_namespace =
            settings.parse::<RunArgs>()?.run_namespace.or(settings.base.run_namespace);
        let namespace = run_namespace.clone().unwrap_or_else(|| DEFAULT_NAMESPACE.into());
        if namespace == settings.namespace && settings.usage == Usage::Controller {
            return Err(FlagError::Invalid(format!(
                "--run-namespace is {namespace}, the controller's own; a run's pod there could use the controller's service account, so name another"
            )));
        }
        Ok(Self {
            mode: settings.mode,
            flags: RunFlags { run_namespace },
            namespace,
            has_drains: true,
        })
    }
}
