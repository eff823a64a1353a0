//! The wall clock. Planners never read it; they are given the time.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodeward_model::UnixTime;

pub fn now() -> UnixTime {
    jiff::Timestamp::now().as_second()
}

pub fn time(at: UnixTime) -> Time {
    Time(jiff::Timestamp::from_second(at).unwrap_or_default())
}

/// Ends at that second of the clock, or never.
pub async fn alarm(at: Option<UnixTime>) {
    let Some(at) = at else { return std::future::pending().await };
    let millis = at.saturating_mul(1000) - jiff::Timestamp::now().as_millisecond();
    tokio::time::sleep(Duration::from_millis(millis.clamp(0, 3_600_000) as u64)).await;
}
