//! `nodeward plugin build`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nodeward_output as output;
use nodeward_policies::MODULE;
use nodeward_sandbox::{CONTRACT, ComponentInterface};
use serde_json::Value;

use super::kit;
use crate::commands::project::{Language, Manifest};

const TARGET: &str = "wasm32-unknown-unknown";

/// The folder of generated files in a JavaScript or Python project. Each build recreates it.
const SCRATCH: &str = ".nodeward";

/// Build a project into plugin.wasm
///
/// Rust needs cargo, JavaScript the packages of its package.json, and Python componentize-py.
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
        Language::Rust => rust(&project),
        Language::Js => javascript(&project, &hook),
        Language::Python => python(&project, &hook),
    }?;
    let outline = ComponentInterface::read(&wasm)?;
    let (built, _) =
        outline.hook().context("the code must export a policy, with nodeward_sdk::export!")?;
    ensure!(built == hook, "the code is a {built} policy, and {} says {hook}", Manifest::FILE);
    let file = path.join(MODULE);
    kit::write(&file, &wasm)?;
    output::write(&format!("Built {} ({})", file.display(), output::bytes(wasm.len())))?;
    Ok(())
}

fn rust(project: &Path) -> Result<Vec<u8>> {
    let tool = |name| Tool { name, project, install: "install Rust, with rustup".into() };
    let libraries = tool("rustc").run(&["--print", "target-libdir", "--target", TARGET])?;
    if !Path::new(libraries.trim()).is_dir() {
        eprintln!("Adding Rust's {TARGET} target, which policies are built for.");
        tool("rustup")
            .run(&["target", "add", TARGET])
            .with_context(|| format!("install Rust's standard library for {TARGET}"))?;
    }
    let messages = tool("cargo").run(&[
        "build",
        "--lib",
        "--release",
        "--target",
        TARGET,
        "--message-format=json-render-diagnostics",
    ])?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let files = messages.filter_map(|mut message| {
        serde_json::from_value::<Vec<PathBuf>>(message["filenames"].take()).ok()
    });
    let module = files.flatten().rfind(|file| file.extension().is_some_and(|it| it == "wasm"));
    let module = fs::read(module.context(
        "cargo built no module; Cargo.toml needs crate-type = [\"cdylib\"] under [lib]",
    )?)?;
    wit_component::ComponentEncoder::default()
        .module(&module)?
        .validate(true)
        .encode()
        .context("making a component of the module")
}

fn javascript(project: &Path, hook: &str) -> Result<Vec<u8>> {
    let (world, tool) = (format!("{hook}-policy"), |name| Tool {
        name,
        project,
        install: "run `npm install`".into(),
    });
    let [wit, entry, types, built] = lay_out(project, "js", ["wit", "hook.js", "types", MODULE])?;
    tool("componentize-js").run(&[
        &entry,
        "--wit",
        &wit,
        "--world-name",
        &world,
        "--out",
        &built,
        "--disable",
        "http",
        "fetch-event",
    ])?;
    // The type definitions only help editors, so a failure to generate them is ignored.
    let _ = tool("jco").run(&[
        "guest-types",
        &wit,
        "--quiet",
        "--world-name",
        &world,
        "--out-dir",
        &types,
    ]);
    Ok(fs::read(project.join(built))?)
}

fn python(project: &Path, hook: &str) -> Result<Vec<u8>> {
    let tool = Tool {
        name: "componentize-py",
        project,
        install: format!("run `pip install {}`", kit::pip_builder()),
    };
    let [wit, types, built] = lay_out(project, "python", ["wit", "types", MODULE])?;
    let (world, export) =
        (format!("{hook}-policy"), format!("nodeward:policy/{hook}-hook@{CONTRACT}=nodeward_hook"));
    let common = [
        "--quiet",
        "--wit-path",
        &wit,
        "--world",
        &world,
        "--world-module",
        "nodeward",
        "--export-interface-name",
        &export,
    ];
    let build = [
        "componentize",
        "nodeward_hook",
        "--python-path",
        SCRATCH,
        "--python-path",
        ".",
        "--output",
        &built,
    ];
    tool.run(&[&common[..], &build].concat())?;
    let _ = tool.run(&[&common[..], &["bindings", &types]].concat());
    Ok(fs::read(project.join(built))?)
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

/// An external build tool, which runs in the project's folder.
struct Tool<'a> {
    name: &'static str,
    project: &'a Path,
    /// The advice to show if the tool is not installed.
    install: String,
}

impl Tool<'_> {
    /// Runs the tool, and returns its standard output. Its standard error goes straight to the
    /// user.
    fn run(&self, args: &[&str]) -> Result<String> {
        let Self { name, project, install } = self;
        let own = ["node_modules/.bin", ".venv/bin"].map(|folder| project.join(folder));
        let path = env::join_paths(
            own.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())),
        )?;
        let mut command = Command::new(name);
        command
            .args(args)
            .current_dir(project)
            .env("PATH", path)
            .stdin(Stdio::null())
            .stderr(Stdio::inherit());
        let output = command.output().map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!("{name} is not installed; {install}"),
            _ => anyhow!("cannot run {name}: {error}"),
        })?;
        if !output.status.success() {
            bail!("{name} failed ({})", output.status);
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}
