//! The controller's log, on standard error.

use std::io::IsTerminal;

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::args::LogFormat;

pub fn start(format: LogFormat, level: Level) {
    let targets = Targets::new()
        .with_default(level.min(Level::WARN))
        .with_targets([("nodeward", level), ("policy", level)])
        // It would log each failed request a second time, without saying which.
        .with_target("kube_client::client::builder", LevelFilter::OFF);
    let layer =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let has_colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let layer = match format {
        LogFormat::Text => layer.with_target(false).with_ansi(has_colour).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(targets).init();

    // tokio would swallow a task's panic and leave a cache standing still. A restart is safe.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("{panic}");
        std::process::exit(101);
    }));
}
