//! The objects that CIDRs are decided from.

use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::networking::v1::ServiceCIDR;
use nodeward_api::ClusterCIDR;
use nodeward_model::node::Node;
use nodeward_runtime::objects::NodeDecoder;
use nodeward_runtime::{ApiError, Cache, Client, Collection, NotSynced, list_all};

use super::objects::{ClusterCidrObject, ServiceCidrObject};
use super::planner::{Network, View};

/// Each list is whole, and by name.
#[derive(Debug, Default)]
pub struct Objects {
    pub nodes: Vec<Arc<Node>>,
    pub cluster_cidrs: Vec<Arc<ClusterCidrObject>>,
    pub service_cidrs: Vec<Arc<ServiceCidrObject>>,
}

#[derive(Clone, Debug)]
pub struct Caches {
    pub(super) nodes: Cache<Node>,
    pub(super) cluster_cidrs: Cache<ClusterCidrObject>,
    service_cidrs: Cache<ServiceCidrObject>,
}

pub(super) fn cluster_cidrs() -> Collection {
    Collection::of::<ClusterCIDR>().optional()
}

/// Kubernetes serves these from 1.33.
fn service_cidrs() -> Collection {
    Collection::of::<ServiceCIDR>().optional()
}

impl Caches {
    /// The Node cache is passed in, because every job shares it.
    pub fn start(client: &Client, nodes: &Cache<Node>) -> Self {
        Self {
            nodes: nodes.clone(),
            cluster_cidrs: Cache::start(
                client,
                cluster_cidrs().versioned(),
                ClusterCidrObject::decode,
            ),
            service_cidrs: Cache::start(client, service_cidrs(), ServiceCidrObject::decode),
        }
    }

    /// What a standby has cached may be stale, if a watch has died in silence.
    pub(super) fn relist_ranges(&self) {
        self.cluster_cidrs.relist();
        self.service_cidrs.relist();
    }

    pub(super) fn objects(&mut self) -> Result<Objects, NotSynced> {
        let (nodes, ranges, services) =
            (self.nodes.snapshot(), self.cluster_cidrs.snapshot(), self.service_cidrs.snapshot());
        Ok(Objects {
            nodes: nodes?.iter().cloned().collect(),
            cluster_cidrs: ranges?.iter().cloned().collect(),
            service_cidrs: services?.iter().cloned().collect(),
        })
    }

    pub(super) async fn changed(&mut self) {
        tokio::select! {
            () = self.nodes.changed() => {}
            () = self.cluster_cidrs.changed() => {}
            () = self.service_cidrs.changed() => {}
        }
    }
}

impl Objects {
    /// Lists them once, for a command.
    pub async fn list(client: &Client) -> Result<Self, ApiError> {
        let mut decoder = NodeDecoder::default();
        Ok(Self {
            nodes: list_all(client, &Collection::of::<core::Node>(), |json| {
                decoder.decode(json).into()
            })
            .await?,
            cluster_cidrs: list_all(client, &cluster_cidrs(), |json| {
                ClusterCidrObject::decode(json).into()
            })
            .await?,
            service_cidrs: list_all(client, &service_cidrs(), |json| {
                ServiceCidrObject::decode(json).into()
            })
            .await?,
        })
    }

    /// Leaves out a bad ClusterCIDR, but fails on a bad ServiceCIDR: any block might overlap that.
    pub fn view(&self, network: &Network) -> Result<View, String> {
        let mut services = network.services.clone();
        for ServiceCidrObject { name, ranges } in self.service_cidrs.iter().map(|object| &**object)
        {
            let ranges = ranges
                .as_ref()
                .map_err(|error| format!("ServiceCIDR {name} cannot be read: {error}"))?;
            services.extend_from_slice(ranges);
        }
        let ranges = self.cluster_cidrs.iter().filter_map(|object| object.range.as_ref().ok());
        let ranges = network.range.iter().chain(ranges).cloned().collect();
        Ok(View { nodes: self.nodes.clone(), ranges, services })
    }
}
