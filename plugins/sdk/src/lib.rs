//! Write nodeward policies in Rust. A policy proposes; the host checks and writes.
//!
//! Implement a hook's `Policy` trait, export it, and build a `cdylib` for
//! `wasm32-unknown-unknown`:
//!
//! ```
//! use nodeward_sdk::cidr::{Answer, Policy, Request};
//! use nodeward_sdk::{Context, NoSettings, Result};
//!
//! /// Gives each node a block from the range that is named after its zone.
//! struct ByZone;
//!
//! impl Policy for ByZone {
//!     type Settings = NoSettings;
//!
//!     fn load(_: NoSettings, _: &Context) -> Result<Self> {
//!         Ok(ByZone)
//!     }
//!
//!     fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
//!         match request.node().label("topology.kubernetes.io/zone") {
//!             Some(zone) => drop(answer.prefer(&zone, "it is the node's zone")),
//!             None => answer.wait("the node has no zone yet"),
//!         }
//!         Ok(())
//!     }
//! }
//!
//! nodeward_sdk::export!(cidr, ByZone);
//!
//! // In a test, with no wasm and no cluster:
//! use nodeward_sdk::testing::cidr::*;
//!
//! let node = FakeNode::new("a").label("topology.kubernetes.io/zone", "east");
//! let request = FakeRequest::new(node).range(FakeRange::new("east").blocks("10.1.0.0/16", 24));
//! assert_eq!(load::<ByZone>("{}")?.decide(&request)?.cidrs, ["10.1.0.0/24"]);
//! # Ok::<(), String>(())
//! ```
//!
//! Lists are sorted by name unless stated otherwise. A handle, such as a [`Node`], is good only
//! during the call that supplied it; values read through it may be kept.
//!
//! Outside wasm, the types that a policy is given are fakes with the same methods, which
//! [`testing`] fills in.

pub mod cidr;
pub mod drain_order;
pub mod labels;
pub mod node_health;
pub mod quantity;
#[cfg(not(target_family = "wasm"))]
pub mod testing;

#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod bindings;
#[cfg(not(target_family = "wasm"))]
mod fake;
mod hook;
mod identity;
mod json;
mod lenient;
mod logging;
mod version;

#[cfg(target_family = "wasm")]
use bindings::imports;
#[cfg(not(target_family = "wasm"))]
use fake as imports;

pub use imports::host::{Context, Level, ObjectRef, log};
pub use imports::nodes::{Condition, Node, Taint, TaintEffect};
pub use version::Version;

/// The error of a policy. Any error converts to it, a string included, and the operator sees its
/// message.
pub type Error = Box<dyn std::error::Error>;

/// The result of a policy's `load` and `decide`.
pub type Result<T> = std::result::Result<T, Error>;

/// The settings of a policy that has none. It refuses any, so that none is ignored.
#[derive(Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}
