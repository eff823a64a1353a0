//! Test a policy with plain `cargo test`: no wasm, no cluster.
//!
//! Each hook has a module with all that a test needs, to be imported whole: `load` a policy, build
//! a request, `decide`, and assert on the fields of the `Decision`.
//!
//! The fakes sort, count and interpret an answer as the host does. They do not apply its limits on
//! fuel, memory, the size of an answer and the life of a handle, nor its checks of a label's key
//! and value. `nodeward plugin test` runs the compiled policy under all of those.

pub mod cidr;
pub mod drain_order;
pub mod labels;
pub mod node_health;

mod invalid_answer;
mod runner;

#[cfg(test)]
mod tests;

pub use crate::fake::fixtures::context::FakeContext;
pub use crate::fake::fixtures::node::FakeNode;

/// Returns what policies have logged on this thread since the last call.
pub fn take_logs() -> Vec<(crate::Level, String)> {
    crate::fake::host::LOG.take()
}
