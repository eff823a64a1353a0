//! What is going wrong now, for the log and `/readyz`, and how long to wait before trying again.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::{ApiError, lock};

/// The controller is ready while this is empty.
#[derive(Clone, Debug, Default)]
pub struct Health(Arc<Mutex<BTreeMap<String, String>>>);

impl Health {
    /// One line for each thing that is wrong.
    pub fn failures(&self) -> Vec<String> {
        lock(&self.0).values().cloned().collect()
    }

    /// A place for one activity, named uniquely, to say that it is failing.
    pub fn check(&self, activity: impl Into<String>) -> HealthCheck {
        HealthCheck {
            health: self.clone(),
            activity: activity.into(),
            backoff: Backoff::default(),
            has_failed: false,
        }
    }
}

/// Dropping it withdraws what it said.
#[derive(Debug)]
pub struct HealthCheck {
    health: Health,
    activity: String,
    backoff: Backoff,
    has_failed: bool,
}

impl HealthCheck {
    /// Makes the controller unready, without logging anything.
    pub fn show(&self, message: Option<String>) {
        let mut failures = lock(&self.health.0);
        match message {
            Some(message) => failures.insert(self.activity.clone(), message),
            None => failures.remove(&self.activity),
        };
    }

    /// Logs and shows a failure, and returns how long to wait before the next attempt.
    pub fn failed(&mut self, error: &dyn Display) -> Duration {
        let delay = self.backoff.delay();
        tracing::warn!(retry_in = ?Duration::from_millis(delay.as_millis() as u64), "{error}");
        self.show(Some(error.to_string()));
        self.has_failed = true;
        delay
    }

    /// Like [`Self::failed`], and then waits, for as long as the API server asked if that is longer.
    pub async fn wait_after(&mut self, error: &ApiError) {
        tokio::time::sleep(self.failed(error).max(error.asked_delay())).await;
    }

    pub fn succeeded(&mut self) {
        if std::mem::take(&mut self.has_failed) {
            tracing::info!("{} works again", self.activity);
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

/// Delays that double up to a cap, with jitter so that rivals fall out of step.
#[derive(Debug, Default)]
pub struct Backoff {
    attempts: u32,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(100);
    const LONGEST: Duration = Duration::from_secs(15);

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
