//! The `cidr` job's flags, under kube-controller-manager's names.

use nodeward_api::CidrFlags;

#[derive(Clone, clap::Args)]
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
    /// The ConfigMap of the policy that chooses ranges [default: the built-in, or a ConfigMap named ranges]
    #[arg(long, value_name = "NAME", value_parser = policy)]
    cidr_policy: Option<String>,
}

impl CidrArgs {
    /// These flags, and `others` for those that are not given.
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
        }
    }
}

fn policy(text: &str) -> Result<String, &'static str> {
    match text.strip_prefix("builtin:") {
        Some("ranges") => Ok(text.into()),
        Some(_) => Err("the built-in policy is builtin:ranges"),
        None => super::object_name(text),
    }
}

fn prefix_length(text: &str) -> Result<i32, &'static str> {
    let length = text.parse().ok().filter(|length| (0..=128).contains(length));
    length.ok_or("give a prefix length with no slash, such as 24 for IPv4 or 64 for IPv6")
}
