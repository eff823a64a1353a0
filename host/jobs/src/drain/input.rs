//! The objects that drains are decided from.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::CustomResourceExt;
use nodeward_api::{DrainRequest, MaintenancePool, NodeState};
use nodeward_model::UnixTime;
use nodeward_model::node::Node;
use nodeward_runtime::objects::Meta;
use nodeward_runtime::{ApiError, Cache, Client, Collection, NotSynced, list_all};
use serde::Deserialize;

use super::objects::{PoolObject, RequestObject};
use super::planner::{Demand, View, Workloads};
use crate::Fleet;
use crate::sriov::objects::StateObject;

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
        let requests = self.requests.iter().filter(|object| !object.is_deleting);
        requests.map(|object| object.demand.clone()).chain(needs)
    }

    pub fn view(&self, workloads: Option<Workloads>, own_node: Option<&str>) -> View {
        let mut demands: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.demands()
            .for_each(|demand| demands.entry(demand.node.clone()).or_default().push(demand));
        demands.values_mut().for_each(|all| all.sort_by_key(|demand| demand.since));
        let reporting = self.states.iter().filter(|it| !it.state.report.boot_id.is_empty());
        View {
            reporting_agents: reporting.map(|it| it.state.name.clone()).collect(),
            nodes: self.nodes.clone(),
            pools: self.pools.iter().map(|object| object.pool.clone()).collect(),
            demands,
            workloads: workloads.map(Into::into),
            own_node: own_node.map(Into::into),
            ..View::default()
        }
    }
}

/// When the CRD of DrainRequests was installed, for [`View::requests_since`]. The API server
/// marks a CRD before it deletes its objects, so one that went with its CRD is always told from one
/// that was withdrawn.
pub async fn requests_since(client: &Client) -> Result<UnixTime, ApiError> {
    #[derive(Deserialize)]
    struct Crd {
        metadata: Meta,
    }
    let crds = Collection::named("apiextensions.k8s.io/v1", "customresourcedefinitions", None);
    let crd = client.get::<Crd>(&crds, DrainRequest::crd_name()).await?;
    let installed = crd.and_then(|Crd { metadata }| {
        metadata.creation_timestamp.filter(|_| metadata.deletion_timestamp.is_none())
    });
    Ok(installed.map_or(UnixTime::MAX, |time| time.as_second()))
}
