//! Writes to the statuses of objects other than HostStatus, and to what else is the writer's.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;
use tokio::sync::watch;

use super::BySource;
use crate::{Client, Collection};

/// A JSON patch that tests what it was made from. A loop asks for it until its cache shows the
/// result, and it is sent once. There may be one for each object and part.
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

/// So that two controllers with no election do not fight, each remembers this many that it has sent.
const MAX_REMEMBERED: usize = 10_000;

pub(super) async fn write_all(
    mut wanted: watch::Receiver<BySource<Vec<Amendment>>>,
    client: &Client,
    is_alone: bool,
) {
    let mut trouble = client.health.trouble("writing statuses");
    let mut sent: HashMap<Target, Amendment> = HashMap::new();
    let mut queue = VecDeque::new();
    wanted.mark_changed();
    loop {
        // What is wanted now replaces the queue, so an urgent one never waits behind a backlog.
        if wanted.has_changed().unwrap_or(false) {
            let (wanted, mut earlier) = (wanted.borrow_and_update(), std::mem::take(&mut sent));
            queue.clear();
            for next in wanted.values().flatten() {
                let is_same = |old: &Amendment| {
                    old.steps == next.steps && (old.seen == next.seen || !is_alone)
                };
                match earlier.remove_entry(&next.target()).filter(|(_, old)| is_same(old)) {
                    Some(entry) => sent.extend([entry]),
                    None => queue.push_back(next.clone()),
                }
            }
            sent.extend(earlier.into_iter().take(if is_alone { 0 } else { MAX_REMEMBERED }));
        }
        let Some(next) = queue.pop_front() else {
            trouble.succeeded();
            let _ = wanted.changed().await;
            wanted.mark_changed();
            continue;
        };
        match client.json_patch(&next.collection, &next.name, next.part, &next.steps).await {
            Ok(()) => {}
            // The object has moved on, and the loop will hear of that.
            Err(error) if matches!(error.code(), Some(404 | 409 | 422)) => {
                tracing::info!("{error}")
            }
            Err(error) => {
                queue.push_back(next);
                trouble.wait_after(&error).await;
                continue;
            }
        }
        sent.insert(next.target(), next);
    }
}

type Target = (Collection, String, Option<&'static str>);

impl Amendment {
    fn target(&self) -> Target {
        (self.collection.clone(), self.name.clone(), self.part)
    }
}
