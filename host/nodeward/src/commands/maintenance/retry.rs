//! `nodeward retry`.

use anyhow::Result;
use nodeward_core::drain::RETRY;

use super::{Outcome, Targets};
use crate::flags::Connection;
use crate::output::Output;

/// Let nodes that gave up their turn get back in line now, and have their agents try again what failed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nodeward retry worker-1")]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    output: Output,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let client = connection.client().await?;
    let ledger = super::ledger(&client).await?;
    let states = super::states(&client).await?;
    let mut outcomes = Vec::new();
    for node in args.targets.names(&client, &[]).await? {
        let has_agent = states.iter().any(|it| *it.state.name == node);
        outcomes.push(
            if has_agent || ledger.backoffs.iter().any(|backoff| *backoff.node == node) {
                super::annotate(&client, &node, RETRY, &jiff::Timestamp::now().to_string()).await?;
                let message = if has_agent {
                    "its agent tries again what has failed; a policy that is refused needs an edit"
                } else {
                    ""
                };
                Outcome::new(&node, None, "Retried", message)
            } else {
                Outcome::new(&node, None, "Unchanged", "it is not backing off, and has no agent")
            },
        );
    }
    super::print(&args.output, outcomes)
}
