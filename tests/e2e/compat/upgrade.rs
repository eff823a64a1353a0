//! The changelog's upgrade steps, in the middle of two drains and a rollout, with the replicas and
//! the agents of two releases side by side.
//!
//! `NODEWARD_PREVIOUS` names the unpacked archive of the earlier release. Without it, as in CI, this
//! build stands in for that release.

use std::fs;
use std::path::{Path, PathBuf};

use nodeward_lab::{Guest, chart};

use super::*;
use crate::agent_in_guest::{START_AGENT, has_vfs, vfs_of};

const KEPT: &str = "feature.node.kubernetes.io/kept";
const IS_BUILDING: &str = r#"grep -q '"isBuilding": true' /var/lib/nodeward/agent.json"#;

#[test]
#[ignore = "needs QEMU: cargo xtask test --full"]
fn an_upgrade_in_the_middle_of_drains_and_a_rollout_loses_nothing() {
    bare_scenario(async |lab| {
        let old = install_previous(lab).await;
        let mut old_pod = deployed_command(lab, &old).await;
        let old_leader = lab.start_controller(&mut old_pod).await;
        old_leader.leading().await;
        let old_standby = lab.start_controller(&mut old_pod).await;
        let mut guest = Guest::new(lab, &[&old, lab.program()]).unwrap();
        begin_work(lab, &mut guest).await;
        let before = stored(lab).await;

        tool(
            lab,
            "kubectl",
            "apply --server-side --force-conflicts -f -",
            &offline("crds", "").ok(),
        )
        .ok();
        helm(lab, "upgrade --reset-then-reuse-values", &chart::folder(), &json!({}));
        let new = deployed(lab, lab.program()).await;
        new.ready().await;
        // A change to a CRD ends the watches of its kind, so the lab's own begin only now.
        lab.expect_crds().await;
        // The API server also refuses new watches for a moment. This check waits until the lab's
        // watches have begun, so that they see the next node's claim in the AddressLedger.
        assert_eq!(lab.violations().await, [""; 0]);
        old_standby.stop().await;
        // The old leader serves a new node with a new agent, which must wait for the trial.
        let host = Host::join(lab, node("late"), Kernel::new(2)).await;
        lab.served("late").await;

        // A rolling update can hand the Lease to either release, in any order.
        old_leader.stop().await;
        takes_over(lab, &new, "first").await;
        assert_nothing_is_lost(lab, &before).await;
        let old_again = lab.start_controller(&mut old_pod).await;
        new.stop().await;
        takes_over(lab, &old_again, "second").await;
        assert_nothing_is_lost(lab, &before).await;
        let new = deployed(lab, lab.program()).await;
        old_again.stop().await;
        takes_over(lab, &new, "third").await;
        assert_nothing_is_lost(lab, &before).await;

        // The old agent finishes its trial under the new controller.
        guest.sh("kill -CONT $(cat /run/agent.pid)").await;
        has_vfs(lab, [4, 0]).await;
        host.gets(1, &[VF_DRIVER; 4]).await;
        // A new agent finishes what the old one has begun, and knows the MTU that it found.
        stop_agent_while_it_makes_vfs(lab, &mut guest, 6).await;
        guest.sh("while kill -9 $(cat /run/agent.pid); do sleep 0.3; done").await;
        guest.sh(START_AGENT).await;
        has_vfs(lab, [6, 0]).await;
        assert_eq!(vfs_of(&mut guest, "eth1").await, ["igbvf 4000"; 6].join(" "));
        host.gets(1, &[VF_DRIVER; 6]).await;
        crate::sriov::delete_policy(lab, "fast").await;
        let status =
            lab.status("the removal is held", |it| it["sriov"]["holds"][0].is_object()).await;
        lab.nodeward(["approve", status["sriov"]["holds"][0]["digest"].as_str().unwrap()]).ok();
        has_vfs(lab, [0, 0]).await;
        assert_eq!(guest.sh("cat /sys/class/net/eth1/mtu").await, "1500\n");

        finish_drains(lab).await;
        report_agents_updated(lab).await;
        lab.nodeward(["status", "--wait"]).ok();
        assert_eq!(stored(lab).await["cidrs"], before["cidrs"]);
    });
}

/// Installs the earlier release, and returns its program.
async fn install_previous(lab: &Lab) -> PathBuf {
    let (program, chart) = match std::env::var_os("NODEWARD_PREVIOUS").map(PathBuf::from) {
        Some(folder) => (folder.join("nodeward"), folder.join("deploy/chart")),
        None => (program(), chart::folder()),
    };
    // The guest has both programs on its path.
    let old = lab.plane.directory().join("previous-nodeward");
    std::os::unix::fs::symlink(fs::canonicalize(program).unwrap(), &old).unwrap();
    for args in [&["crds"][..], &["crds", "--compatible"]] {
        lab.api.apply_yaml(&lab.run(&old, args, "").ok()).await;
    }
    let values = json!({
        "jobs": {"cidr": "enforce", "labels": "enforce", "drain": "enforce", "sriov": "enforce"},
        "cidr": {"clusterCIDRs": ["10.0.0.0/16"]},
        "drain": {"defaultPool": {"enabled": false}},
        "agent": {"enabled": true, "discovery": true},
    });
    helm(lab, "install --create-namespace", &chart, &values);
    let spec =
        json!({"maxParallel": 3, "maxUnavailable": 3, "drain": {"force": true, "timeout": "1h"}});
    lab.api.create_all([pool("all", spec), service_account("default")]).await;
    lab.allow_cordons(3);
    old
}

