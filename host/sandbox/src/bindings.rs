//! The host's side of the interfaces in `wit/` that all hooks share.

wasmtime::component::bindgen!({
    path: "../../wit",
    interfaces: "import nodeward:policy/host@0.1.1; import nodeward:policy/nodes@0.1.1;",
    imports: { default: trappable },
});

pub use self::nodeward::policy::{host, nodes};

/// The version of `nodeward:policy` that this host implements.
pub const CONTRACT: &str = "0.1.1";
