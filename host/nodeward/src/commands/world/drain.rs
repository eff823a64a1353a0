//! What drains are decided from.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use nodeward_api::{DrainLedger, SlotStatus};
use nodeward_jobs::drain::objects::{PoolObject, RequestObject};
use nodeward_jobs::drain::planner::{
    ClusterSnapshot, DrainOrder, Ledger, Policies, View, Workloads,
};
use nodeward_jobs::drain::pods::{PodDecoder, decode_disruption_budget};
use nodeward_jobs::drain::{
    Objects, WorkloadLists, find_policy, read_ledger, requests_since, without_shadows,
};
use nodeward_jobs::sriov::objects::StateObject;
use nodeward_model::node::Node;
use nodeward_model::policy::Hook;
use nodeward_policies::{DefaultPolicy, PolicySet};
use nodeward_runtime::ApiError;
use nodeward_runtime::objects::decode_daemon_set;

use super::{Edition, Reader, Staged, World, lay_over};
use crate::output;

pub struct DrainWorld {
    /// As it is decided from.
    pub view: Arc<View>,
    /// With the policies that run only in shadow still in their pools.
    written: Arc<View>,
    pub ledger: Ledger,
    /// What the controller says of each slot. Only it knows which of its requests are failing.
    pub reported: Vec<SlotStatus>,
    policy_set: PolicySet<DrainOrder>,
}

impl Staged for DrainOrder {
    const NEEDS: &str = "a MaintenancePool, and a Node that it selects";

    fn default_policy(reader: &Reader) -> &DefaultPolicy {
        &reader.spread
    }

    fn snapshot(world: &World, reader: &Reader) -> Option<ClusterSnapshot> {
        let DrainWorld { written, ledger, .. } = world.drain.as_ref()?;
        Some(ClusterSnapshot { view: written.clone(), ledger: ledger.clone(), now: reader.now })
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
        let listed = match &reader.client {
            Some(client) if lists => WorkloadLists::list(client, None).await?,
            _ => WorkloadLists::default(),
        };
        Ok(with_files(reader, listed))
    }

    /// Lists no more than the command needs.
    async fn list_workloads(
        reader: &Reader,
        wants_all: bool,
        ledger: &Ledger,
    ) -> Result<WorkloadLists> {
        let Some(client) = &reader.client else { return Ok(WorkloadLists::default()) };
        if wants_all || !ledger.slots.is_empty() {
            let mut lists = WorkloadLists::list(client, None).await?;
            if !ledger.slots.is_empty() {
                lists.list_for_holders(client).await?;
            }
            return Ok(lists);
        }
        let Some(node) = &reader.only else { return Ok(WorkloadLists::default()) };
        match WorkloadLists::list(client, Some(node)).await {
            Err(error) if error.code() == Some(403) => {
                output::warn(&format!("not looking at whether the node could be drained: {error}"));
                Ok(WorkloadLists::default())
            }
            lists => Ok(lists?),
        }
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
        let stored = reader.singleton::<DrainLedger>().await?;
        let ledger = read_ledger(&stored.map(|ledger| ledger.spec).unwrap_or_default())
            .map_err(anyhow::Error::msg)?;
        let workloads =
            with_files(reader, Self::list_workloads(reader, wants_pods, &ledger).await?);
        let own_node = reader.running.drain.as_ref().and_then(|drain| drain.node_name.as_deref());
        let mut view = objects.view(Some(workloads), own_node);
        view.suppose(
            |pool| reader.supposed_pools.iter().any(|name| **name == *pool.name),
            reader.now,
        );

        if let (Some(client), true) = (&reader.client, ledger.has_withdrawn_slot(&view)) {
            view.requests_since = requests_since(client).await?;
        }
        view.wave_through(|node| ledger.slot(&node.uid).is_some());
        let view = Arc::new(view);
        let reported = objects.pools.iter().flat_map(|it| it.stored.status.slots.clone()).collect();
        Ok(Some(Self {
            written: view.clone(),
            view,
            ledger,
            reported,
            policy_set: PolicySet::new(),
        }))
    }

    pub(super) async fn load(&mut self, reader: &Reader) {
        let named: BTreeSet<_> =
            self.written.pools.iter().flat_map(|pool| &pool.policies).map(|name| &**name).collect();
        self.policy_set = reader.policy_set(Edition::After, |name| named.contains(name)).await;
        self.view = without_shadows(self.written.clone(), &self.policy_set);
    }

    /// This blocks.
    pub fn with_policies<T>(&self, decide: impl FnOnce(&mut Policies) -> T) -> T {
        decide(&mut |name| find_policy(&self.policy_set, name, |batch| batch))
    }
}

fn with_files(reader: &Reader, mut lists: WorkloadLists) -> Workloads {
    let mut decoder = PodDecoder::default();
    let pods = reader.json_of("Pod").map(|json| decoder.decode(json));
    lay_over(&mut lists.pods, pods, |pod| pod.to_string());
    let budgets = reader.json_of("PodDisruptionBudget").map(decode_disruption_budget);
    lay_over(&mut lists.budgets, budgets, |it| (it.namespace.clone(), it.name.clone()));
    let daemon_sets = reader.json_of("DaemonSet").map(decode_daemon_set);
    lay_over(&mut lists.daemon_sets, daemon_sets, |it| it.name.clone());
    lists.workloads()
}
