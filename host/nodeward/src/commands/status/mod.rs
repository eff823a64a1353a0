//! `nodeward status`.

mod gate;
mod screen;
mod sections;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Result, bail};
use gate::{CheckError, Gate};
use nodeward_api::{
    HOW_TO_INSTALL, HostState, HostStatus, MaintenancePool, PoolStatus, Problem, SINGLETON,
};
use nodeward_jobs::Job;
use nodeward_jobs::drain::objects::PoolObject;
use nodeward_output as output;
use nodeward_output::{Format, Output};
use nodeward_runtime::{Client, Collection, list_all};
use screen::Size;
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};

use super::inputs::published_flags;
use super::liveness::Liveness;
use super::unread;
use crate::flags::{self, Connection};
use crate::jobs::for_each_job;

const WAIT_POLL: Duration = Duration::from_millis(500);
const WATCH_POLL: Duration = Duration::from_secs(1);

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// Show what is stuck, and what the controller is doing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward status --watch
  nodeward status --wait --timeout=2m")]
pub struct Args {
    /// On a terminal, show all of it, and not only what fits the screen
    #[arg(long)]
    all: bool,
    /// Show it again whenever it changes, until Ctrl-C
    #[arg(long, short, conflicts_with = "wait")]
    watch: bool,
    /// Wait until a live controller has acted on the policies, rules, pools and ranges as they are now, and no job is failing. Exit with 1 if that takes too long, or at once if a policy is refused or a change is held
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = flags::duration, requires = "wait")]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
    #[arg(skip)]
    unread: OnceCell<Vec<Problem>>,
}

/// Everything that `nodeward status` has read from the cluster.
#[derive(PartialEq)]
struct Status {
    host: HostState,
    /// The name and status of each MaintenancePool. Pools are read only for text output.
    pools: Vec<(String, PoolStatus)>,
    /// What the jobs leave unread. It is looked for only once, even with `--watch`.
    unread: Vec<Problem>,
    /// The digests of the holds that have been approved.
    approvals: Vec<String>,
    /// The generation of HostStatus, which each approval raises.
    generation: i64,
    /// A message if no controller is running, in which case the status may be out of date.
    absence: Option<String>,
    /// Any warning that the Lease gives cause for, including the absence of a controller.
    warning: Option<String>,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    if args.wait {
        return wait(connection, args).await;
    }
    let client = connection.client().await?;
    if args.watch {
        return watch(&client, connection, args).await;
    }
    let (status, _) = read(&client, connection, args).await?;
    print(&status, args)
}

/// Polls until the checks of `--wait` pass, fail or time out. The timeout covers every request, and
/// the last status that was read is printed in each case.
async fn wait(connection: &Connection, args: &Args) -> Result<()> {
    let (mut last, mut cause) = (None, "the API server has not answered".to_owned());
    let poll = async {
        let (client, mut gate) = (connection.client().await?, Gate::default());
        loop {
            match read(&client, connection, args).await {
                Ok((status, liveness)) => {
                    match gate.check(&client, last.insert(status), &liveness).await {
                        Ok(()) => break,
                        Err(CheckError::NotYet(why)) => cause = why,
                        Err(CheckError::Failed(why)) => bail!(why),
                    }
                }
                Err(error) => cause = format!("{error:#}"),
            }
            sleep(WAIT_POLL).await;
        }
        Ok(())
    };
    let ended = timeout(args.timeout, poll).await;
    if let Some(status) = &last {
        print(status, args)?;
        if status.host.controller.as_ref().is_some_and(|it| !it.leader_election) {
            output::warn("with --leader-elect=false, nothing shows that the controller still runs");
        }
    }
    match ended {
        Ok(result) => result,
        Err(_) => bail!("nodeward is still not well after {:?}: {cause}", args.timeout),
    }
}

fn print(status: &Status, args: &Args) -> Result<()> {
    output::write(&render(status, args)?)?;
    warn(status, args);
    Ok(())
}

