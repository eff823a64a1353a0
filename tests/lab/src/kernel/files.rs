//! The model's sysfs and /proc, as they are read.

use std::io::{self, ErrorKind};

use rustix::io::Errno;

use super::{State, TOTAL_VFS, VF_DRIVER, pf_address};

/// The one further interface of a NIC in switchdev mode. igb has no such mode.
const REPRESENTOR: &str = "enr0";

pub(super) enum Entry {
    File(String),
    Folder(Vec<String>),
    Link(String),
}

/// A NIC, and perhaps one of its VFs.
pub(super) type Function = (usize, Option<usize>);

fn address((nic, vf): Function) -> String {
    vf.map_or(pf_address(nic), |vf| format!("0000:{:02x}:10.{vf}", nic + 1))
}

impl State {
    fn functions(&self) -> impl Iterator<Item = Function> {
        let vfs = |nic: usize| (0..self.nics[nic].vfs.len()).map(Some);
        (0..self.nics.len())
            .flat_map(move |nic| [None].into_iter().chain(vfs(nic)).map(move |vf| (nic, vf)))
    }

    pub(super) fn at(&self, wanted: &str) -> Option<Function> {
        self.functions().find(|function| address(*function) == wanted)
    }

    pub(super) fn named(&self, wanted: &str) -> Option<Function> {
        self.functions()
            .find(|function| self.interface(*function).is_some_and(|name| name == wanted))
    }

    pub(super) fn driver(&self, (nic, vf): Function) -> Option<&'static str> {
        let nic = &self.nics[nic];
        vf.map_or(nic.has_driver.then_some("igb"), |vf| nic.vfs[vf].driver)
    }

    fn interface(&self, function @ (nic, vf): Function) -> Option<String> {
        match (self.driver(function)?, vf) {
            (_, None) => Some(format!("eth{nic}")),
            (VF_DRIVER, Some(vf)) if !self.nics[nic].vfs[vf].is_in_pod => {
                Some(format!("eth{nic}v{vf}"))
            }
            _ => None,
        }
    }

    pub(super) fn index((nic, vf): Function) -> u32 {
        (100 * (nic + 1) + vf.map_or(0, |vf| vf + 1)) as u32
    }

    pub(super) fn entry(&self, path: &str) -> io::Result<Entry> {
        let file = |text: &str| Some(Entry::File(text.into()));
        let found = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["proc", "sys", "kernel", "random", "boot_id"] => file(&format!("boot-{}", self.boots)),
            ["proc", "sys", "kernel", "osrelease"] => file("6.1.0"),
            ["proc", "cmdline"] => file(&self.command_line),
            ["proc", "cpuinfo"] => file("vendor_id : GenuineIntel"),
            ["lib", "modules", _, "modules.dep"] => file(
                &self
                    .installed_modules
                    .iter()
                    .map(|name| format!("kernel/{name}.ko:\n"))
                    .collect::<String>(),
            ),
            ["sys", "module", name] => {
                self.loaded_modules.contains(name).then(|| Entry::Folder(Vec::new()))
            }
            ["sys", "bus", "pci", "devices"] => {
                Some(Entry::Folder(self.functions().map(address).collect()))
            }
            ["sys", "bus", "pci", "devices", address, name] => {
                self.at(address).and_then(|it| self.of_device(it, name))
            }
            ["sys", "class", "net", REPRESENTOR, "phys_port_name"] => file("pf0vf0"),
            ["sys", "class", "net", interface] => {
                self.named(interface).map(|_| Entry::Folder(Vec::new()))
            }
            ["sys", "class", "net", interface, name] => {
                return self.of_interface(self.named(interface).ok_or(Errno::NOENT)?, name);
            }
            _ => self.files.get(path).and_then(|bytes| file(&String::from_utf8_lossy(bytes))),
        };
        found.ok_or(Errno::NOENT.into())
    }

    fn of_device(&self, function @ (nic, vf): Function, name: &str) -> Option<Entry> {
        let vfs = &self.nics[nic].vfs;
        Some(match (name, vf) {
            ("class", _) => Entry::File("0x020000".into()),
            ("subsystem_device", _) => Entry::File("0x0000".into()),
            ("vendor" | "subsystem_vendor", _) => Entry::File("0x8086".into()),
            ("device", _) => Entry::File(if vf.is_some() { "0x10ca" } else { "0x10c9" }.into()),
            ("driver", _) => Entry::Link(self.driver(function)?.into()),
            ("net", None) if self.nics[nic].is_switchdev => {
                Entry::Folder(vec![REPRESENTOR.into(), self.interface(function)?])
            }
            ("net", _) => Entry::Folder(vec![self.interface(function)?]),
            ("iommu_group", _) if self.has_iommu() => {
                Entry::Link(Self::index(function).to_string())
            }
            ("sriov_totalvfs", None) => Entry::File(TOTAL_VFS.to_string()),
            ("sriov_numvfs", None) => Entry::File(vfs.len().to_string()),
            ("physfn", Some(_)) => Entry::Link(pf_address(nic)),
            ("driver_override", Some(vf)) => {
                Entry::File(vfs[vf].driver_override.clone().unwrap_or("(null)".into()))
            }
            (_, None) => Entry::Link(address((
                nic,
                Some(name.strip_prefix("virtfn")?.parse().ok().filter(|vf| *vf < vfs.len())?),
            ))),
            _ => return None,
        })
    }

    fn of_interface(&self, function @ (place, vf): Function, name: &str) -> io::Result<Entry> {
        let nic = &self.nics[place];
        let is_up = nic.is_up && vf.is_none();
        Ok(Entry::File(match name {
            "ifindex" => Self::index(function).to_string(),
            "address" => format!("52:54:00:00:{place:02x}:{:02x}", vf.map_or(0, |vf| vf + 1)),
            "mtu" => vf.map_or(nic.mtu, |vf| nic.vfs[vf].mtu).to_string(),
            "type" => "1".into(),
            "flags" => if is_up { "0x1003" } else { "0x1002" }.into(),
            "speed" if is_up => "1000".into(),
            "speed" => return Err(Errno::INVAL.into()),
            _ => return Err(ErrorKind::NotFound.into()),
        }))
    }
}
