//! The `nodes` interface, which all hooks share.

use std::collections::BTreeSet;

use nodeward_model::node::{self, TaintEffect};
use nodeward_model::node_reads::Field::{self, *};
use nodeward_model::policy::Fault;
use nodeward_model::quantity;
use nodeward_model::text::{Pairs, texts};
use wasmtime::Result;
use wasmtime::component::Resource;

use crate::bindings::nodes::{self, Condition, Node, Taint};
use crate::{Guest, State, methods};

/// The only way to a node's fields, so that no read goes unrecorded.
struct NodeReader<'a, H: Guest>(&'a mut State<H>, usize);

impl<'a, H: Guest> NodeReader<'a, H> {
    fn new(state: &'a mut State<H>, handle: &Resource<Node>) -> Result<Self, Fault> {
        state.enter_at(handle).map(|(state, index)| Self(state, index))
    }

    /// Returns the node, for a field that never changes.
    fn fixed(self) -> Result<&'a node::Node, Fault> {
        H::node(self.0.request()?, self.1).ok_or(Fault::StaleHandle)
    }

    fn whole(self, fields: &[Field]) -> Result<&'a node::Node, Fault> {
        fields.iter().try_for_each(|field| self.0.record_read(*field, None))?;
        self.fixed()
    }

    fn entry(self, field: Field, key: &str) -> Result<&'a node::Node, Fault> {
        self.0.record_read(field, Some(key))?;
        self.fixed()
    }
}

/// Copies labels or annotations for a guest.
pub fn copy(pairs: &Pairs) -> Vec<(String, String)> {
    pairs.iter().map(|(key, value)| (key.into(), value.into())).collect()
}

impl<H: Guest> nodes::Host for State<H> {}

impl<H: Guest> nodes::HostNode for State<H> {
    methods! { Node, NodeReader::new;
        name(node) -> String = node.fixed()?.name.to_string();
        uid(node) -> String = node.fixed()?.uid.to_string();
        created(node) -> f64 = node.fixed()?.created as f64;
        label(node, key: String) -> Option<String> = node.entry(Labels, &key)?.labels.get(&key).map(Into::into);
        labels(node) -> Vec<(String, String)> = copy(&node.whole(&[Labels])?.labels);
        annotation(node, key: String) -> Option<String> =
            node.entry(Annotations, &key)?.annotations.get(&key).map(Into::into);
        annotations(node) -> Vec<(String, String)> = copy(&node.whole(&[Annotations])?.annotations);
        taints(node) -> Vec<Taint> = node.whole(&[Taints])?.taints.iter().map(taint).collect();
        provider_id(node) -> Option<String> = node.whole(&[ProviderId])?.provider_id.as_deref().map(Into::into);
        capacity(node, name: String) -> Option<f64> =
            node.entry(Capacity, &name)?.capacity.get(&name).and_then(quantity::parse);
        allocatable(node, name: String) -> Option<f64> =
            node.entry(Allocatable, &name)?.allocatable.get(&name).and_then(quantity::parse);
        resource_names(node) -> Vec<String> = resource_names(node.whole(&[Capacity, Allocatable])?);
        condition(node, kind: String) -> Option<Condition> =
            node.entry(Conditions, &kind)?.condition(&kind).map(condition);
        conditions(node) -> Vec<Condition> = node.whole(&[Conditions])?.conditions.iter().map(condition).collect();
        kubelet_version(node) -> String = node.whole(&[KubeletVersion])?.software.kubelet_version.clone();
        kernel_version(node) -> String = node.whole(&[KernelVersion])?.software.kernel_version.clone();
        container_runtime_version(node) -> String =
            node.whole(&[ContainerRuntimeVersion])?.software.container_runtime_version.clone();
        os_image(node) -> String = node.whole(&[OsImage])?.software.os_image.clone();
        addresses(node) -> Vec<(String, String)> = {
            let addresses = node.whole(&[Addresses])?.addresses.iter();
            addresses.map(|(kind, address)| (kind.to_string(), address.to_string())).collect()
        };
    }
}

fn resource_names(node: &node::Node) -> Vec<String> {
    let names = node.capacity.iter().chain(node.allocatable.iter()).map(|(name, _)| name);
    texts(BTreeSet::from_iter(names))
}

fn condition(node::Condition { kind, status, reason, since }: &node::Condition) -> Condition {
    let [kind, status, reason] = [kind, status, reason].map(ToString::to_string);
    Condition { kind, status, reason, since: since.map(|at| at as f64) }
}

fn taint(node::Taint { key, value, effect }: &node::Taint) -> Taint {
    let effect = match effect {
        TaintEffect::NoSchedule => nodes::TaintEffect::NoSchedule,
        TaintEffect::PreferNoSchedule => nodes::TaintEffect::PreferNoSchedule,
        TaintEffect::NoExecute => nodes::TaintEffect::NoExecute,
    };
    Taint { key: key.to_string(), value: value.to_string(), effect }
}
