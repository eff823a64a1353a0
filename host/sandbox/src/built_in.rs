//! The policies that are built from `plugins/` with the public SDK, and embedded in the program.

/// One embedded policy.
pub struct BuiltIn {
    pub name: &'static str,
    pub wasm: &'static [u8],
    /// The machine code that the build script made of `wasm`.
    pub(crate) code: &'static [u8],
}

macro_rules! built_in {
    ($name:literal) => {
        BuiltIn {
            name: $name,
            wasm: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm")),
            code: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".cwasm")),
        }
    };
}

pub static BUILT_INS: [BuiltIn; 4] =
    [built_in!("cel"), built_in!("nfd"), built_in!("ranges"), built_in!("spread")];

impl BuiltIn {
    pub fn named(name: &str) -> Option<&'static Self> {
        BUILT_INS.iter().find(|built_in| built_in.name == name)
    }
}
