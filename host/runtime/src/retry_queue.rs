//! Retries the requests that a plan keeps asking for until it sees their effect. A request is not
//! started again while it is running, and there is a delay between its attempts.

use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::{ApiError, Backoff};

/// How long to wait for the watch to show what a request did, or why it was not needed.
const CONFIRMATION: Duration = Duration::from_secs(2);

/// A failure is reported only after this many attempts, because one or two conflicts are routine.
const QUIET_ATTEMPTS: u32 = 3;

/// Schedules the attempts at a set of requests. `K` identifies a request, and `T` is its result.
pub struct RetryQueue<K, T> {
    wanted: Vec<Entry<K>>,
    tasks: JoinSet<(K, Result<T, ApiError>)>,
}

/// A request that the plan wants, and the history of its attempts.
struct Entry<K> {
    key: K,
    /// The time of the next attempt, or None while an attempt is running.
    due: Option<Instant>,
    backoff: Backoff,
    /// The last error, once the request has failed often enough to be reported.
    error: Option<ApiError>,
    successes: u32,
}

impl<K, T> Default for RetryQueue<K, T> {
    fn default() -> Self {
        Self { wanted: Vec::new(), tasks: JoinSet::new() }
    }
}

impl<K: Clone + PartialEq + Send + 'static, T: Send + 'static> RetryQueue<K, T> {
    /// Replaces the set of wanted requests, and returns those that are due. A returned request that
    /// the caller does not start is due again after a short delay.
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

    /// Runs one attempt in the background. [`Self::next`] collects the result.
    pub fn start(
        &mut self,
        key: K,
        work: impl Future<Output = Result<T, ApiError>> + Send + 'static,
    ) {
        self.find(&key).into_iter().for_each(|entry| entry.due = None);
        self.tasks.spawn(async { (key, work.await) });
    }

    /// Records a failed attempt, and schedules the next one with a backoff.
    pub fn fail(&mut self, key: &K, error: ApiError) {
        tracing::debug!("{error}");
        let Some(entry) = self.find(key) else { return };
        entry.due = Some(Instant::now() + entry.backoff.delay().max(error.asked_delay()));
        entry.error = (entry.backoff.attempts() >= QUIET_ATTEMPTS).then_some(error);
    }

    /// Returns the requests that keep failing, each with its last error.
    pub fn failures(&self) -> impl Iterator<Item = (&K, &ApiError)> {
        self.wanted.iter().filter_map(|entry| Some((&entry.key, entry.error.as_ref()?)))
    }

    /// Returns the requests that have succeeded several times and are still wanted, which suggests
    /// that they have no effect.
    pub fn repeated(&self) -> impl Iterator<Item = &K> {
        self.wanted.iter().filter(|it| it.successes >= QUIET_ATTEMPTS).map(|entry| &entry.key)
    }

    /// Waits until an attempt ends or a request becomes due. Returns the key and the result if an
    /// attempt succeeded and its request is still wanted.
    pub async fn next(&mut self) -> Option<(K, T)> {
        let due = self.wanted.iter().filter_map(|entry| entry.due).min();
        let (key, result) = tokio::select! {
            Some(ended) = self.tasks.join_next() => ended.ok()?,
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => return None,
            else => std::future::pending().await,
        };
        self.record(key, result)
    }

    /// Collects every attempt that has ended, without waiting. A pass that begins with this takes
    /// in all of them, where [`Self::next`] alone would need a pass for each.
    pub fn finished(&mut self) -> Vec<(K, T)> {
        let ended = Vec::from_iter(std::iter::from_fn(|| self.tasks.try_join_next()).flatten());
        ended.into_iter().filter_map(|(key, result)| self.record(key, result)).collect()
    }

    fn record(&mut self, key: K, result: Result<T, ApiError>) -> Option<(K, T)> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn one_call_collects_every_attempt_that_has_ended() {
        let mut queue = RetryQueue::default();
        for key in queue.due(&[1, 2, 3]) {
            queue.start(key, async move { Ok(key * 10) });
        }
        tokio::task::yield_now().await;
        let mut finished = queue.finished();
        finished.sort();
        assert_eq!(finished, [(1, 10), (2, 20), (3, 30)]);
        assert_eq!(queue.due(&[1, 2, 3]), [0; 0]);
    }
}
