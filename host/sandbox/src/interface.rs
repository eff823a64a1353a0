//! What a component imports and exports, and so what can be refused before it is compiled.

use nodeward_model::Version;
use nodeward_model::policy::{Fault, MAX_TEXT_BYTES};
use nodeward_model::text::{joined, printable};
use wasmparser::{BinaryReaderError, Chunk, Parser, Payload};
use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, ResourceType};

use crate::bindings::CONTRACT;
use crate::{Guest, LoadError, State, wasi};

/// The prefix of the contract versions that differ from this host's only in what they add.
const COMPATIBLE: &str = "0.1.";

/// The limit on imports and exports together, which are read here, outside the compiler's limits.
const MAX_NAMES: usize = 1000;

/// The names that a component imports and exports.
#[derive(Debug, Default)]
pub struct ComponentInterface {
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

impl ComponentInterface {
    /// Reads the names from a component's top-level sections, without compiling it.
    pub fn read(wasm: &[u8]) -> Result<Self, LoadError> {
        match wasm {
            [0, b'a', b's', b'm', _, _, 1, 0, ..] => {}
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => return Err(LoadError::CoreModule),
            [] => return Err(LoadError::Empty),
            _ if Engine::detect_precompiled(wasm).is_some() => return Err(LoadError::Precompiled),
            _ => return Err(LoadError::NotWasm),
        }
        let invalid = |error: BinaryReaderError| {
            LoadError::Invalid(printable(&error.to_string(), MAX_TEXT_BYTES))
        };
        let (mut names, mut parser, mut rest) = (Self::default(), Parser::new(0), wasm);
        while !rest.is_empty() {
            let Chunk::Parsed { mut consumed, payload } =
                parser.parse(rest, false).map_err(invalid)?
            else {
                return Err(LoadError::Truncated(wasm.len()));
            };
            match payload {
                Payload::ModuleSection { unchecked_range: inner, .. }
                | Payload::ComponentSection { unchecked_range: inner, .. } => {
                    consumed += inner.len()
                }
                Payload::ComponentImportSection(imports) => {
                    for import in imports.into_iter().take(MAX_NAMES + 1) {
                        names.imports.push(import.map_err(invalid)?.name.name.into());
                    }
                }
                Payload::ComponentExportSection(exports) => {
                    for export in exports.into_iter().take(MAX_NAMES + 1) {
                        names.exports.push(export.map_err(invalid)?.name.name.into());
                    }
                }
                _ => {}
            }
            if names.imports.len() + names.exports.len() > MAX_NAMES {
                let why = format!("it has more than {MAX_NAMES} imports and exports");
                return Err(LoadError::Invalid(why));
            }
            rest = rest.get(consumed..).ok_or(LoadError::Truncated(wasm.len()))?;
        }
        Ok(names)
    }

    /// Returns the hook that it exports, and the version of the contract that it was built for.
    pub fn hook(&self) -> Result<(&str, &str), LoadError> {
        self.hooks().next().ok_or_else(|| LoadError::NoHook(list(&self.exports)))
    }

    /// Returns every hook that it exports, each with the version of the contract.
    pub fn hooks(&self) -> impl Iterator<Item = (&str, &str)> {
        let ours = self.exports.iter().filter_map(|name| interface(name));
        ours.filter_map(|(name, version)| Some((name.strip_suffix("-hook")?, version)))
    }

    /// Checks that it exports this hook, and imports only what that hook may. One that answers
    /// several hooks may import the whole contract.
    pub(crate) fn check<H: Guest>(&self) -> Result<(), LoadError> {
        let Some((_, version)) = self.hooks().find(|(hook, _)| *hook == H::NAME) else {
            return Err(LoadError::WrongHook {
                wanted: H::NAME,
                found: printable(self.hook()?.0, 80),
            });
        };
        if !version.starts_with(COMPATIBLE) {
            let (version, detail) = (printable(version, 80), "the two are not compatible".into());
            return Err(LoadError::OtherContract { version, detail });
        }
        let is_ours = |(name, version): (&str, &str)| {
            (is_of::<H>(name) || self.hooks().count() > 1) && version.starts_with(COMPATIBLE)
        };
        let foreign = self.imports.iter().filter(|name| !interface(name).is_some_and(is_ours));
        let forbidden: Vec<_> = foreign.filter(|name| !wasi::provides(name)).collect();
        match forbidden
            .iter()
            .find(|name| interface(name).is_some_and(|(_, version)| !is_known(version)))
        {
            Some(later) => Err(self.mismatch(format!("it imports {}", list(&[later])))),
            None if forbidden.is_empty() => Ok(()),
            None => Err(LoadError::ForbiddenImports(list(&forbidden))),
        }
    }

    /// Builds the error for a component that wants something that this host lacks.
    pub(crate) fn mismatch(&self, detail: String) -> LoadError {
        let mut ours = self.imports.iter().chain(&self.exports).filter_map(|name| interface(name));
        match ours.find(|(_, version)| !is_known(version)) {
            Some((_, version)) => {
                LoadError::OtherContract { version: printable(version, 80), detail }
            }
            None => LoadError::Mismatch(detail),
        }
    }
}

/// Whether this version of the contract is the host's, or an earlier one that it includes.
fn is_known(version: &str) -> bool {
    version.starts_with(COMPATIBLE) && Version::parse(version) <= Version::parse(CONTRACT)
}

/// Whether this interface of the contract is one that the hook provides.
fn is_of<H: Guest>(interface: &str) -> bool {
    ["host", "nodes", H::INTERFACE].contains(&interface)
}

/// Defines the interfaces of other hooks, for a module that answers several. They cannot be used,
/// since only a call of such a hook supplies their handles.
pub(crate) fn link_other_hooks<H: Guest>(
    linker: &mut Linker<State<H>>,
    component: &Component,
) -> wasmtime::Result<()> {
    let (engine, mut resources) = (component.engine(), Vec::new());
    for (import, item) in component.component_type().imports(engine) {
        let (Some((name, _)), ComponentItem::ComponentInstance(items)) =
            (interface(import), item.ty)
        else {
            continue;
        };
        let mut other = if is_of::<H>(name) { None } else { Some(linker.instance(import)?) };
        for (name, item) in items.exports(engine) {
            match (item.ty, &mut other) {
                // A resource that was seen before belongs to an interface that this one uses.
                (ComponentItem::Resource(resource), other) if !resources.contains(&resource) => {
                    resources.push(resource);
                    if let Some(other) = other {
                        other.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?;
                    }
                }
                (ComponentItem::ComponentFunc(_), Some(other)) => {
                    other.func_new(name, |_, _, _, _| Err(Fault::StaleHandle.into()))?
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// Splits `nodeward:policy/host@0.1.3` into `host` and `0.1.3`. Returns None for another package.
fn interface(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("nodeward:policy/")?.split_once('@')
}

fn list(names: &[impl ToString]) -> String {
    match names {
        [] => "nothing".into(),
        _ => printable(&joined(names.iter().map(ToString::to_string)), MAX_TEXT_BYTES),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_imports_is_not_read_to_its_end() {
        // A section with one import, of a function named `a`.
        let section = [10, 6, 1, 0, 1, b'a', 1, 0];
        let with = |count| {
            ComponentInterface::read(&[&b"\0asm\x0d\0\x01\0"[..], &section.repeat(count)].concat())
        };
        assert_eq!(with(MAX_NAMES).unwrap().imports.len(), MAX_NAMES);
        assert!(with(MAX_NAMES + 1).unwrap_err().to_string().contains("more than 1000 imports"));
    }
}
