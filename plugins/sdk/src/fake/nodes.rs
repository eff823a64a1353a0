//! The `nodes` interface.

use std::sync::Arc;

use super::fixtures::node::FakeNode;
use super::list;
pub use super::values::{Condition, Taint, TaintEffect};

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

    pub fn uid(&self) -> String {
        self.0.uid.clone()
    }

    /// An entry of `status.allocatable` in its base unit.
    pub fn allocatable(&self, name: &str) -> Option<f64> {
        self.0.allocatable.get(name).copied()
    }

    /// The names that `capacity` or `allocatable` has an entry for.
    pub fn resource_names(&self) -> Vec<String> {
        let names = self.0.capacity.keys().chain(self.0.allocatable.keys()).cloned();
        std::collections::BTreeSet::from_iter(names).into_iter().collect()
    }

    /// The condition of this type, such as `Ready`.
    pub fn condition(&self, kind: &str) -> Option<Condition> {
        self.0.conditions.get(kind).cloned()
    }

    pub fn conditions(&self) -> Vec<Condition> {
        self.0.conditions.values().cloned().collect()
    }

    /// This and the next three are from `status.nodeInfo`, and are empty until the kubelet reports.
    /// [`Version::parse`](crate::Version::parse) reads the versions.
    pub fn kubelet_version(&self) -> String {
        self.0.kubelet_version.clone()
    }

    pub fn kernel_version(&self) -> String {
        self.0.kernel_version.clone()
    }

    pub fn container_runtime_version(&self) -> String {
        self.0.container_runtime_version.clone()
    }

    pub fn os_image(&self) -> String {
        self.0.os_image.clone()
    }

    /// The type and the value of each of `status.addresses`, in the order written.
    pub fn addresses(&self) -> Vec<(String, String)> {
        self.0.addresses.clone()
    }
}
