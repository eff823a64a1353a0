//! Shows what the planned label changes would cause in the other jobs, whether or not they are
//! held.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_jobs::Section;
use nodeward_model::node::Node;
use nodeward_model::text::{counted, joined, texts};
use nodeward_output as output;
use serde::Serialize;

use crate::commands::inputs::DryRuns;

const MAX_EXAMPLES: usize = 3;

/// One change that a job would make to a number of nodes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Effect {
    job: &'static str,
    change: String,
    node_count: usize,
    /// The names of the first few nodes, as examples.
    nodes: Vec<String>,
}

/// Returns the plan's section on these effects, or None if the new labels would affect no job.
pub fn section(runs: &DryRuns, relabelled: &[Arc<Node>]) -> Option<Section> {
    let mut effects: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (job, run) in runs {
        for (change, node) in run.effects(relabelled) {
            effects.entry((*job, change)).or_default().push(node);
        }
    }
    let each = effects.into_iter().map(|((job, change), nodes)| Effect {
        job,
        change,
        node_count: nodes.len(),
        nodes: texts(nodes.iter().take(MAX_EXAMPLES)),
    });
    let effects: Vec<_> = each.collect();
    (!effects.is_empty()).then(|| Section::new("effects", vec![text(&effects)], effects))
}

fn text(effects: &[Effect]) -> String {
    let rows = effects.iter().map(|Effect { job, change, node_count, nodes }| {
        [job.to_string(), change.clone(), counted(*node_count, "node"), joined(nodes)]
    });
    let table = output::table(["JOB", "CHANGE", "ON", "SUCH AS"], rows);
    format!("Once the labels are written, this would follow:\n{table}")
}
