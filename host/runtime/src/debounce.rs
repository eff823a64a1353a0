//! Delays reports of routine work, such as listing, compiling and patching, so that the status
//! mentions the work only if it lasts.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const PERIOD: Duration = Duration::from_secs(3);

/// Holds back a reconciler's reports for the first three seconds in which it is busy or blocked.
#[derive(Debug, Default)]
pub struct Debounce {
    /// When the delay ends, or None while the reconciler is neither busy nor blocked.
    end: Option<Instant>,
    /// Whether the last report was held back.
    is_holding: bool,
    /// Whether the reconciler has ever been neither busy nor blocked.
    pub has_settled: bool,
}

impl Debounce {
    /// Records whether the reconciler is settled now, and returns whether it should report.
    pub fn should_report(&mut self, is_settled: bool) -> bool {
        self.has_settled |= is_settled;
        self.end = (!is_settled).then(|| self.end.unwrap_or_else(|| Instant::now() + PERIOD));
        self.is_holding = self.end.is_some_and(|end| Instant::now() < end);
        !self.is_holding
    }

    pub fn reset(&mut self) {
        (self.end, self.is_holding) = (None, false);
    }

    /// Waits until a report that was held back is due. If none is held back, this never returns.
    pub async fn ended(&self) {
        match self.end.filter(|_| self.is_holding) {
            Some(end) => sleep_until(end).await,
            None => std::future::pending().await,
        }
    }
}
