//! Turns one policy's decision about a node into a test case.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::networking::v1::ServiceCIDR;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use nodeward_api::{
    AddressLedger, ClusterCIDR, DrainLedger, DrainRequest, MaintenancePool, NodeFeature, NodeState,
};
use nodeward_jobs::cidr::planner::Cidr;
use nodeward_jobs::drain::planner::{DrainOrder, Pool};
use nodeward_jobs::labels::planner::Labels;
use nodeward_model::node::Node;
use nodeward_model::policy::Hook;
use nodeward_model::text::joined;
use nodeward_runtime::{Collection, list_all};
use nodeward_sandbox::BUILT_INS;
use serde_json::Value;

use crate::commands::plugin::calls::{self, Calls};
use crate::commands::world::{Case, Edition, JobArgs, Reader, Staged, World, with_hook};
use crate::files;
use crate::flags::Connection;

pub struct Recording<'a> {
    pub connection: &'a Connection,
    pub jobs: &'a JobArgs,
    pub reader: &'a Reader,
    pub world: &'a World,
    pub node: &'a Node,
}

impl Recording<'_> {
    pub async fn write(&self, policy: Option<&str>, file: &Path) -> Result<()> {
        let (hook, name) = self.choose(policy)?;
        let (text, fuel) = with_hook!(hook, H => self.record::<H>(&name).await)?;
        let written =
            std::fs::File::create_new(file).and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| format!("--record {} must be a new file", file.display()))?;
        eprintln!("Recorded policy {name} in {}. The call used {fuel} fuel.", file.display());
        Ok(())
    }

    fn pool(&self) -> Option<&Pool> {
        Pool::of(self.node, &self.world.drain.as_ref()?.view.pools).map(|pool| &**pool)
    }

    fn choose(&self, wanted: Option<&str>) -> Result<(&'static str, String)> {
        let World { cidr, labels, .. } = self.world;
        let mut all =
            Vec::from_iter(cidr.is_in_use().then_some((Cidr::NAME, &cidr.config.policy.name)));
        all.extend(
            labels
                .iter()
                .flat_map(|it| it.snapshot.policy_set.keys())
                .map(|name| (Labels::NAME, name)),
        );
        all.extend(
            self.pool().iter().flat_map(|pool| &pool.policies).map(|name| (DrainOrder::NAME, name)),
        );

        let is_built_in = |name: &str| {
            name.starts_with("builtin:") || BUILT_INS.iter().any(|(other, _)| *other == name)
        };
        let is_meant = |name: &str| {
            wanted.map_or(all.len() == 1 || !is_built_in(name), |wanted| wanted == name)
        };
        match all.iter().filter(|(_, name)| is_meant(name)).collect::<Vec<_>>()[..] {
            [(hook, name)] => Ok((hook, name.to_string())),
            _ if all.is_empty() => bail!(
                "no policy is asked about node {}, so there is nothing to record",
                self.node.name
            ),
            _ => bail!(
                "say which policy to record, with --of: one of {}",
                joined(all.iter().map(|(_, name)| name))
            ),
        }
    }

    /// What it expects comes from a replay, so the case passes even if the cluster has moved on.
    async fn record<H: Staged>(&self, name: &str) -> Result<(String, u64)> {
        let reader = self.reader;
        let version = reader.version_of::<H>(name).with_context(|| {
            format!("policy {name} does not decide, so there is nothing to record")
        })?;
        let loaded = reader
            .load::<H>(name, &version, Edition::After)
            .await
            .map_err(|why| anyhow!("policy {name}: {why}"))?;
        let only = self
            .pool()
            .filter(|_| H::NAME == DrainOrder::NAME)
            .map_or(&self.node.name, |pool| &pool.name);
        let case = Case {
            policy: Some(name.into()),
            only: Some(only.to_string()),
            now: Some(Timestamp::from_second(reader.now)?),
            namespace: Some(reader.namespace.clone()),
            settings: Some(serde_json::from_str(version.settings())?),
            reads: Some(reader.loader.reads_of(&version).map_err(|why| anyhow!(why))?),
            cidr_flags: (H::NAME == Cidr::NAME).then(|| reader.cidr.flags.clone()),
            label_flags: (H::NAME == Labels::NAME).then(|| reader.labels.flags.clone()),
        };
        let mut objects = self.objects(H::NAME).await?;
        for read in loaded.reads().values().flatten() {
            objects.push(serde_json::from_str(&read.json)?);
        }
        let objects: BTreeMap<_, _> =
            objects.iter().rev().map(|object| (identity(object), object)).collect();
        let mut text = case.to_yaml()?;
        for object in objects.into_values() {
            text += &format!("---\n{}", serde_saphyr::to_string(object)?);
        }

        let live =
            calls::call_all(self.world, reader, name, Ok(loaded), case.only.as_deref()).await?;
        let replay = self.replay::<H>(name, &text).await?;
        if replay.expected() != live.expected() {
            crate::output::warn(
                "the cluster changed while it was recorded, so the case has another answer than the one below",
            );
        }
        Ok((replay.expected().written_into(&text), live.calls.iter().map(|call| call.fuel).sum()))
    }

    async fn replay<H: Staged>(&self, name: &str, case: &str) -> Result<Calls> {
        let version = self.reader.version_of::<H>(name).context("it has just been loaded")?;
        let (documents, sandbox) =
            (files::from_text("the recording", case)?, self.reader.loader.sandbox.clone());
        let mut reader =
            Reader::new(self.connection, None, documents, self.jobs.clone(), sandbox).await?;
        (reader.loader, reader.wants_labels) = (self.reader.loader.clone(), true);
        let loaded = reader.load::<H>(name, &version, Edition::After).await;
        calls::call_all(&World::read(&reader).await?, &reader, name, loaded, reader.only.as_deref())
            .await
    }

    /// Those that the hook's question is made from.
    async fn objects(&self, hook: &str) -> Result<Vec<Value>> {
        let name = &*self.node.name;
        let mut objects = self.all::<core::Node>("").await?;
        match hook {
            Cidr::NAME => {
                objects.extend(self.all::<ClusterCIDR>("").await?);
                objects.extend(self.all::<ServiceCIDR>("").await?);
                objects.extend(self.all::<AddressLedger>("").await?);
            }
            Labels::NAME => {
                objects.retain(|node| node["metadata"]["name"] == name);
                let features =
                    self.all::<NodeFeature>(&format!("{}={name}", NodeFeature::NODE_LABEL)).await?;
                objects.extend(
                    features
                        .into_iter()
                        .filter(|it| it["metadata"]["labels"][NodeFeature::NODE_LABEL] == name),
                );
                if self.reader.labels.flags.node_feature_namespace_selector.is_some() {
                    objects.extend(self.all::<core::Namespace>("").await?);
                }
            }
            _ => {
                let drain = self.world.drain.as_ref().context("there is no pool")?;
                let members = drain.view.nodes.iter().filter(|node| {
                    Pool::of(node, &drain.view.pools).map(|pool| &**pool) == self.pool()
                        || drain.ledger.slot(&node.uid).is_some()
                });
                let members: HashSet<_> = members.map(|node| &*node.name).collect();
                let is_member =
                    |name: &Value| name.as_str().is_some_and(|name| members.contains(name));
                objects.extend(self.all::<NodeState>("").await?);
                objects.retain(|it| is_member(&it["metadata"]["name"]));
                let placed = self
                    .all::<core::Pod>("")
                    .await?
                    .into_iter()
                    .chain(self.all::<DrainRequest>("").await?);
                objects.extend(placed.filter(|it| is_member(&it["spec"]["nodeName"])));
                objects.extend(self.all::<PodDisruptionBudget>("").await?);
                objects.extend(self.all::<MaintenancePool>("").await?);
                objects.extend(self.all::<DrainLedger>("").await?);
            }
        }
        Ok(objects)
    }

    /// Those from files come first, and so win.
    async fn all<K: kube::Resource<DynamicType = ()>>(&self, selector: &str) -> Result<Vec<Value>> {
        let parse = |json: &str| trimmed(serde_json::from_str(json).unwrap_or_default());
        let given = self.reader.documents.iter().filter(|document| document.kind == K::kind(&()));
        let mut objects: Vec<_> = given.map(|document| parse(&document.json)).collect();
        if let Some(client) = &self.reader.client {
            let collection = Collection::named(&K::api_version(&()), &K::plural(&()), None)
                .optional()
                .labelled(selector);
            objects.extend(list_all(client, &collection, parse).await?);
        }
        Ok(objects)
    }
}

