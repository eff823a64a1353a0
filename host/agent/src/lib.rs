//! The part of nodeward that runs on each node: it reports hardware, and applies its NodeState.
//!
//! Invariant: it decides nothing itself, and reaches the host only through [`Machine`], on threads
//! that nothing waits for without a deadline.

mod apply;
mod boot;
mod crew;
mod device_plugin;
mod discovery;
mod job;
#[cfg(target_os = "linux")]
mod linux;
mod machine;
mod node_state;
mod records;
mod survey;
mod tasks;

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use nodeward_runtime::Client;

pub use apply::apply;
#[cfg(target_os = "linux")]
pub use linux::Linux;
pub use machine::{Link, LinkChange, Machine, Route};
pub use records::Records;
pub use survey::{Survey, look_at_host, look_at_pf};

/// Paths are the host's, and a command is its words.
#[derive(Clone, Debug)]
pub struct Config {
    pub node: String,
    /// Where its NodeFeature goes.
    pub namespace: String,
    pub discovery: bool,
    pub resource_prefix: String,
    pub device_plugin_config: String,
    pub device_plugin_namespace: String,
    pub device_plugin_selector: String,
    pub kernel_args_command: Option<Vec<String>>,
    pub reboot_command: Vec<String>,
    pub reboot_sentinel: Option<String>,
    pub reboot_sentinel_command: Option<Vec<String>>,
    /// How often it looks for drift.
    pub resync: Duration,
    /// After this long, a call to the kernel is reported as hung.
    pub patience: Duration,
}

/// Works for as long as it is polled.
pub async fn run(client: &Client, config: Config, machine: Arc<dyn Machine>) {
    let config = Arc::new(config);
    let discovery = config.discovery.then(|| discovery::run(client, &config, machine.clone()));
    tokio::join!(job::run(client, config.clone(), machine), OptionFuture::from(discovery));
}
