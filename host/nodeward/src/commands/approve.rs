//! `nodeward approve`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use kube::api::Patch;
use nodeward_api::{HoldStatus, HostStatus, Mode, SINGLETON};
use nodeward_model::brake::job_of;
use nodeward_output as output;
use nodeward_output::Output;
use nodeward_runtime::Collection;
use serde::Serialize;
use serde_json::{Map, json};

use crate::flags::Connection;
use crate::holds::{holds, mode_behind};

/// Let held changes through
///
/// `nodeward status` lists the holds of every job. A digest covers each change that is held, so an
/// approval lets through those and nothing else, once.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nodeward approve 3fa1c09b7d2e4a55")]
pub struct Args {
    /// The digest of a hold
    #[arg(required = true, value_name = "DIGEST")]
    digests: Vec<String>,
    #[command(flatten)]
    output: Output,
}

/// The output of `nodeward approve`.
#[derive(Serialize)]
struct Approved {
    approved: Vec<HoldStatus>,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let (client, statuses) = (connection.client().await?, Collection::of::<HostStatus>());
    let object = client.get::<HostStatus>(&statuses, SINGLETON).await?;
    super::liveness::warn_if_absent(&client, connection).await;
    let (given, state) = object.map(|it| (it.spec.approvals, it.status)).unwrap_or_default();
    let state = state.filter(|it| it.has_reported());
    let state = state.context("there is no hold to approve, since no controller has written HostStatus; see `nodeward status`")?;

    let (mut approved, mut approvals) = (Vec::new(), Map::new());
    for digest in &args.digests {
        let Some(hold) = holds(&state).find(|hold| hold.digest == *digest) else {
            let why = if given.contains_key(digest) {
                format!("{digest} has been approved already")
            } else {
                format!(
                    "no hold has the digest {digest:?}. A digest changes when what is held does"
                )
            };
            let held: Vec<_> = holds(&state).map(|it| output::hold(it, "Held")).collect();
            let held = if held.is_empty() { "Nothing is held.".into() } else { held.join("\n\n") };
            bail!("nothing was approved: {why}.\n\n{held}");
        };
        if approvals.insert(digest.clone(), jiff::Timestamp::now().to_string().into()).is_none() {
            approved.push(hold.clone());
        }
    }
    client
        .patch(&statuses, SINGLETON, Patch::Merge(json!({"spec": {"approvals": approvals}})))
        .await?;

    let observed =
        approved.iter().filter(|it| mode_behind(&state, &it.digest) == Some(Mode::Observe));
    for job in observed.map(|hold| job_of(&hold.digest)).collect::<BTreeSet<_>>() {
        output::warn(&format!(
            "the job behind the holds of {job} only observes; the approval waits until it enforces"
        ));
    }
    args.output.print(&Approved { approved }, |Approved { approved }| {
        approved.iter().map(|hold| output::hold(hold, "Approved")).collect()
    })?;
    Ok(())
}
