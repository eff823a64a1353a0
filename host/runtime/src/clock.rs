//! Reads the wall clock for reconcilers and commands. Planners take the time as an argument
//! instead.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodeward_model::UnixTime;

pub fn now() -> UnixTime {
    jiff::Timestamp::now().as_second()
}

/// Converts seconds since the Unix epoch to a Kubernetes timestamp.
pub fn time(at: UnixTime) -> Time {
    Time(jiff::Timestamp::from_second(at).unwrap_or_default())
}

/// Sleeps until the given time, but for at most an hour. If no time is given, this never returns.
pub async fn alarm(at: Option<UnixTime>) {
    let Some(at) = at else { return std::future::pending().await };
    let millis = at.saturating_mul(1000) - jiff::Timestamp::now().as_millisecond();
    tokio::time::sleep(Duration::from_millis(millis.clamp(0, 3_600_000) as u64)).await;
}
