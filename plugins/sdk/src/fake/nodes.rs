//! The `nodes` interface.

use std::sync::Arc;

use super::fixtures::node::FakeNode;
use super::list;
pub use super::values::{Taint, TaintEffect};

/// A Kubernetes Node. A label policy sees it without the keys that label policies have set, so that
/// its answer cannot depend on an earlier one.
#[derive(Debug)]
pub struct Node(pub(super) Arc<FakeNode>);

impl Node {
    pub fn name(&self) -> String {
        self.0.name.clone()
    }

    /// The creation time, in seconds since the Unix epoch, like every time in the SDK.
    pub fn created(&self) -> f64 {
        self.0.created
    }

    pub fn label(&self, key: &str) -> Option<String> {
        self.0.labels.get(key).cloned()
    }

    pub fn labels(&self) -> Vec<(String, String)> {
        list(&self.0.labels)
    }

    pub fn annotation(&self, key: &str) -> Option<String> {
        self.0.annotations.get(key).cloned()
    }

    pub fn annotations(&self) -> Vec<(String, String)> {
        list(&self.0.annotations)
    }

    /// The node's taints, in the order of `spec.taints`.
    pub fn taints(&self) -> Vec<Taint> {
        self.0.taints.clone()
    }

    /// `spec.providerID`.
    pub fn provider_id(&self) -> Option<String> {
        self.0.provider_id.clone()
    }

    /// An entry of `status.capacity` in its base unit, such as cores or bytes.
    pub fn capacity(&self, name: &str) -> Option<f64> {
        self.0.capacity.get(name).copied()
    }
}
