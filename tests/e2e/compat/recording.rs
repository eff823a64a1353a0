//! What a cluster and its hosts store: how it is taken, kept in files, and loaded into another cluster.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::*;

const GROUP: &str = "/apis/nodeward.io/v1alpha1";

/// Each collection has a file named after its last segment. An object comes after those whose UIDs it has.
fn collections() -> Vec<String> {
    let daemon_sets = "/apis/apps/v1/namespaces/default/daemonsets";
    let pods = "/api/v1/namespaces/default/pods";
    let inputs = [
        NODES,
        pods,
        RUNS,
        RUN_PODS,
        PAUSES,
        BUDGETS,
        daemon_sets,
        OWN_FEATURES,
        RULES,
        CONFIG_MAPS,
        SRIOV_POLICIES,
    ];
    let own = ["addressledgers", "drainledgers", "rolloutledgers", "brakeledgers", "hoststatuses"];
    let all = inputs
        .into_iter()
        .chain([POOLS, REQUESTS, REVISIONS, STATES, HISTORIES, RUN_LEDGERS])
        .map(String::from);
    all.chain(own.map(|resource| format!("{GROUP}/{resource}"))).collect()
}

fn file_name(collection: &str) -> String {
    let prefix = if collection == RUN_PODS { "run-" } else { "" };
    format!("{prefix}{}.yaml", collection.rsplit('/').next().unwrap())
}

pub struct Recording {
    /// By collection.
    objects: BTreeMap<String, Vec<Value>>,
    machines: Machines,
}

/// What is outside the API server.
#[derive(Deserialize, Serialize)]
struct Machines {
    /// When the recording was taken.
    clock: String,
    hosts: BTreeMap<String, Machine>,
}

/// A host with one NIC.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Machine {
    is_up: bool,
    mtu: u32,
    /// Each VF's MTU and MAC address.
    vfs: Vec<(u32, String)>,
    /// The agent's record, and what it has told the device plugin.
    files: BTreeMap<String, Value>,
}

impl Recording {
    pub async fn take(lab: &Lab, hosts: &[Host]) -> Self {
        let mut objects = BTreeMap::new();
        for collection in collections() {
            let mut found = Vec::new();
            // The items of a list have no kind.
            for item in lab.api.list(&collection).await {
                let mut object = lab.api.get(&path_of(&collection, &item)).await;
                if collection != NODES {
                    object["metadata"].as_object_mut().unwrap().remove("managedFields");
                }
                found.push(object);
            }
            objects.insert(collection, found);
        }
        let hosts = hosts.iter().map(|host| (host.config.node.clone(), Machine::of(&host.kernel)));
        let machines =
            Machines { clock: format!("{:.0}", Timestamp::now()), hosts: hosts.collect() };
        Self { objects, machines }
    }

    pub fn write(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        // A controller's identity has the name of the machine that it ran on.
        let identity = text(&self.objects[LEDGERS][0]["spec"]["holder"]);
        for (collection, objects) in self.objects.iter().filter(|(_, all)| !all.is_empty()) {
            let yaml = serde_saphyr::to_string_multiple(objects).unwrap();
            let yaml = yaml.replace(&identity, "controller_0123456789abcdef");
            fs::write(folder.join(file_name(collection)), yaml).unwrap();
        }
        let yaml = serde_saphyr::to_string(&self.machines).unwrap();
        fs::write(folder.join("machines.yaml"), yaml).unwrap();
    }

    pub fn read(folder: &Path) -> Self {
        let objects = collections().into_iter().filter_map(|collection| {
            let yaml = fs::read_to_string(folder.join(file_name(&collection))).ok()?;
            Some((collection, serde_saphyr::from_multiple(&yaml).unwrap()))
        });
        let machines = fs::read_to_string(folder.join("machines.yaml")).unwrap();
        Self { objects: objects.collect(), machines: serde_saphyr::from_str(&machines).unwrap() }
    }

    /// Loads it as if its first slot had been granted just now, since a slot that is older than this
    /// cluster's CRDs would look like the remains of a prune. The hosts' agents have not started.
    pub async fn load(&self, lab: &Lab) -> Vec<Host> {
        let taken: Timestamp = self.machines.clock.parse().unwrap();
        let slots = &self.objects[&format!("{GROUP}/drainledgers")][0]["spec"]["slots"];
        let granted: Timestamp = text(&slots[0]["granted"]).parse().unwrap();
        let age = SignedDuration::from_secs(Timestamp::now().as_second() + 1 - granted.as_second());
        let mut mapping = Mapping { taken, age, names: BTreeMap::new() };
        let mut created = Vec::new();
        for collection in collections() {
            for recorded in self.objects.get(&collection).into_iter().flatten() {
                let mut object = mapping.applied_to(recorded);
                for field in ["uid", "resourceVersion", "managedFields"] {
                    object["metadata"].as_object_mut().unwrap().remove(field);
                }
                let new = lab.api.create(object).await;
                mapping
                    .names
                    .insert(text(&recorded["metadata"]["uid"]), text(&new["metadata"]["uid"]));
                created.push((path_of(&collection, recorded), recorded));
            }
            if collection == NODES {
                self.map_digests(&mut mapping);
            }
        }
        for (path, recorded) in created {
            let object = mapping.applied_to(recorded);
            if object["status"].is_object() {
                lab.api.patch(&format!("{path}/status"), json!({"status": object["status"]})).await;
            }
            // Admission has tainted the Node, and its creation has made every field ours.
            if object["kind"] == "Node" {
                lab.api.patch(&path, json!({"spec": {"taints": object["spec"]["taints"]}})).await;
                let owners = json!({"managedFields": object["metadata"]["managedFields"]});
                lab.api.patch(&path, json!({"metadata": owners})).await;
            }
        }

        let mut hosts = Vec::new();
        for (node, machine) in &self.machines.hosts {
            hosts.push(Host::new(lab, node, machine.kernel()).await);
        }
        hosts
    }

