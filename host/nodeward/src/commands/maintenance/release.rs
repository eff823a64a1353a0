//! `nodeward release`.

use anyhow::{Result, ensure};
use nodeward_api::{DrainRequest, HostStatus, Mode, NodeState, SINGLETON};
use nodeward_cluster::Collection;
use nodeward_controller::objects::RequestObject;
use nodeward_core::drain::ABANDON;

use super::{Outcome, Requestor, Targets};
use crate::flags::Connection;
use crate::output::Output;

/// Give nodes back
///
/// It deletes your DrainRequests for them. A node goes back into service once it has no request
/// left and is Ready.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nodeward release worker-1")]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    who: Requestor,
    /// Drop the requests of others and its agent's need too, and free the slot even if the node never comes back
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    output: Output,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let client = connection.client().await?;
    let requests = super::requests(&client).await?;
    let known: Vec<_> = requests.iter().map(|request| &*request.demand.node).collect();
    let ledger = if args.force { super::ledger(&client).await? } else { Default::default() };
    let states = if args.force { super::states(&client).await? } else { Vec::new() };

    let mut outcomes = Vec::new();
    for node in args.targets.names(&client, &known).await? {
        let before = outcomes.len();
        // First, or the release could pass it and leave the annotation behind.
        if let Some(slot) = ledger.slots.iter().find(|slot| *slot.node == node) {
            super::annotate(&client, &node, ABANDON, &slot.id.0).await?;
            outcomes.push(Outcome::new(
                &node,
                None,
                "Abandoned",
                "its slot is freed whether or not it is Ready",
            ));
        }
        // An agent that is gone for good cannot take its need back. One that returns makes a new NodeState.
        if let Some(state) =
            states.iter().find(|it| *it.state.name == node && it.state.report.need.is_some())
        {
            client.delete(&Collection::of::<NodeState>(), &node, &state.uid.to_string()).await?;
            outcomes.push(Outcome::new(
                &node,
                None,
                "Released",
                "its agent's need is dropped, with its NodeState",
            ));
        }
        for RequestObject { stored, demand } in
            requests.iter().map(|each| &**each).filter(|each| *each.demand.node == node)
        {
            let (result, message) = if args.force
                || demand.requestor.as_deref() == Some(&args.who.requestor)
            {
                let deleted = client
                    .delete(&Collection::of::<DrainRequest>(), &stored.name, &stored.uid)
                    .await;
                deleted
                    .or_else(|error| if error.code() == Some(404) { Ok(()) } else { Err(error) })?;
                (
                    "Released",
                    "our cordon is lifted once the node is Ready and has no request left".into(),
                )
            } else {
                let message = match &demand.requestor {
                    Some(whose) => {
                        format!("it belongs to {whose}; if that is you, pass --requestor {whose}")
                    }
                    None => "it names no requestor; delete it with kubectl, or pass --force".into(),
                };
                ("Kept", message)
            };
            outcomes.push(Outcome::new(&node, Some(&stored.name), result, message));
        }

        if outcomes.len() == before && args.targets.selector.is_none() {
            outcomes.push(Outcome::new(&node, None, "Unchanged", "nobody has asked for it"));
        }
    }
    // A user may be allowed to release, and not to read the status.
    let host =
        client.get::<HostStatus>(&Collection::of::<HostStatus>(), SINGLETON).await.ok().flatten();
    if host
        .and_then(|it| it.status)
        .is_some_and(|it| it.drain.is_none_or(|it| it.mode == Mode::Observe))
    {
        crate::output::warn("the controller does not enforce drains, so it lifts no cordon");
    }
    let has = |result: &str| outcomes.iter().any(|outcome| outcome.result == result);
    let is_futile = has("Kept") && !has("Released");
    super::print(&args.output, outcomes)?;
    ensure!(!is_futile, "no request has the requestor {}", args.who.requestor);
    Ok(())
}
