//! `nodeward controller`: the wiring.
//!
//! Caches and policies are kept on every replica. Jobs and the status writer run only on the leader.

mod args;

use anyhow::Result;
use futures::future::OptionFuture;
use k8s_openapi::api::core::v1::Node;
use nodeward_api::{ControllerStatus, Mode};
use nodeward_jobs::cidr::planner::Cidr;
use nodeward_jobs::cidr::{self, CidrMetrics};
use nodeward_jobs::drain::planner::DrainOrder;
use nodeward_jobs::drain::{self, DrainMetrics};
use nodeward_jobs::labels::planner::Labels;
use nodeward_jobs::labels::{self, LabelMetrics};
use nodeward_jobs::sriov::{self, SriovMetrics};
use nodeward_jobs::{Fleet, RolloutChannels, agents};
use nodeward_model::policy::Hook;
use nodeward_policies::{PolicyMetrics, PolicyReconciler, PolicyStore, StatusAggregator};
use nodeward_runtime::objects::NodeDecoder;
use nodeward_runtime::{Cache, Client, Collection, Election, StatusMetrics, StatusWriter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

pub use args::Args;

use crate::flags::Connection;
use crate::logging;
use crate::server::{self, VERSION};

/// What the leader runs.
struct Work {
    status: StatusWriter,
    store: Option<PolicyStore>,
    cidr: Option<cidr::Job>,
    labels: Option<labels::Job>,
    drain: Option<drain::Job>,
    sriov: Option<sriov::Job>,
    agents: Option<agents::Job>,
    is_leader: Gauge,
}

/// What every job uses.
struct Shared<'a> {
    client: &'a Client,
    identity: &'a str,
    nodes: Cache<nodeward_model::node::Node>,
    /// Started by the first job that needs it.
    fleet: Option<Fleet>,
    channels: RolloutChannels,
}

pub async fn run(connection: &Connection, args: Args) -> Result<()> {
    let namespace = connection.namespace(None);
    let (cidr_mode, labels_mode, sriov_mode) =
        (args.cidr_mode()?, args.labels_mode()?, args.sriov_mode()?);
    let drain_config =
        args.drain_mode()?.map(|mode| drain::Config { mode, own_node: args.node_name.clone() });
    let timing = args.election.timing()?;
    let cidr_flags = args.cidr.over(Default::default());
    let cidr_config = cidr_mode.map(|mode| cidr::Config::new(mode, cidr_flags)).transpose()?;
    let selector = args.labels.node_selector.clone();
    let has_drains = drain_config.as_ref().is_some_and(|it| it.mode == Mode::Enforce);
    let sriov_config = sriov_mode.map(|mode| args.sriov.config(mode, namespace, selector, None));
    let labels_config = labels_mode
        .map(|mode| args.labels.config(mode, Default::default(), namespace))
        .transpose()?;
    let sriov_config =
        sriov_config.transpose()?.map(|config| sriov::Config { has_drains, ..config });
    let client = connection.client().await?;
    let listener = server::listen(args.listen).await?;
    let stopped = server::stop_signal()?;
    let sandbox = args.sandbox.sandbox()?;

    logging::start(&args.log);
    let identity = identity();
    let (server, listen) = (client.server(), listener.local_addr()?);
    tracing::info!(version = VERSION, identity, server, %listen, "starting");

    let mut registry = server::registry();
    let controller = ControllerStatus {
        version: VERSION.into(),
        namespace: namespace.into(),
        leader_election: timing.is_some(),
        allow_reads: args.allow_reads,
        allow_registries: args.allow_registries,
        policy_limits: Some(args.sandbox.limits(None)),
    };
    let nfd_namespace = labels_config.as_ref().map_or(namespace, |c| &c.options.namespace);
    let loader = args.sandbox.loader(sandbox, Some(&controller), nfd_namespace);
    let status = StatusWriter::new(&client, controller, args.degraded_after);
    let mut work = Work {
        status,
        store: None,
        cidr: None,
        labels: None,
        drain: None,
        sriov: None,
        agents: None,
        is_leader: Gauge::default(),
    };
    registry.register("leader", "Whether this replica does the work", work.is_leader.clone());
    client.metrics().register(&mut registry);
    let (stored, is_leader) = (work.status.stored(), work.is_leader.clone());
    registry.register_collector(Box::new(StatusMetrics { stored, is_leader }));
    let modes = [
        ("cidr", cidr_config.as_ref().map(|it| it.mode)),
        ("labels", labels_config.as_ref().map(|it| it.mode)),
        ("drain", drain_config.as_ref().map(|it| it.mode)),
        ("sriov", sriov_config.as_ref().map(|it| it.mode)),
    ];
    announce(modes, &mut registry);

    let hooks = [
        cidr_config.as_ref().and(Some(Cidr::NAME)),
        labels_config.as_ref().and(Some(Labels::NAME)),
        drain_config.as_ref().and(Some(DrainOrder::NAME)),
    ];
    let hooks: Vec<_> = hooks.into_iter().flatten().collect();
    if !hooks.is_empty() || sriov_config.is_some() {
        let mut decoder = NodeDecoder::default();
        let nodes =
            Cache::start(&client, Collection::of::<Node>(), move |json| decoder.decode(json));
        work.agents = Some(agents::Job::start(&client, namespace, &nodes));
        let channels = RolloutChannels::new(sriov_config.is_some());
        let mut shared =
            Shared { client: &client, identity: &identity, nodes, fleet: None, channels };
        work.sriov = sriov_config.map(|config| shared.sriov(config, &mut registry));
        if !hooks.is_empty() {
            let metrics = PolicyMetrics::new(&mut registry, &loader.sandbox);
            let aggregator = StatusAggregator::new(work.status.reporter("Policies"), &hooks);
            let mut store = PolicyStore::start(&client, namespace, loader, aggregator, metrics);
            work.labels = labels_config
                .map(|config| shared.labels(config, &mut store, &work.status, &mut registry));
            work.cidr = cidr_config.map(|config| shared.cidr(config, &store, &mut registry));
            work.drain = drain_config
                .map(|config| shared.drain(config, &store, &mut registry))
                .transpose()?;
            store.report_unserved(nodeward_jobs::HOOKS.into(), hooks);
            work.store = Some(store);
        }
    }

    let enforced = modes.iter().filter(|(_, mode)| *mode == Some(Mode::Enforce));
    let enforced: Vec<_> = enforced.map(|(job, _)| *job).collect();
    let mut election =
        timing.map(|timing| Election::new(&client, namespace, &identity, timing, &enforced));
    tokio::spawn(server::serve(listener, client.health().clone(), registry));
    tokio::select! {
        () = work.whenever_leading(&client, election.as_mut()) => {}
        () = stopped => {}
    }

    // The work has been dropped, so nothing is being written any more.
    tracing::info!("stopping");
    if let Some(election) = election {
        election.release().await;
    }
    Ok(())
}

