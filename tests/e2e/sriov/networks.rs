//! SriovNetworks and their NetworkAttachmentDefinitions, and the operator's objects that are not read.

use super::*;

const NETWORKS: &str =
    "/apis/sriovnetwork.openshift.io/v1/namespaces/nodeward-system/sriovnetworks";
const DEFINITIONS: &str = "/apis/k8s.cni.cncf.io/v1/network-attachment-definitions";

fn of_operator(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "sriovnetwork.openshift.io/v1", "kind": kind, "metadata": {"name": name, "namespace": "nodeward-system"}, "spec": spec})
}

async fn definitions_are(lab: &Lab, expected: &[&str]) -> Vec<Value> {
    until_some(&format!("the definitions are {expected:?}"), async || {
        let all = lab.api.list(DEFINITIONS).await;
        let key = |it: &Value| {
            ["namespace", "name"].map(|key| it["metadata"][key].as_str().unwrap()).join("/")
        };
        let is_adopted = all.iter().all(|it| it["metadata"]["ownerReferences"].is_null());
        (is_adopted && all.iter().map(key).eq(expected.iter().copied())).then_some(all)
    })
    .await
}

#[test]
fn a_network_gets_its_definition_the_operators_is_adopted_and_none_goes_with_the_crd() {
    sriov_scenario(json!({}), async |lab| {
        let mut old =
            of_operator("SriovNetwork", "old", json!({"resourceName": "fast", "vlan": 7}));
        old["metadata"]["finalizers"] = json!(["netattdef.finalizers.sriovnetwork.openshift.io"]);
        let uid = lab.api.create(old).await["metadata"]["uid"].take();
        let theirs = r#"{ "cniVersion":"0.3.1", "name":"old","type":"sriov","vlan":7,"vlanQoS":0,"ipam":{} }"#;
        let owner = json!({"apiVersion": "sriovnetwork.openshift.io/v1", "kind": "SriovNetwork", "name": "old", "uid": uid});
        let metadata = json!({"name": "old", "namespace": "nodeward-system", "ownerReferences": [owner], "annotations": {"k8s.v1.cni.cncf.io/resourceName": "openshift.io/fast"}});
        let definition = json!({"apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition", "metadata": metadata, "spec": {"config": theirs}});
        tool(lab, "kubectl", "create -f -", &definition.to_string()).ok();
        let spec = json!({"resourceName": "fast", "networkNamespace": "default", "trust": "on", "ipam": r#"{"type": "static"}"#, "metaPlugins": r#"{"type": "tuning"}, {"type": "vrf"}"#});
        let mut tenants = of_operator(
            "SriovNetwork",
            "tenants",
            json!({"resourceName": "fast", "networkNamespace": "kube-system"}),
        );
        tenants["metadata"]["namespace"] = "default".into();
        lab.api.create_all([of_operator("SriovNetwork", "new", spec), tenants]).await;
        let _host = host(lab, "a").await;
        assert_says(
            lab.nodeward(["plan"]).exits(3).stdout,
            &[
                "create the NetworkAttachmentDefinition default/new",
                "adopt the",
                "may set networkNamespace",
            ],
        );

        let _controller = configuring(lab).await;
        let all = definitions_are(lab, &["default/new", "nodeward-system/old"]).await;
        assert_eq!(all[1]["spec"]["config"], theirs);
        assert_eq!(
            all[0]["metadata"]["annotations"]["k8s.v1.cni.cncf.io/resourceName"],
            "openshift.io/fast"
        );
        let sriov = json!({"type": "sriov", "vlan": 0, "vlanQoS": 0, "trust": "on", "logLevel": "info", "ipam": {"type": "static"}});
        assert_eq!(
            serde_json::from_str::<Value>(all[0]["spec"]["config"].as_str().unwrap()).unwrap(),
            json!({"cniVersion": "1.0.0", "name": "new", "plugins": [sriov, {"type": "tuning"}, {"type": "vrf"}]})
        );

        let new = format!("{NETWORKS}/new");
        lab.api
            .patch(&new, json!({"spec": {"ipam": "{", "networkNamespace": "kube-public"}}))
            .await;
        assert_says(lab.event("SriovNetwork/new", "Invalid").await, &["ipam is not valid JSON"]);
        definitions_are(lab, &["default/new", "nodeward-system/old"]).await;
        lab.api.patch(&new, json!({"spec": {"ipam": null}})).await;
        definitions_are(lab, &["kube-public/new", "nodeward-system/old"]).await;
        lab.api.delete(&new).await;
        definitions_are(lab, &["nodeward-system/old"]).await;

        tool(lab, "kubectl", "delete crd sriovnetworks.sriovnetwork.openshift.io", "").ok();
        lab.event("NetworkAttachmentDefinition/old", "NetworkMissing").await;
        assert_says(lab.nodeward(["plan"]).ok(), &["NetworkMissing", "namespace nodeward-system"]);
        goes_quiet(lab).await;
        definitions_are(lab, &["nodeward-system/old"]).await;
    });
}

#[test]
fn deleting_the_operators_namespace_deletes_no_definition() {
    sriov_scenario(json!({}), async |lab| {
        tool(lab, "kubectl", "create namespace old", "").ok();
        let mut network = of_operator(
            "SriovNetwork",
            "fast",
            json!({"resourceName": "fast", "networkNamespace": "default"}),
        );
        network["metadata"]["namespace"] = "old".into();
        lab.api.create(network).await;
        let _host = host(lab, "a").await;
        let _controller = lab.controller(&format!("{FLAGS} --sriov-namespace=old {QUICK}")).await;
        definitions_are(lab, &["default/fast"]).await;

        // The second command is what the namespace controller would do.
        tool(lab, "kubectl", "delete namespace old --wait=false", "").ok();
        tool(lab, "kubectl", "delete sriovnetworks --all -n old", "").ok();
        lab.event("NetworkAttachmentDefinition/fast", "NetworkMissing").await;
        definitions_are(lab, &["default/fast"]).await;
    });
}

#[test]
fn plan_names_each_kind_and_field_that_is_not_read() {
    let objects = json!([
        of_operator("SriovIBNetwork", "ib", json!({"resourceName": "ib"})),
        of_operator("SriovNetworkPoolConfig", "all", json!({"rdmaMode": "exclusive", "maxUnavailable": "100%", "nodeSelector": {}})),
        of_operator("SriovOperatorConfig", "default", json!({"disableDrain": true, "enableInjector": false, "configurationMode": "daemon"})),
        {"apiVersion": "nfd.openshift.io/v1alpha1", "kind": "NodeFeatureRule", "metadata": {"name": "virt"}},
        {"apiVersion": "sriovnetwork.openshift.io/v1", "kind": "SriovNetwork", "metadata": {"name": "theirs", "namespace": "operator"}, "spec": {"resourceName": "fast", "networkNamespace": "default"}},
        Value::from(node("a")),
    ]);
    let plan = offline("plan -f - -o json", objects.to_string()).json();
    assert_eq!(plan["sriov"]["problems"][0]["reason"], "NoAgent");
    let messages =
        plan["notRead"].as_array().unwrap().iter().map(|it| it["message"].as_str().unwrap());
    let expected = [
        "nfd.openshift.io",
        "InfiniBand",
        "maxParallel",
        "ib_core.netns_mode",
        "drain.skipEviction",
    ];
    assert_eq!(messages.clone().count(), expected.len(), "{plan}");
    assert_says(messages.collect::<String>(), &expected);
}

#[test]
fn plan_and_status_name_what_is_in_another_namespace_and_why_a_policy_matches_nothing() {
    sriov_scenario(json!({}), async |lab| {
        let _host = host(lab, "a").await;
        let mut stray = sriov_policy("stray", "eth0", 1, json!({}));
        stray["metadata"]["namespace"] = "default".into();
        let address =
            json!({"nicSelector": {"pfNames": ["eth1"], "rootDevices": ["0000:09:00.0"]}});
        let label = json!({"nodeSelector": {"fast": "yes"}});
        let group = json!({"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureGroup", "metadata": {"name": "team", "namespace": "default"}, "spec": {"featureGroupRules": []}});
        lab.api
            .create_all([
                stray,
                group,
                sriov_policy("address", "", 1, address),
                sriov_policy("label", "eth0", 1, label),
            ])
            .await;
        let _controller = lab.controller(&format!("--disable=cidr,drain,run {QUICK}")).await;
        for command in ["status --wait", "plan"] {
            let expected = [
                "--sriov-namespace",
                "--nfd-namespace",
                "the label fast=yes",
                "eth1 on node a, but rootDevices does not allow 0000:02:00.0",
            ];
            assert_says(lab.nodeward(command.split(' ')).ok(), &expected);
        }
    });
}
