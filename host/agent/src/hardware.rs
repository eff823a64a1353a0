//! Reads the host and each of its PFs from sysfs and netlink.

use std::io;
use std::time::Duration;

use nodeward_nodestate::planner::MODULES;
use nodeward_nodestate::{HostFacts, Pf, Routes, Vf};

use crate::machine::{error_at, optional};
use crate::{Machine, Route, boot};

pub(crate) const PCI_DEVICES: &str = "/sys/bus/pci/devices";
pub(crate) const INTERFACES: &str = "/sys/class/net";

const NETWORK_CLASS: u32 = 0x02;
const ETHERNET: u32 = 1;
const IFF_UP: u32 = 1;

/// How often a PF is read again after an error or when a VF has lost its driver. A CNI plugin may
/// unbind a VF for a moment.
const REREADS: u32 = 5;
const REREAD_INTERVAL: Duration = Duration::from_millis(200);

/// How many layers of bonds, VLANs and bridges are followed above an interface.
const MAX_STACK_DEPTH: u32 = 8;

/// What the agent reads of the host as a whole. Each PF is read separately, by [`read_pf`].
#[derive(Clone, Debug, Default)]
pub struct HostInfo {
    pub boot_id: String,
    pub facts: HostFacts,
    /// The PCI address of each NIC that can have VFs.
    pub pfs: Vec<String>,
    pub routes: Vec<Route>,
    /// Why the reboot command cannot work, if that is known.
    pub cannot_reboot: Option<String>,
}

/// Reads the boot ID and lists the PFs. Routes, modules and kernel arguments are read only if the
/// host has a PF.
pub fn read_host(machine: &dyn Machine, has_kernel_args_command: bool) -> io::Result<HostInfo> {
    let mut host = HostInfo {
        boot_id: machine.text("/proc/sys/kernel/random/boot_id")?,
        ..HostInfo::default()
    };
    for address in
        optional(machine.list(PCI_DEVICES)).map_err(error_at(PCI_DEVICES))?.unwrap_or_default()
    {
        let device = format!("{PCI_DEVICES}/{address}");
        // A VF may be removed while it is being read.
        if machine.exists(&format!("{device}/sriov_totalvfs")).unwrap_or(false)
            && machine.number(&format!("{device}/class"))? >> 16 == NETWORK_CLASS
        {
            host.pfs.push(address);
        }
    }
    if host.pfs.is_empty() {
        return Ok(host);
    }
    host.routes = machine.routes().map_err(error_at("the routes"))?;
    host.facts = read_modules(machine)?;
    host.facts.missing_kernel_arguments = boot::missing_arguments(machine)?;
    host.facts.can_set_kernel_arguments =
        has_kernel_args_command || boot::BootLoaderTool::find(machine).is_some();
    Ok(host)
}

/// Finds which of the modules that a policy may need are not loaded, and which are not installed.
fn read_modules(machine: &dyn Machine) -> io::Result<HostFacts> {
    let folder = format!("/lib/modules/{}", machine.text("/proc/sys/kernel/osrelease")?);
    let list = |name| optional(machine.text(&format!("{folder}/{name}")));
    let (built_in, loadable) = (list("modules.builtin")?, list("modules.dep")?);
    let has = |list: &str, name: &str| {
        [name, &name.replace('_', "-")].iter().any(|it| list.contains(&format!("/{it}.ko")))
    };
    let mut facts = HostFacts::default();
    for name in MODULES {
        if machine.exists(&format!("/sys/module/{name}"))?
            || built_in.as_ref().is_some_and(|it| has(it, name))
        {
            continue;
        }
        // Without modules.dep, assume that modprobe can load the module.
        match loadable.as_ref().is_none_or(|it| has(it, name)) {
            true => facts.unloaded_modules.push(name.into()),
            false => facts.missing_modules.push(name.into()),
        }
    }
    Ok(facts)
}

/// Reads a PF and its VFs. Returns `None` if the PF has no network interface, as when it has no
/// driver. `earlier` is the result of the previous read, and shows which VFs had a driver then.
pub fn read_pf(
    machine: &dyn Machine,
    address: &str,
    routes: &[Route],
    earlier: Option<&Pf>,
) -> io::Result<Option<Pf>> {
    let had_driver = |vf: &Vf| {
        earlier
            .is_none_or(|pf| pf.vfs.get(vf.vf_id as usize).is_some_and(|it| !it.driver.is_empty()))
    };
    for _ in 0..REREADS {
        match read_pf_once(machine, address, routes) {
            Ok(Some(pf)) if pf.vfs.iter().any(|vf| vf.driver.is_empty() && had_driver(vf)) => {}
            Ok(pf) => return Ok(pf),
            Err(_) => {}
        }
        std::thread::sleep(REREAD_INTERVAL);
    }
    read_pf_once(machine, address, routes)
}

