//! The values that fit the chart to a platform, and to a team's conventions.

use super::*;

fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
    found.unwrap_or(&Value::Null)
}

#[test]
fn every_object_and_pod_has_the_common_labels_and_each_platform_gets_what_admits_the_pods() {
    let mut values = json!({
        "jobs": {"run": "enforce", "drain": "enforce"},
        "agent": {"enabled": true, "discovery": true, "discoveryConfig": {"core": {"sources": ["pci"]}}},
        "devicePlugin": {"enabled": true, "image": "example.com/plugin:1", "kubeletDirectory": "/data/kubelet"},
        "commonLabels": {"team": "nodes"},
        "commonAnnotations": {"owner": "a: b"},
        "platform": "gke",
    });
    let objects = chart::objects(&values);
    let own = objects.iter().filter(|it| it["kind"] != "CustomResourceDefinition");
    for object in own.flat_map(|it| [it, &it["spec"]["template"]]).filter(|it| !it.is_null()) {
        let metadata = &object["metadata"];
        assert_eq!(
            [&metadata["labels"]["team"], &metadata["annotations"]["owner"]],
            ["nodes", "a: b"],
            "{object}"
        );
    }
    let quota = find(&objects, "ResourceQuota", "nodeward-critical-pods");
    assert_says(quota.to_string(), &["system-cluster-critical", "system-node-critical"]);
    let agent = &find(&objects, "DaemonSet", "nodeward-agent")["spec"]["template"];
    assert_eq!(
        agent["metadata"]["annotations"]["nodeward.io/discovery-config"],
        "core:\n  sources:\n  - pci"
    );
    assert_says(agent.to_string(), &["--discovery-config=/etc/nodeward/discovery/nfd-worker.conf"]);
    assert!(
        !find(&objects, "DaemonSet", "nodeward-device-plugin")
            .to_string()
            .contains("plugins_registry")
    );

    values["platform"] = "openshift".into();
    let objects = chart::objects(&values);
    let constraint = |name| &find(&objects, "Role", name)["rules"][0]["resourceNames"][0];
    let constraints =
        ["nodeward-scc", "nodeward-agent-scc", "nodeward-device-plugin-scc"].map(constraint);
    assert_eq!(constraints, ["hostnetwork-v2", "privileged", "privileged"]);
    assert!(!find(&objects, "Deployment", "nodeward").to_string().contains("runAsUser"));
}

#[test]
fn the_controller_leaves_the_hosts_network_without_the_cidr_job_and_extra_objects_are_installed() {
    let extra =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Namespace }}-extra'}}";
    for (values, is_on_host, address) in [
        (json!({}), true, "status.hostIP"),
        (json!({"jobs": {"cidr": "disabled"}, "extraObjects": [extra]}), false, "status.podIP"),
        (
            json!({"jobs": {"cidr": "disabled"}, "controller": {"hostNetwork": true}}),
            true,
            "status.hostIP",
        ),
    ] {
        let objects = chart::objects(&values);
        let pod = &find(&objects, "Deployment", "nodeward")["spec"]["template"]["spec"];
        assert_eq!(pod["hostNetwork"], is_on_host);
        assert_says(pod.to_string(), &[address]);
        assert_eq!(find(&objects, "ConfigMap", "nodeward-system-extra").is_null(), is_on_host);
    }
}