impl Shared<'_> {
    fn fleet(&mut self) -> Fleet {
        self.fleet.get_or_insert_with(|| Fleet::start(self.client, &self.nodes)).clone()
    }

    fn sriov(&mut self, config: sriov::Config, registry: &mut Registry) -> sriov::Job {
        sriov::Job {
            identity: self.identity.into(),
            caches: sriov::Caches::start(self.client, &self.fleet(), &config),
            metrics: SriovMetrics::new(registry),
            channels: self.channels.clone(),
            config,
        }
    }

    fn cidr(
        &self,
        config: cidr::Config,
        store: &PolicyStore,
        registry: &mut Registry,
    ) -> cidr::Job {
        cidr::Job {
            policies: PolicyReconciler::start(store, config.policy.clone(), config.mode),
            config,
            identity: self.identity.into(),
            caches: cidr::Caches::start(self.client, &self.nodes),
            metrics: CidrMetrics::new(registry),
        }
    }

    fn drain(
        &mut self,
        config: drain::Config,
        store: &PolicyStore,
        registry: &mut Registry,
    ) -> Result<drain::Job> {
        let spread = drain::spread().map_err(anyhow::Error::msg)?;
        Ok(drain::Job {
            policies: PolicyReconciler::start(store, spread, config.mode),
            config,
            identity: self.identity.into(),
            caches: drain::Caches::start(self.client, &self.fleet()),
            channels: self.channels.clone(),
            metrics: DrainMetrics::new(registry),
        })
    }

    fn labels(
        &self,
        config: labels::Config,
        store: &mut PolicyStore,
        status: &StatusWriter,
        registry: &mut Registry,
    ) -> labels::Job {
        labels::Job {
            caches: labels::Caches::start(self.client, &self.nodes, &config),
            groups: store.groups(),
            policies: PolicyReconciler::start(store, config.nfd.clone(), config.mode),
            host_status: status.stored(),
            metrics: LabelMetrics::new(registry),
            config,
        }
    }
}

impl Work {
    async fn whenever_leading(&mut self, client: &Client, election: Option<&mut Election>) {
        let Some(election) = election else { return self.run(client, false).await };
        loop {
            let term = election.win().await;
            tracing::info!("leading");
            let client = client.during(&term);
            tokio::select! {
                () = election.hold(&term) => tracing::warn!("lost the Lease; standing by"),
                () = self.run(&client, true) => {}
            }
            self.is_leader.set(0);
        }
    }

    async fn run(&mut self, client: &Client, is_alone: bool) {
        self.is_leader.set(1);
        let _leading = OptionFuture::from(self.store.as_ref().map(|it| it.lead(client))).await;
        let cidr = self.cidr.as_mut().map(|job| job.run(client, self.status.reporter("Cidr")));
        let labels =
            self.labels.as_mut().map(|job| job.run(client, self.status.reporter("Labels")));
        let drain = self.drain.as_mut().map(|job| job.run(client, self.status.reporter("Drain")));
        let sriov = self.sriov.as_mut().map(|job| job.run(client, self.status.reporter("Sriov")));
        let agents = self.agents.as_mut().map(|job| job.run(self.status.reporter("Agents")));
        tokio::join!(
            self.status.run(client, is_alone),
            OptionFuture::from(sriov),
            OptionFuture::from(agents),
            OptionFuture::from(cidr),
            OptionFuture::from(labels),
            OptionFuture::from(drain)
        );
    }
}

/// Logs and serves the mode of each job that is not disabled.
fn announce(modes: [(&'static str, Option<Mode>); 4], registry: &mut Registry) {
    let enforcing = Family::<[(&str, &str); 1], Gauge>::default();
    for (job, mode) in modes.into_iter().filter_map(|(job, mode)| Some((job, mode?))) {
        enforcing.get_or_create(&[("name", job)]).set((mode == Mode::Enforce).into());
        if mode == Mode::Observe {
            tracing::info!("the {job} job only observes; to let it write, pass --enforce={job}");
        }
    }
    registry.register(
        "job_enforcing",
        "1 for a job that enforces, and 0 for one that observes",
        enforcing,
    );
}

/// Unique to this run: a Lease that bears our identity is taken to be ours.
fn identity() -> String {
    let host =
        std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/proc/sys/kernel/hostname"));
    format!("{}_{:016x}", host.as_deref().unwrap_or("nodeward").trim(), fastrand::u64(..))
}
