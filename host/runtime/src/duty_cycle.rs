//! Any change to a Node wakes every loop, and a pass reads the whole fleet. A lone change gets its
//! pass at once. Under a stream of them a loop rests between passes, so that many share one.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// Between the passes of a `cidr` or `labels` job that only observes, since nobody is waiting for it.
pub const OBSERVER_PAUSE: Duration = Duration::from_millis(500);

/// A loop that is always woken works for one part in this many.
const SHARE: u32 = 10;

/// How much idle time counts as rest that has been had.
const CREDIT: Duration = Duration::from_secs(1);

/// Unless the pass itself took longer.
const LONGEST_REST: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub struct DutyCycle {
    rested_at: Option<Instant>,
}

impl DutyCycle {
    /// Counts a pass that has just ended.
    pub fn spend(&mut self, effort: Duration) {
        self.rested_at = Some(self.next_rested_at(effort, Instant::now()));
    }

    pub async fn rest(&self) {
        if let Some(end) = self.rested_at.filter(|end| *end > Instant::now()) {
            sleep_until(end).await;
        }
    }

    fn next_rested_at(&self, effort: Duration, now: Instant) -> Instant {
        let earliest = now.checked_sub(CREDIT).unwrap_or(now);
        let from = self.rested_at.map_or(earliest, |at| at.max(earliest));
        (from + effort * SHARE).min(now + effort.max(LONGEST_REST))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rest after each of these passes, if one is always wanted. All are in milliseconds.
    fn rests(efforts: &[u64]) -> Vec<u128> {
        let (mut pace, mut now) = (DutyCycle::default(), Instant::now() + CREDIT);
        let rest_after = |effort: &u64| {
            let effort = Duration::from_millis(*effort);
            now += effort;
            let end = pace.next_rested_at(effort, now);
            let rest = end.saturating_duration_since(now);
            (pace.rested_at, now) = (Some(end), now + rest);
            rest.as_millis()
        };
        efforts.iter().map(rest_after).collect()
    }

    #[test]
    fn a_burst_is_free_and_a_stream_gets_a_tenth_of_the_time() {
        assert_eq!(rests(&[20; 8]), [0, 0, 0, 0, 0, 100, 180, 180]);
    }

    #[test]
    fn a_slow_pass_rests_only_for_as_long_as_it_took() {
        assert_eq!(rests(&[130, 2000, 1]), [250, 2000, 9]);
    }
}
