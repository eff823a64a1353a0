//! Why bytes did not become a policy. Each message says what was found, and what to do.

use std::time::Duration;

use nodeward_model::policy::{Fault, MAX_TEXT_BYTES};
use nodeward_model::text::printable;

use crate::bindings::CONTRACT;

/// Why a module was not compiled or loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("it is empty; give the plugin.wasm that `nodeward plugin build` writes")]
    Empty,
    #[error("it is not WebAssembly; give the plugin.wasm that `nodeward plugin build` writes")]
    NotWasm,
    #[error(
        "it is a core module, not a component; build it with `nodeward plugin build`, or convert it with `wasm-tools component new`"
    )]
    CoreModule,
    #[error(
        "it is precompiled machine code, which is never run; give the component that it was made from"
    )]
    Precompiled,
    #[error("it is cut short after {0} bytes; copy the whole file again")]
    Truncated(usize),
    #[error("it is not a valid component: {0}")]
    Invalid(String),
    #[error("it imports {0}, which a policy may not use; build it without")]
    ForbiddenImports(String),
    #[error("it is a {found} policy, not a {wanted} policy; correct the label nodeward.io/hook")]
    WrongHook { wanted: &'static str, found: String },
    #[error("it is no policy: it exports {0}, and no hook of nodeward:policy@{CONTRACT}")]
    NoHook(String),
    #[error(
        "it is built for nodeward:policy@{version}, and this host has {CONTRACT}: {detail}; upgrade nodeward, or build it with this release"
    )]
    OtherContract { version: String, detail: String },
    #[error("it does not fit this host's contract, nodeward:policy@{CONTRACT}: {0}")]
    Mismatch(String),
    #[error("it takes more than {0:?} of CPU time to compile (--policy-compile-time)")]
    SlowToCompile(Duration),
    #[error("it takes more than {0} bytes of memory to compile (--policy-compile-memory)")]
    TooBigToCompile(u64),
    /// The compiler stopped for a reason that may lie with this machine, so it is worth another
    /// try.
    #[error("the compiler did not finish: {0}")]
    Interrupted(String),
    #[error("{0}")]
    Fault(#[from] Fault),
}

/// Returns the whole chain of causes, made safe to print since it may quote names from the
/// component.
pub(crate) fn describe(error: &wasmtime::Error) -> String {
    printable(&format!("{error:#}"), MAX_TEXT_BYTES)
}
