//! The least that any allocator must do: list the nodes, and patch each. It checks nothing.

use std::path::Path;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kube::api::{Api, ListParams, Patch, PatchParams};
use kube::core::PartialObjectMeta;
use nodeward_lab::ControlPlane;
use serde_json::json;

const CONCURRENCY: usize = 32;

pub async fn assign_cidrs(kubeconfig: &Path) -> Result<()> {
    let client: kube::Client = ControlPlane::client_config(kubeconfig).await?.try_into()?;
    let (mut names, mut params) = (Vec::new(), ListParams::default().limit(500));
    loop {
        let page = Api::<Node>::all(client.clone()).list(&params).await?;
        names.extend(page.items.into_iter().filter_map(|node| node.metadata.name));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            break;
        }
    }

    // This type asks for replies with metadata alone.
    let nodes = Api::<PartialObjectMeta<Node>>::all(client);
    let patches = stream::iter(names.iter().enumerate()).map(Ok);
    patches
        .try_for_each_concurrent(CONCURRENCY, async |(n, name)| {
            let cidr = format!("10.{}.{}.0/24", 128 + n / 256, n % 256);
            let patch = Patch::Merge(json!({"spec": {"podCIDR": cidr, "podCIDRs": [cidr]}}));
            nodes.patch(name, &PatchParams::default(), &patch).await.map(drop)
        })
        .await?;
    // Stay, so that memory and CPU can be read.
    std::future::pending().await
}
