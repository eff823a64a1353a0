//! MaintenancePauses and the results of `pauseWhen`, and which pools they pause.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_api::{MaintenancePause, PauseSource, PauseStatus};
use nodeward_model::UnixTime;
use nodeward_model::list::List;
use nodeward_model::text::{Text, printable};
use nodeward_runtime::clock::time;
use nodeward_runtime::source::{Object, OneShot, Source, SourceError};
use nodeward_runtime::{Collection, Notice, ObjectRef};
use serde_json::Value;

use super::objects::PoolObject;
use super::planner::{Pause, Pool};
use crate::object_status::RawObject;

/// The last result of each query of `pauseWhen`, which is None if the query found nothing.
pub type QueryResults = Arc<BTreeMap<Text, Option<Pause>>>;

/// A MaintenancePause.
#[derive(Debug, PartialEq)]
pub struct PauseObject {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    /// With none, it pauses every pool.
    pub pools: Vec<String>,
    pub holder: Option<String>,
    pub pause: Pause,
    pub spec: Value,
    pub created: UnixTime,
    /// Whether it has been deleted, and only a finalizer keeps it.
    is_deleting: bool,
}

/// All that pauses pools, apart from their own spec and annotation.
#[derive(Clone, Debug)]
pub struct Pauses {
    pub objects: List<PauseObject>,
    results: QueryResults,
    now: UnixTime,
}

impl Object for PauseObject {
    type Kind = MaintenancePause;

    /// Each field is read by itself, so that a pause with a field that we do not know still pauses.
    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        |json| {
            let RawObject { metadata, spec, .. } = RawObject::read(json);
            let text = |field: &str| spec[field].as_str().filter(|text| !text.is_empty());
            let shown = |field| text(field).map(|text| printable(text, 300).into());
            let until = text("until").and_then(|text| text.parse::<jiff::Timestamp>().ok());
            let (name, until) = (metadata.name.as_str().into(), until.map(|time| time.as_second()));
            Self {
                pause: Pause::Object {
                    name,
                    holder: shown("holder"),
                    reason: shown("reason"),
                    until,
                },
                pools: serde_json::from_value(spec["pools"].clone()).unwrap_or_default(),
                holder: text("holder").map(Into::into),
                is_deleting: metadata.deletion_timestamp.is_some(),
                spec,
                created: metadata.creation_timestamp.map_or(0, |it| it.as_second()),
                name: metadata.name,
                uid: metadata.uid,
                resource_version: metadata.resource_version,
            }
        }
    }

    fn all() -> Collection {
        Collection::of::<MaintenancePause>().versioned()
    }
}

impl PauseObject {
    pub fn is_in_force(&self, now: UnixTime) -> bool {
        !self.is_deleting && self.pause.until().is_none_or(|until| now < until)
    }

    pub fn covers(&self, pool: &str) -> bool {
        self.pools.is_empty() || self.pools.iter().any(|name| name == pool)
    }
}

impl Pauses {
    pub async fn read<S: Source>(source: &S, results: QueryResults) -> Result<Self, S::Error> {
        Ok(Self { objects: source.list(PauseObject::all()).await?, results, now: source.now() })
    }

    pub(super) fn in_force(&self) -> impl Iterator<Item = &Arc<PauseObject>> {
        self.objects.iter().filter(|object| object.is_in_force(self.now))
    }

    /// Returns the pools with these pauses added. A query that has no result yet pauses its pool.
    pub fn apply_to(&self, pools: &List<PoolObject>) -> Vec<Arc<Pool>> {
        let result = |query: &Text| match self.results.get(query) {
            Some(result) => result.clone(),
            None => Some(Pause::Query {
                query: query.clone(),
                finding: "the drain job has yet to ask Prometheus".into(),
            }),
        };
        let each = pools.iter().map(|object| {
            let mut pool = object.pool.clone();
            let objects =
                self.in_force().filter(|it| it.covers(&pool.name)).map(|it| it.pause.clone());
            let more = Vec::from_iter(objects.chain(pool.pause_when.iter().filter_map(result)));
            if !more.is_empty() {
                Arc::make_mut(&mut pool).pauses.extend(more);
            }
            pool
        });
        each.collect()
    }

    /// Returns the times at which pauses end by themselves.
    pub fn deadlines(&self) -> impl Iterator<Item = UnixTime> {
        self.in_force().filter_map(|object| object.pause.until())
    }

    /// Returns a notice for each pause that names a pool which does not exist, since whoever made it
    /// believes that something has stopped.
    pub fn unknown_pools(&self, pools: &List<PoolObject>) -> impl Iterator<Item = Notice> {
        self.in_force().filter_map(|object| {
            let name =
                object.pools.iter().find(|name| pools.iter().all(|it| it.stored.name != **name))?;
            Some(Notice {
                object: ObjectRef::new::<MaintenancePause>(None, &object.name, &object.uid),
                reason: "PoolNotFound".into(),
                message: format!(
                    "there is no MaintenancePool {:?}, so that name pauses nothing",
                    printable(name, 300)
                ),
            })
        })
    }
}

/// Returns the results that the controller shows in the pools' statuses, since a command asks no
/// Prometheus. A query that no status mentions counts as having found nothing.
pub async fn reported_results(source: &OneShot) -> Result<QueryResults, SourceError> {
    let live: List<PoolObject> = source.cluster_alone().list(PoolObject::all()).await?;
    let all: List<PoolObject> = source.whole().list(PoolObject::all()).await?;
    let queries = all.iter().flat_map(|it| &it.pool.pause_when);
    let mut results = BTreeMap::from_iter(queries.map(|query| (query.clone(), None)));
    for status in live.iter().chain(all.iter()).flat_map(|it| &it.stored.status.pauses) {
        let [query, text]: [Text; 2] =
            [&status.name, &status.reason].map(|it| it.as_deref().unwrap_or_default().into());
        match status.source {
            PauseSource::Query => {
                results.insert(query.clone(), Some(Pause::Query { query, finding: text }))
            }
            PauseSource::QueryFailed => {
                results.insert(query.clone(), Some(Pause::QueryFailed { query, error: text }))
            }
            _ => None,
        };
    }
    Ok(results.into())
}

/// Returns a pool's pauses as statuses show them.
pub fn pause_statuses(pool: &Pool) -> impl Iterator<Item = PauseStatus> {
    pool.pauses.iter().map(|pause| {
        let (source, name, holder, reason) = match pause {
            Pause::Object { name, holder, reason, .. } => {
                (PauseSource::MaintenancePause, Some(name), holder.as_ref(), reason.as_ref())
            }
            Pause::Annotation(reason) => (PauseSource::Annotation, None, None, reason.as_ref()),
            Pause::Spec => (PauseSource::Spec, None, None, None),
            Pause::Query { query, finding } => {
                (PauseSource::Query, Some(query), None, Some(finding))
            }
            Pause::QueryFailed { query, error } => {
                (PauseSource::QueryFailed, Some(query), None, Some(error))
            }
        };
        let [name, holder, reason] = [name, holder, reason].map(|it| it.map(ToString::to_string));
        PauseStatus {
            pool: pool.name.to_string(),
            source,
            name,
            holder,
            reason,
            until: pause.until().map(time),
        }
    })
}
