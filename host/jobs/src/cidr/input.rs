//! The objects that CIDRs are decided from.

use nodeward_model::UnixTime;
use nodeward_model::list::List;
use nodeward_model::node::Node;
use nodeward_runtime::source::{Object, Source};

use super::flags::Config;
use super::objects::{ClusterCidrObject, ServiceCidrObject};
use super::planner::{MaxBlock, View};

/// All that the job reads for one pass. Each list is whole, and sorted by name.
#[derive(Debug)]
pub struct Objects {
    nodes: List<Node>,
    pub cluster_cidrs: List<ClusterCidrObject>,
    pub service_cidrs: List<ServiceCidrObject>,
    pub now: UnixTime,
}

/// No block can be given while this lasts, since any block might overlap the Services' addresses.
#[derive(Debug, thiserror::Error)]
#[error("ServiceCIDR {name} cannot be read: {cause}")]
pub struct UnreadableServiceCidr {
    name: String,
    cause: String,
}

impl Objects {
    pub async fn read<S: Source>(source: &S) -> Result<Self, S::Error> {
        let (nodes, ranges, services) = tokio::join!(
            source.list(Node::all()),
            source.list(ClusterCidrObject::all()),
            source.list(ServiceCidrObject::all()),
        );
        Ok(Self {
            nodes: nodes?,
            cluster_cidrs: ranges?,
            service_cidrs: services?,
            now: source.now(),
        })
    }

    /// Leaves out a bad ClusterCIDR, but fails on a bad ServiceCIDR.
    pub fn view(
        &self,
        Config { network, flags, .. }: &Config,
    ) -> Result<View, UnreadableServiceCidr> {
        let mut services = network.services.clone();
        for ServiceCidrObject { name, ranges } in self.service_cidrs.iter().map(|object| &**object)
        {
            let ranges = ranges.as_ref().map_err(|cause| UnreadableServiceCidr {
                name: name.clone(),
                cause: cause.to_string(),
            })?;
            services.extend_from_slice(ranges);
        }
        let ranges = self.cluster_cidrs.iter().filter_map(|object| object.range.as_ref().ok());
        let ranges = network.range.iter().chain(ranges).cloned().collect();
        let max_block = flags.max_cidr_block_multiple.map(|times| MaxBlock(times.unsigned_abs()));
        Ok(View {
            nodes: self.nodes.clone(),
            ranges,
            services,
            max_block: max_block.unwrap_or_default(),
        })
    }
}
