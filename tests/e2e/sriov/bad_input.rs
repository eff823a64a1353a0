//! Policies that cannot work.

use super::*;

#[test]
fn what_can_be_known_to_fail_is_refused_before_any_drain_and_working_vfs_stay() {
    sriov_scenario(json!({}), async |lab| {
        want(lab, 2).await;
        let kernel = Kernel::new(2).without_iommu();
        kernel.with(|it| {
            (it.nics[1].route, it.nics[1].is_up, it.files) = (Some(true), true, Default::default())
        });
        kernel.with(|it| it.installed_modules.remove("vhost_net"));
        let (a, _controller) = (Host::join(lab, node("a"), kernel).await, configuring(lab).await);
        let spec = a.gets(0, &[NET; 2]).await["spec"]["interfaces"].take();
        let before = changes(&a);

        let on_pf = "node a, policy fast, PF eth0 (0000:01:00.0)";
        for (pf, vfs, more, reason, parts) in [
            ("eth0", 8, json!({}), "Refused", [on_pf, "cannot have 8 VFs, only 7"]),
            ("eth0", 2, json!({"mtu": 9300}), "Refused", [on_pf, "at most 9216, not 9300"]),
            ("eth0", 2, json!({"needVhostNet": true}), "Refused", [on_pf, "no module vhost_net"]),
            ("eth0", 2, json!({"isRdma": true}), "Refused", [on_pf, "no RDMA device"]),
            ("eth0", 2, vfio(), "Refused", [on_pf, "--kernel-args-command"]),
            ("eth0", 3, json!({"externallyManaged": true}), "Refused", [on_pf, "has 2, not 3 VFs"]),
            ("eth1", 2, json!({}), "Refused", ["PF eth1", "default route"]),
            ("eth0#1-x", 2, json!({}), "Invalid", ["eth0#1-x", "its last valid version stays"]),
            ("eth0#1-2", 2, json!({}), "Invalid", ["eth0#1-2", "past numVfs"]),
            ("eth0", 0, json!({}), "Invalid", ["numVfs is 0", "delete the policy"]),
            ("eth0", 2, json!({"resourceName": "a.b"}), "Invalid", ["resourceName", "a.b"]),
            (
                "eth0",
                4,
                json!({"eSwitchMode": "switchdev", "vdpaType": "vhost"}),
                "Unsupported",
                ["switchdev", "vDPA"],
            ),
            (
                "eth0",
                4,
                json!({"linkType": "IB", "bridge": {"ovs": {}}}),
                "Unsupported",
                ["InfiniBand", "bridges"],
            ),
            (
                "eth0",
                4,
                json!({"nicSelector": {"netFilter": "aws/NetworkID:1"}}),
                "Unsupported",
                ["netFilter", "refused"],
            ),
        ] {
            lab.api.apply(sriov_policy("fast", pf, vfs, more)).await;
            let is_told = |status: &Value| {
                let problem = &status["sriov"]["problems"][0];
                problem["reason"] == reason
                    && parts.iter().all(|part| problem["message"].as_str().unwrap().contains(part))
            };
            lab.status(&format!("it is {reason} with {parts:?}"), is_told).await;
            policy_event(lab, "fast", reason).await;
            assert_eq!(a.state().await["spec"]["interfaces"], spec, "{parts:?}");
        }
        assert_eq!((changes(&a), lab.cordons().await), (before, vec![]));
        eventually_prints(lab, "status", &["sriov", "enforcing", "netFilter"]).await;
    });
}

#[test]
fn a_pf_that_has_come_to_carry_the_default_route_is_never_reset() {
    sriov_scenario(json!({}), async |lab| {
        want(lab, 2).await;
        let (a, _controller) = (host(lab, "a").await, configuring(lab).await);
        a.gets(0, &[NET; 2]).await;
        a.kernel.with(|it| it.nics[0].route = Some(true));
        let before = changes(&a);
        delete_policy(lab, "fast").await;
        assert_says(
            lab.event("Node/a", "AgentWarning").await,
            &["PF eth0", "default route", "may not be reset"],
        );
        rollout_is(lab, "Complete").await;
        assert_eq!((changes(&a), offered(&a), lab.cordons().await), (before, vec![], vec![]));
    });
}

#[test]
fn plan_says_which_nodes_a_policy_would_change_and_what_each_would_suffer() {
    sriov_scenario(json!({}), async |lab| {
        lab.api
            .create(sriov_policy("fast", "eth0", 2, json!({"nodeSelector": {"old": "yes"}})))
            .await;
        let busy = Host::join(lab, node("busy").label("old", "yes"), Kernel::new(1)).await;
        let _others = (
            host(lab, "empty").await,
            Host::join(lab, node("bare"), Kernel::new(1).without_iommu()).await,
        );
        let _controller = configuring(lab).await;
        busy.gets(0, &[NET; 2]).await;
        rollout_is(lab, "Complete").await;

        let plan = |policy: Value, more: &[&str]| {
            lab.run(&program(), [&["plan", "-f", "-"], more].concat(), &policy.to_string())
        };
        let changes = plan(sriov_policy("fast", "eth0", 4, vfio()), &["-o", "json"]).json()["sriov"]["changes"].take();
        let suffering: Vec<_> = changes
            .as_array()
            .unwrap()
            .iter()
            .map(|it| [&it["node"], &it["stage"], &it["disruption"]])
            .collect();
        assert_eq!(
            suffering,
            [
                ["bare", "Waiting", "reboot"],
                ["busy", "Waiting", "sriov-pods"],
                ["empty", "Trying", "none"]
            ]
        );
        assert_says(
            plan(sriov_policy("fast", "eth0", 9, json!({})), &[]).exits(3).ok(),
            &["differs on 3 of 3 nodes", "cannot have 9 VFs"],
        );
        let misspelt = plan(sriov_policy("fast", "eth0", 2, json!({"numVFs": 4})), &[]);
        assert_says(
            misspelt.stderr,
            &["SriovNetworkNodePolicy fast", "spec.numVFs: unknown field"],
        );

        let kinds = "nodes,nodestates,sriovnetworknodepolicies,controllerrevisions,rolloutledgers,maintenancepools";
        let dump = tool(lab, "kubectl", &format!("get {kinds} -A -o yaml"), "").ok();
        assert_says(offline("plan -f -", dump).ok(), &["differs on 0 of 3 nodes"]);
    });
}
