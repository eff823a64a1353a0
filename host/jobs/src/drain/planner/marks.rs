//! What a drain writes on a Node, and reads there.
//!
//! Each write changes the Node, and is conditional on a version that was read *before* the ledger
//! was last confirmed. So once a release or a new cordon has landed, no earlier write still can.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use nodeward_model::UnixTime;
use nodeward_model::node::{ADDED, Cordon, FOUND_CORDONED, Node};
use nodeward_model::text::{Pairs, Text, texts};

use super::{Daemon, SlotId};

/// The id of the slot that the node holds.
const SLOT: &str = "nodeward.io/drain-slot";
/// `TIME POOL DAEMON...` of the slot that the node holds, for when the ledger is lost.
const GRANT: &str = "nodeward.io/drain-grant";
/// `TIME ID` of the last release.
const RELEASED: &str = "nodeward.io/drain-released";
/// A new value ends the node's back-off, and accepts its new pool. If it is a later RFC 3339 time
/// than the last, the agent also tries again what has failed.
pub const RETRY: &str = "nodeward.io/retry";
/// The id of a slot to release although the node does not work.
pub const ABANDON: &str = "nodeward.io/drain-abandon";

/// How long a node counts as in maintenance after its release.
pub const MAINTENANCE_SECONDS: i64 = 600;

/// A drained node looks idle, and autoscalers would remove it.
const KEEP: [&str; 2] =
    ["cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"];
/// The label that keeps medik8s from remediating a node, which would cut a planned reboot short.
const NO_REMEDIATION: &str = "remediation.medik8s.io/exclude-from-remediation";

const NO_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

const REMOVAL_TAINTS: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];

/// The labels of control-plane nodes.
pub(super) const CONTROL_PLANE: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

/// A cordon or a release that a plan wants. Only a plan can make one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CordonIntent {
    /// The Node as the plan saw it.
    pub(super) node: Arc<Node>,
    pub(super) slot: SlotId,
    pub(super) pool: Text,
    pub(super) daemons: Vec<Daemon>,
    pub(super) change: NodeChange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NodeChange {
    Cordon { leaves_load_balancers: bool },
    Release,
}

/// The fields that a cordon or a release changes on a Node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeWrite {
    pub unschedulable: Option<bool>,
    /// The annotations to set. A value of None removes the annotation.
    pub annotations: BTreeMap<&'static str, Option<String>>,
    /// The same for labels.
    pub labels: BTreeMap<&'static str, Option<String>>,
}

impl CordonIntent {
    pub fn node(&self) -> &Node {
        &self.node
    }

    pub fn is_release(&self) -> bool {
        self.change == NodeChange::Release
    }

    /// What to write to the Node as it has just been read. None if it is no longer as planned for.
    pub fn write(&self, live: &Node, now: UnixTime) -> Option<NodeWrite> {
        let state = |node: &Node| {
            let marks = [SLOT, RELEASED].map(|key| node.annotations.shared(key).cloned());
            let health = (node.is_ready, node.is_network_unavailable, is_being_removed(node));
            (node.uid.clone(), health, node.cordon, marks)
        };
        if state(live) != state(&self.node) {
            return None;
        }
        let mut write = NodeWrite::default();
        let time = Timestamp::from_second(now).unwrap_or_default();
        let (labels, is_ours) =
            ([NO_REMEDIATION, NO_LOAD_BALANCERS], |key: &&str| was_added(live, key));
        if let NodeChange::Cordon { leaves_load_balancers } = self.change {
            let is_wanted = |key: &str| key == NO_REMEDIATION || leaves_load_balancers;
            let labels = labels
                .into_iter()
                .filter(|key| is_ours(key) || (is_wanted(key) && live.labels.get(key).is_none()));
            let annotations =
                KEEP.into_iter().filter(|key| is_ours(key) || live.annotations.get(key).is_none());
            write.labels.extend(labels.map(|key| (key, Some("true".into()))));
            write.annotations.extend(annotations.map(|key| (key, Some("true".into()))));
            let added = texts(write.annotations.keys().chain(write.labels.keys()));
            write.unschedulable = live.cordon.is_none().then_some(true);
            let grant =
                [vec![time.to_string(), self.pool.to_string()], texts(&self.daemons)].concat();
            write.annotations.extend([
                (SLOT, Some(self.slot.to_string())),
                (ADDED, Some(added.join(","))),
                (GRANT, Some(grant.join(" "))),
                (FOUND_CORDONED, (live.cordon == Some(Cordon::Theirs)).then(|| "true".into())),
            ]);
        } else {
            write.unschedulable = (live.cordon == Some(Cordon::Ours)).then_some(false);
            let ours = [SLOT, ADDED, GRANT, FOUND_CORDONED, ABANDON];
            write.labels.extend(labels.into_iter().filter(is_ours).map(|key| (key, None)));
            write
                .annotations
                .extend(KEEP.into_iter().filter(is_ours).chain(ours).map(|key| (key, None)));
            write.annotations.insert(RELEASED, Some(format!("{time} {}", self.slot)));
        }
        Some(write)
    }
}

