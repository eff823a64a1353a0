//! Reads from a cluster the objects that `migrate` looks at.

use anyhow::Result;
use nodeward_runtime::{Client, Collection, list_all};
use serde_json::Value;

use super::workload::{items, running};

const SRIOV: &str = "sriovnetwork.openshift.io/v1";

/// The API version and the plural of each kind that is listed in all namespaces.
const KINDS: [(&str, &str); 7] = [
    ("apps/v1", "daemonsets"),
    ("apps/v1", "deployments"),
    (SRIOV, "sriovnetworknodepolicies"),
    (SRIOV, "sriovnetworkpoolconfigs"),
    (SRIOV, "sriovoperatorconfigs"),
    (SRIOV, "sriovibnetworks"),
    (SRIOV, "ovsnetworks"),
];

pub async fn read(client: &Client) -> Result<Vec<Value>> {
    let managers = Collection::named("v1", "pods", Some("kube-system"))
        .labelled("component=kube-controller-manager");
    let kinds = KINDS.map(|(version, plural)| Collection::named(version, plural, None).optional());
    let mut objects = Vec::new();
    for collection in kinds.into_iter().chain([managers]) {
        for object in
            list_all(client, &collection, |json| serde_json::from_str::<Value>(json)).await?
        {
            objects.push(object?);
        }
    }
    let mut config_maps = Vec::new();
    for workload in
        ["nfd-master", "nfd-worker"].iter().flat_map(|program| running(&objects, program))
    {
        let all = Collection::named("v1", "configmaps", Some(workload.namespace));
        for name in
            items(&workload.pod["volumes"]).filter_map(|it| it["configMap"]["name"].as_str())
        {
            config_maps.extend(client.get::<Value>(&all, name).await?);
        }
    }
    Ok([objects, config_maps].concat())
}
