//! `nodeward plugin new`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use nodeward_jobs::flags::object_name;
use nodeward_output as output;
use nodeward_policies::SETTINGS;
use serde_json::{Value, json};

use super::build::go;
use super::kit::{self, template};
use crate::commands::project::{Language, Manifest};
use crate::jobs::hook_names;

/// Start a policy: a project that builds, with settings and a test case
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  nodeward plugin new rack-by-rack --hook drain-order --lang python"
)]
pub struct Args {
    /// A folder that is empty, or is to be made
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The question that the policy answers
    #[arg(long, value_parser = hook_names())]
    hook: String,
    /// What it is written in
    #[arg(long, value_name = "LANGUAGE", default_value = "rust")]
    lang: Language,
    /// The policy's name [default: the folder's]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    name: Option<String>,
}

pub fn run(Args { path, hook, lang, name }: &Args) -> Result<()> {
    let name = name.clone().map_or_else(|| Manifest::name_after(path), Ok)?;
    let mut entries = path.read_dir().into_iter().flatten().flatten();
    ensure!(
        entries.all(|entry| entry.file_name() == ".git"),
        "{} is not empty; name a new folder",
        path.display()
    );

    let write = |file: &str, contents: &str| kit::write(&path.join(file), contents);
    let (language, source, ignored) = match lang {
        Language::Rust => ("rust", "src/lib.rs", "/target"),
        Language::Go => ("go", "policy.go", "/.nodeward"),
        Language::Js => ("js", "policy.js", "/.nodeward\n/node_modules"),
        Language::Python => ("python", "policy.py", "/.nodeward\n__pycache__"),
    };
    write(Manifest::FILE, &format!("name: {name}\nhook: {hook}\nlanguage: {language}\n"))?;
    write(".gitignore", &format!("/plugin.wasm\n{ignored}\n"))?;
    write(SETTINGS, template(&format!("settings/{hook}.yaml"))?)?;
    write("cases/basic.yaml", template(&format!("cases/{hook}.yaml"))?)?;
    let install = match lang {
        Language::Rust => {
            write(source, template(&format!("rust/{hook}.rs"))?)?;
            add_cargo(path, &name)?;
            String::new()
        }
        Language::Go => {
            write(source, template(&format!("go/{hook}/policy.go"))?)?;
            write("go.mod", &template("go/project.mod")?.replace("NAME", &name))?;
            // An editor needs the SDK before the first build.
            go::write_sdk(path, hook)?;
            String::new()
        }
        Language::Js => {
            write(source, template(&format!("js/{hook}.js"))?)?;
            write("package.json", &package()?)?;
            write("jsconfig.json", template("js/jsconfig.json")?)?;
            "  npm install\n".into()
        }
        Language::Python => {
            write(source, template(&format!("python/{}.py", hook.replace('-', "_")))?)?;
            write("pyproject.toml", template("python/editor.toml")?)?;
            format!("  pip install {}\n", kit::pip_builder())
        }
    };
    let enter =
        if path == Path::new(".") { String::new() } else { format!("  cd {}\n", path.display()) };
    let ship = shipping_step(*lang, &name);
    output::write(&format!(
        "Made the {hook} policy {name}. Its code is in {source}. Next:\n\n{enter}{install}  nodeward plugin build\n  nodeward plugin test\n{ship}"
    ))?;
    Ok(())
}

/// Returns the step that puts the policy in a cluster, which depends on the size of its module.
fn shipping_step(language: Language, name: &str) -> String {
    const PACK: &str = "nodeward plugin pack --mode shadow";
    match language {
        Language::Rust => format!("  {PACK} | kubectl apply -f -"),
        Language::Go | Language::Js | Language::Python => format!(
            "\nThe module holds its language's runtime, so it needs more room than a ConfigMap has to spare.\n\
             To run it in a cluster, push it to a REGISTRY that the controller's --allow-registries names:\n\n  \
             {PACK} --push REGISTRY/{name} | kubectl apply -f -"
        ),
    }
}

/// Adds Cargo.toml, the SDK and the WIT to a Rust project. The SDK finds the WIT at `../../wit`, so
/// both keep the relative positions that they have in nodeward's own source.
fn add_cargo(project: &Path, name: &str) -> Result<()> {
    kit::unpack(&kit::SDK, &project.join("nodeward/sdk/rust"))?;
    kit::unpack(&kit::WIT, &project.join("nodeward/wit"))?;
    let manifest = template("rust/project.toml")?.replace("NAME", &name.replace('.', "-"));
    kit::write(&project.join("Cargo.toml"), manifest)
}

/// Returns the package.json of a new JavaScript project, with the pinned build tools.
fn package() -> Result<String> {
    let mut tools = serde_json::from_str::<Value>(kit::NPM_TOOLS)?["devDependencies"].take();
    tools.as_object_mut().ok_or_else(|| anyhow!("no tools are pinned"))?.remove("typescript");
    let package = json!({"private": true, "type": "module", "devDependencies": tools});
    serde_json::to_string_pretty(&package).map(|text| text + "\n").context("package.json")
}