/// Whether a label or an annotation came with our cordon, and so goes with it.
fn was_added(node: &Node, key: &str) -> bool {
    node.annotations.get(ADDED).is_some_and(|all| all.split(',').any(|added| added == key))
}

/// When our cordon took the node out of load balancers, if it did.
pub(super) fn left_load_balancers_at(node: &Node) -> Option<UnixTime> {
    grant_of(node)
        .filter(|_| was_added(node, NO_LOAD_BALANCERS))
        .map(|(cordoned_at, ..)| cordoned_at)
}

/// When the node was cordoned, and the pool and the daemons of its slot.
pub(super) fn grant_of(node: &Node) -> Option<(UnixTime, Text, Vec<Daemon>)> {
    let mut words = node.annotations.get(GRANT)?.split(' ');
    let time: Timestamp = words.next()?.parse().ok()?;
    Some((time.as_second(), words.next()?.into(), words.filter_map(Daemon::parse).collect()))
}

/// Returns the slot whose annotation the node bears.
pub fn slot_of(node: &Node) -> Option<SlotId> {
    node.annotations.shared(SLOT).cloned().map(SlotId)
}

pub fn is_cordoned_for(node: &Node, slot: &SlotId) -> bool {
    node.cordon.is_some() && slot_of(node).as_ref() == Some(slot)
}

pub(super) fn is_released_from(node: &Node, slot: &SlotId) -> bool {
    let released = node.annotations.get(RELEASED).and_then(|text| text.split_once(' '));
    released.is_some_and(|(_, id)| id == &*slot.0) && slot_of(node).is_none()
}

pub(super) fn is_abandoned(node: &Node, slot: &SlotId) -> bool {
    node.annotations.get(ABANDON) == Some(&slot.0)
}

pub(super) fn retry_of(node: &Node) -> Option<Text> {
    node.annotations.shared(RETRY).cloned()
}

pub fn last_released(node: &Node) -> Option<UnixTime> {
    let (time, _) = node.annotations.get(RELEASED)?.split_once(' ')?;
    time.parse().ok().map(Timestamp::as_second)
}

/// Whether the node is in maintenance or has just been: it bears a slot that has not been released,
/// or was released less than ten minutes ago. What changes on it then, such as its labels after a
/// kernel upgrade, is taken to be the work of that maintenance.
pub fn in_maintenance(node: &Node, now: UnixTime) -> bool {
    let is_recent = |released: UnixTime| (now - released).abs() < MAINTENANCE_SECONDS;
    slot_of(node).is_some() || last_released(node).is_some_and(is_recent)
}

/// Returns the annotations that a node would have after a release, for a forecast.
pub(super) fn as_if_released(annotations: &Pairs, at: UnixTime) -> Pairs {
    let released = format!("{} forecast", Timestamp::from_second(at).unwrap_or_default());
    let others = annotations.iter().filter(|(key, _)| ![SLOT, RELEASED].contains(key));
    others.chain([(RELEASED, &*released)]).collect()
}

/// Whether the node is being deleted, or an autoscaler is about to delete it.
pub fn is_being_removed(node: &Node) -> bool {
    node.is_deleting || REMOVAL_TAINTS.iter().any(|key| node.has_taint(key))
}

pub(super) fn is_control_plane(labels: &Pairs) -> bool {
    CONTROL_PLANE.iter().any(|key| labels.get(key).is_some())
}

/// Whether the node is in such a state that what runs on it cannot be relied on.
pub(super) fn is_broken(node: &Node) -> bool {
    !node.is_working() || is_being_removed(node)
}

/// Whether the Node itself shows that it is out of service. A policy may find others unfit.
pub(super) fn is_unavailable(node: &Node) -> bool {
    is_broken(node) || node.cordon.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maintenance_lasts_from_the_cordon_until_ten_minutes_after_the_release() {
        let node = |key, value| Node {
            annotations: [(key, value)].into_iter().collect(),
            ..Node::default()
        };
        let released = node(RELEASED, "1970-01-01T01:00:00Z term-1");
        assert!(!in_maintenance(&Node::default(), 0));
        assert!(in_maintenance(&node(SLOT, "term-1"), 86_400));
        assert!(in_maintenance(&released, 3600 + 599));
        assert!(!in_maintenance(&released, 3600 + 600));
    }
}
