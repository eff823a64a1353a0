//! The further objects that a policy is given, with the `storage-healthy` example.

use super::*;

pub(super) const READS: &str = include_str!("../../../plugins/examples/storage-healthy/reads.yaml");

pub(super) const ROOK: &str = "
apiVersion: v1
kind: Namespace
metadata: {name: rook-ceph}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: cephclusters.ceph.rook.io}
spec:
  group: ceph.rook.io
  scope: Namespaced
  names: {kind: CephCluster, plural: cephclusters}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

pub(super) async fn ceph_reports(lab: &Lab, health: &str) {
    let metadata = json!({"name": "main", "namespace": "rook-ceph"});
    let status = json!({"ceph": {"health": health}});
    lab.api.apply(json!({"apiVersion": "ceph.rook.io/v1", "kind": "CephCluster", "metadata": metadata, "status": status})).await;
}

pub(super) fn gate(reads: &str) -> Value {
    policy_config_map("drain-order", "gate", json!({"reads.yaml": reads}), Some(STORAGE_HEALTHY))
}

pub(super) async fn request_says(lab: &Lab, text: &str) {
    let says =
        async || lab.api.get(&format!("{REQUESTS}/a")).await["status"].to_string().contains(text);
    until(&format!("the request says {text:?}"), says).await;
}

#[test]
fn decisions_wait_until_the_objects_can_be_read_and_then_follow_them() {
    scenario(async |lab| {
        lab.api.apply_yaml(ROOK).await;
        ceph_reports(lab, "HEALTH_WARN").await;
        lab.api.join(node("a")).await;
        lab.api
            .create_all([
                gate(READS),
                pool("all", json!({"policies": ["spread", "gate"]})),
                drain_request("a", "a"),
            ])
            .await;
        lab.expect_refusals();
        let flags = "--enforce=drain --disable=cidr,labels --allow-reads=cephclusters.ceph.rook.io";
        let controller = lab.controller(&format!("{flags} {QUICK}")).await;

        let waiting = policy_status(lab, "gate", "waits", |it| it["phase"] == "Waiting").await;
        assert_error(&waiting, &["cephclusters.ceph.rook.io", "forbidden"]);
        request_says(lab, "cephclusters.ceph.rook.io").await;
        controller.ready().await;

        lab.allow_reading("cephclusters.ceph.rook.io").await;
        request_says(lab, "main reports HEALTH_WARN").await;
        eventually_prints(lab, "explain a", &["main reports HEALTH_WARN"]).await;
        assert_eq!(lab.cordons().await, [""; 0]);
        let unserved = gate(&READS.replace("/v1", "/v2"));
        assert_error(&swap(lab, unserved, "Waiting").await, &["it is served at v1, not v2"]);
        ceph_reports(lab, "HEALTH_OK").await;
        request_says(lab, r#""phase":"Drained""#).await;
    });
}

#[test]
fn only_kinds_that_were_allowed_at_install_time_are_ever_asked_for() {
    scenario(async |lab| {
        let _controller = lab
            .controller(&format!("--disable=cidr,labels --allow-reads=configmaps {QUICK}"))
            .await;
        let unlisted = swap(lab, gate(READS), "Refused").await;
        assert_error(&unlisted, &["cephclusters.ceph.rook.io", "--allow-reads"]);
        let secrets =
            swap(lab, gate("[{name: ceph, apiVersion: v1, resource: secrets}]"), "Refused").await;
        assert_error(&secrets, &["no policy may read Secrets"]);
        assert!(
            lab.proxy
                .seen(|request| request.path.contains("ceph") || request.path.contains("secrets"))
                .is_empty()
        );

        let flag = offline("controller --allow-reads=secrets", "");
        assert_eq!(flag.code, Some(2));
        assert_says(flag.stderr, &["no policy may read Secrets"]);
    });
}

#[test]
fn a_slow_label_policy_gets_through_the_fleet_although_its_reads_never_keep_still() {
    scenario(async |lab| {
        lab.allow_reading("configmaps").await;
        let nodes = (0..400).map(|n| node(format!("n{n:03}")).label("misbehave", "toil"));
        lab.api.create_all(nodes).await;
        let data = json!({
            "settings.yaml": "labels: {example.com/seen: 'true'}",
            "reads.yaml": "[{name: a, apiVersion: v1, resource: configmaps, namespace: default}]",
        });
        lab.api.apply(policy_config_map("labels", "slow", data, Some(TAGGER_POLICY))).await;
        let flags = "--enforce=labels --disable=cidr,drain --allow-reads=configmaps";
        let _controller = lab.controller(&format!("{flags} {QUICK}")).await;

        let mut ticks = 0..;
        until("the last node has its label", async || {
            let metadata = json!({"name": "clock", "namespace": "default"});
            let data = json!({"tick": ticks.next().unwrap().to_string()});
            lab.api.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})).await;
            lab.api.get(&format!("{NODES}/n399")).await["metadata"]["labels"]["example.com/seen"] == "true"
        })
        .await;
    });
}

#[test]
fn a_kind_can_be_allowed_in_one_namespace() {
    scenario(async |lab| {
        lab.allow_reading("default/services").await;
        let flags = format!("--disable=cidr,labels --allow-reads=default/services {QUICK}");
        let _controller = lab.controller(&flags).await;
        let reading =
            |more| gate(&format!("[{{name: ceph, apiVersion: v1, resource: services{more}}}]"));
        for (more, named) in
            [("", "services in every namespace"), (", namespace: other", "other/services")]
        {
            assert_error(&swap(lab, reading(more), "Refused").await, &[named, "--allow-reads"]);
        }
        swap(lab, reading(", namespace: default"), "Running").await;
        assert!(!may(lab, "nodeward", "list services --namespace=kube-system"));
    });
}
