//! Write nodeward policies in Rust. A policy proposes; the host checks and writes.
//!
//! Implement a hook's `Policy` trait, export it, and build a `cdylib` for
//! `wasm32-unknown-unknown`:
//!
//! ```no_run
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
//! # fn main() {}
//! ```

pub mod cidr;
pub mod drain_order;
pub mod labels;

pub use cidr::bindings::nodeward::policy::host::{Context, Level, ObjectRef, log};
pub use cidr::bindings::nodeward::policy::nodes::{Node, Taint, TaintEffect};

/// Any error will do, a string included. The operator sees its message.
pub type Error = Box<dyn std::error::Error>;
pub type Result<T> = std::result::Result<T, Error>;

/// The settings of a policy that has none. It refuses any, so that none is ignored.
#[derive(Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// Makes a type the component's policy for a hook: `export!(cidr, MyPolicy)`.
#[macro_export]
macro_rules! export {
    ($hook:ident, $policy:ty) => {
        // Native linkers refuse the names that a component exports.
        #[cfg(target_family = "wasm")]
        const _: () = {
            type Exported = $crate::$hook::Exported<$policy>;
    $crate::$hook::bindings::export!(Exported with_types_in $crate::$hook::bindings);
        };
        #[cfg(not(target_family = "wasm"))]
        const _: fn() = $crate::$hook::assert_policy::<$policy>;
    };
}

/// What every hook's `load` does around the policy's own.
fn load_with<S: serde::de::DeserializeOwned, P>(
    settings: &str,
    load: impl FnOnce(S) -> Result<P>,
) -> std::result::Result<P, String> {
    // The host shows the last error that was logged beside a trap.
    std::panic::set_hook(Box::new(|panic| log(Level::Error, &panic.to_string())));

    let mut json = serde_json::Deserializer::from_str(settings);
    let settings = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        // The position is in JSON that the operator never saw.
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        format!("settings.yaml: {cause}")
    })?;
    load(settings).map_err(|error| error.to_string())
}
