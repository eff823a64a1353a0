//! What labels are decided from.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures::future::OptionFuture;
use k8s_openapi::api::core::v1::Namespace;
use nodeward_api::NodeFeature;
use nodeward_model::UnixTime;
use nodeward_model::daemon_set::DaemonSet;
use nodeward_model::list::List;
use nodeward_model::names::check_label_value;
use nodeward_model::node::Node;
use nodeward_model::text::{Pairs, Text};
use nodeward_policies::{PolicySet, PolicyState};
use nodeward_runtime::objects::Wire;
use nodeward_runtime::source::{Object, Source};
use nodeward_sandbox::Loaded;
use serde::de::IgnoredAny;

use super::flags::Config;
use super::planner::{FeatureObject, Labels, PolicyAvailability, View};

/// All that the job reads for one pass. Each list is whole, and sorted by namespace and name.
#[derive(Debug)]
pub struct Objects {
    pub nodes: List<Node>,
    pub features: List<FeatureObject>,
    daemon_sets: List<DaemonSet>,
    /// The Namespaces, which are read only if a selector needs them.
    namespaces: List<NamespaceObject>,
    pub now: UnixTime,
}

/// A Namespace, cut down to what a selector needs.
#[derive(Debug, PartialEq)]
struct NamespaceObject {
    name: String,
    labels: Pairs,
}

impl Objects {
    /// Reads the job's objects. With `only`, it reads the features of that one node, and drops the
    /// other nodes.
    pub async fn read<S: Source>(
        source: &S,
        config: &Config,
        only: Option<&str>,
    ) -> Result<Self, S::Error> {
        let mut features = FeatureObject::all().by_default_in(&config.options.namespace);
        if let Some(node) = only.filter(|name| check_label_value(name).is_ok()) {
            features = features.labelled(&format!("{}={node}", NodeFeature::NODE_LABEL));
        }
        let namespaces =
            config.namespace_selector.is_some().then(|| source.list(NamespaceObject::all()));
        let (features, nodes, daemon_sets, namespaces) = tokio::join!(
            source.list(features),
            source.list::<Node>(Node::all()),
            source.list(DaemonSet::all()),
            OptionFuture::from(namespaces),
        );
        let (features, mut nodes) = (features?, nodes?);
        if let Some(only) = only {
            nodes.retain(|node| *node.name == *only);
        }
        let (daemon_sets, namespaces) = (daemon_sets?, namespaces.transpose()?.unwrap_or_default());
        Ok(Self { nodes, features, daemon_sets, namespaces, now: source.now() })
    }

    /// Returns the planner's input, with no approvals and nothing marked as missing.
    pub fn view(mut self, config: &Config) -> View {
        if let Some(selector) = &config.namespace_selector {
            let chosen = self.namespaces.iter().filter(|each| selector.matches(&each.labels));
            let chosen: HashSet<_> = chosen.map(|namespace| &*namespace.name).collect();
            // The list is sorted by namespace, and the objects in one namespace share one `Arc` for
            // its name. So the name is looked up once for each namespace, and not for each object.
            let (mut namespace, mut is_chosen) = (Text::default(), chosen.contains(""));
            self.features.retain(|object| {
                if !Arc::ptr_eq(&namespace, &object.namespace) {
                    namespace = object.namespace.clone();
                    is_chosen = chosen.contains(&*namespace);
                }
                is_chosen
            });
        }
        let Self { nodes, features, daemon_sets, .. } = self;
        View { nodes, features, daemon_sets, ..View::default() }
    }
}

impl Object for NamespaceObject {
    type Kind = Namespace;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        |json| {
            let meta = Wire::<IgnoredAny>::read(json).metadata;
            Self { name: meta.name, labels: meta.labels.into_iter().collect() }
        }
    }
}

/// Tells the planner whether each policy can be asked. `ready` wraps one that can.
pub fn availabilities_with<'a>(
    policy_set: &'a PolicySet<Labels>,
    ready: impl Fn(&Text, &'a Loaded<Labels>) -> PolicyAvailability<'a>,
) -> BTreeMap<Text, PolicyAvailability<'a>> {
    let availability = |name, state: &'a PolicyState<Labels>| match state {
        PolicyState::Off | PolicyState::Shadow => PolicyAvailability::Off,
        PolicyState::Starting | PolicyState::Started(Err(_)) => PolicyAvailability::Waiting,
        PolicyState::Started(Ok(loaded)) => ready(name, loaded),
    };
    policy_set.iter().map(|(name, state)| (name.clone(), availability(name, state))).collect()
}
