//! What a control plane held before its first test, and how it is put back to that.
//!
//! Objects are removed in etcd, so that no finalizer or grace period can keep one.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use http::Method;
use serde_json::{Value, json};

use crate::etcd::{Entry, Etcd, Seed};
use crate::{Api, ControlPlane, User, chart, paths, until};

/// The built-in resources that can be put back: each one's prefix in etcd, and its path in the API.
/// Others, such as CRDs and admission policies, leave state in the API server's memory.
const RESTORABLE: [(&str, &str); 25] = [
    ("clusterrolebindings/", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"),
    ("clusterroles/", "/apis/rbac.authorization.k8s.io/v1/clusterroles"),
    ("configmaps/", "/api/v1/configmaps"),
    ("controllerrevisions/", "/apis/apps/v1/controllerrevisions"),
    ("cronjobs/", "/apis/batch/v1/cronjobs"),
    ("daemonsets/", "/apis/apps/v1/daemonsets"),
    ("deployments/", "/apis/apps/v1/deployments"),
    ("events/", paths::EVENTS),
    ("jobs/", "/apis/batch/v1/jobs"),
    ("leases/", "/apis/coordination.k8s.io/v1/leases"),
    ("minions/", paths::NODES),
    ("namespaces/", "/api/v1/namespaces"),
    ("persistentvolumeclaims/", "/api/v1/persistentvolumeclaims"),
    ("persistentvolumes/", "/api/v1/persistentvolumes"),
    ("poddisruptionbudgets/", "/apis/policy/v1/poddisruptionbudgets"),
    ("pods/", paths::PODS),
    ("replicasets/", "/apis/apps/v1/replicasets"),
    ("rolebindings/", "/apis/rbac.authorization.k8s.io/v1/rolebindings"),
    ("roles/", "/apis/rbac.authorization.k8s.io/v1/roles"),
    ("runtimeclasses/", "/apis/node.k8s.io/v1/runtimeclasses"),
    ("secrets/", "/api/v1/secrets"),
    ("serviceaccounts/", "/api/v1/serviceaccounts"),
    ("statefulsets/", "/apis/apps/v1/statefulsets"),
    ("storageclasses/", "/apis/storage.k8s.io/v1/storageclasses"),
    ("volumeattachments/", "/apis/storage.k8s.io/v1/volumeattachments"),
];

/// The API server writes these keys for itself, at any time.
const SERVERS_OWN: [&str; 2] = ["apiregistration.k8s.io/", "leases/kube-system/apiserver-"];

/// After a test with more writes than this, a new control plane is the quicker one.
const MOST_WRITES: u64 = 2000;

pub struct Baseline {
    entries: BTreeMap<String, Entry>,
    /// [`RESTORABLE`], and the custom resources.
    resources: Vec<(String, String)>,
    permissions: BTreeSet<String>,
    /// etcd's revision when the last test began.
    revision: u64,
}

impl Baseline {
    pub async fn record(plane: &ControlPlane) -> Result<Self> {
        let etcd = Etcd::new(&plane.servers.etcd_url)?;
        let custom = plane.api.list(paths::CRDS).await.into_iter().map(|crd| {
            let spec = &crd["spec"];
            let [group, version, plural] =
                [&spec["group"], &spec["versions"][0]["name"], &spec["names"]["plural"]]
                    .map(|it| it.as_str().unwrap_or_default());
            (format!("{group}/{plural}/"), format!("/apis/{group}/{version}/{plural}"))
        });
        let built_in = RESTORABLE.map(|(prefix, path)| (prefix.into(), path.into()));
        Ok(Self {
            entries: entries(&etcd, true).await?,
            resources: custom.chain(built_in).collect(),
            permissions: permissions(&as_controller(plane).await).await?,
            revision: etcd.revision().await?,
        })
    }

    /// What a new etcd needs to begin with this baseline. The Service names the API server's port.
    pub fn seed(&self) -> Seed {
        let is_portable = |key: &str| !key.starts_with("services/") && !key.starts_with("ipaddr");
        let entries = self.entries.iter().filter(|(key, _)| is_portable(key));
        Seed(entries.map(|(key, entry)| (key.clone(), entry.value.clone())).collect())
    }

    /// When this succeeds, etcd, the API server's caches and its authorizer all show the baseline.
    /// When it fails, the control plane must not be used again.
    pub async fn restore(&mut self, plane: &ControlPlane) -> Result<()> {
        ensure!(!plane.servers.has_died(), "a server has exited");
        let etcd = Etcd::new(&plane.servers.etcd_url)?;
        let writes = etcd.revision().await? - self.revision;
        ensure!(writes <= MOST_WRITES, "the last test made {writes} writes");
        until("the last test's requests have ended", async || is_idle(&plane.api).await).await;

        // For each resource, the revision of our last write to it.
        let mut written = BTreeMap::new();
        for key in self.differences(&etcd).await? {
            let resource = self.resources.iter().find(|(prefix, _)| key.starts_with(prefix));
            let (prefix, _) = resource.with_context(|| format!("the last test changed {key}"))?;
            let revision = match self.entries.get_mut(&key) {
                Some(entry) => {
                    entry.revision = etcd.put(&key, &entry.value).await?;
                    Some(entry.revision)
                }
                None => etcd.delete(&key).await?,
            };
            written.extend(revision.map(|revision| (prefix, revision)));
        }

        for (prefix, path) in &self.resources {
            let stored = self.entries.iter().filter(|(key, _)| key.starts_with(prefix));
            let stored: BTreeSet<_> = stored.map(|(_, entry)| entry.revision).collect();
            let since = written.get(prefix).copied().unwrap_or(0);
            cache_shows(&plane.api, path, since, &stored).await;
        }
        let controller = as_controller(plane).await;
        until("the authorizer has caught up", async || {
            permissions(&controller).await.is_ok_and(|now| now == self.permissions)
        })
        .await;

        let late = self.differences(&etcd).await?;
        ensure!(late.is_empty(), "something still writes to {late:?}");
        self.revision = etcd.revision().await?;
        Ok(())
    }

    /// The keys that have been added, changed or deleted.
    async fn differences(&self, etcd: &Etcd) -> Result<BTreeSet<String>> {
        let now = entries(etcd, false).await?;
        let differs = |key: &&String| {
            let [now, then] = [&now, &self.entries].map(|all| all.get(*key).map(|it| it.revision));
            now != then
        };
        Ok(now.keys().chain(self.entries.keys()).filter(differs).cloned().collect())
    }
}

async fn entries(etcd: &Etcd, with_values: bool) -> Result<BTreeMap<String, Entry>> {
    let mut entries = etcd.entries(with_values).await?;
    entries.retain(|key, _| !SERVERS_OWN.iter().any(|prefix| key.starts_with(prefix)));
    Ok(entries)
}

/// Whether this is the only request that the API server has. A write can outlast its sender.
async fn is_idle(api: &Api) -> bool {
    let table = api.text("/debug/api_priority_and_fairness/dump_priority_levels").await;
    let table = table.expect("the API server answers");
    let mut rows = table.lines().map(|line| line.split(',').map(str::trim).collect::<Vec<_>>());
    let header = rows.next().unwrap_or_default();
    let columns = ["WaitingRequests", "ExecutingRequests"]
        .map(|name| header.iter().position(|it| *it == name).expect("the table has the column"));
    let counts = rows.flat_map(|row| columns.map(|column| row.get(column)?.parse::<u32>().ok()));
    counts.flatten().sum::<u32>() <= 1
}

/// Waits until the API server's cache has reached revision `since`, and has just these versions.
async fn cache_shows(api: &Api, path: &str, since: u64, versions: &BTreeSet<u64>) {
    let path = format!("{path}?resourceVersion={since}&resourceVersionMatch=NotOlderThan");
    let version = |object: &Value| object["metadata"]["resourceVersion"].as_str()?.parse().ok();
    let is_servers_own = |object: &&Value| {
        object["metadata"]["labels"].get("apiserver.kubernetes.io/identity").is_some()
    };
    until(&format!("the cache of {path} has caught up"), async || {
        let list = api.send(Method::GET, &path, "application/json", &Value::Null).await;
        list.is_ok_and(|list| {
            let objects = list["items"].as_array().into_iter().flatten();
            objects.filter(|it| !is_servers_own(it)).filter_map(version).collect::<BTreeSet<u64>>()
                == *versions
        })
    })
    .await;
}

async fn as_controller(plane: &ControlPlane) -> Api {
    plane.api_with(&plane.servers.token(User::Nodeward)).await
}

/// What the authorizer lets this user do in nodeward's namespace.
async fn permissions(user: &Api) -> Result<BTreeSet<String>> {
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectRulesReview",
        "spec": {"namespace": chart::NAMESPACE},
    });
    let reply =
        user.send(Method::POST, &paths::collection(&review), "application/json", &review).await?;
    let rules = reply["status"]["resourceRules"].as_array().context("the review has no rules")?;
    Ok(rules.iter().map(Value::to_string).collect())
}
