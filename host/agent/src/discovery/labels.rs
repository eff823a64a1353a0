//! The labels that nfd-worker asks for when it has no configuration.

use nodeward_model::names::{check_key, check_label_value};

use super::features::{Attributes, Features};

/// The labels in a NodeFeature's spec, keyed by name.
pub(super) type Labels = Attributes;

const PREFIX: &str = "feature.node.kubernetes.io";

/// The CPU flags that get no label, because every CPU in use has them or another label covers them.
const UNLABELLED_CPU_FLAGS: &str = "AVX10 BMI1 BMI2 CLMUL CMOV CX16 ERMS F16C HTT LZCNT MMX MMXEXT NX POPCNT \
    RDRAND RDSEED RDTSCP SGX SGXLC SSE SSE2 SSE3 SSE4 SSE42 SSSE3 TDX_GUEST";

/// A test of an attribute's name or value.
type Filter = fn(&str) -> bool;

/// The attributes that become labels. A row holds a feature, the start of its labels' names, and a
/// test of which attributes get a label.
const ATTRIBUTE_LABELS: [(&str, &str, Filter); 11] = [
    ("cpu.cpuid", "cpu-cpuid.", |_| true),
    ("cpu.model", "cpu-model.", |_| true),
    ("cpu.cstate", "cpu-cstate.", |_| true),
    ("cpu.pstate", "cpu-pstate.", |_| true),
    ("cpu.sst", "cpu-power.sst_", |_| true),
    ("cpu.coprocessor", "cpu-coprocessor.", |_| true),
    ("cpu.topology", "cpu-", |key| key == "hardware_multithreading"),
    ("cpu.security", "cpu-security.", |key| {
        key.ends_with(".enabled") || key.ends_with(".protected")
    }),
    ("kernel.version", "kernel-version.", |_| true),
    ("kernel.config", "kernel-config.", |key| {
        ["NO_HZ", "NO_HZ_IDLE", "NO_HZ_FULL", "PREEMPT"].contains(&key)
    }),
    ("system.osrelease", "system-os_release.", |key| key == "ID" || key.starts_with("VERSION_ID")),
];

/// Returns the labels for these features, without any that Kubernetes would reject.
pub(super) fn of(features: &Features) -> Labels {
    let mut built_in =
        Labels::from_iter(boolean_labels(features).into_iter().map(|name| (name, "true".into())));
    for (feature, start, is_labelled) in ATTRIBUTE_LABELS {
        for (key, value) in features.attributes(feature).filter(|(key, _)| is_labelled(key)) {
            let is_set = feature == "kernel.config" && matches!(value, "y" | "m");
            built_in.insert(format!("{start}{key}"), if is_set { "true" } else { value }.into());
        }
    }
    let mut labels: Labels =
        built_in.into_iter().map(|(name, value)| (format!("{PREFIX}/{name}"), value)).collect();

    // nfd-master adds its default prefix to the following labels, unless they have a prefix.
    let is_loaded = |module| features.flags("kernel.loadedmodule").any(|it| it == module);
    let rdma = [
        ("rdma.capable", features.instances("pci.device").any(|it| get(it, "vendor") == "15b3")),
        ("rdma.available", is_loaded("ib_uverbs") && is_loaded("rdma_ucm")),
    ];
    let rdma = rdma.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| (name, "true"));
    labels.extend(
        rdma.chain(features.attributes("local.label"))
            .map(|(key, value)| (key.into(), value.into())),
    );
    labels.retain(|key, value| check_key(key).is_ok() && check_label_value(value).is_ok());
    labels
}

/// Returns the names of the labels whose value is `true`.
fn boolean_labels(features: &Features) -> Vec<String> {
    let is_true = |feature, key| features.attributes(feature).any(|it| it == (key, "true"));
    let any =
        |feature, key, passes: Filter| features.instances(feature).any(|it| passes(get(it, key)));
    let is_positive = |text: &str| text.parse::<u32>().is_ok_and(|count| count > 0);
    let simple = [
        ("kernel-selinux.enabled", is_true("kernel.selinux", "enabled")),
        ("memory-numa", is_true("memory.numa", "is_numa")),
        ("memory-swap", is_true("memory.swap", "enabled")),
        ("memory-nv.present", any("memory.nv", "name", |_| true)),
        ("memory-nv.dax", any("memory.nv", "devtype", |it| it == "nd_dax")),
        ("network-sriov.capable", any("network.device", "sriov_totalvfs", is_positive)),
        ("network-sriov.configured", any("network.device", "sriov_numvfs", is_positive)),
        ("storage-nonrotationaldisk", any("storage.block", "rotational", |it| it == "0")),
    ];
    let mut boolean_labels: Vec<_> =
        simple.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name.into()).collect();
    let labelled = features
        .flags("cpu.cpuid")
        .filter(|flag| UNLABELLED_CPU_FLAGS.split_whitespace().all(|it| it != *flag));
    boolean_labels.extend(labelled.map(|flag| format!("cpu-cpuid.{flag}")));

    let of_class = |feature, classes: &'static [&str]| {
        features
            .instances(feature)
            .filter(|it| classes.iter().any(|class| get(it, "class").starts_with(class)))
    };
    for device in of_class("pci.device", &["03", "0b40", "12"]) {
        let name = format!("pci-{}_{}", get(device, "class"), get(device, "vendor"));
        boolean_labels
            .extend(device.get("sriov_totalvfs").map(|_| format!("{name}.sriov.capable")));
        boolean_labels.push(format!("{name}.present"));
    }
    for device in of_class("usb.device", &["0e", "ef", "fe", "ff"]) {
        boolean_labels.push(format!(
            "usb-{}.present",
            ["class", "vendor", "device"].map(|key| get(device, key)).join("_")
        ));
    }
    boolean_labels
}

fn get<'a>(instance: &'a Attributes, key: &str) -> &'a str {
    instance.get(key).map_or("", String::as_str)
}
