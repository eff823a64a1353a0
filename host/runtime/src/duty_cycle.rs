//! Limits the share of time that a reconciler spends on passes. A single change gets its pass at
//! once. Under a stream of changes the reconciler rests between passes, so that one pass handles
//! many changes.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// The pause between passes of a `cidr` or `labels` job that only observes. The pause can be long,
/// because no node is waiting for such a job.
pub const OBSERVER_PAUSE: Duration = Duration::from_millis(500);

/// A reconciler that always has work aims to spend one part in this many of its time on passes.
const SHARE: u32 = 10;

/// A shorter pass is counted as taking this long. With [`SHARE`], this limits a steady stream of
/// passes to 50 a second, however quick each is.
const LEAST_EFFORT: Duration = Duration::from_millis(2);

/// Up to this much idle time counts as rest already taken, so that a short burst is not delayed.
const CREDIT: Duration = Duration::from_secs(1);

/// A rest lasts at most this long, or as long as the pass took if that is longer.
const LONGEST_REST: Duration = Duration::from_millis(250);

/// Computes how long a reconciler should rest, from how long its recent passes took.
#[derive(Debug, Default)]
pub struct DutyCycle {
    /// The time at which the current rest ends. A time in the past means that no rest is needed.
    rested_at: Option<Instant>,
}

impl DutyCycle {
    /// Records that a pass has just ended, and how long it took.
    pub fn spend(&mut self, effort: Duration) {
        self.rested_at = Some(self.next_rested_at(effort, Instant::now()));
    }

    /// Sleeps until the next pass may begin.
    pub async fn rest(&self) {
        if let Some(end) = self.rested_at.filter(|end| *end > Instant::now()) {
            sleep_until(end).await;
        }
    }

    fn next_rested_at(&self, effort: Duration, now: Instant) -> Instant {
        let earliest = now.checked_sub(CREDIT).unwrap_or(now);
        let from = self.rested_at.map_or(earliest, |at| at.max(earliest));
        (from + effort.max(LEAST_EFFORT) * SHARE).min(now + effort.max(LONGEST_REST))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the rest after each of these passes, when the reconciler always has work. All times
    /// are in milliseconds.
    fn rests(efforts: &[u64]) -> Vec<u128> {
        let (mut duty_cycle, mut now) = (DutyCycle::default(), Instant::now() + CREDIT);
        let rest_after = |effort: &u64| {
            let effort = Duration::from_millis(*effort);
            now += effort;
            let end = duty_cycle.next_rested_at(effort, now);
            let rest = end.saturating_duration_since(now);
            (duty_cycle.rested_at, now) = (Some(end), now + rest);
            rest.as_millis()
        };
        efforts.iter().map(rest_after).collect()
    }

    #[test]
    fn a_burst_is_free_and_a_stream_gets_a_tenth_of_the_time() {
        assert_eq!(rests(&[20; 8]), [0, 0, 0, 0, 0, 100, 180, 180]);
    }

    #[test]
    fn a_stream_of_quick_passes_slows_to_fifty_a_second() {
        assert_eq!(rests(&[0; 53])[48..], [0, 0, 20, 20, 20]);
    }

    #[test]
    fn a_slow_pass_rests_only_for_as_long_as_it_took() {
        assert_eq!(rests(&[130, 2000, 3]), [250, 2000, 27]);
    }
}
