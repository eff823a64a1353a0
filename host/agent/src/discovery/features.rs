//! Features, as a NodeFeature has them, and the way that a source adds to them.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use crate::Machine;
use crate::machine::{at, optional};

pub(super) type Strings = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Features {
    flags: BTreeMap<String, Elements<BTreeMap<String, Flag>>>,
    attributes: BTreeMap<String, Elements<Strings>>,
    instances: BTreeMap<String, Elements<Vec<Instance>>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Elements<T> {
    elements: T,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Flag {}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Instance {
    attributes: Strings,
}

impl Features {
    /// Takes over each feature that it lacks.
    pub fn fill_from(&mut self, earlier: &Self) {
        fn fill<T: Clone>(all: &mut BTreeMap<String, T>, earlier: &BTreeMap<String, T>) {
            earlier
                .iter()
                .for_each(|(name, it)| _ = all.entry(name.clone()).or_insert_with(|| it.clone()));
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

    pub fn instances(&self, feature: &str) -> impl Iterator<Item = &Strings> {
        self.instances.get(feature).into_iter().flat_map(|it| &it.elements).map(|it| &it.attributes)
    }
}

pub(super) struct Finder<'a> {
    pub machine: &'a dyn Machine,
    pub node: &'a str,
    features: Features,
    errors: Vec<String>,
}

impl<'a> Finder<'a> {
    pub fn new(machine: &'a dyn Machine, node: &'a str) -> Self {
        Self { machine, node, features: Features::default(), errors: Vec::new() }
    }

    pub fn flags(&mut self, name: &str, found: io::Result<Vec<String>>) {
        let found = self
            .check(name, found.map(|all| all.into_iter().map(|flag| (flag, Flag {})).collect()));
        self.features.flags.extend(found);
    }

    pub fn attributes(&mut self, name: &str, found: io::Result<Strings>) {
        let found = self.check(name, found);
        self.features.attributes.extend(found);
    }

    pub fn instances(&mut self, name: &str, found: io::Result<Vec<Strings>>) {
        let found = self.check(
            name,
            found.map(|all| all.into_iter().map(|attributes| Instance { attributes }).collect()),
        );
        self.features.instances.extend(found);
    }

    fn check<T>(&mut self, name: &str, found: io::Result<T>) -> Option<(String, Elements<T>)> {
        let elements = found
            .map_err(|error| self.errors.push(format!("cannot find the feature {name}: {error}")));
        Some((name.into(), Elements { elements: elements.ok()? }))
    }

    pub fn finish(self) -> (Features, Vec<String>) {
        (self.features, self.errors)
    }
}

pub(super) fn strings<V: ToString>(pairs: impl IntoIterator<Item = (&'static str, V)>) -> Strings {
    pairs.into_iter().map(|(key, value)| (key.into(), value.to_string())).collect()
}

pub(super) fn list(machine: &dyn Machine, folder: &str) -> io::Result<Vec<String>> {
    machine.list(folder).map_err(at(folder))
}

/// A bus that the kernel does not have has no devices.
pub(super) fn list_if_there(machine: &dyn Machine, folder: &str) -> io::Result<Vec<String>> {
    Ok(optional(list(machine, folder))?.unwrap_or_default())
}

/// Those of these files that can be read, each by its name.
pub(super) fn readable(machine: &dyn Machine, folder: &str, files: &[&'static str]) -> Strings {
    strings(
        files
            .iter()
            .filter_map(|file| Some((*file, machine.text(&format!("{folder}/{file}")).ok()?))),
    )
}
