//! The objects that drains are decided from.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::CustomResourceExt;
use nodeward_api::DrainRequest;
use nodeward_model::UnixTime;
use nodeward_model::node::Node;
use nodeward_runtime::objects::Meta;
use nodeward_runtime::source::{Object, Source};
use nodeward_runtime::{ApiError, Client, Collection};
use serde::Deserialize;

use super::flags::Config;
use super::objects::{PoolObject, RequestObject};
use super::planner::{Demand, View, Workloads};
use crate::sriov::objects::StateObject;

/// All that the job reads for one pass, but for the workloads. Each list is whole, and sorted by name.
#[derive(Debug)]
pub struct Objects {
    pub nodes: Vec<Arc<Node>>,
    pub pools: Vec<Arc<PoolObject>>,
    pub requests: Vec<Arc<RequestObject>>,
    pub states: Vec<Arc<StateObject>>,
    pub now: UnixTime,
}

impl Objects {
    /// None of these kinds is optional. With no CRD, every node would seem to have been given back.
    pub async fn read<S: Source>(source: &S) -> Result<Self, S::Error> {
        let (nodes, pools, states, requests) = tokio::join!(
            source.list(Node::all()),
            source.list(PoolObject::all()),
            source.list(StateObject::all()),
            source.list(RequestObject::all()),
        );
        Ok(Self {
            nodes: nodes?,
            pools: pools?,
            states: states?,
            requests: requests?,
            now: source.now(),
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

    pub fn view(&self, workloads: Option<Workloads>, config: &Config) -> View {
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
            own_node: config.flags.node_name.as_deref().map(Into::into),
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
