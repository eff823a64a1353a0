//! The nodes that could not be drained, whether or not anyone has asked for them.

use anyhow::Result;
use nodeward_api::WaitingNode;
use nodeward_jobs::drain::planner::undrainable;

use crate::commands::world::{DrainWorld, Reader, World};
use crate::output;

/// None if there are no pods to go by.
pub async fn plan(reader: &Reader, world: &World) -> Result<Option<Vec<WaitingNode>>> {
    let drain = world.drain.as_ref().map(|it| &it.view);
    let workloads = match drain.and_then(|view| view.workloads.clone()).filter(|it| !it.is_empty())
    {
        Some(workloads) => workloads,
        None => match DrainWorld::workloads(reader, true).await {
            Ok(workloads) => workloads.into(),
            // The rest of the audit is still of use.
            Err(error) if error.code() == Some(403) => {
                output::warn(&format!("not looking for nodes that cannot drain: {error}"));
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        },
    };
    let pools = drain.map_or(&[][..], |view| &view.pools);
    let found = undrainable(&world.cidr.view.nodes, pools, &workloads, reader.now);
    let found = found.map(|(node, reason, message)| WaitingNode {
        node: node.to_string(),
        reason: reason.into(),
        message,
    });
    Ok((reader.client.is_some() || !workloads.is_empty()).then(|| found.collect()))
}

pub fn text(nodes: &[WaitingNode]) -> String {
    match nodes {
        [] => "Every node could be drained.".into(),
        _ => output::waiting_nodes("COULD NEVER DRAIN", nodes),
    }
}
