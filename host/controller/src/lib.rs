//! The controller's loops. Each takes snapshots from `cluster`, has `core` decide, and writes.
//!
//! Invariant: this is the only crate that knows both, and it decides nothing itself.

mod blocked;
pub mod cidr;
pub mod drain;
mod grace;
pub mod labels;
pub mod objects;
mod patcher;
pub mod policies;
mod series;

use nodeward_core::UnixTime;

pub fn now() -> UnixTime {
    jiff::Timestamp::now().as_second()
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
