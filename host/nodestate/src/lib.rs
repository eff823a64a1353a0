//! The two halves of a NodeState: the controller's spec, and the status that the agent reports.
//!
//! They have a crate of their own so that the controller and the agent can both plan from them
//! without knowing Kubernetes.
//!
//! Invariant: these are wire formats. They may gain optional fields, and lose or rename none.

mod desired;
pub mod planner;
mod report;

pub use desired::*;
pub use report::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
