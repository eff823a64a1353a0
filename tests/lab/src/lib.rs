//! A real control plane on loopback, for tests, benchmarks and the demo.
//!
//! The lab sees the controller as a user does, and checks it with code of its own. Only simulated
//! hosts link the product's code, to run the agent. Helpers panic, as a test's would.

mod admission;
mod api;
pub mod chaos;
pub mod chart;
pub mod components;
mod control_plane;
mod controller;
mod etcd;
mod features;
pub mod fuzz;
pub mod generated;
mod guest;
mod host;
pub mod host_tree;
pub mod kernel;
mod lab;
pub mod manifests;
mod node;
mod process;
mod prometheus;
mod proxy;
mod registry;
pub mod reuse;
mod roles;
mod run_pods;
mod servers;
mod sriov_daemon;
mod watcher;
mod workloads;

use std::path::Path;
use std::time::Duration;

pub use admission::Refusal;
pub use api::{Api, paths};
pub use control_plane::{ControlPlane, User};
pub use controller::Controller;
pub use features::{FLEET_RULES, SimulatedFeatures, features, machine, machine_with};
pub use guest::Guest;
pub use host::Host;
pub use lab::{Lab, Ran};
pub use node::{SimulatedNode, node};
pub use nodeward_assets as assets;
pub use process::Process;
pub use prometheus::Prometheus;
pub use proxy::{Fault, Injected, Proxy, RETRY_AFTER, Seen};
pub use registry::Registry;
pub use run_pods::{Ending, RunPods};
pub use sriov_daemon::SriovDaemon;
pub use watcher::pod_cidrs;
pub use workloads::Workloads;

/// Long enough that a slow machine passes; only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(300);

const SHORTEST_POLL: Duration = Duration::from_millis(20);
const USUAL_POLL: Duration = Duration::from_millis(200);
const LONGEST_POLL: Duration = Duration::from_secs(2);

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the lab is in tests/lab")
}

/// Whether the sweeps and the tests of scale use their full sizes, at which one list takes minutes.
pub fn is_full_scale() -> bool {
    std::env::var_os("NODEWARD_FULL_SCALE").is_some()
}

/// Polls until `check` gives a value.
pub async fn until_some<T>(what: &str, check: impl AsyncFnMut() -> Option<T>) -> T {
    until_within(patience(), what, check).await
}

/// How long a wait may last. `NODEWARD_PATIENCE` sets it in seconds, so that a test fails sooner.
fn patience() -> Duration {
    let given = std::env::var("NODEWARD_PATIENCE").ok().and_then(|text| text.parse().ok());
    given.map_or(PATIENCE * if is_full_scale() { 10 } else { 1 }, Duration::from_secs)
}

/// For what is slow even on a quick machine.
pub async fn until_within<T>(
    patience: Duration,
    what: &str,
    mut check: impl AsyncFnMut() -> Option<T>,
) -> T {
    let began = std::time::Instant::now();
    loop {
        let asked = std::time::Instant::now();
        if let Some(value) = check().await {
            return value;
        }
        assert!(began.elapsed() < patience, "timed out waiting until {what}");
        let usual = (began.elapsed() / 4).clamp(SHORTEST_POLL, USUAL_POLL);
        // A costly check, such as a list of many nodes, must leave CPU for the work that it awaits.
        tokio::time::sleep((asked.elapsed() * 3).clamp(usual, LONGEST_POLL)).await;
    }
}

/// Polls until `check` holds.
pub async fn until(what: &str, mut check: impl AsyncFnMut() -> bool) {
    until_some(what, async || check().await.then_some(())).await;
}

/// Waits for Ctrl-C or SIGTERM.
pub async fn interrupted() -> anyhow::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}
