//! The job's gauges.

use nodeward_api::RolloutCounts;
use nodeward_runtime::gauges::Gauges;

pub fn gauges(
    RolloutCounts { updated, updating, waiting, failed, .. }: RolloutCounts,
) -> Vec<Gauges> {
    let help = "Nodes with an agent that are updated, updating, waiting or failed.";
    let nodes = [
        (["updated"], updated),
        (["updating"], updating),
        (["waiting"], waiting),
        (["failed"], failed),
    ];
    vec![Gauges::new("sriov_nodes", help, ["state"], nodes)]
}
