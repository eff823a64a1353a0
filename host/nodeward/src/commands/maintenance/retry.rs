//! `nodeward retry`.

use anyhow::Result;
use nodeward_api::{RolloutLedger, SINGLETON};
use nodeward_jobs::drain::planner::RETRY;
use nodeward_jobs::sriov::read_ledger;
use nodeward_output as output;
use nodeward_output::Output;
use nodeward_runtime::{Client, Collection};

use super::Targets;
use super::outcomes::{self, Outcome};
use crate::commands::liveness;
use crate::flags::Connection;

/// Try again whatever has failed on these nodes
///
/// A node that gave up its turn gets back in line, its agent tries again what failed, a run does its
/// work again, and a quarantine ends. A node that is still unfit is repaired from the first step.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nodeward retry worker-1")]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    output: Output,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let mut outcomes = Vec::new();
    let ended = outcomes::unless_stopped(None, retry(connection, args, &mut outcomes)).await;
    outcomes::report(&args.output, outcomes, ended)
}

async fn retry(connection: &Connection, args: &Args, outcomes: &mut Vec<Outcome>) -> Result<()> {
    let client = connection.client().await?;
    let ledger = super::ledger(&client).await?;
    let states = super::states(&client).await?;
    let nodes = args.targets.names(&client).await?;
    liveness::warn_if_absent(&client, connection).await;

    if states.iter().any(|it| nodes.iter().any(|node| *it.state.name == **node)) {
        warn_of_halts(&client).await;
    }
    outcomes.extend(nodes.iter().map(|node| Outcome::not_done(node, None)));
    for (node, outcome) in nodes.iter().zip(outcomes) {
        let has_agent = states.iter().any(|it| *it.state.name == **node);
        // A retry also lets a node that has lost its pool be drained in its new one.
        let is_waiting = ledger.memberships.nodes.contains_key(node.as_str())
            || ledger.repairs.iter().any(|repair| *repair.node == **node)
            || ledger.overrides.iter().any(|it| *it.node == **node)
            || ledger.backoffs.iter().any(|backoff| *backoff.node == **node);
        if !has_agent && !is_waiting {
            outcome.set("Unchanged", "it is not waiting, and has no agent");
            continue;
        }
        let now = jiff::Timestamp::now().to_string();
        outcome.attempt(super::annotate(&client, node, RETRY, &now)).await?;
        let message = match has_agent {
            true => "its agent tries again what has failed; a policy that is refused needs an edit",
            false => "",
        };
        outcome.set("Retried", message);
    }
    Ok(())
}

/// Warns about halted SR-IOV rollouts, because a retry that is meant only for a drain also resumes
/// the node's rollout. A user who may not read the ledger gets no warning.
async fn warn_of_halts(client: &Client) {
    let stored = client.get::<RolloutLedger>(&Collection::of::<RolloutLedger>(), SINGLETON).await;
    let ledger =
        stored.ok().flatten().and_then(|it| read_ledger(&it.spec).ok()).unwrap_or_default();
    for cause in ledger.halt_causes() {
        output::warn(&format!(
            "this also lets a halted SR-IOV rollout go on, if it includes these nodes. It halted since {}",
            output::inline(cause)
        ));
    }
}
