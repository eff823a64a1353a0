//! The limits on a call, and the wasmtime settings that the host and its compiler process share.

use std::io;
use std::time::Duration;

use wasmtime::{Config, Engine};

use crate::error::describe;

/// The limit on a guest's stack. It is well below that of the threads that make calls, past
/// which the process would abort.
pub(crate) const STACK_BYTES: usize = 512 << 10;

/// What one call may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The fuel for a call, at about one unit per instruction. It gets as much again for every
    /// 1,000 objects of input.
    pub fuel: u64,
    /// The bytes that all of an instance's memories and tables may take together.
    pub memory: usize,
    /// The time that a call may take, as a backstop for what fuel cannot see.
    pub timeout: Duration,
}

/// Creates an engine. The host and the compiler process need the same settings to share machine
/// code.
pub(crate) fn new_engine() -> io::Result<Engine> {
    let mut config = Config::new();
    config.consume_fuel(true).epoch_interruption(true).max_wasm_stack(STACK_BYTES);
    config.wasm_memory64(false).wasm_backtrace_max_frames(None);
    // The same input must give the same answer on every replica.
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    Engine::new(&config).map_err(|error| io::Error::other(describe(&error)))
}
