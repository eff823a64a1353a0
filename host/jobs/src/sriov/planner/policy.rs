//! A SriovNetworkNodePolicy that has been checked, and a revision of them all.

use std::collections::BTreeMap;

use nodeward_model::node::Node;
use nodeward_nodestate::planner::digest;
use nodeward_nodestate::{DeviceType, Pf, VfGroup, VfRange};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The priority with the lowest precedence, which upstream's webhook sets by default.
const LOWEST_PRIORITY: u32 = 99;

/// A checked SriovNetworkNodePolicy, in the form in which a ControllerRevision stores it. Revisions
/// and proofs are named by a digest of this form, so a new field must be left out while it has its
/// default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Policy {
    pub name: String,
    pub(super) resource_name: String,
    pub(super) node_selector: BTreeMap<String, String>,
    nic_selector: NicSelector,
    pub(super) num_vfs: u32,
    priority: Option<u32>,
    pub(super) mtu: Option<u32>,
    device_type: DeviceType,
    is_rdma: bool,
    need_vhost_net: bool,
    pub(super) exclude_topology: bool,
    pub(super) externally_managed: bool,
}

/// A policy's `nicSelector`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct NicSelector {
    vendor: String,
    #[serde(rename = "deviceID")]
    device_id: String,
    root_devices: Vec<String>,
    pf_names: Vec<String>,
}

/// All the policies at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Revision {
    /// It follows from the policies.
    pub name: String,
    /// The policies, lowest precedence first.
    pub policies: Vec<Policy>,
}

/// Why a SriovNetworkNodePolicy is refused.
#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error("nodeward does not support {0}")]
    Unsupported(String),
    #[error("{field} is {value}, not a number up to {max}")]
    OutOfRange { field: &'static str, value: String, max: u32 },
    #[error(transparent)]
    Decode(#[from] serde_json::Error),
    #[error("resourceName {0:?} must be at most 63 letters and digits, with - or _ between them")]
    ResourceName(String),
    #[error("pfNames entry {entry:?}: {why}")]
    PfName { entry: String, why: String },
    #[error("pfNames entry {entry:?} goes past numVfs, which is {num_vfs}")]
    PastNumVfs { entry: String, num_vfs: u32 },
    #[error("nicSelector is empty, and so matches no NIC")]
    EmptyNicSelector,
    #[error("numVfs is 0; to remove the VFs, delete the policy")]
    NoVfs,
    #[error("mtu is below 68, the least that IP allows")]
    MtuTooSmall,
    #[error("isRdma needs deviceType netdevice")]
    RdmaWithVfio,
}

impl PolicyError {
    /// Returns the reason of the Event that reports this error.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Unsupported(_) => "Unsupported",
            _ => "Invalid",
        }
    }
}

impl Revision {
    pub fn new(mut policies: Vec<Policy>) -> Self {
        policies.sort_by(|a, b| b.priority().cmp(&a.priority()).then(a.name.cmp(&b.name)));
        Self { name: format!("sriov-{}", digest(&policies)), policies }
    }
}

impl Policy {
    /// Upstream's operator makes one of this name, and ignores it.
    pub const IGNORED: &str = "default";

    /// Decodes and checks a policy's spec.
    pub fn read(name: &str, spec: &Value) -> Result<Self, PolicyError> {
        if let Some(what) = unsupported(spec) {
            return Err(PolicyError::Unsupported(what));
        }
        for (field, max) in
            [("numVfs", u16::MAX.into()), ("priority", LOWEST_PRIORITY), ("mtu", 1 << 20)]
        {
            if let Some(value) = spec.get(field)
                && value.as_u64().is_none_or(|number| number > max.into())
            {
                return Err(PolicyError::OutOfRange { field, value: value.to_string(), max });
            }
        }
        let policy = Self::deserialize(spec)?;
        policy.check()?;
        Ok(Self { name: name.into(), priority: Some(policy.priority()), ..policy })
    }

