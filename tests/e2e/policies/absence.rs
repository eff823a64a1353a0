//! A policy's ConfigMap, or a kind that it reads, goes missing.

use super::reads::{READS, ROOK, ceph_reports, gate, request_says};
use super::*;

async fn hold(lab: &Lab, policy: &str, text: &str) -> Value {
    let has_it = |status: &Value| entry(status, policy)["holds"][0].to_string().contains(text);
    entry(&lab.status(&format!("a hold on {policy} says {text:?}"), has_it).await, policy)["holds"]
        [0]
    .clone()
}

fn planned_holds(lab: &Lab) -> Value {
    lab.nodeward(["plan", "-o", "json"]).exits(4).json()["policyHolds"].take()
}

#[test]
fn the_defaults_of_spread_do_not_take_over_unapproved() {
    scenario(async |lab| {
        let data =
            json!({"source": "builtin:spread", "settings.yaml": "blockingPodSelectors: [app=job]"});
        let spread = policy_config_map("drain-order", "spread", data, None);
        let path = format!("{CONFIG_MAPS}/spread");
        lab.api.join(node("a")).await;
        lab.api
            .create_all([
                spread.clone(),
                service_account("default"),
                pool("all", json!({"drain": {"force": true}})),
            ])
            .await;
        lab.api.create_all([pod("protected", "job", "a"), drain_request("a", "a")]).await;
        let flags = format!("--enforce=drain --disable=cidr,labels {QUICK}");
        let controller = lab.controller(&flags).await;
        request_says(lab, "default/protected").await;

        lab.api.patch(&path, json!({"metadata": {"labels": null}})).await;
        let held = hold(lab, "spread", "MaintenancePool all").await;
        let digest = held["digest"].as_str().unwrap();
        request_says(lab, digest).await;
        assert_eq!(planned_holds(lab), json!([held]));
        eventually_prints(lab, "explain a", &["policy spread is held", digest]).await;

        // The defaults do not stand in for a ConfigMap that returns with a mistake either.
        lab.api.delete(&path).await;
        let mut broken = spread.clone();
        broken["data"]["settings.yaml"] = "blockingPodSelector: [app=job]".into();
        assert_eq!(swap(lab, broken, "Refused").await["running"], "");
        swap(lab, spread, "Running").await;
        request_says(lab, "default/protected").await;

        controller.stop().await;
        lab.api.delete(CONFIG_MAPS).await;
        let _controller = lab.controller(&flags).await;
        request_says(lab, digest).await;
        assert_eq!(lab.cordons().await, [""; 0]);

        hold(lab, "spread", digest).await;
        lab.nodeward(["approve", digest]).ok();
        until("the node is cordoned", async || lab.cordons().await == ["a"]).await;
        no_approvals(lab).await;
    });
}

#[test]
fn the_defaults_of_ranges_and_nfd_wait_for_their_config_maps_to_return() {
    scenario(async |lab| {
        let settings = "sizeByPods: {addressesPerPod: 1}";
        let ranges = policy_config_map(
            "cidr",
            "ranges",
            json!({"source": "builtin:ranges", "settings.yaml": settings}),
            None,
        );
        let nfd = policy_config_map("labels", "nfd", json!({"mode": "off"}), None);
        let flags =
            format!("--enforce=cidr,labels --disable=drain --cluster-cidr=10.0.0.0/8 {QUICK}");
        let _controller = lab.controller(&flags).await;
        swap(lab, ranges.clone(), "Running").await;
        swap(lab, nfd, "Off").await;

        lab.api.delete(CONFIG_MAPS).await;
        hold(lab, "ranges", "--cidr-policy").await;
        hold(lab, "nfd", "the built-in's defaults would take over").await;
        lab.api.create(node("a")).await;
        assert_says(waits(lab, "a", "PolicyNotLoaded").await, &["policy ranges is held"]);
        lab.api.apply(ranges).await;
        assert_eq!(lab.served("a").await, "10.0.0.0/25");
    });
}

