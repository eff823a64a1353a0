//! The job's gauges.

use nodeward_api::RunCounts;
use nodeward_runtime::gauges::Gauges;

use super::statuses::Update;

pub(super) fn gauges(updates: &[Update]) -> Vec<Gauges> {
    let nodes = updates.iter().filter(|it| it.is_unfinished()).flat_map(|it| {
        let RunCounts { waiting, active, succeeded, failed, skipped, .. } = it.status.nodes;
        [
            ("waiting", waiting),
            ("active", active),
            ("succeeded", succeeded),
            ("failed", failed),
            ("skipped", skipped),
        ]
        .map(|(state, count)| ([&*it.object.stored.name, state], count))
    });
    let stuck = updates.iter().filter(|it| it.is_unfinished()).map(|it| {
        let mut conditions = it.status.conditions.iter();
        let is_degraded = conditions.any(|it| it.type_ == "Degraded" && it.status == "True");
        ([&it.object.stored.name], is_degraded.into())
    });
    vec![
        Gauges::new(
            "run_nodes",
            "The nodes of each unfinished run that are waiting, active, succeeded, failed or skipped.",
            ["run", "state"],
            nodes,
        ),
        Gauges::new(
            "run_stuck",
            "1 for a run that has halted, or cannot go on until a person acts.",
            ["run"],
            stuck,
        ),
    ]
}
