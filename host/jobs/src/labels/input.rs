//! The objects that labels are decided from, other than the policies and what they read.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::OptionFuture;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Namespace;
use nodeward_api::NodeFeature;
use nodeward_model::daemon_set;
use nodeward_model::node::Node;
use nodeward_model::text::Pairs;
use nodeward_runtime::objects::{Meta, decode, decode_daemon_set};
use nodeward_runtime::{ApiError, Cache, Client, Collection, NotSynced, Snapshot, list_all};
use serde::Deserialize;

use super::Config;
use super::objects::FeatureDecoder;
use super::planner::{FeatureObject, View};

/// Each list is whole, and by namespace and name.
#[derive(Clone, Debug, Default)]
pub struct Objects {
    pub nodes: Vec<Arc<Node>>,
    pub features: Vec<Arc<FeatureObject>>,
    pub daemon_sets: Vec<Arc<daemon_set::DaemonSet>>,
    /// Only if a selector needs them.
    pub namespaces: Vec<Arc<NamespaceObject>>,
}

#[derive(Debug, PartialEq)]
pub struct NamespaceObject {
    pub name: String,
    labels: Pairs,
}

#[derive(Clone, Debug)]
pub struct Caches {
    nodes: Cache<Node>,
    features: Cache<FeatureObject>,
    daemon_sets: Cache<daemon_set::DaemonSet>,
    namespaces: Option<Cache<NamespaceObject>>,
}

/// With its managedFields, a NodeFeature is about a quarter of a megabyte on the wire.
fn node_features() -> Collection {
    Collection::of::<NodeFeature>().optional().in_pages_of(25)
}

impl Caches {
    /// The Node cache is passed in, because every job shares it.
    pub fn start(client: &Client, nodes: &Cache<Node>, config: &Config) -> Self {
        let mut decoder = FeatureDecoder::default();
        let namespaces =
            || Cache::start(client, Collection::of::<Namespace>(), NamespaceObject::decode);
        Self {
            nodes: nodes.clone(),
            features: Cache::start(client, node_features(), move |json| decoder.decode(json)),
            daemon_sets: Cache::start(client, Collection::of::<DaemonSet>(), decode_daemon_set),
            namespaces: config.namespace_selector.is_some().then(namespaces),
        }
    }

    /// A standby's watch may have died in silence, and old features would look like a change.
    pub(super) fn relist(&self) {
        self.nodes.relist();
        self.features.relist();
        self.daemon_sets.relist();
        self.namespaces.iter().for_each(Cache::relist);
    }

    pub(super) fn objects(&mut self) -> Result<Objects, NotSynced> {
        fn all<T>(snapshot: Snapshot<T>) -> Vec<Arc<T>> {
            snapshot.iter().cloned().collect()
        }
        let (nodes, features) = (self.nodes.snapshot(), self.features.snapshot());
        let daemon_sets = self.daemon_sets.snapshot();
        let namespaces = self.namespaces.as_mut().map(Cache::snapshot).transpose();
        Ok(Objects {
            features: all(features?),
            nodes: all(nodes?),
            daemon_sets: all(daemon_sets?),
            namespaces: namespaces?.map(all).unwrap_or_default(),
        })
    }

    pub(super) async fn changed(&mut self) {
        tokio::select! {
            () = self.nodes.changed() => {}
            () = self.features.changed() => {}
            () = self.daemon_sets.changed() => {}
            Some(()) = OptionFuture::from(self.namespaces.as_mut().map(Cache::changed)) => {}
        }
    }
}

impl Objects {
    /// Lists them once, for a command that has the Nodes. With `only`, just that node's features.
    pub async fn list(
        client: &Client,
        config: &Config,
        only: Option<&str>,
    ) -> Result<Self, ApiError> {
        let features = match only {
            Some(node) => node_features().labelled(&format!("{}={node}", NodeFeature::NODE_LABEL)),
            None => node_features(),
        };
        let (mut decoder, mut objects) = (FeatureDecoder::default(), Self::default());
        objects.features = list_all(client, &features, |json| decoder.decode(json).into()).await?;
        let daemon_sets = Collection::of::<DaemonSet>();
        objects.daemon_sets =
            list_all(client, &daemon_sets, |json| decode_daemon_set(json).into()).await?;
        if config.namespace_selector.is_some() {
            let namespaces = Collection::of::<Namespace>();
            objects.namespaces =
                list_all(client, &namespaces, |json| NamespaceObject::decode(json).into()).await?;
        }
        Ok(objects)
    }

    /// With no approvals, and nothing missing.
    pub fn view(mut self, config: &Config) -> View {
        if let Some(selector) = &config.namespace_selector {
            let chosen = self.namespaces.iter().filter(|each| selector.matches(&each.labels));
            let chosen: HashSet<_> = chosen.map(|namespace| &*namespace.name).collect();
            self.features.retain(|object| chosen.contains(&*object.namespace));
        }
        let Self { nodes, features, daemon_sets, .. } = self;
        View { nodes, features, daemon_sets, ..View::default() }
    }
}

impl NamespaceObject {
    pub fn decode(json: &str) -> Self {
        #[derive(Deserialize)]
        struct Wire {
            metadata: Meta,
        }
        let meta = decode(json).map_or_else(|bad| bad.meta, |wire: Wire| wire.metadata);
        Self { name: meta.name, labels: meta.labels.into_iter().collect() }
    }
}
