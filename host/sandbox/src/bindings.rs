//! The host's side of `wit/`.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "cidr-policy",
    imports: { default: trappable },
});

pub use self::nodeward::policy::{cidr, host, nodes};
pub use drain_world::DrainOrderPolicy;
pub use drain_world::nodeward::policy::drain;
pub use labels_world::LabelsPolicy;
pub use labels_world::nodeward::policy::labels;

mod labels_world {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "labels-policy",
        imports: { default: trappable },
        with: { "nodeward:policy/host": super::host, "nodeward:policy/nodes": super::nodes },
    });
}

mod drain_world {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "drain-order-policy",
        imports: { default: trappable },
        with: { "nodeward:policy/host": super::host, "nodeward:policy/nodes": super::nodes },
    });
}
