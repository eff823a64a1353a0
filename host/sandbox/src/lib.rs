//! Compiles, limits and calls policies. It knows no hook: each implements [`Guest`] in its job's folder.
//!
//! Invariant: whatever a policy does, a call returns within its limits, with an answer or a
//! [`Fault`](nodeward_model::policy::Fault). Everything here blocks: keep it off async threads.

mod batch;
pub mod bindings;
mod built_in;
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

pub use batch::{Batch, Compiled, Cost, Limits, Loaded};
pub use bindings::CONTRACT;
pub use built_in::{BUILT_INS, BuiltIn};
pub use code_cache::CodeCache;
pub use engine::Sandbox;
pub use error::LoadError;
pub use guest::{Called, Guest};
pub use interface::ComponentInterface;
pub use log::LogLine;
pub use nodes::copy;
pub use state::State;
