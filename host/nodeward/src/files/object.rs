//! Converts objects as people write them into objects as the API server would store them.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use nodeward_api::{BrakeLedger, HostStatus};
use nodeward_jobs::Job;
use nodeward_runtime::source::{Document, Kind};
use serde_json::Value;
use serde_path_to_error::Segment;

use super::place::{self, Place, Step};
use super::schema::{Remarks, SchemaChecker};
use crate::jobs::for_each_job;

/// Collects the objects and the warnings from a series of files.
#[derive(Default)]
pub struct Collector {
    pub documents: Vec<Document>,
    pub remarks: Remarks,
    /// The schema of each kind that has been seen so far, by its API version and its name.
    schemas: HashMap<(String, String), Value>,
}

impl Collector {
    pub fn add_file(&mut self, name: &str, text: String) -> Result<()> {
        let kinds = known_kinds();
        place::parse(name, text)?
            .into_iter()
            .try_for_each(|(place, value)| self.add(&kinds, place, value))
    }

    /// Adds the object, or the objects of a list.
    fn add(&mut self, kinds: &[Kind], place: Place, mut value: Value) -> Result<()> {
        match &mut value {
            Value::Null => return Ok(()),
            Value::Array(items) => {
                let mut items = items.drain(..).enumerate();
                return items.try_for_each(|(index, item)| {
                    self.add(kinds, place.and([Step::Item(index)]), item)
                });
            }
            Value::Object(_) => {}
            _ => bail!("{place}: this is not a Kubernetes object"),
        }
        let kind = value["kind"].as_str().unwrap_or_default().to_owned();
        if let (Some(item_kind), Some(items)) = (kind.strip_suffix("List"), value.get_mut("items"))
        {
            // The items of a NodeList, unlike those of a List, have no kind of their own.
            let objects =
                items.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut);
            objects
                .filter(|_| !item_kind.is_empty())
                .for_each(|item| _ = item.entry("kind").or_insert(item_kind.into()));
            return self.add(kinds, place.and(["items".into()]), items.take());
        }

        let letters = kind.trim_matches(|c: char| !c.is_alphanumeric());
        ensure!(!letters.is_empty(), "{place}: an object has no kind");
        ensure!(kind.is_ascii(), "{place}: kind {kind:?} has a character that is not ASCII");
        let api_version = value["apiVersion"].as_str().unwrap_or_default().to_owned();
        let known = kinds
            .iter()
            .find(|it| it.name.eq_ignore_ascii_case(letters) && !it.is_foreign(&api_version));
        if known.is_none() {
            let listed = kind
                .strip_suffix("List")
                .filter(|of| of.is_empty() || kinds.iter().any(|it| it.name == *of));
            ensure!(listed.is_none(), "{place}: the {kind} has no items");
            let mut is_real = false;
            for_each_job!(J => is_real |= J::unread().iter().any(|it| it.kind == kind));
            if let Some(meant) =
                kinds.iter().find(|it| !is_real && it.is_misspelt_as(&kind, &api_version))
            {
                bail!("{place}: kind {kind:?} should be {}", meant.name);
            }
        }
        let mut document = Document {
            is_known: known.is_some(),
            namespace: String::new(),
            name: metadata(&value, "name"),
            json: String::new(),
            kind,
            api_version,
            place: Box::new(place.clone()),
        };
        if let Some(kind) = known {
            self.fit(kind, &document, &place, &mut value)?;
            document.api_version.clone_from(&kind.api_version);
        }
        [document.namespace, document.name] =
            ["namespace", "name"].map(|field| metadata(&value, field));
        document.json = value.to_string();
        self.documents.push(document);
        Ok(())
    }

    /// Checks an object of a known kind against its schema, and fills in a name and a UID as the
    /// API server would.
    fn fit(
        &mut self,
        kind: &Kind,
        document: &Document,
        place: &Place,
        value: &mut Value,
    ) -> Result<()> {
        ensure!(
            kind.name == document.kind,
            "{place}: kind {:?} should be {}",
            document.kind,
            kind.name
        );
        // managedFields is kept only for a cordoned node, because it shows who set the cordon.
        let is_cordoned = value["spec"]["unschedulable"] == true;
        if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.retain(|field, _| match &**field {
                "managedFields" => is_cordoned,
                // kubectl ignores a namespace on a cluster-scoped kind, and Helm often writes one.
                "namespace" => kind.is_namespaced,
                _ => true,
            });
        }

        let schema = self
            .schemas
            .entry((kind.api_version.clone(), kind.name.clone()))
            .or_insert_with(|| kind.schema());
        let has_closed_spec = kind.check_spec.is_some();
        let mut checker = SchemaChecker {
            document,
            root: place,
            has_closed_spec,
            remarks: &mut self.remarks,
            place: place.clone(),
        };
        checker.fit(value, schema)?;
        if !["", &*kind.api_version].contains(&&*document.api_version) {
            checker.place = place.and(["apiVersion".into()]);
            checker.remark(
                format!("{} version", kind.name),
                format_args!("read as {}", kind.api_version),
            );
        }
        // For generateName, a counter takes the place of the API server's random suffix.
        let stem = metadata(value, "generateName");
        if metadata(value, "name").is_empty() && !stem.is_empty() {
            value["metadata"]["name"] = format!("{stem}{}", self.documents.len()).into();
        }

        let name = metadata(value, "name");
        ensure!(!name.is_empty(), "{place}: a {} has no metadata.name", kind.name);
        if let Some(check) = kind.check_spec
            && let Err(error) =
                check(value.get("spec").with_context(|| format!("{document}: it has no spec"))?)
        {
            let steps = error.path().iter().filter_map(|segment| match segment {
                Segment::Seq { index } => Some(Step::Item(*index)),
                Segment::Map { key } => Some((&**key).into()),
                _ => None,
            });
            checker.place = place.and(["spec".into()]).and(steps);
            return Err(checker.error(format_args!("{}", error.inner())));
        }
        if metadata(value, "uid").is_empty() {
            value["metadata"]["uid"] = format!("file:{name}").into();
        }
        Ok(())
    }
}

/// Returns the kinds that nodeward reads, both those that all jobs share and each job's own.
fn known_kinds() -> Vec<Kind> {
    let mut kinds = vec![
        Kind::of::<ConfigMap>(),
        Kind::of::<Node>(),
        Kind::of::<BrakeLedger>(),
        Kind::of::<HostStatus>(),
    ];
    for_each_job!(J => kinds.extend(J::kinds()));
    kinds
}

fn metadata(object: &Value, field: &str) -> String {
    object["metadata"][field].as_str().unwrap_or_default().into()
}
