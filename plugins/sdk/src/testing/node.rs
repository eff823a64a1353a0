//! Builds the node that all hooks share.

use std::collections::BTreeMap;

use crate::fake::Pairs;
use crate::{Taint, TaintEffect};

/// Wherever one is asked for, a name will do.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FakeNode {
    pub(crate) name: String,
    pub(crate) created: f64,
    pub(crate) labels: Pairs,
    pub(crate) annotations: Pairs,
    pub(crate) taints: Vec<Taint>,
    pub(crate) provider_id: Option<String>,
    pub(crate) capacity: BTreeMap<String, f64>,
}

impl FakeNode {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn created(self, created: f64) -> Self {
        Self { created, ..self }
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.annotations.insert(key.into(), value.into());
        self
    }

    pub fn taint(mut self, key: &str, value: &str, effect: TaintEffect) -> Self {
        self.taints.push(Taint { key: key.into(), value: value.into(), effect });
        self
    }

    pub fn provider_id(self, id: &str) -> Self {
        Self { provider_id: Some(id.into()), ..self }
    }

    /// In the resource's base unit, such as cores or bytes.
    pub fn capacity(mut self, name: &str, amount: f64) -> Self {
        self.capacity.insert(name.into(), amount);
        self
    }
}

impl From<&str> for FakeNode {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}
