//! The writing side of a cache. It decodes objects, and publishes them to the cache's handles.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch::Sender;

use super::versions::Versions;
use super::watch::Change;
use super::{Objects, State};
use crate::ApiError;
use crate::cache_metrics::CacheGauges;

/// A function that reduces an object's JSON to the value that is cached.
pub(super) type Decode<T> = Box<dyn FnMut(&str) -> T + Send>;

pub(super) struct Store<T> {
    decode: Decode<T>,
    state: Sender<State<T>>,
    /// The version of each object, if the collection is versioned.
    versions: Option<Versions>,
    gauges: CacheGauges,
}

/// The objects of a list that is in progress.
pub(super) struct Listing<T> {
    objects: BTreeMap<Box<str>, Arc<T>>,
    versions: Option<Versions>,
}

impl<T: PartialEq> Store<T> {
    pub fn new(
        decode: Decode<T>,
        state: Sender<State<T>>,
        is_versioned: bool,
        gauges: CacheGauges,
    ) -> Self {
        Self { decode, state, versions: is_versioned.then(Versions::default), gauges }
    }

    /// Marks the cache as not synced, so that it gives no snapshot until it is published again.
    pub fn withdraw(&self) {
        self.gauges.set(None);
        self.state.send_modify(|state| state.listed_after = None);
    }

    /// Marks the cache as synced, for the handles that have requested this many relists.
    pub fn publish(&self, requested: u64) {
        self.state.send_modify(|state| {
            self.gauges.set(Some(state.objects.list().len()));
            state.digest = self.versions.as_ref().map(Versions::digest);
            (state.listed_after, state.error) = (Some(requested), None);
        });
    }

    pub fn show_error(&self, error: &ApiError) {
        self.state.send_modify(|state| state.error = Some(error.to_string()));
    }

    pub fn begin_list(&self) -> Listing<T> {
        let versions = self.versions.as_ref().map(|_| Versions::default());
        Listing { objects: BTreeMap::new(), versions }
    }

    /// Adds an object to a list. An unchanged object is shared with the cache, so that a relist
    /// does not double the memory.
    pub fn add(&mut self, listing: &mut Listing<T>, key: Box<str>, json: &str) {
        let object = (self.decode)(json);
        if let Some(versions) = &mut listing.versions {
            versions.set(&key, Some(json));
        }
        let same = self.state.borrow().objects.get(&key).filter(|old| ***old == object).cloned();
        listing.objects.insert(key, same.unwrap_or_else(|| Arc::new(object)));
    }

    /// Replaces the cache's objects with those of a complete list.
    pub fn replace(&mut self, Listing { objects, versions }: Listing<T>) {
        self.versions = versions;
        self.state.send_modify(|state| state.objects = Objects::new(objects));
    }

    /// Applies one watch event. Readers wake only if the decoded object or the digest has changed.
    pub fn apply(&mut self, key: Box<str>, change: Change<'_>) {
        let json = match change {
            Change::Applied(json) => Some(json),
            Change::Deleted => None,
        };
        let object = json.map(&mut self.decode);
        let digest = self.versions.as_mut().map(|versions| {
            versions.set(&key, json);
            versions.digest()
        });
        self.state.send_if_modified(|state| {
            let is_new_version = std::mem::replace(&mut state.digest, digest) != digest;
            if state.objects.get(&key).map(|old| &**old) == object.as_ref() {
                return is_new_version;
            }
            state.objects.set(key, object);
            self.gauges.set(state.listed_after.map(|_| state.objects.list().len()));
            true
        });
    }
}
