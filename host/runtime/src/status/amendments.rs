//! Writes to the statuses of objects other than HostStatus, and to what else is the writer's.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::{BySource, Failures};
use crate::{Backoff, Client, Collection};

/// This many are remembered after they have landed, to notice that something undoes them.
const MAX_REMEMBERED: usize = 10_000;

/// For how long. With no election there is no limit, so that two controllers do not fight.
const MEMORY: Duration = Duration::from_secs(60);

/// A patch made from a cache that lags fails too, so only this many attempts, which take about
/// five seconds, count as a failure.
const QUIET_ATTEMPTS: u32 = 7;

/// How long to wait for the loop's cache to show a patch that succeeded.
const CONFIRMATION: Duration = Duration::from_secs(15);

/// After each refusal, so that thousands of them do not flood the API server.
const PACE: Duration = Duration::from_millis(20);

/// A JSON patch that tests what it was made from. A loop asks for it until its cache shows the
/// result, and until then it is retried with a backoff. There may be one for each object and part.
#[derive(Clone, Debug, PartialEq)]
pub struct Amendment {
    pub collection: Collection,
    pub name: String,
    /// Such as `status`.
    pub part: Option<&'static str>,
    pub steps: Value,
    /// The version that it was made from. If that moves on and it is still wanted, it is sent again.
    pub seen: String,
}

type Target = (Collection, String, Option<&'static str>);

/// An amendment that is wanted, and how its attempts have gone.
struct Entry {
    amendment: Amendment,
    backoff: Backoff,
    /// The end of the backoff.
    not_before: Instant,
    /// When it was accepted, if the last attempt was.
    accepted_at: Option<Instant>,
    /// Why the last attempt was not accepted.
    error: Option<String>,
}

/// Every amendment that is wanted, the most urgent first.
struct Queue {
    entries: Vec<Entry>,
    /// Those that were accepted and are no longer wanted.
    remembered: HashMap<Target, Entry>,
    is_alone: bool,
}

pub(super) async fn write_all(
    mut wanted: watch::Receiver<BySource<Vec<Amendment>>>,
    client: &Client,
    failures: &Failures,
    is_alone: bool,
) {
    let mut check = client.health.check("writing statuses");
    let mut queue = Queue { entries: Vec::new(), remembered: HashMap::new(), is_alone };
    wanted.mark_changed();
    loop {
        // What is wanted now replaces the queue, so an urgent one never waits behind a backlog.
        if wanted.has_changed().unwrap_or(false) {
            queue.replace(wanted.borrow_and_update().values().flatten());
        }
        failures.set("statuses", queue.entries.iter().filter_map(Entry::failure));
        if queue.entries.iter().all(|entry| entry.error.is_none()) {
            check.succeeded();
        }
        let Some(entry) = queue.next_due() else {
            let due = queue.entries.iter().filter_map(|entry| entry.due(is_alone)).min();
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
        entry.error = result.as_ref().err().map(ToString::to_string);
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
    fn replace<'a>(&mut self, wanted: impl Iterator<Item = &'a Amendment>) {
        let mut earlier = std::mem::take(&mut self.remembered);
        earlier.extend(self.entries.drain(..).map(|entry| (entry.amendment.target(), entry)));
        for next in wanted {
            self.entries.push(match earlier.remove(&next.target()) {
                Some(entry) => entry.updated(next, self.is_alone),
                None => Entry::new(next),
            });
        }
        let mut room = 0..MAX_REMEMBERED;
        earlier.retain(|_, entry| {
            let is_recent = |at: Instant| at.elapsed() < MEMORY || !self.is_alone;
            entry.accepted_at.is_some_and(is_recent) && room.next().is_some()
        });
        self.remembered = earlier;
    }

    /// First attempts go before retries, so that those that keep failing starve no other.
    fn next_due(&mut self) -> Option<&mut Entry> {
        let (now, is_alone) = (Instant::now(), self.is_alone);
        let is_due = |entry: &&mut Entry| entry.due(is_alone).is_some_and(|due| due <= now);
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

    /// The backoff carries over while the object refuses writes, or while something keeps undoing
    /// the same change.
    fn updated(mut self, next: &Amendment, is_alone: bool) -> Self {
        let old = &self.amendment;
        if old.steps == next.steps && (old.seen == next.seen || !is_alone) {
            return self;
        }
        if self.error.is_none() && !old.changes().eq(next.changes()) {
            return Self::new(next);
        }
        self.amendment = next.clone();
        self.accepted_at = None;
        self
    }

    /// None if it is not to be sent again, since another controller may have overwritten it.
    fn due(&self, is_alone: bool) -> Option<Instant> {
        match self.accepted_at {
            None => Some(self.not_before),
            Some(accepted_at) => is_alone.then(|| accepted_at + CONFIRMATION),
        }
    }

    fn failure(&self) -> Option<String> {
        if self.backoff.attempts() < QUIET_ATTEMPTS {
            return None;
        }
        let Amendment { collection, name, .. } = &self.amendment;
        Some(self.error.clone().unwrap_or_else(|| {
            format!("writes to {collection} {name} do not last; look for a mutating webhook")
        }))
    }
}

impl Amendment {
    fn target(&self) -> Target {
        (self.collection.clone(), self.name.clone(), self.part)
    }

    /// The steps, without the one that ties them to a resourceVersion.
    fn changes(&self) -> impl Iterator<Item = &Value> {
        let steps = self.steps.as_array().into_iter().flatten();
        steps.filter(|step| step["path"] != "/metadata/resourceVersion")
    }
}
