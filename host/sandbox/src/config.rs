//! The wasmtime settings. The host, its compiler process and the build script all use these, since
//! machine code loads only under the settings that it was compiled with.

use wasmtime::Config;

/// The limit on a guest's stack. It is well below that of the threads that make calls, past
/// which the process would abort.
pub(crate) const STACK_BYTES: usize = 512 << 10;

pub(crate) fn config() -> Config {
    let mut config = Config::new();
    config.consume_fuel(true).epoch_interruption(true).max_wasm_stack(STACK_BYTES);
    config.wasm_memory64(false).wasm_backtrace_max_frames(None);
    // The same input must give the same answer on every replica.
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    config
}
