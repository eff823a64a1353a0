//! Nodes with no machine behind them.

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct SimulatedNode(Value);

/// A Node as a kubelet would register it.
pub fn node(name: impl AsRef<str>) -> SimulatedNode {
    let name = name.as_ref();
    SimulatedNode(json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {"kubernetes.io/arch": "amd64", "kubernetes.io/hostname": name, "kubernetes.io/os": "linux"},
        },
        "status": {
            "capacity": {"cpu": "8", "memory": "32Gi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        },
    }))
}

impl SimulatedNode {
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["labels"][key] = value.into();
        self
    }

    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["annotations"][key] = value.into();
        self
    }

    pub fn cidrs(mut self, cidrs: &[&str]) -> Self {
        self.0["spec"] = json!({"podCIDR": cidrs.first(), "podCIDRs": cidrs});
        self
    }

    /// With as much status as a busy kubelet reports: about 9 KB.
    pub fn in_full(mut self) -> Self {
        let image = |n: u32| {
            let name = format!("registry.example.com/team-{n}/service-{n}");
            json!({"names": [format!("{name}@sha256:{n:064x}"), format!("{name}:v1.{n}.0")], "sizeBytes": 1_000_000 * n})
        };
        let condition = |(kind, status)| {
            let at = "2026-01-01T00:00:00Z";
            json!({"type": kind, "status": status, "reason": "KubeletReady", "message": "kubelet is posting ready status", "lastHeartbeatTime": at, "lastTransitionTime": at})
        };
        let conditions = [
            ("MemoryPressure", "False"),
            ("DiskPressure", "False"),
            ("PIDPressure", "False"),
            ("Ready", "True"),
        ];
        let status = &mut self.0["status"];
        status["allocatable"] = status["capacity"].clone();
        status["conditions"] = conditions.map(condition).into();
        status["images"] = (1..=40).map(image).collect();
        self
    }

    pub fn pods(mut self, capacity: u32) -> Self {
        self.0["status"]["capacity"]["pods"] = capacity.to_string().into();
        self
    }
}

impl From<SimulatedNode> for Value {
    fn from(node: SimulatedNode) -> Self {
        node.0
    }
}
