//! Delays reports of routine work, such as listing, compiling and patching, so that the status
//! mentions the work only if it lasts.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const PERIOD: Duration = Duration::from_secs(3);

/// Holds back a reconciler's reports for the first three seconds in which it is busy or blocked.
#[derive(Debug, Default)]
pub enum Debounce {
    /// The reconciler is neither busy nor blocked, so its reports are published.
    #[default]
    Settled,
    /// The reconciler is busy or blocked, and its reports are held back until this time.
    Until(Instant),
    /// The reconciler is still busy or blocked after the delay, so its reports are published.
    Over,
}

impl Debounce {
    /// Records whether the reconciler is settled now, and returns whether it should report.
    pub fn should_report(&mut self, is_settled: bool) -> bool {
        *self = match *self {
            _ if is_settled => Self::Settled,
            Self::Settled => Self::Until(Instant::now() + PERIOD),
            Self::Until(end) if Instant::now() < end => Self::Until(end),
            Self::Until(_) | Self::Over => Self::Over,
        };
        !matches!(self, Self::Until(_))
    }

    pub fn reset(&mut self) {
        *self = Self::Settled;
    }

    /// Waits until a report that was held back is due. If none is held back, this never returns.
    pub async fn ended(&self) {
        match self {
            Self::Until(end) => sleep_until(*end).await,
            Self::Settled | Self::Over => std::future::pending().await,
        }
    }
}
