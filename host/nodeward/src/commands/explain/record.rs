//! Turns one policy's decision about a node into a test case.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use nodeward_jobs::{Job, JobHook};
use nodeward_model::node::Node;
use nodeward_model::text::joined;
use nodeward_policies::{EditStage, Version};
use nodeward_sandbox::BuiltIn;
use serde_json::Value;

use crate::commands::case::Case;
use crate::commands::inputs::{DryRuns, Inputs, JobArgs};
use crate::commands::plugin::calls::{self, Calls};
use crate::files;
use crate::flags::Connection;
use crate::jobs::with_hook;

/// The inputs of `nodeward explain --record`.
pub struct Recording<'a> {
    pub connection: &'a Connection,
    pub jobs: &'a JobArgs,
    pub inputs: &'a Inputs,
    pub node: &'a Node,
}

impl Recording<'_> {
    /// Records the policy's decision as a test case in a new file.
    pub async fn write(&self, runs: &DryRuns, policy: Option<&str>, file: &Path) -> Result<()> {
        let (hook, name) = self.choose(runs, policy)?;
        let (text, fuel) = with_hook!(hook, H => self.record::<H>(&name).await)?;
        let written =
            std::fs::File::create_new(file).and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| format!("--record {} must be a new file", file.display()))?;
        eprintln!("Recorded policy {name} in {}. The call used {fuel} fuel.", file.display());
        Ok(())
    }

    /// Returns the hook and the name of the policy to record.
    fn choose(&self, runs: &DryRuns, wanted: Option<&str>) -> Result<(&'static str, String)> {
        let all: Vec<_> = runs.iter().flat_map(|(_, run)| run.policies_asked(self.node)).collect();
        let is_built_in =
            |name: &str| name.starts_with("builtin:") || BuiltIn::named(name).is_some();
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

    /// Returns the text of the case, and the fuel that the call used. The case has only the objects
    /// that concern the node, unless the policy needs the others to give the same answer.
    async fn record<H: JobHook>(&self, name: &str) -> Result<(String, u64)> {
        let Inputs { context, namespace, .. } = self.inputs;
        let version = context.policies.version_of::<H>(name).with_context(|| {
            format!("policy {name} does not decide, so there is nothing to record")
        })?;
        let loaded = context.policies.load::<H>(name, &version, EditStage::After).await;
        let loaded = loaded.map_err(|why| anyhow!("policy {name}: {why}"))?;
        let (snapshot, objects) = context.source.record(H::snapshot(context)).await;
        let snapshot = snapshot?.context("there is nothing to record")?;
        let all: Vec<_> = objects.into_iter().map(trimmed).collect();
        let mut concerned = all.clone();
        concerned.retain(H::case_filter(&snapshot, self.node));

        let mut case = Case {
            policy: Some(name.into()),
            only: Some(H::subject_of(&snapshot, self.node)),
            now: Some(Timestamp::from_second(context.source.now)?),
            namespace: Some(namespace.clone()),
            settings: Some(serde_json::from_str(version.settings())?),
            reads: Some(context.policies.loader.reads_of(&version).map_err(|why| anyhow!(why))?),
            ..Case::default()
        };
        case.set_flags::<H::Job>(H::Job::settings(context.config::<H::Job>()).1);
        let reads = loaded.reads().values().flatten().map(|read| serde_json::from_str(&read.json));
        let reads = reads.collect::<Result<Vec<Value>, _>>()?;

        let live = calls::call_all(Some(snapshot), name, Ok(loaded), case.only.as_deref())?;
        for objects in [concerned, all] {
            let text = case_text(&case, objects, &reads)?;
            if self.replay::<H>(name, &version, &text).await?.expected() == live.expected() {
                return Ok((
                    live.expected().written_into(&text),
                    live.calls.iter().map(|call| call.fuel).sum(),
                ));
            }
        }
        bail!(
            "nothing was recorded, since policy {name} gives another answer for a copy of these objects than for the cluster"
        )
    }

    /// Runs the policy on the recorded case alone, without the cluster.
    async fn replay<H: JobHook>(&self, name: &str, version: &Version, case: &str) -> Result<Calls> {
        let (loader, now) = (&self.inputs.context.policies.loader, self.inputs.context.source.now);
        let documents = files::from_text("the recording", case)?;
        let inputs =
            Inputs::new(self.connection, None, documents, self.jobs, loader.sandbox.clone(), now);
        let mut context = inputs.await?.context;
        context.policies.loader = loader.clone();
        let loaded = context.policies.load::<H>(name, version, EditStage::After).await;
        calls::call_all(H::snapshot(&context).await?, name, loaded, context.only.as_deref())
    }
}

/// Writes a case. An object that the policy reads is kept whole, even if the hook reads it too.
fn case_text(case: &Case, objects: Vec<Value>, reads: &[Value]) -> Result<String> {
    // If two objects have the same kind, namespace and name, the later one is kept.
    let mut by_identity: BTreeMap<_, _> =
        objects.into_iter().map(|it| (identity(&it), it)).collect();
    for read in reads {
        let object = by_identity.entry(identity(read)).or_default();
        // A policy never sees these, and they say whose cordon a Node has.
        let managed_fields =
            std::mem::replace(object, read.clone()).pointer("/metadata/managedFields").cloned();
        managed_fields.into_iter().for_each(|fields| object["metadata"]["managedFields"] = fields);
    }
    let mut text = case.to_yaml()?;
    for object in by_identity.values() {
        text += &format!("---\n{}", serde_saphyr::to_string(object)?);
    }
    Ok(text)
}

fn identity(object: &Value) -> [String; 3] {
    [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
        .map(Value::to_string)
}

/// Removes the fields that no decision reads, above all the parts of a pod that may hold secrets.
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
        "Node" => keep(
            object.get_mut("status"),
            &["addresses", "allocatable", "capacity", "conditions", "nodeInfo", "volumesAttached"],
        ),
        "Pod" => {
            keep(
                object.get_mut("spec"),
                &[
                    "nodeName",
                    "nodeSelector",
                    "affinity",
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
            keep(
                object.pointer_mut("/spec/volumes"),
                &["name", "emptyDir", "ephemeral", "persistentVolumeClaim"],
            );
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
