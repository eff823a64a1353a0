//! The log of the controller or the agent, on standard error.

use std::io::IsTerminal;

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
pub struct LogArgs {
    /// How to write the log
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// How much to log: error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

/// The formats that `--log-format` accepts.
#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// Starts logging, and makes any panic end the process.
pub fn start(&LogArgs { log_format: format, log_level: level }: &LogArgs) {
    let targets = Targets::new()
        .with_default(level.min(Level::WARN))
        .with_targets([("nodeward", level), ("policy", level)])
        // kube would log each failed request a second time, without naming the request.
        .with_target("kube_client::client::builder", LevelFilter::OFF);
    let layer =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let has_colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let layer = match format {
        LogFormat::Text => layer.with_target(false).with_ansi(has_colour).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(targets).init();

    // tokio would swallow a task's panic and leave a cache stale, so the process exits instead. A
    // restart is safe.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("{panic}");
        std::process::exit(101);
    }));
}
