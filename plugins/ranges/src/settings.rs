//! The policy's `settings.yaml`.

use nodeward_sdk::cidr::Family;
use serde::{Deserialize, Deserializer};

/// The host bits of the smallest block that ClusterCIDR allows.
const MIN_HOST_BITS: u32 = 4;

/// The policy's settings. Each of its two features is off unless its key is present.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map", rename_all = "camelCase")]
pub struct Settings {
    #[serde(default, deserialize_with = "default_if_null")]
    pub size_by_pods: Option<SizeByPods>,
    pub group_by: Option<GroupBy>,
}

/// The setting `sizeByPods`, which sizes a node's block by the node's pod capacity instead of the
/// range's block length.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map", rename_all = "camelCase")]
pub struct SizeByPods {
    /// The number of addresses for each pod. Spare addresses keep a new pod from getting the
    /// address of one that has just gone.
    addresses_per_pod: u32,
}

/// The setting `groupBy`, which keeps the nodes that share a label's value inside a common prefix.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map", rename_all = "camelCase")]
pub struct GroupBy {
    pub label: String,
    ipv4_prefix_length: Option<u8>,
    ipv6_prefix_length: Option<u8>,
    /// Whether a group whose prefix is full gets another, rather than waiting.
    #[serde(default)]
    pub overflow: bool,
}

/// The reason why settings that decode are still invalid.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("sizeByPods.addressesPerPod must be at least 1")]
    NoAddressesPerPod,
    #[error("groupBy.label must name a label")]
    NoGroupLabel,
    #[error("groupBy needs ipv4PrefixLength, ipv6PrefixLength or both")]
    NoPrefixLength,
    #[error("groupBy.ipv4PrefixLength must be at most 32")]
    Ipv4PrefixTooLong,
    #[error("groupBy.ipv6PrefixLength must be at most 128")]
    Ipv6PrefixTooLong,
}

/// Reads a bare `sizeByPods:`, which is null in YAML, as turning the feature on with its defaults.
fn default_if_null<'de, D: Deserializer<'de>>(value: D) -> Result<Option<SizeByPods>, D::Error> {
    Ok(Some(Option::deserialize(value)?.unwrap_or_default()))
}

impl Settings {
    pub fn check(&self) -> Result<(), SettingsError> {
        if self.size_by_pods.as_ref().is_some_and(|size| size.addresses_per_pod == 0) {
            return Err(SettingsError::NoAddressesPerPod);
        }
        let Some(group) = &self.group_by else { return Ok(()) };
        match (group.ipv4_prefix_length, group.ipv6_prefix_length) {
            _ if group.label.is_empty() => Err(SettingsError::NoGroupLabel),
            (None, None) => Err(SettingsError::NoPrefixLength),
            (Some(33..), _) => Err(SettingsError::Ipv4PrefixTooLong),
            (_, Some(129..)) => Err(SettingsError::Ipv6PrefixTooLong),
            _ => Ok(()),
        }
    }
}

impl Default for SizeByPods {
    fn default() -> Self {
        Self { addresses_per_pod: 2 }
    }
}

impl SizeByPods {
    /// The block length for a node with room for `pods`, in a range whose blocks are `usual`.
    pub fn length(&self, family: Family, usual: u8, pods: f64) -> u8 {
        // The network, gateway and broadcast addresses go to no pod.
        let pods = pods.ceil() as u32 as u64;
        let addresses = (pods * u64::from(self.addresses_per_pod)).max(pods + 3);
        let host_bits = ((addresses - 1).ilog2() + 1).max(MIN_HOST_BITS) as u8;
        match family {
            Family::Ipv4 => 32u8.saturating_sub(host_bits),
            // IPv6 is not scarce, and networks expect their /64, so its blocks only ever grow.
            Family::Ipv6 => usual.min(128 - host_bits),
        }
    }
}

impl GroupBy {
    pub fn prefix_length(&self, family: Family) -> Option<u8> {
        match family {
            Family::Ipv4 => self.ipv4_prefix_length,
            Family::Ipv6 => self.ipv6_prefix_length,
        }
    }
}
