//! The model's calls.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};

use nodeward_agent::{CommandError, Link, LinkChange, Machine, Route};
use rustix::io::Errno;

use super::files::Entry;
use super::{Kernel, MAX_MTU, State, TOTAL_VFS, VF_DRIVER, Vf};

pub struct Caller {
    pub(super) kernel: Kernel,
    pub(super) boot: u32,
    pub(super) is_killed: AtomicBool,
}

impl Caller {
    /// A call that is under way still ends, as in the kernel. No other begins.
    pub fn kill(&self) {
        self.is_killed.store(true, Ordering::SeqCst);
    }

    fn call<T>(
        &self,
        words: &str,
        work: impl FnOnce(&mut State) -> io::Result<T>,
    ) -> io::Result<T> {
        let is_among = |patterns: &[String]| patterns.iter().any(|pattern| words.contains(pattern));
        if self.is_killed.load(Ordering::SeqCst) {
            return Err(Errno::SRCH.into());
        }
        let mut state = self.kernel.lock();
        state.hanging += 1;
        let mut state = self
            .kernel
            .0
            .1
            .wait_while(state, |it| is_among(&it.hangs) && it.boots == self.boot)
            .unwrap();
        state.hanging -= 1;
        if state.boots != self.boot || is_among(&state.refuses) {
            return Err(Errno::IO.into());
        }
        work(&mut state)
    }

    fn change<T>(
        &self,
        words: String,
        work: impl FnOnce(&mut State) -> io::Result<T>,
    ) -> io::Result<T> {
        self.counted(&words, |state| work(state).inspect(|_| state.changes.push(words.clone())))
    }

    fn counted<T>(
        &self,
        words: &str,
        work: impl FnOnce(&mut State) -> io::Result<T>,
    ) -> io::Result<T> {
        self.call(words, |state| {
            state.writes += 1;
            if state.last_write == Some(state.writes) {
                self.kill();
            }
            work(state)
        })
    }

    fn entry(&self, path: &str) -> io::Result<Entry> {
        self.call(&format!("read {path}"), |state| state.entry(path))
    }
}

impl Machine for Caller {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        if let Entry::File(text) = self.entry(path)? {
            Ok(text.into())
        } else {
            Err(Errno::ISDIR.into())
        }
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        if let Entry::Folder(names) = self.entry(path)? {
            Ok(names)
        } else {
            Err(Errno::NOTDIR.into())
        }
    }

    fn target(&self, path: &str) -> io::Result<String> {
        if let Entry::Link(name) = self.entry(path)? { Ok(name) } else { Err(Errno::INVAL.into()) }
    }

    fn exists(&self, path: &str) -> io::Result<bool> {
        self.call(&format!("find {path}"), |state| Ok(state.entry(path).is_ok()))
    }

    fn write(&self, path: &str, text: &str) -> io::Result<()> {
        self.change(format!("write {path} {}", text.trim()), |state| {
            Ok(state.write(path, text.trim())?)
        })
    }

    fn replace(&self, path: &str, contents: &[u8]) -> io::Result<()> {
        self.counted(&format!("replace {path}"), |state| {
            Ok(_ = state.files.insert(path.into(), contents.into()))
        })
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.counted(&format!("remove {path}"), |state| {
            state.files.remove(path).map(drop).ok_or(Errno::NOENT.into())
        })
    }

    fn link(&self, name: &str) -> io::Result<Link> {
        self.call(&format!("link {name}"), |state| {
            let (nic, vf) = state.named(name).ok_or(Errno::NODEV)?;
            let vf_macs =
                state.nics[nic].vfs.iter().filter(|_| vf.is_none()).map(|it| it.mac).collect();
            Ok(Link {
                alt_names: Vec::new(),
                max_mtu: Some(MAX_MTU),
                permanent_mac: Some([2, 0, 0, 0, state.card_serial, nic as u8]),
                vf_macs,
            })
        })
    }

    fn change_link(&self, name: &str, change: LinkChange) -> io::Result<()> {
        self.change(format!("set {name} {change:?}"), |state| {
            let (nic, vf) = state.named(name).ok_or(Errno::NODEV)?;
            let nic = &mut state.nics[nic];
            match (change, vf) {
                (LinkChange::Up, _) => nic.is_up |= vf.is_none(),
                (LinkChange::Mtu(mtu @ 68..=MAX_MTU), None) => nic.mtu = mtu,
                (LinkChange::Mtu(mtu @ 68..=MAX_MTU), Some(vf)) => nic.vfs[vf].mtu = mtu,
                (LinkChange::VfMac(id, mac), None) => {
                    nic.vfs.get_mut(id as usize).ok_or(Errno::INVAL)?.mac = mac
                }
                _ => return Err(Errno::INVAL.into()),
            }
            Ok(())
        })
    }

    fn routes(&self) -> io::Result<Vec<Route>> {
        self.call("routes", |state| {
            let each = state.nics.iter().enumerate();
            Ok(each
                .filter_map(|(place, nic)| {
                    Some(Route {
                        interface_index: State::index((place, None)),
                        is_default: nic.route?,
                    })
                })
                .collect())
        })
    }

    fn run(&self, words: &[String]) -> io::Result<Result<(), CommandError>> {
        self.change(format!("run {}", words.join(" ")), |state| {
            match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                ["modprobe", name] if state.installed_modules.contains(name) => {
                    _ = state.loaded_modules.insert(name.into())
                }
                ["modprobe", name] => {
                    let last_line = Some(format!("module {name} not found"));
                    return Ok(Err(CommandError {
                        status: ExitStatus::from_raw(1 << 8),
                        last_line,
                    }));
                }
                ["grubby", "--update-kernel=ALL", arguments] => {
                    state.next_command_line += &arguments.replace("--args=", " ")
                }
                ["udevadm", "control", "--reload"] => {}
                ["systemctl", "reboot"] => state.is_rebooting = true,
                _ => return Err(Errno::NOENT.into()),
            }
            Ok(Ok(()))
        })
    }
}

