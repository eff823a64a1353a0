//! Publishes the node's NodeFeature, as nfd-worker does.

mod config;
mod cpu;
mod cpuid;
mod custom;
mod devices;
mod features;
mod kernel;
mod labels;
mod local;
mod system;

use std::sync::Arc;
use std::time::Duration;

pub use config::{DiscoveryConfig, DiscoveryConfigError};
use features::{Collector, Features};
use nodeward_api::NodeFeature;
use nodeward_runtime::{Cache, Client, Collection};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::error::ReconcileError;
use crate::workers::KeyedWorkers;
use crate::{Config, Machine, node_state};

/// How long a scan waits for its sources.
const SOURCE_TIMEOUT: Duration = Duration::from_secs(10);

/// A function that finds one group of features. The groups are nfd-worker's feature sources.
type Source = fn(&mut Collector);

const SOURCES: [(&str, Source); 9] = [
    ("cpu", cpu::find),
    ("kernel", kernel::find),
    ("local", local::find),
    ("memory", system::find_memory),
    ("network", devices::find_network),
    ("pci", devices::find_pci),
    ("storage", devices::find_storage),
    ("system", system::find),
    ("usb", devices::find_usb),
];

/// The node's NodeFeature, as the watch last showed it.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct CachedNodeFeature {
    metadata: Value,
    spec: Spec,
}

/// The spec of a NodeFeature.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Spec {
    features: Features,
    labels: labels::Labels,
}

/// Scans the host at each resync, and keeps the NodeFeature equal to the result.
pub(crate) async fn run(client: &Client, config: &Arc<Config>, machine: Arc<dyn Machine>) {
    let Some(discovery) = config.discovery.as_ref().filter(|it| !it.core.no_publish) else {
        return;
    };
    let all = Collection::in_namespace::<NodeFeature>(&config.namespace);
    let mut cache =
        Cache::start(client, all.clone().with_field("metadata.name", &config.node), |json| {
            serde_json::from_str::<CachedNodeFeature>(json).unwrap_or_else(|_| CachedNodeFeature {
                metadata: serde_json::from_str::<Value>(json).unwrap_or_default()["metadata"]
                    .take(),
                ..CachedNodeFeature::default()
            })
        });
    let (mut workers, mut health) = (KeyedWorkers::new(), client.health().check("the NodeFeature"));
    let (mut found, mut errors, mut next_scan) = (Features::default(), Vec::new(), Instant::now());
    // This is the resourceVersion that the last write replaced. Nothing is written again while the
    // watch still shows that version.
    let mut replaced = None;
    let mut rule_failures = Vec::new();
    loop {
        if Instant::now() >= next_scan {
            let latest = scan(&mut workers, &machine, config, &mut found).await;
            for error in latest.iter().filter(|error| !errors.contains(*error)) {
                tracing::warn!("{error}; its last values stay");
            }
            errors = latest;
            next_scan = Instant::now() + discovery.interval.unwrap_or(config.resync);
        }
        let mut wake = next_scan;
        if let Ok(snapshot) = cache.snapshot() {
            let stored = snapshot.iter().next().map(|it| &**it);
            if let Some(stored) = stored {
                found.fill_from(&stored.spec.features);
                found.retain(|source| discovery.finds(source));
            }
            let (mut labels, failures) = labels::of(&found, discovery);
            // A rule that fails may have set any label, so none is removed.
            if let (Some(stored), [_, ..]) = (stored, &failures[..]) {
                labels = stored.spec.labels.clone().into_iter().chain(labels).collect();
            }
            for failure in failures.iter().filter(|it| !rule_failures.contains(*it)) {
                tracing::warn!("{failure}; no label is removed meanwhile");
            }
            rule_failures = failures;
            let version = Some(stored.map(|it| it.metadata["resourceVersion"].clone()));
            if version != replaced {
                match publish(client, config, &all, stored, &found, labels).await {
                    Ok(is_written) => {
                        replaced = if is_written { version } else { None };
                        health.succeeded();
                    }
                    Err(error) => wake = wake.min(Instant::now() + health.failed(&error)),
                }
            }
        }
        tokio::select! {
            () = cache.changed() => replaced = None,
            () = sleep_until(wake) => {}
        }
    }
}

/// Runs every source and updates `found`. A feature that cannot be read keeps its last value.
/// Returns the error messages.
async fn scan(
    workers: &mut KeyedWorkers<&'static str, (Features, Vec<String>)>,
    machine: &Arc<dyn Machine>,
    config: &Arc<Config>,
    found: &mut Features,
) -> Vec<String> {
    let is_enabled = |name| config.discovery.as_ref().is_some_and(|it| it.finds(name));
    for (name, source) in SOURCES.into_iter().filter(|(name, _)| is_enabled(name)) {
        let (machine, config) = (machine.clone(), config.clone());
        workers.start(name, format!("find the {name} features"), move |_| {
            let mut collector = Collector::new(&*machine, &config);
            source(&mut collector);
            collector.finish()
        });
    }
    let (deadline, mut errors) = (Instant::now() + SOURCE_TIMEOUT, Vec::new());
    while workers.busy().count() > 0 {
        let Ok((_, (mut features, failures))) = timeout_at(deadline, workers.next_result()).await
        else {
            break;
        };
        std::mem::swap(found, &mut features);
        found.fill_from(&features);
        errors.extend(failures);
    }
    errors.extend(workers.hung(SOURCE_TIMEOUT).map(|(_, message)| message));
    errors
}

/// Writes the NodeFeature unless it is up to date, and returns whether it wrote.
async fn publish(
    client: &Client,
    config: &Config,
    all: &Collection,
    stored: Option<&CachedNodeFeature>,
    features: &Features,
    labels: labels::Labels,
) -> Result<bool, ReconcileError> {
    let is_current = |CachedNodeFeature { metadata, spec }: &CachedNodeFeature| {
        let is_ours = metadata["ownerReferences"][0]["kind"] == "Node"
            && metadata["labels"][NodeFeature::NODE_LABEL] == *config.node;
        is_ours && spec.features == *features && spec.labels == labels
    };
    if stored.is_some_and(is_current) {
        return Ok(false);
    }
    let mut metadata = node_state::owned_by_node(client, &config.node).await?;
    metadata.labels = Some([(NodeFeature::NODE_LABEL.into(), config.node.clone())].into());
    metadata.resource_version =
        stored.and_then(|it| it.metadata["resourceVersion"].as_str().map(Into::into));
    let object = json!({"metadata": metadata, "spec": {"features": features, "labels": labels}});
    let mut object: NodeFeature =
        serde_json::from_value(object).map_err(ReconcileError::EncodeNodeFeature)?;
    client.put(all, &mut object).await?;
    tracing::info!(labels = labels.len(), "published the node's features");
    Ok(true)
}
