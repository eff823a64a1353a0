//! Reads from a cluster the objects that `migrate` looks at.

use anyhow::Result;
use nodeward_runtime::{Client, Collection, list_all};
use serde_json::Value;

use super::workload::{items, running};

const SRIOV: &str = "sriovnetwork.openshift.io/v1";

/// Each with its API version and its plural.
const KINDS: [(&str, &str, &str); 7] = [
    ("DaemonSet", "apps/v1", "daemonsets"),
    ("Deployment", "apps/v1", "deployments"),
    ("SriovNetworkNodePolicy", SRIOV, "sriovnetworknodepolicies"),
    ("SriovNetworkPoolConfig", SRIOV, "sriovnetworkpoolconfigs"),
    ("SriovOperatorConfig", SRIOV, "sriovoperatorconfigs"),
    ("SriovIBNetwork", SRIOV, "sriovibnetworks"),
    ("OVSNetwork", SRIOV, "ovsnetworks"),
];

pub async fn read(client: &Client) -> Result<Vec<Value>> {
    let managers = Collection::named("v1", "pods", Some("kube-system"))
        .labelled("component=kube-controller-manager");
    let kinds = KINDS
        .map(|(kind, version, plural)| (kind, Collection::named(version, plural, None).optional()));
    let mut objects = Vec::new();
    for (kind, collection) in kinds.into_iter().chain([("Pod", managers)]) {
        for object in
            list_all(client, &collection, |json| serde_json::from_str::<Value>(json)).await?
        {
            // In a list, objects of the built-in kinds do not say what they are.
            objects.push_mut(object?)["kind"] = kind.into();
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
