//! The task behind each cache, which lists a collection and then watches it.
//!
//! kube's `watcher` is not used: its lists have no deadline, it skips events that will not decode,
//! and it retries an expired version for ever.

use std::time::Duration;

use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{Instant, sleep};

use super::State;
use super::identity::Identity;
use super::list::Pager;
use super::store::{Decode, Store};
use super::watch::{Change, Watch};
use crate::{Backoff, Client, Collection, HealthCheck};

/// How often to ask whether a missing kind has been installed.
const DISCOVERY_PERIOD: Duration = Duration::from_secs(2);

/// A cache whose watch has ended this many times with no progress is too stale to decide from.
const MAX_FRUITLESS_WATCHES: u32 = 4;

/// A watch that ends sooner than this without delivering an event counts as having made no
/// progress.
const HEALTHY_WATCH: Duration = Duration::from_secs(1);

/// The task that lists and watches one collection, and publishes the objects to its caches.
pub(super) struct Informer<T> {
    client: Client,
    collection: Collection,
    store: Store<T>,
    /// The watch that keeps the store up to date. It outlasts a request to relist.
    watch: Option<Watch>,
    listing: HealthCheck,
    watching: HealthCheck,
    /// The backoff after a watch that made no progress, which also delays any list that follows.
    backoff: Backoff,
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
            store: Store::new(decode, state, collection.is_versioned, gauges),
            watch: None,
            client,
            collection,
            listing,
            watching,
            backoff: Backoff::default(),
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
        self.store.withdraw();
        self.list().await;
        self.listing.succeeded();
        self.store.publish(requested);
        match self.watch {
            Some(_) => self.keep_watching().await,
            None => self.wait_for_kind().await,
        }
    }

    /// Lists the collection, retrying until that succeeds. It leaves no watch if the kind is not
    /// installed.
    ///
    /// The first page gives the list's version. If the earlier watch reaches that version before
    /// the last page arrives, the store has all that the list would give, so the list is given up.
    async fn list(&mut self) {
        let Self { client, collection, store, watch, .. } = self;
        let (mut pager, mut listing) = (Pager::new(client, collection), store.begin_list());
        let version = loop {
            let listed = pager.version().map(str::to_owned);
            if listed.is_none() {
                listing = store.begin_list();
            }
            let reply = tokio::select! {
                biased;
                true = catch_up(watch, listed, collection, store) => return,
                reply = pager.receive() => reply,
            };
            let page = pager.decode(reply, |call, json| {
                store.add(&mut listing, Identity::read(call, json)?.key(), json);
                Ok(())
            });
            match page {
                Ok(None) => {}
                Ok(version) => break version,
                Err(error) => {
                    // The watch has not been read meanwhile, so it may have broken unnoticed.
                    *watch = None;
                    let Err(error) = pager.ignore_if_not_installed(error).await else {
                        listing = store.begin_list();
                        break None;
                    };
                    store.show_error(&error);
                    self.listing.wait_after(&error).await;
                }
            }
        };
        store.replace(listing);
        *watch = version.map(Watch::after_list);
    }

    /// Follows the watch, and sends a new request whenever one ends. Returns when the version has
    /// expired, the kind is gone, or too many requests in a row have made no progress.
    async fn keep_watching(&mut self) {
        while let Some(watch) = &mut self.watch {
            let (began, from) = (Instant::now(), watch.version().to_owned());
            let mut ended = watch.open(&self.client, &self.collection).await;
            if ended.is_ok() {
                self.watching.succeeded();
                let apply = |key, change: Change<'_>| self.store.apply(key, change);
                ended = watch.follow(&self.collection, apply).await;
                if watch.version() != from || began.elapsed() > HEALTHY_WATCH {
                    self.backoff = Backoff::default();
                }
            }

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
                self.store.withdraw();
                self.watch = None;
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

/// Applies the events of an earlier watch to the store, and returns whether the watch has reached
/// the version of a list. A watch that cannot reach it is dropped.
async fn catch_up<T: PartialEq>(
    watch: &mut Option<Watch>,
    listed: Option<String>,
    collection: &Collection,
    store: &mut Store<T>,
) -> bool {
    let (Some(earlier), Some(listed)) = (watch.as_mut(), listed) else { return false };
    let apply = |key, change: Change<'_>| store.apply(key, change);
    let has_caught_up = earlier.catch_up(&listed, collection, apply).await;
    if !has_caught_up {
        *watch = None;
    }
    has_caught_up
}
