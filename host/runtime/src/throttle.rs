//! Pauses requests after a 429 from the API server. Only requests with the same verb and resource
//! are paused.
//!
//! A paused request fails at once instead of waiting, because it may no longer be wanted when the
//! pause ends.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use crate::call::Call;
use crate::error::Cause;
use crate::{ApiError, lock};

/// The shortest pause, which also applies when a 429 has no Retry-After header.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);

/// A verb and a resource. Each pair is paused separately, so that a limit on patches delays no
/// list, and a limit on Events delays no Lease renewal.
type VerbAndResource = (&'static str, String);

/// The time until which each pair of verb and resource is paused.
#[derive(Clone, Default)]
pub(crate) struct Throttle(Arc<Mutex<HashMap<VerbAndResource, Instant>>>);

impl Throttle {
    /// Starts or extends a pause if the error is a 429.
    pub fn record_429(&self, call: Call<'_>, error: &ApiError) {
        // For an eviction, a 429 normally means that a PodDisruptionBudget protects that one pod.
        if error.code() == Some(429) && call.verb != "evict" {
            let end = Instant::now() + error.asked_delay().max(SHORTEST_PAUSE);
            let mut pauses = lock(&self.0);
            let paused_until = pauses.entry(key_of(call)).or_insert(end);
            *paused_until = end.max(*paused_until);
        }
    }

    /// Returns an error if requests with this verb and resource are paused.
    pub fn admit(&self, call: Call<'_>) -> Result<(), ApiError> {
        let end = lock(&self.0).get(&key_of(call)).copied();
        match end.and_then(|end| end.checked_duration_since(Instant::now())) {
            Some(left) => Err(call.error(Cause::Throttled(left))),
            None => Ok(()),
        }
    }
}

fn key_of(call: Call<'_>) -> VerbAndResource {
    (call.verb, call.collection.plural.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Collection;

    #[test]
    fn a_429_turns_away_requests_of_its_sort_and_no_others() {
        let [nodes, pods] = ["nodes", "pods"].map(|kind| Collection::named("v1", kind, None));
        let call = |verb, collection| Call { verb, collection, name: "" };
        let (throttle, minute) = (Throttle::default(), Duration::from_secs(60));
        for busy in [call("patch", &nodes), call("evict", &pods)] {
            let cause = Cause::Refused {
                is_access: false,
                code: 429,
                message: "".into(),
                retry_after: Some(minute),
            };
            throttle.record_429(busy, &busy.error(cause));
        }

        let refusal = throttle.admit(call("patch", &nodes)).unwrap_err();
        assert!(refusal.was_throttled() && refusal.asked_delay() > Duration::ZERO);
        for other in [call("get", &nodes), call("patch", &pods), call("evict", &pods)] {
            throttle.admit(other).unwrap();
        }
    }
}
