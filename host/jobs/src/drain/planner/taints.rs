//! The taints that a drain sets, and the one that lets a node do without a slot.

use std::sync::Arc;

use nodeward_model::node::{Node, TaintEffect};

use super::{Demand, Disruption, EvictionScope, Pod, Pool, View};

/// A node that joins with this taint keeps it until its agent has configured it.
pub const UNCONFIGURED_TAINT: &str = "nodeward.io/unconfigured";

/// The taint on nodes that wait for a slot.
pub(super) const PENDING: (&str, TaintEffect) =
    ("nodeward.io/drain-pending", TaintEffect::PreferNoSchedule);

/// The taint on unfit nodes that wait for a repair.
pub(super) const UNFIT: (&str, TaintEffect) = ("nodeward.io/unfit", TaintEffect::NoSchedule);

/// A DaemonSet ignores a cordon, so this keeps its pods from coming straight back for more VFs.
pub const VFS_CHANGING: (&str, TaintEffect) = ("nodeward.io/vfs-changing", TaintEffect::NoSchedule);

/// Takes a taint off a node that has it, and puts it on one that does not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaintChange {
    pub node: Arc<Node>,
    pub key: &'static str,
    pub effect: TaintEffect,
}

impl TaintChange {
    pub(super) fn to(
        node: &Arc<Node>,
        (key, effect): (&'static str, TaintEffect),
        is_wanted: bool,
    ) -> Option<Self> {
        (node.has_taint(key) != is_wanted).then(|| Self { node: node.clone(), key, effect })
    }
}

impl View {
    /// Takes out and returns the needs of agents whose nodes have not entered service, and so need no slot.
    /// In a paused pool they wait like any other.
    pub fn take_exempt_needs(&mut self, has_slot: impl Fn(&Node) -> bool) -> Vec<Demand> {
        let mut exempt = Vec::new();
        let wanted = self.demands.keys().filter_map(|name| self.node(name));
        let new = wanted.filter(|node| node.has_taint(UNCONFIGURED_TAINT) && !has_slot(node));
        for node in &new.cloned().collect::<Vec<_>>() {
            let Some(demands) = self.demands.get_mut(&node.name) else { continue };
            let is_empty = |demand: &Demand| {
                let scope = EvictionScope::new(std::slice::from_ref(demand), None);
                // A static pod may be a part of the control plane.
                let is_lost =
                    |pod: &Pod| demand.disruption == Disruption::Reboot && pod.is_static();
                self.workloads.as_ref().is_some_and(|all| {
                    !all.on(&node.name).iter().any(|pod| scope.takes(pod) || is_lost(pod))
                })
            };
            let is_paused = Pool::of(node, &self.pools).is_some_and(|pool| pool.is_paused());
            exempt.extend(demands.extract_if(.., |it| {
                it.is_for_spec && !is_paused && (it.is_answered || is_empty(it))
            }));
        }
        self.demands.retain(|_, demands| !demands.is_empty());
        exempt
    }
}
