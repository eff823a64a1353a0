//! The objects that a policy reads, for a command.

use std::sync::Arc;

use anyhow::Result;
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::reads::Reads;
use nodeward_policies::ReadSpec;
use nodeward_runtime::list_all;
use nodeward_runtime::objects::Read;
use serde_json::Value;

use super::{Edition, Reader, lay_over};
use crate::files::Document;

impl Reader {
    pub(super) async fn reads(&self, specs: &[ReadSpec], edition: Edition) -> Result<Reads> {
        let mut reads = Reads::new();
        for spec in specs {
            let mut objects: Vec<Arc<Read>> = match &self.client {
                Some(client) => {
                    list_all(client, &spec.collection(), |json| Read::decode(json).into()).await?
                }
                None => Vec::new(),
            };
            let given = self.documents.iter().filter(|_| edition != Edition::Before).filter_map(
                |document| {
                    let read = select(spec, document)?;
                    self.kinds_read.borrow_mut().insert(document.kind.clone());
                    Some(read)
                },
            );
            // In the order of the controller's cache.
            lay_over(&mut objects, given, |read| {
                format!("{}/{}", read.object.id.namespace, read.object.id.name)
            });
            reads.insert(
                spec.name.clone(),
                objects.iter().map(|read| read.object.clone()).collect(),
            );
        }
        Ok(reads)
    }
}

/// An object with no namespace is taken to be in the one that is read.
fn select(spec: &ReadSpec, document: &Document) -> Option<Read> {
    let is_in =
        |given: &str, wanted: &str| given.is_empty() || wanted.is_empty() || given == wanted;
    if !(is_plural(&spec.resource, &document.kind)
        && is_in(&document.api_version, &spec.api_version)
        && is_in(&document.namespace, &spec.namespace))
    {
        return None;
    }
    let mut object: Value = serde_json::from_str(&document.json).ok()?;
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    if !spec.namespace.is_empty() {
        metadata.insert("namespace".into(), spec.namespace.clone().into());
    }
    let labels = metadata.get("labels").and_then(Value::as_object).into_iter().flatten();
    let labels = labels.map(|(key, value)| {
        (key.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into))
    });
    LabelSelector::parse(&spec.selector)
        .ok()?
        .matches(&labels.collect())
        .then(|| Read::decode(&object.to_string()))
}

/// A file does not say what its kind's resource is called, so this goes by English.
fn is_plural(resource: &str, kind: &str) -> bool {
    let kind = kind.to_lowercase();
    resource.strip_prefix(&kind).is_some_and(|ending| ["", "s", "es"].contains(&ending))
        || kind.strip_suffix('y').is_some_and(|stem| resource.strip_suffix("ies") == Some(stem))
}
