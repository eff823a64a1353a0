//! Reads the host, and each of its PFs.

use std::io;
use std::time::Duration;

use nodeward_nodestate::planner::MODULES;
use nodeward_nodestate::{HostFacts, Pf, Routes, Vf};

use crate::machine::{at, optional};
use crate::{Machine, Route, boot};

pub(crate) const PCI_DEVICES: &str = "/sys/bus/pci/devices";
pub(crate) const INTERFACES: &str = "/sys/class/net";

const NETWORK_CLASS: u32 = 0x02;
const ETHERNET: u32 = 1;
const IFF_UP: u32 = 1;

/// A CNI plugin unbinds a VF for a moment, so a driver that is gone is looked for again.
const SECOND_LOOKS: u32 = 5;
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// Bonds, VLANs and bridges are stacked no deeper.
const MAX_STACK: u32 = 8;

/// The host, less its PFs' own state.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub boot_id: String,
    pub facts: HostFacts,
    /// The address of each NIC that can have VFs.
    pub pfs: Vec<String>,
    pub routes: Vec<Route>,
}

pub fn look_at_host(machine: &dyn Machine, has_kernel_args_command: bool) -> io::Result<Survey> {
    let mut survey =
        Survey { boot_id: machine.text("/proc/sys/kernel/random/boot_id")?, ..Survey::default() };
    for address in optional(machine.list(PCI_DEVICES)).map_err(at(PCI_DEVICES))?.unwrap_or_default()
    {
        let device = format!("{PCI_DEVICES}/{address}");
        // A VF may go while it is being looked at.
        if machine.exists(&format!("{device}/sriov_totalvfs")).unwrap_or(false)
            && machine.number(&format!("{device}/class"))? >> 16 == NETWORK_CLASS
        {
            survey.pfs.push(address);
        }
    }
    if survey.pfs.is_empty() {
        return Ok(survey);
    }
    survey.routes = machine.routes().map_err(at("the routes"))?;
    survey.facts = modules(machine)?;
    survey.facts.missing_kernel_arguments = boot::missing_arguments(machine)?;
    survey.facts.can_set_kernel_arguments =
        has_kernel_args_command || boot::Tool::find(machine).is_some();
    Ok(survey)
}

fn modules(machine: &dyn Machine) -> io::Result<HostFacts> {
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
        // With no list, modprobe may still know better.
        match loadable.as_ref().is_none_or(|it| has(it, name)) {
            true => facts.unloaded_modules.push(name.into()),
            false => facts.missing_modules.push(name.into()),
        }
    }
    Ok(facts)
}

/// None if it has no interface, as when it has no driver. `earlier` is how it was at the last look.
pub fn look_at_pf(
    machine: &dyn Machine,
    address: &str,
    routes: &[Route],
    earlier: Option<&Pf>,
) -> io::Result<Option<Pf>> {
    let had_driver = |vf: &Vf| {
        earlier
            .is_none_or(|pf| pf.vfs.get(vf.vf_id as usize).is_some_and(|it| !it.driver.is_empty()))
    };
    for _ in 0..SECOND_LOOKS {
        match read_pf(machine, address, routes) {
            Ok(Some(pf)) if pf.vfs.iter().any(|vf| vf.driver.is_empty() && had_driver(vf)) => {}
            Ok(pf) => return Ok(pf),
            Err(_) => {}
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    read_pf(machine, address, routes)
}

fn read_pf(machine: &dyn Machine, address: &str, routes: &[Route]) -> io::Result<Option<Pf>> {
    let Some(name) = interface_of(machine, address)? else { return Ok(None) };
    let (device, net) = (
        |file| format!("{PCI_DEVICES}/{address}/{file}"),
        |file| format!("{INTERFACES}/{name}/{file}"),
    );
    let (link, num_vfs) =
        (machine.link(&name).map_err(at(&name))?, machine.number(&device("sriov_numvfs"))?);
    let vfs = (0..num_vfs).map(|id| {
        let mac = link.vf_macs.get(id as usize).filter(|mac| **mac != [0; 6]);
        Ok(Vf {
            mac: mac.map(spell_mac).unwrap_or_default(),
            ..read_vf(machine, address, id, routes)?
        })
    });
    let vfs = vfs.collect::<io::Result<Vec<_>>>()?;
    // It cannot be read while the link is down.
    let speed = machine.number(&net("speed")).map(|speed| format!("{speed} Mb/s"));
    Ok(Some(Pf {
        pci_address: address.into(),
        mac: machine.text(&net("address"))?,
        driver: driver_of(machine, address)?,
        vendor: identity(machine, address, "vendor")?,
        device_id: identity(machine, address, "device")?,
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
        iommu: machine.exists(&device("iommu_group"))?,
        rdma: machine.exists(&device("infiniband"))?,
        routes: vfs
            .iter()
            .map(|vf| vf.routes)
            .fold(routes_through(machine, &name, routes, MAX_STACK)?, Routes::max),
        alt_names: link.alt_names,
        max_mtu: link.max_mtu,
        permanent_mac: link.permanent_mac.as_ref().map(spell_mac).unwrap_or_default(),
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
    let address = machine.target(&link).map_err(at(&link))?;
    let mut vf = Vf {
        vf_id: id,
        driver: driver_of(machine, &address)?,
        device_id: identity(machine, &address, "device")?,
        ..Vf::default()
    };
    if let Some(name) = interface_of(machine, &address)? {
        vf.mtu = Some(machine.number(&format!("{INTERFACES}/{name}/mtu"))?);
        (vf.routes, vf.name) = (routes_through(machine, &name, routes, MAX_STACK)?, name);
    }
    Ok(Vf { pci_address: address, ..vf })
}

/// Empty if it has none.
pub(crate) fn driver_of(machine: &dyn Machine, address: &str) -> io::Result<String> {
    Ok(optional(machine.target(&format!("{PCI_DEVICES}/{address}/driver")))?.unwrap_or_default())
}

/// Without its `0x`.
pub(crate) fn identity(machine: &dyn Machine, address: &str, file: &str) -> io::Result<String> {
    Ok(machine.text(&format!("{PCI_DEVICES}/{address}/{file}"))?.trim_start_matches("0x").into())
}

fn interface_of(machine: &dyn Machine, address: &str) -> io::Result<Option<String>> {
    Ok(optional(machine.list(&format!("{PCI_DEVICES}/{address}/net")))?
        .into_iter()
        .flatten()
        .next())
}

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

fn spell_mac(mac: &[u8; 6]) -> String {
    mac.map(|byte| format!("{byte:02x}")).join(":")
}
