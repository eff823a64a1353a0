//! A node is drained only once its volumes are detached, and is back only once it works.

use super::*;

async fn set_network(lab: &Lab, name: &str, is_up: bool) {
    let network =
        json!({"type": "NetworkUnavailable", "status": if is_up { "False" } else { "True" }});
    let conditions = json!([{"type": "Ready", "status": "True"}, network]);
    let path = format!("{NODES}/{name}/status");
    lab.api.patch(&path, json!({"status": {"conditions": conditions}})).await;
}

async fn set_pod_ready(lab: &Lab, name: &str, is_ready: bool) {
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let status = json!({"status": {"phase": "Running", "conditions": [ready]}});
    lab.api.patch(&format!("{}/status", pod_path(name)), status).await;
}

async fn holder_waits_until(lab: &Lab, what: &str) {
    pool_status(lab, what, |status| status["slots"][0]["message"].to_string().contains(what)).await;
}

#[test]
fn a_node_keeps_its_slot_until_its_network_and_its_daemons_are_back() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        lab.api.create(service_account("default")).await;
        for name in ["cni", "crashing", "gpu"] {
            lab.api
                .create_all([workload("DaemonSet", name, 0), owned_pod(name, "DaemonSet", "a")])
                .await;
            set_pod_ready(lab, name, name != "crashing").await;
        }
        ask(lab, &["a", "b"]).await;
        let controller = draining(lab, "").await;
        drained(lab, "a").await;

        set_network(lab, "a", false).await;
        set_pod_ready(lab, "cni", false).await;
        lab.api.delete(&pod_path("gpu")).await;
        release(lab, "a").await;
        holder_waits_until(lab, "NetworkUnavailable").await;

        // The Node remembers the daemons too.
        controller.stop().await;
        lab.api.delete(DRAIN_LEDGER).await;
        set_network(lab, "a", true).await;
        let _controller = draining(lab, "").await;
        holder_waits_until(lab, "pod default/cni is Ready again").await;
        eventually_prints(lab, "explain a", &["pod default/cni is Ready again"]).await;
        set_pod_ready(lab, "cni", true).await;
        holder_waits_until(lab, "DaemonSet default/gpu has a Ready pod").await;
        assert_eq!((lab.cordons().await, is_cordoned(lab, "a").await), (vec!["a".into()], true));

        let elsewhere = json!({"spec": {"template": {"spec": {"nodeSelector": {"gpu": "yes"}}}}});
        lab.api.patch("/apis/apps/v1/namespaces/default/daemonsets/gpu", elsewhere).await;
        drained(lab, "b").await;
    });
}

#[test]
fn a_node_is_not_drained_while_an_evicted_pods_volume_is_attached() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        lab.api.create(service_account("default")).await;
        for (name, kind) in [("db", "StatefulSet"), ("logs", "DaemonSet")] {
            let mut pod = owned_pod(name, kind, "a");
            pod["spec"]["volumes"] =
                json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
            let claim = json!({
                "apiVersion": "v1", "kind": "PersistentVolumeClaim",
                "metadata": {"name": name, "namespace": "default"},
                "spec": {"volumeName": name, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
            });
            let attachment = json!({
                "apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": name},
                "spec": {"attacher": "disk.example.com", "nodeName": "a", "source": {"persistentVolumeName": name}},
            });
            lab.api.create_all([pod, claim, attachment]).await;
        }
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        assert_says(says(lab, "a", "VolumeAttached").await, &["volume db"]);
        lab.api.delete("/apis/storage.k8s.io/v1/volumeattachments/db").await;
        drained(lab, "a").await;
    });
}

#[test]
fn a_drained_node_that_is_deleted_stays_out_while_asked_for_and_is_cordoned_on_its_return() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        ask(lab, &["a", "b"]).await;
        let _controller = draining(lab, "").await;
        drained(lab, "a").await;
        delete_node(lab, "a").await;
        let is_deleted = |status: &Value| status["slots"][0]["reason"] == "NodeDeleted";
        let status = pool_status(lab, "it is missed", is_deleted).await;
        assert_eq!(status["nodes"]["unavailable"], 1);

        lab.api.join(node("a")).await;
        until("it is cordoned again", async || lab.cordons().await == ["a", "a"]).await;
        pool_status(lab, "it is drained", |status| status["slots"][0]["reason"] == "Drained").await;

        delete_node(lab, "a").await;
        pool_status(lab, "it is missed", is_deleted).await;
        release(lab, "a").await;
        drained(lab, "b").await;
    });
}
