//! The ranges that blocks come from, and the service ranges that they must avoid.

use nodeward_model::node::Node;
use nodeward_model::prefix::{Family, Prefix, PrefixError};
use nodeward_model::selector::NodeSelector;
use nodeward_model::text::{Pairs, Text};

/// One ClusterCIDR, or what `--cluster-cidr` gives. A node takes all its families from one range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    pub name: Text,
    pub labels: Pairs,
    pub selector: Option<NodeSelector>,
    /// One entry per family, in the order that a node's CIDRs will have.
    pub families: Vec<Blocks>,
    /// Whether the ClusterCIDR is being deleted, and so gives out nothing more.
    pub is_closed: bool,
}

/// A prefix, and the length of the blocks that it is cut into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocks {
    pub prefix: Prefix,
    pub length: u8,
}

/// How many times the size of a range's own block a policy may give to one node. A node keeps its
/// CIDRs for life, so one wrong answer could otherwise use up a range for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MaxBlock(pub u32);

impl Default for MaxBlock {
    fn default() -> Self {
        Self(16)
    }
}

impl MaxBlock {
    /// Whether a block of this prefix length may be given where the usual length is `own`.
    pub fn allows(self, length: u8, own: u8) -> bool {
        u32::from(own.saturating_sub(length)) <= self.0.max(1).ilog2()
    }
}

/// Addresses of Services, which no node may get.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceRange {
    /// The flag or the object that gave it.
    pub source: Text,
    pub prefix: Prefix,
}

/// Why the addresses of a ClusterCIDR cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RangeError {
    #[error("spec.{field}: {cause}")]
    Prefix { field: &'static str, cause: PrefixError },
    #[error("spec.{field}: {text:?} is not an {family} CIDR")]
    WrongFamily { field: &'static str, text: String, family: Family },
    #[error(
        "spec.perNodeHostBits is {host_bits}; it must be at least {least}, and at most the {most} \
         host bits of {prefix}"
    )]
    HostBits { host_bits: i32, least: u8, most: u8, prefix: Prefix },
    #[error("it needs spec.ipv4, spec.ipv6 or both")]
    NoFamily,
}

impl Range {
    /// The name of the range that comes from flags. No ClusterCIDR can have it.
    pub(super) const FROM_FLAGS: &'static str = "--cluster-cidr";

    /// The least `perNodeHostBits` that ClusterCIDR documents, and does not enforce.
    const MIN_HOST_BITS: u8 = 4;

    /// Checks a ClusterCIDR's addresses. An empty string is a family that it lacks.
    pub fn families_of_cluster_cidr(
        ipv4: &str,
        ipv6: &str,
        host_bits: i32,
    ) -> Result<Vec<Blocks>, RangeError> {
        let mut families = Vec::new();
        for (field, text, family) in [("ipv4", ipv4, Family::V4), ("ipv6", ipv6, Family::V6)] {
            if text.is_empty() {
                continue;
            }
            let prefix =
                Prefix::parse_lenient(text).map_err(|cause| RangeError::Prefix { field, cause })?;
            if prefix.family() != family {
                return Err(RangeError::WrongFamily { field, text: text.into(), family });
            }
            let (least, most) = (Self::MIN_HOST_BITS, family.width() - prefix.length());
            let bits = match u8::try_from(host_bits) {
                Ok(bits) if (least..=most).contains(&bits) => bits,
                _ => return Err(RangeError::HostBits { host_bits, least, most, prefix }),
            };
            families.push(Blocks { prefix, length: family.width() - bits });
        }
        if families.is_empty() {
            return Err(RangeError::NoFamily);
        }
        Ok(families)
    }

    /// Makes the range of `--cluster-cidr`, which selects every node.
    pub fn from_flags(families: Vec<Blocks>) -> Self {
        let name = Self::FROM_FLAGS.into();
        Self { name, labels: Pairs::default(), selector: None, families, is_closed: false }
    }

    pub fn is_from_flags(&self) -> bool {
        &*self.name == Self::FROM_FLAGS
    }

    pub fn family(&self, family: Family) -> Option<Blocks> {
        self.families.iter().copied().find(|blocks| blocks.prefix.family() == family)
    }

    pub fn contains(&self, prefix: Prefix) -> bool {
        self.families.iter().any(|blocks| blocks.prefix.contains(prefix))
    }

    /// See [`NodeSelector::matches`]. A range with no selector selects every node.
    pub fn selects(&self, node: &Node) -> Option<usize> {
        self.selector.as_ref().map_or(Some(0), |selector| selector.matches(node))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_families_share_the_host_bits() {
        let families = Range::families_of_cluster_cidr("10.0.0.1/16", "fd00::/32", 8).unwrap();
        let got: Vec<_> = families.iter().map(|f| (f.prefix.to_string(), f.length)).collect();
        assert_eq!(got, [("10.0.0.0/16".into(), 24), ("fd00::/32".into(), 120)]);
    }

    #[test]
    fn a_bad_cluster_cidr_names_its_field() {
        for (ipv4, ipv6, bits, want) in [
            ("", "", 8, "needs spec.ipv4, spec.ipv6 or both"),
            ("10.0.0.0", "", 8, "spec.ipv4: \"10.0.0.0\" is not a CIDR"),
            ("", "10.0.0.0/8", 8, "spec.ipv6: \"10.0.0.0/8\" is not an IPv6 CIDR"),
            ("10.0.0.0/16", "", 3, "perNodeHostBits is 3"),
            ("10.0.0.0/16", "", -1, "perNodeHostBits is -1"),
            ("10.0.0.0/16", "", 264, "perNodeHostBits is 264"),
            ("10.0.0.0/16", "fd00::/120", 9, "the 8 host bits of fd00::/120"),
        ] {
            let error = Range::families_of_cluster_cidr(ipv4, ipv6, bits).unwrap_err().to_string();
            assert!(error.contains(want), "{error}");
        }
    }
}
