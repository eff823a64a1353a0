//! The statuses of NodeFeatureGroups.

use std::collections::BTreeSet;

use nodeward_model::list::List;
use nodeward_policies::{GROUPS, PolicySet, PolicyState, node_feature_groups};
use nodeward_runtime::Amendment;
use nodeward_runtime::objects::Read;
use serde_json::json;

use super::planner::{LabelPlanner, Labels, Plan};

/// The amendments of the last pass, with what they were made from. Making them walks every node, so
/// they are kept until a group, a policy or a node's membership changes.
#[derive(Default)]
pub(super) struct GroupStatuses {
    groups: List<Read>,
    policy_set: PolicySet<Labels>,
    amendments: Vec<Amendment>,
}

impl GroupStatuses {
    /// Returns an amendment for each group whose status differs from what the policies that read it
    /// say. It must be called with every plan.
    pub fn amendments(
        &mut self,
        groups: List<Read>,
        policy_set: &PolicySet<Labels>,
        planner: &LabelPlanner,
        plan: &Plan,
    ) -> Vec<Amendment> {
        if plan.have_groups_changed || groups != self.groups || self.policy_set != *policy_set {
            let amendments =
                groups.iter().filter_map(|group| amendment(group, policy_set, planner)).collect();
            *self = Self { groups, policy_set: policy_set.clone(), amendments };
        }
        self.amendments.clone()
    }
}

fn amendment(
    group: &Read,
    policy_set: &PolicySet<Labels>,
    planner: &LabelPlanner,
) -> Option<Amendment> {
    let (id, listed) = (&group.object.id, group.members.as_ref()?);
    let readers = policy_set.iter().filter(|(_, state)| {
        matches!(state, PolicyState::Started(Ok(policy))
            if policy.reads().get(GROUPS).is_some_and(|read| read.contains(&group.object)))
    });
    let by_policy: Vec<_> =
        readers.map(|(policy, _)| planner.group(policy, id, listed)).collect::<Option<_>>()?;
    let members: BTreeSet<_> = by_policy.iter().flatten().collect();
    if by_policy.is_empty() || members == listed.iter().collect() {
        return None;
    }
    let nodes: Vec<_> = members.iter().map(|name| json!({"name": name})).collect();
    Some(Amendment {
        collection: node_feature_groups(&id.namespace),
        name: id.name.clone(),
        part: Some("status"),
        seen: group.resource_version.clone(),
        steps: json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": group.resource_version},
            {"op": "add", "path": "/status", "value": {"nodes": nodes}},
        ]),
    })
}
