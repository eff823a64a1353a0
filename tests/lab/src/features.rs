//! NodeFeatures with no worker behind them.

use serde_json::{Value, json};

/// Seven NodeFeatureRules that [`machine`]s match in different ways.
pub const FLEET_RULES: &str = include_str!("../fleet-rules.yaml");

#[derive(Clone, Debug)]
pub struct SimulatedFeatures(Value);

/// A node's own NodeFeature, with nothing in it.
pub fn features(node: impl AsRef<str>) -> SimulatedFeatures {
    let node = node.as_ref();
    SimulatedFeatures(json!({
        "apiVersion": "nfd.k8s-sigs.io/v1alpha1",
        "kind": "NodeFeature",
        "metadata": {
            "name": node,
            "namespace": "nodeward-system",
            "labels": {"nfd.node.kubernetes.io/node-name": node},
        },
        "spec": {},
    }))
}

impl SimulatedFeatures {
    pub fn named(mut self, namespace: &str, name: &str) -> Self {
        self.0["metadata"]["namespace"] = namespace.into();
        self.0["metadata"]["name"] = name.into();
        self
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0["spec"]["labels"][key] = value.into();
        self
    }

    pub fn flag(mut self, feature: &str, name: &str) -> Self {
        self.elements("flags", feature)[name] = json!({});
        self
    }

    pub fn attribute(mut self, feature: &str, name: &str, value: &str) -> Self {
        self.elements("attributes", feature)[name] = value.into();
        self
    }

    pub fn instance(mut self, feature: &str, attributes: Value) -> Self {
        let list = self.elements("instances", feature);
        let earlier = list.as_array().cloned().unwrap_or_default();
        *list = earlier.into_iter().chain([json!({"attributes": attributes})]).collect();
        self
    }

    fn elements(&mut self, kind: &str, feature: &str) -> &mut Value {
        &mut self.0["spec"]["features"][kind][feature]["elements"]
    }
}

impl From<SimulatedFeatures> for Value {
    fn from(features: SimulatedFeatures) -> Self {
        features.0
    }
}

/// About 138 KB, as nfd-worker publishes on a server. There are six models, and `n` picks one. No
/// two machines are quite alike, even in their largest feature.
pub fn machine(node: &str, n: u32) -> SimulatedFeatures {
    machine_with(node, n, 3_000)
}

/// Nearly all of a [`machine`]'s size is its kernel's options.
pub fn machine_with(node: &str, n: u32, kernel_options: u32) -> SimulatedFeatures {
    let model = n % 6;
    let vendor = if model.is_multiple_of(2) { "Intel" } else { "AMD" };
    let kernel = ["5.15.0-91-generic", "6.1.55", "6.8.0-40-generic"][model as usize % 3];
    let mut it = features(node)
        .attribute("system.name", "nodename", node)
        .attribute("system.osrelease", "ID", "ubuntu")
        .attribute("system.osrelease", "VERSION_ID", if model < 2 { "22.04" } else { "24.04" })
        .attribute("cpu.model", "vendor_id", vendor)
        .attribute("cpu.model", "family", &(6 + model).to_string())
        .attribute("cpu.topology", "socket_count", &(1 + model / 3).to_string())
        .attribute("memory.numa", "is_numa", if model < 3 { "false" } else { "true" })
        .attribute("kernel.version", "full", kernel)
        .attribute("kernel.config", "BUILD_SALT", node)
        .attribute("kernel.config", "NO_HZ", "y")
        .attribute("kernel.config", "PREEMPT", if model == 5 { "y" } else { "n" })
        .label("cpu-model.vendor_id", vendor)
        .label("kernel-version.full", kernel);
    for option in 0..kernel_options {
        let name = format!("SUBSYSTEM_{}_DRIVER_OPTION_NUMBER_{option:04}", option % 97);
        it = it.attribute("kernel.config", &name, if option % 3 == 0 { "m" } else { "y" });
    }
    for flag in 0..40 + 2 * model {
        let name = format!("AVX{flag}");
        it = it.flag("cpu.cpuid", &name).label(&format!("cpu-cpuid.{name}"), "true");
    }
    for module in (0..100).map(|n| format!("module_{n}")).chain(["vfio_pci".into()]) {
        it = it.flag("kernel.loadedmodule", &module);
    }
    for slot in 0..24 {
        let (class, vendor) = match slot {
            0 if model >= 4 => ("0302", "10de"),
            1 | 2 => ("0200", "15b3"),
            _ => ("0600", "8086"),
        };
        let device = format!("{:04x}", 0x1000 + slot);
        it = it.instance("pci.device", json!({"class": class, "vendor": vendor, "device": device}));
    }
    it.instance(
        "network.device",
        json!({"name": "eth0", "speed": (25_000 << (model % 3)).to_string()}),
    )
}
