//! What labels are decided from.

use std::sync::Arc;

use anyhow::Result;
use nodeward_api::LabelsStatus;
use nodeward_controller::labels::{Config, NamespaceObject, Objects, resume};
use nodeward_controller::now;
use nodeward_controller::objects::{DaemonSetObject, FeatureDecoder};
use nodeward_controller::policies::{Cast, Lineup, ReadSpec, Standing};
use nodeward_core::labels::{self, Fleet, Labels, Plan, Stance, View, has_tracked_keys};
use nodeward_core::names::check_label_value;
use nodeward_core::node::Node;
use nodeward_core::policy::Hook;
use serde_json::Value;

use super::{Edition, Reader, Staged, World, lay_over};

const KINDS: [&str; 3] = ["NodeFeature", "NodeFeatureRule", "NodeFeatureGroup"];

pub struct LabelsWorld {
    config: Config,
    stored: Option<LabelsStatus>,
    /// The cluster as it is, if files change something about it.
    pub before: Option<Scene>,
    pub scene: Scene,
}

pub struct Scene {
    pub view: Arc<View>,
    pub lineup: Lineup<Labels>,
}

impl Staged for Labels {
    const NEEDS: &str = "a Node";

    fn cast(reader: &Reader) -> &Cast {
        &reader.labels.nfd
    }

    fn scene(world: &World, _: &Reader) -> Option<labels::Scene> {
        let LabelsWorld { config, scene, .. } = world.labels.as_ref()?;
        Some(labels::Scene {
            view: scene.view.clone(),
            options: config.options.clone(),
            is_explaining: true,
        })
    }
}

impl LabelsWorld {
    pub(super) async fn read(reader: &Reader, nodes: &[Arc<Node>]) -> Result<Option<Self>> {
        let (stored, config) = (reader.running.labels.clone(), reader.labels.clone());
        let is_edited = reader.candidates().iter().any(|object| object.hook == Labels::NAME)
            || KINDS.iter().any(|kind| reader.of_kind(kind).next().is_some());
        let is_disabled = reader.running.controller.is_some() && stored.is_none();
        if is_disabled && !is_edited {
            return Ok(None);
        }

        let only = reader.only.as_deref();
        let mut live = match &reader.client {
            Some(client) => {
                Objects::list(client, &config, only.filter(|name| check_label_value(name).is_ok()))
                    .await?
            }
            None => Objects::default(),
        };
        live.nodes = nodes.to_vec();
        live.nodes.retain(|node| only.is_none_or(|only| *node.name == *only));
        let mut objects = live.clone();
        lay_files_over(&mut objects, reader);

        let rules = ReadSpec::of_nfd(&config.options.namespace);
        if objects.features.is_empty()
            && !reader.wants_labels
            && !reader.shelf.has(Labels::NAME, Edition::After)
            && !objects.nodes.iter().any(|node| has_tracked_keys(node, &config.options))
            && reader.reads(&rules, Edition::After).await?.values().all(Vec::is_empty)
        {
            return Ok(None);
        }
        let scene =
            |objects: Objects| Scene { view: objects.view(&config).into(), lineup: Lineup::new() };
        let (before, scene) =
            ((reader.client.is_some() && is_edited).then(|| scene(live)), scene(objects));
        Ok(Some(Self { config, stored, before, scene }))
    }

    pub(super) async fn load(&mut self, reader: &Reader) {
        if let Some(before) = &mut self.before {
            before.lineup = reader.lineup(Edition::Before, |_| true).await;
        }
        self.scene.lineup = reader.lineup(Edition::After, |_| true).await;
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
                Standing::Off | Standing::Shadow => Stance::Off,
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

fn lay_files_over(objects: &mut Objects, reader: &Reader) {
    let mut decoder = FeatureDecoder::default();
    let features =
        reader.of_kind("NodeFeature").map(|document| match document.namespace.as_str() {
            "" => decoder.decode(&with_namespace(&document.json, &reader.labels.options.namespace)),
            _ => decoder.decode(&document.json),
        });
    lay_over(&mut objects.features, features, |o| (o.namespace.clone(), o.name.clone()));
    lay_over(
        &mut objects.daemon_sets,
        reader.json_of("DaemonSet").map(DaemonSetObject::decode),
        |o| o.name.clone(),
    );
    lay_over(
        &mut objects.namespaces,
        reader.json_of("Namespace").map(NamespaceObject::decode),
        |o| o.name.clone(),
    );
}

fn with_namespace(json: &str, namespace: &str) -> String {
    let mut object: Value = serde_json::from_str(json).unwrap_or_default();
    object["metadata"]["namespace"] = namespace.into();
    object.to_string()
}
