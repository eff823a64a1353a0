//! A key that has to be written again and again is frozen. Either its policy undoes its own
//! answer, or another writer fights over it.

use std::collections::BTreeMap;

use nodeward_model::UnixTime;

use super::Key;

/// Writes are counted over this long, and a frozen key is written at most once in this long.
const PERIOD_SECONDS: i64 = 300;

/// Most nodes get this many writes or fewer, so their keys need no count of their own.
const UNCOUNTED_WRITES: u32 = 2;
/// A key is frozen once this many writes of it have been counted in one period.
const MAX_WRITES: u32 = 8;

/// A frozen key is released if it needs no write for this long after it may have one.
const STABLE_SECONDS: i64 = 60;

/// Counts the recent writes to one node, and freezes the keys that are written too often.
#[derive(Debug, Default)]
pub(super) struct FlapDetector {
    /// When the present period began.
    since: UnixTime,
    writes: u32,
    counts: BTreeMap<Key, u32>,
    /// The frozen keys, each with the time at which it may next be written.
    frozen: BTreeMap<Key, UnixTime>,
}

impl FlapDetector {
    /// Counts a write of these keys that has succeeded.
    pub fn record<'a>(&mut self, keys: impl Iterator<Item = &'a Key>, now: UnixTime) {
        if now >= self.since + PERIOD_SECONDS {
            *self =
                Self { since: now, frozen: std::mem::take(&mut self.frozen), ..Self::default() };
        }
        self.writes += 1;
        for key in keys {
            let mut is_frozen = self.frozen.contains_key(key);
            if self.writes > UNCOUNTED_WRITES {
                let count = self.counts.entry(key.clone()).or_default();
                *count += 1;
                is_frozen |= *count >= MAX_WRITES;
            }
            if is_frozen {
                self.frozen.insert(key.clone(), now + PERIOD_SECONDS);
            }
        }
    }

    /// Releases the keys that have stopped flapping. Returns when a key may next be written or
    /// released.
    pub fn expire(&mut self, now: UnixTime) -> Option<UnixTime> {
        self.frozen.retain(|_, until| now < *until + STABLE_SECONDS);
        self.frozen
            .values()
            .map(|&until| if now < until { until } else { until + STABLE_SECONDS })
            .min()
    }

    pub fn forbids(&self, key: &Key, now: UnixTime) -> bool {
        self.frozen.get(key).is_some_and(|until| now < *until)
    }

    pub fn frozen(&self) -> impl Iterator<Item = &Key> {
        self.frozen.keys()
    }
}
