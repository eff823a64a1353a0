//! The least that any program must do for each job. It checks nothing.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kube::api::{Api, ListParams, Patch, PatchParams};
use kube::core::{ObjectList, PartialObjectMeta, Request};
use nodeward_lab::{ControlPlane, paths};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const CONCURRENCY: usize = 32;

#[derive(Clone, Deserialize)]
struct Object<S> {
    metadata: Named,
    spec: S,
}

#[derive(Clone, Deserialize)]
struct Named {
    name: String,
}

#[derive(Clone, Deserialize)]
struct Unread {}

#[derive(Clone, Deserialize)]
struct Requested {
    labels: BTreeMap<String, String>,
}

/// Lists the nodes, and patches each.
pub async fn assign_cidrs(kubeconfig: &Path) -> Result<()> {
    list_and_patch(kubeconfig, paths::NODES, 500, |n, Unread {}| {
        let cidr = format!("10.{}.{}.0/24", 128 + n / 256, n % 256);
        json!({"spec": {"podCIDR": cidr, "podCIDRs": [cidr]}})
    })
    .await
}

/// Lists the features, and gives each node the labels that its own asks for. It runs no rule.
pub async fn copy_labels(kubeconfig: &Path) -> Result<()> {
    list_and_patch(kubeconfig, paths::FEATURES, 100, |_, Requested { labels }| {
        let labels = labels
            .into_iter()
            .map(|(key, value)| (format!("feature.node.kubernetes.io/{key}"), value));
        json!({"metadata": {"labels": labels.collect::<BTreeMap<_, _>>()}})
    })
    .await
}

/// Patches the Node that has each object's name.
async fn list_and_patch<S: Clone + DeserializeOwned>(
    kubeconfig: &Path,
    path: &str,
    page_size: u32,
    patch: impl Fn(usize, S) -> Value,
) -> Result<()> {
    let client: kube::Client = ControlPlane::client_config(kubeconfig).await?.try_into()?;
    let (mut objects, mut params) = (Vec::new(), ListParams::default().limit(page_size));
    loop {
        let page: ObjectList<Object<S>> = client.request(Request::new(path).list(&params)?).await?;
        objects.extend(page.items.into_iter().map(|object| (object.metadata.name, object.spec)));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            break;
        }
    }

    // This type asks for replies with metadata alone.
    let nodes = Api::<PartialObjectMeta<Node>>::all(client);
    let patches = stream::iter(objects.into_iter().enumerate()).map(Ok);
    patches
        .try_for_each_concurrent(CONCURRENCY, async |(n, (name, spec))| {
            let patch = Patch::Merge(patch(n, spec));
            nodes.patch(&name, &PatchParams::default(), &patch).await.map(drop)
        })
        .await?;
    // Stay, so that memory and CPU can be read.
    std::future::pending().await
}
