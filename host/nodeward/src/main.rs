//! The `nodeward` command: flags, wiring and output.

mod commands;
mod files;
mod flags;
mod logging;
mod output;
mod server;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use nodeward_core::cidr::FlagError;
use nodeward_sandbox::compiler;

use commands::maintenance::{drain, release, retry};
use commands::{agent, approve, controller, crds, explain, plan, plugin, status};

/// A WebAssembly plugin host for Kubernetes node policies. Plugins propose; the host checks and
/// writes.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(flatten)]
    connection: flags::Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Controller(controller::Args),
    Agent(agent::Args),
    Crds(crds::Args),
    Plan(plan::Args),
    Status(status::Args),
    Explain(explain::Args),
    Approve(approve::Args),
    Drain(drain::Args),
    Release(release::Args),
    Retry(retry::Args),
    Plugin(plugin::Args),
    /// What the sandbox runs as its child.
    #[command(hide = true, name = compiler::SUBCOMMAND)]
    Compile {
        cpu_seconds: u64,
        memory: u64,
    },
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("error: {}", output::safe(&format!("{error:#}")));
            // 2 is what clap gives for the mistakes that it finds itself.
            ExitCode::from(if error.is::<FlagError>() || error.is::<flags::Conflict>() {
                2
            } else {
                1
            })
        }
    }
}

fn run(Cli { connection, command }: Cli) -> Result<ExitCode> {
    if let Command::Compile { cpu_seconds, memory } = command {
        return Ok(compiler::serve(cpu_seconds, memory)?.into());
    }
    // The async side only moves bytes. More threads cost more in wake-ups than they save.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let result = runtime.block_on(async {
        match command {
            Command::Controller(args) => controller::run(&connection, args).await,
            Command::Agent(args) => agent::run(&connection, args).await,
            Command::Crds(args) => crds::run(&args),
            Command::Plan(args) => plan::run(&connection, args).await,
            Command::Status(args) => status::run(&connection, &args).await,
            Command::Approve(args) => approve::run(&connection, &args).await,
            Command::Drain(args) => drain::run(&connection, &args).await,
            Command::Release(args) => release::run(&connection, &args).await,
            Command::Retry(args) => retry::run(&connection, &args).await,
            Command::Explain(args) => explain::run(&connection, args).await,
            Command::Plugin(args) => plugin::run(&connection, args).await,
            Command::Compile { .. } => Ok(()),
        }
    });
    // A policy may be in the middle of a batch. It writes nothing, so there is no need to wait.
    runtime.shutdown_background();
    result.map(|()| ExitCode::SUCCESS)
}
