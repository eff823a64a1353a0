//! The brake is for mistakes. What operators do every day must go through without an approval.

use nodeward_lab::kernel::{Kernel, VF_DRIVER};
use nodeward_lab::manifests::{feature_rules, pool, service_account, sriov_policy, workload};
use nodeward_lab::{Host, features};

use crate::labels::carried_by;
use crate::support::*;

const KERNEL: &str = "feature.node.kubernetes.io/kernel-version.major";
const GPU: &str = "feature.node.kubernetes.io/gpu";

fn running(name: &str, kernel: &str) -> Value {
    features(name).label("kernel-version.major", kernel).into()
}

#[test]
fn an_ordinary_day_needs_no_approval() {
    upstream_scenario(async |lab| {
        lab.allow_cordons(1);
        let mut driver = workload("DaemonSet", "driver", 0);
        driver["spec"]["template"]["spec"]["nodeSelector"] = json!({KERNEL: "5"});
        let mut plain = workload("DaemonSet", "not-on-gpus", 0);
        let lacking = json!({"matchExpressions": [{"key": GPU, "operator": "DoesNotExist"}]});
        plain["spec"]["template"]["spec"]["affinity"]["nodeAffinity"] = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [lacking]}});
        let vfs = |count| sriov_policy("fast", "eth0", count, json!({}));
        lab.api
            .create_all([pool("all", json!({})), service_account("default"), driver, plain, vfs(2)])
            .await;
        let mut hosts = Vec::new();
        for name in ["a", "b", "c"] {
            hosts.push(Host::join(lab, node(name), Kernel::new(1)).await);
            lab.api.create(running(name, "5")).await;
        }
        let _controller =
            lab.controller(&format!("--enforce=all --cluster-cidr=10.0.0.0/16 {QUICK}")).await;
        let sync = || lab.nodeward(["status", "--wait"]).ok();
        sync();

        // A rule is added, and later goes with its label, which nothing uses.
        lab.api
            .create(feature_rules("site", json!([{"name": "all", "labels": {"site": "one"}}])))
            .await;
        sync();
        carried_by(lab, "feature.node.kubernetes.io/site", 3).await;
        lab.api.delete(&format!("{RULES}/site")).await;
        sync();
        carried_by(lab, "feature.node.kubernetes.io/site", 0).await;

        lab.api.apply(vfs(3)).await;
        for host in &hosts {
            host.gets(0, &[VF_DRIVER; 3]).await;
        }
        no_slots(lab).await;

        // The fleet grows fivefold with nodes that a DaemonSet avoids, and shrinks again.
        let extra: Vec<_> = (0..12).map(|n| format!("gpu-{n}")).collect();
        lab.api.create_all(extra.iter().map(node)).await;
        lab.api.create_all(extra.iter().map(|name| features(name).label("gpu", "true"))).await;
        carried_by(lab, GPU, 12).await;
        lab.all_served().await;
        for name in &extra {
            delete_node(lab, name).await;
            lab.api.delete(&format!("{OWN_FEATURES}/{name}")).await;
        }

        // Each node reboots into a new kernel, and its worker reports that once it is back in service.
        for host in &hosts {
            host.set_sentinel();
        }
        for upgraded in 1..=hosts.len() {
            let is_next = |host: &Host| host.kernel.with(|it| it.is_rebooting);
            let next = until_some("a node reboots", async || hosts.iter().position(is_next)).await;
            let host = &mut hosts[next];
            host.goes_down().await;
            host.boot().await;
            let name = host.config.node.clone();
            until("it is back", async || {
                get_node(lab, &name).await["spec"]["unschedulable"] != true
            })
            .await;
            lab.api.apply(running(&name, "6")).await;
            carried_by(lab, &format!("{KERNEL}=6"), upgraded).await;
        }

        sync();
        for status in lab.status_history().await {
            let jobs = ["cidr", "labels", "sriov"].map(|job| &status[job]);
            let mut all = jobs.into_iter().chain(status["policies"].as_array().unwrap());
            assert!(all.all(|it| it["holds"][0].is_null()), "{status}");
        }
    });
}