fn identity(object: &Value) -> [String; 3] {
    [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
        .map(Value::to_string)
}

/// Drops what no decision reads, above all the parts of a pod that may hold secrets.
fn trimmed(mut object: Value) -> Value {
    fn keep(value: Option<&mut Value>, fields: &[&str]) {
        match value {
            Some(Value::Object(map)) => map.retain(|field, _| fields.contains(&field.as_str())),
            Some(Value::Array(items)) => items.iter_mut().for_each(|item| keep(Some(item), fields)),
            _ => {}
        }
    }
    let is_cordoned = object["spec"]["unschedulable"] == true;
    let mut remove =
        |map: &str, field: &str| object.pointer_mut(map)?.as_object_mut()?.remove(field);
    remove("/metadata", "resourceVersion");
    remove("/metadata/annotations", "kubectl.kubernetes.io/last-applied-configuration");
    if !is_cordoned {
        remove("/metadata", "managedFields");
    }
    match object["kind"].as_str().unwrap_or_default() {
        "Node" => keep(object.get_mut("status"), &["capacity", "conditions"]),
        "Pod" => {
            keep(
                object.get_mut("spec"),
                &[
                    "nodeName",
                    "priority",
                    "containers",
                    "initContainers",
                    "overhead",
                    "resources",
                    "volumes",
                    "tolerations",
                ],
            );
            keep(object.get_mut("status"), &["phase", "startTime", "conditions"]);
            keep(object.pointer_mut("/spec/volumes"), &["name", "emptyDir"]);
            for containers in ["/spec/containers", "/spec/initContainers"] {
                keep(object.pointer_mut(containers), &["name", "resources", "restartPolicy"]);
            }
        }
        "MaintenancePool" | "DrainRequest" => {
            keep(Some(&mut object), &["apiVersion", "kind", "metadata", "spec"])
        }
        _ => {}
    }
    object
}
