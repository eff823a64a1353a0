//! The watches behind policies: their ConfigMaps, and the objects that they read. One of each
//! serves every policy.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures::future::select_all;
use nodeward_api::{NodeFeatureGroup, NodeFeatureRule};
use nodeward_cluster::{Cache, Client, Collection, NotSynced};
use nodeward_core::labels::NFD;
use nodeward_core::reads::Reads;
use nodeward_sandbox::Sandbox;

use super::{Board, PolicyObject, Version, config_maps};
use crate::objects::Read;

/// What every keeper needs.
#[derive(Clone)]
pub struct Library {
    client: Client,
    namespace: String,
    nfd_namespace: String,
    pub(super) sandbox: Sandbox,
    pub(super) board: Board,
    config_maps: Arc<OnceLock<Cache<PolicyObject>>>,
    reads: Arc<Mutex<HashMap<Collection, Cache<Read>>>>,
}

/// The caches that one version of a policy reads, by the names that it knows them by.
pub(super) struct Reading(Vec<(&'static str, Cache<Read>)>);

/// The names under which the built-in `nfd` is given its rules and groups.
pub const RULES: &str = "rules";
pub const GROUPS: &str = "groups";

pub fn node_feature_rules() -> Collection {
    Collection::of::<NodeFeatureRule>().optional()
}

pub fn node_feature_groups(nfd_namespace: &str) -> Collection {
    Collection::in_namespace::<NodeFeatureGroup>(nfd_namespace).optional()
}

impl Library {
    pub fn new(
        client: &Client,
        sandbox: Sandbox,
        board: Board,
        namespace: &str,
        nfd_namespace: &str,
    ) -> Self {
        Self {
            client: client.clone(),
            namespace: namespace.into(),
            nfd_namespace: nfd_namespace.into(),
            sandbox,
            board,
            config_maps: Arc::default(),
            reads: Arc::default(),
        }
    }

    pub(super) fn config_maps(&self) -> Cache<PolicyObject> {
        let start =
            || Cache::start(&self.client, config_maps(&self.namespace), PolicyObject::decode);
        self.config_maps.get_or_init(start).clone()
    }

    pub fn groups(&self) -> Cache<Read> {
        self.cache(node_feature_groups(&self.nfd_namespace))
    }

    fn cache(&self, collection: Collection) -> Cache<Read> {
        let mut reads = self.reads.lock().unwrap_or_else(PoisonError::into_inner);
        let start =
            |collection: &Collection| Cache::start(&self.client, collection.clone(), Read::decode);
        reads.entry(collection).or_insert_with_key(start).clone()
    }

    pub(super) fn reading(&self, version: &Version) -> Reading {
        if version.built_in != Some(NFD) {
            return Reading(Vec::new());
        }
        Reading(vec![(RULES, self.cache(node_feature_rules())), (GROUPS, self.groups())])
    }
}

impl Reading {
    pub fn snapshot(&mut self) -> Result<Reads, NotSynced> {
        // All are looked at before any error is returned, so that `changed` waits for news.
        let all: Vec<_> =
            self.0.iter_mut().map(|(name, cache)| (*name, cache.snapshot())).collect();
        let objects = all.into_iter().map(|(name, snapshot)| {
            Ok((name.into(), snapshot?.iter().map(|read| read.object.clone()).collect()))
        });
        objects.collect()
    }

    pub async fn changed(&mut self) {
        if self.0.is_empty() {
            return std::future::pending().await;
        }
        select_all(self.0.iter_mut().map(|(_, cache)| Box::pin(cache.changed()))).await;
    }
}
