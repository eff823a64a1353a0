//! The cpu source.

use std::collections::BTreeSet;
use std::io;

use super::cpuid::Cpu;
use super::features::{Finder, Strings, list, list_if_there, strings};
use crate::Machine;
use crate::machine::optional;

const SYSTEM: &str = "/sys/devices/system/cpu";
const DEVICES: &str = "/sys/bus/cpu/devices";

pub(super) fn find(finder: &mut Finder) {
    let (machine, cpu) = (finder.machine, Cpu::this());
    if let Some(cpu) = &cpu {
        let mut rdt = strings(cpu.rdt.iter().map(|name| (*name, true)));
        let classes = machine
            .number("/sys/fs/resctrl/info/L3/num_closids")
            .ok()
            .filter(|_| cpu.rdt.contains(&"RDTL3CA"));
        rdt.extend(strings(classes.map(|count| ("RDTL3CA_NUM_CLOSID", count.saturating_sub(1)))));
        finder.flags("cpu.cpuid", Ok(cpu.flags.iter().map(ToString::to_string).collect()));
        finder.attributes(
            "cpu.cpuid",
            Ok(strings((cpu.avx10 > 0).then_some(("AVX10_VERSION", cpu.avx10)))),
        );
        finder.attributes(
            "cpu.model",
            Ok(strings([
                ("vendor_id", cpu.vendor.into()),
                ("family", cpu.family.to_string()),
                ("id", cpu.model.to_string()),
            ])),
        );
        finder.attributes("cpu.rdt", Ok(rdt));
    }
    let cpu = cpu.unwrap_or_default();
    finder.attributes("cpu.cstate", idle_states(machine));
    finder.attributes("cpu.pstate", performance_states(machine));
    finder.attributes("cpu.security", Ok(security(machine, &cpu)));
    finder.attributes("cpu.sst", speed_select(machine, &cpu));
    finder.attributes("cpu.topology", topology(machine));
    let has_gzip = machine.exists("/sys/devices/vio/ibm,compression-v1/nx_gzip_caps");
    finder.attributes(
        "cpu.coprocessor",
        has_gzip.map(|has| strings(has.then_some(("nx_gzip", true)))),
    );
}

fn idle_states(machine: &dyn Machine) -> io::Result<Strings> {
    if optional(machine.text(&format!("{SYSTEM}/cpuidle/current_driver")))?.as_deref()
        != Some("intel_idle")
    {
        return Ok(Strings::new());
    }
    Ok(strings([("enabled", machine.number("/sys/module/intel_idle/parameters/max_cstate")? > 0)]))
}

fn performance_states(machine: &dyn Machine) -> io::Result<Strings> {
    let read = |file: &str| optional(machine.text(&format!("{SYSTEM}/{file}")));
    let Some(status) = read("intel_pstate/status")?.filter(|it| it != "off") else {
        return Ok(Strings::new());
    };
    let mut found =
        strings(read("intel_pstate/no_turbo")?.map(|it| ("turbo", it.starts_with('0'))));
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
    found.extend(strings(
        governors.first().filter(|_| governors.len() == 1).map(|it| ("scaling_governor", it)),
    ));
    found.insert("status".into(), status);
    Ok(found)
}

fn security(machine: &dyn Machine, cpu: &Cpu) -> Strings {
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
    let mut found = Strings::new();
    for (name, _, count) in modes.into_iter().filter(|(_, is_on, _)| *is_on) {
        found.extend(strings(
            [(name, "true")]
                .into_iter()
                .chain(count.and_then(|(name, count)| Some((name, count?)))),
        ));
    }
    found
}

fn speed_select(machine: &dyn Machine, cpu: &Cpu) -> io::Result<Strings> {
    let is_faster = |name: &String| {
        let kilohertz = machine.number(&format!("{DEVICES}/{name}/cpufreq/base_frequency"));
        cpu.base_megahertz > 0 && kilohertz.is_ok_and(|it| it / 1000 > cpu.base_megahertz)
    };
    Ok(strings(list(machine, DEVICES)?.iter().any(is_faster).then_some(("bf.enabled", true))))
}

fn topology(machine: &dyn Machine) -> io::Result<Strings> {
    let (mut has_threads, mut sockets) = (false, BTreeSet::new());
    for name in list(machine, DEVICES)? {
        // One that is offline has none.
        let read =
            |file: &str| optional(machine.text(&format!("{DEVICES}/{name}/topology/{file}")));
        has_threads |= read("thread_siblings_list")?.is_some_and(|it| it.contains([',', '-']));
        sockets.extend(read("physical_package_id")?);
    }
    Ok(strings([
        ("hardware_multithreading", has_threads.to_string()),
        ("socket_count", sockets.len().to_string()),
    ]))
}
