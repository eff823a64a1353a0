//! What drains are decided from.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use nodeward_api::DrainLedger;
use nodeward_cluster::ApiError;
use nodeward_controller::drain::{
    Objects, find_policy, list_workloads, read_ledger, without_shadows,
};
use nodeward_controller::objects::{
    PodDecoder, PoolObject, RequestObject, StateObject, decode_disruption_budget,
};
use nodeward_controller::policies::{Cast, Lineup};
use nodeward_core::drain::{DrainOrder, Ledger, Policies, Scene, View, Workloads};
use nodeward_core::node::Node;
use nodeward_core::policy::Hook;

use super::{Edition, Reader, Staged, World, lay_over};

pub struct DrainWorld {
    /// As it is decided from.
    pub view: Arc<View>,
    /// With the policies that run only in shadow still in their pools.
    written: Arc<View>,
    pub ledger: Ledger,
    lineup: Lineup<DrainOrder>,
}

impl Staged for DrainOrder {
    const NEEDS: &str = "a MaintenancePool, and a Node that it selects";

    fn cast(reader: &Reader) -> &Cast {
        &reader.spread
    }

    fn scene(world: &World, reader: &Reader) -> Option<Scene> {
        let DrainWorld { written, ledger, .. } = world.drain.as_ref()?;
        Some(Scene { view: written.clone(), ledger: ledger.clone(), now: reader.now })
    }
}

impl DrainWorld {
    pub(super) async fn objects(reader: &Reader, nodes: &[Arc<Node>]) -> Result<Objects> {
        let mut objects = match &reader.client {
            Some(client) => Objects::list(client).await?,
            None => Objects::default(),
        };
        objects.nodes = nodes.to_vec();
        for document in reader.of_kind("MaintenancePool") {
            if let Some(error) = &PoolObject::decode(&document.json).pool.error {
                bail!("{document}: {error}");
            }
        }
        lay_over(
            &mut objects.pools,
            reader.json_of("MaintenancePool").map(PoolObject::decode),
            |o| o.stored.name.clone(),
        );
        lay_over(
            &mut objects.requests,
            reader.json_of("DrainRequest").map(RequestObject::decode),
            |o| o.stored.name.clone(),
        );
        lay_over(&mut objects.states, reader.json_of("NodeState").map(StateObject::decode), |o| {
            o.state.name.clone()
        });
        Ok(objects)
    }

    /// Those in the files, laid over the cluster's if it is to be listed.
    pub async fn workloads(reader: &Reader, lists: bool) -> Result<Workloads, ApiError> {
        let (mut pods, mut budgets) = match &reader.client {
            Some(client) if lists => list_workloads(client).await?,
            _ => Default::default(),
        };
        let mut decoder = PodDecoder::default();
        lay_over(&mut pods, reader.json_of("Pod").map(|json| decoder.decode(json)), |pod| {
            pod.to_string()
        });
        lay_over(
            &mut budgets,
            reader.json_of("PodDisruptionBudget").map(decode_disruption_budget),
            |b| (b.namespace.clone(), b.name.clone()),
        );
        Ok(Workloads::new(pods.iter(), budgets.iter()))
    }

    /// None if there is no pool and no demand.
    pub(super) async fn read(reader: &Reader, nodes: &[Arc<Node>]) -> Result<Option<Self>> {
        let objects = Self::objects(reader, nodes).await?;
        let demands = objects.demands().count();
        for name in &reader.supposed_pools {
            ensure!(
                objects.pools.iter().any(|pool| pool.stored.name == *name),
                "--drain: there is no MaintenancePool {name:?}"
            );
        }
        if objects.pools.is_empty() && demands == 0 {
            return Ok(None);
        }

        let wants_pods = reader.wants_pods
            || demands + reader.supposed_pools.len() > 0
            || reader.candidates().iter().any(|object| object.hook == DrainOrder::NAME);
        let workloads = Self::workloads(reader, wants_pods).await?;
        let own_node = reader.running.drain.as_ref().and_then(|drain| drain.node_name.as_deref());
        let mut view = objects.view(Some(workloads), own_node);
        view.suppose(
            |pool| reader.supposed_pools.iter().any(|name| **name == *pool.name),
            reader.now,
        );

        let stored = reader.singleton::<DrainLedger>().await?;
        let ledger = read_ledger(&stored.map(|ledger| ledger.spec).unwrap_or_default())
            .map_err(anyhow::Error::msg)?;
        view.wave_through(|node| ledger.slot(&node.uid).is_some());
        let view = Arc::new(view);
        Ok(Some(Self { written: view.clone(), view, ledger, lineup: Lineup::new() }))
    }

    pub(super) async fn load(&mut self, reader: &Reader) {
        let named: BTreeSet<_> =
            self.written.pools.iter().flat_map(|pool| &pool.policies).map(|name| &**name).collect();
        self.lineup = reader.lineup(Edition::After, |name| named.contains(name)).await;
        self.view = without_shadows(self.written.clone(), &self.lineup);
    }

    /// This blocks.
    pub fn with_policies<T>(&self, decide: impl FnOnce(&mut Policies) -> T) -> T {
        decide(&mut |name| find_policy(&self.lineup, name, |batch| batch))
    }
}
