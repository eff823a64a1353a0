//! Compiles, limits and calls policies.
//!
//! Invariant: whatever a policy does, a call returns within its limits, with an answer or a
//! [`Fault`](nodeward_core::policy::Fault). Everything here blocks: keep it off async threads.

mod batch;
mod bindings;
mod cidr;
mod engine;
mod guest;
mod handles;
mod inspect;
mod log;
mod nodes;
mod state;

pub use batch::{Batch, Loaded};
pub use engine::{Limits, LoadError, Sandbox};
pub use guest::Guest;

/// The policies that are built from `plugins/` with the public SDK, by name.
pub const BUILT_INS: &[(&str, &[u8])] =
    &[("ranges", include_bytes!(concat!(env!("OUT_DIR"), "/ranges.wasm")))];

pub fn built_in(name: &str) -> Option<&'static [u8]> {
    BUILT_INS.iter().find(|(other, _)| *other == name).map(|(_, wasm)| *wasm)
}
