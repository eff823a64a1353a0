//! The `labels` hook: say which labels, annotations, taints and extended resources a node has.

pub use crate::imports::labels::{Answer, FeatureKinds, Features, Request};

crate::hook::define_policy! {
    /// Answers for one node. On an error or a panic, that node keeps what it has.
    labels::labels_hook
}
