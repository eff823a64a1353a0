//! Compiles, limits and calls policies.
//!
//! Invariant: whatever a policy does, a call returns within its limits, with an answer or a
//! [`Fault`](nodeward_core::policy::Fault). Everything here blocks: keep it off async threads.

mod batch;
mod bindings;
mod cidr;
pub mod compiler;
mod drain;
mod engine;
mod guest;
mod handles;
mod labels;
mod log;
mod nodes;
mod outline;
mod refusal;
mod state;
mod timer;
mod wasi;

pub use batch::{Batch, Cost, Loaded};
pub use engine::{Compiled, Limits, Sandbox};
pub use guest::Guest;
pub use log::LogLine;
pub use outline::{CONTRACT, Outline};
pub use refusal::LoadError;

/// The policies that are built from `plugins/` with the public SDK, by name.
pub const BUILT_INS: &[(&str, &[u8])] = &[
    ("nfd", include_bytes!(concat!(env!("OUT_DIR"), "/nfd.wasm"))),
    ("ranges", include_bytes!(concat!(env!("OUT_DIR"), "/ranges.wasm"))),
    ("spread", include_bytes!(concat!(env!("OUT_DIR"), "/spread.wasm"))),
];