fn helm(lab: &Lab, action: &str, chart: &Path, values: &Value) {
    let args = format!("{action} nodeward {} -n {} -f -", chart.display(), chart::NAMESPACE);
    tool(lab, "helm", &args, &values.to_string()).ok();
}

/// Leaves one node drained, one evicting, and the guest in the middle of a trial.
async fn begin_work(lab: &Lab, guest: &mut Guest) {
    for name in ["drained", "evicting", "guest"] {
        lab.api.join(node(name)).await;
        lab.served(name).await;
    }
    lab.api.create(features("drained").label("kept", "true")).await;
    lab.api.create(policy(2)).await;
    guest.boot().await.unwrap();
    // The agent of 0.1.0 does not load the VFs' driver.
    guest.sh("modprobe igbvf").await;
    guest.sh(&START_AGENT.replace("nodeward agent", "previous-nodeward agent")).await;
    has_vfs(lab, [2, 0]).await;
    no_slots(lab).await;

    record::leave_stuck_pods(lab, &["evicting"]).await;
    lab.api.create_all(["drained", "evicting"].map(|node| drain_request(node, node))).await;
    stop_agent_while_it_makes_vfs(lab, guest, 4).await;
    until("both drains have got as far as they can", async || {
        let slots = stored(lab).await["slots"].take();
        slots["drained"]["phase"] == "Drained" && slots["evicting"]["phase"] == "Evicting"
    })
    .await;
}

fn policy(vfs: u32) -> Value {
    sriov_policy("fast", "eth1", vfs, json!({"mtu": 4000}))
}

async fn stop_agent_while_it_makes_vfs(lab: &Lab, guest: &mut Guest, vfs: u32) {
    let stop = format!("until {IS_BUILDING}; do sleep 0.1; done; kill -STOP $(cat /run/agent.pid)");
    guest.sh(&format!("rm -f /run/stopped; ({stop}; touch /run/stopped) &")).await;
    lab.api.apply(policy(vfs)).await;
    guest.sh(&format!("until [ -e /run/stopped ]; do sleep 0.3; done; {IS_BUILDING}")).await;
}

/// Waits until a controller has taken the drain ledger, and has served a node with this name.
async fn takes_over(lab: &Lab, controller: &Controller, name: &str) {
    controller.leading().await;
    lab.api.join(node(name)).await;
    lab.served(name).await;
    let request = format!("{REQUESTS}/{name}");
    lab.api.create(drain_request(name, name)).await;
    until("the request waits", async || {
        lab.api.get(&request).await["status"]["phase"] == "Pending"
    })
    .await;
    lab.api.delete(&request).await;
}

/// What must outlast the upgrade: the slots, the trial, and the first nodes' CIDRs and labels.
async fn stored(lab: &Lab) -> Value {
    let mut stored = json!({});
    for slot in lab.api.get(DRAIN_LEDGER).await["spec"]["slots"].as_array().into_iter().flatten() {
        for field in ["id", "granted", "phase", "answered"] {
            stored["slots"][slot["node"].as_str().unwrap()][field] = slot[field].clone();
        }
    }
    for name in ["drained", "evicting"] {
        let node = get_node(lab, name).await;
        stored["cidrs"][name] = node["spec"]["podCIDRs"].clone();
        stored["labels"][name] = node["metadata"]["labels"].clone();
    }
    stored["trial"] = lab.api.get(&format!("{STATES}/guest")).await["spec"].take();
    stored
}

async fn assert_nothing_is_lost(lab: &Lab, before: &Value) {
    let mut now = stored(lab).await;
    // A later release may add labels of its own to a node that is out of service.
    for (node, labels) in now["labels"].as_object_mut().unwrap() {
        labels.as_object_mut().unwrap().retain(|key, _| before["labels"][node].get(key).is_some());
    }
    assert_eq!(now, *before);
}

/// Does what the DaemonSet controller would, which this cluster lacks.
async fn report_agents_updated(lab: &Lab) {
    let path = "/apis/apps/v1/namespaces/nodeward-system/daemonsets/nodeward-agent";
    let generation = lab.api.get(path).await["metadata"]["generation"].take();
    let status = json!({"status": {"observedGeneration": generation}});
    lab.api.patch(&format!("{path}/status"), status).await;
}

async fn finish_drains(lab: &Lab) {
    lab.api.delete(&format!("{BUDGETS}/stuck")).await;
    release_when_drained(lab, &["drained", "evicting"]).await;
    let labels = get_node(lab, "drained").await["metadata"]["labels"].take();
    assert_eq!(labels[KEPT], "true");
}
