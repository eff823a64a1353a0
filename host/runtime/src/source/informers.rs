//! The controller's source, which watches each collection that a job reads.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::future::{LocalBoxFuture, select_all};
use nodeward_api::InputVersion;
use nodeward_model::UnixTime;
use nodeward_model::list::List;

use super::{Object, Source};
use crate::{Cache, Client, Collection, NotSynced, clock, lock};

/// A collection may be decoded in more than one way, so the type is part of a cache's key.
type Key = (TypeId, Collection);

/// Informers that several jobs share. They run for as long as the pool lives, on standbys too.
#[derive(Clone)]
pub struct InformerPool {
    client: Client,
    caches: Arc<Mutex<HashMap<Key, Box<dyn Any + Send>>>>,
}

/// One job's view of a pool. It remembers what the job has read, and wakes the job when that changes.
pub struct Informers {
    pool: InformerPool,
    read: RefCell<HashMap<Key, Box<dyn AnyCache>>>,
}

impl InformerPool {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), caches: Arc::default() }
    }

    /// Returns the cache of a collection, and starts its informer if it is the first call for it.
    pub fn cache<T: Object>(&self, collection: Collection) -> Cache<T> {
        let mut caches = lock(&self.caches);
        let cache = caches
            .entry((TypeId::of::<T>(), collection.clone()))
            .or_insert_with(|| Box::new(Cache::start(&self.client, collection, T::decoder())));
        cache.downcast_ref::<Cache<T>>().expect("the key has the type").clone()
    }

    pub fn informers(&self) -> Informers {
        Informers { pool: self.clone(), read: RefCell::default() }
    }
}

impl Informers {
    /// Waits until a collection that has been read may have changed.
    pub async fn changed(&mut self) {
        let caches = self.read.get_mut();
        if caches.is_empty() {
            return std::future::pending().await;
        }
        select_all(caches.values_mut().map(|cache| cache.changed())).await;
    }

    /// Lists again each collection that has been read, so that later reads have every earlier write.
    /// A new leader needs that, since a standby's watch may have failed silently.
    pub fn relist(&self) {
        self.relist_except(&[]);
    }

    /// Relists all collections but these, which another job relists.
    pub fn relist_except(&self, others: &[Collection]) {
        let read = self.read.borrow();
        let ours = read.iter().filter(|((_, collection), _)| !others.contains(collection));
        ours.for_each(|(_, cache)| cache.relist());
    }

    /// The version at which each [versioned](Collection::versioned) collection was last read.
    pub fn versions(&self) -> Vec<InputVersion> {
        self.read.borrow().values().filter_map(|cache| cache.version()).collect()
    }
}

impl Source for Informers {
    type Error = NotSynced;

    async fn list<T: Object>(&self, collection: Collection) -> Result<List<T>, NotSynced> {
        let mut read = self.read.borrow_mut();
        let cache: &mut dyn Any = read
            .entry((TypeId::of::<T>(), collection))
            .or_insert_with_key(|(_, collection)| {
                Box::new(self.pool.cache::<T>(collection.clone()))
            })
            .as_mut();
        cache.downcast_mut::<Cache<T>>().expect("the key has the type").snapshot()
    }

    fn now(&self) -> UnixTime {
        clock::now()
    }
}

/// What can be done with a cache without knowing the type of its objects.
trait AnyCache: Any {
    fn changed(&mut self) -> LocalBoxFuture<'_, ()>;
    fn relist(&self);
    fn version(&self) -> Option<InputVersion>;
}

impl<T: 'static> AnyCache for Cache<T> {
    fn changed(&mut self) -> LocalBoxFuture<'_, ()> {
        Box::pin(Cache::changed(self))
    }

    fn relist(&self) {
        Cache::relist(self);
    }

    fn version(&self) -> Option<InputVersion> {
        Cache::version(self)
    }
}
