//! The `cidr` hook: choose where a node's pod CIDRs come from.

pub use crate::imports::cidr::{Answer, Choice, ClusterRange, Family, Request};

crate::hook::define_policy! {
    /// Chooses for one node. On an error or a panic, that node waits.
    cidr::cidr_hook
}
