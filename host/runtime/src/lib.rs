//! The machinery that every job shares: sources of objects, leader election, ledgers, the status
//! writer, and the runner that drives each job's reconciler.
//!
//! Invariant: this crate knows no job.

pub mod blocked;
pub mod brake;
mod cache_metrics;
mod call;
mod client;
pub mod clock;
mod collection;
pub mod debounce;
pub mod duty_cycle;
mod election;
mod error;
pub mod gauges;
mod health;
mod informer;
mod ledger;
pub mod lookups;
mod metrics;
pub mod notices;
pub mod objects;
pub mod patcher;
pub mod retry_queue;
pub mod runner;
pub mod source;
mod standby;
mod status;
pub mod task;
pub mod text_file;
mod throttle;
mod transport;

pub use client::Client;
pub use collection::Collection;
pub use election::{Election, LEASE_NAME, LeaseTiming, Term};
pub use error::{ApiError, root_cause};
pub use health::{Backoff, Health, HealthCheck};
pub use informer::{Cache, NotSynced, list_all, list_version};
pub use ledger::{LedgerStore, Loaded, UnreadableLedger, WriteError, to_fields};
pub use metrics::Metrics;
pub use standby::enforced_only_by_standby;
pub use status::{Amendment, ConditionDetail, Notice, ObjectRef, Report, Reporter, StatusWriter};

/// The name that nodeward uses as field manager and as the source of Events.
pub const MANAGER: &str = "nodeward";

/// Names this process as the holder of the Lease and of ledgers. The name differs after each
/// restart, so only this process can have written it.
pub fn identity() -> &'static str {
    static IDENTITY: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let host = std::env::var("HOSTNAME")
            .or_else(|_| std::fs::read_to_string("/proc/sys/kernel/hostname"));
        format!("{}_{:016x}", host.as_deref().unwrap_or("nodeward").trim(), fastrand::u64(..))
    });
    &IDENTITY
}

/// Locks a mutex and ignores poisoning. Use this only for data that a panic cannot leave half
/// updated.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
