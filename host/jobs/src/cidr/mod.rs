//! The `cidr` job gives each node its pod CIDRs, and never gives one block to two nodes.

mod apply;
mod dry_run;
mod explain;
mod finalizers;
mod flags;
mod given;
mod hook;
mod input;
mod metrics;
pub mod objects;
mod plan;
pub mod planner;
mod reconciler;
mod status;
mod stored;

use clap::{ArgMatches, Args as _, Command};
use k8s_openapi::api::networking::v1::ServiceCIDR;
use nodeward_api::{AddressLedger, CidrFlags, ClusterCIDR, HostState, Mode};
use nodeward_runtime::source::Kind;

use self::dry_run::CidrDryRun;
use self::flags::Config;
use self::reconciler::{CidrReconciler, Setup};
use crate::flags::{FlagError, Settings, Usage};
use crate::{Context, DryRun, DryRunError, Job, JobSummary, Replica};

/// The marker type that implements [`Job`] for `cidr`. The binary lists it in `for_each_job!`.
pub struct CidrJob;

impl Job for CidrJob {
    const NAME: &'static str = "cidr";
    const CASE_FIELD: &'static str = "cidrFlags";
    type Flags = CidrFlags;
    type Config = Config;

    fn kinds() -> Vec<Kind> {
        vec![Kind::written::<ClusterCIDR>(), Kind::of::<ServiceCIDR>(), Kind::of::<AddressLedger>()]
    }

    fn add_args(command: Command, usage: Usage) -> Command {
        let command = flags::CidrArgs::augment_args(command);
        match usage {
            Usage::Controller => flags::ControllerArgs::augment_args(command),
            Usage::Command => command,
        }
    }

    fn configure(settings: Settings<'_, CidrFlags>) -> Result<Config, FlagError> {
        Config::new(settings)
    }

    fn settings(config: &Config) -> (Mode, &CidrFlags) {
        (config.mode, &config.flags)
    }

    fn disabled_by(args: &ArgMatches) -> Option<&'static str> {
        flags::disabled_by(args)
    }

    async fn start(config: Config, replica: &mut Replica) {
        let setup = Setup {
            policies: replica.start_policies(&config),
            assignments: replica
                .counter("cidr_assignments", "Patches that gave a node its pod CIDRs"),
            pool: replica.runner.pool().clone(),
            config,
        };
        replica.runner.add::<CidrReconciler>(setup).await;
    }

    async fn dry_run(context: &Context) -> Result<Option<impl DryRun + 'static>, DryRunError> {
        CidrDryRun::new(context).await.map(Some)
    }

    fn summarize(status: &HostState) -> Option<JobSummary<'_, CidrFlags>> {
        status.cidr.as_ref().map(status::summarize)
    }
}
