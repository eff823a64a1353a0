//! Sends the JSON patches that reconcilers queue, mostly for the statuses of objects other than
//! HostStatus.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::{BySource, Failures};
use crate::{ApiError, Backoff, Client, Collection};

/// The maximum number of accepted patches that are remembered, in order to notice when something
/// undoes one.
const MAX_REMEMBERED: usize = 10_000;

/// How long an accepted patch is remembered. Without leader election there is no time limit, so
/// that two controllers do not keep overwriting each other.
const REMEMBER_FOR: Duration = Duration::from_secs(60);

/// A failure is reported only after this many attempts, which take about five seconds, because a
/// patch that was made from a stale cache also fails.
const QUIET_ATTEMPTS: u32 = 7;

/// How long to wait for the reconciler's cache to show an accepted patch before sending it again.
const CONFIRMATION: Duration = Duration::from_secs(15);

/// The pause after each refused patch, so that thousands of refusals do not flood the API server.
const PACE: Duration = Duration::from_millis(20);

/// A JSON patch whose `test` steps check the state that it was made from. A reconciler asks for the
/// patch until its cache shows the result, and until then the patch is retried with a backoff.
/// There may be one patch for each object and subresource.
#[derive(Clone, Debug, PartialEq)]
pub struct Amendment {
    pub collection: Collection,
    pub name: String,
    /// The subresource to patch, such as `status`, or None for the object itself.
    pub part: Option<&'static str>,
    /// The operations of the JSON patch (RFC 6902).
    pub steps: Value,
    /// The resourceVersion that the patch was made from. With leader election, a patch that is
    /// still wanted after this version has changed is sent again.
    pub seen: String,
}

/// The collection, name and subresource that a patch is sent to.
type Target = (Collection, String, Option<&'static str>);

/// An amendment that is wanted, and how its attempts have gone.
struct Entry {
    amendment: Amendment,
    backoff: Backoff,
    /// The time at which the current backoff ends.
    not_before: Instant,
    /// The time of the last attempt, if the API server accepted that attempt.
    accepted_at: Option<Instant>,
    /// Why the last attempt was not accepted.
    error: Option<ApiError>,
}

/// The amendments that are wanted, with the most urgent first.
struct Queue {
    entries: Vec<Entry>,
    /// The amendments that were accepted and are no longer wanted. An amendment that is wanted
    /// again resumes its backoff.
    remembered: HashMap<Target, Entry>,
    /// Whether leader election ensures that no other controller writes the same objects.
    holds_lease: bool,
}

/// Sends the wanted amendments one at a time, and never returns.
pub(super) async fn write_all(
    mut wanted: watch::Receiver<BySource<Vec<Amendment>>>,
    client: &Client,
    failures: &Failures,
    holds_lease: bool,
) {
    let mut check = client.health.check("writing statuses");
    let mut queue = Queue { entries: Vec::new(), remembered: HashMap::new(), holds_lease };
    wanted.mark_changed();
    loop {
        // The latest list replaces the queue, so an urgent amendment never waits behind outdated
        // ones.
        if wanted.has_changed().unwrap_or(false) {
            queue.replace(wanted.borrow_and_update().values().flatten());
        }
        failures.set("statuses", queue.entries.iter().filter_map(Entry::failure));
        if queue.entries.iter().all(|entry| entry.error.is_none()) {
            check.succeeded();
        }
        let Some(entry) = queue.next_due() else {
            let due = queue.entries.iter().filter_map(|entry| entry.due(holds_lease)).min();
            tokio::select! {
                Ok(()) = wanted.changed() => wanted.mark_changed(),
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            }
            continue;
        };

        let Amendment { collection, name, part, steps, .. } = &entry.amendment;
        let result = client.json_patch(collection, name, *part, steps).await;
        entry.not_before = Instant::now() + entry.backoff.delay();
        entry.accepted_at = result.is_ok().then(Instant::now);
        entry.error = result.clone().err();
        match result {
            Ok(()) => check.succeeded(),
            Err(error) if error.is_about_object() => {
                check.succeeded();
                tracing::info!("{error}");
                sleep(PACE).await;
            }
            Err(error) => check.wait_after(&error).await,
        }
    }
}

impl Queue {
    /// Replaces the queue, and keeps the history of each target that was queued or remembered.
    fn replace<'a>(&mut self, wanted: impl Iterator<Item = &'a Amendment>) {
        let mut earlier = std::mem::take(&mut self.remembered);
        earlier.extend(self.entries.drain(..).map(|entry| (entry.amendment.target(), entry)));
        for next in wanted {
            self.entries.push(match earlier.remove(&next.target()) {
                Some(entry) => entry.updated(next, self.holds_lease),
                None => Entry::new(next),
            });
        }
        let mut room = 0..MAX_REMEMBERED;
        earlier.retain(|_, entry| {
            let is_recent = |at: Instant| at.elapsed() < REMEMBER_FOR || !self.holds_lease;
            entry.accepted_at.is_some_and(is_recent) && room.next().is_some()
        });
        self.remembered = earlier;
    }

    /// Returns the due entry with the fewest attempts, so that failing patches cannot starve new
    /// ones.
    fn next_due(&mut self) -> Option<&mut Entry> {
        let (now, holds_lease) = (Instant::now(), self.holds_lease);
        let is_due = |entry: &&mut Entry| entry.due(holds_lease).is_some_and(|due| due <= now);
        self.entries.iter_mut().filter(is_due).min_by_key(|entry| entry.backoff.attempts())
    }
}

