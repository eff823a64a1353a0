//! The cluster that chaos is let loose on.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::Sample;
use super::faults::Lasting;
use super::history::History;
use super::mishaps::Breakage;
use super::work::MEND;
use crate::kernel::Kernel;
use crate::manifests::{
    disruption_budget, drain_request, feature_rules, pod, policy_config_map, pool, workload,
};
use crate::paths::REQUESTS;
use crate::watcher::{CNI, OTHER_POOL, PROTECTED, USED_LABEL, WORKER, WORKER_RANGE};
use crate::{Controller, Host, Lab, Proxy, RunPods, SriovDaemon, Workloads, features, node};

const FLAGS: &str = "--enforce=all --cluster-cidr=10.0.0.0/19 --cidr-policy=mine \
    --serve=nvidia,medik8s,sriov-operator \
    --leader-elect-retry-period=300ms --leader-elect-renew-deadline=3s --leader-elect-lease-duration=4s";

pub const WORKERS: usize = 12;
pub const MOST_SLOTS: usize = 2;
pub const HOOKS: [&str; 4] = ["cidr", "labels", "drain-order", "node-health"];

/// Each kernel fails to make that many, which halts a rollout.
pub const TOO_MANY_VFS: u32 = 5;

/// One comes from a NodeFeature and one from a rule, and no valid input ever drops either.
pub const KEPT: [&str; 2] = ["feature.node.kubernetes.io/seen", "example.com/version"];

/// The key of a label and a taint that someone else has set, on the node `theirs`.
const FOREIGN: &str = "example.com/foreign";

const SRIOV_HOSTS: [&str; 3] = ["nic-0", "nic-1", "nic-2"];

/// The node on which the SR-IOV operator's daemon runs.
pub const OPERATOR_NODE: &str = "operated";

/// These nodes are asked for throughout, and each has a pod that must never be evicted.
pub const GUARDED: [(&str, Guard); 3] =
    [("scratch", Guard::Pool), ("pinned", Guard::Annotation), ("backup", Guard::Policy)];

/// What protects a pod.
#[derive(Clone, Copy)]
pub enum Guard {
    /// It has an emptyDir, and the pool `careful` does not let that go. The pool `all` would.
    Pool,
    /// It asks not to be disrupted.
    Annotation,
    /// The ConfigMap `spread` blocks on it. The built-in of that name would not.
    Policy,
}

pub struct World<'a> {
    pub lab: &'a Lab,
    pub workloads: Workloads,
    pub daemon: SriovDaemon,
    pub run_pods: RunPods,
    /// How many of the pods that have started `tend_work` has handled.
    pub pods_tended: usize,
    /// The first is never killed, so that a leak would show.
    pub replicas: Vec<(Proxy, Controller)>,
    pub hosts: Vec<Host>,
    /// The workers that exist, by number.
    pub workers: BTreeSet<usize>,
    pub lasting: Vec<Lasting>,
    /// They wait for a node to come back.
    pub breakages: Vec<Breakage>,
    pub history: History,
    /// It counts the edits, so that each asks for something new.
    pub version: u32,
}

