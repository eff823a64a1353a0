//! The `labels` job keeps the labels, annotations, taints and extended resources that policies give
//! to nodes.

mod apply;
mod background_search;
mod dependent;
mod dry_run;
mod explain;
mod flags;
mod groups;
mod hook;
mod input;
mod metrics;
mod missing;
mod nfd_config;
mod objects;
mod plan;
pub mod planner;
mod reconciler;
mod rounds;
mod search;
mod status;
mod stored;
mod unread;

use clap::{Args as _, Command};
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Namespace;
use nodeward_api::{HostState, LabelFlags, Mode, NodeFeature, NodeFeatureGroup, NodeFeatureRule};
use nodeward_policies::Loader;
use nodeward_runtime::source::Kind;

use self::dry_run::LabelsDryRun;
use self::flags::Config;
use self::reconciler::{LabelsReconciler, Setup};
use crate::flags::{FlagError, Settings, Usage};
use crate::{Context, DryRun, DryRunError, Job, JobSummary, Replica, Unread};

pub(crate) use flags::node_selector;
pub use nfd_config::NfdConfig;

/// The marker type that implements [`Job`] for `labels`. The binary lists it in `for_each_job!`.
pub struct LabelsJob;

impl Job for LabelsJob {
    const NAME: &'static str = "labels";
    const CASE_FIELD: &'static str = "labelFlags";
    type Flags = LabelFlags;
    type Config = Config;

    fn kinds() -> Vec<Kind> {
        vec![
            Kind::written::<NodeFeature>(),
            Kind::written::<NodeFeatureGroup>(),
            Kind::written::<NodeFeatureRule>(),
            Kind::of::<DaemonSet>(),
            Kind::of::<Namespace>(),
        ]
    }

    fn unread() -> &'static [Unread<LabelFlags>] {
        &unread::KINDS
    }

    fn add_args(command: Command, usage: Usage) -> Command {
        let command = flags::LabelArgs::augment_args(command);
        match usage {
            Usage::Controller => flags::ControllerArgs::augment_args(command),
            Usage::Command => command,
        }
    }

    fn configure(settings: Settings<'_, LabelFlags>) -> Result<Config, FlagError> {
        Config::new(settings)
    }

    fn settings(config: &Config) -> (Mode, &LabelFlags) {
        (config.mode, &config.flags)
    }

    fn configure_loader(config: &Config, loader: &mut Loader) {
        loader.nfd_namespace.clone_from(&config.options.namespace);
    }

    async fn start(config: Config, replica: &mut Replica) {
        let setup = Setup {
            groups: replica.policy_store().groups(),
            policies: replica.start_policies(&config),
            host_status: replica.host_status.clone(),
            patches: replica.counter("label_patches", "Patches that changed a node's keys"),
            config,
        };
        replica.runner.add::<LabelsReconciler>(setup).await;
    }

    async fn dry_run(context: &Context) -> Result<Option<impl DryRun + 'static>, DryRunError> {
        LabelsDryRun::new(context).await
    }

    fn summarize(status: &HostState) -> Option<JobSummary<'_, LabelFlags>> {
        status.labels.as_ref().map(status::summarize)
    }
}
