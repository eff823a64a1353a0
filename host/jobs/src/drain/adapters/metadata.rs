//! The metadata of a tool's object, and the patches that change the object.

use std::collections::BTreeMap;

use kube::Resource;
use nodeward_model::UnixTime;
use nodeward_model::node::Node;
use nodeward_runtime::objects::Meta;
use nodeward_runtime::{Amendment, Collection, MANAGER, Notice, ObjectRef};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::drain::planner::Demand;

#[derive(Debug, PartialEq)]
pub(super) struct Metadata {
    pub object: ObjectRef,
    collection: Collection,
    pub meta: Meta,
    owners: Vec<Value>,
    /// Whoever other than nodeward has last written the drainer's part of the object, and when.
    pub foreign_write: Option<(String, UnixTime)>,
}

impl Metadata {
    /// `drainers_field` is the path, in managedFields, of a field that only a drainer writes.
    pub fn read<K: Resource<DynamicType = ()>>(object: &Value, drainers_field: &[&str]) -> Self {
        let meta = Meta::deserialize(&object["metadata"]).unwrap_or_default();
        let list = |field: &str| object["metadata"][field].as_array().into_iter().flatten();
        let foreign_writes = list("managedFields").filter_map(|entry| {
            drainers_field.iter().try_fold(&entry["fieldsV1"], |at, name| at.get(name))?;
            let manager = entry["manager"].as_str().filter(|manager| *manager != MANAGER)?;
            let time: jiff::Timestamp = entry["time"].as_str()?.parse().ok()?;
            Some((manager.to_owned(), time.as_second()))
        });
        let namespace = Some(&*meta.namespace).filter(|it| !it.is_empty());
        Self {
            object: ObjectRef::new::<K>(namespace, &meta.name, &meta.uid),
            collection: namespace.map_or_else(Collection::of::<K>, Collection::in_namespace::<K>),
            foreign_write: foreign_writes.max_by_key(|(_, time)| *time),
            owners: list("ownerReferences").cloned().collect(),
            meta,
        }
    }

    pub fn is_deleting(&self) -> bool {
        self.meta.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.meta.finalizers.iter().any(|finalizer| finalizer == name)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.meta.annotations.get(key).map(String::as_str)
    }

    /// Returns the fields of a demand that come from the metadata.
    pub fn demand(&self) -> Demand {
        Demand {
            token: self.meta.uid.as_str().into(),
            labels: self.meta.labels.clone().into_iter().collect(),
            since: self.meta.creation_timestamp.map_or(0, |time| time.as_second()),
            ..Demand::default()
        }
    }

    pub fn notice(&self, reason: &'static str, message: String) -> Notice {
        Notice { object: self.object.clone(), reason: reason.into(), message }
    }

    /// Returns the step of a JSON patch that adds or removes a finalizer, if one is needed. An object
    /// that is being deleted takes no new finalizer.
    pub fn set_finalizer(&self, name: &str, is_wanted: bool) -> Option<Value> {
        let others = self.meta.finalizers.iter().map(String::as_str).filter(|it| *it != name);
        let all = Vec::from_iter(others.chain(is_wanted.then_some(name)));
        let is_due =
            if self.has_finalizer(name) { !is_wanted } else { is_wanted && !self.is_deleting() };
        is_due.then(|| add("/metadata/finalizers", all))
    }

    /// Returns the step that sets these annotations, if any differs. A value of None removes one.
    pub fn set_annotations<const N: usize>(
        &self,
        changes: [(&str, Option<String>); N],
    ) -> Option<Value> {
        let mut all: BTreeMap<_, _> = self.meta.annotations.clone();
        for (key, value) in changes {
            match value {
                Some(value) => all.insert(key.into(), value),
                None => all.remove(key),
            };
        }
        (all != self.meta.annotations).then(|| add("/metadata/annotations", all))
    }

    /// Returns the step that makes the Node an owner, so that the object is deleted along with it.
    pub fn set_owner(&self, node: &Node) -> Option<Value> {
        let owner = json!({"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid});
        let is_due = !self.is_deleting() && self.owners.iter().all(|it| it["uid"] != owner["uid"]);
        is_due.then(|| {
            add("/metadata/ownerReferences", Vec::from_iter(self.owners.iter().chain([&owner])))
        })
    }

    /// Returns the patch of the object that has these steps, if there are any.
    pub fn patch(&self, steps: impl IntoIterator<Item = Option<Value>>) -> Option<Amendment> {
        let steps = Vec::from_iter(steps.into_iter().flatten());
        (!steps.is_empty()).then(|| self.amendment(None, steps))
    }

    pub fn patch_status(&self, status: impl Serialize) -> Amendment {
        self.amendment(Some("status"), vec![add("/status", status)])
    }

    /// The tool's clients write the object too, and act on what it says, so no patch may land late.
    fn amendment(&self, part: Option<&'static str>, steps: Vec<Value>) -> Amendment {
        let version = &self.meta.resource_version;
        let test = json!({"op": "test", "path": "/metadata/resourceVersion", "value": version});
        Amendment {
            collection: self.collection.clone(),
            name: self.meta.name.clone(),
            part,
            steps: [test].into_iter().chain(steps).collect(),
            seen: version.clone(),
        }
    }
}

pub(super) fn add(path: &str, value: impl Serialize) -> Value {
    json!({"op": "add", "path": path, "value": value})
}