    /// Checks what upstream's webhook checks without looking at a node.
    fn check(&self) -> Result<(), PolicyError> {
        let (name, is_plain) = (&self.resource_name, |c: char| c.is_ascii_alphanumeric());
        let is_name = name.len() <= 63
            && name.starts_with(is_plain)
            && name.ends_with(is_plain)
            && name.chars().all(|c| is_plain(c) || "-_".contains(c));
        if !is_name {
            return Err(PolicyError::ResourceName(name.clone()));
        }
        for entry in &self.nic_selector.pf_names {
            if let (_, Some(range)) = split(entry)?
                && range.last >= self.num_vfs
            {
                return Err(PolicyError::PastNumVfs {
                    entry: entry.clone(),
                    num_vfs: self.num_vfs,
                });
            }
        }
        match self {
            _ if self.nic_selector == NicSelector::default() => Err(PolicyError::EmptyNicSelector),
            Self { num_vfs: 0, .. } => Err(PolicyError::NoVfs),
            Self { mtu: Some(..68), .. } => Err(PolicyError::MtuTooSmall),
            Self { device_type: DeviceType::VfioPci, is_rdma: true, .. } => {
                Err(PolicyError::RdmaWithVfio)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn priority(&self) -> u32 {
        self.priority.unwrap_or(LOWEST_PRIORITY)
    }

    pub(super) fn selects(&self, node: &Node) -> bool {
        self.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
    }

    /// Returns the VFs that the policy takes on a PF, or None if it does not select the PF.
    pub(super) fn range_on(&self, pf: &Pf) -> Option<VfRange> {
        let NicSelector { vendor, device_id, root_devices, pf_names } = &self.nic_selector;
        let allows = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
        let is_named = |name: &str| pf.name == name || pf.alt_names.iter().any(|alt| alt == name);
        let named =
            pf_names.iter().filter_map(|entry| split(entry).ok()).find(|(name, _)| is_named(name));
        let is_selected = allows(vendor, &pf.vendor)
            && allows(device_id, &pf.device_id)
            && (root_devices.is_empty() || root_devices.contains(&pf.pci_address))
            && (pf_names.is_empty() || named.is_some());
        let all = VfRange { first: 0, last: self.num_vfs.checked_sub(1)? };
        is_selected.then(|| named.and_then(|(_, range)| range).unwrap_or(all))
    }

    pub(super) fn group(&self, vf_range: VfRange) -> VfGroup {
        VfGroup {
            resource_name: self.resource_name.clone(),
            policy_name: self.name.clone(),
            vf_range,
            device_type: self.device_type,
            mtu: self.mtu,
            is_rdma: self.is_rdma,
            need_vhost_net: self.need_vhost_net,
            exclude_topology: self.exclude_topology,
        }
    }
}

fn split(entry: &str) -> Result<(&str, Option<VfRange>), PolicyError> {
    match entry.split_once('#') {
        Some((name, range)) => {
            let range = VfRange::try_from(range.to_owned()).map_err(|error| {
                PolicyError::PfName { entry: entry.into(), why: error.to_string() }
            })?;
            Ok((name, Some(range)))
        }
        None => Ok((entry, None)),
    }
}

fn unsupported(spec: &Value) -> Option<String> {
    let text = |pointer| spec.pointer(pointer).and_then(Value::as_str).filter(|it| !it.is_empty());
    let other_than =
        |pointer, usual| text(pointer).filter(|it: &&str| !it.eq_ignore_ascii_case(usual));
    let found = [
        other_than("/eSwitchMode", "legacy").map(|mode| format!("eSwitchMode {mode}")),
        other_than("/linkType", "eth").map(|kind| format!("InfiniBand (linkType {kind})")),
        text("/vdpaType").map(|_| "vDPA (vdpaType)".into()),
        text("/nicSelector/netFilter").map(|_| "netFilter".into()),
        spec["bridge"].as_object().filter(|it| !it.is_empty()).map(|_| "bridges".into()),
    ];
    found.into_iter().flatten().reduce(|all, next| format!("{all} or {next}"))
}
