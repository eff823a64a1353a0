//! `nodeward plugin run`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use nodeward_output as output;
use nodeward_output::Output;

use super::calls::{Calls, LogEntry, call_project};
use crate::commands::inputs::{Inputs, Sources};
use crate::commands::project::{Project, ProjectArgs};
use crate::flags::Connection;

/// Ask a policy about a snapshot, and print its answers, log, fuel, time and memory
///
/// Nothing is written. A cidr policy is asked about each node as if it were the next to join. A pool
/// with no node waiting is supposed to want all its nodes drained.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward plugin run -f cases/basic.yaml
  nodeward plugin run --only worker-1
  kubectl get nodes -o yaml | nodeward plugin run policy.wasm -f -")]
pub struct Args {
    /// A project's folder, a module, or builtin:NAME
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The one node or pool to ask about
    #[arg(long, value_name = "NAME")]
    only: Option<String>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sources: Sources,
}

pub async fn run(connection: &Connection, args: Args) -> Result<()> {
    let project = Project::open(&args.path, &args.project)?;
    let mut inputs = Inputs::open(connection, &args.sources).await?;
    inputs.context.only = args.only.or(inputs.context.only);
    let calls = call_project(&mut inputs, &project).await?;
    args.output.print(&calls, |calls| text(calls, &inputs.describe()))?;
    ensure!(!calls.has_failed(), "policy {} failed", calls.policy);
    Ok(())
}

fn text(all: &Calls, source: &str) -> Vec<String> {
    let paragraph = |title: &str, lines: Vec<String>, log: &[LogEntry]| {
        let log = log.iter().map(|LogEntry { level, message }| format!("log {level}: {message}"));
        lines
            .into_iter()
            .chain(log)
            .fold(title.to_owned(), |text, line| format!("{text}\n  {line}"))
    };
    let mut paragraphs = vec![format!("Policy {} ({}), on {source}.", all.policy, all.hook)];
    if !(all.load_lines().is_empty() && all.log.is_empty()) {
        paragraphs.push(paragraph("load", all.load_lines(), &all.log));
    }
    paragraphs.extend(all.calls.iter().map(|call| {
        format!(
            "{}\n  fuel {} of {}, time {} µs, memory {}",
            paragraph(&call.subject, call.lines(), &call.log),
            call.fuel,
            call.fuel_budget,
            call.microseconds,
            output::bytes(call.memory_bytes),
        )
    }));
    paragraphs
}
