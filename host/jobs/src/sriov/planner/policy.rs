//! A SriovNetworkNodePolicy that has been checked, and a revision of them all.

use std::collections::BTreeMap;

use nodeward_model::node::Node;
use nodeward_nodestate::planner::digest;
use nodeward_nodestate::{DeviceType, Pf, VfGroup, VfRange};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The priority with the lowest precedence, which upstream's webhook sets by default.
pub(super) const LOWEST_PRIORITY: u32 = 99;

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
    /// The name has a digest of the policies.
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

    /// Says which part of its selectors matches nothing among these nodes, each with its PFs.
    pub fn mismatch<'a>(
        &self,
        nodes: impl Iterator<Item = (&'a Node, &'a [Pf])> + Clone,
    ) -> String {
        if nodes.clone().next().is_none() {
            return "no node has an agent".into();
        }
        let lacks = |(key, value): &(&String, &String)| {
            nodes.clone().all(|(node, _)| node.labels.get(key) != Some(value))
        };
        if let Some((key, value)) = self.node_selector.iter().find(lacks) {
            return format!("no node with an agent has the label {key}={value}");
        }
        let selected = nodes.filter(|(node, _)| self.selects(node));
        let pfs = selected.clone().flat_map(|(node, pfs)| {
            pfs.iter().map(move |pf| (node, pf, self.nic_selector.mismatches(pf)))
        });
        match pfs.min_by_key(|(.., mismatches)| mismatches.len()) {
            Some((node, pf, why)) => format!(
                "the nearest is {} on node {}, but {}",
                pf.name,
                node.name,
                why.join(", and ")
            ),
            None if selected.count() == 0 => {
                "no node with an agent has all the labels of its nodeSelector".into()
            }
            None => "the nodes that it selects have no NIC that can have VFs".into(),
        }
    }

    /// Returns the VFs that the policy takes on a PF, or None if it does not select the PF.
    pub(super) fn range_on(&self, pf: &Pf) -> Option<VfRange> {
        let all = VfRange { first: 0, last: self.num_vfs.checked_sub(1)? };
        let is_selected = self.nic_selector.matches(pf) == [true; 4];
        is_selected.then(|| self.nic_selector.entry_for(pf).flatten().unwrap_or(all))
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

impl NicSelector {
    /// Returns the range of the first entry of `pfNames` that names the PF, if one does.
    fn entry_for(&self, pf: &Pf) -> Option<Option<VfRange>> {
        let is_named = |name: &str| pf.name == name || pf.alt_names.iter().any(|alt| alt == name);
        let mut entries = self.pf_names.iter().filter_map(|entry| split(entry).ok());
        entries.find(|(name, _)| is_named(name)).map(|(_, range)| range)
    }

    /// Returns whether the PF passes `vendor`, `deviceID`, `rootDevices` and `pfNames`.
    fn matches(&self, pf: &Pf) -> [bool; 4] {
        [
            self.vendor.is_empty() || self.vendor == pf.vendor,
            self.device_id.is_empty() || self.device_id == pf.device_id,
            self.root_devices.is_empty() || self.root_devices.contains(&pf.pci_address),
            self.pf_names.is_empty() || self.entry_for(pf).is_some(),
        ]
    }

    fn mismatches(&self, pf: &Pf) -> Vec<String> {
        let fields = [
            ("vendor", &pf.vendor),
            ("deviceID", &pf.device_id),
            ("rootDevices", &pf.pci_address),
            ("pfNames", &pf.name),
        ];
        let failed = fields.into_iter().zip(self.matches(pf)).filter(|(_, passes)| !passes);
        failed.map(|((field, value), _)| format!("{field} does not allow {value}")).collect()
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
