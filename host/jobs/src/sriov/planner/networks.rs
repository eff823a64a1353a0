//! Which NetworkAttachmentDefinitions the SriovNetworks call for.
//!
//! Invariant: a definition is deleted only if its network was seen to be deleted, or has moved. One whose
//! network is merely absent stays.

use std::collections::{BTreeMap, BTreeSet};

use nodeward_model::UnixTime;
use serde_json::Value;

use super::cni::{cni_config, means_the_same};

/// An object's namespace and name.
pub type ObjectKey = (String, String);

/// A SriovNetwork.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Network {
    pub key: ObjectKey,
    pub uid: String,
    pub spec: Value,
    pub created: UnixTime,
    pub is_deleting: bool,
    /// The place of the operator's finalizer among the object's, if it has that.
    pub finalizer: Option<usize>,
}

/// A NetworkAttachmentDefinition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Definition {
    pub key: ObjectKey,
    pub uid: String,
    pub resource_version: String,
    pub config: String,
    /// The resource of its annotation, with the prefix.
    pub resource: Option<String>,
    /// The operator's annotation, which names the object that it was made from.
    pub owner: Option<String>,
    /// Whether a SriovNetwork is among its ownerReferences, so that it would go with that CRD.
    pub is_dependent: bool,
}

/// One write that is due.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NetworkWrite {
    Create(Definition),
    /// Changes a definition's configuration or its resource.
    Update(Definition),
    /// Changes only what says who owns a definition.
    Adopt(Definition),
    Delete(Definition),
    /// Lets a deleted network go, as the operator would have.
    RemoveFinalizer(Network),
}

/// Something that keeps a network from its definition, or a definition that has lost its network.
#[derive(Debug, PartialEq, Eq)]
pub enum NetworkRemark<'a> {
    Network(&'a Network, &'static str, String),
    Orphan(&'a Definition),
}

/// All that the definitions are decided from.
pub struct NetworkView<'a> {
    pub networks: Vec<&'a Network>,
    pub definitions: Vec<&'a Definition>,
    /// The networks that someone has deleted, as their [`Network::owner`].
    pub deleted: &'a BTreeSet<String>,
    /// The namespace whose networks may put their definitions elsewhere.
    pub namespace: &'a str,
    /// The resource prefix that the agents report, if one does.
    pub prefix: Option<&'a str>,
}

const OWNER_KIND: &str = "SriovNetwork.sriovnetwork.openshift.io/";

impl Network {
    /// Returns the value of the annotation by which a definition names this network.
    pub fn owner(&self) -> String {
        format!("{OWNER_KIND}{}/{}", self.key.0, self.key.1)
    }

    /// Returns where its definition belongs.
    fn target(&self) -> ObjectKey {
        let namespace = self.spec["networkNamespace"].as_str().filter(|it| !it.is_empty());
        (namespace.unwrap_or(&self.key.0).into(), self.key.1.clone())
    }
}

type Refusal = (&'static str, String);

impl<'a> NetworkView<'a> {
    pub fn plan(&self) -> (Vec<NetworkWrite>, Vec<NetworkRemark<'a>>) {
        let (mut writes, mut remarks) = (Vec::new(), Vec::new());
        let definitions = BTreeMap::from_iter(self.definitions.iter().map(|it| (&it.key, *it)));
        // For each network, the place of its definition once that is as it should be.
        let mut settled = BTreeMap::new();
        for &network in self.networks.iter().filter(|it| !it.is_deleting) {
            let found = definitions.get(&network.target()).copied();
            let wanted = self.definition_for(network, found);
            settled.insert(
                network.owner(),
                found.filter(|it| wanted.as_ref() == Ok(it)).map(|it| &it.key),
            );
            match (wanted, found) {
                (Ok(new), None) => writes.push(NetworkWrite::Create(new)),
                (Ok(new), Some(old)) if new == *old => {}
                (Ok(new), Some(old))
                    if (&new.config, &new.resource) == (&old.config, &old.resource) =>
                {
                    writes.push(NetworkWrite::Adopt(new))
                }
                (Ok(new), Some(_)) => writes.push(NetworkWrite::Update(new)),
                (Err((reason, why)), _) => {
                    remarks.push(NetworkRemark::Network(network, reason, why))
                }
            }
        }
        let mut with_definitions = BTreeSet::new();
        for &definition in &self.definitions {
            let Some(owner) = definition.owner.as_ref().filter(|it| it.starts_with(OWNER_KIND))
            else {
                continue;
            };
            let is_unwanted = match settled.get(owner) {
                Some(place) => place.is_some_and(|key| *key != definition.key),
                None => self.deleted.contains(owner),
            };
            if is_unwanted {
                with_definitions.insert(owner);
                writes.push(NetworkWrite::Delete(definition.clone()));
            } else if !settled.contains_key(owner) {
                remarks.push(NetworkRemark::Orphan(definition));
            }
        }
        let leaving = self.networks.iter().filter(|it| it.is_deleting && it.finalizer.is_some());
        let done = leaving.filter(|it| !with_definitions.contains(&it.owner()));
        writes.extend(done.map(|it| NetworkWrite::RemoveFinalizer(Network::clone(it))));
        (writes, remarks)
    }

    /// Returns the definition as it should be. `found` is the one that is in its place now.
    fn definition_for(
        &self,
        network: &Network,
        found: Option<&Definition>,
    ) -> Result<Definition, Refusal> {
        let (key, owner) = (network.target(), network.owner());
        if key.0 != network.key.0 && network.key.0 != self.namespace {
            let why = format!(
                "only a network in the namespace {} may set networkNamespace",
                self.namespace
            );
            return Err(("Invalid", why));
        } else if !is_namespace_name(&key.0) {
            return Err((
                "Invalid",
                format!("networkNamespace {:?} is not the name of a namespace", key.0),
            ));
        }
        let config =
            cni_config(&key.1, &network.spec).map_err(|error| ("Invalid", error.to_string()))?;
        let name = network.spec["resourceName"].as_str().unwrap_or_default();
        let old_resource = found.and_then(|it| it.resource.as_ref()?.split_once('/'));
        // Earlier releases of the operator did not name the owner.
        let is_ours = |it: &Definition| match &it.owner {
            Some(named) => *named == owner,
            None => old_resource.is_some_and(|(_, old)| old == name),
        };
        if found.is_some_and(|it| !is_ours(it)) {
            let why = format!(
                "the NetworkAttachmentDefinition {}/{} belongs to something else",
                key.0, key.1
            );
            return Err(("Conflict", why));
        }
        let prefix = match (old_resource.map(|(prefix, _)| prefix), self.prefix) {
            (Some(old), Some(new)) if old != new => {
                let why = format!(
                    "its definition has the resource prefix {old}, and the agents have {new}; set their --resource-prefix, or delete the definition"
                );
                return Err(("Conflict", why));
            }
            (Some(prefix), _) | (None, Some(prefix)) => prefix,
            (None, None) => {
                return Err((
                    "NoAgent",
                    "it gets its definition once an agent has reported the resource prefix".into(),
                ));
            }
        };
        let old = found.cloned().unwrap_or_default();
        Ok(Definition {
            config: if means_the_same(&old.config, &config) {
                old.config
            } else {
                format!("{config:#}")
            },
            resource: Some(format!("{prefix}/{name}")),
            owner: Some(owner),
            is_dependent: false,
            key,
            ..old
        })
    }
}

fn is_namespace_name(name: &str) -> bool {
    name.len() <= 63 && name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
