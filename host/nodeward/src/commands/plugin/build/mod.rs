//! `nodeward plugin build`. Each language has a module of its own.

pub mod go;
mod javascript;
mod python;
mod rust;
mod tool;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nodeward_output as output;
use nodeward_policies::MODULE;
use nodeward_sandbox::ComponentInterface;

use super::kit;
use crate::commands::project::{Language, Manifest};

/// The folder of generated files in a Go, JavaScript or Python project. Each build recreates it.
const SCRATCH: &str = ".nodeward";

/// Build a project into plugin.wasm
///
/// Rust needs cargo, Go needs go 1.25 or later, JavaScript the packages of its package.json, and Python componentize-py.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nodeward plugin build ./my-policy")]
pub struct Args {
    /// The project's folder
    #[arg(default_value = ".")]
    path: PathBuf,
}

pub fn run(Args { path }: &Args) -> Result<()> {
    let Manifest { hook, language, .. } = Manifest::read(path)?;
    let project = path.canonicalize()?;
    let wasm = match language {
        Language::Rust => rust::build(&project),
        Language::Go => go::build(&project, &hook),
        Language::Js => javascript::build(&project, &hook),
        Language::Python => python::build(&project, &hook),
    }?;
    let interface = ComponentInterface::read(&wasm)?;
    let (built, _) =
        interface.hook().context("the code must export a policy, with nodeward_sdk::export!")?;
    ensure!(built == hook, "the code is a {built} policy, and {} says {hook}", Manifest::FILE);
    let file = path.join(MODULE);
    kit::write(&file, &wasm)?;
    output::write(&format!("Built {} ({})", file.display(), output::bytes(wasm.len())))?;
    Ok(())
}

/// Recreates the folder of generated files with the WIT and the language's glue code. Returns the
/// path of each of `names` in that folder, relative to the project.
fn lay_out<const N: usize>(
    project: &Path,
    language: &str,
    names: [&str; N],
) -> Result<[String; N]> {
    let scratch = project.join(SCRATCH);
    if scratch.exists() {
        fs::remove_dir_all(&scratch).with_context(|| scratch.display().to_string())?;
    }
    kit::unpack(&kit::WIT, &scratch.join("wit"))?;
    kit::unpack(kit::GLUE.get_dir(language).context("there is no glue for it")?, &scratch)?;
    Ok(names.map(|name| format!("{SCRATCH}/{name}")))
}
