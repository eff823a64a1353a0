//! `nodeward pause`.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodeward_api::{MaintenancePause, MaintenancePauseSpec, Mode};
use nodeward_jobs::drain::objects::PoolObject;
use nodeward_jobs::drain::pauses::PauseObject;
use nodeward_jobs::flags::object_name;
use nodeward_model::text::joined;
use nodeward_output as output;
use nodeward_output::Output;
use nodeward_runtime::source::Object;
use nodeward_runtime::{Client, clock, list_all};
use serde::Serialize;
use serde_json::json;

use super::terms::later;
use super::{ANYONE, requestor};
use crate::commands::liveness;
use crate::flags::{self, Connection};

/// Stop all new maintenance, in some pools or in all
///
/// It makes a MaintenancePause. No further node is cordoned, no pod is evicted, and no reboot or change
/// of VFs begins, whoever has asked. Work that has begun finishes, and nodes still come back.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward pause --reason 'incident 4711'
  nodeward pause gpu --reason 'training run' --for 12h")]
pub struct Args {
    #[command(flatten)]
    scope: Scope,
    /// Why, for whoever finds their drain waiting
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    reason: String,
    /// Resume after this long
    #[arg(long = "for", value_name = "DURATION", value_parser = flags::duration)]
    duration: Option<Duration>,
    /// Resume at this time, such as 2027-01-02T08:00:00Z
    #[arg(long, value_name = "TIME", value_parser = timestamp, conflicts_with = "duration")]
    until: Option<Time>,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub(super) struct Scope {
    /// The pools' names. With none, all pools
    #[arg(value_name = "POOL", value_parser = object_name)]
    pub pools: Vec<String>,
    /// Your name. `pause` records it, and `resume` ends only the pauses that have it
    #[arg(long, value_name = "NAME", env = "USER", default_value = ANYONE, value_parser = requestor)]
    pub holder: String,
}

/// The output of `pause`.
#[derive(Serialize)]
struct Paused {
    name: String,
    #[serde(flatten)]
    spec: MaintenancePauseSpec,
}

fn timestamp(text: &str) -> Result<Time, &'static str> {
    text.parse().map(Time).map_err(|_| "give a time with its offset, such as 2027-01-02T08:00:00Z")
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let (client, now) = (connection.client().await?, clock::now());
    let until = args.until.clone().or(args.duration.map(|duration| later(now, duration)));
    ensure!(
        until.as_ref().is_none_or(|it| it.0.as_second() > now),
        "--until is in the past, so nothing was paused"
    );
    let Scope { pools, holder } = &args.scope;
    let mut pools = pools.clone();
    pools.sort();
    pools.dedup();
    if !pools.is_empty() {
        check_names(&pools, &all_pools(&client).await?)?;
    }
    let spec = MaintenancePauseSpec {
        pools,
        reason: Some(args.reason.clone()),
        holder: Some(holder.clone()),
        until,
    };
    let paused = Paused { name: store(&client, &spec).await?, spec };
    args.output.print(&paused, |paused| vec![describe(paused)])?;
    let host = liveness::warn_if_absent(&client, connection).await;
    if host.drain.is_some_and(|drain| drain.mode == Mode::Observe) {
        output::warn("the controller does not enforce drains, so other drainers are not stopped");
    }
    Ok(())
}

/// Creates a pause, unless the same one exists. It changes no other, since that could end one early. The
/// holder's pauses that have ended by themselves are deleted.
async fn store(client: &Client, spec: &MaintenancePauseSpec) -> Result<String> {
    let (pauses, now) = (PauseObject::all(), clock::now());
    let mut existing = list_all(client, &pauses, PauseObject::decoder()).await?;
    existing.retain(|it| it.holder == spec.holder);
    for ended in existing.extract_if(.., |it| !it.is_in_force(now)).collect::<Vec<_>>() {
        super::delete(client, &pauses, &ended.name, &ended.uid).await?;
    }
    if let Some(same) = existing.into_iter().find(|it| it.spec == json!(spec)) {
        return Ok(same.name);
    }
    let name = format!("pause-{:06x}", fastrand::u32(..1 << 24));
    client.put(&pauses, &mut MaintenancePause::new(&name, spec.clone())).await?;
    Ok(name)
}

pub(super) async fn all_pools(client: &Client) -> Result<Vec<PoolObject>> {
    Ok(list_all(client, &PoolObject::all(), PoolObject::decode).await?)
}

/// Fails on a name that no pool has, since a typo must not look like a pause.
pub(super) fn check_names(names: &[String], pools: &[PoolObject]) -> Result<()> {
    if let Some(name) = names.iter().find(|name| pools.iter().all(|it| it.stored.name != **name)) {
        let all = joined(pools.iter().map(|it| &it.stored.name));
        bail!("there is no MaintenancePool {name:?}, so nothing was done; the pools are: {all}");
    }
    Ok(())
}

pub(super) fn describe_pools(pools: &[String]) -> String {
    if pools.is_empty() { "all pools".into() } else { joined(pools) }
}

fn describe(Paused { name, spec }: &Paused) -> String {
    let until = spec.until.as_ref().map_or("you resume".into(), |time| time.0.to_string());
    let holder = shlex::try_quote(spec.holder.as_deref().unwrap_or_default()).unwrap_or_default();
    let resume =
        [vec!["nodeward resume".into()], spec.pools.clone(), vec![format!("--holder {holder}")]]
            .concat();
    format!(
        "Paused {} until {until}, with MaintenancePause {name}. Work that has begun finishes.\nTo resume, run: {}",
        describe_pools(&spec.pools),
        output::inline(&resume.join(" "))
    )
}
