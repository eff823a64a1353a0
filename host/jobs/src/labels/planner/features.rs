//! NodeFeature objects, and one node's taken together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodeward_model::table::Table;
use nodeward_model::text::Text;

use super::Options;

/// A NodeFeature, cut down to the fields that decisions use.
#[derive(Debug, PartialEq, Eq)]
pub struct FeatureObject {
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    /// The node that the object's label names.
    pub node: Option<Text>,
    /// The object's spec, or the reason why it cannot be read.
    pub content: Result<FeatureSet, Text>,
}

/// The spec of a NodeFeature.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct FeatureSet {
    pub labels: Table,
    /// The features, sorted by name.
    pub features: Box<[(Text, Feature)]>,
}

/// The elements of one feature. A kind of element that is present may still be empty.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Feature {
    /// The flags, as a table whose values are empty.
    pub flags: Option<Table>,
    pub attributes: Option<Table>,
    pub instances: Option<Box<[Table]>>,
}

/// One node's objects. They are merged as they are read, so nothing is copied.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// The objects in merge order, each with whether its `spec.labels` count.
    objects: Vec<(Arc<FeatureObject>, bool)>,
    /// Whether one of the objects is the one that the node's worker publishes.
    has_own: bool,
}

impl Features {
    pub fn new(node: &str, objects: &[Arc<FeatureObject>], options: &Options) -> Self {
        let is_home = |object: &FeatureObject| *object.namespace == options.namespace;
        let is_named = |object: &FeatureObject| *object.name == *node;
        let mut objects = Vec::from_iter(objects);
        objects.sort_by_key(|&object| (!is_home(object), &object.name, &object.namespace));
        let has_own = objects
            .iter()
            .any(|object| is_named(object) && (is_home(object) || !options.is_namespace_given));
        let objects = objects.into_iter().map(|object| {
            let may_label =
                !options.deny_third_party_labels || (is_home(object) && is_named(object));
            (object.clone(), may_label)
        });
        Self { objects: objects.collect(), has_own }
    }

    /// Returns why an answer that is made from these features is partial, in words that fit any
    /// node.
    pub(super) fn incompleteness(&self, options: &Options) -> Option<String> {
        if self.is_unreadable() {
            Some("one of the node's NodeFeatures cannot be read".into())
        } else if self.has_own {
            None
        } else if options.is_namespace_given {
            Some(format!("namespace {} has no NodeFeature named after the node", options.namespace))
        } else {
            Some("there is no NodeFeature named after the node".into())
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &FeatureObject> {
        self.objects.iter().map(|(object, _)| &**object)
    }

    pub(super) fn has_own(&self) -> bool {
        self.has_own
    }

    pub(super) fn is_unreadable(&self) -> bool {
        self.objects().any(|object| object.content.is_err())
    }

    fn all(&self) -> impl Iterator<Item = &(Text, Feature)> {
        self.objects().flat_map(|object| &object.content).flat_map(|set| &set.features)
    }

    /// Returns what each object has for one feature, in merge order.
    pub fn parts(&self, name: &str) -> impl DoubleEndedIterator<Item = &Feature> {
        self.objects.iter().filter_map(move |(object, _)| {
            let features = &object.content.as_ref().ok()?.features;
            let index = features.binary_search_by(|(other, _)| (**other).cmp(name)).ok()?;
            Some(&features[index].1)
        })
    }

    pub fn names(&self) -> BTreeSet<&str> {
        self.all().map(|(name, _)| &**name).collect()
    }

    /// Returns whether a feature has flags, attributes and instances, in that order.
    pub fn kinds(&self, feature: &str) -> [bool; 3] {
        [
            self.parts(feature).any(|part| part.flags.is_some()),
            self.parts(feature).any(|part| part.attributes.is_some()),
            self.parts(feature).any(|part| part.instances.is_some()),
        ]
    }

    pub fn has_flag(&self, feature: &str, name: &str) -> bool {
        self.parts(feature).flat_map(|part| &part.flags).any(|flags| flags.get(name).is_some())
    }

    pub fn flags(&self, feature: &str) -> Vec<(&str, &str)> {
        merged(self.parts(feature).flat_map(|part| &part.flags).collect())
    }

    pub fn attribute(&self, feature: &str, name: &str) -> Option<&str> {
        self.parts(feature).rev().find_map(|part| part.attributes.as_ref()?.get(name))
    }

    pub fn attributes(&self, feature: &str) -> Vec<(&str, &str)> {
        merged(self.parts(feature).flat_map(|part| &part.attributes).collect())
    }

    pub fn instance_count(&self, feature: &str) -> usize {
        self.parts(feature).flat_map(|part| &part.instances).map(|list| list.len()).sum()
    }

    pub fn instance(&self, feature: &str, index: usize) -> Option<&Table> {
        self.parts(feature).flat_map(|part| &part.instances).flatten().nth(index)
    }

    /// Returns each object's `spec.labels`, or None for an object whose labels do not count.
    pub fn requested_labels(&self) -> impl Iterator<Item = Option<&Table>> {
        self.objects.iter().map(|(object, may_label)| {
            object.content.as_ref().ok().filter(|_| *may_label).map(|set| &set.labels)
        })
    }

    /// Returns the number of elements in all the objects.
    pub(super) fn size(&self) -> usize {
        let tables = self.all().flat_map(|(_, Feature { flags, attributes, instances })| {
            flags.iter().chain(attributes).chain(instances.iter().flatten())
        });
        tables.chain(self.requested_labels().flatten()).map(Table::count).sum()
    }
}

/// Merges tables into a list that is sorted by key. A later table overrides an earlier one.
fn merged(tables: Vec<&Table>) -> Vec<(&str, &str)> {
    match tables[..] {
        [only] => only.iter().collect(),
        _ => tables
            .into_iter()
            .flat_map(Table::iter)
            .collect::<BTreeMap<_, _>>()
            .into_iter()
            .collect(),
    }
}
