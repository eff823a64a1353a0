//! `nodeward approve`.

use anyhow::{Context, Result, bail};
use kube::api::Patch;
use nodeward_api::{HoldStatus, HostStatus, Mode, SINGLETON};
use nodeward_cluster::Collection;
use serde::Serialize;
use serde_json::{Map, json};

use crate::flags::Connection;
use crate::output::{self, Output};

/// Let held changes to labels through
///
/// `nodeward status` lists the holds. A digest covers each node, key and value, so an approval
/// lets through those and nothing else, once.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nodeward approve 3fa1c09b7d2e4a55")]
pub struct Args {
    /// The digest of a hold
    #[arg(required = true, value_name = "DIGEST")]
    digests: Vec<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Approved {
    approved: Vec<HoldStatus>,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let (client, statuses) = (connection.client().await?, Collection::of::<HostStatus>());
    let object = client.get::<HostStatus>(&statuses, SINGLETON).await?;
    let labels = object.and_then(|object| object.status?.labels);
    let labels = labels.context("no controller has reported on labels, so nothing is held")?;

    let (mut approved, mut approvals) = (Vec::new(), Map::new());
    for digest in &args.digests {
        let Some(hold) = labels.holds.iter().find(|hold| hold.digest == *digest) else {
            let held = match labels
                .holds
                .iter()
                .map(|it| output::hold(it, &it.digest))
                .collect::<Vec<_>>()
                .join("\n\n")
            {
                held if held.is_empty() => "Nothing is held.".into(),
                held => held,
            };
            bail!(
                "nothing was approved: no hold has the digest {digest:?}. A digest changes when its nodes or keys do.\n\n{held}"
            );
        };
        if approvals.insert(digest.clone(), jiff::Timestamp::now().to_string().into()).is_none() {
            approved.push(hold.clone());
        }
    }
    client
        .patch(&statuses, SINGLETON, Patch::Merge(json!({"spec": {"approvals": approvals}})))
        .await?;

    if labels.mode == Mode::Observe {
        output::warn("the controller only observes labels; it writes these once it enforces");
    }
    args.output.print(&Approved { approved }, |Approved { approved }| {
        approved
            .iter()
            .map(|hold| output::hold(hold, &format!("Approved {}", hold.digest)))
            .collect()
    })
}
