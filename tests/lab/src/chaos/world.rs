//! The cluster that chaos is let loose on, and what it must come to in the end.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::Sample;
use super::faults::Lasting;
use crate::kernel::Kernel;
use crate::manifests::{disruption_budget, pool, workload};
use crate::paths::{DRAIN_LEDGER, LEASE, NODES, REQUESTS, STATES, STATUS};
use crate::{
    Controller, Host, Lab, Proxy, Workloads, features, node, pod_cidrs, until, until_within,
};

const FLAGS: &str = "--enforce=all --cluster-cidr=10.0.0.0/19 --cidr-policy=mine \
    --leader-elect-retry-period=300ms --leader-elect-renew-deadline=3s --leader-elect-lease-duration=4s";

pub const WORKERS: usize = 12;
pub const MOST_SLOTS: usize = 2;
pub const HOOKS: [&str; 3] = ["cidr", "labels", "drain-order"];

/// Each kernel fails to make that many, which halts a rollout.
pub const TOO_MANY_VFS: u32 = 5;

/// One comes from a NodeFeature and one from a rule, and no valid input ever drops either.
const KEPT: [&str; 2] = ["feature.node.kubernetes.io/seen", "example.com/version"];

/// Only someone else has set these, on the node `theirs`.
const FOREIGN: &str = "example.com/foreign";

pub struct World<'a> {
    pub lab: &'a Lab,
    pub workloads: Workloads,
    /// The first is never killed, so that a leak would show.
    pub replicas: Vec<(Proxy, Controller)>,
    pub hosts: Vec<Host>,
    /// The workers that exist, by number.
    pub workers: BTreeSet<usize>,
    pub lasting: Vec<Lasting>,
    /// It counts the edits, so that each asks for something new.
    pub version: u32,
}

impl<'a> World<'a> {
    pub async fn build(lab: &'a Lab) -> Result<Self> {
        lab.install_roles().await;
        lab.install_crds().await;
        lab.install_upstream_crds().await;
        // An API server that has just started knows no role yet.
        lab.expect_refusals();
        lab.allow_cordons(MOST_SLOTS);
        lab.expect_one_trial_at_a_time().await;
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
        let mut world = Self {
            lab,
            workloads,
            replicas: Vec::new(),
            hosts: Vec::new(),
            workers: BTreeSet::new(),
            lasting: Vec::new(),
            version: 0,
        };
        let mut theirs = Value::from(node("theirs").label(FOREIGN, "yes"));
        theirs["spec"] =
            json!({"unschedulable": true, "taints": [{"key": FOREIGN, "effect": "NoSchedule"}]});
        let spec = json!({"maxUnavailable": 6, "policies": ["order"], "drain": {"timeout": "20s", "taintWaiting": true}});
        lab.api
            .create_all([
                theirs,
                pool("all", spec),
                workload("Deployment", "web", 6),
                disruption_budget("web", 5),
            ])
            .await;
        for number in 0..WORKERS / 2 {
            world.add_worker(number).await;
        }
        for name in ["nic-0", "nic-1", "nic-2"] {
            let kernel = Kernel::new(1);
            kernel.with(|it| it.refuses.push(format!("sriov_numvfs {TOO_MANY_VFS}")));
            world.hosts.push(Host::join(lab, node(name), kernel).await);
        }
        world.put_inputs_right().await;
        for _ in 0..2 {
            let proxy = lab.another_proxy().await;
            let controller = world.controller(&proxy).await;
            world.replicas.push((proxy, controller));
        }
        Ok(world)
    }

    pub async fn controller(&self, proxy: &Proxy) -> Controller {
        self.lab.controller_via(proxy, FLAGS).await
    }

    pub async fn add_worker(&mut self, number: usize) {
        self.workers.insert(number);
        self.lab.api.join(node(worker(number))).await;
        self.publish(&worker(number)).await;
    }

    pub async fn publish(&self, node: &str) {
        self.lab
            .api
            .apply(features(node).label("seen", "true").attribute("gpu.kind", "name", "a"))
            .await;
    }

    async fn put_inputs_right(&mut self) {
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
        self.age_faults();
        for host in self.hosts.iter_mut().filter(|host| host.kernel.with(|it| it.is_rebooting)) {
            host.goes_down().await;
            host.boot().await;
        }
        for request in
            self.lab.api.list(REQUESTS).await.iter().filter(|it| it["status"]["phase"] == "Drained")
        {
            self.lab
                .api
                .delete(&format!(
                    "{REQUESTS}/{}",
                    request["metadata"]["name"].as_str().unwrap_or_default()
                ))
                .await;
        }
        for (_, controller) in &mut self.replicas {
            assert_eq!(controller.exit_status(), None, "contained: a controller has exited");
        }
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

    /// With every input right and no fault left, all must be done, and then nothing more.
    pub async fn settle(&mut self) {
        while !self.lasting.is_empty() {
            self.age_faults();
        }
        for number in 0..WORKERS {
            if !self.workers.contains(&number) {
                self.add_worker(number).await;
            }
        }
        self.put_inputs_right().await;
        let mut last = None;
        until_within(Duration::from_secs(300), "everything has converged", async || {
            self.tend().await;
            let undone = self.undone().await;
            if undone != last {
                eprintln!("waiting: {}", undone.as_deref().unwrap_or("no longer"));
                last.clone_from(&undone);
            }
            undone.is_none().then_some(())
        })
        .await;

        let proxies: Vec<_> =
            self.replicas.iter().map(|(proxy, _)| proxy).chain([&self.lab.proxy]).collect();
        let writes = |is_lease: bool| {
            proxies
                .iter()
                .map(|proxy| proxy.seen(|it| it.is_write() && it.writes(LEASE) == is_lease).len())
                .sum::<usize>()
        };
        until("only the Lease is written", async || {
            let (renewals, others) = (writes(true), writes(false));
            until("the Lease has been renewed", async || writes(true) >= renewals + 20).await;
            writes(false) == others
        })
        .await;
    }

    async fn undone(&self) -> Option<String> {
        let (api, version) = (&self.lab.api, self.version.to_string());
        for node in api.list(NODES).await {
            let (name, labels) = (&node["metadata"]["name"], &node["metadata"]["labels"]);
            let is_marked = node["spec"]["unschedulable"] == true
                || node["spec"]["taints"].to_string().contains("nodeward.io");
            if pod_cidrs(&node).is_empty()
                || labels[KEPT[1]] != *version
                || labels["example.com/tag"] != *version
            {
                return Some(format!("{name} lacks its CIDR or its labels"));
            } else if is_marked && name != "theirs" {
                return Some(format!("live: {name} is cordoned or tainted"));
            }
        }
        for (host, state) in self.hosts.iter().zip(api.list(STATES).await) {
            let has_vfs =
                host.kernel.with(|it| it.nics[0].vfs.iter().map(|vf| vf.mtu).eq([self.mtu(); 2]));
            if !has_vfs
                || state["status"]["syncStatus"] != "Succeeded"
                || !state["status"]["need"].is_null()
            {
                return Some(format!("{} lacks its VFs, or has a need", host.config.node));
            }
        }
        if !api.list(REQUESTS).await.is_empty()
            || !api.get(DRAIN_LEDGER).await["spec"]["slots"].is_null()
        {
            return Some("live: a drain has not ended".into());
        }
        let conditions = api.get(STATUS).await["status"]["conditions"].take();
        conditions
            .as_array()
            .into_iter()
            .flatten()
            .find(|it| it["reason"] != "AsExpected")
            .map(|it| it["message"].to_string())
    }
}

pub fn worker(number: usize) -> String {
    format!("worker-{number}")
}
