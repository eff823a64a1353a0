//! medik8s's NodeMaintenance.

use super::*;

#[test]
fn it_evicts_a_pod_that_has_no_controller_and_the_node_is_back_when_the_object_is_gone() {
    upstream_scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        let mut bare = pod("bare", "bare", "a");
        bare["metadata"]["finalizers"] = json!(["example.com/slow"]);
        bare["spec"]["terminationGracePeriodSeconds"] = 0.into();
        place(lab, [bare, owned_pod("cni", "DaemonSet", "a")]).await;
        lab.api
            .create_all([medik8s_maintenance("disk", "a"), medik8s_maintenance("typo", "z")])
            .await;
        let _controller = serving(lab).await;
        medik8s_says(lab, "typo", "Failed", "no such node").await;
        let path = format!("{MEDIK8S}/disk");
        until("the pod is pending", async || {
            lab.api.get(&path).await["status"]["pendingPods"] == json!(["bare"])
        })
        .await;
        let status = medik8s_says(lab, "disk", "Running", "").await;
        assert_eq!(status["pendingPodsRefs"], json!([{"namespace": "default", "name": "bare"}]));

        lab.api.patch(&pod_path("bare"), json!({"metadata": {"finalizers": null}})).await;
        let status = medik8s_says(lab, "disk", "Succeeded", "").await;
        assert_eq!(
            [&status["totalpods"], &status["evictionPods"], &status["drainProgress"]],
            [2, 1, 100]
        );
        eventually_prints(lab, "explain a", &["medik8s", "NodeMaintenance disk: a new disk"]).await;
        delete(lab, MEDIK8S, "disk").await;
        assert!(!is_cordoned(lab, "a").await);
    });
}

#[test]
fn an_edit_of_the_node_is_refused_and_only_force_takes_the_node_back_until_a_retry() {
    upstream_scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        lab.api.create(medik8s_maintenance("disk", "a")).await;
        let _controller = draining(lab, SERVE).await;
        medik8s_says(lab, "disk", "Succeeded", "").await;
        let path = format!("{MEDIK8S}/disk");
        lab.api.patch(&path, json!({"spec": {"nodeName": "b"}})).await;
        medik8s_says(lab, "disk", "Failed", "spec.nodeName").await;
        assert!(is_cordoned(lab, "a").await);
        lab.api.patch(&path, json!({"spec": {"nodeName": "a"}})).await;
        medik8s_says(lab, "disk", "Succeeded", "").await;

        lab.nodeward(["release", "--force", "a"]).ok();
        medik8s_says(lab, "disk", "Failed", "released by force").await;
        no_slots(lab).await;
        assert_eq!(lab.api.get(&path).await["metadata"]["finalizers"], Value::Null);
        lab.nodeward(["retry", "a"]).ok();
        medik8s_says(lab, "disk", "Succeeded", "").await;
        assert_eq!(lab.cordons().await, ["a", "a"]);
    });
}
