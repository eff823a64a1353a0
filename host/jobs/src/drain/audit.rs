//! The nodes that could not be drained, whether or not anyone has asked for them.

use nodeward_api::WaitingNode;
use nodeward_output as output;
use nodeward_runtime::source::SourceError;

use super::planner::{ClusterSnapshot, undrainable};
use super::words::waiting_table;
use super::workloads::{self, Scope};
use crate::Context;

/// None if there are no pods to go by.
pub async fn find(
    context: &Context,
    ClusterSnapshot { view, now, .. }: &ClusterSnapshot,
) -> Result<Option<Vec<WaitingNode>>, SourceError> {
    let workloads = match workloads::read(&context.source.whole(), Scope::Pods).await {
        // The rest of the audit is still of use.
        Err(error) if error.is_forbidden() => {
            output::warn(&format!("not looking for nodes that cannot drain: {error}"));
            return Ok(None);
        }
        read => read?,
    };
    let found = undrainable(&view.nodes, &view.pools, &workloads, *now);
    let found = found.map(|(node, reason, message)| WaitingNode {
        node: node.to_string(),
        reason: reason.into(),
        message,
    });
    Ok((context.source.client.is_some() || !workloads.is_empty()).then(|| found.collect()))
}

pub fn text(nodes: &[WaitingNode]) -> String {
    match nodes {
        [] => "Every node could be drained.".into(),
        _ => waiting_table("COULD NEVER DRAIN", nodes),
    }
}
