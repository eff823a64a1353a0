//! The host's side of `wit/`.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "cidr-policy",
    imports: { default: trappable },
});

pub use self::nodeward::policy::{cidr, host, nodes};
