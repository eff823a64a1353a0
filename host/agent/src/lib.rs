//! The part of nodeward that runs on each node: it reports hardware, and applies its NodeState.
//!
//! Invariant: it decides nothing itself, and reaches the host only through [`Machine`], on threads
//! that nothing waits for without a deadline.

mod apply;
mod boot;
mod device_plugin;
mod discovery;
mod error;
mod hardware;
mod job;
#[cfg(target_os = "linux")]
mod linux;
mod machine;
mod node_state;
mod record_store;
mod tasks;
mod udev;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use nodeward_runtime::Client;

pub use apply::apply;
pub use discovery::{DiscoveryConfig, DiscoveryConfigError};
pub use hardware::{HostInfo, read_host, read_pf};
#[cfg(target_os = "linux")]
pub use linux::Linux;
pub use machine::{CommandError, Link, LinkChange, Machine, Route};
pub use record_store::RecordStore;

/// The agent's settings. Paths are paths on the host, and a command is a program followed by its
/// arguments.
#[derive(Clone, Debug)]
pub struct Config {
    /// The name of the Node that the agent runs on.
    pub node: String,
    /// The namespace in which the agent publishes its NodeFeature.
    pub namespace: String,
    /// How the agent discovers features in place of nfd-worker, if it does.
    pub discovery: Option<DiscoveryConfig>,
    /// The prefix of the extended resources under which the device plugin offers VFs.
    pub resource_prefix: String,
    /// The path of the device plugin's configuration file.
    pub device_plugin_config: String,
    pub device_plugin_namespace: String,
    /// The label selector of the device plugin's pods.
    pub device_plugin_selector: String,
    /// A command that adds kernel arguments, in place of the boot loader tool that the agent finds.
    pub kernel_args_command: Option<Vec<String>>,
    pub reboot_command: Vec<String>,
    /// A file whose presence asks for a reboot.
    pub reboot_sentinel: Option<String>,
    /// A command whose success asks for a reboot. It takes precedence over the file.
    pub reboot_sentinel_command: Option<Vec<String>>,
    /// How often the agent reads the host again to find drift.
    pub resync: Duration,
    /// How long a call to the kernel may take before it is reported as hung.
    pub hang_timeout: Duration,
}

/// Runs the agent until the future is dropped.
pub async fn run(client: &Client, config: Config, machine: Arc<dyn Machine>) {
    let config = Arc::new(config);
    let discovery = discovery::run(client, &config, machine.clone());
    tokio::join!(job::run(client, config.clone(), machine), discovery);
}
