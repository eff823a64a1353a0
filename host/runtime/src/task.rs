//! Helpers for work that runs beside other work.

use tokio::sync::watch;

/// Wakes the receivers only if this is news.
pub fn tell<T: PartialEq>(channel: &watch::Sender<T>, value: T) {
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
pub async fn while_wanted<T: Send + 'static>(
    work: impl FnOnce(&dyn Fn() -> bool) -> T + Send + 'static,
) -> T {
    let wanted = std::sync::Arc::new(());
    let watcher = std::sync::Arc::downgrade(&wanted);
    blocking(move || work(&|| watcher.strong_count() > 0)).await
}
