//! What can be refused before any of a policy's code runs.

use nodeward_core::policy::MAX_TEXT_BYTES;
use nodeward_core::text::{joined, printable};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::{Guest, LoadError};

/// The WIT package that this host implements.
pub(crate) const CONTRACT: &str = "nodeward:policy@0.1.0";

pub(crate) fn header(wasm: &[u8]) -> Result<(), LoadError> {
    Err(LoadError::NotAComponent(match wasm {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => return Ok(()),
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
            "it is a core module, not a component; convert it with `wasm-tools component new`"
        }
        [] => "it is empty",
        _ => "it is not WebAssembly",
    }))
}

pub(crate) fn interfaces<H: Guest>(
    engine: &Engine,
    component: &Component,
) -> Result<(), LoadError> {
    let signature = component.component_type();
    let list = |names: &[&str]| match names {
        [] => "nothing".to_owned(),
        _ => printable(&joined(names), MAX_TEXT_BYTES),
    };

    let exports: Vec<_> = signature.exports(engine).map(|(name, _)| name).collect();
    let imports = signature.imports(engine).map(|(name, _)| name);
    let is_allowed = |name: &&str| interface(name).is_some_and(|name| H::IMPORTS.contains(&name));
    let forbidden: Vec<_> = imports.filter(|name| !is_allowed(name)).collect();

    if !exports.iter().any(|name| interface(name) == Some(H::EXPORT)) {
        let wanted = CONTRACT.replace('@', &format!("/{}@", H::EXPORT));
        return Err(LoadError::WrongHook { wanted, found: list(&exports) });
    }
    if !forbidden.is_empty() {
        return Err(LoadError::ForbiddenImports(list(&forbidden)));
    }
    Ok(())
}

/// `host` for `nodeward:policy/host@0.1.3`; none for another package or an incompatible version.
fn interface(name: &str) -> Option<&str> {
    let (interface, version) = name.strip_prefix("nodeward:policy/")?.split_once('@')?;
    version.starts_with("0.1.").then_some(interface)
}
