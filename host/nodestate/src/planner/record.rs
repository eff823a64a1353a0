//! What an agent keeps on its host, where it outlives the agent, the NodeState and a reboot.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Configuration, DesiredState, HostFacts, Pf, VfGroup};

/// What the agent remembers about its host. It is stored as it is, so fields may only be added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// The PFs that the agent owns, keyed by PCI address.
    pub pfs: BTreeMap<String, PfRecord>,
    /// How many times VFs have been offered to the device plugin.
    pub offers: u64,
    /// The fingerprint of the configuration that the device plugin was last restarted with.
    pub plugin_has: Option<String>,
    pub failure: Option<Failure>,
    /// A reboot that has been started and has not happened yet.
    pub reboot: Option<Reboot>,
    /// The causes that have had a reboot and are still present. Each cause gets only one, so that
    /// the host cannot reboot in a loop.
    pub spent: BTreeSet<Cause>,
    /// The digest of the configuration for whose VFs the kernel has had no address space.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub lacks_pci_space: Option<String>,
    /// The latest `retry` time that the spec has had.
    pub retry: String,
}

/// What the agent remembers about one PF that it owns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PfRecord {
    /// The identity of the card, since another card may later get the same PCI address.
    pub card: String,
    /// Whether someone else creates the VFs and sets the PF's MTU.
    pub is_external: bool,
    /// The PF's MTU before the agent raised it, which a reset restores.
    pub mtu_before: Option<u32>,
    /// The boot in which the PF was last set up.
    #[serde(rename = "bootID")]
    pub boot_id: String,
    /// Whether the VFs are new and have never been offered, so that no pod can have one.
    pub is_building: bool,
    /// The VFs that the device plugin is told to offer.
    pub offered: Vec<VfGroup>,
    /// The other resources under which these VFs have been offered since they were made.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub earlier_resources: BTreeSet<String>,
}

/// A failed attempt to apply a configuration. The agent asks for no further drain until the spec's
/// digest or retry changes.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Failure {
    pub digest: String,
    pub message: String,
}

/// A reboot that the agent has started.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Reboot {
    /// The boot that the reboot is to end.
    #[serde(rename = "bootID")]
    pub boot_id: String,
    pub causes: BTreeSet<Cause>,
}

/// A reason to reboot the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Cause {
    /// The kernel must be started with the arguments that turn the IOMMU on.
    KernelArguments,
    /// The kernel must be started with `pci=realloc`, to find address space for VFs.
    PciRealloc,
    /// The host's reboot sentinel is set.
    Sentinel,
    /// A run or a repair has ordered a reboot.
    Order,
}

impl Cause {
    /// Returns the kernel arguments that a reboot for this cause is to add.
    pub fn kernel_arguments(self, facts: &HostFacts) -> Vec<String> {
        match self {
            Self::KernelArguments => facts.missing_kernel_arguments.clone(),
            Self::PciRealloc => vec!["pci=realloc".into()],
            Self::Sentinel | Self::Order => Vec::new(),
        }
    }
}

impl PfRecord {
    /// Returns each resource under which a pod may hold one of the PF's VFs.
    pub fn resources(&self) -> impl Iterator<Item = &String> {
        self.offered.iter().map(|group| &group.resource_name).chain(&self.earlier_resources)
    }

    /// Replaces what is on offer. Pods keep the VFs that they got under the old names.
    pub(super) fn offer(&mut self, groups: Vec<VfGroup>) {
        let earlier = std::mem::replace(&mut self.offered, groups);
        self.earlier_resources.extend(earlier.into_iter().map(|group| group.resource_name));
        self.earlier_resources
            .retain(|name| self.offered.iter().all(|it| it.resource_name != *name));
    }

    /// Returns a card's identity: its vendor, device ID and permanent MAC address.
    pub fn card_of(pf: &Pf) -> String {
        format!("{}:{} {}", pf.vendor, pf.device_id, pf.permanent_mac)
    }

    /// Whether this record is about the card that is at the address now.
    pub fn is_for_card(&self, pf: &Pf) -> bool {
        self.card == Self::card_of(pf)
    }
}

impl Record {
    /// Updates the record for a finished reboot, a new spec or a new retry. `resolved` lists the
    /// reboot causes that are known to be gone.
    pub fn catch_up(&mut self, desired: &DesiredState, boot_id: &str, resolved: &[Cause]) {
        if let Some(finished) = self.reboot.take_if(|reboot| reboot.boot_id != boot_id) {
            self.spent.extend(finished.causes);
        }
        // An order applies to one boot only, so it need not be remembered as spent.
        self.spent.retain(|cause| !resolved.contains(cause) && *cause != Cause::Order);
        // A NodeState that has just been recreated has no revision yet, and must not clear a failure.
        let Configuration { revision, digest, .. } = &desired.configuration;
        self.failure.take_if(|failure| !revision.is_empty() && failure.digest != *digest);
        self.lacks_pci_space.take_if(|failed| !revision.is_empty() && failed != digest);
        if is_later_retry(&desired.retry, &self.retry) {
            self.lacks_pci_space = None;
            (self.retry, self.failure, self.spent) = (desired.retry.clone(), None, BTreeSet::new());
        }
    }
}

/// Whether the time `retry` is after the time `earlier`. An object that is restored from a backup
/// brings back an old retry, which must not start another attempt.
pub fn is_later_retry(retry: &str, earlier: &str) -> bool {
    match (retry.parse::<Timestamp>(), earlier.parse::<Timestamp>()) {
        (Ok(retry), Ok(earlier)) => retry > earlier,
        (Ok(_), Err(_)) => true,
        (Err(_), _) => false,
    }
}
