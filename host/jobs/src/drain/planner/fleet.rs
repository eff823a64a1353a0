//! What a `drain-order` policy can learn about the cluster beyond its pool. Few calls ask, so
//! nothing here is worked out before one does.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use nodeward_model::fast::HashSet;
use nodeward_model::list::List;
use nodeward_model::node::{Node, Uid};
use nodeward_model::text::Text;

use super::room::{Drain, Room};
use super::{EvictionScope, Ledger, Member, Pod, Pool, View, Workloads};

/// All nodes, as one pool's request sees them.
#[derive(Debug)]
pub struct Fleet {
    pub(super) nodes: List<Node>,
    holders: HashSet<Uid>,
    /// The drains that are under way, in any pool.
    pub(super) drains: Vec<Drain>,
    others: OnceLock<Vec<Member>>,
    room: Mutex<Room>,
}

impl View {
    /// Returns what a drain for the node's demands would take off it.
    pub(super) fn drain_of(&self, node: &Text, pool: Option<&Arc<Pool>>) -> Drain {
        let rules = pool.map(|pool| pool.eviction).unwrap_or_default();
        let scope = EvictionScope::new(self.demands_on(node), pool.map(|pool| &**pool));
        let pods = self.workloads.iter().flat_map(|all| all.leaving(node, &rules, &scope));
        Drain { node: node.clone(), pods: pods.cloned().collect() }
    }
}

impl Fleet {
    pub(super) fn new(view: &View, ledger: &Ledger, workloads: &Arc<Workloads>) -> Self {
        let draining = ledger.slots.iter().filter(|slot| slot.phase.is_draining());
        let pool = |name: &Text| view.pools.iter().find(|pool| pool.name == *name);
        Self {
            nodes: view.nodes.clone(),
            holders: ledger.slots.iter().map(|slot| slot.uid.clone()).collect(),
            drains: draining.map(|slot| view.drain_of(&slot.node, pool(&slot.pool))).collect(),
            others: OnceLock::new(),
            room: Room::new(view.nodes.clone(), workloads.clone()).into(),
        }
    }

    /// Returns the nodes that are not among the pool's members, sorted by name.
    pub(super) fn others(&self, members: &[Member]) -> &[Member] {
        self.others.get_or_init(|| {
            let is_other =
                |node: &&Arc<Node>| members.binary_search_by(|it| it.node.by_name(node)).is_err();
            let others = self.nodes.iter().filter(is_other).map(|node| Member {
                node: node.clone(),
                holds_slot: self.holders.contains(&node.uid),
                demands: Vec::new(),
                attempts: Vec::new(),
            });
            others.collect()
        })
    }

    /// Returns the pods that the last of these nodes would leave Pending, if they were all drained
    /// after those whose drains are under way. `pods_of` gives the pods that the drain at a position
    /// takes. It also returns how many steps that took to work out.
    pub(super) fn left_pending(
        &self,
        nodes: &[&Text],
        pods_of: impl Fn(usize) -> Vec<Arc<Pod>>,
    ) -> (Vec<Arc<Pod>>, usize) {
        let asked: HashSet<_> = nodes.iter().copied().collect();
        let under_way = Vec::from_iter(self.drains.iter().filter(|it| !asked.contains(&it.node)));
        let all = Vec::from_iter(under_way.iter().map(|it| &it.node).chain(nodes.iter().copied()));
        let mut room = self.room.lock().unwrap_or_else(PoisonError::into_inner);
        room.simulate(&all, |position| match under_way.get(position) {
            Some(drain) => drain.pods.clone(),
            None => pods_of(position - under_way.len()),
        });
        (room.left_pending(all.len().saturating_sub(1)), std::mem::take(&mut room.steps))
    }
}
