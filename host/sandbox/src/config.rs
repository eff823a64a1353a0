//! The limits on a call, and the wasmtime settings that the host and its compiler process share.

use std::io;
use std::time::Duration;

use wasmtime::{Config, Engine};

use crate::error::describe;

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

pub(crate) fn new_engine() -> io::Result<Engine> {
    let mut config = Config::new();
    config.consume_fuel(true).epoch_interruption(true).max_wasm_stack(STACK_BYTES);
    config.wasm_memory64(false).wasm_backtrace_max_frames(None);
    // The same input must give the same answer on every replica.
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    Engine::new(&config).map_err(|error| io::Error::other(describe(&error)))
}
