//! Tracks which activities are failing, for the log and `/readyz`, and computes retry delays.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::{ApiError, lock};

/// The current failure of each activity. The process is ready while there is none.
#[derive(Clone, Debug, Default)]
pub struct Health(Arc<Mutex<BTreeMap<Key, String>>>);

/// An activity's name, and a number that tells apart two activities of one name, such as two
/// informers of one kind.
type Key = (String, u64);

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

impl Health {
    /// Returns one line for each activity that is failing.
    pub fn failures(&self) -> Vec<String> {
        let mut failures: Vec<_> = lock(&self.0).values().cloned().collect();
        failures.dedup();
        failures
    }

    /// Returns the handle with which one activity reports its failures.
    pub fn check(&self, activity: impl Into<String>) -> HealthCheck {
        HealthCheck {
            health: self.clone(),
            key: (activity.into(), NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            backoff: Backoff::default(),
            has_failed: false,
        }
    }
}

/// Reports one activity's failure to [`Health`], and keeps the activity's backoff. Dropping the
/// check clears its failure.
#[derive(Debug)]
pub struct HealthCheck {
    health: Health,
    key: Key,
    backoff: Backoff,
    has_failed: bool,
}

impl HealthCheck {
    /// Sets or clears the failure that `/readyz` shows for this activity, without logging anything.
    pub fn show(&self, message: Option<String>) {
        let mut failures = lock(&self.health.0);
        match message {
            Some(message) => failures.insert(self.key.clone(), message),
            None => failures.remove(&self.key),
        };
    }

    /// Logs a failure and shows it in `/readyz`. Returns how long to wait before the next attempt.
    pub fn failed(&mut self, error: &dyn Display) -> Duration {
        let delay = self.backoff.delay();
        tracing::warn!(retry_in = ?Duration::from_millis(delay.as_millis() as u64), "{error}");
        self.show(Some(error.to_string()));
        self.has_failed = true;
        delay
    }

    /// Calls [`Self::failed`], and then sleeps for the backoff or for the delay that the API server
    /// asked for, whichever is longer.
    pub async fn wait_after(&mut self, error: &ApiError) {
        tokio::time::sleep(self.failed(error).max(error.asked_delay())).await;
    }

    /// Clears the failure and resets the backoff.
    pub fn succeeded(&mut self) {
        if std::mem::take(&mut self.has_failed) {
            tracing::info!("{} works again", self.key.0);
        }
        self.backoff = Backoff::default();
        self.show(None);
    }
}

impl Drop for HealthCheck {
    fn drop(&mut self) {
        self.show(None);
    }
}

/// An exponential backoff with a cap. Jitter keeps competing clients from retrying at the same
/// moment.
#[derive(Debug, Default)]
pub struct Backoff {
    attempts: u32,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(100);
    const LONGEST: Duration = Duration::from_secs(15);

    /// Counts a failed attempt, and returns how long to wait before the next one.
    pub fn delay(&mut self) -> Duration {
        let full =
            Self::FIRST.saturating_mul(2u32.saturating_pow(self.attempts)).min(Self::LONGEST);
        self.attempts = self.attempts.saturating_add(1);
        full.mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    pub fn attempts(&self) -> u32 {
        self.attempts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_success_does_not_hide_the_failure_of_another_activity_with_the_same_name() {
        let health = Health::default();
        let [mut first, second] = [(); 2].map(|()| health.check("listing configmaps"));
        second.show(Some("it is forbidden".into()));
        first.succeeded();
        assert_eq!(health.failures(), ["it is forbidden"]);
        drop(second);
        assert_eq!(health.failures(), [""; 0]);
    }
}
