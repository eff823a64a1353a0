//! Builds a Rust policy with cargo. One source, lock file and compiler give the same bytes anywhere.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use wit_component::ComponentEncoder;

use super::tool::Tool;

const TARGET: &str = "wasm32-unknown-unknown";

pub fn build(project: &Path) -> Result<Vec<u8>> {
    let libraries =
        tool("rustc", project).run(&["--print", "target-libdir", "--target", TARGET])?;
    if !Path::new(libraries.trim()).is_dir() {
        eprintln!("Adding Rust's {TARGET} target, which policies are built for.");
        tool("rustup", project)
            .run(&["target", "add", TARGET])
            .with_context(|| format!("install Rust's standard library for {TARGET}"))?;
    }
    let flags = format!("--config=target.{TARGET}.rustflags={}", json!(remap_flags(project)?));
    let messages = tool("cargo", project).run_with(|cargo| {
        cargo.args(["build", "--lib", "--release", "--target", TARGET, &flags]);
        cargo.arg("--message-format=json-render-diagnostics");
        // These would replace our flags, and they are usually meant for native builds.
        cargo.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS")
    })?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let files = messages.filter_map(|mut message| {
        serde_json::from_value::<Vec<PathBuf>>(message["filenames"].take()).ok()
    });
    let module = files.flatten().rfind(|file| file.extension().is_some_and(|it| it == "wasm"));
    let module = fs::read(module.context(
        "cargo built no module; Cargo.toml needs crate-type = [\"cdylib\"] under [lib]",
    )?)?;
    ComponentEncoder::default()
        .module(&module)?
        .validate(true)
        .encode()
        .context("making a component of the module")
}

fn tool<'a>(name: &'static str, project: &'a Path) -> Tool<'a> {
    Tool { name, project, install: "install Rust, with rustup".into() }
}

/// The part of `cargo metadata` that says where each crate's source is.
#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
}

/// Returns the flags that keep this machine's folders out of the module. A panic's message names
/// its source file, and for a dependency that is a path in the author's home folder.
fn remap_flags(project: &Path) -> Result<Vec<String>> {
    let metadata = ["metadata", "--format-version=1", "--filter-platform", TARGET];
    let Metadata { packages } = serde_json::from_str(&tool("cargo", project).run(&metadata)?)?;
    let manifests = packages.iter().map(|package| &package.manifest_path);
    let outside = manifests.filter(|manifest| !manifest.starts_with(project));
    // Of the prefixes that match, the last applies. This order puts the longest last.
    let folders: BTreeSet<_> = outside.filter_map(|manifest| manifest.ancestors().nth(2)).collect();
    let remap = |from: &Path, to: &str| format!("--remap-path-prefix={}={to}", from.display());
    let mut flags: Vec<_> = folders.into_iter().map(|folder| remap(folder, "/crates")).collect();

    // Where the standard library's source is installed, the compiler names that copy.
    let sysroot = tool("rustc", project).run(&["--print", "sysroot"])?;
    let source = Path::new(sysroot.trim()).join("lib/rustlib/src/rust");
    let version = tool("rustc", project).run(&["--version", "--verbose"])?;
    let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: "));
    flags.extend(commit.map(|commit| remap(&source, &format!("/rustc/{commit}"))));
    Ok(flags)
}
