//! When the API server answers 429, no request for that kind is sent until it has had its rest.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::client::Call;
use crate::{ApiError, lock};

/// For a 429 that names no time.
const SHORTEST_REST: Duration = Duration::from_millis(500);

/// By kind, so that a limit on Events holds up no Lease.
#[derive(Clone, Default)]
pub(crate) struct Throttle(Arc<Mutex<HashMap<String, Instant>>>);

impl Throttle {
    pub fn heed(&self, call: Call<'_>, error: &ApiError) {
        // To an eviction, 429 is a disruption budget's answer about one pod.
        if error.code() == Some(429) && call.verb != "evict" {
            let end = Instant::now() + error.asked_delay().max(SHORTEST_REST);
            let mut rests = lock(&self.0);
            let rest = rests.entry(call.collection.plural.clone()).or_insert(end);
            *rest = end.max(*rest);
        }
    }

    pub async fn wait(&self, call: Call<'_>) {
        let rest = || lock(&self.0).get(&call.collection.plural).copied();
        while let Some(end) = rest().filter(|end| *end > Instant::now()) {
            sleep_until(end).await;
        }
    }
}
