//! The current build carries on from what a release stored in the middle of every job.
//!
//! [`record`] tells how the cluster got there, and `tests/compat/README.md` how to record a release.

mod record;
mod recording;
mod upgrade;

use nodeward_lab::kernel::{Kernel, VF_DRIVER};
use nodeward_lab::manifests::*;
use nodeward_lab::{Ending, Host, RunPods, checkout, features};

use crate::support::*;
use recording::Recording;

const FLAGS: &str = "--enforce=all --cluster-cidr=10.0.0.0/16 --cidr-policy=mine";
const WORKERS: [&str; 3] = ["backed-off", "drained", "evicting"];
const SRIOV_HOSTS: [&str; 2] = ["nic-a", "nic-b"];
const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";

/// The run, the step and the node of the pod that is running.
const AT_WORK: &str = "patch work patching";

/// A DaemonSet selects on each of these labels. The removal of the first is held, that of the second
/// is held and approved, and the third has just been removed from one node.
const HELD: &str = "example.com/held";
const APPROVED: &str = "example.com/approved";
const RECENT: &str = "feature.node.kubernetes.io/recent";

#[test]
fn it_carries_on_from_what_0_1_0_stored() {
    scenario(async |lab| {
        carry_on(lab, Recording::read(&checkout().join("tests/compat/0.1.0/stored"))).await;
    });
}

#[test]
fn it_carries_on_from_what_0_2_0_stored() {
    scenario(async |lab| {
        carry_on(lab, Recording::read(&checkout().join("tests/compat/0.2.0/stored"))).await;
    });
}

async fn carry_on(lab: &Lab, recording: Recording) {
    lab.install_upstream_crds().await;
    lab.api.create(service_account("default")).await;
    let pods = RunPods::unchecked(&lab.api).await;
    pods.set(AT_WORK, Ending::Never);
    let mut hosts = recording.load(lab).await;
    let history = trips(lab, "patched").await;
    let addresses = lab.api.get(LEDGER).await["spec"].take();
    let drains = lab.api.get(DRAIN_LEDGER).await["spec"].take();
    let labels = lab.api.get(STATUS).await["status"]["labels"].take();

    let _controller = lab.controller(&format!("{FLAGS} {QUICK}")).await;
    hosts.iter_mut().for_each(Host::start);
    cidrs_carry_on(lab, &addresses).await;
    labels_carry_on(lab, &labels).await;
    the_rollout_carries_on(lab, &hosts).await;
    // 0.1.0 had no runs.
    if !lab.api.list(RUNS).await.is_empty() {
        the_run_carries_on(lab, &pods, &history).await;
    }
    drains_carry_on(lab, &drains).await;
    goes_quiet(lab).await;
}

async fn cidrs_carry_on(lab: &Lab, ledger: &Value) {
    assert_eq!(lab.served("claimed").await, ledger["claims"][0]["cidrs"][0]);
    let new = join(lab, node("new").pods(50)).await;
    assert!(new.ends_with("/25"), "{new} was not sized by the policy's last good version");
    assert_eq!(join(lab, node("cooling")).await, ledger["cooling"][0]["cidrs"][0]);
}

async fn labels_carry_on(lab: &Lab, stored: &Value) {
    let carriers = async |key| lab.api.list(&format!("{NODES}?labelSelector={key}")).await.len();
    until("the approval is used", async || carriers(APPROVED).await == 0).await;
    let status = lab.status("one hold is left", |it| it["labels"]["holdCount"] == 1).await;
    let hold = &status["labels"]["holds"][0];
    assert_eq!((&hold["keys"][0]["key"], &hold["nodeCount"]), (&json!(HELD), &json!(3)));
    assert_eq!(carriers(HELD).await, 3);

    let counted = |labels: &Value| {
        let recent = labels["recent"].as_array()?.iter().find(|it| it["key"] == RECENT)?;
        Some((recent["nodeCount"].as_u64()?, recent["among"].as_u64()?))
    };
    assert_eq!([stored, &status["labels"]].map(counted), [Some((1, 3)); 2]);

    lab.nodeward(["approve", hold["digest"].as_str().unwrap()]).ok();
    until("the held label goes", async || carriers(HELD).await == 0).await;
}

