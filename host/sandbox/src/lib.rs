//! Compiles, limits and calls policies. It knows no hook: each implements [`Guest`] in its job's folder.
//!
//! Invariant: whatever a policy does, a call returns within its limits, with an answer or a
//! [`Fault`](nodeward_model::policy::Fault). Everything here blocks: keep it off async threads.

mod batch;
pub mod bindings;
mod code_cache;
pub mod compiler;
mod config;
mod engine;
mod error;
mod guest;
mod handles;
mod interface;
mod log;
mod macros;
mod nodes;
mod state;
mod timer;
mod wasi;

pub use batch::{Batch, Compiled, Cost, Loaded};
pub use bindings::CONTRACT;
pub use code_cache::CodeCache;
pub use config::Limits;
pub use engine::Sandbox;
pub use error::LoadError;
pub use guest::{Called, Guest};
pub use interface::ComponentInterface;
pub use log::LogLine;
pub use nodes::copy;
pub use state::State;

/// The policies that are built from `plugins/` with the public SDK, by name.
pub const BUILT_INS: &[(&str, &[u8])] = &[
    ("cel", include_bytes!(concat!(env!("OUT_DIR"), "/cel.wasm"))),
    ("nfd", include_bytes!(concat!(env!("OUT_DIR"), "/nfd.wasm"))),
    ("ranges", include_bytes!(concat!(env!("OUT_DIR"), "/ranges.wasm"))),
    ("spread", include_bytes!(concat!(env!("OUT_DIR"), "/spread.wasm"))),
];
