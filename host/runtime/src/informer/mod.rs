//! Caches that follow the API server, and that cannot be read while they are incomplete.

pub(crate) mod identity;
mod list;
mod run;
mod versions;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_api::InputVersion;
use tokio::sync::watch::{Receiver, Sender};

pub use list::list_all;
pub use versions::list_version;

use crate::{Client, Collection};

/// By `name`, or by `namespace/name`.
type Objects<T> = BTreeMap<Box<str>, Arc<T>>;

/// A handle on one informer, which runs for as long as any handle lives.
#[derive(Debug)]
pub struct Cache<T> {
    state: Receiver<State<T>>,
    /// Counts the requests for a fresh list.
    relists: Sender<u64>,
    resource: Arc<str>,
    address: Arc<str>,
    /// The digest of the last snapshot that this handle took.
    digest: Option<u64>,
}

#[derive(Debug)]
struct State<T> {
    objects: Arc<Objects<T>>,
    /// Of the objects' versions, if the collection is versioned.
    digest: Option<u64>,
    /// The number of relists that had been requested when the list began; none while listing.
    listed_after: Option<u64>,
    error: Option<String>,
}

/// Every object of a kind, at one moment. Only a complete list makes one.
#[derive(Debug)]
pub struct Snapshot<T>(Arc<Objects<T>>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("waiting for a complete list of {resource}{}", .error.as_ref().map(|e| format!(": {e}")).unwrap_or_default())]
pub struct NotSynced {
    resource: Arc<str>,
    error: Option<String>,
}

impl NotSynced {
    /// Whether a request has failed, and not merely yet to end.
    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }
}

impl<T: PartialEq + Send + Sync + 'static> Cache<T> {
    /// Starts an informer. `decode` cuts an object's JSON down to the fields in use, and readers
    /// wake only when those change. It cannot fail: an object that will not decode must come out as
    /// unknown, because leaving it out would make it look deleted.
    pub fn start(
        client: &Client,
        collection: Collection,
        decode: impl FnMut(&str) -> T + Send + 'static,
    ) -> Self {
        let state = Sender::new(State {
            objects: Arc::default(),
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
    pub fn snapshot(&mut self) -> Result<Snapshot<T>, NotSynced> {
        let state = self.state.borrow_and_update();
        if state.listed_after == Some(*self.relists.borrow()) {
            self.digest = state.digest;
            Ok(Snapshot(state.objects.clone()))
        } else {
            Err(NotSynced { resource: self.resource.clone(), error: state.error.clone() })
        }
    }

    /// The version of the last snapshot that this handle took. None if it has taken none, or if the
    /// collection is not [versioned](Collection::versioned).
    pub fn version(&self) -> Option<InputVersion> {
        self.digest.map(|digest| versions::input_version(&self.address, digest))
    }

    /// Waits until [`Self::snapshot`] may say something new.
    pub async fn changed(&mut self) {
        if self.state.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// From now on, snapshots come only from a list that began after this call.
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

impl<T> Snapshot<T> {
    /// By namespace and name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<T>> {
        self.0.values()
    }
}
