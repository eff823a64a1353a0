//! The agent's record on the host, and what upstream's operator has left there.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use nodeward_nodestate::planner::Record;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Machine;
use crate::machine::{at, optional};

const FILE: &str = "/var/lib/nodeward/agent.json";
const VERSION: u32 = 1;

const OPERATOR_RECORDS: &str = "/etc/sriov-operator/pci";
const OPERATOR_FIRST_STATE: &str = "/tmp/sno-initial-node-state.json";

#[derive(Deserialize, Serialize)]
struct Stored {
    version: u32,
    #[serde(flatten)]
    record: Record,
}

pub struct Records {
    machine: Arc<dyn Machine>,
    /// As it is on the disk. It is never held during a write, which may hang.
    record: Mutex<Record>,
    writing: Mutex<()>,
    /// Why what was there has been put aside.
    pub(crate) warning: Option<String>,
}

impl Records {
    /// A record that is corrupt is none: no PF is ours then, so none is reset.
    pub fn load(machine: Arc<dyn Machine>) -> io::Result<Self> {
        let (mut record, mut warning) = (Record::default(), None);
        if let Some(bytes) = optional(machine.read(FILE)).map_err(at(FILE))? {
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
                        .map_err(at(&aside))?;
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

    /// The edit counts only once it is on the disk.
    pub(crate) fn update(&self, edit: impl FnOnce(&mut Record)) -> io::Result<()> {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let mut stored = Stored { version: VERSION, record: self.get() };
        edit(&mut stored.record);
        if stored.record != self.get() {
            self.machine.replace(FILE, &serde_json::to_vec_pretty(&stored)?).map_err(at(FILE))?;
            *self.record.lock().unwrap_or_else(PoisonError::into_inner) = stored.record;
        }
        Ok(())
    }

    /// The MTU that the operator would have gone back to, if it has managed this PF.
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

    /// It stays for as long as the PF is set up, so that the operator can take over again.
    pub(crate) fn remove_operator_record(&self, address: &str) -> io::Result<()> {
        let path = format!("{OPERATOR_RECORDS}/{address}");
        optional(self.machine.remove(&path)).map(drop).map_err(at(&path))
    }
}
