//! What an agent keeps on its host, where it outlives the agent, the NodeState and a reboot.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Configuration, Orders, Pf, VfGroup};

/// It is stored as it is, so fields may only be added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// The PFs that are ours, by address.
    pub pfs: BTreeMap<String, PfRecord>,
    /// Counts the times that VFs have been put on offer.
    pub offers: u64,
    /// The fingerprint of what the device plugin was last restarted for.
    pub plugin_has: Option<String>,
    pub failure: Option<Failure>,
    /// It has been asked for, and has not happened yet.
    pub reboot: Option<Reboot>,
    /// What has had its one reboot.
    pub spent: BTreeSet<Cause>,
    /// The last that the spec had.
    pub retry: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PfRecord {
    /// Another card may come to have the address.
    pub card: String,
    pub is_external: bool,
    /// What it had before we raised it.
    pub mtu_before: Option<u32>,
    /// The boot in which it was last set up.
    #[serde(rename = "bootID")]
    pub boot_id: String,
    /// Its VFs have never been on offer, so no pod has one.
    pub is_building: bool,
    /// What the device plugin is told.
    pub offered: Vec<VfGroup>,
}

/// No further drain is asked for until the digest or the retry changes.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Failure {
    pub digest: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Reboot {
    /// The boot that it is to end.
    #[serde(rename = "bootID")]
    pub boot_id: String,
    pub causes: BTreeSet<Cause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Cause {
    KernelArguments,
    Sentinel,
}

impl PfRecord {
    pub fn card_of(pf: &Pf) -> String {
        format!("{}:{} {}", pf.vendor, pf.device_id, pf.permanent_mac)
    }

    pub fn is_of(&self, pf: &Pf) -> bool {
        self.card == Self::card_of(pf)
    }
}

impl Record {
    /// Takes in what has happened since it was written. `cured` are the causes that are known to be gone.
    pub fn catch_up(&mut self, orders: &Orders, boot_id: &str, cured: &[Cause]) {
        let done = self.reboot.take_if(|reboot| reboot.boot_id != boot_id);
        self.spent.extend(done.into_iter().flat_map(|reboot| reboot.causes));
        self.spent.retain(|cause| !cured.contains(cause));
        // A NodeState that has just been made again has no spec, and so asks for nothing else.
        let Configuration { revision, digest, .. } = &orders.configuration;
        self.failure.take_if(|failure| !revision.is_empty() && failure.digest != *digest);
        if is_later_retry(&orders.retry, &self.retry) {
            (self.retry, self.failure, self.spent) = (orders.retry.clone(), None, BTreeSet::new());
        }
    }
}

/// Whether a retry, which is a time, came after an earlier one. An object that is restored from a
/// backup brings an old retry back, and that asks for nothing.
pub fn is_later_retry(retry: &str, earlier: &str) -> bool {
    match (retry.parse::<Timestamp>(), earlier.parse::<Timestamp>()) {
        (Ok(retry), Ok(earlier)) => retry > earlier,
        (Ok(_), Err(_)) => true,
        (Err(_), _) => false,
    }
}
