//! The bindings that wit-bindgen generates from the WIT. They are public only for `export!`.

pub mod cidr {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "cidr-policy",
        pub_export_macro: true,
        additional_derives: [PartialEq, Eq],
        additional_derives_ignore: ["condition"],
    });
}

pub mod labels {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "labels-policy",
        pub_export_macro: true,
        additional_derives: [PartialEq, Eq],
        with: {
            "nodeward:policy/host@0.1.1": crate::bindings::cidr::nodeward::policy::host,
            "nodeward:policy/nodes@0.1.1": crate::bindings::cidr::nodeward::policy::nodes,
        },
    });
}

pub mod drain_order {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "drain-order-policy",
        pub_export_macro: true,
        additional_derives: [PartialEq],
        with: {
            "nodeward:policy/host@0.1.1": crate::bindings::cidr::nodeward::policy::host,
            "nodeward:policy/nodes@0.1.1": crate::bindings::cidr::nodeward::policy::nodes,
        },
    });
}

pub mod node_health {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "node-health-policy",
        pub_export_macro: true,
        with: {
            "nodeward:policy/host@0.1.1": crate::bindings::cidr::nodeward::policy::host,
            "nodeward:policy/nodes@0.1.1": crate::bindings::cidr::nodeward::policy::nodes,
        },
    });
}

/// One module for each imported interface, as in `fake`.
pub(crate) mod imports {
    pub use super::cidr::nodeward::policy::{cidr, host, nodes};
    pub use super::drain_order::nodeward::policy::drain;
    pub use super::labels::nodeward::policy::labels;
    pub use super::node_health::nodeward::policy::health;
}
