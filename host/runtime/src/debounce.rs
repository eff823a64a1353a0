//! Listing, compiling and patching are routine, and worth reporting only if they last.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const PERIOD: Duration = Duration::from_secs(3);

#[derive(Debug, Default)]
pub enum Debounce {
    #[default]
    Settled,
    Until(Instant),
    Over,
}

impl Debounce {
    /// Takes whether the loop is settled now, and says whether it should report.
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

    /// Wakes the loop when a report that was held back is due.
    pub async fn ended(&self) {
        match self {
            Self::Until(end) => sleep_until(*end).await,
            Self::Settled | Self::Over => std::future::pending().await,
        }
    }
}
