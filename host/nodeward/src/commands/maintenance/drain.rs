//! `nodeward drain`.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Result, bail};
use kube::api::Patch;
use nodeward_api::{DrainRequest, DrainRequestSpec, RequestPhase};
use nodeward_cluster::{Cache, Client, Collection};
use nodeward_controller::objects::RequestObject;
use nodeward_core::text::counted;
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::{Outcome, Requestor, Targets};
use crate::flags::{self, Connection};
use crate::output::{self, Output};

/// Ask for nodes to be taken out of service
///
/// It makes a DrainRequest for each. They go in the order and at the pace that their pools allow,
/// and each stays out until it is released.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward drain worker-1 --reason firmware --wait
  nodeward drain -l topology.kubernetes.io/zone=a")]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// Why, for people and policies
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    who: Requestor,
    /// Do not wait for a maintenance window
    #[arg(long)]
    urgent: bool,
    /// Show each node's progress until it has been drained
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long, and exit with 1. The requests stand
    #[arg(long, value_name = "DURATION", default_value = "168h", hide_default_value = true)]
    #[arg(value_parser = flags::duration, requires = "wait")]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let client = connection.client().await?;
    let existing = super::requests(&client).await?;
    let ours = existing
        .iter()
        .filter(|request| request.demand.requestor.as_deref() == Some(&args.who.requestor));
    let ours: HashMap<_, _> = ours.map(|request| (&*request.demand.node, &**request)).collect();

    let mut outcomes = BTreeMap::new();
    for node in args.targets.names(&client, &[]).await? {
        let outcome = ask(&client, args, &node, ours.get(&*node).copied()).await?;
        outcomes.insert(outcome.request.clone().unwrap_or_default(), outcome);
    }
    if args.wait && outcomes.len() > 1 {
        eprintln!(
            "A drained node keeps its slot until it is released, so the others may have to wait for you."
        );
    }
    let is_done = !args.wait
        || follow(&client, &args.who.requestor, &mut outcomes, Instant::now() + args.timeout).await;
    let failed = outcomes.values().filter(|outcome| outcome.result == "Withdrawn").count();
    super::print(&args.output, outcomes.into_values().collect())?;
    match (is_done, failed) {
        (false, _) => {
            bail!("not every node was drained within {:?}; the requests stand", args.timeout)
        }
        (true, 0) => Ok(()),
        (true, _) => bail!("{} deleted before the node was drained", counted(failed, "request")),
    }
}

async fn ask(
    client: &Client,
    args: &Args,
    node: &str,
    existing: Option<&RequestObject>,
) -> Result<Outcome> {
    let requests = Collection::of::<DrainRequest>();
    if let Some(RequestObject { stored, demand }) = existing {
        let mut message = "it had been asked for already";
        if args.urgent && !demand.is_urgent {
            client
                .patch(&requests, &stored.name, Patch::Merge(json!({"spec": {"urgent": true}})))
                .await?;
            message = "it had been asked for already, and is now urgent";
        }
        return Ok(Outcome::new(node, Some(&stored.name), "Requested", message));
    }
    let spec = DrainRequestSpec {
        node_name: node.into(),
        reason: args.reason.clone(),
        requestor: Some(args.who.requestor.clone()),
        urgent: args.urgent,
    };
    let stem = node[..node.len().min(200)].trim_end_matches(['.', '-']);
    let name = format!("{stem}-{:06x}", fastrand::u32(..1 << 24));
    client.put(&requests, &mut DrainRequest::new(&name, spec)).await?;
    Ok(Outcome::new(node, Some(&name), "Requested", ""))
}

/// Prints each change as it comes. A node that has been drained counts although it is then released,
/// since a pool may not let them all be out at once. Returns false if time runs out.
async fn follow(
    client: &Client,
    requestor: &str,
    outcomes: &mut BTreeMap<String, Outcome>,
    deadline: Instant,
) -> bool {
    let mut cache = Cache::start(client, Collection::of::<DrainRequest>(), RequestObject::decode);
    let is_over = |outcome: &Outcome| matches!(&*outcome.result, "Drained" | "Withdrawn");
    loop {
        if let Ok(all) = cache.snapshot() {
            let all: HashMap<_, _> =
                all.iter().map(|request| (&request.stored.name, &request.stored.status)).collect();
            for (name, outcome) in outcomes.iter_mut().filter(|(_, outcome)| !is_over(outcome)) {
                let now = match all
                    .get(name)
                    .map(|status| (status.phase, status.conditions.first()))
                {
                    None => ("Withdrawn".into(), "the request was deleted".into()),
                    Some((Some(RequestPhase::Drained), _)) => (
                        "Drained".into(),
                        format!(
                            "to give it back, run: nodeward release {} --requestor {requestor}",
                            outcome.node
                        ),
                    ),
                    Some((Some(phase), Some(condition))) => {
                        (format!("{phase:?}"), condition.message.clone())
                    }
                    Some(_) => ("Pending".into(), "no controller has seen the request yet".into()),
                };
                if (&outcome.result, &outcome.message) != (&now.0, &now.1) {
                    (outcome.result, outcome.message) = now;
                    eprintln!(
                        "{}",
                        output::safe(&format!(
                            "{}: {}: {}",
                            outcome.node, outcome.result, outcome.message
                        ))
                    );
                }
            }
            if outcomes.values().all(is_over) {
                return true;
            }
        }
        if timeout_at(deadline, cache.changed()).await.is_err() {
            return false;
        }
    }
}
