//! What labels are decided from.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use nodeward_api::{LabelsStatus, Problem};
use nodeward_jobs::labels::objects::FeatureDecoder;
use nodeward_jobs::labels::planner::{
    self, Dependents, Fleet, JOB, KEY_FLAPPING, Key, Labels, Plan, Stance, View, has_tracked_keys,
};
use nodeward_jobs::labels::{Config, NamespaceObject, Objects, Search, missing, resume};
use nodeward_model::UnixTime;
use nodeward_model::brake::Brake;
use nodeward_model::names::check_label_value;
use nodeward_model::node::{Node, Uid};
use nodeward_model::policy::Hook;
use nodeward_model::text::Text;
use nodeward_policies::{DefaultPolicy, PolicySet, PolicyState, ReadSpec};
use nodeward_runtime::objects::decode_daemon_set;
use nodeward_runtime::task::blocking;
use serde_json::Value;

use super::{Edition, Reader, Staged, World, lay_over};

const KINDS: [&str; 3] = ["NodeFeature", "NodeFeatureRule", "NodeFeatureGroup"];

pub struct LabelsWorld {
    config: Config,
    stored: Option<LabelsStatus>,
    /// The cluster as it is, if files change something about it.
    before: Option<ClusterSnapshot>,
    pub snapshot: ClusterSnapshot,
    /// The rest are filled in by `load`.
    pub fleet: Fleet,
    pub plan: Plan,
    /// The changes that the cluster would have without the files, if those change something.
    pub anyway: Option<HashSet<(Uid, Key, Option<Text>)>>,
}

#[derive(Clone)]
pub struct ClusterSnapshot {
    pub view: Arc<View>,
    pub policy_set: PolicySet<Labels>,
}

impl Staged for Labels {
    const NEEDS: &str = "a Node";

    fn default_policy(reader: &Reader) -> &DefaultPolicy {
        &reader.labels.nfd
    }

    fn snapshot(world: &World, _: &Reader) -> Option<planner::ClusterSnapshot> {
        let LabelsWorld { config, snapshot, .. } = world.labels.as_ref()?;
        Some(planner::ClusterSnapshot {
            view: snapshot.view.clone(),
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

        // A hold depends on every node. So one node will do only if the controller holds nothing.
        let is_clear = stored.as_ref().is_some_and(|status| status.holds.is_empty()) && !is_edited;
        let only = reader.only.as_deref().filter(|_| is_clear);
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
        let snapshot = |objects: Objects| ClusterSnapshot {
            view: objects.view(&config).into(),
            policy_set: PolicySet::new(),
        };
        let (before, snapshot) =
            ((reader.client.is_some() && is_edited).then(|| snapshot(live)), snapshot(objects));
        let (fleet, plan) = Default::default();
        Ok(Some(Self { config, stored, before, snapshot, fleet, plan, anyway: None }))
    }

    /// Loads the policies, and plans as a controller that took over now would.
    pub(super) async fn load(&mut self, reader: &Reader) -> Result<()> {
        let stored = reader.brake(JOB).await?;
        let has_ledger = stored.is_some();
        let mut brake = stored.unwrap_or_default();
        if let Some(status) = self.stored.as_ref().filter(|_| !has_ledger) {
            resume(&mut brake, status);
        }
        self.fleet = Fleet::new(self.config.options.clone(), false);
        if reader.only.is_some() {
            self.fleet = std::mem::take(&mut self.fleet).explaining();
        }

        // Planning the cluster first also tells the fleet which rule each key comes from now.
        if let Some(mut before) = self.before.take() {
            before.load(reader, Edition::Before, &mut brake).await;
            self.replan(before, &mut brake, true, reader.now).await;
            let writes = self.fleet.members().iter().flat_map(|member| &member.write);
            let changes = writes.flat_map(|write| {
                write
                    .changes()
                    .map(|(it, _)| (write.node().uid.clone(), it.key.clone(), it.to.clone()))
            });
            self.anyway = Some(changes.collect());
        }
        self.snapshot.load(reader, Edition::After, &mut brake).await;
        self.replan(self.snapshot.clone(), &mut brake, true, reader.now).await;
        // A search can show a hold, whose other keys are then looked for too.
        while !self.plan.search.is_empty() {
            let found = self.search(reader, self.plan.search.clone()).await?;
            self.fleet.learn(found, reader.now);
            self.replan(self.snapshot.clone(), &mut brake, false, reader.now).await;
        }
        Ok(())
    }

    async fn replan(
        &mut self,
        snapshot: ClusterSnapshot,
        brake: &mut Brake,
        is_new: bool,
        now: UnixTime,
    ) {
        let (mut fleet, mut state) = (std::mem::take(&mut self.fleet), std::mem::take(brake));
        (self.plan, self.fleet, *brake) =
            blocking(move || (snapshot.plan(&mut fleet, &mut state, is_new, now), fleet, state))
                .await;
    }

    async fn search(&self, reader: &Reader, keys: BTreeSet<Key>) -> Result<Dependents> {
        let mut search = Search::new(keys, &self.config.options);
        for document in &reader.documents {
            if search.add(&document.kind, &document.json) {
                reader.kinds_read.borrow_mut().insert(document.kind.clone());
            }
        }
        if let Some(client) = reader.client.clone() {
            let found = search.in_cluster(client).await;
            search = found.context("cannot tell what depends on the keys of a wide change")?;
        }
        Ok(search.0)
    }

    /// The keys that the controller has frozen, which only it can know.
    pub fn frozen(&self) -> impl Iterator<Item = Problem> {
        let problems = self.stored.iter().flat_map(|status| &status.problems);
        problems.filter(|problem| problem.reason == KEY_FLAPPING).cloned()
    }
}

impl ClusterSnapshot {
    async fn load(&mut self, reader: &Reader, edition: Edition, brake: &mut Brake) {
        self.policy_set = reader.policy_set(edition, |_| true).await;
        for (kind, present) in missing::present(&self.view, &self.policy_set) {
            reader.track_kind(brake, &kind, &present).await;
        }
        let view = Arc::make_mut(&mut self.view);
        view.missing = missing::by_policy(brake, &self.policy_set);
        view.approvals.clone_from(&reader.approvals);
    }

    /// This blocks. `is_new` says that the policies are not those of the last plan.
    fn plan(&self, fleet: &mut Fleet, brake: &mut Brake, is_new: bool, now: UnixTime) -> Plan {
        let stances = self.policy_set.iter().map(|(name, state)| {
            let stance = match state {
                PolicyState::Off | PolicyState::Shadow => Stance::Off,
                PolicyState::Starting | PolicyState::Started(Err(_)) => Stance::Waiting,
                PolicyState::Started(Ok(loaded)) => Stance::Ready {
                    policy: Box::new(loaded.batch()),
                    is_new,
                    should_stop: Box::new(|| false),
                },
            };
            (name.clone(), stance)
        });
        fleet.plan(&self.view, stances.collect(), brake, now)
    }

    /// Why policies are not loaded.
    pub fn policy_errors(&self) -> Vec<String> {
        let errors = self.policy_set.values().filter_map(|state| match state {
            PolicyState::Started(Err(why)) => Some(why.clone()),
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
    lay_over(&mut objects.daemon_sets, reader.json_of("DaemonSet").map(decode_daemon_set), |o| {
        o.name.clone()
    });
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
