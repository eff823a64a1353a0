//! The objects that drains are decided from.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use nodeward_api::{DrainRequest, MaintenancePool, NodeState};
use nodeward_cluster::{ApiError, Cache, Client, Collection, NotSynced, list_all};
use nodeward_core::drain::{Demand, DisruptionBudget, Pod, View, Workloads};
use nodeward_core::node::Node;

use crate::Fleet;
use crate::objects::{
    PodDecoder, PoolObject, RequestObject, StateObject, decode_disruption_budget,
};

/// Each list is whole, and by name.
#[derive(Debug, Default)]
pub struct Objects {
    pub nodes: Vec<Arc<Node>>,
    pub pools: Vec<Arc<PoolObject>>,
    pub requests: Vec<Arc<RequestObject>>,
    pub states: Vec<Arc<StateObject>>,
}

#[derive(Clone, Debug)]
pub struct Caches {
    pub(super) fleet: Fleet,
    requests: Cache<RequestObject>,
}

/// Kept only while a drain is wanted, since pods are by far the most that there is to watch.
pub(super) struct WorkloadCaches {
    pods: Cache<Pod>,
    budgets: Cache<DisruptionBudget>,
}

// This is not optional. With no CRD, every node would seem to have been given back.
fn requests() -> Collection {
    Collection::of::<DrainRequest>()
}

impl Caches {
    pub fn start(client: &Client, fleet: &Fleet) -> Self {
        Self {
            fleet: fleet.clone(),
            requests: Cache::start(client, requests(), RequestObject::decode),
        }
    }

    /// A standby's requests may lag, and a request that it has not seen would look withdrawn.
    pub(super) fn relist(&self) {
        self.fleet.pools.relist();
        self.fleet.states.relist();
        self.requests.relist();
    }

    pub(super) fn objects(&mut self) -> Result<Objects, NotSynced> {
        let (fleet, requests) = (self.fleet.snapshot(), self.requests.snapshot());
        let (nodes, pools, states) = fleet?;
        Ok(Objects { nodes, pools, states, requests: requests?.iter().cloned().collect() })
    }

    pub(super) async fn changed(&mut self) {
        tokio::select! {
            () = self.fleet.changed() => {}
            () = self.requests.changed() => {}
        }
    }
}

impl WorkloadCaches {
    pub fn start(client: &Client) -> Self {
        let mut decoder = PodDecoder::default();
        Self {
            pods: Cache::start(client, Collection::of::<core::Pod>(), move |json| {
                decoder.decode(json)
            }),
            budgets: Cache::start(
                client,
                Collection::of::<PodDisruptionBudget>(),
                decode_disruption_budget,
            ),
        }
    }

    pub fn workloads(&mut self) -> Result<Workloads, NotSynced> {
        let (pods, budgets) = (self.pods.snapshot(), self.budgets.snapshot());
        Ok(Workloads::new(pods?.iter(), budgets?.iter()))
    }

    pub async fn changed(&mut self) {
        tokio::select! {
            () = self.pods.changed() => {}
            () = self.budgets.changed() => {}
        }
    }
}

impl Objects {
    /// Lists them once, for a command that has the Nodes. It needs no CRD.
    pub async fn list(client: &Client) -> Result<Self, ApiError> {
        Ok(Self {
            nodes: Vec::new(),
            pools: list_all(client, &Collection::of::<MaintenancePool>().optional(), |json| {
                PoolObject::decode(json).into()
            })
            .await?,
            states: list_all(client, &Collection::of::<NodeState>().optional(), |json| {
                StateObject::decode(json).into()
            })
            .await?,
            requests: list_all(client, &requests().optional(), |json| {
                RequestObject::decode(json).into()
            })
            .await?,
        })
    }

    pub fn demands(&self) -> impl Iterator<Item = Demand> {
        let needs = self.states.iter().filter_map(|object| object.demand());
        // A NodeState outlives its Node for a moment.
        let needs = needs
            .filter(|need| self.nodes.binary_search_by(|node| node.name.cmp(&need.node)).is_ok());
        self.requests.iter().map(|object| object.demand.clone()).chain(needs)
    }

    pub fn view(&self, workloads: Option<Workloads>, own_node: Option<&str>) -> View {
        let mut demands: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.demands()
            .for_each(|demand| demands.entry(demand.node.clone()).or_default().push(demand));
        demands.values_mut().for_each(|all| all.sort_by_key(|demand| demand.since));
        View {
            nodes: self.nodes.clone(),
            pools: self.pools.iter().map(|object| object.pool.clone()).collect(),
            demands,
            workloads: workloads.map(Into::into),
            own_node: own_node.map(Into::into),
        }
    }
}

/// For a command.
pub async fn list_workloads(
    client: &Client,
) -> Result<(Vec<Arc<Pod>>, Vec<Arc<DisruptionBudget>>), ApiError> {
    let mut decoder = PodDecoder::default();
    let pods = list_all(client, &Collection::of::<core::Pod>(), |json| decoder.decode(json).into())
        .await?;
    let budgets = Collection::of::<PodDisruptionBudget>();
    Ok((pods, list_all(client, &budgets, |json| decode_disruption_budget(json).into()).await?))
}

/// From a list that begins now, since a cache may lack a pod that has just arrived.
pub(crate) async fn pods_on(client: &Client, node: &str) -> Result<Vec<Pod>, ApiError> {
    let mut decoder = PodDecoder::default();
    list_all(client, &Collection::of::<core::Pod>().having("spec.nodeName", node), |json| {
        decoder.decode(json)
    })
    .await
}
