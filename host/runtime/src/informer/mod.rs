//! Informers, which keep caches up to date by listing and watching. A cache cannot be read while
//! its list is incomplete.

pub(crate) mod identity;
mod list;
mod objects;
mod run;
mod store;
mod versions;
mod watch;

use std::sync::Arc;

use nodeward_api::InputVersion;
use nodeward_model::list::List;
use tokio::sync::watch::{Receiver, Sender};

pub use list::list_all;
use objects::Objects;
pub use versions::list_version;

use crate::{Client, Collection};

/// A handle for reading one informer's cache. The informer runs until its last handle is dropped.
#[derive(Debug)]
pub struct Cache<T> {
    state: Receiver<State<T>>,
    /// Counts the calls to [`Self::relist`]. Raising the count makes the informer list again.
    relists: Sender<u64>,
    /// The resource's name, for error messages.
    resource: Arc<str>,
    /// The [`Collection::address`], which names this input in HostStatus.
    address: Arc<str>,
    /// The digest of the last snapshot that this handle took.
    digest: Option<u64>,
}

/// The contents of a cache, which the informer publishes to every handle.
#[derive(Debug)]
struct State<T> {
    objects: Objects<T>,
    /// A digest of the objects' versions, if the collection is versioned.
    digest: Option<u64>,
    /// How many relists had been requested when the current list began, or None while the informer
    /// is listing.
    listed_after: Option<u64>,
    /// The last error of the list that is in progress.
    error: Option<String>,
}

/// The error from reading a cache whose informer has not finished listing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("waiting for a complete list of {resource}{}", .error.as_ref().map(|e| format!(": {e}")).unwrap_or_default())]
pub struct NotSynced {
    resource: Arc<str>,
    error: Option<String>,
}

impl NotSynced {
    /// Returns whether a list request has failed, as opposed to the list still being in progress.
    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }
}

impl<T: PartialEq + Send + Sync + 'static> Cache<T> {
    /// Starts an informer. `decode` reduces an object's JSON to the fields in use, and readers wake
    /// only when those fields change. `decode` cannot fail: it must return a value marked as
    /// unreadable for a bad object, because an object that was left out would look deleted.
    pub fn start(
        client: &Client,
        collection: Collection,
        decode: impl FnMut(&str) -> T + Send + 'static,
    ) -> Self {
        let state = Sender::new(State {
            objects: Objects::new(Default::default()),
            digest: None,
            listed_after: None,
            error: None,
        });
        let relists = Sender::new(0);
        let cache = Self {
            state: state.subscribe(),
            relists,
            resource: collection.to_string().into(),
            address: collection.address().into(),
            digest: None,
        };
        let informer = run::Informer::new(client.clone(), collection, Box::new(decode), state);
        tokio::spawn(informer.run(cache.relists.subscribe()));
        cache
    }
}

impl<T> Cache<T> {
    /// Returns the cached objects in the order of their `namespace/name` keys, or an error if the
    /// informer has not finished listing.
    pub fn snapshot(&mut self) -> Result<List<T>, NotSynced> {
        let state = self.state.borrow_and_update();
        if state.listed_after == Some(*self.relists.borrow()) {
            self.digest = state.digest;
            Ok(state.objects.list().clone())
        } else {
            Err(NotSynced { resource: self.resource.clone(), error: state.error.clone() })
        }
    }

    /// Returns the version of the last snapshot that this handle took. Returns None if the handle
    /// has taken none, or if the collection is not [versioned](Collection::versioned).
    pub fn version(&self) -> Option<InputVersion> {
        self.digest.map(|digest| versions::input_version(&self.address, digest))
    }

    /// Waits until [`Self::snapshot`] may return something new.
    pub async fn changed(&mut self) {
        if self.state.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Makes the informer list again. [`Self::snapshot`] fails until the cache has all that a list
    /// begun after this call would give.
    pub fn relist(&self) {
        self.relists.send_modify(|requested| *requested += 1);
    }
}

impl<T> Clone for Cache<T> {
    fn clone(&self) -> Self {
        Self {
            state: self.state.clone(),
            relists: self.relists.clone(),
            resource: self.resource.clone(),
            address: self.address.clone(),
            digest: self.digest,
        }
    }
}
