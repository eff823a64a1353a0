//! When the API server answers 429, no request of that sort is sent until it has had its rest.
//!
//! Such a request fails at once, and does not wait here: by the end of the rest it may no longer be wanted.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use crate::call::Call;
use crate::error::Cause;
use crate::{ApiError, lock};

/// For a 429 that names no time.
const SHORTEST_REST: Duration = Duration::from_millis(500);

/// A verb and a kind, so that a limit on patches holds up no list, and one on Events no Lease.
type Sort = (&'static str, String);

#[derive(Clone, Default)]
pub(crate) struct Throttle(Arc<Mutex<HashMap<Sort, Instant>>>);

impl Throttle {
    pub fn heed(&self, call: Call<'_>, error: &ApiError) {
        // To an eviction, 429 is a disruption budget's answer about one pod.
        if error.code() == Some(429) && call.verb != "evict" {
            let end = Instant::now() + error.asked_delay().max(SHORTEST_REST);
            let mut rests = lock(&self.0);
            let rest = rests.entry(sort_of(call)).or_insert(end);
            *rest = end.max(*rest);
        }
    }

    pub fn admit(&self, call: Call<'_>) -> Result<(), ApiError> {
        let end = lock(&self.0).get(&sort_of(call)).copied();
        match end.and_then(|end| end.checked_duration_since(Instant::now())) {
            Some(left) => Err(call.error(Cause::Resting(left))),
            None => Ok(()),
        }
    }
}

fn sort_of(call: Call<'_>) -> Sort {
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
            throttle.heed(busy, &busy.error(cause));
        }

        let refusal = throttle.admit(call("patch", &nodes)).unwrap_err();
        assert!(refusal.was_held_back() && refusal.asked_delay() > Duration::ZERO);
        for other in [call("get", &nodes), call("patch", &pods), call("evict", &pods)] {
            throttle.admit(other).unwrap();
        }
    }
}
