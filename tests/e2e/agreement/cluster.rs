//! A random cluster that has work for every job.

use fastrand::Rng;
use nodeward_lab::kernel::Kernel;
use nodeward_lab::manifests::{
    BROKEN, drain_request, feature_rules, health_policy, maintenance_run, pool, sriov_policy,
    workload,
};
use nodeward_lab::{Host, features};

use crate::support::*;

const ZONE: &str = "topology.kubernetes.io/zone";

/// A rule gives this label to the nodes that have a GPU.
pub const GPU: &str = "example.com/gpu";

pub struct Cluster {
    /// The controller's flags, other than `--enforce`. None has its default value.
    pub flags: String,
    /// The nodes of the pool `workers`. The first has a GPU and no CIDR, and is asked for.
    pub workers: Vec<String>,
    /// The one node with an agent. It has a pool of its own.
    pub host: Host,
    /// The ranges, rules, requests, runs and SR-IOV policies, which are not in the cluster yet.
    pub configuration: Vec<Value>,
}

impl Cluster {
    pub async fn create(lab: &Lab, random: &mut Rng) -> Self {
        let workers: Vec<_> = (0..random.usize(4..9)).map(|n| format!("n{n}")).collect();
        let mut configuration = Vec::new();
        for (n, name) in workers.iter().enumerate() {
            let zone = ["a", "b"][random.usize(..2)];
            let mut worker = node(name).label("pool", "workers").label(ZONE, zone);
            if n > 0 && random.u8(..4) == 0 {
                worker = worker.cidrs(&[&format!("10.0.{n}.0/24")]);
            }
            if random.bool() {
                worker = worker.label("edge", "true");
            }
            lab.api.join(worker).await;
            let kind = if n < 2 || random.bool() { "gpu.kind" } else { "cpu.kind" };
            let own = features(name).attribute(kind, "name", "a").label("denied.example/seen", "1");
            lab.api.create(own).await;
            if n == 0 || random.bool() {
                configuration.push(drain_request(name, name));
            }
        }
        let host = Host::join(lab, node("nic").label("pool", "nics"), Kernel::new(1)).await;

        let slots = random.usize(1..4);
        let selecting = |name: &str| json!({"matchLabels": {"pool": name}});
        let mut driver = workload("DaemonSet", "driver", 0);
        driver["spec"]["template"]["spec"]["nodeSelector"] = json!({GPU: "true"});
        let pools = [
            pool(
                "workers",
                json!({"nodeSelector": selecting("workers"), "maxParallel": slots, "maxUnavailable": slots}),
            ),
            pool("nics", json!({"nodeSelector": selecting("nics")})),
        ];
        lab.api.create_all(pools.into_iter().chain([driver])).await;
        lab.allow_cordons(slots + 3);

        for n in 0..random.usize(3..6) {
            let zone = ["a", "b"][random.usize(..2)];
            lab.api.join(node(format!("p{n}")).label("pool", "patched").label(ZONE, zone)).await;
        }
        let patched = json!({"nodeSelector": selecting("patched"), "maxParallel": 2});
        lab.api.create(pool("patched", patched)).await;
        let run = json!({"nodeSelector": selecting("patched"), "order": {"key": ZONE}});
        configuration.push(maintenance_run("patch", run));

        for (name, faults) in [("sick", random.u8(1..)), ("well", 0)] {
            lab.api
                .join(node(name).label("pool", "checked").label(BROKEN, &faults.to_string()))
                .await;
        }
        let checked = json!({"nodeSelector": selecting("checked"), "health": ["gpus"]});
        lab.api.create_all([health_policy("gpus"), pool("checked", checked)]).await;

        let edge = json!({"ipv4": "10.8.0.0/16", "perNodeHostBits": random.u8(5..9), "nodeSelector": having(&["edge"])});
        configuration.extend([
            cluster_cidr("edge", edge),
            gpu_rule("true"),
            sriov_policy("fast", "eth0", random.u32(1..5), json!({})),
        ]);
        let flags = format!(
            "--cluster-cidr=10.0.0.0/16 --node-cidr-mask-size={} --deny-label-ns=denied.example --node-name={}",
            random.u8(25..28),
            workers[random.usize(1..workers.len())],
        );
        Self { flags, workers, host, configuration }
    }
}

pub fn gpu_rule(value: &str) -> Value {
    let terms = json!([{"feature": "gpu.kind", "matchExpressions": {"name": {"op": "Exists"}}}]);
    feature_rules("gpu", json!([{"name": "cards", "labels": {GPU: value}, "matchFeatures": terms}]))
}

/// Every object that a job reads, as a file would have it.
pub fn dump(lab: &Lab) -> String {
    let kinds = "nodes,configmaps,daemonsets,servicecidrs,clustercidrs,nodefeatures,nodefeaturerules,\
        maintenancepools,maintenanceruns,drainrequests,nodestates,sriovnetworknodepolicies,hoststatuses";
    tool(lab, "kubectl", &format!("get {kinds} --all-namespaces -o json"), "").ok()
}
