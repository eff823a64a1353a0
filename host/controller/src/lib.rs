//! The controller's loops. Each takes snapshots from `cluster`, has `core` decide, and writes.
//!
//! Invariant: `cluster` and `core` know nothing of each other. This joins them, and decides nothing.

pub mod agents;
mod blocked;
pub mod brake;
pub mod cidr;
pub mod drain;
mod errands;
mod fleet;
mod grace;
pub mod labels;
mod liaison;
mod notices;
pub mod objects;
mod observed;
mod pace;
mod patcher;
pub mod policies;
mod retaint;
mod series;
pub mod sriov;
mod status_metrics;
pub mod yaml;

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodeward_core::UnixTime;
use tokio::sync::watch;

pub use fleet::Fleet;
pub use liaison::Liaison;
pub use observed::policy_versions;
pub use status_metrics::StatusMetrics;

pub fn now() -> UnixTime {
    jiff::Timestamp::now().as_second()
}

fn time(at: UnixTime) -> Time {
    Time(jiff::Timestamp::from_second(at).unwrap_or_default())
}

/// In whole seconds, so a wait for this long may end up to one after an [`alarm`] would.
fn seconds_until(at: UnixTime) -> Duration {
    Duration::from_secs((at - now()).try_into().unwrap_or(0))
}

/// Ends at that second of the clock, or never.
async fn alarm(at: Option<UnixTime>) {
    let Some(at) = at else { return std::future::pending().await };
    let millis = at.saturating_mul(1000) - jiff::Timestamp::now().as_millisecond();
    tokio::time::sleep(Duration::from_millis(millis.clamp(0, 3_600_000) as u64)).await;
}

/// Wakes the receivers only if this is news.
fn tell<T: PartialEq>(channel: &watch::Sender<T>, value: T) {
    channel.send_if_modified(|old| std::mem::replace(old, value) != *old);
}

/// Runs work that blocks, such as a policy, off the async threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Like [`blocking`], for work that can stop early. It is told whether it is still waited for.
async fn while_wanted<T: Send + 'static>(
    work: impl FnOnce(&dyn Fn() -> bool) -> T + Send + 'static,
) -> T {
    let wanted = std::sync::Arc::new(());
    let watcher = std::sync::Arc::downgrade(&wanted);
    blocking(move || work(&|| watcher.strong_count() > 0)).await
}
