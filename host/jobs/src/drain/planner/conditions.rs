//! The Node conditions that Kubernetes reserves for maintenance, so that other programs can see a
//! drain without knowing nodeward.

use std::sync::Arc;

use nodeward_model::node::Node;

use super::{Emptied, Phase, Slot};

const PLANNED: &str = "MaintenancePlanned";
const DRAINING: &str = "DrainInProgress";
const DRAINED: &str = "Drained";
const IN_PROGRESS: &str = "MaintenanceInProgress";

/// Other controllers may set the same conditions, and this reason tells ours from theirs.
pub const CONDITION_REASON: &str = "NodewardDrain";

/// The conditions to set to True on a node, and those to remove.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConditionChange {
    pub node: Arc<Node>,
    pub set: Vec<&'static str>,
    pub remove: Vec<&'static str>,
}

pub(super) fn has_our_condition(node: &Node) -> bool {
    node.conditions.iter().any(|condition| *condition.reason == *CONDITION_REASON)
}

impl ConditionChange {
    /// Returns the change that a node needs, if any. A condition that someone else has True stays theirs.
    pub(super) fn of(node: &Arc<Node>, is_wanted: bool, slot: Option<&Slot>) -> Option<Self> {
        let wanted: &[_] = match slot.map(|slot| (slot.phase, slot)) {
            Some((Phase::Drained, slot)) if slot.emptied == Emptied::Fully => {
                &[DRAINED, IN_PROGRESS]
            }
            Some((Phase::Evicting, slot)) if slot.has_drained => &[DRAINING, IN_PROGRESS],
            Some((_, slot)) if slot.has_drained => &[IN_PROGRESS],
            Some((Phase::Evicting, _)) => &[PLANNED, DRAINING],
            _ if is_wanted => &[PLANNED],
            _ if has_our_condition(node) => &[],
            _ => return None,
        };
        let is_true = |kind: &str| node.condition(kind).is_some_and(|it| *it.status == *"True");
        let is_ours =
            |kind: &str| node.condition(kind).is_some_and(|it| *it.reason == *CONDITION_REASON);
        let set = Vec::from_iter(wanted.iter().copied().filter(|kind| !is_true(kind)));
        let all = [PLANNED, DRAINING, DRAINED, IN_PROGRESS].into_iter();
        let remove = Vec::from_iter(all.filter(|kind| is_ours(kind) && !wanted.contains(kind)));
        (!set.is_empty() || !remove.is_empty()).then(|| Self { node: node.clone(), set, remove })
    }
}
