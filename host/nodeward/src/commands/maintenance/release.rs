//! `nodeward release`.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, ensure};
use nodeward_api::{DrainLedger, DrainRequest, Mode, NodeState, RequestPhase, SINGLETON};
use nodeward_jobs::drain::planner::{ABANDON, Ledger, Phase, Slot};
use nodeward_jobs::sriov::objects::StateObject;
use nodeward_model::node::Node;
use nodeward_output as output;
use nodeward_output::Output;
use nodeward_runtime::{ApiError, Client, Collection};
use serde_json::json;

use super::outcomes::{self, Outcome};
use super::{Request, Requestor, Targets, delete};
use crate::commands::liveness;
use crate::flags::Connection;

/// Give nodes back
///
/// It deletes your DrainRequests for them. A node goes back into service once it has no request
/// left and works again. Nodes that are still waiting are given back first, so that none of them takes
/// a slot that this frees.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nodeward release worker-1")]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    who: Requestor,
    /// Drop the requests of others, its agent's need and any tool, run or repair too, and free the slot even if the node never comes back
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    output: Output,
}

/// One of the writes that release a node.
enum Step<'a> {
    /// Frees the slot even if the node is unhealthy. This step precedes the node's other steps, or
    /// the controller could finish the release first and leave the annotation behind.
    Abandon(&'a Slot),
    /// Deletes the NodeState in which an agent asks for a drain, because an agent that is gone
    /// cannot withdraw that need itself. An agent that returns creates a new NodeState.
    DropNeed(&'a StateObject),
    /// Deletes a DrainRequest, if it is the user's own or `--force` is given.
    Withdraw(&'a Request),
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let mut outcomes = Vec::new();
    let ended = outcomes::unless_stopped(None, release(connection, args, &mut outcomes)).await;
    let has = |result: &str| outcomes.iter().any(|outcome| outcome.result == result);
    let (kept_all, has_failed) = (has("Kept") && !has("Released"), has("Failed"));
    outcomes::report(&args.output, outcomes, ended)?;
    ensure!(!kept_all, "no request has the requestor {}", args.who.requestor);
    ensure!(!has_failed, "a slot could not be abandoned; its requests are withdrawn all the same");
    Ok(())
}

async fn release(connection: &Connection, args: &Args, outcomes: &mut Vec<Outcome>) -> Result<()> {
    let client = connection.client().await?;
    let host = liveness::warn_if_absent(&client, connection).await;
    if host.has_reported() && host.drain.is_none_or(|drain| drain.mode == Mode::Observe) {
        output::warn("the controller does not enforce drains, so it lifts no cordon");
    }
    let requests = super::requests(&client).await?;
    let mut needs = if args.force { super::states(&client).await? } else { Vec::new() };
    needs.retain(|object| object.state.report.need.is_some());
    // A user may be allowed to release nodes without being allowed to read the ledger. The
    // requests' phases then tell which nodes hold slots.
    let ledger = super::ledger(&client).await.unwrap_or_else(|error| {
        if args.force {
            output::warn(&format!("a node that does not work will keep its slot: {error:#}"));
        }
        Ledger::default()
    });

    let mut steps = Vec::new();
    if args.force {
        steps.extend(ledger.slots.iter().map(Step::Abandon));
    }
    steps.extend(needs.iter().map(Step::DropNeed));
    // The oldest request may be getting a slot at this moment, so it is withdrawn last.
    let mut by_age: Vec<_> = requests.iter().collect();
    by_age.sort_by_key(|request| Reverse((&request.created, &request.name)));
    steps.extend(by_age.into_iter().map(Step::Withdraw));

    // A node that has a step can be released by name even if its Node has been deleted.
    let known: Vec<_> = steps.iter().map(Step::node).collect();
    let all = super::nodes(&client).await?;
    if args.targets.selector.is_some() {
        warn_of_deleted_nodes(args, &steps, &all);
    }
    let nodes = args.targets.among(&all, &known)?;
    steps.retain(|step| nodes.iter().any(|node| node == step.node()));

    let begun =
        requests.iter().filter(|request| request.status.phase > Some(RequestPhase::Pending));
    let mut holders: HashSet<_> = begun.map(|request| &*request.node).collect();
    holders.extend(ledger.slots.iter().map(|slot| &*slot.node));
    steps.sort_by_key(|step| holders.contains(step.node()));

    outcomes.extend(steps.iter().map(|step| Outcome::not_done(step.node(), step.request())));
    if args.targets.selector.is_none() {
        let idle = nodes.iter().filter(|node| !known.contains(&node.as_str()));
        outcomes.extend(
            idle.map(|node| Outcome::new(node, None, "Unchanged", why_unchanged(node, &ledger))),
        );
    }
    // The first failure stops the command, because a request that remains would get the next free
    // slot.
    for (step, outcome) in steps.iter().zip(outcomes) {
        step.take(&client, args, outcome).await?;
    }
    Ok(())
}

/// Says why there is nothing to release on a node that has no DrainRequest.
fn why_unchanged(node: &str, ledger: &Ledger) -> String {
    let slot = ledger.slots.iter().find(|slot| *slot.node == *node);
    if ledger.repairs.iter().any(|it| *it.node == *node && it.token().is_some()) {
        format!(
            "a repair has it; `nodeward retry {node}` ends a quarantine, and --force ends the repair"
        )
    } else if let Some(tool) = slot.and_then(|slot| slot.origin.tool.filter(|_| slot.is_wanted())) {
        format!(
            "{tool} has it, until that tool is done or its object is deleted; --force takes it back"
        )
    } else if slot.is_some_and(|slot| slot.origin.has_run) {
        format!(
            "a run has it; `nodeward retry {node}` repeats work that failed, and --force skips the node"
        )
    } else {
        "nobody has asked for it".into()
    }
}

impl<'a> Step<'a> {
    fn node(&self) -> &'a str {
        match self {
            Self::Abandon(slot) => &slot.node,
            Self::DropNeed(object) => &object.state.name,
            Self::Withdraw(request) => &request.node,
        }
    }

    fn request(&self) -> Option<&str> {
        match self {
            Self::Withdraw(request) => Some(&request.name),
            Self::Abandon(_) | Self::DropNeed(_) => None,
        }
    }

    async fn take(
        &self,
        client: &Client,
        args: &Args,
        outcome: &mut Outcome,
    ) -> Result<(), ApiError> {
        match self {
            Self::Abandon(slot) => abandon(client, slot, outcome).await?,
            Self::DropNeed(StateObject { state, uid, .. }) => {
                let (states, uid) = (Collection::of::<NodeState>(), uid.to_string());
                outcome.attempt(delete(client, &states, &state.name, &uid)).await?;
                outcome.set("Released", "its agent's need is dropped, with its NodeState");
            }
            Self::Withdraw(request) if args.force || request.is_from(&args.who) => {
                let requests = Collection::of::<DrainRequest>();
                outcome.attempt(delete(client, &requests, &request.name, &request.uid)).await?;
                let message = "if we have cordoned the node, that ends once it works again and has no request left";
                outcome.set("Released", message);
            }
            Self::Withdraw(request) => {
                let message = match &request.requestor {
                    Some(whose) => {
                        format!("it belongs to {whose}; if that is you, pass --requestor {whose}")
                    }
                    None => "it names no requestor; delete it with kubectl, or pass --force".into(),
                };
                outcome.set("Kept", message);
            }
        }
        Ok(())
    }
}

/// Frees a slot by annotating its Node. If the Node is gone or the patch is refused, the slot is
/// marked in the ledger instead. A failure to mark it does not stop the requests from being
/// withdrawn.
async fn abandon(client: &Client, slot: &Slot, outcome: &mut Outcome) -> Result<(), ApiError> {
    let refusal =
        match outcome.attempt(super::annotate(client, &slot.node, ABANDON, &slot.id.0)).await {
            Ok(()) => {
                outcome.set("Abandoned", "its slot is freed whether or not it works again");
                return Ok(());
            }
            Err(error) if error.code().is_none() => return Err(error),
            Err(refusal) => refusal,
        };
    let message = match refusal.code() {
        Some(404) => "its Node is gone, and its slot is freed".into(),
        _ if slot.phase == Phase::Granted => "it was never cordoned, and its slot is freed".into(),
        _ => format!("its slot is freed, but it may stay cordoned: {refusal}"),
    };
    match mark_in_ledger(client, slot).await {
        Ok(()) => outcome.set("Abandoned", message),
        Err(error) => outcome.set("Failed", format!("{refusal}; {error:#}")),
    }
    Ok(())
}

/// Marks a slot as abandoned in the DrainLedger. The ledger is read again, because earlier steps
/// may have freed other slots and so moved this one.
async fn mark_in_ledger(client: &Client, slot: &Slot) -> Result<()> {
    let mut attempts = 0;
    loop {
        let slots = super::ledger(client).await?.slots;
        let Some(index) = slots.iter().position(|it| it.id == slot.id) else { return Ok(()) };
        let steps = json!([
            {"op": "test", "path": format!("/spec/slots/{index}/id"), "value": &*slot.id.0},
            {"op": "add", "path": format!("/spec/slots/{index}/abandoned"), "value": true},
        ]);
        attempts += 1;
        match client.json_patch(&Collection::of::<DrainLedger>(), SINGLETON, None, &steps).await {
            // The slot has moved within the list since it was read.
            Err(error) if error.code() == Some(422) && attempts < 5 => {}
            result => return Ok(result?),
        }
    }
}

/// Warns about deleted Nodes that still have a request or a slot, because no selector can match
/// them.
fn warn_of_deleted_nodes(args: &Args, steps: &[Step], nodes: &[Node]) {
    let is_ours = |step: &&Step| match step {
        Step::Withdraw(request) => args.force || request.is_from(&args.who),
        Step::Abandon(_) | Step::DropNeed(_) => true,
    };
    let mut gone: BTreeSet<_> = steps.iter().filter(is_ours).map(Step::node).collect();
    for node in nodes {
        gone.remove(&*node.name);
    }
    if gone.is_empty() {
        return;
    }
    let names = Vec::from_iter(gone).join(" ");
    let flag =
        if args.force { "--force".into() } else { format!("--requestor {}", args.who.requestor) };
    output::warn(&output::inline(&format!(
        "a selector cannot match Nodes that have been deleted; to release those, run: nodeward release {names} {flag}"
    )));
}
