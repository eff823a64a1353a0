//! Labels the nodes on which a NIC and a GPU share a NUMA node.

use nodeward_sdk::labels::{Answer, Features, Policy, Request};
use nodeward_sdk::{Context, Result};

/// The policy, which is also its own settings. Each class is the start of a PCI class code.
#[derive(serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct NumaAligned {
    feature: String,
    label: String,
    nic_classes: Vec<String>,
    gpu_classes: Vec<String>,
}

impl Default for NumaAligned {
    fn default() -> Self {
        Self {
            feature: "nodeward.pci".into(),
            label: "feature.node.kubernetes.io/numa-aligned".into(),
            nic_classes: vec!["02".into()],
            gpu_classes: vec!["0302".into(), "0380".into(), "12".into()],
        }
    }
}

nodeward_sdk::export!(labels, NumaAligned);

impl Policy for NumaAligned {
    type Settings = Self;

    fn load(settings: Self, _: &Context) -> Result<Self> {
        Ok(settings)
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let features = request.features();
        let nics = self.numa_nodes(&features, &self.nic_classes);
        let gpus = self.numa_nodes(&features, &self.gpu_classes);
        if !features.kinds(&self.feature).has_instances {
            answer.partial_key(&self.label, &format!("the feature {} is absent", self.feature));
        } else if let Some(numa) = gpus.iter().flatten().find(|n| nics.contains(&Some(**n))) {
            answer.label(&self.label, "true", &format!("a NIC and a GPU share NUMA node {numa}"));
        } else if nics.is_empty() || gpus.is_empty() {
            answer.note("the node lacks a NIC or a GPU");
        } else if nics.contains(&None) || gpus.contains(&None) {
            answer.partial_key(&self.label, "the NUMA node of a NIC or a GPU is unknown");
        } else {
            answer.note("no NIC shares a NUMA node with a GPU");
        }
        Ok(())
    }
}

impl NumaAligned {
    /// Returns the NUMA node of each device of these classes. The kernel's -1, for unknown, becomes
    /// `None`.
    fn numa_nodes(&self, features: &Features, classes: &[String]) -> Vec<Option<u32>> {
        let read = |device, name| features.instance_attribute(&self.feature, device, name);
        let is_wanted = |class: String| classes.iter().any(|start| class.starts_with(start));
        (0..features.instance_count(&self.feature))
            .filter(|device| read(*device, "class").is_some_and(is_wanted))
            .map(|device| read(device, "numa_node")?.parse().ok())
            .collect()
    }
}

#[cfg(test)]
mod tests;
