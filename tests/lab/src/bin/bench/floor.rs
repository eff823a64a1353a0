//! The least that any program must do for each job. It checks nothing.
//!
//! It lists and patches with nodeward's own HTTP client, so that no ratio is owed to a better one.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kube::api::Patch;
use nodeward_lab::{Api, ControlPlane, paths, pod_cidrs};
use nodeward_runtime::{Client, Collection, list_all};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const CONCURRENCY: usize = 32;

#[derive(Deserialize)]
struct Object<S> {
    metadata: Named,
    spec: S,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Unread {}

#[derive(Deserialize)]
struct Requested {
    labels: BTreeMap<String, String>,
}

/// Lists the nodes, and patches each.
pub async fn assign_cidrs(kubeconfig: &Path) -> Result<()> {
    list_and_patch(kubeconfig, nodes(), |n, Unread {}| cidr_patch(n)).await
}

/// Gives a node the block with this index.
fn cidr_patch(index: usize) -> Value {
    let cidr = format!("10.{}.{}.0/24", 128 + index / 256, index % 256);
    json!({"spec": {"podCIDR": cidr, "podCIDRs": [cidr]}})
}

/// Watches the nodes, and patches each new one. `with_ledger` adds a write to the AddressLedger
/// before each patch, which is the least that keeps two leaders from giving out one block.
pub async fn serve_joins(kubeconfig: &Path, with_ledger: bool) -> Result<()> {
    let config = ControlPlane::client_config(kubeconfig).await?;
    let (api, client) = (Api::new(config.clone().try_into()?), Client::new(config)?);
    let mut served = 0;
    let each = |node: Value, _| {
        if pod_cidrs(&node).is_empty() {
            served += 1;
            let client = client.clone();
            tokio::spawn(async move {
                let name = node["metadata"]["name"].as_str().unwrap_or_default();
                if with_ledger {
                    let ledgers = Collection::named("nodeward.io/v1alpha1", "addressledgers", None);
                    let patch = Patch::Merge(json!({"spec": {"epoch": 1000 + served}}));
                    client.patch(&ledgers, "cluster", patch).await?;
                }
                client.patch(&nodes(), name, Patch::Merge(cidr_patch(32_000 + served))).await
            });
        }
        ControlFlow::Continue(())
    };
    api.watch(paths::NODES, api.version(paths::NODES).await, each).await
}

/// Lists the features, and gives each node the labels that its own asks for. It runs no rule.
pub async fn copy_labels(kubeconfig: &Path) -> Result<()> {
    let features = Collection::named("nfd.k8s-sigs.io/v1alpha1", "nodefeatures", None);
    list_and_patch(kubeconfig, features.in_pages_of(100), |_, Requested { labels }| {
        let labels = labels
            .into_iter()
            .map(|(key, value)| (format!("feature.node.kubernetes.io/{key}"), value));
        json!({"metadata": {"labels": labels.collect::<BTreeMap<_, _>>()}})
    })
    .await
}

fn nodes() -> Collection {
    Collection::of::<Node>()
}

/// Patches the Node that has each object's name.
async fn list_and_patch<S: DeserializeOwned>(
    kubeconfig: &Path,
    listed: Collection,
    patch: impl Fn(usize, S) -> Value,
) -> Result<()> {
    let client = Client::new(ControlPlane::client_config(kubeconfig).await?)?;
    let objects =
        list_all(&client, &listed, |json| serde_json::from_str::<Object<S>>(json)).await?;

    let nodes = nodes();
    let patches = stream::iter(objects.into_iter().enumerate()).map(Ok);
    patches
        .try_for_each_concurrent(CONCURRENCY, async |(n, object)| {
            let Object { metadata, spec } = object?;
            anyhow::Ok(client.patch(&nodes, &metadata.name, Patch::Merge(patch(n, spec))).await?)
        })
        .await?;
    // Stay, so that memory and CPU can be read.
    std::future::pending().await
}
