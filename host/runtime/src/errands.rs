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

pub struct Errands<K, T> {
    wanted: Vec<Errand<K>>,
    tasks: JoinSet<(K, Result<T, ApiError>)>,
}

struct Errand<K> {
    key: K,
    /// None while it is running.
    due: Option<Instant>,
    backoff: Backoff,
    error: Option<ApiError>,
    successes: u32,
}

impl<K: Clone + PartialEq + Send + 'static, T: Send + 'static> Errands<K, T> {
    pub fn new() -> Self {
        Self { wanted: Vec::new(), tasks: JoinSet::new() }
    }

    /// Takes all that are wanted now, and returns those that are due. They then rest, unless started.
    pub fn due(&mut self, keys: &[K]) -> Vec<K> {
        let now = Instant::now();
        self.wanted.retain(|errand| keys.contains(&errand.key));
        for key in keys {
            if self.find(key).is_none() {
                self.wanted.push(Errand {
                    key: key.clone(),
                    due: Some(now),
                    backoff: Backoff::default(),
                    error: None,
                    successes: 0,
                });
            }
        }
        let due = self.wanted.iter_mut().filter(|errand| errand.due.is_some_and(|due| due <= now));
        due.map(|errand| {
            errand.due = Some(now + CONFIRMATION);
            errand.key.clone()
        })
        .collect()
    }

    pub fn start(
        &mut self,
        key: K,
        work: impl Future<Output = Result<T, ApiError>> + Send + 'static,
    ) {
        self.find(&key).into_iter().for_each(|errand| errand.due = None);
        self.tasks.spawn(async { (key, work.await) });
    }

    pub fn fail(&mut self, key: &K, error: ApiError) {
        tracing::debug!("{error}");
        let Some(errand) = self.find(key) else { return };
        errand.due = Some(Instant::now() + errand.backoff.delay().max(error.asked_delay()));
        errand.error = (errand.backoff.attempts() >= QUIET_ATTEMPTS).then_some(error);
    }

    /// Those that keep failing.
    pub fn failures(&self) -> impl Iterator<Item = (&K, &ApiError)> {
        self.wanted.iter().filter_map(|errand| Some((&errand.key, errand.error.as_ref()?)))
    }

    /// Those that keep succeeding, and are wanted all the same.
    pub fn repeated(&self) -> impl Iterator<Item = &K> {
        self.wanted.iter().filter(|it| it.successes >= QUIET_ATTEMPTS).map(|errand| &errand.key)
    }

    /// Waits until one ends or falls due. Returns the result of one that succeeded.
    pub async fn next(&mut self) -> Option<(K, T)> {
        let due = self.wanted.iter().filter_map(|errand| errand.due).min();
        let (key, result) = tokio::select! {
            Some(ended) = self.tasks.join_next() => ended.ok()?,
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => return None,
            else => std::future::pending().await,
        };
        let value = result.map_err(|error| self.fail(&key, error)).ok()?;
        let errand = self.find(&key)?;
        (errand.due, errand.error) = (Some(Instant::now() + CONFIRMATION), None);
        errand.successes = errand.successes.saturating_add(1);
        Some((key, value))
    }

    fn find(&mut self, key: &K) -> Option<&mut Errand<K>> {
        self.wanted.iter_mut().find(|errand| errand.key == *key)
    }
}
