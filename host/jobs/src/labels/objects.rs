//! NodeFeatures. They are large and many, so their text is borrowed until it is shared.

use std::borrow::Cow;
use std::collections::BTreeMap;

use nodeward_api::NodeFeature;
use nodeward_model::table::{Table, TableInterner};
use nodeward_model::text::{Interner, Text, printable};
use nodeward_runtime::Collection;
use nodeward_runtime::objects::{Meta, decode};
use nodeward_runtime::source::Object;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::planner::{Feature, FeatureObject, FeatureSet};

/// The limit on the total size of the names and values in one object.
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_ELEMENTS: usize = 50_000;

/// Why a NodeFeature is too large to be used.
#[derive(Debug, thiserror::Error)]
enum LimitError {
    #[error("it is past the limit of {MAX_ELEMENTS} elements")]
    Elements,
    #[error("its names and values are past the limit of {MAX_TEXT_BYTES} bytes")]
    Bytes,
}

/// Decodes NodeFeatures, and shares the names and tables that nodes have in common.
#[derive(Debug, Default)]
struct FeatureDecoder {
    names: Interner,
    tables: TableInterner,
}

/// A string that is borrowed if possible. It exists because serde borrows a `Cow` only as a field.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

type Map<'a, T> = Option<BTreeMap<Str<'a>, T>>;

/// A NodeFeature as the API server sends it.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Wire<'a> {
    #[serde(default)]
    metadata: Meta,
    spec: Option<Spec<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Spec<'a> {
    labels: Map<'a, Str<'a>>,
    features: Option<Kinds<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Kinds<'a> {
    flags: Map<'a, Elements<BTreeMap<Str<'a>, IgnoredAny>>>,
    attributes: Map<'a, Elements<BTreeMap<Str<'a>, Str<'a>>>>,
    instances: Map<'a, Elements<Vec<Instance<'a>>>>,
}

#[derive(Deserialize)]
struct Elements<T> {
    elements: Option<T>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Instance<'a> {
    attributes: Map<'a, Str<'a>>,
}

/// Builds the features of one object, and counts them against the limits.
struct Builder<'a> {
    decoder: &'a mut FeatureDecoder,
    bytes: usize,
    elements: usize,
}

impl Object for FeatureObject {
    type Kind = NodeFeature;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        let mut decoder = FeatureDecoder::default();
        move |json| decoder.decode(json)
    }

    /// With its managedFields, a NodeFeature is about a quarter of a megabyte on the wire.
    fn all() -> Collection {
        Collection::of::<NodeFeature>().optional().in_pages_of(25)
    }
}

impl FeatureDecoder {
    fn decode(&mut self, json: &str) -> FeatureObject {
        let (mut meta, content) = match decode(json) {
            Ok(Wire { metadata, spec }) => {
                let mut builder = Builder { decoder: self, bytes: 0, elements: 0 };
                (
                    metadata,
                    builder.set(&spec.unwrap_or_default()).map_err(|error| error.to_string()),
                )
            }
            Err(unreadable) => (unreadable.meta, Err(printable(&unreadable.cause, 600))),
        };
        FeatureObject {
            namespace: self.names.share(&meta.namespace),
            name: meta.name.into(),
            uid: meta.uid.into(),
            node: meta.labels.remove(NodeFeature::NODE_LABEL).map(Into::into),
            content: content.map_err(Into::into),
        }
    }
}

impl Builder<'_> {
    fn set(&mut self, Spec { labels, features }: &Spec) -> Result<FeatureSet, LimitError> {
        let none = Kinds::default();
        let Kinds { flags, attributes, instances } = features.as_ref().unwrap_or(&none);
        let mut all: BTreeMap<Text, Feature> = BTreeMap::new();
        for (name, Elements { elements }) in flags.iter().flatten() {
            let flags = self.table(elements.iter().flatten().map(|(flag, _)| (&*flag.0, "")))?;
            all.entry(self.name(name)?).or_default().flags = Some(flags);
        }
        for (name, Elements { elements }) in attributes.iter().flatten() {
            all.entry(self.name(name)?).or_default().attributes = Some(self.strings(elements)?);
        }
        for (name, Elements { elements }) in instances.iter().flatten() {
            let tables = elements.iter().flatten().map(|each| self.strings(&each.attributes));
            let tables = tables.collect::<Result<_, _>>()?;
            all.entry(self.name(name)?).or_default().instances = Some(tables);
        }
        Ok(FeatureSet { labels: self.strings(labels)?, features: all.into_iter().collect() })
    }

    fn name(&mut self, name: &Str) -> Result<Text, LimitError> {
        self.count(0, name.0.len()).map(|()| self.decoder.names.share(&name.0))
    }

    fn strings(&mut self, map: &Map<Str>) -> Result<Table, LimitError> {
        self.table(map.iter().flatten().map(|(key, value)| (&*key.0, &*value.0)))
    }

    fn table<'a>(
        &mut self,
        entries: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<Table, LimitError> {
        let entries: Vec<_> = entries.collect();
        let bytes = entries.iter().map(|(key, value)| key.len() + value.len()).sum();
        self.count(entries.len().max(1), bytes).map(|()| self.decoder.tables.make(entries))
    }

    fn count(&mut self, elements: usize, bytes: usize) -> Result<(), LimitError> {
        (self.elements, self.bytes) = (self.elements + elements, self.bytes + bytes);
        if self.elements > MAX_ELEMENTS {
            Err(LimitError::Elements)
        } else if self.bytes > MAX_TEXT_BYTES {
            Err(LimitError::Bytes)
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(spec: Value) -> FeatureObject {
        let labels = json!({NodeFeature::NODE_LABEL: "a"});
        let object = json!({"metadata": {"name": "f", "labels": labels}, "spec": spec});
        FeatureDecoder::default().decode(&object.to_string())
    }

    #[test]
    fn a_kind_with_no_elements_is_present_and_escapes_are_read() {
        let attributes = json!({"a.b": {"elements": {"say \"x\"": "1\n2"}}});
        let spec =
            json!({"features": {"flags": {"a.b": {"elements": null}}, "attributes": attributes}});
        let set = read(spec).content.unwrap();
        let [(_, Feature { flags: Some(flags), attributes: Some(attributes), instances: None })] =
            &*set.features
        else {
            panic!("{set:?}")
        };
        assert_eq!((flags.count(), attributes.get("say \"x\"")), (0, Some("1\n2")));
    }

    #[test]
    fn a_bad_object_still_names_its_node() {
        let many = vec![json!({}); MAX_ELEMENTS + 1];
        for (spec, want) in [
            (json!({"labels": {"a": 1}}), "spec.labels"),
            (json!({"labels": {"a": "x".repeat(MAX_TEXT_BYTES)}}), "limit of 1048576 bytes"),
            (json!({"features": {"instances": {"a": {"elements": many}}}}), "50000 elements"),
        ] {
            let object = read(spec);
            assert_eq!(object.node.as_deref(), Some("a"));
            assert!(object.content.as_ref().unwrap_err().contains(want), "{object:?}");
        }
    }
}
