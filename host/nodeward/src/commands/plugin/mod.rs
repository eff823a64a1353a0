//! `nodeward plugin`, the commands for policy authors. They use the controller's own sandbox and
//! checks.

mod build;
pub mod calls;
mod inspect;
mod kit;
mod new;
mod pack;
mod run;
mod test;

use anyhow::Result;
use clap::Subcommand;

use crate::flags::Connection;

/// Write, try and package a policy
#[derive(clap::Args)]
#[command(after_help = "Example:
  nodeward plugin new my-policy --hook drain-order && cd my-policy
  nodeward plugin build
  nodeward plugin test
  nodeward plugin pack | kubectl apply -f -")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    New(new::Args),
    Build(build::Args),
    Inspect(inspect::Args),
    Run(run::Args),
    Test(test::Args),
    Pack(pack::Args),
}

pub async fn run(connection: &Connection, args: Args) -> Result<()> {
    match args.command {
        Command::New(args) => new::run(&args),
        Command::Build(args) => build::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Run(args) => run::run(connection, args).await,
        Command::Test(args) => test::run(connection, &args).await,
        Command::Pack(args) => pack::run(connection, &args).await,
    }
}
