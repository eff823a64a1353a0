//! Carries out one PF's steps.

use std::io;
use std::io::ErrorKind::{NotFound, ResourceBusy, WouldBlock};
use std::time::{Duration, Instant};

use nodeward_nodestate::planner::{PfPlan, Step, is_bound_as};
use nodeward_nodestate::{DeviceType, Vf};

use crate::hardware::{INTERFACES, PCI_DEVICES, driver_of, read_vf};
use crate::machine::{error_at, run_checked};
use crate::{LinkChange, Machine, RecordStore, udev};

/// How long a VF's driver or interface may be absent or busy. Some drivers create it in the background or are
/// busy while it resets, and udev renames it.
const INTERFACE_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

const ENODEV: i32 = 19;

/// Carries out a plan's steps in order, and stops at the first error, which names the step.
/// `before` is called before each step, and may fail too.
pub fn apply(
    machine: &dyn Machine,
    records: &RecordStore,
    boot_id: &str,
    plan: &PfPlan,
    before: &dyn Fn(&Step) -> io::Result<()>,
) -> io::Result<()> {
    udev::update_rules(machine, plan)?;
    let change = PfChange { machine, records, boot_id, plan };
    plan.steps.iter().try_for_each(|step| {
        before(step)
            .and_then(|()| change.apply_step(step))
            .map_err(error_at(&format!("cannot {step}")))
    })
}

/// What the steps of one PF's plan need in order to run.
struct PfChange<'a> {
    machine: &'a dyn Machine,
    records: &'a RecordStore,
    boot_id: &'a str,
    plan: &'a PfPlan,
}

