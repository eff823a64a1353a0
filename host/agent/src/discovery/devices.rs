//! The network, storage, pci and usb sources.

use std::io;

use super::features::{Finder, Strings, list, list_if_there, readable, strings};
use crate::Machine;
use crate::machine::optional;
use crate::survey::{INTERFACES, PCI_DEVICES, driver_of, identity};

const USB_DEVICES: &str = "/sys/bus/usb/devices";

/// Pods come and go, so their interfaces are left out: one end of a veth pair, or a VF.
pub(super) fn find_network(finder: &mut Finder) {
    let machine = finder.machine;
    let find = |are_devices: bool| {
        let mut found = Vec::new();
        for name in list(machine, INTERFACES)?.into_iter().filter(|name| name != "bonding_masters")
        {
            let folder = format!("{INTERFACES}/{name}");
            let Some(entries) = optional(list(machine, &folder))? else { continue };
            let (is_device, indexes) = (
                entries.iter().any(|it| it == "device"),
                readable(machine, &folder, &["ifindex", "iflink"]),
            );
            let has_peer = indexes
                .get("iflink")
                .is_some_and(|peer| peer != "0" && Some(peer) != indexes.get("ifindex"));
            let is_veth =
                has_peer && !is_device && !entries.iter().any(|it| it.starts_with("lower_"));
            if is_device == are_devices
                && !is_veth
                && !machine.exists(&format!("{folder}/device/physfn"))?
            {
                let mut instance = readable(machine, &folder, &["operstate", "speed", "mtu"]);
                instance.extend(readable(
                    machine,
                    &format!("{folder}/device"),
                    &["sriov_numvfs", "sriov_totalvfs"],
                ));
                instance.insert("name".into(), name);
                found.push(instance);
            }
        }
        Ok(found)
    };
    finder.instances("network.device", find(true));
    finder.instances("network.virtual", find(false));
}

pub(super) fn find_storage(finder: &mut Finder) {
    let disk = |name: String| {
        let mut instance = readable(
            finder.machine,
            &format!("/sys/block/{name}/queue"),
            &["dax", "rotational", "nr_zones", "zoned"],
        );
        instance.insert("name".into(), name);
        instance
    };
    let found =
        list(finder.machine, "/sys/block").map(|names| names.into_iter().map(disk).collect());
    finder.instances("storage.block", found);
}

pub(super) fn find_pci(finder: &mut Finder) {
    let machine = finder.machine;
    let find = |describe: fn(&dyn Machine, &str) -> io::Result<Strings>| {
        // One that has gone meanwhile is a VF.
        let each = list(machine, PCI_DEVICES)?
            .into_iter()
            .map(|address| optional(describe(machine, &address)));
        each.filter_map(Result::transpose).collect()
    };
    finder.instances("pci.device", find(pci_device));
    finder.instances("nodeward.pci", find(placed_pci_device));
}

fn identities(machine: &dyn Machine, address: &str, files: &[&str]) -> io::Result<Strings> {
    // A class is cut to four digits, as the others are.
    let each = files.iter().map(|file| {
        Ok((file.to_string(), identity(machine, address, file)?.chars().take(4).collect()))
    });
    each.collect()
}

fn pci_device(machine: &dyn Machine, address: &str) -> io::Result<Strings> {
    let mut instance = identities(
        machine,
        address,
        &["class", "vendor", "device", "subsystem_vendor", "subsystem_device"],
    )?;
    let more = ["sriov_totalvfs", "iommu_group/type", "iommu/intel-iommu/version"];
    instance.extend(readable(machine, &format!("{PCI_DEVICES}/{address}"), &more));
    Ok(instance)
}

fn placed_pci_device(machine: &dyn Machine, address: &str) -> io::Result<Strings> {
    let folder = format!("{PCI_DEVICES}/{address}");
    let mut instance = identities(machine, address, &["class", "vendor", "device"])?;
    instance.extend(readable(machine, &folder, &["numa_node"]));
    let pf = optional(machine.target(&format!("{folder}/physfn")))?.unwrap_or_default();
    let more =
        [("address", address.to_owned()), ("driver", driver_of(machine, address)?), ("physfn", pf)];
    instance.extend(strings(more.into_iter().filter(|(_, value)| !value.is_empty())));
    Ok(instance)
}

pub(super) fn find_usb(finder: &mut Finder) {
    let machine = finder.machine;
    let find = || {
        let mut found = Vec::new();
        for folder in
            list_if_there(machine, USB_DEVICES)?.iter().map(|name| format!("{USB_DEVICES}/{name}"))
        {
            let files = [
                ("class", "bDeviceClass"),
                ("vendor", "idVendor"),
                ("device", "idProduct"),
                ("serial", "serial"),
            ];
            let read = |(key, file)| {
                Some((
                    key,
                    machine.text(&format!("{folder}/{file}")).ok().filter(|it| !it.is_empty())?,
                ))
            };
            let device = strings(files.into_iter().filter_map(read));
            match device.get("class").map(String::as_str) {
                _ if !device.contains_key("device") => {}
                // Its interfaces have the classes.
                Some("00") => {
                    for entry in list_if_there(machine, &folder)? {
                        let class = machine.text(&format!("{folder}/{entry}/bInterfaceClass")).ok();
                        found.extend(class.map(|class| {
                            device.clone().into_iter().chain([("class".into(), class)]).collect()
                        }));
                    }
                }
                _ => found.push(device),
            }
        }
        Ok(found)
    };
    finder.instances("usb.device", find());
}