/// Prints the Lease's warning, except on a terminal, where the headline already shows it. JSON and
/// YAML have no place for what is not read, so that becomes warnings too.
fn warn(status: &Status, args: &Args) {
    if let Some(warning) = status.warning.as_ref().filter(|_| !is_screen(args)) {
        output::warn(warning);
    }
    for it in status.unread.iter().filter(|_| args.output.format() != Format::Text) {
        output::warn(&format!("{} {}: {}", it.kind, it.name, it.message));
    }
}

/// Returns whether the output is text that goes to a terminal.
fn is_screen(args: &Args) -> bool {
    args.output.format() == Format::Text && std::io::stdout().is_terminal()
}

/// Prints the status whenever it changes. A failed read is only a warning, because people often
/// watch during an outage.
async fn watch(client: &Client, connection: &Connection, args: &Args) -> Result<()> {
    let is_screen = is_screen(args);
    let separator = match args.output.format() {
        Format::Text => "\n",
        Format::Json => "",
        Format::Yaml => "\n---",
    };
    let mut last = None;
    loop {
        let found = read(client, connection, args).await;
        let found = found.map(|(status, _)| status).map_err(|error| format!("{error:#}"));
        // A terminal is redrawn even if nothing changed, because ages advance and the window may
        // have been resized.
        if is_screen {
            output::send(&mut std::io::stdout(), CLEAR_SCREEN)?;
        }
        match &found {
            _ if !is_screen && last.as_ref() == Some(&found) => {}
            Ok(status) => {
                let text = render(status, args)?;
                let text =
                    format!("{}{}\n", text.trim_end(), if is_screen { "" } else { separator });
                if !output::send(&mut anstream::stdout(), &text)? {
                    return Ok(());
                }
                warn(status, args);
            }
            Err(why) => output::warn(why),
        }
        last = Some(found);
        sleep(WATCH_POLL).await;
    }
}

fn render(status: &Status, args: &Args) -> Result<String> {
    if args.output.format() != Format::Text {
        return Ok(args.output.render(&status.host, |_| Vec::new())?);
    }
    let terminal = terminal_size::terminal_size_of(std::io::stdout()).filter(|_| !args.all);
    let size =
        terminal.map(|(columns, rows)| Size { columns: columns.0.into(), rows: rows.0.into() });
    Ok(screen::draw(&sections::all(status), size))
}

async fn read(client: &Client, connection: &Connection, args: &Args) -> Result<(Status, Liveness)> {
    let statuses = Collection::of::<HostStatus>();
    let object = client.get::<HostStatus>(&statuses, SINGLETON).await?;
    let object = object.filter(|it| it.status.as_ref().is_some_and(HostState::has_reported));
    let Some(HostStatus { metadata, spec, status: Some(host) }) = object else {
        if !client.serves(&statuses).await? {
            bail!(
                "{HOW_TO_INSTALL}\nThe chart installs them with the rest: see docs/getting-started/install.md."
            );
        }
        bail!("no controller has reported yet; see whether its pods are running, and their log");
    };

    let liveness = Liveness::read(client, connection, &host).await;
    let mut pools = Vec::new();
    // Errors are ignored, because a user may be allowed to read the status but not the pools.
    if host.drain.is_some() && args.output.format() == Format::Text {
        let all = list_all(client, &Collection::of::<MaintenancePool>(), PoolObject::decode).await;
        pools.extend(all.into_iter().flatten().map(|it| (it.stored.name, it.stored.status)));
    }
    let status = Status {
        unread: args.unread.get_or_init(|| find_unread(client, connection, &host)).await.clone(),
        host,
        pools,
        approvals: spec.approvals.into_keys().collect(),
        generation: metadata.generation.unwrap_or_default(),
        absence: liveness.absence(),
        warning: liveness.warning(),
    };
    Ok((status, liveness))
}

async fn find_unread(client: &Client, connection: &Connection, host: &HostState) -> Vec<Problem> {
    let namespace = connection.namespace(host.controller.as_ref().map(|it| &*it.namespace));
    let mut all = Vec::new();
    for_each_job!(J => if let Some(flags) = J::summarize(host).and(published_flags::<J>(host)) {
        all.extend(unread::find::<J>(Some(client), &[], &flags, namespace).await);
    });
    all
}