impl State {
    fn write(&mut self, path: &str, text: &str) -> Result<(), Errno> {
        match path.strip_prefix("/sys/bus/pci/").ok_or(Errno::NOENT)?.split('/').collect::<Vec<_>>()
            [..]
        {
            ["devices", address, name] => match (name, self.at(address).ok_or(Errno::NOENT)?) {
                ("sriov_numvfs", (nic, None)) => {
                    self.set_vf_count(nic, text.parse().map_err(|_| Errno::INVAL)?)?
                }
                ("driver_override", (nic, Some(vf))) => {
                    self.nics[nic].vfs[vf].driver_override = (!text.is_empty()).then(|| text.into())
                }
                _ => return Err(Errno::NOENT),
            },
            ["drivers", driver, "unbind"] => match self
                .at(text)
                .filter(|it| self.driver(*it) == Some(driver))
                .ok_or(Errno::NODEV)?
            {
                (nic, None) => {
                    self.nics[nic] = super::Nic { has_driver: false, ..Default::default() }
                }
                (nic, Some(vf)) => {
                    let vf = &mut self.nics[nic].vfs[vf];
                    (vf.driver, vf.mtu, vf.is_in_pod) = (None, 1500, false);
                }
            },
            ["drivers_probe"] => match self.at(text).ok_or(Errno::NODEV)? {
                (nic, None) => self.nics[nic].has_driver = true,
                (nic, Some(vf)) => {
                    let has_vfio = self.has_iommu() && self.loaded_modules.contains("vfio_pci");
                    let vf = &mut self.nics[nic].vfs[vf];
                    vf.driver = vf.driver.or(match vf.driver_override.as_deref() {
                        None | Some(VF_DRIVER) => Some(VF_DRIVER),
                        Some(name) => (name == "vfio-pci" && has_vfio).then_some("vfio-pci"),
                    });
                }
            },
            _ => return Err(Errno::NOENT),
        }
        Ok(())
    }

    fn set_vf_count(&mut self, nic: usize, count: u32) -> Result<(), Errno> {
        let has_space = !self.lacks_pci_space || self.command_line.contains("pci=realloc");
        let nic = &mut self.nics[nic];
        match count as usize {
            _ if count > TOTAL_VFS => Err(Errno::RANGE),
            count if count == nic.vfs.len() => Ok(()),
            _ if !nic.has_driver => Err(Errno::NOENT),
            count if count > 0 && !nic.vfs.is_empty() => Err(Errno::BUSY),
            1.. if !has_space => Err(Errno::NOMEM),
            count => {
                nic.vfs = vec![Vf::default(); count];
                Ok(())
            }
        }
    }
}