fn read_pf_once(machine: &dyn Machine, address: &str, routes: &[Route]) -> io::Result<Option<Pf>> {
    let Some(name) = interface_of(machine, address)? else { return Ok(None) };
    let (device, net) = (
        |file| format!("{PCI_DEVICES}/{address}/{file}"),
        |file| format!("{INTERFACES}/{name}/{file}"),
    );
    let (link, num_vfs) =
        (machine.link(&name).map_err(error_at(&name))?, machine.number(&device("sriov_numvfs"))?);
    let vfs = (0..num_vfs).map(|id| {
        let mac = link.vf_macs.get(id as usize).filter(|mac| **mac != [0; 6]);
        Ok(Vf {
            mac: mac.map(format_mac).unwrap_or_default(),
            ..read_vf(machine, address, id, routes)?
        })
    });
    let vfs = vfs.collect::<io::Result<Vec<_>>>()?;
    // The speed cannot be read while the link is down.
    let speed = machine.number(&net("speed")).map(|speed| format!("{speed} Mb/s"));
    Ok(Some(Pf {
        pci_address: address.into(),
        mac: machine.text(&net("address"))?,
        driver: driver_of(machine, address)?,
        vendor: read_pci_id(machine, address, "vendor")?,
        device_id: read_pci_id(machine, address, "device")?,
        mtu: machine.number(&net("mtu"))?,
        total_vfs: machine.number(&device("sriov_totalvfs"))?,
        link_speed: speed.unwrap_or_default(),
        link_type: if machine.number(&net("type"))? == ETHERNET { Pf::ETHERNET } else { "IB" }
            .into(),
        link_admin_state: if machine.number(&net("flags"))? & IFF_UP != 0 {
            Pf::UP
        } else {
            "down"
        }
        .into(),
        switchdev: interfaces_of(machine, address)?.iter().any(|it| is_representor(machine, it)),
        iommu: machine.exists(&device("iommu_group"))?,
        rdma: machine.exists(&device("infiniband"))?,
        routes: vfs
            .iter()
            .map(|vf| vf.routes)
            .fold(routes_through(machine, &name, routes, MAX_STACK_DEPTH)?, Routes::max),
        alt_names: link.alt_names,
        max_mtu: link.max_mtu,
        permanent_mac: link.permanent_mac.as_ref().map(format_mac).unwrap_or_default(),
        name: name.clone(),
        num_vfs,
        vfs,
        ..Pf::default()
    }))
}

pub(crate) fn read_vf(
    machine: &dyn Machine,
    pf: &str,
    id: u32,
    routes: &[Route],
) -> io::Result<Vf> {
    let link = format!("{PCI_DEVICES}/{pf}/virtfn{id}");
    let address = machine.target(&link).map_err(error_at(&link))?;
    let mut vf = Vf {
        vf_id: id,
        driver: driver_of(machine, &address)?,
        device_id: read_pci_id(machine, &address, "device")?,
        ..Vf::default()
    };
    if let Some(name) = interface_of(machine, &address)? {
        vf.mtu = Some(machine.number(&format!("{INTERFACES}/{name}/mtu"))?);
        (vf.routes, vf.name) = (routes_through(machine, &name, routes, MAX_STACK_DEPTH)?, name);
    }
    Ok(Vf { pci_address: address, ..vf })
}

/// Returns the name of a PCI device's driver, or an empty string if it has none.
pub(crate) fn driver_of(machine: &dyn Machine, address: &str) -> io::Result<String> {
    Ok(optional(machine.target(&format!("{PCI_DEVICES}/{address}/driver")))?.unwrap_or_default())
}

/// Reads one of a PCI device's IDs, such as `vendor`, without the leading `0x`.
pub(crate) fn read_pci_id(machine: &dyn Machine, address: &str, file: &str) -> io::Result<String> {
    Ok(machine.text(&format!("{PCI_DEVICES}/{address}/{file}"))?.trim_start_matches("0x").into())
}

fn interfaces_of(machine: &dyn Machine, address: &str) -> io::Result<Vec<String>> {
    Ok(optional(machine.list(&format!("{PCI_DEVICES}/{address}/net")))?.unwrap_or_default())
}

fn interface_of(machine: &dyn Machine, address: &str) -> io::Result<Option<String>> {
    Ok(interfaces_of(machine, address)?.into_iter().find(|it| !is_representor(machine, it)))
}

/// In switchdev mode, a PF has one more interface for each VF, with a port name such as `pf0vf3`.
fn is_representor(machine: &dyn Machine, interface: &str) -> bool {
    let port = machine.text(&format!("{INTERFACES}/{interface}/phys_port_name"));
    port.is_ok_and(|name| name.contains("pf") && name.contains("vf"))
}

/// Returns the most important kind of route that uses an interface or any device stacked on it.
fn routes_through(
    machine: &dyn Machine,
    name: &str,
    routes: &[Route],
    depth: u32,
) -> io::Result<Routes> {
    // sysfs does not show which Open vSwitch bridge a port is in, so it may be the one with the route.
    if name == "ovs-system" || depth == 0 {
        return Ok(Routes::Default);
    }
    let index = machine.number(&format!("{INTERFACES}/{name}/ifindex"))?;
    let own = routes.iter().filter(|route| route.interface_index == index);
    let mut most = own
        .map(|it| if it.is_default { Routes::Default } else { Routes::Some })
        .max()
        .unwrap_or_default();
    for upper in machine
        .list(&format!("{INTERFACES}/{name}"))?
        .iter()
        .filter_map(|it| it.strip_prefix("upper_"))
    {
        most = most.max(routes_through(machine, upper, routes, depth - 1)?);
    }
    Ok(most)
}

fn format_mac(mac: &[u8; 6]) -> String {
    mac.map(|byte| format!("{byte:02x}")).join(":")
}
