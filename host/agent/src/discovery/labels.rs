//! The labels that nfd-worker asks for.

use nodeward_model::names::{check_key, check_label_value};

use super::config::{Devices, DiscoveryConfig};
use super::custom;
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
const ATTRIBUTE_LABELS: [(&str, &str, Filter); 10] = [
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
    ("system.osrelease", "system-os_release.", |key| key == "ID" || key.starts_with("VERSION_ID")),
];

/// The kernel options that get a label by default.
const KERNEL_OPTIONS: [&str; 4] = ["NO_HZ", "NO_HZ_IDLE", "NO_HZ_FULL", "PREEMPT"];

/// How one bus's devices are labelled by default.
struct Bus {
    name: &'static str,
    classes: &'static [&'static str],
    /// The attributes that may be part of a label, in their order there.
    fields: &'static [&'static str],
    /// How many of those are part of it by default.
    default_fields: usize,
}

const PCI: Bus = Bus {
    name: "pci",
    classes: &["03", "0b40", "12"],
    fields: &["class", "vendor", "device", "subsystem_vendor", "subsystem_device"],
    default_fields: 2,
};

const USB: Bus = Bus {
    name: "usb",
    classes: &["0e", "ef", "fe", "ff"],
    fields: &["class", "vendor", "device", "serial"],
    default_fields: 3,
};

/// Returns the labels for these features, without any that Kubernetes would reject. It also returns a
/// message for each custom rule that failed.
pub(super) fn of(features: &Features, config: &DiscoveryConfig) -> (Labels, Vec<String>) {
    let is_enabled =
        |(name, _): &(String, String)| config.labels(name.split('-').next().unwrap_or_default());
    let built_in = built_in_labels(features, config).into_iter().filter(is_enabled);
    let mut labels =
        Labels::from_iter(built_in.map(|(name, value)| (format!("{PREFIX}/{name}"), value)));

    // nfd-master adds its default prefix to the following labels, unless they have a prefix.
    let mut errors = Vec::new();
    if config.labels("custom") {
        let is_loaded = |module| features.flags("kernel.loadedmodule").any(|it| it == module);
        let rdma = [
            (
                "rdma.capable",
                features.instances("pci.device").any(|it| get(it, "vendor") == "15b3"),
            ),
            ("rdma.available", is_loaded("ib_uverbs") && is_loaded("rdma_ucm")),
        ];
        labels.extend(
            rdma.into_iter()
                .filter(|(_, holds)| *holds)
                .map(|(name, _)| (name.into(), "true".into())),
        );
        let of_rules;
        (of_rules, errors) = custom::labels(&config.rules, features);
        labels.extend(of_rules);
    }
    if config.labels("local") {
        labels.extend(
            features.attributes("local.label").map(|(key, value)| (key.into(), value.into())),
        );
    }
    labels.retain(|key, value| {
        let name = key.split_once('/').map_or(&**key, |(_, name)| name);
        let is_listed = config.label_pattern.as_ref().is_none_or(|pattern| pattern.is_match(name));
        is_listed && check_key(key).is_ok() && check_label_value(value).is_ok()
    });
    (labels, errors)
}

/// Returns the labels whose names begin with their source's, without the prefix.
fn built_in_labels(features: &Features, config: &DiscoveryConfig) -> Labels {
    let sources = &config.sources;
    let boolean = [
        boolean_labels(features),
        cpu_flag_labels(features, config),
        device_labels(features, &PCI, &sources.pci),
        device_labels(features, &USB, &sources.usb),
    ];
    let mut labels =
        Labels::from_iter(boolean.into_iter().flatten().map(|name| (name, "true".into())));
    for (feature, start, is_labelled) in ATTRIBUTE_LABELS {
        let attributes = features.attributes(feature).filter(|(key, _)| is_labelled(key));
        labels.extend(attributes.map(|(key, value)| (format!("{start}{key}"), value.into())));
    }
    let options = or_default(sources.kernel.config_opts.as_deref(), KERNEL_OPTIONS);
    for (key, value) in
        features.attributes("kernel.config").filter(|(key, _)| options.contains(key))
    {
        labels.insert(
            format!("kernel-config.{key}"),
            if matches!(value, "y" | "m") { "true" } else { value }.into(),
        );
    }
    labels
}

fn or_default<'a>(
    given: Option<&'a [String]>,
    default: impl IntoIterator<Item = &'a str>,
) -> Vec<&'a str> {
    given.map_or_else(
        || default.into_iter().collect(),
        |all| all.iter().map(String::as_str).collect(),
    )
}

fn cpu_flag_labels(features: &Features, config: &DiscoveryConfig) -> Vec<String> {
    let lists = &config.sources.cpu.cpuid;
    let left_out =
        or_default(lists.attribute_blacklist.as_deref(), UNLABELLED_CPU_FLAGS.split_whitespace());
    let labelled =
        features.flags("cpu.cpuid").filter(|flag| match &lists.attribute_whitelist[..] {
            [] => !left_out.contains(flag),
            listed => listed.iter().any(|it| it == flag),
        });
    labelled.map(|flag| format!("cpu-cpuid.{flag}")).collect()
}

fn device_labels(features: &Features, bus: &Bus, config: &Devices) -> Vec<String> {
    let classes = or_default(config.device_class_whitelist.as_deref(), bus.classes.iter().copied());
    let is_chosen = |field: &&str| config.device_label_fields.iter().any(|it| it == field);
    let mut fields = Vec::from_iter(bus.fields.iter().copied().filter(is_chosen));
    if fields.is_empty() {
        fields.extend(&bus.fields[..bus.default_fields]);
    }
    let mut labels = Vec::new();
    for device in features.instances(&format!("{}.device", bus.name)) {
        if classes.iter().any(|class| get(device, "class").starts_with(&class.to_lowercase())) {
            let values = Vec::from_iter(fields.iter().map(|field| get(device, field)));
            let name = format!("{}-{}", bus.name, values.join("_"));
            labels.extend(device.get("sriov_totalvfs").map(|_| format!("{name}.sriov.capable")));
            labels.push(format!("{name}.present"));
        }
    }
    labels
}

/// Returns the names of the other labels whose value is `true`.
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
    simple.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name.into()).collect()
}

fn get<'a>(instance: &'a Attributes, key: &str) -> &'a str {
    instance.get(key).map_or("", String::as_str)
}
