//! What the changes to labels would lead to in the other jobs, whether or not they are held.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_jobs::drain::planner::Pool;
use nodeward_model::node::Node;
use nodeward_model::text::{counted, joined, texts};
use serde::Serialize;

use super::sriov::Change;
use crate::commands::world::{DrainWorld, LabelsWorld, SriovWorld};
use crate::output;

const MAX_EXAMPLES: usize = 3;

/// The same thing, happening to some nodes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Effect {
    job: &'static str,
    change: String,
    node_count: usize,
    /// The first few.
    nodes: Vec<String>,
}

pub fn plan(
    labels: &LabelsWorld,
    drain: Option<&DrainWorld>,
    sriov: Option<SriovWorld>,
) -> Vec<Effect> {
    let before = &labels.snapshot.view.nodes;
    let after = labels.fleet.members().iter().map(|member| match &member.write {
        Some(write) if member.is_selected => Arc::new(write.relabelled()),
        _ => member.node.clone(),
    });
    let after: Vec<_> = after.collect();
    let mut effects: BTreeMap<_, Vec<_>> = BTreeMap::new();

    let pools = drain.map_or(&[][..], |drain| &drain.view.pools);
    let pool_of = |node: &Node| match Pool::of(node, pools) {
        Some(pool) => format!("pool {}", pool.name),
        None => "no pool".into(),
    };
    for (old, new) in before.iter().zip(&after) {
        let (from, to) = (pool_of(old), pool_of(new));
        if from != to {
            let change = format!("move from {from} to {to}");
            effects.entry(("drain", change)).or_default().push(new.name.clone());
        }
    }

    if let Some(sriov) = sriov.filter(|_| *before != after) {
        let anyway: Vec<_> = sriov.rollout.nodes.iter().map(Change::from).collect();
        for (old, outcome) in anyway.iter().zip(&sriov.with_nodes(after).rollout.nodes) {
            for step in Change::from(outcome).steps.into_iter().filter(|it| !old.steps.contains(it))
            {
                effects.entry(("sriov", step)).or_default().push(outcome.node.name.clone());
            }
        }
    }
    let each = effects.into_iter().map(|((job, change), nodes)| Effect {
        job,
        change,
        node_count: nodes.len(),
        nodes: texts(nodes.iter().take(MAX_EXAMPLES)),
    });
    each.collect()
}

pub fn text(effects: &[Effect]) -> String {
    let rows = effects.iter().map(|Effect { job, change, node_count, nodes }| {
        [job.to_string(), change.clone(), counted(*node_count, "node"), joined(nodes)]
    });
    match output::table(["JOB", "CHANGE", "ON", "SUCH AS"], rows) {
        table if table.is_empty() => table,
        table => format!("Once the labels are written, this would follow:\n{table}"),
    }
}
