//! Looks through the cluster for what depends on some keys. It lists, and watches nothing.

use std::collections::BTreeSet;

use nodeward_runtime::{ApiError, Client, Collection, list_all};

use super::dependent::Dependent;
use super::planner::{Dependents, Key, Kind, Options};

/// Each kind that can depend on a key, with its API version and its resource.
const KINDS: [(&str, &str, &str); 13] = [
    ("DaemonSet", "apps/v1", "daemonsets"),
    ("Deployment", "apps/v1", "deployments"),
    ("StatefulSet", "apps/v1", "statefulsets"),
    ("ReplicaSet", "apps/v1", "replicasets"),
    ("ReplicationController", "v1", "replicationcontrollers"),
    ("CronJob", "batch/v1", "cronjobs"),
    ("Job", "batch/v1", "jobs"),
    ("Pod", "v1", "pods"),
    ("PersistentVolume", "v1", "persistentvolumes"),
    ("RuntimeClass", "node.k8s.io/v1", "runtimeclasses"),
    ("MaintenancePool", "nodeward.io/v1alpha1", "maintenancepools"),
    ("ClusterCIDR", "networking.x-k8s.io/v1", "clustercidrs"),
    ("SriovNetworkNodePolicy", "sriovnetwork.openshift.io/v1", "sriovnetworknodepolicies"),
];

/// The most dependents of one kind that are kept, so that a thousand pods do not hide one volume.
const MAX_OF_A_KIND: usize = 5;

/// A search for the dependents of some keys, with what it has found so far.
pub struct Search(pub Dependents);

impl Search {
    pub fn new(keys: BTreeSet<Key>, options: &Options) -> Self {
        let each = keys.into_iter().map(|key| {
            let is_ours = key.kind == Kind::Label && options.node_selector.mentions(&key.name);
            (key, is_ours.then(|| "the controller's --node-selector".into()).into_iter().collect())
        });
        Self(each.collect())
    }

    /// Lists every kind that can depend on a key, and looks at each object.
    pub async fn in_cluster(mut self, client: Client) -> Result<Self, ApiError> {
        for (kind, api_version, resource) in KINDS {
            let all = Collection::named(api_version, resource, None).optional();
            list_all(&client, &all, |json| _ = self.add(kind, json)).await?;
        }
        Ok(self)
    }

    /// Looks at one object. Returns whether its kind is one that can depend on a key.
    pub fn add(&mut self, kind: &str, json: &str) -> bool {
        if KINDS.iter().all(|(known, ..)| *known != kind) {
            return false;
        }
        let Dependent { name, keys } = Dependent::decode(kind, json);
        for key in keys {
            let Some(found) = self.0.get_mut(&key) else { continue };
            let of_this_kind = found.iter().filter(|it| it.split(' ').next() == Some(kind));
            if of_this_kind.count() < MAX_OF_A_KIND {
                found.insert(name.clone());
            }
        }
        true
    }
}
