//! NVIDIA's NodeMaintenance.

use std::ops::ControlFlow;

use super::*;

fn evicting_gpus() -> Value {
    json!({"force": true, "podEvictionFilters": [{"byResourceNameRegex": "nvidia.com/gpu-*"}]})
}

/// Returns the reasons that the object's condition Ready has had since a version, up to its deletion.
async fn reasons_since(lab: &Lab, version: String) -> Vec<Value> {
    let mut reasons = Vec::new();
    let each = |object: Value, is_deleted| {
        reasons.push(condition(&object["status"], "Ready")["reason"].clone());
        if is_deleted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    lab.api.watch(NVIDIA, version, each).await.unwrap();
    reasons.retain(|reason| !reason.is_null() && reason != "Cordon");
    reasons.dedup();
    reasons
}

#[test]
fn its_requestor_sees_each_state_in_order_and_the_node_is_back_when_the_object_is_gone() {
    upstream_scenario(async |lab| {
        cluster(lab, &["a"], json!({"paused": true})).await;
        let mut gpu = pod_using("gpu", "nvidia.com/gpu", "a");
        gpu["metadata"]["ownerReferences"] = Value::Null;
        gpu["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
        place(lab, [gpu, owned_pod("job", "Job", "a"), owned_pod("web", "ReplicaSet", "a")]).await;
        let (version, path) = (lab.api.version(NVIDIA).await, format!("{NVIDIA}/driver"));
        let spec = json!({"waitForPodCompletion": {"podSelector": "app=job"}, "drainSpec": evicting_gpus()});
        lab.api.create(nvidia_maintenance("driver", "a", spec)).await;
        let _controller = serving(lab).await;
        let pending = nvidia_says(lab, "driver", "Pending", "paused").await;
        assert_eq!(pending["metadata"]["finalizers"], Value::Null);
        assert_eq!(
            pending["metadata"]["ownerReferences"][0]["uid"],
            get_node(lab, "a").await["metadata"]["uid"]
        );

        edit_pool(lab, json!({"paused": false})).await;
        let waiting = nvidia_says(lab, "driver", "WaitForPodCompletion", "default/job").await;
        assert_eq!(waiting["status"]["waitForCompletion"], json!(["default/job"]));
        lab.api.delete(&pod_path("job")).await;
        let blocked = nvidia_says(lab, "driver", "Draining", "emptyDir").await;
        let counts = json!({"totalPods": 2, "evictionPods": 1, "drainProgress": 0, "waitForEviction": ["default/gpu"]});
        assert_eq!(blocked["status"]["drain"], counts);

        lab.api.patch(&path, json!({"spec": {"drainSpec": {"deleteEmptyDir": true}}})).await;
        let ready = nvidia_is(lab, "driver", "Ready").await;
        assert_eq!(condition(&ready["status"], "Ready")["status"], "True");
        assert_eq!(
            ready["status"]["drain"],
            json!({"totalPods": 2, "evictionPods": 1, "drainProgress": 100})
        );
        assert!(ready["metadata"]["annotations"]["maintenance.nvidia.com/ready-time"].is_string());
        assert_eq!(pod_names(lab).await, ["web"]);

        let mut conditions = ready["status"]["conditions"].as_array().unwrap().clone();
        let failed = json!({"type": "RequestorFailed", "status": "True", "reason": "FailedMaintenance", "message": "no driver", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        conditions.push(failed.clone());
        lab.api
            .patch(&format!("{path}/status"), json!({"status": {"conditions": conditions}}))
            .await;
        let object = nvidia_says(lab, "driver", "RequestorFailed", "no driver").await;
        assert_eq!(condition(&object["status"], "RequestorFailed"), &failed);

        delete(lab, NVIDIA, "driver").await;
        assert!(!is_cordoned(lab, "a").await);
        let order =
            ["Pending", "WaitForPodCompletion", "Draining", "Ready", "RequestorFailed", "Pending"];
        assert_eq!(reasons_since(lab, version).await, order);
        assert_says(
            trips(lab, "a", 1).await.to_string(),
            &["NodeMaintenance default/driver", "no driver"],
        );
    });
}

#[test]
fn objects_for_one_node_take_turns_and_a_deletion_waits_for_additional_requestors() {
    upstream_scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        place(lab, [owned_pod("web", "ReplicaSet", "a")]).await;
        let _controller = serving(lab).await;
        let path = format!("{NVIDIA}/first");
        lab.api
            .create(nvidia_maintenance("first", "a", json!({"additionalRequestors": ["network"]})))
            .await;
        nvidia_is(lab, "first", "Ready").await;
        lab.api.create(nvidia_maintenance("second", "a", json!({"drainSpec": {}}))).await;
        lab.api.delete(&path).await;
        lab.api.patch(&path, json!({"spec": {"cordon": false}})).await;
        lab.api.create(nvidia_maintenance("third", "a", json!({"cordon": false}))).await;
        nvidia_says(lab, "third", "Pending", "spec.cordon").await;
        nvidia_says(lab, "second", "Pending", "first has the node first").await;
        nvidia_is(lab, "first", "Ready").await;
        assert_eq!(pod_names(lab).await, ["web"]);

        lab.api.patch(&path, json!({"spec": {"additionalRequestors": null}})).await;
        is_gone(lab, &path).await;
        nvidia_is(lab, "second", "Ready").await;
        assert_eq!(pod_names(lab).await, [""; 0]);
        assert_says(lab.nodeward(["release", "a"]).ok(), &["nvidia has it"]);
        assert_eq!(lab.cordons().await, ["a"]);
    });
}

#[test]
fn each_field_that_cannot_be_honoured_is_refused_by_name() {
    for (spec, cause) in [
        (json!({"cordon": false}), "spec.cordon"),
        (json!({"drainSpec": {"podSelector": "a=b=c"}}), "spec.drainSpec.podSelector"),
        (json!({"drainSpec": {"podEvictionFilters": [{}]}}), "byResourceNameRegex"),
        (
            json!({"drainSpec": {"podEvictionFilters": [{"byResourceNameRegex": "*"}]}}),
            "no regular expression",
        ),
        (
            json!({"waitForPodCompletion": {"podSelector": "in ("}}),
            "spec.waitForPodCompletion.podSelector",
        ),
        (json!({"drainSpec": {"gracePeriod": 1}}), "gracePeriod"),
    ] {
        let objects = [node("a").into(), nvidia_maintenance("driver", "a", spec)];
        assert_says(
            on_files("plan --serve=nvidia", &objects).exits(1).stderr,
            &["NodeMaintenance driver", cause],
        );
    }
}

#[test]
#[ignore = "needs ../shared/data: cargo xtask test --full"]
fn upstream_data_examples_are_served_under_the_tools_own_crds() {
    scenario(async |lab| {
        let file = |name: &str| upstream_data().join("maintenance").join(name);
        for tool in ["nvidia", "medik8s-maintenance"] {
            lab.api
                .apply_yaml(&std::fs::read_to_string(file(tool).join("crd.yaml")).unwrap())
                .await;
        }
        cluster(lab, &["wokrer-01", "set-by-test", "node02"], json!({"maxParallel": 3})).await;
        let pods = [
            owned_pod("example-workload", "Job", "set-by-test"),
            owned_pod("web", "Job", "node02"),
        ];
        place(lab, pods.into_iter().chain([pod_using("gpu", "nvidia.com/gpu", "wokrer-01")])).await;
        for name in [
            "nvidia/example-readme",
            "nvidia/example-e2e",
            "medik8s-maintenance/example-with-status",
        ] {
            tool(lab, "kubectl", &format!("apply -f {}.yaml", file(name).display()), "").ok();
        }
        let _controller = draining(lab, "--serve=nvidia,medik8s").await;
        for name in ["my-maintenance-operation", "set-by-test"] {
            assert_eq!(nvidia_is(lab, name, "Ready").await["status"]["drain"]["evictionPods"], 1);
        }
        assert_eq!(
            medik8s_says(lab, "nodemaintenance-sample", "Succeeded", "").await["totalpods"],
            1
        );
        assert_eq!(pod_names(lab).await, [""; 0]);
    });
}
