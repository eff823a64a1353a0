//! The job's gauges.

use nodeward_api::{BlockUsage, NodeCounts};
use nodeward_runtime::gauges::Gauges;

use super::status::Summary;

pub fn gauges(Summary { ranges, nodes, problems, .. }: &Summary) -> Vec<Gauges> {
    let families =
        ranges.iter().flat_map(|range| range.families.iter().map(|it| (&*range.name, it)));
    let blocks =
        families.flat_map(|(range, usage @ &BlockUsage { used, reserved, free, cooling, .. })| {
            [("used", used), ("reserved", reserved), ("cooling", cooling), ("free", free - cooling)]
                .map(|(state, count)| ([range, &usage.cidr, state], count))
        });
    let NodeCounts { assigned, pending, waiting, .. } = *nodes;
    let nodes = [(["assigned"], assigned), (["pending"], pending), (["waiting"], waiting)];
    let problems = problems.all.iter().map(|problem| ([&problem.reason], 1));
    vec![
        Gauges::new(
            "cidr_range_blocks",
            "Blocks of a range that are used, reserved for Services, cooling or free; these add up to its size.",
            ["range", "cidr", "state"],
            blocks,
        ),
        Gauges::new(
            "cidr_nodes",
            "Nodes whose pod CIDRs are assigned, pending or waiting.",
            ["state"],
            nodes,
        ),
        Gauges::new("cidr_problems", "Bad ranges, and nodes with bad CIDRs.", ["reason"], problems),
    ]
}
