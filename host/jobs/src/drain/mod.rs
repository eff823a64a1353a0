//! The `drain` job takes nodes out of service and brings them back, within their pools' budgets.

mod abandoned;
pub mod adapters;
mod agents;
mod apply;
mod audit;
mod conditions;
mod decide;
mod dry_run;
mod events;
mod explain;
mod failures;
mod flags;
mod health;
mod history;
mod hook;
pub(crate) mod input;
mod last_answers;
pub mod lost_pauses;
mod metrics;
pub mod objects;
pub mod pauses;
mod plan;
pub mod planner;
mod pod_rules;
mod pods;
mod policies;
mod policy_backoff;
pub(crate) mod prometheus;
mod reconciler;
mod stage;
mod status;
mod statuses;
mod stored;
mod stuck;
mod taints;
mod volumes;
mod words;
mod workload_watch;
mod workloads;

use clap::{Args as _, Command};
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::storage::v1::VolumeAttachment;
use nodeward_api::{
    DrainLedger, DrainRequest, HostState, MaintenancePause, MaintenancePool, Mode, NodeState,
    RunLedger, medik8s, nvidia, sriov_operator,
};
use nodeward_runtime::source::{Kind, Object};

use self::flags::{Config, DrainFlags};
use self::objects::PoolObject;
use self::reconciler::{DrainReconciler, Setup};
use crate::flags::{FlagError, Settings, Usage};
use crate::rollout_channels::RolloutChannels;
use crate::run::RunJob;
use crate::sriov::SriovJob;
use crate::{Context, DryRun, DryRunError, Job, JobSummary, Replica};

pub(crate) use apply::read_node;
pub(crate) use dry_run::{DrainDryRun, stored_ledger};
pub(crate) use failures::is_refusal;
pub use history::{open_trip, trip_record};
pub use stored::read_ledger;
pub(crate) use workloads::pods_on;

/// The marker type that implements [`Job`] for `drain`. The binary lists it in `for_each_job!`.
pub struct DrainJob;

impl Job for DrainJob {
    const NAME: &'static str = "drain";
    const CASE_FIELD: &'static str = "drainFlags";
    type Flags = DrainFlags;
    type Config = Config;

    fn kinds() -> Vec<Kind> {
        vec![
            Kind::written::<DrainRequest>(),
            Kind::written::<MaintenancePool>(),
            Kind::written::<MaintenancePause>(),
            Kind::written::<nvidia::NodeMaintenance>(),
            Kind::written::<medik8s::NodeMaintenance>(),
            Kind::of::<sriov_operator::SriovNetworkNodeState>(),
            Kind::of::<DrainLedger>(),
            Kind::of::<RunLedger>(),
            Kind::of::<NodeState>(),
            Kind::of::<Pod>(),
            Kind::of::<PodDisruptionBudget>(),
            Kind::of::<DaemonSet>(),
            Kind::of::<PersistentVolumeClaim>(),
            Kind::of::<VolumeAttachment>(),
        ]
    }

    fn add_args(command: Command, usage: Usage) -> Command {
        match usage {
            Usage::Controller => flags::ControllerArgs::augment_args(command),
            Usage::Command => flags::CommandArgs::augment_args(command),
        }
    }

    fn configure(settings: Settings<'_, DrainFlags>) -> Result<Config, FlagError> {
        Config::new(settings)
    }

    fn settings(config: &Config) -> (Mode, &DrainFlags) {
        (config.mode, &config.flags)
    }

    fn is_hypothetical(config: &Config) -> bool {
        !config.supposed_pools.is_empty()
    }

    async fn start(config: Config, replica: &mut Replica) {
        let channels: RolloutChannels = replica.shared();
        if replica.configs.mode::<SriovJob>().is_none() {
            channels.rollouts.send_replace(Some(Default::default()));
        }
        let has_run_job = replica.configs.mode::<RunJob>() == Some(Mode::Enforce);
        let config = Config { has_run_job, ..config };
        let pools = replica.runner.pool().cache(PoolObject::all());
        tokio::spawn(prometheus::poll(config.prometheus.clone(), pools, replica.shared()));
        let setup = Setup {
            policies: replica.start_policies(&config),
            health_policies: replica.start_policies(&config),
            evictions: replica.counter("drain_evictions", "Pods evicted"),
            decision_durations: metrics::decision_durations(&mut replica.registry),
            queries: replica.shared(),
            channels,
            config,
        };
        replica.runner.add::<DrainReconciler>(setup).await;
    }

    async fn dry_run(context: &Context) -> Result<Option<impl DryRun + 'static>, DryRunError> {
        DrainDryRun::new(context, false).await.map(Some)
    }

    fn summarize(status: &HostState) -> Option<JobSummary<'_, DrainFlags>> {
        status.drain.as_ref().map(status::summarize)
    }
}
