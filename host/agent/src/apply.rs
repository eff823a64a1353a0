//! Carries out one PF's steps.

use std::io;
use std::io::ErrorKind::{NotFound, ResourceBusy, WouldBlock};
use std::time::{Duration, Instant};

use nodeward_nodestate::planner::{PfPlan, Step, is_bound_as};
use nodeward_nodestate::{DeviceType, Vf};

use crate::machine::{at, call};
use crate::survey::{INTERFACES, PCI_DEVICES, driver_of, read_vf};
use crate::{LinkChange, Machine, Records};

/// Some drivers make a VF's interface in the background, and are busy while it resets. udev renames it.
const INTERFACE_PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(100);

const ENODEV: i32 = 19;

/// `before` hears of each step, and may stop the rest. An error names the step.
pub fn apply(
    machine: &dyn Machine,
    records: &Records,
    boot_id: &str,
    plan: &PfPlan,
    before: &dyn Fn(&Step) -> io::Result<()>,
) -> io::Result<()> {
    let change = PfChange { machine, records, boot_id, plan };
    plan.steps.iter().try_for_each(|step| {
        before(step).and_then(|()| change.take(step)).map_err(at(&format!("cannot {step}")))
    })
}

struct PfChange<'a> {
    machine: &'a dyn Machine,
    records: &'a Records,
    boot_id: &'a str,
    plan: &'a PfPlan,
}

impl PfChange<'_> {
    fn take(&self, step: &Step) -> io::Result<()> {
        let Self { machine, records, plan: PfPlan { address, name, .. }, .. } = *self;
        let write_down =
            |step: &Step| records.update(|record| step.write_down(record, address, self.boot_id));
        match *step {
            Step::Own { ref card, is_external, mtu_before } => write_down(&Step::Own {
                card: card.clone(),
                is_external,
                mtu_before: records.operator_mtu(address).or(mtu_before),
            }),
            Step::Disown => records.remove_operator_record(address).and_then(|()| write_down(step)),
            Step::Withdraw | Step::Build | Step::Offer(_) => write_down(step),
            Step::LoadModule(module) => call(machine, &["modprobe".into(), module.into()]),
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
                self.on_interface(vf, |name| machine.change_link(name, LinkChange::Mtu(mtu)))
            }
        }
    }

    fn vf(&self, id: u32) -> io::Result<Vf> {
        read_vf(self.machine, &self.plan.address, id, &[])
    }

    fn on_interface<T>(&self, id: u32, work: impl Fn(&str) -> io::Result<T>) -> io::Result<T> {
        let absent =
            || io::Error::new(NotFound, "it has no interface on the host; a pod may have it");
        patiently(|| {
            self.vf(id)
                .and_then(|vf| if vf.name.is_empty() { Err(absent()) } else { work(&vf.name) })
        })
    }

    /// Without this, a VF gets another address each time that its driver starts.
    fn pin_mac(&self, id: u32) -> io::Result<()> {
        let (machine, pf) = (self.machine, &self.plan.name);
        if machine.link(pf)?.vf_macs.get(id as usize).is_some_and(|mac| *mac != [0; 6]) {
            return Ok(());
        }
        let address_of = |name: &str| {
            machine.text(&format!("{INTERFACES}/{name}/address")).map(|text| parse_mac(&text))
        };
        let driver = self.vf(id)?.driver;
        let own = is_bound_as(&driver, DeviceType::Netdevice)
            .then(|| self.on_interface(id, address_of).ok());
        let mac = match own.flatten().filter(|mac| *mac != [0; 6]) {
            Some(own) => own,
            None => {
                let ([.., d, e, f], [.., high, low]) = (address_of(pf)?, id.to_be_bytes());
                // A locally administered one, which is the same after each boot.
                [0x02, d, e, f, high, low]
            }
        };
        patiently(|| machine.change_link(pf, LinkChange::VfMac(id, mac)))
    }

    fn bind(&self, vf: &Vf, kind: DeviceType) -> io::Result<()> {
        let (machine, address) = (self.machine, &vf.pci_address);
        let prefer = |driver: &str| {
            machine.write(&format!("{PCI_DEVICES}/{address}/driver_override"), driver)
        };
        if is_bound_as(&vf.driver, kind) {
            // An agent that was killed just after binding it has left the override.
            return if kind == DeviceType::VfioPci { prefer("\n") } else { Ok(()) };
        }
        prefer(if kind == DeviceType::VfioPci { kind.name() } else { "\n" })?;
        self.unbind(vf)?;
        // This succeeds whether or not any driver takes the device.
        machine.write("/sys/bus/pci/drivers_probe", address)?;
        prefer("\n")?;
        match kind {
            _ if is_bound_as(&driver_of(machine, address)?, kind) => Ok(()),
            DeviceType::Netdevice => {
                Err(io::Error::other("no driver of the kernel's took it; see the kernel's log"))
            }
            DeviceType::VfioPci => {
                Err(io::Error::other("vfio-pci did not take it; see the kernel's log"))
            }
        }
    }

    fn unbind(&self, Vf { driver, pci_address, .. }: &Vf) -> io::Result<()> {
        if driver.is_empty() {
            return Ok(());
        }
        self.machine.write(&format!("/sys/bus/pci/drivers/{driver}/unbind"), pci_address)
    }
}

fn patiently<T>(work: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let began = Instant::now();
    let may_pass = |error: &io::Error| {
        matches!(error.kind(), NotFound | ResourceBusy | WouldBlock)
            || error.raw_os_error() == Some(ENODEV)
    };
    loop {
        match work() {
            Err(error) if may_pass(&error) && began.elapsed() < INTERFACE_PATIENCE => {
                std::thread::sleep(POLL)
            }
            done => return done,
        }
    }
}

/// All zeros if it is none.
fn parse_mac(text: &str) -> [u8; 6] {
    let bytes: Option<Vec<_>> =
        text.split(':').map(|byte| u8::from_str_radix(byte, 16).ok()).collect();
    bytes.and_then(|bytes| bytes.try_into().ok()).unwrap_or_default()
}