    /// A hold's digest covers its nodes' UIDs, so it changes with them.
    fn map_digests(&self, mapping: &mut Mapping) {
        let workers = self.objects[NODES].iter().map(|node| &node["metadata"]);
        let workers = workers.filter(|meta| WORKERS.iter().any(|name| meta["name"] == *name));
        let old: Vec<_> = workers.map(|meta| text(&meta["uid"])).collect();
        let new: Vec<_> = old.iter().map(|uid| mapping.names[uid].clone()).collect();
        let statuses = json!(self.objects[&format!("{GROUP}/hoststatuses")]).to_string();
        for label in [HELD, APPROVED] {
            let [old, new] = [&old, &new].map(|uids| digest_of_removal(label, uids));
            assert!(statuses.contains(&old), "the digest of the hold on {label} is not {old}");
            mapping.names.insert(old, new);
        }
    }
}

fn digest_of_removal(label: &str, nodes: &[String]) -> String {
    let mut digest = Sha256::new();
    for uid in nodes {
        digest.update(json!([uid, format!("label {label}"), "true", null]).to_string());
    }
    format!("{:x}", digest.finalize())[..16].into()
}

/// From the recorded cluster's UIDs, digests and times to those of the cluster that it is loaded into.
struct Mapping {
    taken: Timestamp,
    age: SignedDuration,
    names: BTreeMap<String, String>,
}

impl Mapping {
    fn applied_to(&self, value: &Value) -> Value {
        const DAY: u64 = 24 * 60 * 60;
        match value {
            Value::String(text) => match text.parse::<Timestamp>() {
                Ok(time) => (time + self.age).to_string().into(),
                Err(_) => self.renamed(text).into(),
            },
            // The rollout ledger has its times in seconds.
            Value::Number(number) => match number.as_i64() {
                Some(time) if time.abs_diff(self.taken.as_second()) < DAY => {
                    (time + self.age.as_secs()).into()
                }
                _ => value.clone(),
            },
            Value::Array(items) => items.iter().map(|item| self.applied_to(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, it)| (self.renamed(key), self.applied_to(it))).collect()
            }
            Value::Null | Value::Bool(_) => value.clone(),
        }
    }

    fn renamed(&self, text: &str) -> String {
        self.names.iter().fold(text.into(), |text, (old, new)| text.replace(old, new))
    }
}

impl Machine {
    fn of(kernel: &Kernel) -> Self {
        let nic = kernel.with(|it| it.nics[0].clone());
        let mac = |bytes: [u8; 6]| bytes.map(|byte| format!("{byte:02x}")).join(":");
        let files = [Host::RECORD, Host::PLUGIN_CONFIG].into_iter().filter_map(|path| {
            Some((path.to_owned(), serde_json::from_str(&kernel.file(path)?).unwrap()))
        });
        Self {
            is_up: nic.is_up,
            mtu: nic.mtu,
            vfs: nic.vfs.iter().map(|vf| (vf.mtu, mac(vf.mac))).collect(),
            files: files.collect(),
        }
    }

    fn kernel(&self) -> Kernel {
        let kernel = Kernel::new(1);
        kernel.with(|it| {
            let nic = &mut it.nics[0];
            (nic.is_up, nic.mtu) = (self.is_up, self.mtu);
            nic.vfs.resize_with(self.vfs.len(), Default::default);
            for (vf, (mtu, mac)) in nic.vfs.iter_mut().zip(&self.vfs) {
                let bytes = mac.split(':').map(|byte| u8::from_str_radix(byte, 16).unwrap());
                (vf.mtu, vf.mac) = (*mtu, bytes.collect::<Vec<_>>().try_into().unwrap());
            }
            for (path, json) in &self.files {
                it.files.insert(path.clone(), serde_json::to_vec_pretty(json).unwrap());
            }
        });
        kernel
    }
}

fn path_of(collection: &str, object: &Value) -> String {
    format!("{collection}/{}", text(&object["metadata"]["name"]))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}
