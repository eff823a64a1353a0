//! `nodeward status`.

mod screen;
mod sections;
mod verdict;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Result, bail};
use k8s_openapi::api::coordination::v1::Lease;
use nodeward_api::{HOW_TO_INSTALL, HostState, HostStatus, MaintenancePool, PoolStatus, SINGLETON};
use nodeward_cluster::{Client, Collection, LEASE_NAME, list_all};
use nodeward_controller::objects::PoolObject;
use tokio::time::{Instant, sleep};

use crate::flags::{self, Connection};
use crate::output::{self, Format, Output};
use screen::Size;
use verdict::Verdict;

const WAIT_POLL: Duration = Duration::from_millis(500);
const WATCH_POLL: Duration = Duration::from_secs(1);

/// Allows for this machine's clock being out of step with the leader's.
const STALE_AFTER_SECONDS: i64 = 120;
const STALE: &str = "no controller holds the Lease, so this may be out of date";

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
    /// Wait until it is Ready, no job is failing, and each policy runs as its ConfigMap now asks. Exit with 1 if that takes too long, or at once if a policy is refused
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = flags::duration, requires = "wait")]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
}

#[derive(PartialEq)]
struct Status {
    host: HostState,
    /// By name. Only the text has them.
    pools: Vec<(String, PoolStatus)>,
    /// Its writer seems to have gone.
    is_stale: bool,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let client = connection.client().await?;
    if args.watch {
        return watch(&client, args).await;
    }
    let deadline = Instant::now() + args.timeout;
    let (status, verdict) = loop {
        let found = read(&client, args).await;
        let verdict = match &found {
            Ok(Status { host, is_stale: false, .. }) if args.wait => {
                verdict::of(&client, host).await
            }
            _ => Verdict::NotYet,
        };
        if !args.wait || verdict != Verdict::NotYet || Instant::now() >= deadline {
            break (found?, verdict);
        }
        sleep(WAIT_POLL).await;
    };

    output::write(&render(&status, args)?)?;
    // On a terminal, the headline has just said so.
    if status.is_stale && (args.output.format() != Format::Text || !std::io::stdout().is_terminal())
    {
        output::warn(STALE);
    }
    match verdict {
        Verdict::NotYet if args.wait && status.is_stale => {
            bail!("no controller is running after {:?}", args.timeout)
        }
        Verdict::NotYet if args.wait => {
            bail!(
                "nodeward is still not well after {:?}: {}",
                args.timeout,
                verdict::cause(&status.host)
            )
        }
        Verdict::Refused(why) => bail!(why),
        _ => Ok(()),
    }
}

/// It outlasts a failure, since that is when someone is watching.
async fn watch(client: &Client, args: &Args) -> Result<()> {
    let is_screen = args.output.format() == Format::Text && std::io::stdout().is_terminal();
    let separator = match args.output.format() {
        Format::Text => "\n",
        Format::Json => "",
        Format::Yaml => "\n---",
    };
    let mut last = None;
    loop {
        let found = read(client, args).await.map_err(|error| format!("{error:#}"));
        // A screen is drawn even if nothing is new, since it shows ages, and may have been resized.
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
            }
            Err(why) => output::warn(why),
        }
        last = Some(found);
        sleep(WATCH_POLL).await;
    }
}

fn render(status: &Status, args: &Args) -> Result<String> {
    if args.output.format() != Format::Text {
        return args.output.render(&status.host, |_| Vec::new());
    }
    let terminal = terminal_size::terminal_size_of(std::io::stdout()).filter(|_| !args.all);
    let size =
        terminal.map(|(columns, rows)| Size { columns: columns.0.into(), rows: rows.0.into() });
    Ok(screen::draw(&sections::all(status), size))
}

async fn read(client: &Client, args: &Args) -> Result<Status> {
    let statuses = Collection::of::<HostStatus>();
    let host =
        client.get::<HostStatus>(&statuses, SINGLETON).await?.and_then(|object| object.status);
    let Some((controller, host)) = host.and_then(|host| Some((host.controller.clone()?, host)))
    else {
        if !client.serves(&statuses).await? {
            bail!("{HOW_TO_INSTALL}\nThe chart installs them with the rest: see docs/install.md.");
        }
        bail!("no controller has reported yet; see whether its pods are running, and their log");
    };

    // A user may be allowed to read the status, and neither the Lease nor the pools.
    let leases = Collection::in_namespace::<Lease>(&controller.namespace);
    let lease = client.get::<Lease>(&leases, LEASE_NAME).await.ok().flatten();
    let is_stale = lease
        .and_then(|lease| lease.spec)
        .filter(|_| controller.leader_election)
        .is_some_and(|spec| {
            let age =
                nodeward_controller::now() - spec.renew_time.map_or(0, |time| time.0.as_second());
            spec.holder_identity.unwrap_or_default().is_empty() || age > STALE_AFTER_SECONDS
        });
    let mut pools = Vec::new();
    if host.drain.is_some() && args.output.format() == Format::Text {
        let all = list_all(client, &Collection::of::<MaintenancePool>(), PoolObject::decode).await;
        pools.extend(all.into_iter().flatten().map(|it| (it.stored.name, it.stored.status)));
    }
    Ok(Status { host, pools, is_stale })
}
