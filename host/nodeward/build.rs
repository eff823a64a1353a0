//! Finds the Go module that generated Go bindings import. The crate that generates them ships its
//! source, and `plugin build` embeds that, so that a Go policy builds with nothing to download.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const GENERATOR: &str = "wit-bindgen-go";

const FILES: [&str; 8] = [
    "LICENSE",
    "go.mod",
    "wit/runtime/empty.s",
    "wit/runtime/runtime.go",
    "wit/types/option.go",
    "wit/types/result.go",
    "wit/types/tuple.go",
    "wit/types/unit.go",
];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    let metadata = Command::new(env::var("CARGO")?)
        .args(["metadata", "--format-version=1", "--locked", "--filter-platform"])
        .arg(env::var("TARGET")?)
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(metadata.status.success(), "cargo metadata failed");
    let metadata: Value = serde_json::from_slice(&metadata.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let generator = packages.find(|package| package["name"] == GENERATOR);
    let manifest = generator.and_then(|package| package["manifest_path"].as_str());
    let module = Path::new(manifest.context("the generator is missing")?).with_file_name("src/pkg");

    for file in FILES {
        let copy = Path::new(&env::var("OUT_DIR")?).join("go-runtime").join(file);
        copy.parent().map(fs::create_dir_all).transpose()?;
        fs::write(copy, fs::read(module.join(file)).context(file)?)?;
    }
    Ok(())
}
