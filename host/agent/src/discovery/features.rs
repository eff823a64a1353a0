//! The features of a NodeFeature, and the collector through which a source adds to them.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use crate::Machine;
use crate::machine::{error_at, optional};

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

/// Collects the features that one source finds, and the errors for those that it cannot read.
pub(super) struct Collector<'a> {
    pub machine: &'a dyn Machine,
    pub node: &'a str,
    features: Features,
    errors: Vec<String>,
}

impl<'a> Collector<'a> {
    pub fn new(machine: &'a dyn Machine, node: &'a str) -> Self {
        Self { machine, node, features: Features::default(), errors: Vec::new() }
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