impl<'a> World<'a> {
    pub async fn build(lab: &'a Lab, seed: u64) -> Result<Self> {
        lab.install_roles().await;
        lab.install_crds().await;
        lab.install_upstream_crds().await;
        // An API server that has just started knows no role yet.
        lab.expect_refusals();
        // The pool `careful` has one more.
        lab.allow_cordons(MOST_SLOTS + 1);
        lab.begin_audit(MOST_SLOTS).await;
        lab.forbid_on_nodes("kept: a label went", |before, after| {
            KEPT.iter().any(|key| {
                before["metadata"]["labels"].get(key).is_some()
                    && after["metadata"]["labels"].get(key).is_none()
            })
        });
        lab.forbid_on_nodes("owned: another's cordon, label or taint went", |_, after| {
            let has_all = [&after["metadata"]["labels"], &after["spec"]["taints"]]
                .iter()
                .all(|it| it.to_string().contains(FOREIGN));
            after["metadata"]["name"] == "theirs"
                && !(has_all && after["spec"]["unschedulable"] == true)
        });

        let workloads = Workloads::start(&lab.plane).await?;
        lab.api.join(node(OPERATOR_NODE)).await;
        let mut world = Self {
            lab,
            workloads,
            daemon: SriovDaemon::create(&lab.api, OPERATOR_NODE).await,
            run_pods: RunPods::start(lab).await,
            pods_tended: 0,
            replicas: Vec::new(),
            hosts: Vec::new(),
            workers: BTreeSet::new(),
            lasting: Vec::new(),
            breakages: Vec::new(),
            history: History::new(seed),
            version: 0,
        };
        let mut theirs = Value::from(node("theirs").label(FOREIGN, "yes"));
        theirs["spec"] =
            json!({"unschedulable": true, "taints": [{"key": FOREIGN, "effect": "NoSchedule"}]});
        let spec = json!({
            "maxUnavailable": 6,
            "policies": ["order", "spread"],
            "drain": {"timeout": "20s", "taintWaiting": true},
            "health": ["gpus"],
            "repair": {"after": "2s", "steps": [{"run": MEND}], "haltAbove": "50%"},
        });
        lab.api
            .create_all([
                theirs,
                pool("all", spec),
                workload("Deployment", "web", 6),
                disruption_budget("web", 5),
                workload("DaemonSet", CNI, 0),
            ])
            .await;
        for number in 0..WORKERS / 2 {
            world.add_worker(number).await;
        }
        for name in SRIOV_HOSTS {
            let kernel = Kernel::new(1);
            kernel.with(|it| it.refuses.push(format!("sriov_numvfs {TOO_MANY_VFS}")));
            world.hosts.push(Host::join(lab, node(name), kernel).await);
        }
        world.add_what_must_not_be_lost().await;
        world.add_repairs().await;
        world.allow_serving_the_operator().await;
        world.put_inputs_right().await;
        for _ in 0..2 {
            let proxy = lab.another_proxy().await;
            let controller = world.controller(&proxy).await;
            world.replicas.push((proxy, controller));
        }
        world.converge().await;
        lab.api.create_all(GUARDED.map(|(node, _)| drain_request(node, node))).await;
        Ok(world)
    }

    /// A label that a workload selects on, a range that the workers belong in, and the protected pods.
    async fn add_what_must_not_be_lost(&self) {
        let api = &self.lab.api;
        let mut picky = workload("Deployment", "picky", 1);
        picky["spec"]["template"]["spec"]["nodeSelector"] = json!({USED_LABEL: "true", WORKER: ""});
        let rule = json!({"name": "used", "labels": {USED_LABEL: "true"}, "matchFeatures": [{"feature": "gpu.kind"}]});
        let workers = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": WORKER, "operator": "Exists"}]}]});
        let range = json!({
            "apiVersion": "networking.x-k8s.io/v1",
            "kind": "ClusterCIDR",
            "metadata": {"name": "workers"},
            "spec": {"ipv4": WORKER_RANGE, "perNodeHostBits": 8, "nodeSelector": workers},
        });
        let careful = json!({
            "nodeSelector": {"matchLabels": {OTHER_POOL: ""}},
            "drain": {"deleteEmptyDirData": false, "timeout": "5s"},
        });
        let spread = json!({"source": "builtin:spread", "settings.yaml": "blockingPodSelectors: [app=backup]"});
        let spread = policy_config_map("drain-order", "spread", spread, None);
        api.create_all([
            picky,
            feature_rules("used", json!([rule])),
            range,
            pool("careful", careful),
            spread,
        ])
        .await;

        for (name, guard) in GUARDED {
            let (mut node, mut pod) = (node(name), pod(name, name, name));
            pod["metadata"]["labels"][PROTECTED] = "".into();
            // With no controller, the pod would be safe in any case.
            pod["metadata"]["ownerReferences"] = json!([
                {"apiVersion": "example.com/v1", "kind": "Owner", "name": name, "uid": name, "controller": true},
            ]);
            match guard {
                Guard::Pool => {
                    node = node.label(OTHER_POOL, "");
                    pod["spec"]["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
                }
                Guard::Annotation => {
                    pod["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"});
                }
                Guard::Policy => {}
            }
            api.join(node).await;
            api.create(pod).await;
        }
    }