impl PfChange<'_> {
    fn apply_step(&self, step: &Step) -> io::Result<()> {
        let Self { machine, records, plan: PfPlan { address, name, .. }, .. } = *self;
        let apply_to_record = |step: &Step| {
            records.update(|record| step.apply_to_record(record, address, self.boot_id))
        };
        match *step {
            Step::Own { ref card, is_external, mtu_before } => apply_to_record(&Step::Own {
                card: card.clone(),
                is_external,
                mtu_before: records.operator_mtu(address).or(mtu_before),
            }),
            Step::Disown => {
                records.remove_operator_record(address).and_then(|()| apply_to_record(step))
            }
            Step::Withdraw | Step::MarkVfsNew | Step::Offer(_) => apply_to_record(step),
            Step::LoadModule(module) => run_checked(machine, &["modprobe".into(), module.into()]),
            Step::LinkUp => machine.change_link(name, LinkChange::Up),
            Step::SetMtu(mtu) => machine.change_link(name, LinkChange::Mtu(mtu)),
            Step::SetVfCount(count) => {
                machine.write(&format!("{PCI_DEVICES}/{address}/sriov_numvfs"), &count.to_string())
            }
            Step::PinMac { vf } => self.pin_mac(vf),
            Step::Bind { vf, driver } => self.bind(&self.vf(vf)?, driver),
            Step::Rebind { vf } => {
                let vf = self.vf(vf)?;
                self.unbind(&vf).and_then(|()| {
                    self.bind(&Vf { driver: String::new(), ..vf }, DeviceType::Netdevice)
                })
            }
            Step::SetVfMtu { vf, mtu } => {
                self.with_vf_interface(vf, |name| machine.change_link(name, LinkChange::Mtu(mtu)))
            }
        }
    }

    fn vf(&self, id: u32) -> io::Result<Vf> {
        read_vf(self.machine, &self.plan.address, id, &[])
    }

    /// Calls `work` with the name of a VF's interface, and waits for the interface if it is absent.
    fn with_vf_interface<T>(&self, id: u32, work: impl Fn(&str) -> io::Result<T>) -> io::Result<T> {
        let absent =
            || io::Error::new(NotFound, "it has no interface on the host; a pod may have it");
        retry_transient(|| {
            self.vf(id)
                .and_then(|vf| if vf.name.is_empty() { Err(absent()) } else { work(&vf.name) })
        })
    }

    /// Stores a VF's MAC address in its PF. Otherwise the VF gets a new address each time its
    /// driver starts.
    fn pin_mac(&self, id: u32) -> io::Result<()> {
        let (machine, pf) = (self.machine, &self.plan.name);
        if machine.link(pf)?.vf_macs.get(id as usize).is_some_and(|mac| *mac != [0; 6]) {
            return Ok(());
        }
        let address_of = |name: &str| {
            machine.text(&format!("{INTERFACES}/{name}/address")).map(|text| parse_mac(&text))
        };
        let driver = self.vf(id)?.driver;
        let current = if is_bound_as(&driver, DeviceType::Netdevice) {
            self.with_vf_interface(id, address_of).ok()
        } else {
            None
        };
        let mac = match current {
            Some(mac) if mac != [0; 6] => mac,
            _ => {
                let ([.., d, e, f], [.., high, low]) = (address_of(pf)?, id.to_be_bytes());
                // This address is locally administered, and is the same after each boot.
                [0x02, d, e, f, high, low]
            }
        };
        retry_transient(|| machine.change_link(pf, LinkChange::VfMac(id, mac)))
    }

    /// Binds a VF to a driver of the given kind, and leaves no `driver_override` behind.
    fn bind(&self, vf: &Vf, kind: DeviceType) -> io::Result<()> {
        let (machine, address) = (self.machine, &vf.pci_address);
        let set_driver_override = |driver: &str| {
            machine.write(&format!("{PCI_DEVICES}/{address}/driver_override"), driver)
        };
        if is_bound_as(&vf.driver, kind) {
            // An agent that was killed just after binding the VF has left the override.
            return if kind == DeviceType::VfioPci { set_driver_override("\n") } else { Ok(()) };
        }
        set_driver_override(if kind == DeviceType::VfioPci { kind.name() } else { "\n" })?;
        self.unbind(vf)?;
        // This succeeds whether or not any driver takes the device.
        machine.write("/sys/bus/pci/drivers_probe", address)?;
        set_driver_override("\n")?;
        let is_bound = || Ok::<_, io::Error>(is_bound_as(&driver_of(machine, address)?, kind));
        match kind {
            _ if is_bound()? => Ok(()),
            DeviceType::Netdevice => {
                let loaded = self.load_driver(address).err().map(|error| format!(" ({error})"));
                let message = format!(
                    "no driver of the kernel's took it{}; see the kernel's log",
                    loaded.unwrap_or_default()
                );
                retry_transient(|| {
                    if is_bound()? { Ok(()) } else { Err(io::Error::new(NotFound, &*message)) }
                })
            }
            DeviceType::VfioPci => {
                Err(io::Error::other("vfio-pci did not take it; see the kernel's log"))
            }
        }
    }

    /// Loads the module for a device. udev does the same once the first VF exists, but may take a while.
    fn load_driver(&self, address: &str) -> io::Result<()> {
        let alias = self.machine.text(&format!("{PCI_DEVICES}/{address}/modalias"))?;
        run_checked(self.machine, &["modprobe".into(), alias])
    }

    fn unbind(&self, Vf { driver, pci_address, .. }: &Vf) -> io::Result<()> {
        if driver.is_empty() {
            return Ok(());
        }
        self.machine.write(&format!("/sys/bus/pci/drivers/{driver}/unbind"), pci_address)
    }
}

/// Repeats `work` while the device is absent or busy, for up to [`INTERFACE_TIMEOUT`].
fn retry_transient<T>(work: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let began = Instant::now();
    let is_transient = |error: &io::Error| {
        matches!(error.kind(), NotFound | ResourceBusy | WouldBlock)
            || error.raw_os_error() == Some(ENODEV)
    };
    loop {
        match work() {
            Err(error) if is_transient(&error) && began.elapsed() < INTERFACE_TIMEOUT => {
                std::thread::sleep(POLL_INTERVAL)
            }
            done => return done,
        }
    }
}

/// Parses a MAC address, and returns all zeros if the text is not one.
fn parse_mac(text: &str) -> [u8; 6] {
    let bytes: Option<Vec<_>> =
        text.split(':').map(|byte| u8::from_str_radix(byte, 16).ok()).collect();
    bytes.and_then(|bytes| bytes.try_into().ok()).unwrap_or_default()
}