async fn the_rollout_carries_on(lab: &Lab, hosts: &[Host]) {
    for host in hosts {
        host.gets(0, &[VF_DRIVER; 4]).await;
    }
    let mut cordons = lab.cordons().await;
    cordons.retain(|node| SRIOV_HOSTS.contains(&node.as_str()));
    assert_eq!(cordons, SRIOV_HOSTS, "each is drained once, and the trial's node first");

    // Only the agent's record says which MTU the PF had before the policy raised it.
    let only_b = json!({"nodeSelector": {"kubernetes.io/hostname": "nic-b"}});
    lab.api.patch(&format!("{SRIOV_POLICIES}/fast"), json!({"spec": only_b})).await;
    hosts[0].gets(0, &[]).await;
    assert_eq!(hosts[0].kernel.with(|it| it.nics[0].mtu), 1500);
}

async fn trips(lab: &Lab, node: &str) -> Vec<Value> {
    let history = lab.api.get(&format!("{HISTORIES}/{node}")).await;
    history["spec"]["trips"].as_array().cloned().unwrap_or_default()
}

async fn the_run_carries_on(lab: &Lab, pods: &RunPods, history: &[Value]) {
    let runs = format!("{POOLS}/runs");
    until("the pool is paused", async || lab.api.get(&runs).await["status"]["paused"] == true)
        .await;
    lab.api.delete(&format!("{PAUSES}/freeze")).await;
    pods.end(AT_WORK, Ending::SUCCESS).await;
    until("the run has succeeded on both nodes", async || {
        let status = lab.api.get(&format!("{RUNS}/patch")).await["status"].take();
        status["phase"] == "Succeeded" && status["nodes"]["succeeded"] == 2
    })
    .await;
    assert_eq!(lab.api.list(RUN_PODS).await.len(), 2, "no work is repeated");
    until("its trip is recorded", async || trips(lab, "patching").await.len() == 1).await;
    assert_eq!((history.len(), &trips(lab, "patched").await[..]), (1, history));
}

async fn drains_carry_on(lab: &Lab, stored: &Value) {
    let entry = |ledger: &Value, list: &str, node: &str| {
        let mut entries = ledger[list].as_array().into_iter().flatten();
        entries.find(|it| it["node"] == node).unwrap_or_else(|| panic!("{node}: {ledger}")).clone()
    };
    let ledger = lab.api.get(DRAIN_LEDGER).await["spec"].take();
    for node in ["drained", "evicting"] {
        let [before, now] = [stored, &ledger].map(|ledger| entry(ledger, "slots", node));
        for field in ["id", "granted", "phase", "answered"] {
            assert_eq!(now[field], before[field], "{field} of the slot of {node}");
        }
    }
    let [before, now] = [stored, &ledger].map(|ledger| entry(ledger, "backoffs", "backed-off"));
    let attempts = now["attempts"].as_array().unwrap();
    assert!(attempts.iter().any(|it| it["ended"] == before["attempts"][0]["ended"]), "{now}");

    lab.api.delete(&format!("{BUDGETS}/stuck")).await;
    lab.nodeward(["retry", "backed-off"]).ok();
    release_when_drained(lab, &WORKERS).await;
}

/// Deletes each node's request once it is drained, and checks that every node is then in service.
async fn release_when_drained(lab: &Lab, nodes: &[&str]) {
    for node in nodes {
        let request = format!("{REQUESTS}/{node}");
        until(&format!("{node} is drained"), async || {
            lab.api.get(&request).await["status"]["phase"] == "Drained"
        })
        .await;
        lab.api.delete(&request).await;
    }
    no_slots(lab).await;
    assert_eq!(lab.api.list("/api/v1/namespaces/default/pods").await, [Value::Null; 0]);
    for node in lab.api.list(NODES).await {
        assert!(node["spec"]["unschedulable"].is_null(), "{node}");
    }
}