#[test]
fn a_kind_that_has_gone_is_missing_input() {
    scenario(async |lab| {
        lab.api.apply_yaml(ROOK).await;
        lab.allow_reading("cephclusters.ceph.rook.io").await;
        ceph_reports(lab, "HEALTH_WARN").await;
        lab.api.join(node("a")).await;
        lab.api
            .create_all([
                gate(READS),
                pool("all", json!({"policies": ["gate"]})),
                drain_request("a", "a"),
            ])
            .await;
        let flags = "--enforce=drain --disable=cidr,labels --allow-reads=cephclusters.ceph.rook.io";
        let _controller = lab.controller(&format!("{flags} {QUICK}")).await;
        request_says(lab, "main reports HEALTH_WARN").await;

        lab.api.delete(&format!("{CRDS}/cephclusters.ceph.rook.io")).await;
        let held = hold(lab, "gate", "MaintenancePool all").await;
        assert_eq!(held["sources"], json!(["CephCluster rook-ceph/main"]));
        request_says(lab, "the CRD cephclusters.ceph.rook.io has gone").await;
        assert_eq!((planned_holds(lab), lab.cordons().await), (json!([held]), vec![]));

        lab.api.apply_yaml(ROOK).await;
        ceph_reports(lab, "HEALTH_OK").await;
        request_says(lab, r#""phase":"Drained""#).await;
    });
}

#[test]
fn a_labels_policy_keeps_its_keys_when_a_kind_that_it_reads_has_gone() {
    scenario(async |lab| {
        lab.api.apply_yaml(ROOK).await;
        lab.allow_reading("cephclusters.ceph.rook.io").await;
        ceph_reports(lab, "HEALTH_OK").await;
        let data = json!({"settings.yaml": "labels: {example.com/a: b}", "reads.yaml": READS});
        lab.api.create(policy_config_map("labels", "tags", data, Some(TAGGER_POLICY))).await;
        let flags = "--enforce=labels --disable=cidr,drain --allow-reads=cephclusters.ceph.rook.io";
        let _controller = lab.controller(&format!("{flags} {QUICK}")).await;
        lab.nodeward(["status", "--wait"]).ok();

        lab.api.delete(&format!("{CRDS}/cephclusters.ceph.rook.io")).await;
        let held = hold(lab, "tags", "Every key that policy tags sets on Nodes").await;
        assert_eq!(held["sources"], json!(["CephCluster rook-ceph/main"]));
    });
}

#[test]
fn a_standby_whose_watches_have_died_takes_over_with_fresh_lists() {
    const CEPH: &str = "/apis/ceph.rook.io/v1/namespaces/rook-ceph/cephclusters";
    scenario(async |lab| {
        lab.api.apply_yaml(ROOK).await;
        lab.allow_reading("cephclusters.ceph.rook.io").await;
        ceph_reports(lab, "HEALTH_OK").await;
        lab.api.create_all([gate(READS), pool("all", json!({"policies": ["gate"]}))]).await;
        let flags = format!(
            "--enforce=cidr,drain --disable=labels --allow-reads=cephclusters.ceph.rook.io {FLAGS} {QUICK}"
        );
        let leader = lab.controller(&flags).await;
        swap(lab, giving(25), "Running").await;
        policy_status(lab, "gate", "runs", |it| it["phase"] == "Running").await;
        let proxy = lab.another_proxy().await;
        let standby = lab.controller_via(&proxy, &flags).await;
        let loads = |policy: &str| {
            standby.log().lines().filter(|it| it.contains("loaded") && it.contains(policy)).count()
        };
        until("the standby is warm", async || loads("gate") == 1 && loads("mine") == 1).await;

        let _deaf = (proxy.cut_watch(CONFIG_MAPS).await, proxy.cut_watch(CEPH).await);
        swap(lab, giving(26), "Running").await;
        ceph_reports(lab, "HEALTH_WARN").await;
        standby.pause();
        leader.stop().await;
        lab.api.join(node("a")).await;
        lab.api.create(drain_request("a", "a")).await;
        standby.resume();

        assert_eq!(lab.served("a").await, "10.0.0.0/26");
        request_says(lab, "main reports HEALTH_WARN").await;
        assert_eq!((lab.cordons().await, loads("gate")), (vec![], 1));
    });
}

#[test]
fn a_policy_that_decides_beside_a_shadow_is_not_passed_over_when_its_record_goes() {
    scenario(async |lab| {
        let data =
            json!({"source": "builtin:spread", "settings.yaml": "blockingPodSelectors: [app=job]"});
        let jobs = policy_config_map("drain-order", "jobs", data, None);
        let spec = json!({"policies": ["spread", "jobs"], "drain": {"force": true}});
        lab.api.join(node("a")).await;
        lab.api.create_all([service_account("default"), pool("all", spec)]).await;
        lab.api.create(pod("protected", "job", "a")).await;
        let flags = format!("--enforce=drain --disable=cidr,labels {QUICK}");
        let controller = lab.controller(&flags).await;
        swap(lab, jobs.clone(), "Running").await;
        swap(lab, in_mode("shadow", jobs.clone()), "Running").await;
        controller.stop().await;

        lab.api.delete(&format!("{CONFIG_MAPS}/jobs.drain-order.last-good")).await;
        lab.api.create(drain_request("a", "a")).await;
        let _controller = lab.controller(&flags).await;
        request_says(lab, "the last good version of jobs has gone").await;
        lab.api.apply(jobs).await;
        request_says(lab, "default/protected").await;
        assert_eq!(lab.cordons().await, [""; 0]);
    });
}
