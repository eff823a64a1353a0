//! The system and memory sources.

use std::io;

use super::features::{Attributes, Collector, list, list_if_there, read_attributes, to_attributes};
use crate::Machine;

const HUGE_PAGES: &str = "/sys/kernel/mm/hugepages";
const NV_DEVICES: &str = "/sys/bus/nd/devices";

pub(super) fn find(collector: &mut Collector) {
    let dmi = read_attributes(
        collector.machine,
        "/sys/devices/virtual/dmi/id",
        &["sys_vendor", "product_name"],
    );
    if !dmi.is_empty() {
        collector.attributes("system.dmiid", Ok(dmi));
    }
    collector.attributes("system.name", Ok(to_attributes([("nodename", &collector.config.node)])));
    collector.attributes(
        "system.osrelease",
        collector.machine.text("/etc/os-release").map(|text| os_release(&text)),
    );
}

fn os_release(text: &str) -> Attributes {
    let is_key = |key: &str| {
        !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let pairs = text
        .lines()
        .filter_map(|line| line.split_once('='))
        .filter(|(key, value)| is_key(key) && !value.is_empty());
    let mut found: Attributes =
        pairs.map(|(key, value)| (key.into(), value.trim_matches(['"', '\'']).into())).collect();
    let version = found.get("VERSION_ID").cloned().unwrap_or_default();
    let numbers = version
        .split('.')
        .take_while(|it| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit()));
    found.extend(to_attributes(["VERSION_ID.major", "VERSION_ID.minor"].into_iter().zip(numbers)));
    found
}

pub(super) fn find_memory(collector: &mut Collector) {
    let machine = collector.machine;
    let numa = |nodes: Vec<_>| {
        to_attributes([
            ("node_count", nodes.len().to_string()),
            ("is_numa", (nodes.len() > 1).to_string()),
        ])
    };
    let swap = |text: String| {
        to_attributes([(
            "enabled",
            text.lines().filter(|line| !line.trim().is_empty()).count() > 1,
        )])
    };
    let nv_device = |name: String| {
        let mut instance =
            read_attributes(machine, &format!("{NV_DEVICES}/{name}"), &["devtype", "mode"]);
        instance.insert("name".into(), name);
        instance
    };
    collector.attributes("memory.numa", list(machine, "/sys/bus/node/devices").map(numa));
    collector.attributes("memory.swap", machine.text("/proc/swaps").map(swap));
    collector.instances(
        "memory.nv",
        list_if_there(machine, NV_DEVICES).map(|all| all.into_iter().map(nv_device).collect()),
    );
    collector.attributes("memory.hugepages", huge_pages(machine));
}

fn huge_pages(machine: &dyn Machine) -> io::Result<Attributes> {
    let mut found = Attributes::new();
    for name in list_if_there(machine, HUGE_PAGES)? {
        let kilobytes = name
            .strip_prefix("hugepages-")
            .and_then(|it| it.strip_suffix("kB")?.parse::<u64>().ok());
        let size = match kilobytes {
            None => continue,
            Some(size) if size % (1 << 20) == 0 => format!("{}Gi", size >> 20),
            Some(size) if size % (1 << 10) == 0 => format!("{}Mi", size >> 10),
            Some(size) => format!("{size}Ki"),
        };
        found.insert(
            format!("hugepages-{size}"),
            machine.text(&format!("{HUGE_PAGES}/{name}/nr_hugepages"))?,
        );
    }
    found.insert("enabled".into(), found.values().any(|count| count != "0").to_string());
    Ok(found)
}
