//! Reads SriovNetworks and NetworkAttachmentDefinitions, and writes what the planner calls for.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Namespace;
use kube::Resource;
use kube::api::Patch;
use nodeward_api::{NetworkAttachmentDefinition, SriovNetwork};
use nodeward_model::list::List;
use nodeward_model::text::printable;
use nodeward_runtime::retry_queue::RetryQueue;
use nodeward_runtime::source::{Object, Source};
use nodeward_runtime::{ApiError, Client, Collection, Notice, ObjectRef};
use serde_json::{Value, json};

use super::flags::Config;
use super::input::Objects;
use super::planner::networks::{Definition, Network, NetworkRemark, NetworkView, NetworkWrite};
use crate::drain::input::installed_since;
use crate::object_status::RawObject;

const RESOURCE: &str = "k8s.v1.cni.cncf.io/resourceName";
const OWNER: &str = "sriovnetwork.openshift.io/owner-ref";
const FINALIZER: &str = "netattdef.finalizers.sriovnetwork.openshift.io";

#[derive(Debug, PartialEq)]
struct NetworkObject(Network);

#[derive(Debug, PartialEq)]
struct DefinitionObject(Definition);

impl Object for NetworkObject {
    type Kind = SriovNetwork;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        |json| {
            let RawObject { metadata, spec, .. } = RawObject::read(json);
            Self(Network {
                created: metadata.creation_timestamp.map_or(0, |it| it.as_second()),
                is_deleting: metadata.deletion_timestamp.is_some(),
                finalizer: metadata.finalizers.iter().position(|it| it == FINALIZER),
                key: (metadata.namespace, metadata.name),
                uid: metadata.uid,
                spec,
            })
        }
    }

    fn all() -> Collection {
        Collection::of::<SriovNetwork>().optional()
    }
}

impl Object for DefinitionObject {
    type Kind = NetworkAttachmentDefinition;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        |json| {
            let RawObject { mut metadata, spec, .. } = RawObject::read(json);
            let whole: Value = serde_json::from_str(json).unwrap_or_default();
            let mut owners = whole["metadata"]["ownerReferences"].as_array().into_iter().flatten();
            Self(Definition {
                config: spec["config"].as_str().unwrap_or_default().into(),
                resource: metadata.annotations.remove(RESOURCE),
                owner: metadata.annotations.remove(OWNER),
                is_dependent: owners.any(|it| it["kind"] == "SriovNetwork"),
                key: (metadata.namespace, metadata.name),
                uid: metadata.uid,
                resource_version: metadata.resource_version,
            })
        }
    }

    fn all() -> Collection {
        Collection::of::<NetworkAttachmentDefinition>().optional()
    }
}

/// The networks and the definitions of one pass.
#[derive(Clone, Debug, Default)]
pub struct Networks {
    networks: List<NetworkObject>,
    definitions: List<DefinitionObject>,
}

impl Networks {
    pub async fn read<S: Source>(source: &S, config: &Config) -> Result<Self, S::Error> {
        let (networks, definitions) = tokio::join!(
            source.list(NetworkObject::all().by_default_in(&config.policy_namespace)),
            source.list(DefinitionObject::all()),
        );
        Ok(Self { networks: networks?, definitions: definitions? })
    }

    /// Returns the writes that are due, and a notice for each problem.
    pub fn plan(
        &self,
        config: &Config,
        objects: &Objects,
        deleted: &BTreeSet<String>,
    ) -> (Vec<NetworkWrite>, Vec<Notice>) {
        let mut prefixes = objects.states.iter().map(|it| &*it.state.report.resource_prefix);
        let view = NetworkView {
            networks: self.networks.iter().map(|it| &it.0).collect(),
            definitions: self.definitions.iter().map(|it| &it.0).collect(),
            deleted,
            namespace: &config.policy_namespace,
            prefix: prefixes.find(|prefix| !prefix.is_empty()),
        };
        let (writes, remarks) = view.plan();
        let notice = |remark| match remark {
            NetworkRemark::Network(network, reason, why) => about(network, reason, &why),
            NetworkRemark::Orphan(Definition { key, uid, .. }) => Notice {
                object: ObjectRef::new::<NetworkAttachmentDefinition>(Some(&key.0), &key.1, uid),
                reason: "NetworkMissing".into(),
                message: format!(
                    "its SriovNetwork is gone; restore that, or delete this from the namespace {}",
                    key.0
                ),
            },
        };
        (writes, remarks.into_iter().map(notice).collect())
    }
}

fn about(Network { key, uid, .. }: &Network, reason: &'static str, why: &str) -> Notice {
    let object = ObjectRef::new::<SriovNetwork>(Some(&key.0), &key.1, uid);
    Notice { object, reason: reason.into(), message: printable(why, 900) }
}

/// What the controller keeps between passes in order to write definitions.
#[derive(Default)]
pub struct NetworkWriter {
    /// The networks of the last pass.
    known: List<NetworkObject>,
    /// The [`Network::owner`] of each network that someone has deleted, while a definition names
    /// it.
    deleted: BTreeSet<String>,
    pub writes: RetryQueue<NetworkWrite, ()>,
}

