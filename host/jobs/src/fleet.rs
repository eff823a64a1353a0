//! The caches that drains and rollouts share.

use std::sync::Arc;

use nodeward_api::{MaintenancePool, NodeState};
use nodeward_model::node::Node;
use nodeward_runtime::{Cache, Client, Collection, NotSynced};

use crate::drain::objects::PoolObject;
use crate::sriov::objects::StateObject;

#[derive(Clone, Debug)]
pub struct Fleet {
    pub(crate) nodes: Cache<Node>,
    pub(crate) pools: Cache<PoolObject>,
    pub(crate) states: Cache<StateObject>,
}

type Lists = (Vec<Arc<Node>>, Vec<Arc<PoolObject>>, Vec<Arc<StateObject>>);

impl Fleet {
    /// Neither kind is optional. With no CRD, every node would seem to have been given back.
    pub fn start(client: &Client, nodes: &Cache<Node>) -> Self {
        Self {
            nodes: nodes.clone(),
            pools: Cache::start(
                client,
                Collection::of::<MaintenancePool>().versioned(),
                PoolObject::decode,
            ),
            states: Cache::start(client, Collection::of::<NodeState>(), StateObject::decode),
        }
    }

    pub(crate) fn snapshot(&mut self) -> Result<Lists, NotSynced> {
        let (nodes, pools, states) =
            (self.nodes.snapshot(), self.pools.snapshot(), self.states.snapshot());
        Ok((
            nodes?.iter().cloned().collect(),
            pools?.iter().cloned().collect(),
            states?.iter().cloned().collect(),
        ))
    }

    pub(crate) async fn changed(&mut self) {
        tokio::select! {
            () = self.nodes.changed() => {}
            () = self.pools.changed() => {}
            () = self.states.changed() => {}
        }
    }
}
