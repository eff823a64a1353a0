//! The `node-health` hook, and what its policies have found.

mod hook;
mod index;

pub use hook::{HealthAnswer, HealthRequest, HealthSnapshot, NodeHealth};
pub use index::{HealthIndex, HealthPolicies, HealthPolicy, Verdict};
