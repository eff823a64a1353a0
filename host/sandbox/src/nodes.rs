//! The `nodes` interface, which all hooks share.

use nodeward_model::node::{self, TaintEffect};
use nodeward_model::policy::Fault;
use nodeward_model::quantity;
use nodeward_model::text::Pairs;
use wasmtime::Result;
use wasmtime::component::Resource;

use crate::bindings::nodes::{self, Node, Taint};
use crate::{Guest, State, methods};

impl<H: Guest> State<H> {
    fn node_of(&mut self, handle: &Resource<Node>) -> Result<&node::Node, Fault> {
        let index = self.enter(handle)?;
        H::node(self.request()?, index).ok_or(Fault::StaleHandle)
    }
}

/// Copies labels or annotations for a guest.
pub fn copy(pairs: &Pairs) -> Vec<(String, String)> {
    pairs.iter().map(|(key, value)| (key.into(), value.into())).collect()
}

impl<H: Guest> nodes::Host for State<H> {}

impl<H: Guest> nodes::HostNode for State<H> {
    methods! { Node, Self::node_of;
        name(node) -> String = node.name.to_string();
        created(node) -> f64 = node.created as f64;
        label(node, key: String) -> Option<String> = node.labels.get(&key).map(Into::into);
        labels(node) -> Vec<(String, String)> = copy(&node.labels);
        annotation(node, key: String) -> Option<String> = node.annotations.get(&key).map(Into::into);
        annotations(node) -> Vec<(String, String)> = copy(&node.annotations);
        taints(node) -> Vec<Taint> = node.taints.iter().map(taint).collect();
        provider_id(node) -> Option<String> = node.provider_id.as_deref().map(Into::into);
        capacity(node, name: String) -> Option<f64> = node.capacity.get(&name).and_then(quantity::parse);
    }
}

fn taint(node::Taint { key, value, effect }: &node::Taint) -> Taint {
    let effect = match effect {
        TaintEffect::NoSchedule => nodes::TaintEffect::NoSchedule,
        TaintEffect::PreferNoSchedule => nodes::TaintEffect::PreferNoSchedule,
        TaintEffect::NoExecute => nodes::TaintEffect::NoExecute,
    };
    Taint { key: key.to_string(), value: value.to_string(), effect }
}
