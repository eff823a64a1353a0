//! The `nodes` interface, which all hooks share.

use nodeward_model::node::{self, TaintEffect};
use nodeward_model::policy::Fault;
use nodeward_model::quantity;
use nodeward_model::text::Pairs;
use wasmtime::Result;
use wasmtime::component::Resource;

use crate::bindings::nodes::{self, Node, Taint};
use crate::{Guest, State};

impl<H: Guest> State<H> {
    fn node_of(&mut self, handle: Resource<Node>) -> Result<&node::Node, Fault> {
        let index = self.enter(&handle)?;
        H::node(self.request()?, index).ok_or(Fault::StaleHandle)
    }
}

/// Copies labels or annotations for a guest.
pub fn copy(pairs: &Pairs) -> Vec<(String, String)> {
    pairs.iter().map(|(key, value)| (key.into(), value.into())).collect()
}

impl<H: Guest> nodes::Host for State<H> {}

impl<H: Guest> nodes::HostNode for State<H> {
    fn name(&mut self, node: Resource<Node>) -> Result<String> {
        Ok(self.node_of(node)?.name.to_string())
    }

    fn created(&mut self, node: Resource<Node>) -> Result<f64> {
        Ok(self.node_of(node)?.created as f64)
    }

    fn label(&mut self, node: Resource<Node>, key: String) -> Result<Option<String>> {
        Ok(self.node_of(node)?.labels.get(&key).map(Into::into))
    }

    fn labels(&mut self, node: Resource<Node>) -> Result<Vec<(String, String)>> {
        let labels = copy(&self.node_of(node)?.labels);
        self.list(labels)
    }

    fn annotation(&mut self, node: Resource<Node>, key: String) -> Result<Option<String>> {
        Ok(self.node_of(node)?.annotations.get(&key).map(Into::into))
    }

    fn annotations(&mut self, node: Resource<Node>) -> Result<Vec<(String, String)>> {
        let annotations = copy(&self.node_of(node)?.annotations);
        self.list(annotations)
    }

    fn taints(&mut self, node: Resource<Node>) -> Result<Vec<Taint>> {
        let taints = self.node_of(node)?.taints.iter().map(|taint| Taint {
            key: taint.key.to_string(),
            value: taint.value.to_string(),
            effect: match taint.effect {
                TaintEffect::NoSchedule => nodes::TaintEffect::NoSchedule,
                TaintEffect::PreferNoSchedule => nodes::TaintEffect::PreferNoSchedule,
                TaintEffect::NoExecute => nodes::TaintEffect::NoExecute,
            },
        });
        let taints = taints.collect();
        self.list(taints)
    }

    fn provider_id(&mut self, node: Resource<Node>) -> Result<Option<String>> {
        Ok(self.node_of(node)?.provider_id.as_deref().map(Into::into))
    }

    fn capacity(&mut self, node: Resource<Node>, name: String) -> Result<Option<f64>> {
        Ok(self.node_of(node)?.capacity.get(&name).and_then(quantity::parse))
    }

    fn drop(&mut self, node: Resource<Node>) -> Result<()> {
        self.handles.release(node)
    }
}
