//! The `run` job does a MaintenanceRun's work on each of its nodes, while that node is drained.
//!
//! It asks the `drain` job for nodes in the RunLedger, and reads the answers in the DrainLedger.

mod apply;
mod checks;
mod dry_run;
mod flags;
mod input;
mod metrics;
pub mod objects;
pub mod planner;
mod pods;
mod reconciler;
mod status;
mod statuses;

use clap::{Args as _, Command};
use nodeward_api::{HostState, MaintenanceRun, Mode, RunLedger};
use nodeward_runtime::source::Kind;

use self::dry_run::RunDryRun;
use self::flags::{Config, RunFlags};
use self::reconciler::RunReconciler;
use crate::drain::DrainJob;
use crate::flags::{FlagError, Settings, Usage};
use crate::{Context, DryRun, DryRunError, Job, JobSummary, Replica};

/// The marker type that implements [`Job`] for `run`. The binary lists it in `for_each_job!`.
pub struct RunJob;

impl Job for RunJob {
    const NAME: &'static str = "run";
    const CASE_FIELD: &'static str = "runFlags";

    type Flags = RunFlags;
    type Config = Config;

    fn kinds() -> Vec<Kind> {
        vec![Kind::written::<MaintenanceRun>(), Kind::of::<RunLedger>()]
    }

    fn add_args(command: Command, _: Usage) -> Command {
        flags::RunArgs::augment_args(command)
    }

    fn configure(settings: Settings<'_, RunFlags>) -> Result<Config, FlagError> {
        Config::new(settings)
    }

    fn settings(config: &Config) -> (Mode, &RunFlags) {
        (config.mode, &config.flags)
    }

    async fn start(config: Config, replica: &mut Replica) {
        let has_drains = replica.configs.mode::<DrainJob>() == Some(Mode::Enforce);
        replica.runner.add::<RunReconciler>(Config { has_drains, ..config }).await;
    }

    async fn dry_run(context: &Context) -> Result<Option<impl DryRun + 'static>, DryRunError> {
        RunDryRun::new(context).await
    }

    fn summarize(status: &HostState) -> Option<JobSummary<'_, RunFlags>> {
        status.run.as_ref().map(status::summarize)
    }
}
