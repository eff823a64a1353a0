//! `nodeward controller`, which starts the jobs, the policies and the leader election.
//!
//! Caches and policies are kept on every replica. Jobs and the status writer run only on the leader.

mod args;
mod leader;
mod status_metrics;

use anyhow::Result;
use nodeward_api::{ControllerStatus, Mode};
use nodeward_jobs::agents::AgentsReconciler;
use nodeward_jobs::{Configs, Job, JobHook, Replica};
use nodeward_model::policy::Hook;
use nodeward_policies::{Loader, PolicyMetrics, PolicyStore, StatusAggregator};
use nodeward_runtime::runner::Runner;
use nodeward_runtime::{Client, Election, StatusWriter, identity};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

pub use args::Args;
use leader::Leader;

use crate::flags::Connection;
use crate::jobs::{for_each_hook, for_each_job, hook_names};
use crate::logging;
use crate::server::{self, VERSION};

pub async fn run(connection: &Connection, args: Args) -> Result<()> {
    let namespace = connection.namespace(None);
    let (configs, timing) = (args.configs(namespace)?, args.election.timing()?);
    let policy_keys = args.policy_keys()?;
    let client = connection.client().await?;
    let listener = server::listen(args.listen).await?;
    let stopped = server::stop_signal()?;
    let sandbox = args.sandbox.sandbox_with(None)?;

    logging::start(&args.log);
    let identity = identity();
    let (server, listen) = (client.server(), listener.local_addr()?);
    tracing::info!(version = VERSION, identity, server, %listen, "starting");

    let mut settings = ControllerStatus {
        version: VERSION.into(),
        namespace: namespace.into(),
        leader_election: timing.is_some(),
        allow_reads: args.allow_reads,
        allow_registries: args.allow_registries,
        allow_files: args.allow_files,
        policy_keys,
        policy_limits: Some(args.sandbox.limits(None)),
        job_flags: Default::default(),
    };
    let mut loader = args.sandbox.loader(sandbox, Some(&settings), namespace);
    for_each_job!(J => if let Some(config) = configs.get::<J>() {
        settings.job_flags.insert(J::NAME.into(), serde_json::to_value(J::settings(config).1)?);
        J::configure_loader(config, &mut loader);
    });
    let has_jobs = !settings.job_flags.is_empty();
    let (status, is_leader) =
        (StatusWriter::new(&client, settings, args.degraded_after), Gauge::default());

    let mut registry = server::registry();
    registry.register("leader", "Whether this replica does the work", is_leader.clone());
    client.metrics().register(&mut registry);
    registry.register_collector(status_metrics::collector(status.stored(), is_leader.clone()));
    registry.register_collector(status.gauges());
    let enforced = announce(&configs, &mut registry);

    let mut replica = Replica {
        policies: start_policies(&client, namespace, &configs, loader, &status, &mut registry),
        configs: configs.clone(),
        runner: Runner::new(&client),
        registry,
        host_status: status.stored(),
        shared: Default::default(),
    };
    for_each_job!(J => if let Some(config) = configs.get::<J>() {
        J::start(config.clone(), &mut replica).await;
    });
    let Replica { mut runner, policies, registry, .. } = replica;
    if has_jobs {
        runner.add::<AgentsReconciler>(namespace.into()).await;
    }
    if let Some(policies) = &policies {
        policies.report_unserved(hook_names(), served_hooks(&configs));
    }

    let mut election =
        timing.map(|timing| Election::new(&client, namespace, identity, timing, &enforced));
    tokio::spawn(server::serve(listener, client.health().clone(), registry));
    let leader = Leader { status, policies, runner, is_leader };
    leader.whenever_elected(&client, election.as_mut(), stopped).await;

    // Every job has stopped, so nothing is being written any more.
    tracing::info!("stopping");
    if let Some(election) = election {
        election.release().await;
    }
    Ok(())
}

/// The names of the hooks whose jobs are not disabled.
fn served_hooks(configs: &Configs) -> Vec<&'static str> {
    let mut hooks = Vec::new();
    for_each_hook!(H => hooks.extend(configs.mode::<<H as JobHook>::Job>().and(Some(H::NAME))));
    hooks
}

/// Starts to watch the policies' ConfigMaps, unless no job has a hook.
fn start_policies(
    client: &Client,
    namespace: &str,
    configs: &Configs,
    loader: Loader,
    status: &StatusWriter,
    registry: &mut Registry,
) -> Option<PolicyStore> {
    let hooks = Some(served_hooks(configs)).filter(|hooks| !hooks.is_empty())?;
    let metrics = PolicyMetrics::new(registry, &loader.sandbox);
    let aggregator = StatusAggregator::new(status.reporter("Policies"), &hooks);
    Some(PolicyStore::start(client, namespace, loader, aggregator, metrics))
}

/// Logs and serves the mode of each job that is not disabled. Returns the jobs that enforce.
fn announce(configs: &Configs, registry: &mut Registry) -> Vec<&'static str> {
    let (gauges, mut enforced) = (Family::<[(&str, &str); 1], Gauge>::default(), Vec::new());
    for_each_job!(J => if let Some(mode) = configs.mode::<J>() {
        let job = J::NAME;
        gauges.get_or_create(&[("name", job)]).set((mode == Mode::Enforce).into());
        match mode {
            Mode::Enforce => enforced.push(job),
            Mode::Observe => tracing::info!("the {job} job only observes; to let it write, pass --enforce={job}"),
        }
    });
    registry.register(
        "job_enforcing",
        "1 for a job that enforces, and 0 for one that observes",
        gauges,
    );
    enforced
}
