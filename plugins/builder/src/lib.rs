//! Builds a policy crate of this workspace into a WebAssembly component, from a build script.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const TARGET: &str = "wasm32-unknown-unknown";
const PROFILE: &str = "plugin";

/// The paths that any policy may be built from, besides its own folder.
const SHARED_INPUTS: [&str; 5] =
    ["plugins/sdk", "plugins/selector", "wit", "Cargo.toml", "Cargo.lock"];

/// Builds the crate `nodeward-<name>` for each name, and writes its component to
/// `$OUT_DIR/<name>.wasm`. `sources` are the folders of the workspace that they are in.
pub fn embed(names: &[&str], sources: &[&str]) -> Result<()> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for input in sources.iter().chain(&SHARED_INPUTS) {
        println!("cargo::rerun-if-changed={}", workspace.join(input).display());
    }
    ensure_target_is_installed()?;
    names.iter().try_for_each(|name| build(&workspace, name))
}

fn build(workspace: &Path, name: &str) -> Result<()> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").context("not run by cargo")?);
    // The outer cargo holds the lock on its own target directory, so plugins are built in another
    // one, which all profiles share.
    let target_dir = out_dir.ancestors().nth(4).unwrap_or(&out_dir).join("plugins");

    let mut cargo = Command::new(env::var_os("CARGO").context("not run by cargo")?);
    // A crate that is also an rlib would get no link-time optimisation.
    cargo.current_dir(workspace).args([
        "rustc",
        "--lib",
        "--crate-type=cdylib",
        "--locked",
        "--target",
        TARGET,
    ]);
    cargo.args(["--profile", PROFILE, "--package", &format!("nodeward-{name}")]);
    cargo.arg("--target-dir").arg(&target_dir).env("CARGO_BUILD_BUILD_DIR", &target_dir);
    // Flags and wrappers that are meant for the host break a wasm link.
    for leaked in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER"] {
        cargo.env_remove(leaked);
    }
    ensure!(cargo.status().context("running cargo")?.success(), "nodeward-{name} did not build");

    let module = target_dir
        .join(TARGET)
        .join(PROFILE)
        .join(format!("nodeward_{}.wasm", name.replace('-', "_")));
    let module = fs::read(&module).with_context(|| format!("reading {}", module.display()))?;
    let component =
        wit_component::ComponentEncoder::default().module(&module)?.validate(true).encode()?;
    Ok(fs::write(out_dir.join(format!("{name}.wasm")), component)?)
}

fn ensure_target_is_installed() -> Result<()> {
    let mut rustc = Command::new(env::var_os("RUSTC").context("not run by cargo")?);
    let output = rustc.args(["--print", "target-libdir", "--target", TARGET]).output()?;
    ensure!(
        Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir(),
        "nodeward's policies are WebAssembly. Run: rustup target add {TARGET}"
    );
    Ok(())
}
