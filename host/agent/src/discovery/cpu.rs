//! The cpu source.

use std::collections::BTreeSet;
use std::io;

use super::cpuid::Cpu;
use super::features::{Attributes, Collector, list, list_if_there, to_attributes};
use crate::Machine;
use crate::machine::optional;

const SYSTEM: &str = "/sys/devices/system/cpu";
const DEVICES: &str = "/sys/bus/cpu/devices";

pub(super) fn find(collector: &mut Collector) {
    let (machine, cpu) = (collector.machine, Cpu::detect());
    if let Some(cpu) = &cpu {
        let mut rdt = to_attributes(cpu.rdt.iter().map(|name| (*name, true)));
        let classes = machine
            .number("/sys/fs/resctrl/info/L3/num_closids")
            .ok()
            .filter(|_| cpu.rdt.contains(&"RDTL3CA"));
        rdt.extend(to_attributes(
            classes.map(|count| ("RDTL3CA_NUM_CLOSID", count.saturating_sub(1))),
        ));
        collector.flags("cpu.cpuid", Ok(cpu.flags.iter().map(ToString::to_string).collect()));
        collector.attributes(
            "cpu.cpuid",
            Ok(to_attributes((cpu.avx10 > 0).then_some(("AVX10_VERSION", cpu.avx10)))),
        );
        collector.attributes(
            "cpu.model",
            Ok(to_attributes([
                ("vendor_id", cpu.vendor.into()),
                ("family", cpu.family.to_string()),
                ("id", cpu.model.to_string()),
                ("hypervisor", cpu.hypervisor.clone()),
            ])),
        );
        collector.attributes("cpu.rdt", Ok(rdt));
    }
    let cpu = cpu.unwrap_or_default();
    collector.attributes("cpu.cstate", idle_states(machine));
    collector.attributes("cpu.pstate", performance_states(machine));
    collector.attributes("cpu.security", Ok(security(machine, &cpu)));
    collector.attributes("cpu.sst", speed_select(machine, &cpu));
    collector.attributes("cpu.topology", topology(machine));
    let has_gzip = machine.exists("/sys/devices/vio/ibm,compression-v1/nx_gzip_caps");
    collector.attributes(
        "cpu.coprocessor",
        has_gzip.map(|has| to_attributes(has.then_some(("nx_gzip", true)))),
    );
}

fn idle_states(machine: &dyn Machine) -> io::Result<Attributes> {
    if optional(machine.text(&format!("{SYSTEM}/cpuidle/current_driver")))?.as_deref()
        != Some("intel_idle")
    {
        return Ok(Attributes::new());
    }
    Ok(to_attributes([(
        "enabled",
        machine.number("/sys/module/intel_idle/parameters/max_cstate")? > 0,
    )]))
}

fn performance_states(machine: &dyn Machine) -> io::Result<Attributes> {
    let read = |file: &str| optional(machine.text(&format!("{SYSTEM}/{file}")));
    let Some(status) = read("intel_pstate/status")?.filter(|it| it != "off") else {
        return Ok(Attributes::new());
    };
    let mut found =
        to_attributes(read("intel_pstate/no_turbo")?.map(|it| ("turbo", it.starts_with('0'))));
    let mut governors = BTreeSet::new();
    for policy in list_if_there(machine, &format!("{SYSTEM}/cpufreq"))?
        .iter()
        .filter(|it| it.starts_with("policy"))
    {
        if status == "active"
            && read(&format!("cpufreq/{policy}/affected_cpus"))?.is_some_and(|it| !it.is_empty())
        {
            governors.extend(read(&format!("cpufreq/{policy}/scaling_governor"))?);
        }
    }
    found.extend(to_attributes(
        governors.first().filter(|_| governors.len() == 1).map(|it| ("scaling_governor", it)),
    ));
    found.insert("status".into(), status);
    Ok(found)
}

fn security(machine: &dyn Machine, cpu: &Cpu) -> Attributes {
    let is_on = |path: &str| machine.text(path).is_ok_and(|it| it.starts_with(['1', 'Y']));
    let limits = machine
        .text("/sys/fs/cgroup/misc.capacity")
        .or_else(|_| machine.text("/sys/fs/cgroup/misc/misc.capacity"));
    let limits = limits.unwrap_or_default();
    let limit =
        |name: &str| limits.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    let sgx_bytes = cpu.sgx_bytes.to_string();
    let modes = [
        ("sgx.enabled", cpu.sgx_bytes > 0, Some(("sgx.epc", Some(&*sgx_bytes)))),
        (
            "tdx.enabled",
            is_on("/sys/module/kvm_intel/parameters/tdx"),
            Some(("tdx.total_keys", limit("tdx"))),
        ),
        ("tdx.protected", cpu.flags.contains("TDX_GUEST"), None),
        (
            "sev.enabled",
            is_on("/sys/module/kvm_amd/parameters/sev"),
            Some(("sev.asids", limit("sev"))),
        ),
        (
            "sev.es.enabled",
            is_on("/sys/module/kvm_amd/parameters/sev_es"),
            Some(("sev.encrypted_state_ids", limit("sev_es"))),
        ),
        ("sev.snp.enabled", is_on("/sys/module/kvm_amd/parameters/sev_snp"), None),
        ("se.enabled", is_on("/sys/firmware/uv/prot_virt_host"), None),
    ];
    let mut found = Attributes::new();
    for (name, is_enabled, capacity) in modes {
        if is_enabled {
            found.insert(name.into(), "true".into());
            if let Some((name, Some(count))) = capacity {
                found.insert(name.into(), count.into());
            }
        }
    }
    found
}

fn speed_select(machine: &dyn Machine, cpu: &Cpu) -> io::Result<Attributes> {
    let is_faster = |name: &String| {
        let kilohertz = machine.number(&format!("{DEVICES}/{name}/cpufreq/base_frequency"));
        cpu.base_megahertz > 0 && kilohertz.is_ok_and(|it| it / 1000 > cpu.base_megahertz)
    };
    Ok(to_attributes(list(machine, DEVICES)?.iter().any(is_faster).then_some(("bf.enabled", true))))
}

fn topology(machine: &dyn Machine) -> io::Result<Attributes> {
    let (mut has_threads, mut sockets) = (false, BTreeSet::new());
    for name in list(machine, DEVICES)? {
        // A CPU that is offline has no topology files.
        let read =
            |file: &str| optional(machine.text(&format!("{DEVICES}/{name}/topology/{file}")));
        has_threads |= read("thread_siblings_list")?.is_some_and(|it| it.contains([',', '-']));
        sockets.extend(read("physical_package_id")?);
    }
    Ok(to_attributes([
        ("hardware_multithreading", has_threads.to_string()),
        ("socket_count", sockets.len().to_string()),
    ]))
}
