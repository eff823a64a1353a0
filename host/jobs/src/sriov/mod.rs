//! The `sriov` job rolls SriovNetworkNodePolicies out to the nodes' agents, one node first.

mod apply;
mod dependents;
mod dry_run;
mod explain;
mod flags;
mod input;
mod metrics;
mod networks;
pub mod objects;
mod plan;
pub mod planner;
mod reconciler;
mod revisions;
mod stale_pods;
mod status;
mod unread;

use clap::{Args as _, Command};
use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::api::core::v1::Pod;
use nodeward_api::{
    HostState, MaintenancePool, Mode, NetworkAttachmentDefinition, NodeState, RolloutLedger,
    SriovNetwork, SriovNetworkNodePolicy,
};
use nodeward_runtime::source::Kind;

use self::dry_run::SriovDryRun;
use self::flags::{Config, SriovFlags};
use self::reconciler::{Setup, SriovReconciler};
use crate::drain::DrainJob;
use crate::flags::{FlagError, Settings, Usage};
use crate::{Context, DryRun, DryRunError, Job, JobSummary, Replica, Unread};

pub use input::read_ledger;
pub use status::Summary;

/// The marker type that implements [`Job`] for `sriov`. The binary lists it in `for_each_job!`.
pub struct SriovJob;

impl Job for SriovJob {
    const NAME: &'static str = "sriov";
    const CASE_FIELD: &'static str = "sriovFlags";
    type Flags = SriovFlags;
    type Config = Config;

    fn kinds() -> Vec<Kind> {
        vec![
            Kind::written::<SriovNetworkNodePolicy>(),
            Kind::written::<SriovNetwork>(),
            Kind::of::<NetworkAttachmentDefinition>(),
            Kind::written::<MaintenancePool>(),
            Kind::of::<ControllerRevision>(),
            Kind::of::<NodeState>(),
            Kind::of::<Pod>(),
            Kind::of::<RolloutLedger>(),
        ]
    }

    fn unread() -> &'static [Unread<SriovFlags>] {
        &unread::KINDS
    }

    fn add_args(command: Command, _: Usage) -> Command {
        flags::SriovArgs::augment_args(command)
    }

    fn configure(settings: Settings<'_, SriovFlags>) -> Result<Config, FlagError> {
        Config::new(settings)
    }

    fn settings(config: &Config) -> (Mode, &SriovFlags) {
        (config.mode, &config.flags)
    }

    async fn start(config: Config, replica: &mut Replica) {
        let has_drains = replica.configs.mode::<DrainJob>() == Some(Mode::Enforce);
        let (channels, queries) = (replica.shared(), replica.shared());
        let setup = Setup { config: Config { has_drains, ..config }, channels, queries };
        replica.runner.add::<SriovReconciler>(setup).await;
    }

    async fn dry_run(context: &Context) -> Result<Option<impl DryRun + 'static>, DryRunError> {
        SriovDryRun::new(context).await
    }

    fn summarize(status: &HostState) -> Option<JobSummary<'_, SriovFlags>> {
        status.sriov.as_ref().map(status::summarize)
    }
}
