//! The commands' source: one list of a cluster, files, or files laid over a cluster.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use kube::Resource;
use nodeward_api::{HostState, HostStatus, SINGLETON};
use nodeward_model::UnixTime;
use nodeward_model::brake::Approvals;
use nodeward_model::list::List;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Object, Source};
use crate::call::Call;
use crate::informer::identity::Identity;
use crate::{ApiError, Client, Collection, UnreadableLedger, list_all};

/// One object from a file, as the API server would have sent it.
pub struct Document {
    pub kind: String,
    /// For a kind that the host reads, this is the version that it reads, whatever the file says.
    pub api_version: String,
    /// Whether the host reads this kind. A policy may read others.
    pub is_known: bool,
    pub namespace: String,
    pub name: String,
    pub json: String,
    /// Prints the file and the line. Finding the line is slow, so it is left until an error needs it.
    pub place: Box<dyn fmt::Display>,
}

/// Why a command cannot have its objects.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Ledger(#[from] UnreadableLedger),
    #[error("{document}: {cause}")]
    Document { document: String, cause: String },
}

/// Reads each collection once, so that all jobs of a command see the same objects.
pub struct OneShot {
    /// None if the files stand for a whole cluster.
    pub client: Option<Client>,
    pub documents: Vec<Document>,
    /// The status of HostStatus, which has the controller's settings. It is empty if there is none.
    pub status: HostState,
    pub approvals: Approvals,
    pub now: UnixTime,
    /// Each value is a [`Keyed`] of the type in its key.
    listed: RefCell<HashMap<(TypeId, Collection), Rc<dyn Any>>>,
    /// The kinds in the files that a policy or a job has read, even if the host has no schema for them.
    pub kinds_read: RefCell<BTreeSet<String>>,
    /// While a recording is made, every object that is read is added here.
    recording: RefCell<Option<Vec<Value>>>,
}

/// A [`OneShot`], or only its cluster or its files.
#[derive(Clone, Copy)]
pub struct Layer<'a> {
    source: &'a OneShot,
    has_cluster: bool,
    has_files: bool,
}

/// Objects by `namespace/name`, which is also the order of an informer's cache.
type Keyed<T> = BTreeMap<Box<str>, Arc<T>>;

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{}: {} {}", self.place, self.kind, self.name).trim_end())
    }
}

impl Document {
    pub fn error(&self, cause: impl ToString) -> SourceError {
        SourceError::Document { document: self.to_string(), cause: cause.to_string() }
    }

    /// Returns the document's key in a collection, and its JSON with the namespace that it would
    /// have there.
    fn applied_to(&self, collection: &Collection) -> (Box<str>, String) {
        let namespace = match (&collection.namespace, &collection.default_namespace) {
            (Some(only), _) => only,
            (None, Some(default)) if self.namespace.is_empty() => default,
            (None, _) => &self.namespace,
        };
        let key = format!("{namespace}/{}", self.name).trim_start_matches('/').into();
        if *namespace == self.namespace {
            return (key, self.json.clone());
        }
        let mut object: Value = serde_json::from_str(&self.json).unwrap_or_default();
        object["metadata"]["namespace"] = namespace.as_str().into();
        (key, object.to_string())
    }
}

impl SourceError {
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Api(error) if error.code() == Some(403))
    }
}

impl OneShot {
    pub async fn open(
        client: Option<Client>,
        documents: Vec<Document>,
        now: UnixTime,
    ) -> Result<Self, SourceError> {
        let (status, approvals, listed, kinds_read, recording) = Default::default();
        let mut source =
            Self { client, documents, status, approvals, now, listed, kinds_read, recording };
        if let Some(HostStatus { spec, status, .. }) = source.get(SINGLETON).await? {
            (source.approvals, source.status) = (spec.approvals, status.unwrap_or_default());
        }
        Ok(source)
    }

