//! `nodeward drain`.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kube::api::Patch;
use nodeward_api::{DrainRequest, DrainRequestSpec, RequestPhase};
use nodeward_model::text::counted;
use nodeward_output as output;
use nodeward_output::Output;
use nodeward_runtime::{ApiError, Cache, Client, Collection};
use serde_json::{Map, json};

use super::outcomes::{self, Outcome};
use super::{Request, Requestor, Targets};
use crate::commands::liveness;
use crate::flags::{self, Connection};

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
    /// Why, for people and policies. It replaces the reason of a request that you have made already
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
    let (mut outcomes, mut is_waiting) = (Vec::new(), false);
    let work = async {
        let client = connection.client().await?;
        ask_for_all(&client, connection, args, &mut outcomes).await?;
        is_waiting = args.wait;
        if args.wait {
            follow(&client, &args.who.requestor, &mut outcomes).await;
        }
        Ok(())
    };
    let mut ended = outcomes::unless_stopped(args.wait.then_some(args.timeout), work).await;
    if is_waiting {
        ended = ended.context("not every node was drained, and the requests stand");
    }
    let withdrawn = outcomes.iter().filter(|outcome| outcome.result == "Withdrawn").count();
    outcomes::report(&args.output, outcomes, ended)?;
    ensure!(
        withdrawn == 0,
        "{} deleted before the node was drained",
        counted(withdrawn, "request")
    );
    Ok(())
}

/// Creates or updates a DrainRequest for each target node, and records each result in `outcomes`.
async fn ask_for_all(
    client: &Client,
    connection: &Connection,
    args: &Args,
    outcomes: &mut Vec<Outcome>,
) -> Result<()> {
    let existing = super::requests(client).await?;
    let ours = existing.iter().filter(|request| request.is_from(&args.who));
    let ours: HashMap<_, _> = ours.map(|request| (&request.node, request)).collect();
    let nodes = args.targets.names(client).await?;
    liveness::warn_if_absent(client, connection).await;

    outcomes.extend(nodes.iter().map(|node| Outcome::not_done(node, None)));
    for outcome in outcomes {
        match ours.get(&outcome.node) {
            Some(request) => update(client, args, request, outcome).await?,
            None => create(client, args, outcome).await?,
        }
    }
    Ok(())
}

async fn create(client: &Client, args: &Args, outcome: &mut Outcome) -> Result<(), ApiError> {
    let node = &outcome.node;
    let spec = DrainRequestSpec {
        node_name: node.clone(),
        reason: args.reason.clone(),
        requestor: Some(args.who.requestor.clone()),
        urgent: args.urgent,
    };
    let stem = node[..node.floor_char_boundary(200)].trim_end_matches(['.', '-']);
    let name = format!("{stem}-{:06x}", fastrand::u32(..1 << 24));
    let (requests, mut request) =
        (Collection::of::<DrainRequest>(), DrainRequest::new(&name, spec));
    outcome.request = Some(name);
    outcome.attempt(client.put(&requests, &mut request)).await?;
    outcome.set("Requested", "");
    Ok(())
}

/// Updates the requestor's existing request for the node, so that asking again creates no second
/// request.
async fn update(
    client: &Client,
    args: &Args,
    request: &Request,
    outcome: &mut Outcome,
) -> Result<(), ApiError> {
    let (mut changes, mut message) = (Map::new(), "it had been asked for already".to_owned());
    if args.urgent && !request.is_urgent {
        changes.insert("urgent".into(), true.into());
        message += ", and is now urgent";
    }
    if let Some(reason) = args.reason.as_ref().filter(|_| args.reason != request.reason) {
        changes.insert("reason".into(), reason.as_str().into());
        message += &format!("; its reason is now {reason:?}");
        message.extend(request.reason.iter().map(|old| format!(", and was {old:?}")));
    }
    outcome.request = Some(request.name.clone());
    if !changes.is_empty() {
        let (requests, patch) = (Collection::of::<DrainRequest>(), json!({"spec": changes}));
        outcome.attempt(client.patch(&requests, &request.name, Patch::Merge(patch))).await?;
    }
    outcome.set("Requested", message);
    Ok(())
}

/// Prints each node's progress until every node is drained or its request is deleted. A drained
/// node counts as done even if it is released later, because a pool may not allow all the nodes to
/// be out of service at once.
async fn follow(client: &Client, requestor: &str, outcomes: &mut [Outcome]) {
    if outcomes.len() > 1 {
        eprintln!(
            "A drained node keeps its slot until it is released, so the others may have to wait for you."
        );
    }
    outcomes.iter().filter(|outcome| !outcome.message.is_empty()).for_each(show);

    let mut cache = Cache::start(client, Collection::of::<DrainRequest>(), Request::decode);
    let is_over = |outcome: &Outcome| matches!(&*outcome.result, "Drained" | "Withdrawn");
    while !outcomes.iter().all(is_over) {
        cache.changed().await;
        let Ok(all) = cache.snapshot() else { continue };
        let state = all.iter().filter(|request| !request.is_withdrawn);
        let state: HashMap<_, _> = state.map(|request| (&request.name, &**request)).collect();
        for outcome in outcomes.iter_mut().filter(|outcome| !is_over(outcome)) {
            let request = outcome.request.as_ref().and_then(|name| state.get(name));
            let (result, message) = progress(request.copied(), requestor);
            if (&outcome.result, &outcome.message) != (&result, &message) {
                outcome.set(&result, message);
                show(outcome);
            }
        }
    }
}

/// Returns the result and the message that describe a request's progress.
fn progress(request: Option<&Request>, requestor: &str) -> (String, String) {
    let Some(Request { node, status, .. }) = request else {
        return ("Withdrawn".into(), "the request was deleted".into());
    };
    match (status.phase, status.conditions.first()) {
        (Some(RequestPhase::Drained), _) => {
            let command = format!("nodeward release {node} --requestor {requestor}");
            ("Drained".into(), format!("to give it back, run: {command}"))
        }
        (Some(phase), Some(condition)) => (format!("{phase:?}"), condition.message.clone()),
        _ => ("Pending".into(), "no controller has seen the request yet".into()),
    }
}

fn show(Outcome { node, result, message, .. }: &Outcome) {
    eprintln!("{}", output::inline(&format!("{node}: {result}: {message}")));
}
