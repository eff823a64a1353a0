//! The job's gauges.

use nodeward_api::LabelCounts;
use nodeward_model::brake::Reason;
use nodeward_runtime::gauges::Gauges;

use super::status::Summary;

pub fn gauges(Summary { nodes, holds, problems, .. }: &Summary) -> Vec<Gauges> {
    let LabelCounts { differing, pending, held, .. } = *nodes;
    let nodes = [(["differing"], differing), (["pending"], pending), (["held"], held)];
    let count = |reason| holds.iter().filter(|hold| hold.reason == reason).count() as i64;
    let holds = Reason::ALL.map(|reason| ([reason.name()], count(reason.name())));
    let problems = [([""; 0], problems.len() as i64)];
    vec![
        Gauges::new(
            "label_nodes",
            "Nodes that are differing, pending or held; these overlap.",
            ["state"],
            nodes,
        ),
        Gauges::new(
            "label_holds",
            "Groups of changes that wait for approval, for the reason Brake, Partial or Missing.",
            ["reason"],
            holds,
        ),
        Gauges::new("label_problems", "Failing rules, refused keys and the like.", [], problems),
    ]
}
