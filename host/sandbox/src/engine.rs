//! The wasmtime engine, and the way from bytes to a loaded policy.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use nodeward_core::policy::{Fault, MAX_TEXT_BYTES};
use nodeward_core::reads::Reads;
use nodeward_core::text::printable;
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Config, Engine};

use crate::state::State;
use crate::{BUILT_INS, Guest, Loaded, inspect};

/// The grain of the wall-clock backstop.
pub(crate) const TICK: Duration = Duration::from_millis(50);

/// Well below the 2 MiB of the threads that make calls; past those, the process would abort.
pub(crate) const STACK_BYTES: usize = 512 << 10;

/// What one call may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// About one unit per instruction, and as much again for every 1,000 objects of input.
    pub fuel: u64,
    /// For all of an instance's memories and tables together, in bytes.
    pub memory: usize,
    /// The backstop for what fuel cannot see.
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("{0}")]
    NotAComponent(&'static str),
    #[error("it is not a valid component: {0}")]
    Invalid(String),
    #[error("it imports {0}, which a policy may not use; build it for wasm32-unknown-unknown")]
    ForbiddenImports(String),
    #[error("it does not export {wanted}; it exports {found}")]
    WrongHook { wanted: String, found: String },
    #[error("it does not fit this host's contract, {}: {}", inspect::CONTRACT, .0)]
    Mismatch(String),
    #[error("{0}")]
    Fault(#[from] Fault),
}

#[derive(Clone)]
pub struct Sandbox {
    engine: Engine,
    limits: Limits,
    /// Each is compiled once, in the order of [`BUILT_INS`].
    built_ins: Arc<[OnceLock<Result<Component, LoadError>>]>,
}

impl Sandbox {
    pub fn new(limits: Limits) -> std::io::Result<Self> {
        let mut config = Config::new();
        config.consume_fuel(true).epoch_interruption(true).max_wasm_stack(STACK_BYTES);
        config.wasm_memory64(false).wasm_backtrace_max_frames(None);
        // The same input must give the same answer on every replica.
        config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
        let engine =
            Engine::new(&config).map_err(|error| std::io::Error::other(describe(&error)))?;

        // Ticks, unlike a clock, stand still while the whole process is paused.
        let ticking = engine.weak();
        thread::Builder::new().name("policy-timer".into()).spawn(move || {
            while ticking.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                thread::sleep(TICK);
            }
        })?;
        Ok(Self { engine, limits, built_ins: BUILT_INS.iter().map(|_| OnceLock::new()).collect() })
    }

    pub fn compile<H: Guest>(&self, wasm: &[u8]) -> Result<Compiled<H>, LoadError> {
        inspect::header(wasm)?;
        let compile = || {
            Component::from_binary(&self.engine, wasm)
                .map_err(|error| LoadError::Invalid(describe(&error)))
        };
        let component = match BUILT_INS.iter().position(|(_, built_in)| *built_in == wasm) {
            Some(place) => self.built_ins[place].get_or_init(compile).clone()?,
            None => compile()?,
        };
        inspect::interfaces::<H>(&self.engine, &component)?;

        let mut linker = Linker::new(&self.engine);
        let linked = H::link(&mut linker).and_then(|()| linker.instantiate_pre(&component));
        let linked = linked.map_err(|error| LoadError::Mismatch(describe(&error)))?;
        Ok(Compiled { linked, limits: self.limits })
    }
}

/// A component that fits its hook. Loading it is cheap, so it is kept for when its reads change.
pub struct Compiled<H: Guest> {
    linked: InstancePre<State<H>>,
    limits: Limits,
}

impl<H: Guest> Compiled<H> {
    /// Has the policy check its settings, which are JSON.
    pub fn load(&self, name: &str, settings: &str, reads: Reads) -> Result<Loaded<H>, LoadError> {
        Ok(Loaded::new(name.into(), self.linked.clone(), settings.into(), reads, self.limits)?)
    }
}

/// The whole chain of causes. It may quote names from the component.
pub(crate) fn describe(error: &wasmtime::Error) -> String {
    printable(&format!("{error:#}"), MAX_TEXT_BYTES)
}
