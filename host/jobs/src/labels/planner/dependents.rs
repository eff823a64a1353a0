//! What depends on a key. DaemonSets are watched, since they react at once. Everything else is
//! looked for only when a wide change is planned, so that nothing more is watched at rest.

use std::collections::{BTreeMap, BTreeSet};

use nodeward_model::UnixTime;
use nodeward_model::text::Text;

use super::Key;

/// For how long a search that found nothing lets changes through.
const FRESH_SECONDS: i64 = 120;

/// For each key that was looked for, what depends on it, such as `Deployment default/web`.
pub type Dependents = BTreeMap<Key, BTreeSet<Text>>;

/// The results of the searches so far.
#[derive(Debug, Default)]
pub(super) struct SearchResults(BTreeMap<Key, Search>);

/// The result of the last search for one key.
#[derive(Debug)]
struct Search {
    dependents: BTreeSet<Text>,
    /// When the result becomes too old to show that the key is unused. It is None once it has.
    fresh_until: Option<UnixTime>,
}

impl SearchResults {
    pub fn add(&mut self, found: Dependents, now: UnixTime) {
        let fresh_until = Some(now + FRESH_SECONDS);
        self.0.extend(
            found.into_iter().map(|(key, dependents)| (key, Search { dependents, fresh_until })),
        );
    }

    /// After this, the searches that were fresh until `time` no longer show that a key is unused.
    pub fn expire(&mut self, time: UnixTime) {
        for search in self.0.values_mut() {
            search.fresh_until.take_if(|until| *until <= time);
        }
    }

    /// Drops the expired results, except those that describe a hold.
    pub fn forget_old_unless(&mut self, is_held: impl Fn(&Key) -> bool) {
        self.0.retain(|key, search| search.fresh_until.is_some() || is_held(key));
    }

    pub fn has(&self, key: &Key) -> bool {
        self.0.contains_key(key)
    }

    pub fn dependents(&self, key: &Key) -> impl Iterator<Item = &Text> {
        self.0.get(key).into_iter().flat_map(|search| &search.dependents)
    }

    /// Returns what a recent search found, or None if there has been none.
    pub fn fresh(&self, key: &Key) -> Option<&BTreeSet<Text>> {
        self.0.get(key).filter(|it| it.fresh_until.is_some()).map(|it| &it.dependents)
    }
}
