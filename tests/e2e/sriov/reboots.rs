//! Kernel arguments, sentinels, and boots that nobody asked for.

use super::*;

#[test]
fn a_second_policy_that_arrives_during_a_reboot_joins_that_nodes_slot() {
    sriov_scenario(json!({}), async |lab| {
        let bare = || Kernel::new(2).without_iommu();
        let (mut a, mut b) =
            (Host::join(lab, node("a"), bare()).await, Host::join(lab, node("b"), bare()).await);
        let _controller = configuring(lab).await;
        rollout_is(lab, "Complete").await;
        lab.api.create(sriov_policy("first", "eth0", 2, vfio())).await;
        a.goes_down().await;
        assert_eq!(
            changes(&a),
            [
                "run grubby --update-kernel=ALL --args=intel_iommu=on iommu=pt",
                "run systemctl reboot"
            ]
        );

        lab.api.create(sriov_policy("second", "eth1", 3, vfio())).await;
        a.reports("its spec has both", |state| state["spec"]["interfaces"][1].is_object()).await;
        a.boot().await;
        b.goes_down().await;
        b.boot().await;
        for host in [&a, &b] {
            host.gets(1, &[VFIO; 3]).await;
            assert_eq!((host.kernel.drivers(0), host.reboots()), (vec![VFIO; 2], 1));
        }
        no_slots(lab).await;
        assert_eq!(lab.cordons().await, ["a", "b"]);
    });
}

#[test]
fn a_reboot_that_changes_nothing_is_not_repeated() {
    sriov_scenario(json!({}), async |lab| {
        lab.api.create(sriov_policy("fast", "eth0", 2, vfio())).await;
        let mut a = Host::join(lab, node("a"), Kernel::new(1).without_iommu()).await;
        let _controller = configuring(lab).await;
        a.goes_down().await;
        a.kernel.with(|it| it.next_command_line.clear());
        a.boot().await;
        assert_says(
            fails_with(&a, "after a reboot").await,
            &["intel_iommu=on iommu=pt", "policy fast", "eth0"],
        );
        no_slots(lab).await;

        // Nor after another boot, or for another policy with the same cause.
        a.boot().await;
        lab.api.apply(sriov_policy("fast", "eth0", 3, vfio())).await;
        a.reports("it has failed again", |it| {
            it["spec"]["interfaces"][0]["numVfs"] == 3
                && it["status"]["digest"] == it["spec"]["digest"]
        })
        .await;
        goes_quiet(lab).await;
        assert_eq!(a.reboots(), 1);

        lab.nodeward(["retry", "a"]).ok();
        a.goes_down().await;
        a.boot().await;
        a.gets(0, &[VFIO; 3]).await;
    });
}

#[test]
fn a_sentinel_gets_one_reboot_and_the_slot_outlives_a_slow_boot_and_both_programs() {
    sriov_scenario(json!({}), async |lab| {
        let flags = format!("--enforce=drain --disable=cidr,labels,sriov {QUICK}");
        let (mut a, mut b) = (host(lab, "a").await, host(lab, "b").await);
        let controller = lab.controller(&flags).await;
        a.set_sentinel();
        a.goes_down().await;
        // Not earlier, or a slow drain would yield, and the node be cordoned twice.
        edit_pool(lab, json!({"drain": {"timeout": "2s"}})).await;
        b.set_sentinel();
        assert_says(lab.event("Node/a", "SlotStuck").await, &["its agent", "the reboot sentinel"]);
        controller.stop().await;
        let _controller = lab.controller(&flags).await;
        lab.renewals(4).await;
        assert_eq!((lab.cordons().await, b.reboots()), (vec!["a".into()], 0));

        a.kernel.boot();
        a.set_sentinel();
        a.start();
        a.reports("it is still set", |it| {
            it["status"]["warnings"].to_string().contains("still set after a reboot")
        })
        .await;
        a.start();
        lab.api.set_ready("a", true).await;

        // This one never comes back.
        b.goes_down().await;
        assert_says(
            lab.nodeward(["release", "--force", "b"]).ok(),
            &["its agent's need is dropped"],
        );
        no_slots(lab).await;
        goes_quiet(lab).await;
        assert!(
            lab.api.list(NODES).await.iter().all(|node| node["spec"]["unschedulable"].is_null())
        );
        assert_eq!(a.reboots(), 1);
    });
}

#[test]
fn after_a_boot_vfs_come_back_with_no_drain_and_are_offered_only_once_they_are_set_up() {
    sriov_scenario(json!({}), async |lab| {
        lab.api.create(sriov_policy("fast", "eth0", 2, vfio())).await;
        let (mut a, _controller) = (host(lab, "a").await, configuring(lab).await);
        a.gets(0, &[VFIO; 2]).await;
        let mut holder = pod("holder", "holder", "a");
        holder["spec"] = holding_vfs(holder["spec"].take(), "containers");
        lab.api.create(holder).await;
        let status = json!({"status": {"phase": "Running", "startTime": "2020-01-01T00:00:00Z"}});
        lab.api.patch("/api/v1/namespaces/default/pods/holder/status", status).await;

        a.kernel
            .with(|it| (it.hangs, it.nics[0].route) = (vec!["drivers_probe".into()], Some(false)));
        a.boot().await;
        hang_at(&a, "drivers_probe", async {}).await;
        a.reports("it is at work", |it| {
            it["status"]["bootID"] == "boot-1" && it["status"]["syncStatus"] == "InProgress"
        })
        .await;
        assert_eq!((a.kernel.file(Host::PLUGIN_CONFIG), plugin_restarts(lab)), (None, 1));

        resume(&a);
        a.gets(0, &[VFIO; 2]).await;
        assert_eq!((offered(&a), plugin_restarts(lab)), (vec!["fast 01:00.0#0-1".into()], 2));
        assert_says(lab.event("Node/a", "StalePods").await, &["default/holder"]);
        assert_eq!(lab.cordons().await, [""; 0]);
    });
}

#[test]
fn a_reboot_that_has_begun_keeps_its_slot_when_its_cause_goes() {
    sriov_scenario(json!({}), async |lab| {
        let mut a = Host::join(lab, node("a"), Kernel::new(1).without_iommu()).await;
        let _controller = configuring(lab).await;
        hang_at(&a, "grubby --update", lab.api.apply(sriov_policy("fast", "eth0", 2, vfio())))
            .await;
        delete_policy(lab, "fast").await;
        let is_told = |it: &Value| {
            it["spec"]["interfaces"].is_null() && it["status"]["digest"] == it["spec"]["digest"]
        };
        assert_eq!(a.reports("it has heard", is_told).await["status"]["need"]["scope"], "reboot");
        resume(&a);
        a.goes_down().await;
        assert_eq!(lab.api.get(&format!("{NODES}/a")).await["spec"]["unschedulable"], true);
        a.boot().await;
        no_slots(lab).await;

        // A reboot may be the only cure for a call that hangs.
        a.config.hang_timeout = std::time::Duration::from_secs(1);
        a.start();
        hang_at(&a, "sriov_numvfs 2", want(lab, 2)).await;
        a.set_sentinel();
        a.goes_down().await;
    });
}
