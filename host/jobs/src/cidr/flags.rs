//! The `cidr` job's flags, under kube-controller-manager's names.

use clap::{ArgAction, ArgMatches, FromArgMatches};
use nodeward_api::{CidrFlags, Mode};
use nodeward_model::text::Text;
use nodeward_policies::{DefaultPolicy, Version};

use super::planner::{Flags, Network};
use crate::flags::{FlagError, Settings};

/// The name of the built-in policy.
const RANGES: &str = "ranges";

// The flags of the controller and the commands. A doc comment here would become clap's help text.
#[derive(clap::Args)]
#[command(next_help_heading = "Pod CIDRs")]
pub struct CidrArgs {
    /// The range for nodes that no ClusterCIDR serves: one CIDR, or one of each family in the order
    /// that nodes should have them
    #[arg(long, value_name = "CIDR[,CIDR]")]
    cluster_cidr: Option<String>,
    /// Addresses of Services, which no node gets. ServiceCIDR objects count too
    #[arg(long, value_name = "CIDR[,CIDR]")]
    service_cluster_ip_range: Option<String>,
    /// The prefix length of a node's block, for a single stack
    #[arg(long, value_name = "LENGTH", value_parser = prefix_length)]
    node_cidr_mask_size: Option<i32>,
    /// The prefix length of a node's IPv4 block [default: 24]
    #[arg(long, value_name = "LENGTH", value_parser = prefix_length)]
    node_cidr_mask_size_ipv4: Option<i32>,
    /// The prefix length of a node's IPv6 block [default: 64]
    #[arg(long, value_name = "LENGTH", value_parser = prefix_length)]
    node_cidr_mask_size_ipv6: Option<i32>,
    /// The largest block that a policy may give to a node, as a multiple of its range's own block [default: 16]
    #[arg(long, value_name = "TIMES", value_parser = clap::value_parser!(i32).range(1..))]
    max_cidr_block_multiple: Option<i32>,
    /// The ConfigMap of the policy that chooses ranges [default: the built-in, or a ConfigMap named ranges]
    #[arg(long, value_name = "NAME", value_parser = policy)]
    cidr_policy: Option<String>,
}

// The flags that only the controller takes.
#[derive(clap::Args)]
#[group(skip)]
pub struct ControllerArgs {
    /// False is the same as --disable=cidr. True changes nothing: only --enforce lets a job write
    #[arg(long, value_name = "BOOL", default_value = "true", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    allocate_node_cidrs: bool,
    /// Accepted so that kube-controller-manager's flags can be copied
    #[arg(long, hide = true, value_parser = ["RangeAllocator"])]
    cidr_allocator_type: Option<String>,
}

/// The job's flags, checked and parsed.
#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    pub flags: CidrFlags,
    pub network: Network,
    pub policy: DefaultPolicy,
    pub policy_name: Text,
}

impl Config {
    pub fn new(settings: Settings<'_, CidrFlags>) -> Result<Self, FlagError> {
        let (mode, flags) = (settings.mode, settings.parse::<CidrArgs>()?.over(settings.base));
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
        let policy_name = Text::from(name);
        let policy = DefaultPolicy { name: Some(policy_name.clone()), built_in, is_required: true };
        Ok(Self {
            mode,
            network: network.check().map_err(FlagError::invalid)?,
            flags,
            policy,
            policy_name,
        })
    }
}

/// Returns the flag that turns the job off, if it was given.
pub fn disabled_by(args: &ArgMatches) -> Option<&'static str> {
    let is_on = ControllerArgs::from_arg_matches(args).ok()?.allocate_node_cidrs;
    (!is_on).then_some("--allocate-node-cidrs=false")
}

impl CidrArgs {
    /// Returns these flags, with the values of `others` for those that were not given.
    pub fn over(self, mut others: CidrFlags) -> CidrFlags {
        // Sizes belong to a range, and the single-stack flag excludes the other two.
        if self.cluster_cidr.is_some() || self.node_cidr_mask_size.is_some() {
            (others.node_cidr_mask_size_ipv4, others.node_cidr_mask_size_ipv6) = (None, None);
        }
        if self.cluster_cidr.is_some()
            || self.node_cidr_mask_size_ipv4.or(self.node_cidr_mask_size_ipv6).is_some()
        {
            others.node_cidr_mask_size = None;
        }
        CidrFlags {
            cluster_cidr: self.cluster_cidr.or(others.cluster_cidr),
            service_cluster_ip_range: self
                .service_cluster_ip_range
                .or(others.service_cluster_ip_range),
            node_cidr_mask_size: self.node_cidr_mask_size.or(others.node_cidr_mask_size),
            node_cidr_mask_size_ipv4: self
                .node_cidr_mask_size_ipv4
                .or(others.node_cidr_mask_size_ipv4),
            node_cidr_mask_size_ipv6: self
                .node_cidr_mask_size_ipv6
                .or(others.node_cidr_mask_size_ipv6),
            cidr_policy: self.cidr_policy.or(others.cidr_policy),
            max_cidr_block_multiple: self
                .max_cidr_block_multiple
                .or(others.max_cidr_block_multiple),
        }
    }
}

fn policy(text: &str) -> Result<String, &'static str> {
    match text.strip_prefix("builtin:") {
        Some("ranges") => Ok(text.into()),
        Some(_) => Err("the built-in policy is builtin:ranges"),
        None => crate::flags::object_name(text),
    }
}

fn prefix_length(text: &str) -> Result<i32, &'static str> {
    let length = text.parse().ok().filter(|length| (0..=128).contains(length));
    length.ok_or("give a prefix length with no slash, such as 24 for IPv4 or 64 for IPv6")
}
