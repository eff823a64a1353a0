//! The `node-health` hook: say whether a node is fit for service, and why not.

pub use crate::imports::health::{Answer, Pod, Request};

crate::hook::define_policy! {
    /// Checks one node. On an error or a panic, a node that is out stays out, and no repair begins.
    node_health::node_health_hook
}
