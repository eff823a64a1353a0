//! `nodeward plugin inspect`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use nodeward_output as output;
use nodeward_output::Output;
use nodeward_policies::gzip;
use nodeward_sandbox::{CONTRACT, ComponentInterface};
use serde::Serialize;

use crate::commands::project::Project;
use crate::flags::SandboxArgs;
use crate::jobs::with_hook;

/// Say what a module is, and whether this host accepts it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nodeward plugin inspect plugin.wasm")]
pub struct Args {
    /// A project's folder, a module, or builtin:NAME
    #[arg(default_value = ".")]
    path: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

/// The output of `nodeward plugin inspect`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Inspection {
    hook: Option<String>,
    /// The version of `nodeward:policy` that the module was built for.
    contract: Option<String>,
    /// The version of `nodeward:policy` that this host implements.
    host_contract: &'static str,
    imports: Vec<String>,
    bytes: usize,
    gzipped_bytes: usize,
    accepted: bool,
    error: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let wasm = Project::module(&args.path)?;
    let interface = ComponentInterface::read(&wasm);
    let hook = interface.as_ref().map_err(Clone::clone).and_then(ComponentInterface::hook);
    let sandbox = args.sandbox.sandbox()?;
    let verdict = match &hook {
        Ok((hook, _)) => {
            with_hook!(*hook, H => sandbox.compile::<H>(&wasm, &|| true).map(drop).map_err(Into::into))
        }
        Err(error) => Err(error.clone().into()),
    };
    let (hook, contract) =
        hook.ok().map(|(hook, contract)| (hook.to_owned(), contract.to_owned())).unzip();
    let it = Inspection {
        hook,
        contract,
        host_contract: CONTRACT,
        imports: interface.unwrap_or_default().imports,
        bytes: wasm.len(),
        gzipped_bytes: gzip(&wasm).len(),
        accepted: verdict.is_ok(),
        error: verdict.err().map(|error| error.to_string()),
    };
    args.output.print(&it, text)?;
    ensure!(it.accepted, "this host does not accept {}", args.path.display());
    Ok(())
}

fn text(it: &Inspection) -> Vec<String> {
    let or_none = |text: &Option<String>| text.clone().unwrap_or_else(|| "none".into());
    vec![
        [
            format!("Hook:      {}", or_none(&it.hook)),
            format!("Contract:  {} (this host has {})", or_none(&it.contract), it.host_contract),
            format!(
                "Size:      {}, or {} gzipped",
                output::bytes(it.bytes),
                output::bytes(it.gzipped_bytes)
            ),
            format!("Imports:   {}", it.imports.join("\n           ")),
            format!(
                "Accepted:  {}",
                it.error.as_ref().map_or("yes".into(), |why| format!("no: {why}"))
            ),
        ]
        .join("\n"),
    ]
}
