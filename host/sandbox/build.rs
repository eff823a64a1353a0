//! Builds the built-in policies, and compiles them to machine code so that no start has to.

#[path = "src/config.rs"]
mod config;

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Result, anyhow};
use wasmtime::Engine;

const NAMES: [&str; 4] = ["cel", "nfd", "ranges", "spread"];

fn main() -> Result<()> {
    let sources = NAMES.map(|name| format!("plugins/{name}"));
    nodeward_plugin_builder::embed(&NAMES, &sources.each_ref().map(String::as_str))?;
    precompile().map_err(|error| anyhow!("{error:?}"))
}

fn precompile() -> wasmtime::Result<()> {
    // With a target named, the code uses no instruction that only this machine's CPU has.
    let engine = Engine::new(config::config().target(&env::var("TARGET")?)?)?;
    for name in NAMES {
        let path = PathBuf::from(env::var("OUT_DIR")?).join(name);
        let code = engine.precompile_component(&fs::read(path.with_extension("wasm"))?)?;
        fs::write(path.with_extension("cwasm"), code)?;
    }
    Ok(())
}
