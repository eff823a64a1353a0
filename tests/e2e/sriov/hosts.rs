//! Hosts that differ from the usual one: in their udev, their firmware, their programs and their NICs.

use super::*;

#[test]
fn udev_hears_of_the_vfs_on_offer_before_they_exist_and_a_switchdev_pf_is_left_alone() {
    sriov_scenario(json!({}), async |lab| {
        let kernel = Kernel::new(2);
        kernel.with(|it| {
            it.files.insert("/run/udev/control".into(), Vec::new());
            it.nics[1].is_switchdev = true;
        });
        let a = Host::join(lab, node("a"), kernel).await;
        lab.api.create(sriov_policy("fast", "eth0#2-3", 4, json!({}))).await;
        let _controller = configuring(lab).await;
        a.gets(0, &[NET; 4]).await;
        let rules = a.kernel.file("/run/udev/rules.d/90-nodeward-0000:01:00.0.rules").unwrap();
        assert_says(
            &rules,
            &["virtfn2/net/$kernel", "virtfn3", "NM_UNMANAGED", "ID_NET_MANAGED_BY"],
        );
        assert_eq!((rules.lines().count(), &*changes(&a)[0]), (2, "run udevadm control --reload"));

        lab.api.create(sriov_policy("offload", "eth1", 1, json!({}))).await;
        assert_says(policy_event(lab, "offload", "Refused").await, &["PF eth1", "switchdev"]);
    });
}

#[test]
fn a_lack_of_address_space_leads_to_pci_realloc_once_the_host_can_reboot() {
    sriov_scenario(json!({}), async |lab| {
        let kernel = Kernel::new(1).without_iommu();
        let systemctl = kernel.with(|it| {
            it.lacks_pci_space = true;
            it.files.remove_entry("/usr/bin/systemctl")
        });
        let mut a = Host::join(lab, node("a"), kernel).await;
        assert_says(a.state().await["status"]["warnings"].to_string(), &["no program systemctl"]);
        want(lab, 2).await;
        let _controller = configuring(lab).await;
        assert_says(fails_with(&a, "pci=realloc").await, &["--reboot-command"]);
        assert_eq!(lab.cordons().await, [""; 0]);

        a.kernel.with(|it| it.files.extend(systemctl));
        lab.nodeward(["retry", "a"]).ok();
        a.goes_down().await;
        a.boot().await;
        a.gets(0, &[NET; 2]).await;
        assert_eq!(a.kernel.with(|it| it.command_line.clone()), " pci=realloc");
    });
}

#[test]
fn an_agent_that_may_delete_no_pod_still_restores_its_vfs_and_says_so() {
    sriov_scenario(json!({}), async |lab| {
        let mut a = host(lab, "a").await;
        want(lab, 2).await;
        let _controller = configuring(lab).await;
        a.gets(0, &[NET; 2]).await;
        let _refused = lab.proxy.inject(Fault::Fail(403), |request| request.lists(PLUGIN_PODS));
        a.boot().await;
        a.reports("it is restored", |state| {
            state["status"]["bootID"] == "boot-1"
                && state["status"]["syncStatus"] == "Succeeded"
                && state["status"]["warnings"].to_string().contains("device plugin")
        })
        .await;
    });
}

#[test]
fn a_device_plugin_whose_pod_is_not_found_is_reported_and_restarted_once_it_is() {
    sriov_scenario(json!({}), async |lab| {
        let mut a = host(lab, "a").await;
        let mut plugin = pod("plugin", "another-name", "a");
        plugin["metadata"]["namespace"] = "nodeward-system".into();
        lab.api.create(service_account("nodeward-system")).await;
        lab.api.create(plugin).await;
        let advertised = json!({"status": {"allocatable": {"openshift.io/fast": "8"}}});
        lab.api.patch(&format!("{NODES}/a/status"), advertised).await;
        want(lab, 2).await;
        let _controller = configuring(lab).await;
        a.gets(0, &[NET; 2]).await;
        assert_says(
            lab.event("Node/a", "AgentWarning").await,
            &["not restarted", "openshift.io/fast", "app=sriov-device-plugin"],
        );

        // The restart stays due through a restart of the agent, although no VF is left.
        delete_policy(lab, "fast").await;
        a.gets(0, &[]).await;
        no_slots(lab).await;
        a.kill();
        let looked = plugin_restarts(lab);
        a.start();
        until("the new agent has looked for the pod", async || plugin_restarts(lab) > looked).await;

        let path = format!("{PLUGIN_PODS}/plugin");
        lab.api.patch(&path, json!({"metadata": {"labels": {"app": "sriov-device-plugin"}}})).await;
        until("the plugin is restarted", async || {
            lab.api.get(&path).await["metadata"]["deletionTimestamp"].is_string()
        })
        .await;
        a.reports("the warning has gone", |it| !it["status"].to_string().contains("not restarted"))
            .await;
    });
}

#[test]
fn only_pods_that_may_hold_vfs_of_a_pf_that_changes_are_evicted() {
    sriov_scenario(json!({"drain": {"force": true}}), async |lab| {
        let a = host(lab, "a").await;
        let on = |name, pf, vfs, resource: &str| {
            sriov_policy(name, pf, vfs, json!({"resourceName": resource}))
        };
        lab.api.create_all([on("one", "eth0", 2, "old"), on("two", "eth1", 2, "other")]).await;
        let _controller = configuring(lab).await;
        a.gets(0, &[NET; 2]).await;
        a.gets(1, &[NET; 2]).await;
        for name in ["old", "other"] {
            let mut holder = pod(name, name, "a");
            holder["spec"]["containers"][0]["resources"] =
                json!({"limits": {format!("openshift.io/{name}"): "1"}});
            holder["spec"]["terminationGracePeriodSeconds"] = 0.into();
            lab.api.create(holder).await;
        }
        let left = async || {
            lab.api
                .list(PODS)
                .await
                .iter()
                .map(|it| it["metadata"]["name"].clone())
                .collect::<Value>()
        };

        // The pod keeps its VF under the old name.
        lab.api.apply(on("one", "eth0", 2, "new")).await;
        rollout_is(lab, "Complete").await;
        lab.api.apply(on("one", "eth0", 3, "new")).await;
        a.gets(0, &[NET; 3]).await;
        assert_eq!(left().await, json!(["other"]));
    });
}
