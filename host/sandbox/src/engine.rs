//! The wasmtime engine, and the way from bytes to a loaded policy.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::{Component, Linker};

use crate::compiler::Compiler;
use crate::config::config;
use crate::error::describe;
use crate::interface::link_other_hooks;
use crate::timer::Timer;
use crate::{BUILT_INS, CodeCache, Compiled, ComponentInterface, Guest, Limits, LoadError, wasi};

/// Compiles policies, and gives them the limits for their calls. Clones share what has been
/// compiled.
#[derive(Clone)]
pub struct Sandbox {
    shared: Arc<Shared>,
    limits: Limits,
}

/// A compiled component, or why it did not compile.
type CompileResult = Result<Arc<Component>, LoadError>;

/// The state that all clones of a sandbox share.
struct Shared {
    engine: Engine,
    timer: Timer,
    compiler: Option<Compiler>,
    code_cache: Option<CodeCache>,
    /// The built-ins in the order of [`BUILT_INS`], each loaded on first use.
    built_ins: Box<[OnceLock<CompileResult>]>,
    /// The other components by their module's digest, for as long as any version uses them.
    in_use: Mutex<HashMap<[u8; 32], Weak<Component>>>,
}

impl Sandbox {
    /// Creates a sandbox. With no compiler, every module is compiled in this process, so each must
    /// be trusted.
    pub fn new(
        limits: Limits,
        compiler: Option<Compiler>,
        code_cache: Option<CodeCache>,
    ) -> io::Result<Self> {
        let engine = new_engine()?;
        let timer = Timer::start(engine.clone())?;
        let built_ins = BUILT_INS.iter().map(|_| OnceLock::new()).collect();
        let shared =
            Shared { engine, timer, compiler, code_cache, built_ins, in_use: Mutex::default() }
                .into();
        Ok(Self { shared, limits })
    }

    /// Returns a sandbox with other limits, which shares what has been compiled.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Checks, compiles and links a component for this hook. It gives up soon after `is_wanted`
    /// turns false.
    pub fn compile<H: Guest>(
        &self,
        wasm: &[u8],
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Compiled<H>, LoadError> {
        let interface = ComponentInterface::read(wasm)?;
        interface.check::<H>()?;
        let component = match BUILT_INS.iter().position(|built_in| built_in.wasm == wasm) {
            Some(place) => self.shared.built_ins[place]
                .get_or_init(|| self.deserialize(BUILT_INS[place].code))
                .clone()?,
            None => self.compile_once(wasm, is_wanted)?,
        };

        let mut linker = Linker::new(&self.shared.engine);
        let linked = H::link(&mut linker)
            .and_then(|()| link_other_hooks(&mut linker, &component))
            .and_then(|()| wasi::link(&mut linker, &component))
            .and_then(|()| linker.instantiate_pre(&component));
        let linked = linked.map_err(|error| interface.mismatch(describe(&error)))?;
        Ok(Compiled {
            linked,
            limits: self.limits,
            timer: self.shared.timer.clone(),
            cached: component,
        })
    }

    /// Returns how many modules are compiled and in use, other than the built-ins.
    pub fn modules_in_use(&self) -> usize {
        self.in_use().len()
    }

    fn compile_once(
        &self,
        wasm: &[u8],
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Arc<Component>, LoadError> {
        let digest = Sha256::digest(wasm).into();
        if let Some(component) = self.in_use().get(&digest).and_then(Weak::upgrade) {
            return Ok(component);
        }
        let component = self.build(wasm, is_wanted)?;
        self.in_use().insert(digest, Arc::downgrade(&component));
        Ok(component)
    }

    /// Compiles a module, unless its code is cached. With no compiler, that is done in this process.
    fn build(&self, wasm: &[u8], is_wanted: &dyn Fn() -> bool) -> CompileResult {
        let Shared { engine, compiler, code_cache, .. } = &*self.shared;
        let compile = || match compiler {
            Some(compiler) => compiler.compile(wasm, is_wanted),
            None => engine
                .precompile_component(wasm)
                .map_err(|error| LoadError::Invalid(describe(&error))),
        };
        // The compiler's limits count as settings, so that the cache is no way around them.
        let settings = (engine.precompile_compatibility_hash(), compiler);
        let code = match code_cache {
            Some(cache) => cache.get_or_compile(wasm, settings, compile)?,
            None => compile()?,
        };
        self.deserialize(&code)
    }

    fn deserialize(&self, code: &[u8]) -> CompileResult {
        // SAFETY: both callers pass the whole output of our own compiler, with the same settings.
        #[expect(unsafe_code)]
        let component = unsafe { Component::deserialize(&self.shared.engine, code) };
        component.map(Arc::new).map_err(|error| LoadError::Interrupted(describe(&error)))
    }

    fn in_use(&self) -> std::sync::MutexGuard<'_, HashMap<[u8; 32], Weak<Component>>> {
        let mut in_use = self.shared.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|_, component| component.strong_count() > 0);
        in_use
    }
}

pub(crate) fn new_engine() -> io::Result<Engine> {
    Engine::new(&config()).map_err(|error| io::Error::other(describe(&error)))
}
