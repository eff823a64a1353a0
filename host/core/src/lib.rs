//! nodeward's decisions, as pure functions.
//!
//! Invariant: no I/O, clock, async, kube or wasmtime here. Time and policies arrive as arguments,
//! so `nodeward plan` and the controller run the same code.

pub mod brake;
pub mod cidr;
pub mod daemon_set;
pub mod drain;
mod fast;
pub mod label_selector;
pub mod labels;
pub mod names;
pub mod node;
pub mod policy;
pub mod quantity;
pub mod reads;
pub mod rehearsal;
pub mod selector;
pub mod sriov;
pub mod table;
pub mod text;

use policy::Hook;

/// The name of every hook.
pub const HOOKS: [&str; 3] = [cidr::Cidr::NAME, labels::Labels::NAME, drain::DrainOrder::NAME];

/// Seconds since the Unix epoch.
pub type UnixTime = i64;