    /// The files laid over the cluster.
    pub fn whole(&self) -> Layer<'_> {
        Layer { source: self, has_cluster: true, has_files: true }
    }

    pub fn cluster_alone(&self) -> Layer<'_> {
        Layer { has_files: false, ..self.whole() }
    }

    pub fn files_alone(&self) -> Layer<'_> {
        Layer { has_cluster: false, ..self.whole() }
    }

    /// The documents of a kind that the host reads.
    pub fn of_kind<K: Resource<DynamicType = ()>>(&self) -> impl Iterator<Item = &Document> {
        let is_of_kind =
            |it: &&Document| it.kind == K::kind(&()) && it.api_version == K::api_version(&());
        self.documents.iter().filter(|it| it.is_known).filter(is_of_kind)
    }

    /// Returns one cluster-scoped object, such as a ledger. One in the files comes first.
    pub async fn get<K>(&self, name: &str) -> Result<Option<K>, SourceError>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + serde::Serialize,
    {
        let found = match (self.of_kind::<K>().find(|it| it.name == name), &self.client) {
            (Some(it), _) => serde_json::from_str(&it.json).map_err(|error| it.error(error))?,
            (None, Some(client)) => client.get(&Collection::of::<K>(), name).await?,
            (None, None) => None,
        };
        if let (Some(recording), Some(object)) = (&mut *self.recording.borrow_mut(), &found) {
            recording.push(serde_json::json!(object));
        }
        Ok(found)
    }

    /// Runs `read`, and also returns every object that it read. The cluster is listed afresh for
    /// that. If an object is there twice, the later one is from a file.
    pub async fn record<T>(&self, read: impl Future<Output = T>) -> (T, Vec<Value>) {
        self.listed.take();
        self.recording.replace(Some(Vec::new()));
        (read.await, self.recording.take().unwrap_or_default())
    }

    fn decode<T: Object>(&self, decoder: &mut impl FnMut(&str) -> T, json: &str) -> T {
        if let Some(recording) = &mut *self.recording.borrow_mut() {
            let mut object: Value = serde_json::from_str(json).unwrap_or_default();
            // In a list, objects of the built-in kinds do not say what they are.
            object["apiVersion"] = T::Kind::api_version(&()).into();
            object["kind"] = T::Kind::kind(&()).into();
            recording.push(object);
        }
        decoder(json)
    }

    /// Lists the cluster, unless that has been done. Commands work where nodeward is not installed,
    /// so a kind that is not served is empty.
    async fn live<T: Object>(&self, collection: &Collection) -> Result<Keyed<T>, ApiError> {
        let Some(client) = &self.client else { return Ok(Keyed::new()) };
        let key = (TypeId::of::<T>(), collection.clone());
        if let Some(objects) = self.listed.borrow().get(&key).and_then(|it| it.downcast_ref()) {
            return Ok(Keyed::clone(objects));
        }
        let (call, mut decoder) = (Call { verb: "list", collection, name: "" }, T::decoder());
        let decode = |json: &str| {
            Ok((Identity::read(call, json)?.key(), Arc::new(self.decode(&mut decoder, json))))
        };
        let objects = list_all(client, &collection.clone().optional(), decode).await?;
        let objects = objects.into_iter().collect::<Result<Keyed<T>, ApiError>>()?;
        self.listed.borrow_mut().insert(key, Rc::new(objects.clone()));
        Ok(objects)
    }
}

impl Source for Layer<'_> {
    type Error = SourceError;

    async fn list<T: Object>(&self, collection: Collection) -> Result<List<T>, SourceError> {
        let Self { source, has_cluster, has_files } = *self;
        let mut objects = if has_cluster { source.live(&collection).await? } else { Keyed::new() };
        let mut decoder = T::decoder();
        for document in source.of_kind::<T::Kind>().filter(|_| has_files) {
            let (key, json) = document.applied_to(&collection);
            let mut object: T = source.decode(&mut decoder, &json);
            if let Some(cause) = object.refusal() {
                return Err(document.error(cause));
            }
            if let Some(live) = objects.get(&key) {
                object = object.applied_over(live);
            }
            objects.insert(key, object.into());
        }
        Ok(objects.into_values().collect())
    }

    fn now(&self) -> UnixTime {
        self.source.now
    }
}
