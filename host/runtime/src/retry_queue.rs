//! Requests that a plan keeps asking for until it sees their effect. Each runs once at a time, and
//! rests between tries.

use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::{ApiError, Backoff};

/// How long to wait for the watch to show what a request did, or why it was not needed.
const CONFIRMATION: Duration = Duration::from_secs(2);

/// A conflict or two is routine.
const QUIET_ATTEMPTS: u32 = 3;

pub struct RetryQueue<K, T> {
    wanted: Vec<Entry<K>>,
    tasks: JoinSet<(K, Result<T, ApiError>)>,
}

struct Entry<K> {
    key: K,
    /// None while it is running.
    due: Option<Instant>,
    backoff: Backoff,
    error: Option<ApiError>,
    successes: u32,
}

impl<K, T> Default for RetryQueue<K, T> {
    fn default() -> Self {
        Self { wanted: Vec::new(), tasks: JoinSet::new() }
    }
}

impl<K: Clone + PartialEq + Send + 'static, T: Send + 'static> RetryQueue<K, T> {
    /// Takes all that are wanted now, and returns those that are due. They then rest, unless started.
    pub fn due(&mut self, keys: &[K]) -> Vec<K> {
        let now = Instant::now();
        self.wanted.retain(|entry| keys.contains(&entry.key));
        for key in keys {
            if self.find(key).is_none() {
                self.wanted.push(Entry {
                    key: key.clone(),
                    due: Some(now),
                    backoff: Backoff::default(),
                    error: None,
                    successes: 0,
                });
            }
        }
        let due = self.wanted.iter_mut().filter(|entry| entry.due.is_some_and(|due| due <= now));
        due.map(|entry| {
            entry.due = Some(now + CONFIRMATION);
            entry.key.clone()
        })
        .collect()
    }

    pub fn start(
        &mut self,
        key: K,
        work: impl Future<Output = Result<T, ApiError>> + Send + 'static,
    ) {
        self.find(&key).into_iter().for_each(|entry| entry.due = None);
        self.tasks.spawn(async { (key, work.await) });
    }

    pub fn fail(&mut self, key: &K, error: ApiError) {
        tracing::debug!("{error}");
        let Some(entry) = self.find(key) else { return };
        entry.due = Some(Instant::now() + entry.backoff.delay().max(error.asked_delay()));
        entry.error = (entry.backoff.attempts() >= QUIET_ATTEMPTS).then_some(error);
    }

    /// Those that keep failing.
    pub fn failures(&self) -> impl Iterator<Item = (&K, &ApiError)> {
        self.wanted.iter().filter_map(|entry| Some((&entry.key, entry.error.as_ref()?)))
    }

    /// Those that keep succeeding, and are wanted all the same.
    pub fn repeated(&self) -> impl Iterator<Item = &K> {
        self.wanted.iter().filter(|it| it.successes >= QUIET_ATTEMPTS).map(|entry| &entry.key)
    }

    /// Waits until one ends or falls due. Returns the result of one that succeeded.
    pub async fn next(&mut self) -> Option<(K, T)> {
        let due = self.wanted.iter().filter_map(|entry| entry.due).min();
        let (key, result) = tokio::select! {
            Some(ended) = self.tasks.join_next() => ended.ok()?,
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => return None,
            else => std::future::pending().await,
        };
        let value = result.map_err(|error| self.fail(&key, error)).ok()?;
        let entry = self.find(&key)?;
        (entry.due, entry.error) = (Some(Instant::now() + CONFIRMATION), None);
        entry.successes = entry.successes.saturating_add(1);
        Some((key, value))
    }

    fn find(&mut self, key: &K) -> Option<&mut Entry<K>> {
        self.wanted.iter_mut().find(|entry| entry.key == *key)
    }
}
