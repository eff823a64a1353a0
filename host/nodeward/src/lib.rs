//! Parses the command line, and runs one command.

mod commands;
mod files;
mod flags;
#[cfg(test)]
mod fuzz;
#[cfg(target_env = "gnu")]
mod heap;
mod holds;
mod jobs;
mod logging;
#[cfg(test)]
mod reference;
mod server;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use commands::maintenance::{drain, pause, release, resume, retry};
use commands::{
    agent, approve, completion, controller, crds, explain, history, migrate, plan, plugin,
    rollback, status,
};
use nodeward_jobs::flags::FlagError;
use nodeward_output as output;
use nodeward_sandbox::compiler;

/// Each thread gets the stack that the main one has, since YAML at its deepest can take more than the
/// default. Only the part that is used takes memory.
const STACK_BYTES: usize = 8 << 20;

/// A WebAssembly plugin host for Kubernetes node policies. Plugins propose; the host checks and
/// writes.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  nodeward plan
  nodeward status --watch
  nodeward explain worker-1

Exit codes:
  0  It did what was asked. What `status` finds does not change this, unless you pass --wait.
  1  It failed: a file or the cluster cannot be read, a wait failed or ran out, or a policy failed its cases.
  2  The command line is wrong.
  3  `plan` shows a refusal: a policy, rule, pool, range or SR-IOV policy is invalid, is refused, or fails on some node.
  4  `plan` shows no refusal, but a change would be held for approval."
)]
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
    Migrate(migrate::Args),
    Plan(plan::Args),
    Status(status::Args),
    Explain(explain::Args),
    Approve(approve::Args),
    Rollback(rollback::Args),
    Drain(drain::Args),
    Release(release::Args),
    Retry(retry::Args),
    Pause(pause::Args),
    Resume(resume::Args),
    Run(commands::run::Args),
    History(history::Args),
    Plugin(plugin::Args),
    Completion(completion::Args),
    /// What the sandbox runs as its child.
    #[command(hide = true, name = compiler::SUBCOMMAND)]
    Compile {
        cpu_seconds: u64,
        memory: u64,
    },
}

pub fn main() -> ExitCode {
    match run(parse()) {
        Ok(code) => code,
        Err(error) => {
            output::error(&format!("{error:#}"));
            ExitCode::from(exit_code(&error))
        }
    }
}

fn exit_code(error: &anyhow::Error) -> u8 {
    match error.downcast_ref::<plan::PlanFailure>() {
        Some(failure) => failure.exit_code(),
        // clap also exits with 2 for the usage errors that it finds itself.
        None if matches!(error.downcast_ref(), Some(FlagError::Invalid(_))) => 2,
        None => 1,
    }
}

/// Parses the command line. kubectl runs a program named `kubectl-nodeward` for `kubectl nodeward`,
/// and the help then uses that name.
fn parse() -> Cli {
    let program = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let is_plugin = program.file_stem().is_some_and(|name| name == "kubectl-nodeward");
    let command = Cli::command().bin_name(if is_plugin { "kubectl nodeward" } else { "nodeward" });
    Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
}

fn run(Cli { connection, command }: Cli) -> Result<ExitCode> {
    if let Command::Compile { cpu_seconds, memory } = command {
        return Ok(compiler::serve(cpu_seconds, memory)?.into());
    }
    // Not for the compiler, whose threads would wait for each other to allocate.
    #[cfg(target_env = "gnu")]
    heap::configure();
    // One worker is enough, because the async tasks mostly do I/O. More threads cost more in
    // wake-ups than they save.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).thread_stack_size(STACK_BYTES).enable_all().build()?;
    #[cfg(target_env = "gnu")]
    runtime.spawn(heap::keep_trimmed());
    let result = runtime.block_on(async {
        match command {
            Command::Controller(args) => controller::run(&connection, args).await,
            Command::Agent(args) => agent::run(&connection, args).await,
            Command::Crds(args) => crds::run(&args),
            Command::Migrate(args) => migrate::run(&connection, &args).await,
            Command::Plan(args) => plan::run(&connection, args).await,
            Command::Status(args) => status::run(&connection, &args).await,
            Command::Approve(args) => approve::run(&connection, &args).await,
            Command::Rollback(args) => rollback::run(&connection, &args).await,
            Command::Drain(args) => drain::run(&connection, &args).await,
            Command::Release(args) => release::run(&connection, &args).await,
            Command::Retry(args) => retry::run(&connection, &args).await,
            Command::Pause(args) => pause::run(&connection, &args).await,
            Command::Resume(args) => resume::run(&connection, &args).await,
            Command::Run(args) => commands::run::run(&connection, &args).await,
            Command::History(args) => history::run(&connection, &args).await,
            Command::Explain(args) => explain::run(&connection, args).await,
            Command::Plugin(args) => plugin::run(&connection, args).await,
            Command::Completion(args) => completion::run(&args),
            Command::Compile { .. } => Ok(()),
        }
    });
    // A policy may still be running on a blocking thread. A policy writes nothing, so there is no
    // need to wait for it.
    runtime.shutdown_background();
    result.map(|()| ExitCode::SUCCESS)
}
