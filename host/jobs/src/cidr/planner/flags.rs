//! kube-controller-manager's CIDR flags, by its rules but without its limit on a range's size.

use nodeward_model::prefix::{Family, Prefix};

use super::{Blocks, Range, ServiceRange};

const CLUSTER: &str = Range::FROM_FLAGS;
const SERVICE: &str = "--service-cluster-ip-range";
const MASK: &str = "--node-cidr-mask-size";
const MASK_V4: &str = "--node-cidr-mask-size-ipv4";
const MASK_V6: &str = "--node-cidr-mask-size-ipv6";

/// The flags as given. An empty string or a zero is a flag that is not set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    pub cluster_cidr: String,
    pub service_cluster_ip_range: String,
    pub mask_size: u8,
    pub mask_size_ipv4: u8,
    pub mask_size_ipv6: u8,
}

/// What the flags say about the cluster's addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Network {
    pub range: Option<Range>,
    pub services: Vec<ServiceRange>,
}

/// Why the value of a flag cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{flag}: {cause}")]
pub struct FlagError {
    flag: &'static str,
    cause: String,
}

impl Flags {
    /// Parses the flags, and refuses the combinations that kube-controller-manager refuses.
    pub fn check(&self) -> Result<Network, FlagError> {
        let prefixes = one_per_family(CLUSTER, &self.cluster_cidr)?;
        self.check_masks_apply(&prefixes)?;
        let families: Vec<_> =
            prefixes.into_iter().map(|prefix| self.blocks(prefix)).collect::<Result<_, _>>()?;
        let services = one_per_family(SERVICE, &self.service_cluster_ip_range)?;
        let service = |prefix| ServiceRange { source: SERVICE.into(), prefix };
        Ok(Network {
            range: (!families.is_empty()).then(|| Range::from_flags(families)),
            services: services.into_iter().map(service).collect(),
        })
    }

    fn check_masks_apply(&self, prefixes: &[Prefix]) -> Result<(), FlagError> {
        let refuse = |flag, cause: String| Err(FlagError { flag, cause });
        if self.mask_size != 0 {
            if prefixes.len() > 1 || self.mask_size_ipv4 != 0 || self.mask_size_ipv6 != 0 {
                let cause = "it is for a single stack, and stands alone; otherwise use";
                return refuse(MASK, format!("{cause} {MASK_V4}=24 {MASK_V6}=64"));
            }
            if prefixes.is_empty() {
                return refuse(MASK, format!("it needs a range, such as {CLUSTER}=10.244.0.0/16"));
            }
        }
        for (flag, size, family, example) in [
            (MASK_V4, self.mask_size_ipv4, Family::V4, "10.244.0.0/16"),
            (MASK_V6, self.mask_size_ipv6, Family::V6, "fd00:10::/48"),
        ] {
            if size != 0 && !prefixes.iter().any(|prefix| prefix.family() == family) {
                return refuse(
                    flag,
                    format!("it needs an {family} range, such as {CLUSTER}={example}"),
                );
            }
        }
        Ok(())
    }

    fn blocks(&self, prefix: Prefix) -> Result<Blocks, FlagError> {
        let (flag, size, default) = match prefix.family() {
            _ if self.mask_size != 0 => (MASK, self.mask_size, 0),
            Family::V4 => (MASK_V4, self.mask_size_ipv4, 24),
            Family::V6 => (MASK_V6, self.mask_size_ipv6, 64),
        };
        let length = if size == 0 { default } else { size };
        let (least, most) = (prefix.length(), prefix.family().width());
        if !(least..=most).contains(&length) {
            let cause = format!(
                "{CLUSTER} {prefix} cannot be cut into /{length} blocks; give a size from {least} \
                 to {most}"
            );
            return Err(FlagError { flag, cause });
        }
        Ok(Blocks { prefix, length })
    }
}

fn one_per_family(flag: &'static str, list: &str) -> Result<Vec<Prefix>, FlagError> {
    if list.trim().is_empty() {
        return Ok(Vec::new());
    }
    let prefixes: Result<Vec<_>, _> =
        list.split(',').map(|text| Prefix::parse_lenient(text.trim())).collect();
    let prefixes = prefixes.map_err(|error| FlagError { flag, cause: error.to_string() })?;
    match prefixes.as_slice() {
        [_] => Ok(prefixes),
        [first, second] if first.family() != second.family() => Ok(prefixes),
        _ => {
            let cause = "give one CIDR, or one of each family, such as 10.244.0.0/16,fd00:10::/48";
            Err(FlagError { flag, cause: cause.into() })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nodeward_model::text::joined;

    fn check(cluster: &str, [mask_size, mask_size_ipv4, mask_size_ipv6]: [u8; 3]) -> String {
        let cluster_cidr = cluster.into();
        let flags =
            Flags { cluster_cidr, mask_size, mask_size_ipv4, mask_size_ipv6, ..Flags::default() };
        match flags.check() {
            Ok(network) => {
                let families = network.range.into_iter().flat_map(|range| range.families);
                joined(families.map(|blocks| format!("{} by {}", blocks.prefix, blocks.length)))
            }
            Err(error) => error.flag.into(),
        }
    }

    #[test]
    fn follows_kube_controller_manager() {
        for (cluster, masks, want) in [
            ("", [0, 0, 0], ""),
            ("10.0.0.1/16", [0, 0, 0], "10.0.0.0/16 by 24"),
            ("10.0.0.0/16", [16, 0, 0], "10.0.0.0/16 by 16"),
            ("fd00::/32", [80, 0, 0], "fd00::/32 by 80"),
            ("fd00::/48, 10.0.0.0/16", [0, 26, 0], "fd00::/48 by 64, 10.0.0.0/16 by 26"),
            ("10.0.0.0/16,10.1.0.0/16", [0, 0, 0], CLUSTER),
            ("10.0.0.0/16,", [0, 0, 0], CLUSTER),
            ("10.0.0.0/25", [0, 0, 0], MASK_V4),
            ("10.0.0.0/16", [15, 0, 0], MASK),
            ("10.0.0.0/16", [33, 0, 0], MASK),
            ("10.0.0.0/16", [24, 24, 0], MASK),
            ("10.0.0.0/16,fd00::/48", [24, 0, 0], MASK),
            ("10.0.0.0/16", [0, 0, 64], MASK_V6),
            ("fd00::/48", [0, 24, 0], MASK_V4),
            ("", [24, 0, 0], MASK),
        ] {
            assert_eq!(check(cluster, masks), want, "{cluster} {masks:?}");
        }
    }
}
