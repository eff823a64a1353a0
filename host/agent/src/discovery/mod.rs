//! Publishes the node's NodeFeature, as nfd-worker does.

mod cpu;
mod cpuid;
mod devices;
mod features;
mod kernel;
mod labels;
mod local;
mod system;

use std::sync::Arc;
use std::time::Duration;

use features::{Features, Finder};
use nodeward_api::NodeFeature;
use nodeward_runtime::{Cache, Client, Collection};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::crew::Crew;
use crate::{Config, Machine, node_state};

/// How long a round waits for a source.
const PATIENCE: Duration = Duration::from_secs(10);

type Source = fn(&mut Finder);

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

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Stored {
    metadata: Value,
    spec: Spec,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Spec {
    features: Features,
    labels: labels::Labels,
}

pub(crate) async fn run(client: &Client, config: &Config, machine: Arc<dyn Machine>) {
    let all = Collection::in_namespace::<NodeFeature>(&config.namespace);
    let mut cache =
        Cache::start(client, all.clone().having("metadata.name", &config.node), |json| {
            serde_json::from_str::<Stored>(json).unwrap_or_else(|_| Stored {
                metadata: serde_json::from_str::<Value>(json).unwrap_or_default()["metadata"]
                    .take(),
                ..Stored::default()
            })
        });
    let (mut crew, mut trouble) = (Crew::new(), client.health().check("the NodeFeature"));
    let (mut found, mut errors, mut next_round) = (Features::default(), Vec::new(), Instant::now());
    // The version that the last write replaced, so that it is not sent again before the watch shows it.
    let mut replaced = None;
    loop {
        if Instant::now() >= next_round {
            let earlier = std::mem::replace(
                &mut errors,
                round(&mut crew, &machine, &config.node, &mut found).await,
            );
            errors
                .iter()
                .filter(|it| !earlier.contains(it))
                .for_each(|error| tracing::warn!("{error}; its last values stay"));
            next_round = Instant::now() + config.resync;
        }
        let mut wake = next_round;
        if let Ok(snapshot) = cache.snapshot() {
            let stored = snapshot.iter().next().map(|it| &**it);
            stored.iter().for_each(|stored| found.fill_from(&stored.spec.features));
            let version = Some(stored.map(|it| it.metadata["resourceVersion"].clone()));
            if version != replaced {
                match publish(client, config, &all, stored, &found).await {
                    Ok(is_written) => {
                        replaced = version.filter(|_| is_written);
                        trouble.succeeded();
                    }
                    Err(error) => wake = wake.min(Instant::now() + trouble.failed(&error)),
                }
            }
        }
        tokio::select! {
            () = cache.changed() => replaced = None,
            () = sleep_until(wake) => {}
        }
    }
}

/// What a source fails to find stays as it was. Returns the failures.
async fn round(
    crew: &mut Crew<&'static str, (Features, Vec<String>)>,
    machine: &Arc<dyn Machine>,
    node: &str,
    found: &mut Features,
) -> Vec<String> {
    for (name, source) in SOURCES {
        let (machine, node) = (machine.clone(), node.to_owned());
        crew.start(name, format!("find the {name} features"), move |_| {
            let mut finder = Finder::new(&*machine, &node);
            source(&mut finder);
            finder.finish()
        });
    }
    let (deadline, mut errors) = (Instant::now() + PATIENCE, Vec::new());
    while crew.busy().count() > 0 {
        let Ok((_, (mut features, failures))) = timeout_at(deadline, crew.next()).await else {
            break;
        };
        std::mem::swap(found, &mut features);
        found.fill_from(&features);
        errors.extend(failures);
    }
    errors.extend(crew.hung(PATIENCE).map(|(_, words)| words));
    errors
}

/// Returns whether it had to write.
async fn publish(
    client: &Client,
    config: &Config,
    all: &Collection,
    stored: Option<&Stored>,
    features: &Features,
) -> Result<bool, String> {
    let labels = labels::of(features);
    let is_current = |Stored { metadata, spec }: &Stored| {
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
        serde_json::from_value(object).map_err(|error| error.to_string())?;
    client.put(all, &mut object).await.map_err(|error| error.to_string())?;
    tracing::info!(labels = labels.len(), "published the node's features");
    Ok(true)
}
