//! What all hooks' policies share: the watches on their ConfigMaps and on what they read, and
//! whether this replica leads.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use futures::future::select_all;
use nodeward_model::list::List;
use nodeward_model::reads::Reads;
use nodeward_runtime::objects::Read;
use nodeward_runtime::{Cache, Client, Collection, NotSynced};
use tokio::sync::watch;

use crate::{
    LastGood, Loader, PolicyMetrics, PolicyObject, ReadSpec, StatusAggregator, config_maps,
    node_feature_groups,
};

/// The caches of policies' ConfigMaps, last good records and reads, which all hooks share so that
/// nothing is watched twice.
#[derive(Clone)]
pub struct PolicyStore {
    pub(crate) client: Client,
    pub(crate) namespace: String,
    pub(crate) loader: Loader,
    pub(crate) aggregator: StatusAggregator,
    pub(crate) metrics: PolicyMetrics,
    objects: Cache<PolicyObject>,
    records: Cache<LastGood>,
    /// The caches of what policies read. The references are weak, so that a watch ends with its
    /// last reader.
    reads: Arc<Mutex<HashMap<Collection, Weak<Cache<Read>>>>>,
    /// Keeps NodeFeatureGroups watched once a job has asked for them.
    groups: Option<Arc<Cache<Read>>>,
    pub(crate) leader: watch::Sender<Option<Leader>>,
    /// The last term in which each hook's reconciler has run, which [`Self::lead`] waits on.
    pub(crate) terms_seen: watch::Sender<BTreeMap<&'static str, Option<u64>>>,
}

/// One term of this replica as leader, with the client for its writes.
#[derive(Clone)]
pub(crate) struct Leader {
    pub client: Client,
    /// A random number that tells this term from any other.
    pub term: u64,
}

/// Marks this replica as the leader, which tries and stores policies, until it is dropped.
pub struct Leadership(watch::Sender<Option<Leader>>);

/// The policies' ConfigMaps, and the records of their last good versions.
pub(crate) type StoredObjects = (List<PolicyObject>, List<LastGood>);

/// The caches that one version of a policy reads, by the names that it knows them by.
pub(crate) struct ReadCaches {
    caches: Vec<(String, Cache<Read>)>,
    _shared: Vec<Arc<Cache<Read>>>,
}

impl PolicyStore {
    /// Starts the watches on the policies' ConfigMaps and on their last good records.
    pub fn start(
        client: &Client,
        namespace: &str,
        loader: Loader,
        aggregator: StatusAggregator,
        metrics: PolicyMetrics,
    ) -> Self {
        Self {
            client: client.clone(),
            namespace: namespace.into(),
            loader,
            aggregator,
            metrics,
            objects: Cache::start(client, config_maps(namespace), PolicyObject::decode),
            records: Cache::start(client, LastGood::collection(namespace), LastGood::decode),
            reads: Arc::default(),
            groups: None,
            leader: watch::Sender::new(None),
            terms_seen: watch::Sender::default(),
        }
    }

    /// Begins a term as leader. A standby's watch may have failed silently, so everything is listed
    /// again. Compiled modules are kept. Once this returns, no policy set comes from the old lists.
    pub async fn lead(&self, client: &Client) -> Leadership {
        self.objects.relist();
        self.records.relist();
        for cache in self.reads.lock().unwrap_or_else(PoisonError::into_inner).values() {
            cache.upgrade().inspect(|cache| cache.relist());
        }
        let (term, leadership) = (fastrand::u64(..), Leadership(self.leader.clone()));
        self.leader.send_replace(Some(Leader { client: client.clone(), term }));
        let mut reconcilers = self.terms_seen.subscribe();
        _ = reconcilers.wait_for(|all| all.values().all(|seen| *seen == Some(term))).await;
        leadership
    }

    /// Returns the cached ConfigMaps and records, once both have been listed.
    pub(crate) fn stored(&mut self) -> Result<StoredObjects, NotSynced> {
        let (objects, records) = (self.objects.snapshot(), self.records.snapshot());
        Ok((objects?, records?))
    }

    pub(crate) async fn changed(&mut self) {
        tokio::select! {
            () = self.objects.changed() => {}
            () = self.records.changed() => {}
        }
    }

    /// Returns the cache of NodeFeatureGroups, which are watched from now on.
    pub fn groups(&mut self) -> Cache<Read> {
        Cache::clone(
            self.groups.insert(self.cache(node_feature_groups(&self.loader.nfd_namespace))),
        )
    }

    /// Returns the shared cache of a collection, and starts its watch if there is none.
    fn cache(&self, collection: Collection) -> Arc<Cache<Read>> {
        let mut reads = self.reads.lock().unwrap_or_else(PoisonError::into_inner);
        reads.retain(|_, cache| cache.strong_count() > 0);
        reads.get(&collection).and_then(Weak::upgrade).unwrap_or_else(|| {
            // What one ConfigMap asks to read must not make the whole controller unready.
            let nfd_reads = ReadSpec::of_nfd(&self.loader.nfd_namespace);
            let is_nfd_read = nfd_reads.iter().any(|spec| spec.collection() == collection);
            let client =
                if is_nfd_read { self.client.clone() } else { self.client.without_readiness() };
            // Only rules and groups are versioned. Other kinds may change all the time, so `status
            // --wait` would never end.
            let watched = match nfd_reads.iter().any(|spec| spec.kind() == collection.to_string()) {
                true => collection.clone().versioned(),
                false => collection.clone(),
            };
            let cache = Arc::new(Cache::start(&client, watched, Read::decode));
            reads.insert(collection, Arc::downgrade(&cache));
            cache
        })
    }

    pub(crate) fn read_caches(&self, specs: &[ReadSpec]) -> ReadCaches {
        let shared: Vec<_> = specs.iter().map(|spec| self.cache(spec.collection())).collect();
        let caches =
            specs.iter().zip(&shared).map(|(spec, cache)| (spec.name.clone(), Cache::clone(cache)));
        ReadCaches { caches: caches.collect(), _shared: shared }
    }
}

impl Drop for Leadership {
    fn drop(&mut self) {
        self.0.send_replace(None);
    }
}

impl ReadCaches {
    /// Returns the objects of every entry, once all have been listed.
    pub fn snapshot(&mut self) -> Result<Reads, NotSynced> {
        // All are looked at before any error is returned, so that `changed` waits for the next change.
        let all: Vec<_> =
            self.caches.iter_mut().map(|(name, cache)| (name.clone(), cache.snapshot())).collect();
        let objects = all.into_iter().map(|(name, snapshot)| {
            Ok((name, snapshot?.iter().map(|read| read.object.clone()).collect()))
        });
        objects.collect()
    }

    /// Returns the address and the version of each list of rules or groups in the last snapshot.
    pub fn versions(&self) -> Vec<(String, String)> {
        let versions = self.caches.iter().filter_map(|(_, cache)| cache.version());
        versions.map(|it| (it.input, it.version)).collect()
    }

    pub async fn changed(&mut self) {
        if self.caches.is_empty() {
            return std::future::pending().await;
        }
        select_all(self.caches.iter_mut().map(|(_, cache)| Box::pin(cache.changed()))).await;
    }
}
