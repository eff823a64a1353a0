//! Helpers for async tasks and for work that blocks a thread.

use tokio::sync::watch;

/// Stores a value in a watch channel, and wakes the receivers only if the value has changed.
pub fn send_if_changed<T: PartialEq>(channel: &watch::Sender<T>, value: T) {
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

/// Runs blocking work that can stop early. The work gets a function that returns false once the
/// caller has dropped this future.
pub async fn while_wanted<T: Send + 'static>(
    work: impl FnOnce(&dyn Fn() -> bool) -> T + Send + 'static,
) -> T {
    let wanted = std::sync::Arc::new(());
    let watcher = std::sync::Arc::downgrade(&wanted);
    blocking(move || work(&|| watcher.strong_count() > 0)).await
}
