//! A model of Linux with igb NICs, for the agent's real logic to run on. [`behaviours`] compares it with a real one.

pub mod behaviours;
mod calls;
mod files;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

pub use calls::Caller;

pub const VF_DRIVER: &str = "igbvf";
const IOMMU_ARGUMENTS: &str = "intel_iommu=on iommu=pt";
const TOTAL_VFS: u32 = 7;
const MAX_MTU: u32 = 9216;

#[derive(Clone)]
pub struct Kernel(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
pub struct State {
    pub nics: Vec<Nic>,
    /// Another value stands for other cards in the same slots.
    pub card_serial: u8,
    pub boots: u32,
    pub is_rebooting: bool,
    pub command_line: String,
    /// What the boot loader will pass next time.
    pub next_command_line: String,
    /// Whether VFs can be made only with `pci=realloc`.
    pub lacks_pci_space: bool,
    pub loaded_modules: BTreeSet<String>,
    pub installed_modules: BTreeSet<String>,
    /// Other than sysfs and /proc.
    pub files: BTreeMap<String, Vec<u8>>,
    /// Each call that changed anything but a file, in words.
    pub changes: Vec<String>,
    /// A call whose description contains one of these waits until that entry is removed.
    pub hangs: Vec<String>,
    /// A call whose description contains one of these fails.
    pub refuses: Vec<String>,
    /// How many calls are waiting because of `hangs`.
    pub hanging: usize,
    /// How many calls have changed anything, files included.
    pub writes: usize,
    /// The value of `writes` at which the caller is killed.
    pub last_write: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Nic {
    pub has_driver: bool,
    pub is_up: bool,
    pub mtu: u32,
    /// Whether it is the default route, if there is one through it.
    pub route: Option<bool>,
    pub is_switchdev: bool,
    pub vfs: Vec<Vf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vf {
    pub driver: Option<&'static str>,
    pub mtu: u32,
    pub is_in_pod: bool,
    /// As the PF has it.
    pub mac: [u8; 6],
    driver_override: Option<String>,
}

impl Default for Nic {
    fn default() -> Self {
        Self {
            has_driver: true,
            is_up: false,
            mtu: 1500,
            route: None,
            is_switchdev: false,
            vfs: Vec::new(),
        }
    }
}

impl Default for Vf {
    fn default() -> Self {
        Self {
            driver: Some(VF_DRIVER),
            mtu: 1500,
            is_in_pod: false,
            mac: [0; 6],
            driver_override: None,
        }
    }
}

/// The PCI address of `ethN`.
pub fn pf_address(nic: usize) -> String {
    format!("0000:{:02x}:00.0", nic + 1)
}

impl Kernel {
    /// With NICs named `eth0` and on, an IOMMU, and grubby.
    pub fn new(nics: usize) -> Self {
        let state = State {
            nics: vec![Nic::default(); nics],
            command_line: IOMMU_ARGUMENTS.into(),
            next_command_line: IOMMU_ARGUMENTS.into(),
            installed_modules: ["tun", "vfio_pci", "vhost_net"].map(Into::into).into(),
            files: ["/usr/sbin/grubby", "/usr/bin/systemctl"]
                .map(|it| (it.into(), Vec::new()))
                .into(),
            ..State::default()
        };
        Self(Arc::new((state.into(), Condvar::new())))
    }

    pub fn without_iommu(self) -> Self {
        self.with(|it| (it.command_line, it.next_command_line) = Default::default());
        self
    }

    pub fn with<T>(&self, look_or_change: impl FnOnce(&mut State) -> T) -> T {
        let result = look_or_change(&mut self.lock());
        self.0.1.notify_all();
        result
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap()
    }

    /// One process's view of it, until the next boot.
    pub fn caller(&self) -> Caller {
        Caller { kernel: self.clone(), boot: self.lock().boots, is_killed: AtomicBool::new(false) }
    }

    pub fn boot(&self) {
        self.with(|it| {
            (it.boots, it.is_rebooting, it.command_line) =
                (it.boots + 1, false, it.next_command_line.clone());
            it.nics.iter_mut().for_each(|nic| {
                *nic = Nic { route: nic.route, is_up: nic.route.is_some(), ..Nic::default() }
            });
            it.loaded_modules.clear();
            it.files.retain(|path, _| !path.starts_with("/run/"));
        });
    }

    /// Each VF's driver, or `-`.
    pub fn drivers(&self, nic: usize) -> Vec<&'static str> {
        self.with(|it| it.nics[nic].vfs.iter().map(|vf| vf.driver.unwrap_or("-")).collect())
    }

    pub fn file(&self, path: &str) -> Option<String> {
        self.with(|it| it.files.get(path).map(|bytes| String::from_utf8_lossy(bytes).into()))
    }
}

impl State {
    fn has_iommu(&self) -> bool {
        self.command_line.contains("intel_iommu=on")
    }
}
