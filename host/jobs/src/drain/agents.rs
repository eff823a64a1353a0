//! What a plan means for agents, and for their rollouts.

use nodeward_api::NodeState;
use nodeward_nodestate::Drained;
use nodeward_runtime::{Amendment, Collection};
use serde_json::json;

use super::input::Objects;
use super::planner::{Demand, Plan, Wait};
use crate::sriov::planner::Drains;

/// Tells each agent whether its need has been met. `exempt` are those that need no slot.
pub(super) fn answers(objects: &Objects, plan: &Plan, exempt: &[Demand]) -> Vec<Amendment> {
    let each = objects.active_states.iter().filter_map(|object| {
        let is_met = |need: &Demand| exempt.contains(need) || plan.has_met(need);
        let drained = object.demand().filter(is_met).map(|it| Drained { token: it.token.to_string(), scope: it.disruption });
        let change = match drained {
            _ if drained == object.state.desired.drained => return None,
            Some(drained) => json!({"op": "add", "path": "/spec/drained", "value": drained}),
            None => json!({"op": "remove", "path": "/spec/drained"}),
        };
        // An agent will act on it, so it must not land late.
        let test = json!({"op": "test", "path": "/metadata/resourceVersion", "value": object.resource_version});
        Some(Amendment {
            collection: Collection::of::<NodeState>(),
            name: object.state.name.to_string(),
            part: None,
            steps: json!([test, change]),
            seen: object.resource_version.clone(),
        })
    });
    each.collect()
}

/// Returns what the SR-IOV job must know about the drains in a plan.
pub(super) fn for_rollouts(plan: &Plan) -> Drains {
    let blocked =
        plan.waits.iter().filter(|(_, wait)| !wait.is_in_line() && **wait != Wait::NotSynced);
    let unfit = plan.progress.iter().filter(|(_, holding)| holding.unfit.is_some());
    let unchecked = plan.progress.iter().filter(|(_, holding)| holding.need.is_some());
    Drains {
        holders: plan.ledger.slots.iter().map(|slot| slot.node.clone()).collect(),
        unfit: unfit.map(|(node, _)| node.clone()).collect(),
        unchecked: unchecked.map(|(node, _)| node.clone()).collect(),
        blocked: blocked.map(|(node, _)| node.clone()).collect(),
    }
}
