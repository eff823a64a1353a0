//! Tells who has a node out of service, when that is not nodeward.

use nodeward_model::node::{Cordon, Node};
use nodeward_model::text::joined;

/// The taints by which other tools show that they have a node. Many share the field manager `manager`,
/// so that alone says little.
const TAINTS: [(&str, &str); 3] = [
    ("ToBeDeletedByClusterAutoscaler", "cluster-autoscaler"),
    ("karpenter.sh/disrupted", "Karpenter"),
    ("medik8s.io/drain", "medik8s's node-maintenance-operator"),
];

const KURED: &str = "weave.works/kured-reboot-in-progress";

/// The annotation in which the SR-IOV operator's daemon asks for its node, or says `Idle`.
pub const SRIOV_NODE_STATE: &str = "sriovnetwork.openshift.io/state";

/// Names whoever else has cordoned the node or is removing it.
pub fn taken_by(node: &Node) -> Option<String> {
    if let Some((_, tool)) = TAINTS.into_iter().find(|(key, _)| node.has_taint(key)) {
        return Some(tool.into());
    }
    let is_asked_by_sriov = node.annotations.get(SRIOV_NODE_STATE).is_some_and(|it| it != "Idle");
    (node.cordon == Some(Cordon::Theirs)).then(|| {
        match (&*node.cordoned_by, joined(&node.cordoned_by)) {
            ([], _) => "someone whom its managedFields do not name".into(),
            (_, managers) if node.annotations.get(KURED).is_some() => {
                format!("{managers}, during a reboot by kured")
            }
            (_, managers) if is_asked_by_sriov => {
                format!("{managers}, during a change by the SR-IOV operator")
            }
            (_, managers) => managers,
        }
    })
}