impl Entry {
    fn new(amendment: &Amendment) -> Self {
        Self {
            amendment: amendment.clone(),
            backoff: Backoff::default(),
            not_before: Instant::now(),
            accepted_at: None,
            error: None,
        }
    }

    /// Returns the entry for a newer amendment to the same target. The backoff carries over while
    /// the object refuses writes, or while something keeps undoing the same change.
    fn updated(mut self, next: &Amendment, holds_lease: bool) -> Self {
        let old = &self.amendment;
        if old.steps == next.steps && (old.seen == next.seen || !holds_lease) {
            return self;
        }
        if (self.error.is_none() || self.was_outdated(next)) && !old.changes().eq(next.changes()) {
            return Self::new(next);
        }
        self.amendment = next.clone();
        self.accepted_at = None;
        self
    }

    /// Whether the last attempt may have failed only because the object had changed. Admission can
    /// answer with the same codes, so a failure that is already reported is never excused.
    fn was_outdated(&self, next: &Amendment) -> bool {
        matches!(self.error.as_ref().and_then(ApiError::code), Some(409 | 422))
            && self.amendment.seen != next.seen
            && self.failure().is_none()
    }

    /// Returns when the patch should next be sent. Without leader election an accepted patch is not
    /// repeated, because another controller may have overwritten it.
    fn due(&self, holds_lease: bool) -> Option<Instant> {
        match self.accepted_at {
            None => Some(self.not_before),
            Some(accepted_at) => holds_lease.then(|| accepted_at + CONFIRMATION),
        }
    }

    /// Returns the message to report, once the patch has been sent too often without a lasting
    /// effect.
    fn failure(&self) -> Option<String> {
        if self.backoff.attempts() < QUIET_ATTEMPTS {
            return None;
        }
        let Amendment { collection, name, .. } = &self.amendment;
        Some(self.error.as_ref().map(ToString::to_string).unwrap_or_else(|| {
            format!("writes to {collection} {name} do not last; look for a mutating webhook")
        }))
    }
}

impl Amendment {
    fn target(&self) -> Target {
        (self.collection.clone(), self.name.clone(), self.part)
    }

    /// Returns the patch's steps, without the test of the resourceVersion.
    fn changes(&self) -> impl Iterator<Item = &Value> {
        let steps = self.steps.as_array().into_iter().flatten();
        steps.filter(|step| step["path"] != "/metadata/resourceVersion")
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;
    use serde_json::json;

    use super::*;
    use crate::error::Status;

    #[test]
    fn patches_that_edits_have_outdated_are_not_reported_but_refused_ones_are() {
        // The object is edited after every attempt, from the given attempt on.
        for (why, code, first_edit, is_new_change, is_reported) in [
            ("each edit fails a test step", 422, 1, true, false),
            ("each edit causes a conflict", 409, 1, true, false),
            ("a webhook denies every patch", 400, 1, true, true),
            ("the edit comes after the report", 422, QUIET_ATTEMPTS, true, true),
            ("the same change never gets through", 422, 1, false, true),
        ] {
            let amendment = |n: u32| Amendment {
                collection: Collection::of::<Node>(),
                name: "a".into(),
                part: None,
                steps: json!([{"op": "add", "path": "/a", "value": is_new_change.then_some(n)}]),
                seen: if n >= first_edit { n.to_string() } else { String::new() },
            };
            let mut entry = Entry::new(&amendment(0));
            for n in 1..=QUIET_ATTEMPTS {
                let cause = Status::from_reply(code, b"no").into_cause("", None);
                entry.error = Some(ApiError { action: String::new(), cause });
                entry.backoff.delay();
                entry = entry.updated(&amendment(n), true);
            }
            assert_eq!(entry.failure().is_some(), is_reported, "{why}");
        }
    }
}
