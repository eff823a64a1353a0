//! `nodeward resume`.

use anyhow::{Result, ensure};
use kube::api::Patch;
use nodeward_api::{PauseSource, PauseStatus};
use nodeward_jobs::drain::objects::PoolObject;
use nodeward_jobs::drain::pauses::PauseObject;
use nodeward_output as output;
use nodeward_output::Output;
use nodeward_runtime::source::Object;
use nodeward_runtime::{ApiError, Client, clock, list_all};
use serde::Serialize;
use serde_json::json;

use super::pause::{Scope, all_pools, check_names, describe_pools};
use crate::commands::liveness;
use crate::flags::Connection;

/// Let maintenance go on after a pause
///
/// It ends your MaintenancePauses of these pools, or all of yours if you name no pool. It lists whatever
/// else keeps those pools paused, and exits with 1 if there is any.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward resume
  nodeward resume gpu --holder alice")]
pub struct Args {
    #[command(flatten)]
    scope: Scope,
    /// End the pauses of other holders too
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    output: Output,
}

/// The output of `resume`.
#[derive(Serialize)]
struct Outcomes {
    pauses: Vec<Outcome>,
}

/// What the command did about one pause.
#[derive(Serialize)]
struct Outcome {
    /// None for a pause that is no MaintenancePause.
    name: Option<String>,
    /// With none, it is about all pools.
    pools: Vec<String>,
    result: &'static str,
    message: String,
}

const KEPT: &str = "Kept";

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let (client, named) = (connection.client().await?, &args.scope.pools);
    let mut pauses = list_all(&client, &PauseObject::all(), PauseObject::decoder()).await?;
    let pools = all_pools(&client).await?;
    // A pause may name a pool that has since been deleted.
    let unpaused = named.iter().filter(|name| pauses.iter().all(|it| !it.pools.contains(name)));
    check_names(&Vec::from_iter(unpaused.cloned()), &pools)?;
    pauses.retain(|it| named.is_empty() || named.iter().any(|pool| it.covers(pool)));
    let mut outcomes = Vec::new();
    for pause in &pauses {
        outcomes.extend(resume(&client, args, pause).await?);
    }
    let pools = pools.iter().filter(|it| named.is_empty() || named.contains(&it.stored.name));
    outcomes.extend(pools.flat_map(other_pauses));
    let is_paused = outcomes.iter().any(|outcome| outcome.result == KEPT);
    args.output.print(&Outcomes { pauses: outcomes }, text)?;
    liveness::warn_if_absent(&client, connection).await;
    ensure!(!is_paused, "some pools are still paused");
    Ok(())
}

/// Ends one pause for the pools that are named. A pause that has expired is not reported, and is
/// deleted if it is the user's.
async fn resume(
    client: &Client,
    args: &Args,
    pause: &PauseObject,
) -> Result<Option<Outcome>, ApiError> {
    let (Scope { pools: named, holder }, pauses) = (&args.scope, PauseObject::all());
    let is_ours = args.force || pause.holder.as_ref() == Some(holder);
    let (ended, rest): (Vec<_>, Vec<_>) =
        pause.pools.iter().cloned().partition(|pool| named.is_empty() || named.contains(pool));
    let (result, message) = if !pause.is_in_force(clock::now()) {
        if is_ours {
            super::delete(client, &pauses, &pause.name, &pause.uid).await?;
        }
        return Ok(None);
    } else if !is_ours {
        (KEPT, format!("{}; to end it, pass its --holder or --force", pause.pause))
    } else if pause.pools.is_empty() && !named.is_empty() {
        (
            KEPT,
            format!(
                "it pauses all pools; pause those that are to stay paused, and then run: kubectl delete maintenancepause {}",
                pause.name
            ),
        )
    } else if rest.is_empty() {
        super::delete(client, &pauses, &pause.name, &pause.uid).await?;
        ("Resumed", "it is deleted".into())
    } else {
        let patch = json!({"metadata": {"resourceVersion": pause.resource_version}, "spec": {"pools": rest}});
        client.patch(&pauses, &pause.name, Patch::Merge(patch)).await?;
        ("Resumed", format!("it still pauses {}", describe_pools(&rest)))
    };
    Ok(Some(Outcome { name: Some(pause.name.clone()), pools: ended, result, message }))
}

/// Returns the pauses that a pool has by its own spec, annotation and queries.
fn other_pauses(PoolObject { stored, pool }: &PoolObject) -> Vec<Outcome> {
    let is_query =
        |it: &&PauseStatus| matches!(it.source, PauseSource::Query | PauseSource::QueryFailed);
    let queries = stored.status.pauses.iter().filter(is_query);
    let queries =
        queries.map(|it| format!("by its pauseWhen: {}", it.reason.as_deref().unwrap_or_default()));
    let messages = pool.pauses.iter().map(ToString::to_string).chain(queries);
    messages
        .map(|message| Outcome {
            name: None,
            pools: vec![stored.name.clone()],
            result: KEPT,
            message,
        })
        .collect()
}

fn text(Outcomes { pauses }: &Outcomes) -> Vec<String> {
    let rows = pauses.iter().map(|Outcome { name, pools, result, message }| {
        [
            name.clone().unwrap_or_else(|| "-".into()),
            describe_pools(pools),
            (*result).into(),
            message.clone(),
        ]
    });
    match pauses.is_empty() {
        true => vec!["Nothing was paused.".into()],
        false => vec![output::table(["PAUSE", "POOLS", "RESULT", "MESSAGE"], rows)],
    }
}
