//! The `cidr` job.

mod apply;
mod finalizers;
mod hook;
mod input;
mod metrics;
pub mod objects;
pub mod planner;
mod reconciler;
mod status;
mod store;
mod stored;

use nodeward_api::{CidrFlags, Mode};
use planner::{FlagError, Flags, Network};

pub use input::{Caches, Objects};
pub use metrics::CidrMetrics;
pub use reconciler::Job;
pub use status::{Problems, Summary};
pub use stored::read_ledger;

use nodeward_policies::{DefaultPolicy, Version};

const RANGES: &str = "ranges";

#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    pub flags: CidrFlags,
    pub network: Network,
    pub policy: DefaultPolicy,
}

impl Config {
    pub fn new(mode: Mode, flags: CidrFlags) -> Result<Self, FlagError> {
        let size = |size: Option<i32>| size.map_or(0, |size| u8::try_from(size).unwrap_or(u8::MAX));
        let network = Flags {
            cluster_cidr: flags.cluster_cidr.clone().unwrap_or_default(),
            service_cluster_ip_range: flags.service_cluster_ip_range.clone().unwrap_or_default(),
            mask_size: size(flags.node_cidr_mask_size),
            mask_size_ipv4: size(flags.node_cidr_mask_size_ipv4),
            mask_size_ipv6: size(flags.node_cidr_mask_size_ipv6),
        };
        // A ConfigMap named after the built-in takes its place, unless the flag asks for the built-in itself.
        let name = flags.cidr_policy.as_deref().unwrap_or(RANGES);
        let built_in = Version::built_in(RANGES, "{}")
            .ok()
            .filter(|_| flags.cidr_policy.is_none() || name.starts_with("builtin:"));
        let policy = DefaultPolicy { name: name.into(), built_in, is_required: true };
        Ok(Self { mode, network: network.check()?, flags, policy })
    }
}
