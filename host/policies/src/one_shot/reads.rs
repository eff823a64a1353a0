//! The objects that a policy reads, for a command.

use std::collections::BTreeMap;

use nodeward_model::label_selector::LabelSelector;
use nodeward_model::reads::Reads;
use nodeward_model::text::Pairs;
use nodeward_runtime::objects::Read;
use nodeward_runtime::source::Document;
use nodeward_runtime::{ApiError, list_all};
use serde_json::Value;

use super::{EditStage, OneShotPolicies};
use crate::ReadSpec;

impl OneShotPolicies {
    /// Lists what a policy reads, with the files laid over it unless the stage is `Before`.
    pub async fn reads(&self, specs: &[ReadSpec], stage: EditStage) -> Result<Reads, ApiError> {
        let mut reads = Reads::new();
        for spec in specs {
            let mut objects = match &self.source.client {
                Some(client) => list_all(client, &spec.collection(), Read::decode).await?,
                None => Vec::new(),
            };
            for document in self.source.documents.iter().filter(|_| stage != EditStage::Before) {
                if let Some(read) = select(spec, document) {
                    self.source.kinds_read.borrow_mut().insert(document.kind.clone());
                    objects.push(read);
                }
            }
            // This is the order of the controller's cache. An object in a file replaces the live
            // one with the same key.
            let by_key = objects.into_iter().map(|Read { object, .. }| {
                (format!("{}/{}", object.id.namespace, object.id.name), object)
            });
            let sorted = by_key.collect::<BTreeMap<_, _>>().into_values();
            reads.insert(spec.name.clone(), sorted.collect());
        }
        Ok(reads)
    }
}

/// Decodes the document if this entry of `reads.yaml` selects it. An object with no namespace is
/// taken to be in the one that is read.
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
        .matches(&labels.collect::<Pairs>())
        .then(|| Read::decode(&object.to_string()))
}

/// Whether the resource's name is the English plural of the kind. A file does not name the
/// resource.
fn is_plural(resource: &str, kind: &str) -> bool {
    let kind = kind.to_lowercase();
    resource.strip_prefix(&kind).is_some_and(|ending| ["", "s", "es"].contains(&ending))
        || kind.strip_suffix('y').is_some_and(|stem| resource.strip_suffix("ies") == Some(stem))
}
