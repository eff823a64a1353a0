//! Stores the agent's record on the host, and reads the files that sriov-network-operator has left
//! there.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use nodeward_nodestate::planner::Record;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Machine;
use crate::machine::{error_at, optional};

const FILE: &str = "/var/lib/nodeward/agent.json";
const VERSION: u32 = 1;

const OPERATOR_RECORDS: &str = "/etc/sriov-operator/pci";
const OPERATOR_FIRST_STATE: &str = "/tmp/sno-initial-node-state.json";

/// The record as its file holds it, with the version of the format.
#[derive(Deserialize, Serialize)]
struct Stored {
    version: u32,
    #[serde(flatten)]
    record: Record,
}

/// The agent's [`Record`], kept both in memory and in a file on the host.
pub struct RecordStore {
    machine: Arc<dyn Machine>,
    /// A copy of what the file holds. This lock is never held during a write, which may hang.
    record: Mutex<Record>,
    /// The lock that lets only one thread update the record at a time.
    writing: Mutex<()>,
    /// A warning for the status, if the file was corrupt and has been moved aside.
    pub(crate) warning: Option<String>,
}

impl RecordStore {
    /// Loads the record. A corrupt one is moved aside and counts as empty, so the agent owns no PF
    /// and resets none.
    pub fn load(machine: Arc<dyn Machine>) -> io::Result<Self> {
        let (mut record, mut warning) = (Record::default(), None);
        if let Some(bytes) = optional(machine.read(FILE)).map_err(error_at(FILE))? {
            let version =
                serde_json::from_slice::<Value>(&bytes).ok().and_then(|it| it["version"].as_u64());
            if let Some(version) = version.filter(|version| *version > VERSION.into()) {
                return Err(io::Error::other(format!(
                    "{FILE} has version {version}, and this agent knows only {VERSION}"
                )));
            }
            match serde_json::from_slice::<Stored>(&bytes) {
                Ok(stored) => record = stored.record,
                Err(error) => {
                    let aside = format!("{FILE}.corrupt");
                    machine
                        .replace(&aside, &bytes)
                        .and_then(|()| machine.remove(FILE))
                        .map_err(error_at(&aside))?;
                    warning = Some(format!(
                        "its record was corrupt ({error}), and is now {aside}; a PF that no policy selects will not be reset"
                    ));
                }
            }
        }
        Ok(Self { machine, record: record.into(), writing: Mutex::default(), warning })
    }

    pub fn get(&self) -> Record {
        self.record.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Edits the record. Readers see the edit only once it is on the disk.
    pub(crate) fn update(&self, edit: impl FnOnce(&mut Record)) -> io::Result<()> {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let mut stored = Stored { version: VERSION, record: self.get() };
        edit(&mut stored.record);
        if stored.record != self.get() {
            self.machine
                .replace(FILE, &serde_json::to_vec_pretty(&stored)?)
                .map_err(error_at(FILE))?;
            *self.record.lock().unwrap_or_else(PoisonError::into_inner) = stored.record;
        }
        Ok(())
    }

    /// Returns the MTU that sriov-network-operator would have restored, if it has managed this PF.
    pub(crate) fn operator_mtu(&self, address: &str) -> Option<u32> {
        let read =
            |path: &str| serde_json::from_slice::<Value>(&self.machine.read(path).ok()?).ok();
        read(&format!("{OPERATOR_RECORDS}/{address}"))
            .filter(|it| it["externallyManaged"] != true && it["mtu"].is_u64())?;
        let first = read(OPERATOR_FIRST_STATE).unwrap_or_default();
        let mut pfs = first["status"]["interfaces"].as_array().into_iter().flatten();
        let mtu = pfs.find(|pf| pf["pciAddress"] == address).and_then(|pf| pf["mtu"].as_u64());
        Some(mtu.and_then(|mtu| mtu.try_into().ok()).unwrap_or(1500))
    }

    /// Removes sriov-network-operator's record of a PF. That record stays until the PF is reset, so
    /// that the operator can take over again.
    pub(crate) fn remove_operator_record(&self, address: &str) -> io::Result<()> {
        let path = format!("{OPERATOR_RECORDS}/{address}");
        optional(self.machine.remove(&path)).map(drop).map_err(error_at(&path))
    }
}
