//! The network, storage, pci and usb sources.

use std::io;

use super::features::{Attributes, Collector, list, list_if_there, read_attributes, to_attributes};
use crate::Machine;
use crate::hardware::{INTERFACES, PCI_DEVICES, driver_of, read_pci_id};
use crate::machine::optional;

const USB_DEVICES: &str = "/sys/bus/usb/devices";

/// Finds the network interfaces. Veth ends and VFs are left out, because they come and go with
/// pods.
pub(super) fn find_network(collector: &mut Collector) {
    let machine = collector.machine;
    let find = |are_devices: bool| {
        let mut found = Vec::new();
        for name in list(machine, INTERFACES)?.into_iter().filter(|name| name != "bonding_masters")
        {
            let folder = format!("{INTERFACES}/{name}");
            let Some(entries) = optional(list(machine, &folder))? else { continue };
            let (is_device, indexes) = (
                entries.iter().any(|it| it == "device"),
                read_attributes(machine, &folder, &["ifindex", "iflink"]),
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
                let mut instance =
                    read_attributes(machine, &folder, &["operstate", "speed", "mtu"]);
                instance.extend(read_attributes(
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
    collector.instances("network.device", find(true));
    collector.instances("network.virtual", find(false));
}

pub(super) fn find_storage(collector: &mut Collector) {
    let disk = |name: String| {
        let mut instance = read_attributes(
            collector.machine,
            &format!("/sys/block/{name}/queue"),
            &["dax", "rotational", "nr_zones", "zoned"],
        );
        instance.insert("name".into(), name);
        instance
    };
    let found =
        list(collector.machine, "/sys/block").map(|names| names.into_iter().map(disk).collect());
    collector.instances("storage.block", found);
}

pub(super) fn find_pci(collector: &mut Collector) {
    let machine = collector.machine;
    let find = |describe: fn(&dyn Machine, &str) -> io::Result<Attributes>| {
        // A device that has gone since the listing is a removed VF, and is skipped.
        let each = list(machine, PCI_DEVICES)?
            .into_iter()
            .map(|address| optional(describe(machine, &address)));
        each.filter_map(Result::transpose).collect()
    };
    collector.instances("pci.device", find(pci_device));
    collector.instances("nodeward.pci", find(pci_device_with_address));
}

fn read_pci_ids(machine: &dyn Machine, address: &str, files: &[&str]) -> io::Result<Attributes> {
    // A class is cut to four digits, the length of the other IDs.
    let each = files.iter().map(|file| {
        Ok((file.to_string(), read_pci_id(machine, address, file)?.chars().take(4).collect()))
    });
    each.collect()
}

fn pci_device(machine: &dyn Machine, address: &str) -> io::Result<Attributes> {
    let mut instance = read_pci_ids(
        machine,
        address,
        &["class", "vendor", "device", "subsystem_vendor", "subsystem_device"],
    )?;
    let more = ["sriov_totalvfs", "iommu_group/type", "iommu/intel-iommu/version"];
    instance.extend(read_attributes(machine, &format!("{PCI_DEVICES}/{address}"), &more));
    Ok(instance)
}

/// Describes a device for `nodeward.pci`, which adds its address, driver, NUMA node and PF.
fn pci_device_with_address(machine: &dyn Machine, address: &str) -> io::Result<Attributes> {
    let folder = format!("{PCI_DEVICES}/{address}");
    let mut instance = read_pci_ids(machine, address, &["class", "vendor", "device"])?;
    instance.extend(read_attributes(machine, &folder, &["numa_node"]));
    let pf = optional(machine.target(&format!("{folder}/physfn")))?.unwrap_or_default();
    let more =
        [("address", address.to_owned()), ("driver", driver_of(machine, address)?), ("physfn", pf)];
    instance.extend(to_attributes(more.into_iter().filter(|(_, value)| !value.is_empty())));
    Ok(instance)
}

pub(super) fn find_usb(collector: &mut Collector) {
    let machine = collector.machine;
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
            let device = to_attributes(files.into_iter().filter_map(read));
            match device.get("class").map(String::as_str) {
                _ if !device.contains_key("device") => {}
                // Class 00 means that each of the device's interfaces has its own class.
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
    collector.instances("usb.device", find());
}
