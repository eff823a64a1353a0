//! The task behind each cache, which lists a collection and then watches it.
//!
//! kube's `watcher` is not used: its lists have no deadline, it skips events that will not decode,
//! and it retries an expired version for ever.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{Instant, sleep};

use super::identity::Identity;
use super::list::Pager;
use super::versions::Versions;
use super::watch::{Change, Watch};
use super::{Objects, State};
use crate::cache_metrics::CacheGauges;
use crate::{Backoff, Client, Collection, HealthCheck};

/// How often to ask whether a missing kind has been installed.
const DISCOVERY_PERIOD: Duration = Duration::from_secs(2);

/// A cache whose watch has ended this many times with no progress is too stale to decide from.
const MAX_FRUITLESS_WATCHES: u32 = 4;

/// A watch that ends sooner than this without delivering an event counts as having made no
/// progress.
const HEALTHY_WATCH: Duration = Duration::from_secs(1);

/// A function that reduces an object's JSON to the value that is cached.
type Decode<T> = Box<dyn FnMut(&str) -> T + Send>;

/// The task that lists and watches one collection, and publishes the objects to its caches.
pub(super) struct Informer<T> {
    client: Client,
    collection: Collection,
    decode: Decode<T>,
    state: Sender<State<T>>,
    /// The version of each object, if the collection is versioned.
    versions: Option<Versions>,
    listing: HealthCheck,
    watching: HealthCheck,
    /// The backoff after a watch that made no progress, which also delays any list that follows.
    backoff: Backoff,
    gauges: CacheGauges,
}

impl<T: PartialEq> Informer<T> {
    pub fn new(
        client: Client,
        collection: Collection,
        decode: Decode<T>,
        state: Sender<State<T>>,
    ) -> Self {
        let listing = client.health.check(format!("listing {collection}"));
        listing.show(Some(format!("waiting for the first list of {collection}")));
        let watching = client.health.check(format!("watching {collection}"));
        let gauges = client.metrics.caches.add(collection.to_string());
        Self {
            versions: collection.is_versioned.then(Versions::default),
            client,
            collection,
            decode,
            state,
            listing,
            watching,
            backoff: Backoff::default(),
            gauges,
        }
    }

    /// Lists and watches until the last cache handle is dropped. A request to relist starts over.
    pub async fn run(mut self, mut relists: Receiver<u64>) {
        loop {
            let requested = *relists.borrow_and_update();
            tokio::select! {
                () = self.list_and_watch(requested) => {}
                asked = relists.changed() => if asked.is_err() {
                    return;
                },
            }
        }
    }

    /// Lists the collection and then watches it. Returns when a new list is needed.
    async fn list_and_watch(&mut self, requested: u64) {
        self.withdraw();
        let (objects, version) = self.list().await;

        self.listing.succeeded();
        self.gauges.set(Some(objects.len()));
        self.state.send_replace(State {
            objects: Objects::new(objects),
            digest: self.versions.as_ref().map(Versions::digest),
            listed_after: Some(requested),
            error: None,
        });
        match version {
            Some(version) => self.watch(version).await,
            None => self.wait_for_kind().await,
        }
    }

    /// Marks the cache as not synced, so that it gives no snapshot until the next list is complete.
    fn withdraw(&self) {
        self.gauges.set(None);
        self.state.send_modify(|state| state.listed_after = None);
    }

    /// Lists the collection, retrying until that succeeds. Returns the objects and the list's
    /// resourceVersion, which is None if the kind is not installed.
    async fn list(&mut self) -> (BTreeMap<Box<str>, Arc<T>>, Option<String>) {
        let mut objects = BTreeMap::new();
        let mut pager = Pager::new(&self.client, &self.collection);
        loop {
            if pager.is_at_start() {
                objects.clear();
                self.versions.iter_mut().for_each(Versions::clear);
            }
            let page = pager.next(|call, json| {
                let key = Identity::read(call, json)?.key();
                let object = (self.decode)(json);
                if let Some(versions) = &mut self.versions {
                    versions.set(&key, Some(json));
                }
                // Unchanged objects are shared with the old cache, so that a relist does not double
                // the memory.
                let same =
                    self.state.borrow().objects.get(&key).filter(|old| ***old == object).cloned();
                objects.insert(key, same.unwrap_or_else(|| Arc::new(object)));
                Ok(())
            });
            match page.await {
                Ok(None) => {}
                Ok(version) => return (objects, version),
                Err(error) => {
                    let Err(error) = pager.ignore_if_not_installed(error).await else {
                        self.versions.iter_mut().for_each(Versions::clear);
                        return (BTreeMap::new(), None);
                    };
                    self.state.send_modify(|state| state.error = Some(error.to_string()));
                    self.listing.wait_after(&error).await;
                }
            }
        }
    }

    /// Watches from this resourceVersion, and reopens each watch that ends. Returns when the
    /// version has expired, the kind is gone, or too many watches in a row have made no progress.
    async fn watch(&mut self, mut version: String) {
        loop {
            let (began, from) = (Instant::now(), version.clone());
            let ended = match Watch::open(&self.client, &self.collection, &from).await {
                Ok(watch) => {
                    self.watching.succeeded();
                    let ended = watch
                        .follow(|identity, change| {
                            apply(
                                &self.state,
                                identity.key(),
                                change,
                                &mut self.decode,
                                self.versions.as_mut(),
                            );
                            self.gauges.set(Some(self.state.borrow().objects.list().len()));
                            version = identity.resource_version;
                        })
                        .await;
                    if version != from || began.elapsed() > HEALTHY_WATCH {
                        self.backoff = Backoff::default();
                    }
                    ended
                }
                Err(error) => Err(error),
            };

            let mut delay = self.backoff.delay();
            let mut is_lost = self.backoff.attempts() >= MAX_FRUITLESS_WATCHES;
            match ended {
                Ok(()) => {}
                Err(error) if matches!(error.code(), Some(404 | 410)) => {
                    tracing::info!("listing again: {error}");
                    is_lost = true;
                }
                Err(error) => {
                    delay = self.watching.failed(&error).max(delay).max(error.asked_delay())
                }
            }
            if is_lost {
                self.withdraw();
                return sleep(delay).await;
            }
            sleep(delay).await;
        }
    }

    /// Polls discovery until the kind is installed.
    async fn wait_for_kind(&mut self) {
        tracing::info!("{} is not installed; carrying on without it until it is", self.collection);
        self.watching.succeeded();
        loop {
            sleep(DISCOVERY_PERIOD).await;
            match self.client.serves(&self.collection).await {
                Ok(true) => return,
                Ok(false) => self.listing.succeeded(),
                Err(error) => self.listing.wait_after(&error).await,
            }
        }
    }
}

/// Applies one watch event to the cache. Readers wake only if the decoded object or the digest
/// changed.
fn apply<T: PartialEq>(
    state: &Sender<State<T>>,
    key: Box<str>,
    change: Change<'_>,
    decode: &mut Decode<T>,
    versions: Option<&mut Versions>,
) {
    let json = match change {
        Change::Applied(json) => Some(json),
        Change::Deleted => None,
        Change::Bookmark => return,
    };
    let object = json.map(decode);
    let digest = versions.map(|versions| {
        versions.set(&key, json);
        versions.digest()
    });
    state.send_if_modified(|state| {
        let is_new_version = std::mem::replace(&mut state.digest, digest) != digest;
        if state.objects.get(&key).map(|old| &**old) == object.as_ref() {
            return is_new_version;
        }
        state.objects.set(key, object);
        true
    });
}
