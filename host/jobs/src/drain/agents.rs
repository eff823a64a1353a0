//! What a plan means for agents, and for their rollouts.

use std::sync::Arc;

use nodeward_api::NodeState;
use nodeward_nodestate::Drained;
use nodeward_runtime::{Amendment, Collection};
use serde::Serialize;
use serde_json::{Value, json};

use super::input::Objects;
use super::planner::{Demand, Plan, Wait};
use crate::sriov::objects::StateObject;
use crate::sriov::planner::Drains;

/// Tells each agent whether its need has been met, and whether it is to reboot. `exempt` are the
/// needs that want no slot.
pub(super) fn answers(objects: &Objects, plan: &Plan, exempt: &[Demand]) -> Vec<Amendment> {
    let to_reboot = plan.reboots.keys().filter_map(|node| objects.state(node));
    let is_idle =
        |it: &&Arc<StateObject>| !objects.active_states.iter().any(|other| Arc::ptr_eq(it, other));
    let each = objects.active_states.iter().chain(to_reboot.filter(is_idle)).filter_map(|object| {
        let (desired, version) = (&object.state.desired, &object.resource_version);
        let is_met = |need: &Demand| exempt.contains(need) || plan.has_met(need);
        let drained = object.demand().filter(is_met);
        let drained =
            drained.map(|it| Drained { token: it.token.to_string(), scope: it.disruption });
        let changes = [
            change("drained", desired.drained.as_ref(), drained.as_ref()),
            change("reboot", desired.reboot.as_ref(), plan.reboots.get(&object.state.name)),
        ];
        changes.iter().any(Option::is_some).then(|| {
            // An agent will act on it, so it must not land late.
            let test = json!({"op": "test", "path": "/metadata/resourceVersion", "value": version});
            Amendment {
                collection: Collection::of::<NodeState>(),
                name: object.state.name.to_string(),
                part: None,
                steps: [test].into_iter().chain(changes.into_iter().flatten()).collect(),
                seen: version.clone(),
            }
        })
    });
    each.collect()
}

/// Returns the step of a JSON patch that gives a field of the spec its new value, if that differs.
fn change<T: PartialEq + Serialize>(
    field: &str,
    old: Option<&T>,
    new: Option<&T>,
) -> Option<Value> {
    let path = format!("/spec/{field}");
    (old != new).then(|| match new {
        Some(value) => json!({"op": "add", "path": path, "value": value}),
        None => json!({"op": "remove", "path": path}),
    })
}

/// Returns what the SR-IOV job must know about the drains in a plan.
pub(super) fn for_rollouts(plan: &Plan) -> Drains {
    let blocked =
        plan.waits.iter().filter(|(_, wait)| !wait.is_in_line() && **wait != Wait::NotSynced);
    let unfit = plan.progress.iter().filter(|(_, progress)| progress.unfit.is_some());
    let unchecked = plan.progress.iter().filter(|(_, progress)| progress.need.is_some());
    Drains {
        holders: plan.ledger.slots.iter().map(|slot| slot.node.clone()).collect(),
        unfit: unfit.map(|(node, _)| node.clone()).collect(),
        unchecked: unchecked.map(|(node, _)| node.clone()).collect(),
        blocked: blocked.map(|(node, _)| node.clone()).collect(),
    }
}