    /// The name of every node that can ever exist.
    pub fn all_node_names() -> impl Iterator<Item = String> {
        let others = SRIOV_HOSTS.into_iter().chain(GUARDED.map(|(node, _)| node));
        let others = others.chain(["theirs", OPERATOR_NODE]);
        (0..WORKERS).map(worker).chain(others.map(String::from))
    }

    pub async fn controller(&self, proxy: &Proxy) -> Controller {
        self.lab.controller_via(proxy, FLAGS).await
    }

    pub async fn add_worker(&mut self, number: usize) {
        self.workers.insert(number);
        self.lab.api.join(node(worker(number)).label(WORKER, "")).await;
        self.publish(&worker(number)).await;
    }

    pub async fn publish(&self, node: &str) {
        self.apply(features(node).label("seen", "true").attribute("gpu.kind", "name", "a")).await;
    }

    pub async fn put_inputs_right(&mut self) {
        self.version += 1;
        for name in self.lab.cidrs().await.keys() {
            self.publish(name).await;
            self.workloads.set_ready(name, true).await;
        }
        self.edit_rule(true).await;
        for hook in HOOKS {
            self.swap(hook, true).await;
        }
        self.edit_vfs(2).await;
    }

    /// Does what machines and requestors would meanwhile, and ends the faults whose time is up.
    pub async fn tend(&mut self) {
        self.age_faults().await;
        self.approve_holds().await;
        self.tend_work().await;
        self.tend_tools().await;
        for (index, name) in SRIOV_HOSTS.into_iter().enumerate() {
            if self.hosts[index].kernel.with(|it| it.is_rebooting) {
                self.hosts[index].goes_down().await;
                self.maybe_break(name).await;
                self.hosts[index].boot().await;
            }
        }
        for request in self.lab.api.list(REQUESTS).await {
            if request["status"]["phase"] == "Drained" {
                // Each is named after its node.
                let name = request["metadata"]["name"].as_str().unwrap_or_default();
                self.maybe_break(name).await;
                self.lab.api.delete(&format!("{REQUESTS}/{name}")).await;
            }
        }
        self.assert_nothing_has_exited();
        assert_eq!(self.lab.violations_so_far(), [""; 0]);
    }

    pub fn assert_nothing_has_exited(&mut self) {
        for (replica, (_, controller)) in self.replicas.iter_mut().enumerate() {
            assert_eq!(controller.exit_status(), None, "contained: replica {replica} has exited");
        }
        self.hosts.iter_mut().for_each(Host::assert_agent_has_not_ended);
        assert!(!self.lab.plane.servers.has_died(), "etcd or the API server has exited");
        assert!(!self.workloads.has_died(), "the controller manager or the scheduler has exited");
    }

    pub fn sample(&self, after: Duration) -> Result<Sample> {
        let process = &self.replicas[0].1;
        Ok(Sample {
            after,
            memory_bytes: process.anonymous_memory()?,
            descriptors: process.descriptors()?,
            threads: process.threads()?,
        })
    }
}

/// A failed run leaves the log of every process behind, since the lab's own folders go with it.
impl Drop for World<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let folder = crate::checkout().join(format!("target/chaos/seed-{}", self.history.seed));
            match self.lab.plane.copy_logs(&folder) {
                Ok(()) => eprintln!("--- the logs are kept in {}", folder.display()),
                Err(error) => eprintln!("--- cannot write to {}: {error}", folder.display()),
            }
        }
    }
}

pub fn worker(number: usize) -> String {
    format!("worker-{number}")
}
