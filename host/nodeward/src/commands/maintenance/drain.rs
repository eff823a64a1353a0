//! `nodeward drain`.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kube::api::Patch;
use nodeward_api::{DrainRequest, DrainRequestSpec, RequestPhase};
use nodeward_jobs::drain::objects::REFUSED;
use nodeward_model::text::counted;
use nodeward_output as output;
use nodeward_output::Output;
use nodeward_runtime::clock;
use nodeward_runtime::{ApiError, Cache, Client, Collection};
use serde_json::{Map, json};

use super::outcomes::{self, Outcome};
use super::terms::{Terms, are_alike};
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
  nodeward drain -l topology.kubernetes.io/zone=a
  nodeward drain gpu-1 --exclusive --pod-resource nvidia.com/gpu --wait-for-pods app=training")]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    who: Requestor,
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
        "{} deleted, expired or refused before the node was drained",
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
    let mut ours: HashMap<_, Vec<_>> = HashMap::new();
    for request in existing.iter().filter(|request| request.is_from(&args.who)) {
        ours.entry(&request.node).or_default().push(request);
    }
    let nodes = args.targets.names(client).await?;
    liveness::warn_if_absent(client, connection).await;

    outcomes.extend(nodes.iter().map(|node| Outcome::not_done(node, None)));
    for outcome in outcomes {
        let spec = args.terms.spec(&outcome.node, &args.who.requestor, clock::now());
        let mut same_node = ours.get(&outcome.node).into_iter().flatten();
        match same_node
            .find_map(|it| Some((&it.name, it.spec.as_ref().filter(|old| are_alike(old, &spec))?)))
        {
            Some((name, old)) => update(client, name, old, spec, outcome).await?,
            None => create(client, spec, outcome).await?,
        }
    }
    Ok(())
}

async fn create(
    client: &Client,
    spec: DrainRequestSpec,
    outcome: &mut Outcome,
) -> Result<(), ApiError> {
    let node = &outcome.node;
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
    name: &str,
    old: &DrainRequestSpec,
    new: DrainRequestSpec,
    outcome: &mut Outcome,
) -> Result<(), ApiError> {
    let (mut changes, mut message) = (Map::new(), "it had been asked for already".to_owned());
    if new.urgent && !old.urgent {
        changes.insert("urgent".into(), true.into());
        message += ", and is now urgent";
    }
    if let Some(reason) = new.reason.filter(|new| Some(new) != old.reason.as_ref()) {
        message += &format!("; its reason is now {reason:?}");
        message.extend(old.reason.iter().map(|old| format!(", and was {old:?}")));
        changes.insert("reason".into(), reason.into());
    }
    if let Some(priority) = new.priority.filter(|new| Some(*new) != old.priority) {
        changes.insert("priority".into(), priority.into());
        message += &format!("; its priority is now {priority}");
    }
    // The expiry is replaced even by none, since the caller then expects the node to stay out.
    if new.expires != old.expires {
        changes.insert("expires".into(), json!(new.expires));
        message += &new
            .expires
            .map_or("; it no longer expires".into(), |at| format!("; it now expires at {}", at.0));
    }
    outcome.request = Some(name.into());
    if !changes.is_empty() {
        let (requests, patch) = (Collection::of::<DrainRequest>(), json!({"spec": changes}));
        outcome.attempt(client.patch(&requests, name, Patch::Merge(patch))).await?;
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
    let Some(Request { node, status, generation, .. }) = request else {
        return ("Withdrawn".into(), "the request was deleted".into());
    };
    match (
        status.phase.filter(|_| status.observed_generation >= *generation),
        status.conditions.first(),
    ) {
        (Some(_), Some(it)) if ["Expired", REFUSED].contains(&&*it.reason) => {
            ("Withdrawn".into(), it.message.clone())
        }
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
