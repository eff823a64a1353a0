//! What labels are decided from.

use std::sync::Arc;

use anyhow::Result;
use nodeward_api::{LabelsStatus, Mode};
use nodeward_cluster::list_all;
use nodeward_controller::labels::{Config, NamespaceObject, Objects, resume};
use nodeward_controller::now;
use nodeward_controller::objects::{DaemonSetObject, FeatureDecoder, Read};
use nodeward_controller::policies::{
    GROUPS, Lineup, PolicyObject, RULES, Standing, node_feature_groups, node_feature_rules,
};
use nodeward_core::labels::{Fleet, Labels, Plan, Stance, View, has_tracked_keys};
use nodeward_core::names::check_label_value;
use nodeward_core::node::Node;
use nodeward_core::policy::Hook;
use nodeward_core::reads::Reads;
use serde_json::Value;

use super::{Reader, lay_over};
use crate::flags::LabelArgs;

const KINDS: [&str; 3] = ["NodeFeature", "NodeFeatureRule", "NodeFeatureGroup"];

pub struct LabelsWorld {
    pub config: Config,
    stored: Option<LabelsStatus>,
    /// The cluster as it is, if files change something about it.
    pub before: Option<Scene>,
    pub scene: Scene,
}

pub struct Scene {
    pub view: View,
    pub lineup: Lineup<Labels>,
}

#[derive(Clone, Default)]
struct Inputs {
    objects: Objects,
    rules: Vec<Arc<Read>>,
    groups: Vec<Arc<Read>>,
    policies: Vec<Arc<PolicyObject>>,
}

fn is_policy(object: &PolicyObject) -> bool {
    object.hook == Labels::NAME
}

impl LabelsWorld {
    pub(super) async fn read(
        reader: &Reader,
        args: LabelArgs,
        nodes: &[Arc<Node>],
        only: Option<&str>,
    ) -> Result<Option<Self>> {
        let stored = reader.running.labels.clone();
        let flags = stored.clone().map(|status| status.flags).unwrap_or_default();
        let config = args.config(Mode::Observe, flags, &reader.namespace)?;
        let given =
            || reader.of_kind("ConfigMap").map(|d| PolicyObject::decode(&d.json)).filter(is_policy);
        let is_edited = given().next().is_some()
            || KINDS.iter().any(|kind| reader.of_kind(kind).next().is_some());
        let is_disabled = reader.running.controller.is_some() && stored.is_none();
        if is_disabled && !is_edited {
            return Ok(None);
        }

        let mut live = Inputs::list(reader, &config, only).await?;
        live.objects.nodes = nodes.to_vec();
        live.objects.nodes.retain(|node| only.is_none_or(|only| *node.name == *only));
        let mut inputs = live.clone();
        inputs.lay_files_over(reader, &config.options.namespace);
        lay_over(&mut inputs.policies, given(), |object| object.name.clone());
        if inputs.is_empty(&config) {
            return Ok(None);
        }

        let before = match reader.client.is_some() && is_edited {
            true => Some(live.into_scene(reader, &config, false).await),
            false => None,
        };
        let scene = inputs.into_scene(reader, &config, true).await;
        Ok(Some(Self { config, stored, before, scene }))
    }

    /// As a controller would begin.
    pub fn fleet(&self) -> Fleet {
        resume(Fleet::new(self.config.options.clone(), false), self.stored.as_ref())
    }
}

impl Scene {
    /// This blocks.
    pub fn plan(&self, fleet: &mut Fleet) -> Plan {
        let stances = self.lineup.iter().map(|(name, standing)| {
            let stance = match standing {
                Standing::Off => Stance::Off,
                Standing::Starting | Standing::Started(Err(_)) => Stance::Waiting,
                Standing::Started(Ok(loaded)) => Stance::Ready {
                    policy: Box::new(loaded.batch()),
                    is_new: true,
                    should_stop: Box::new(|| false),
                },
            };
            (name.clone(), stance)
        });
        fleet.plan(&self.view, stances.collect(), now())
    }

    /// Why policies are not loaded.
    pub fn policy_errors(&self) -> Vec<String> {
        let errors = self.lineup.values().filter_map(|standing| match standing {
            Standing::Started(Err(why)) => Some(why.clone()),
            _ => None,
        });
        errors.collect()
    }
}

impl Inputs {
    async fn list(reader: &Reader, config: &Config, only: Option<&str>) -> Result<Self> {
        let Some(client) = &reader.client else { return Ok(Self::default()) };
        let decode = |json: &str| Read::decode(json).into();
        let only = only.filter(|name| check_label_value(name).is_ok());
        let mut policies = reader.live_policies().await?;
        policies.retain(|object| is_policy(object));
        Ok(Self {
            objects: Objects::list(client, config, only).await?,
            rules: list_all(client, &node_feature_rules(), decode).await?,
            groups: list_all(client, &node_feature_groups(&config.options.namespace), decode)
                .await?,
            policies,
        })
    }

    fn lay_files_over(&mut self, reader: &Reader, nfd_namespace: &str) {
        let Self { objects, rules, groups, .. } = self;
        let each = |kind| reader.of_kind(kind).map(|document| document.json.as_str());
        let in_namespace = |kind| {
            reader.of_kind(kind).map(|document| match document.namespace.as_str() {
                "" => with_namespace(&document.json, nfd_namespace),
                _ => document.json.clone(),
            })
        };
        let mut decoder = FeatureDecoder::default();
        let features = in_namespace("NodeFeature").map(|json| decoder.decode(&json));
        lay_over(&mut objects.features, features, |o| (o.namespace.clone(), o.name.clone()));
        lay_over(&mut objects.daemon_sets, each("DaemonSet").map(DaemonSetObject::decode), |o| {
            o.name.clone()
        });
        lay_over(&mut objects.namespaces, each("Namespace").map(NamespaceObject::decode), |o| {
            o.name.clone()
        });

        let name = |read: &Read| read.object.id.name.clone();
        lay_over(rules, each("NodeFeatureRule").map(Read::decode), name);
        let served = in_namespace("NodeFeatureGroup").map(|json| Read::decode(&json));
        lay_over(groups, served.filter(|group| group.object.id.namespace == nfd_namespace), name);
    }

    fn is_empty(&self, config: &Config) -> bool {
        let Self { objects, rules, groups, policies } = self;
        objects.features.len() + rules.len() + groups.len() + policies.len() == 0
            && !objects.nodes.iter().any(|node| has_tracked_keys(node, &config.options))
    }

    async fn into_scene(self, reader: &Reader, config: &Config, should_warn: bool) -> Scene {
        let read = |all: &[Arc<Read>]| all.iter().map(|read| read.object.clone()).collect();
        let reads =
            Reads::from([(RULES.into(), read(&self.rules)), (GROUPS.into(), read(&self.groups))]);
        let lineup = reader.lineup(&self.policies, &config.nfd, &reads, should_warn).await;
        Scene { view: self.objects.view(config), lineup }
    }
}

fn with_namespace(json: &str, namespace: &str) -> String {
    let mut object: Value = serde_json::from_str(json).unwrap_or_default();
    object["metadata"]["namespace"] = namespace.into();
    object.to_string()
}
