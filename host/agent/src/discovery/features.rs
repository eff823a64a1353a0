//! The features of a NodeFeature, and the collector through which a source adds to them.

use std::collections::BTreeMap;
use std::io;

use nodeward_nfd::{Kinds, Pairs};
use serde::{Deserialize, Serialize};

use crate::machine::{error_at, optional};
use crate::{Config, Machine};

/// The names and values of one feature's attributes.
pub(super) type Attributes = BTreeMap<String, String>;

/// A NodeFeature's `spec.features`. Each map is keyed by a feature's name, such as `cpu.cpuid`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Features {
    flags: BTreeMap<String, Elements<BTreeMap<String, Flag>>>,
    attributes: BTreeMap<String, Elements<Attributes>>,
    instances: BTreeMap<String, Elements<Vec<Instance>>>,
}

/// The `elements` wrapper that the NodeFeature API puts around each feature's content.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Elements<T> {
    elements: T,
}

/// The value of a flag, which is an empty object because only the flag's name matters.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Flag {}

/// One device or other item of an instance feature.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Instance {
    attributes: Attributes,
}

impl Features {
    /// Copies from `earlier` each feature that `self` lacks.
    pub fn fill_from(&mut self, earlier: &Self) {
        fn fill<T: Clone>(all: &mut BTreeMap<String, T>, earlier: &BTreeMap<String, T>) {
            for (name, feature) in earlier {
                all.entry(name.clone()).or_insert_with(|| feature.clone());
            }
        }
        fill(&mut self.flags, &earlier.flags);
        fill(&mut self.attributes, &earlier.attributes);
        fill(&mut self.instances, &earlier.instances);
    }

    /// Keeps the features whose source passes the test. nodeward's own feature belongs to `pci`.
    pub fn retain(&mut self, has_source: impl Fn(&str) -> bool) {
        let is_kept = |name: &str| {
            has_source(name.trim_start_matches("nodeward.").split('.').next().unwrap_or_default())
        };
        self.flags.retain(|name, _| is_kept(name));
        self.attributes.retain(|name, _| is_kept(name));
        self.instances.retain(|name, _| is_kept(name));
    }

    pub fn flags(&self, feature: &str) -> impl Iterator<Item = &str> {
        self.flags.get(feature).into_iter().flat_map(|it| it.elements.keys().map(String::as_str))
    }

    pub fn attributes(&self, feature: &str) -> impl Iterator<Item = (&str, &str)> {
        self.attributes
            .get(feature)
            .into_iter()
            .flat_map(|it| &it.elements)
            .map(|(key, value)| (&**key, &**value))
    }

    pub fn instances(&self, feature: &str) -> impl Iterator<Item = &Attributes> {
        self.instances.get(feature).into_iter().flat_map(|it| &it.elements).map(|it| &it.attributes)
    }
}

impl nodeward_nfd::Features for Features {
    fn kinds(&self, feature: &str) -> Kinds {
        Kinds {
            flags: self.flags.contains_key(feature),
            attributes: self.attributes.contains_key(feature),
            instances: self.instances.contains_key(feature),
        }
    }

    fn has_flag(&self, feature: &str, name: &str) -> bool {
        self.flags.get(feature).is_some_and(|it| it.elements.contains_key(name))
    }

    fn flag_names(&self, feature: &str) -> Vec<String> {
        self.flags(feature).map(Into::into).collect()
    }

    fn attribute(&self, feature: &str, name: &str) -> Option<String> {
        self.attributes.get(feature)?.elements.get(name).cloned()
    }

    fn attributes(&self, feature: &str) -> Pairs {
        self.attributes(feature).map(|(name, value)| (name.into(), value.into())).collect()
    }

    fn instance_count(&self, feature: &str) -> u32 {
        self.instances(feature).count() as u32
    }

    fn instance_attribute(&self, feature: &str, index: u32, name: &str) -> Option<String> {
        self.instances.get(feature)?.elements.get(index as usize)?.attributes.get(name).cloned()
    }

    fn instance_attributes(&self, feature: &str, index: u32) -> Pairs {
        self.instances(feature).nth(index as usize).cloned().into_iter().flatten().collect()
    }

    fn requested_labels(&self) -> Vec<Pairs> {
        Vec::new()
    }
}

/// Collects the features that one source finds, and the errors for those that it cannot read.
pub(super) struct Collector<'a> {
    pub machine: &'a dyn Machine,
    pub config: &'a Config,
    features: Features,
    errors: Vec<String>,
}

impl<'a> Collector<'a> {
    pub fn new(machine: &'a dyn Machine, config: &'a Config) -> Self {
        Self { machine, config, features: Features::default(), errors: Vec::new() }
    }

    pub fn flags(&mut self, name: &str, found: io::Result<Vec<String>>) {
        let found = self
            .check(name, found.map(|all| all.into_iter().map(|flag| (flag, Flag {})).collect()));
        self.features.flags.extend(found);
    }

    pub fn attributes(&mut self, name: &str, found: io::Result<Attributes>) {
        let found = self.check(name, found);
        self.features.attributes.extend(found);
    }

    pub fn instances(&mut self, name: &str, found: io::Result<Vec<Attributes>>) {
        let found = self.check(
            name,
            found.map(|all| all.into_iter().map(|attributes| Instance { attributes }).collect()),
        );
        self.features.instances.extend(found);
    }

    /// Returns the map entry for a feature that was found, or records the error.
    fn check<T>(&mut self, name: &str, found: io::Result<T>) -> Option<(String, Elements<T>)> {
        match found {
            Ok(elements) => Some((name.into(), Elements { elements })),
            Err(error) => {
                self.errors.push(format!("cannot find the feature {name}: {error}"));
                None
            }
        }
    }

    /// Returns the features and the error messages.
    pub fn finish(self) -> (Features, Vec<String>) {
        (self.features, self.errors)
    }
}

pub(super) fn to_attributes<V: ToString>(
    pairs: impl IntoIterator<Item = (&'static str, V)>,
) -> Attributes {
    pairs.into_iter().map(|(key, value)| (key.into(), value.to_string())).collect()
}

pub(super) fn list(machine: &dyn Machine, folder: &str) -> io::Result<Vec<String>> {
    machine.list(folder).map_err(error_at(folder))
}

/// Lists a folder, and treats a missing one as empty, since the kernel may lack a whole bus.
pub(super) fn list_if_there(machine: &dyn Machine, folder: &str) -> io::Result<Vec<String>> {
    Ok(optional(list(machine, folder))?.unwrap_or_default())
}

/// Reads files as attributes that are named after them, and skips any that cannot be read.
pub(super) fn read_attributes(
    machine: &dyn Machine,
    folder: &str,
    files: &[&'static str],
) -> Attributes {
    to_attributes(
        files
            .iter()
            .filter_map(|file| Some((*file, machine.text(&format!("{folder}/{file}")).ok()?))),
    )
}
