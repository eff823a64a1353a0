//! `nodeward completion`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use nodeward_output as output;

use crate::Cli;

/// Print a script that completes nodeward's commands and flags
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(nodeward completion bash)")]
pub struct Args {
    /// The shell that it is for
    shell: Shell,
}

pub fn run(args: &Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "nodeward", &mut script);
    output::write(&String::from_utf8(script)?)?;
    Ok(())
}