impl NetworkWriter {
    /// Starts the writes that are due, and returns the notices.
    pub async fn reconcile(
        &mut self,
        client: &Client,
        config: &Config,
        objects: &Objects,
        all: &Networks,
    ) -> Result<Vec<Notice>, ApiError> {
        self.note_deletions(client, all).await?;
        let (writes, mut notices) = all.plan(config, objects, &self.deleted);
        self.writes.finished();
        for write in self.writes.due(&writes) {
            let (client, words) = (client.clone(), describe(&write));
            self.writes.start(write.clone(), async move {
                send(client, write).await.inspect(|()| tracing::info!("done: {words}"))
            });
        }
        notices.extend(self.writes.failures().filter_map(|(write, error)| {
            let is_its = |it: &&Network| match write {
                NetworkWrite::Create(of)
                | NetworkWrite::Update(of)
                | NetworkWrite::Adopt(of)
                | NetworkWrite::Delete(of) => of.owner == Some(it.owner()),
                NetworkWrite::RemoveFinalizer(network) => network.uid == it.uid,
            };
            Some(about(
                all.networks.iter().map(|it| &it.0).find(is_its)?,
                "RequestFailed",
                &error.to_string(),
            ))
        }));
        Ok(notices)
    }

    /// Updates the set of deleted networks. A network that has gone with its CRD or its namespace
    /// does not count as deleted.
    async fn note_deletions(&mut self, client: &Client, all: &Networks) -> Result<(), ApiError> {
        let live = || all.networks.iter().filter(|it| !it.0.is_deleting);
        let live_keys: BTreeSet<_> = live().map(|it| &it.0.key).collect();
        let earlier = self.known.iter().filter(|it| !it.0.is_deleting);
        let gone: Vec<_> = earlier
            .chain(all.networks.iter().filter(|it| it.0.is_deleting))
            .filter(|it| !live_keys.contains(&it.0.key) && !self.deleted.contains(&it.0.owner()))
            .cloned()
            .collect();
        for network in gone {
            let Network { key: (namespace, _), created, .. } = &network.0;
            let namespace =
                client.get::<Namespace>(&Collection::of::<Namespace>(), namespace).await?;
            if namespace.is_some_and(|it| it.metadata.deletion_timestamp.is_none())
                && *created >= installed_since(client, &NetworkObject::all()).await?
            {
                self.deleted.insert(network.0.owner());
            }
        }
        let has_definition =
            |owner: &String| all.definitions.iter().any(|it| it.0.owner.as_ref() == Some(owner));
        self.deleted.retain(has_definition);
        if !self.deleted.is_empty() {
            // A network that has been created again is no longer deleted.
            for network in live() {
                self.deleted.remove(&network.0.owner());
            }
        }
        self.known = all.networks.clone();
        Ok(())
    }
}

async fn send(client: Client, write: NetworkWrite) -> Result<(), ApiError> {
    let definitions =
        |it: &Definition| Collection::in_namespace::<NetworkAttachmentDefinition>(&it.key.0);
    match write {
        NetworkWrite::Create(it) | NetworkWrite::Update(it) | NetworkWrite::Adopt(it) => {
            let annotations = json!({RESOURCE: it.resource, OWNER: it.owner});
            let mut object = json!({
                "apiVersion": NetworkAttachmentDefinition::api_version(&()),
                "kind": NetworkAttachmentDefinition::kind(&()),
                "metadata": {"name": it.key.1, "annotations": annotations, "ownerReferences": null},
                "spec": {"config": it.config},
            });
            if it.resource_version.is_empty() {
                return client.create_strictly(&definitions(&it), &object, false).await;
            }
            object["metadata"]["resourceVersion"] = it.resource_version.clone().into();
            client.patch(&definitions(&it), &it.key.1, Patch::Merge(object)).await
        }
        NetworkWrite::Delete(it) => client.delete(&definitions(&it), &it.key.1, &it.uid).await,
        NetworkWrite::RemoveFinalizer(Network { key, finalizer, .. }) => {
            let path = format!("/metadata/finalizers/{}", finalizer.unwrap_or_default());
            let steps = json!([{"op": "test", "path": path, "value": FINALIZER}, {"op": "remove", "path": path}]);
            client
                .json_patch(&Collection::in_namespace::<SriovNetwork>(&key.0), &key.1, None, &steps)
                .await
        }
    }
}

/// Says in words what a write does, for `plan`.
pub fn describe(write: &NetworkWrite) -> String {
    let (verb, (namespace, name)) = match write {
        NetworkWrite::Create(it) => ("create the NetworkAttachmentDefinition", &it.key),
        NetworkWrite::Adopt(it) => ("adopt the NetworkAttachmentDefinition", &it.key),
        NetworkWrite::Update(it) => ("update the NetworkAttachmentDefinition", &it.key),
        NetworkWrite::Delete(it) => ("delete the NetworkAttachmentDefinition", &it.key),
        NetworkWrite::RemoveFinalizer(it) => {
            ("remove the operator's finalizer from the SriovNetwork", &it.key)
        }
    };
    format!("{verb} {namespace}/{name}")
}
