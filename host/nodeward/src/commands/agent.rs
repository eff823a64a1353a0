//! `nodeward agent`, which parses the agent's flags and starts it.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use nodeward_agent::{Config, DiscoveryConfig, Machine};
use nodeward_jobs::flags::object_name;
use nodeward_model::label_selector::LabelSelector;
use nodeward_runtime::text_file::read_text;

use crate::flags::{self, Connection};
use crate::logging::{self, LogArgs};
use crate::{files, server};

/// Run a node's agent
///
/// It reports the node's NICs in its NodeState, and changes them only as the controller says there.
/// It needs the host's network, and root. Paths and commands are the host's.
#[derive(clap::Args)]
#[command(after_help = "Example:
  nodeward agent --node-name=worker-1 --host-root=/host --discovery --reboot-sentinel=/var/run/reboot-required")]
pub struct Args {
    /// The node that it runs on
    #[arg(long, value_name = "NAME", env = "NODE_NAME", value_parser = object_name)]
    node_name: String,
    /// Where the host's root is mounted
    #[arg(long, value_name = "FOLDER", default_value = "/")]
    host_root: PathBuf,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9441", value_parser = flags::address)]
    listen: SocketAddr,
    #[command(flatten)]
    log: LogArgs,
    /// Publish the node's NodeFeature, in place of nfd-worker
    #[arg(long)]
    discovery: bool,
    /// nfd-worker's configuration file, which is read once. The path is not below --host-root
    #[arg(long, value_name = "FILE", requires = "discovery")]
    discovery_config: Option<PathBuf>,
    /// How often to look for drift, features and the reboot sentinel
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = flags::duration)]
    resync_period: Duration,
    /// How long a call to the kernel may take before it is reported as hung
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = flags::duration)]
    hang_timeout: Duration,

    /// What goes before a policy's resourceName in a pod's request
    #[arg(long, value_name = "DOMAIN", default_value = "openshift.io", value_parser = object_name, help_heading = "Device plugin")]
    resource_prefix: String,
    /// The file to write for it. Keep it where a boot clears it, so that nothing is offered too early
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/run/nodeward/pcidp/config.json",
        help_heading = "Device plugin"
    )]
    device_plugin_config: String,
    /// Where its pods are [default: --namespace]
    #[arg(long, value_name = "NAME", value_parser = object_name, help_heading = "Device plugin")]
    device_plugin_namespace: Option<String>,
    /// Their labels
    #[arg(long, value_name = "SELECTOR", default_value = "app=sriov-device-plugin", value_parser = selector, help_heading = "Device plugin")]
    device_plugin_selector: String,

    /// A file that asks for a reboot by being there
    #[arg(long, value_name = "FILE", help_heading = "Reboots")]
    reboot_sentinel: Option<String>,
    /// A command that asks for a reboot by succeeding
    #[arg(long, value_name = "COMMAND", value_parser = words, conflicts_with = "reboot_sentinel", help_heading = "Reboots")]
    reboot_sentinel_command: Option<Words>,
    /// What reboots the host
    #[arg(long, value_name = "COMMAND", default_value = "systemctl reboot", value_parser = words, help_heading = "Reboots")]
    reboot_command: Words,
    /// What adds kernel arguments, which follow it [default: rpm-ostree, grubby or update-grub]
    #[arg(long, value_name = "COMMAND", value_parser = words, help_heading = "Reboots")]
    kernel_args_command: Option<Words>,
}

/// A program and its arguments. The alias makes clap treat the list as one value, and not as a
/// repeated flag.
type Words = Vec<String>;

fn words(text: &str) -> Result<Words, &'static str> {
    shlex::split(text)
        .filter(|words| !words.is_empty())
        .ok_or("give a program and its arguments, quoted as for a shell")
}

/// Validates a label selector. An empty selector is refused, because it would match every pod in
/// the namespace.
fn selector(text: &str) -> Result<String, String> {
    match LabelSelector::parse(text).map_err(|error| error.to_string())?.specificity() {
        0 => Err("it is empty; give labels such as app=sriov-device-plugin".into()),
        _ => Ok(text.into()),
    }
}

#[cfg(target_os = "linux")]
fn machine(root: &Path) -> Result<Arc<dyn Machine>> {
    let machine: Arc<dyn Machine> = Arc::new(nodeward_agent::Linux::new(root)?);
    machine
        .text("/proc/sys/kernel/random/boot_id")
        .context("it is not a host's root, with /proc and /sys below it")?;
    Ok(machine)
}

#[cfg(not(target_os = "linux"))]
fn machine(_: &Path) -> Result<Arc<dyn Machine>> {
    anyhow::bail!("the agent runs only on Linux")
}

fn discovery_config(path: &Path) -> Result<DiscoveryConfig> {
    Ok(DiscoveryConfig::new(files::settings(&read_text(path)?)?)?)
}

pub async fn run(connection: &Connection, args: Args) -> Result<()> {
    let discovery = match &args.discovery_config {
        Some(path) => Some(
            discovery_config(path)
                .with_context(|| format!("--discovery-config {}", path.display()))?,
        ),
        None => args.discovery.then(DiscoveryConfig::default),
    };
    let machine = machine(&args.host_root)
        .with_context(|| format!("--host-root {}", args.host_root.display()))?;
    let (client, namespace) = (connection.client().await?, connection.namespace(None));
    let listener = server::listen(args.listen).await?;
    let stopped = server::stop_signal()?;
    logging::start(&args.log);
    let (version, listen) = (server::VERSION, listener.local_addr()?);
    tracing::info!(version, node = args.node_name, server = client.server(), %listen, "starting");
    discovery.iter().flat_map(|it| &it.warnings).for_each(|warning| tracing::warn!("{warning}"));

    let mut registry = server::registry();
    client.metrics().register(&mut registry);
    tokio::spawn(server::serve(listener, client.health().clone(), registry));
    let config = Config {
        node: args.node_name,
        namespace: namespace.into(),
        discovery,
        resource_prefix: args.resource_prefix,
        device_plugin_config: args.device_plugin_config,
        device_plugin_namespace: args.device_plugin_namespace.unwrap_or(namespace.into()),
        device_plugin_selector: args.device_plugin_selector,
        kernel_args_command: args.kernel_args_command,
        reboot_command: args.reboot_command,
        reboot_sentinel: args.reboot_sentinel,
        reboot_sentinel_command: args.reboot_sentinel_command,
        resync: args.resync_period,
        hang_timeout: args.hang_timeout,
    };
    // Stopping at any point is safe, because the next agent resumes the work.
    tokio::select! {
        () = nodeward_agent::run(&client, config, machine) => {}
        () = stopped => tracing::info!("stopping"),
    }
    Ok(())
}
