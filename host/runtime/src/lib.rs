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
mod health;
mod informer;
mod ledger;
mod metrics;
pub mod notices;
pub mod objects;
pub mod patcher;
pub mod retry_queue;
pub mod runner;
pub mod series;
pub mod source;
mod standby;
mod status;
mod status_metrics;
pub mod task;
pub mod text_file;
mod throttle;
mod transport;

pub use client::Client;
pub use collection::Collection;
pub use election::{Election, LEASE_NAME, LeaseTiming, Term};
pub use error::ApiError;
pub use health::{Backoff, Health, HealthCheck};
pub use informer::{Cache, NotSynced, Snapshot, list_all, list_version};
pub use ledger::{LedgerStore, Loaded, UnreadableLedger, WriteError};
pub use metrics::Metrics;
pub use standby::enforced_only_by_standby;
pub use status::{Amendment, ConditionDetail, Notice, ObjectRef, Report, Reporter, StatusWriter};
pub use status_metrics::StatusMetrics;

/// The name that nodeward uses as field manager and as the source of Events.
pub const MANAGER: &str = "nodeward";

/// Locks a mutex and ignores poisoning. Use this only for data that a panic cannot leave half
/// updated.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
