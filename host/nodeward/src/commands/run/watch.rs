//! Shows a run's progress, with one line for each change.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nodeward_api::{FailedNode, RunCounts, RunPhase, RunStatus};
use nodeward_jobs::run::objects::RunObject;
use nodeward_output as output;
use nodeward_output::Output;
use nodeward_runtime::{Cache, Client};

use crate::commands::maintenance::unless_stopped;
use crate::flags;

const BAR_WIDTH: i64 = 20;

/// How long `retry` waits for the controller, so that a `watch` which follows it sees no stale halt.
const RETRY_WAIT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[group(id = "watching")]
pub struct Args {
    /// Stop waiting after this long, and exit with 1. The run goes on
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    output: Output,
}

fn watch(client: &Client, name: &str) -> Cache<RunObject> {
    Cache::start(client, super::runs().with_field("metadata.name", name), RunObject::decode)
}

/// Prints progress to the error stream, and the last status to the output.
pub async fn follow(client: &Client, name: &str, args: &Args) -> Result<()> {
    let mut last = None;
    let ended = unless_stopped(args.timeout, async {
        let (mut cache, mut shown) = (watch(client, name), HashSet::new());
        loop {
            cache.changed().await;
            let Ok(found) = cache.snapshot() else { continue };
            let Some(object) = found.first().filter(|it| !it.is_deleting) else {
                bail!("it has been deleted")
            };
            let status = last.insert(object.stored.status.clone());
            let lines = progress(status);
            lines
                .iter()
                .filter(|it| !shown.contains(*it))
                .for_each(|it| eprintln!("{}", output::inline(it)));
            shown = lines.into_iter().collect();
            if status.observed_generation == object.stored.generation && is_over(status) {
                return Ok(());
            }
        }
    });
    let ended = ended.await.with_context(|| format!("run {name} was not followed to its end"));
    let Some(status) = last else { return ended };
    args.output.print(&status, |status| report(name, status))?;
    ended?;
    if status.phase != Some(RunPhase::Succeeded) {
        bail!("run {name} has not succeeded");
    }
    Ok(())
}

/// Waits a little until the run's status is no longer what it was before a retry.
pub async fn until_retried(client: &Client, name: &str, before: &RunStatus) {
    let mut cache = watch(client, name);
    let changed = async {
        while !cache.snapshot().is_ok_and(|all| all.iter().all(|it| it.stored.status != *before)) {
            cache.changed().await;
        }
    };
    _ = tokio::time::timeout(RETRY_WAIT, changed).await;
}

/// Whether the run has succeeded, or has nothing under way and needs a person or another mode.
fn is_over(status: &RunStatus) -> bool {
    let is_stopped = status.conditions.iter().any(|it| {
        let is_halted = status.phase == Some(RunPhase::Halted)
            || ["Invalid", "NoNodes", "DrainsNotEnforced"].contains(&&*it.reason);
        (it.type_ == "Degraded" && it.status == "True" && is_halted)
            || ["Observing", "Template"].contains(&&*it.reason)
    });
    status.phase == Some(RunPhase::Succeeded) || (is_stopped && status.nodes.active == 0)
}

fn headline(status: &RunStatus) -> String {
    let message =
        status.conditions.first().map_or("no controller has seen it yet", |it| &it.message);
    format!("{:?}: {message}", status.phase.unwrap_or(RunPhase::Pending))
}

/// Returns the lines that describe the run now.
fn progress(status: &RunStatus) -> Vec<String> {
    let RunCounts { total, succeeded, skipped, .. } = status.nodes;
    let done = succeeded.saturating_add(skipped);
    let filled = (done.saturating_mul(BAR_WIDTH) / total.max(1)).clamp(0, BAR_WIDTH) as usize;
    let bar = format!("[{:<1$}] {done} of {total} done", "#".repeat(filled), BAR_WIDTH as usize);
    let active =
        status.active.iter().map(|it| format!("  {}: {}: {}", it.node, it.stage, it.message));
    let failed = status.failed.iter().map(|it| format!("  {}: Failed: {}", it.node, it.message));
    let is_idle = status.nodes.active == 0 && !is_over(status);
    let headline = is_idle.then(|| format!("  {}", headline(status)));
    (total > 0).then_some(bar).into_iter().chain(active).chain(failed).chain(headline).collect()
}

fn report(name: &str, status: &RunStatus) -> Vec<String> {
    let failure = |FailedNode { node, reason, message, log, .. }: &FailedNode| {
        let log: String = log.lines().map(|line| format!("\n  | {line}")).collect();
        format!("{}{log}", output::inline(&format!("Node {node} ({reason}): {message}")))
    };
    let heading = output::inline(&format!("Run {name}: {}", headline(status)));
    [heading].into_iter().chain(status.failed.iter().map(failure)).collect()
}
