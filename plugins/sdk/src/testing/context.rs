//! Builds a policy's surroundings.

use std::collections::BTreeMap;

use crate::ObjectRef;
use crate::json::Identity;

/// At first it is named `policy`, and reads nothing.
#[derive(Clone, Debug)]
#[must_use]
pub struct FakeContext {
    pub(crate) name: String,
    pub(crate) reads: BTreeMap<String, Vec<String>>,
}

impl FakeContext {
    pub fn new() -> Self {
        Self { name: "policy".into(), reads: BTreeMap::new() }
    }

    /// Names the policy's ConfigMap.
    pub fn name(mut self, name: &str) -> Self {
        self.name = name.into();
        self
    }

    /// Adds an entry of `reads.yaml` and its objects, each as JSON. The policy gets them by
    /// namespace and name.
    pub fn read<'a>(mut self, name: &str, objects: impl IntoIterator<Item = &'a str>) -> Self {
        let mut objects: Vec<_> = objects.into_iter().map(String::from).collect();
        objects.sort_by_cached_key(|json| Identity::of(json).metadata);
        self.reads.insert(name.into(), objects);
        self
    }

    pub(super) fn check(&self, ObjectRef { read, index }: &ObjectRef) -> Result<(), String> {
        let object = self.reads.get(read).and_then(|objects| objects.get(*index as usize));
        object.map(drop).ok_or_else(|| format!("it reads no object {index} of {read:?}"))
    }
}

impl Default for FakeContext {
    fn default() -> Self {
        Self::new()
    }
}
