//! What an agent makes of its spec, and how little it disturbs.

use nodeward_lab::Workloads;
use nodeward_lab::kernel::Vf;

use super::*;

#[test]
fn a_nic_is_split_and_changed_with_one_drain_and_one_plugin_restart_each_time() {
    sriov_scenario(json!({}), async |lab| {
        let mut plugin = pod("plugin", "sriov-device-plugin", "a");
        plugin["metadata"]["namespace"] = "nodeward-system".into();
        lab.api.create(service_account("nodeward-system")).await;
        lab.api.create(plugin).await;
        let low = |more| sriov_policy("low", "eth0#0-1", 4, more);
        lab.api
            .create_all([
                low(json!({"mtu": 9000})),
                sriov_policy("high", "eth0#2-3", 4, json!({"mtu": 1500, "needVhostNet": true})),
            ])
            .await;
        let (a, _controller) = (host(lab, "a").await, configuring(lab).await);

        a.gets(0, &[NET; 4]).await;
        let nic = a.kernel.with(|it| it.nics[0].clone());
        assert_eq!((nic.mtu, nic.is_up), (9000, true));
        assert_eq!(nic.vfs.iter().map(|vf| vf.mtu).collect::<Vec<_>>(), [9000, 9000, 1500, 1500]);
        assert!(nic.vfs.iter().all(|vf| vf.mac != [0; 6]));
        assert!(
            a.kernel
                .with(|it| it.loaded_modules.contains("vhost_net")
                    && it.nics[1] == Default::default())
        );
        assert_eq!(offered(&a), ["high 01:00.0#2-3", "low 01:00.0#0-1"]);
        assert!(
            lab.api.get(&format!("{PLUGIN_PODS}/plugin")).await["metadata"]["deletionTimestamp"]
                .is_string()
        );
        assert_eq!((plugin_restarts(lab), lab.cordons().await.len()), (1, 0));

        lab.api.apply(sriov_policy("high", "eth0#2-3", 4, vfio())).await;
        a.gets(0, &[NET, NET, VFIO, VFIO]).await;
        goes_quiet(lab).await;
        assert_eq!((plugin_restarts(lab), lab.cordons().await.len()), (2, 1));

        // Its VFs are no longer offered, and the others are not touched.
        let before = changes(&a);
        delete_policy(lab, "high").await;
        rollout_is(lab, "Complete").await;
        assert_eq!((offered(&a), changes(&a)), (vec!["low 01:00.0#0-1".into()], before));

        // A PF's MTU is never lowered.
        lab.api.apply(low(json!({"mtu": 1500}))).await;
        rollout_is(lab, "Complete").await;
        goes_quiet(lab).await;
        assert_eq!(a.kernel.with(|it| (it.nics[0].mtu, it.nics[0].vfs[0].mtu)), (9000, 1500));
        assert_eq!((plugin_restarts(lab), lab.cordons().await.len()), (4, 1));

        delete_policy(lab, "low").await;
        a.gets(0, &[]).await;
        assert_eq!(
            (a.kernel.with(|it| it.nics[0].mtu), a.kernel.file(Host::PLUGIN_CONFIG)),
            (1500, None)
        );
        assert!(!a.kernel.file(Host::RECORD).unwrap().contains(&pf_address(0)));
    });
}

#[test]
fn the_lower_priority_number_wins_whichever_came_first() {
    sriov_scenario(json!({}), async |lab| {
        let (a, _controller) = (host(lab, "a").await, configuring(lab).await);
        let strong =
            |name, pf| sriov_policy(name, pf, 2, json!({"priority": 30, "deviceType": VFIO}));
        let weak = |name, pf, more| sriov_policy(name, pf, 4, more);
        let unset = weak("first-unset", "eth1", json!({}));
        lab.api.create_all([strong("first-30", "eth0"), unset]).await;
        a.gets(1, &[NET; 4]).await;
        let forty = weak("second-40", "eth0", json!({"priority": 40}));
        lab.api.create_all([forty, strong("second-30", "eth1")]).await;

        a.gets(1, &[VFIO; 2]).await;
        let state = a.gets(0, &[VFIO; 2]).await;
        for (nic, winner, loser) in [(0, "first-30", "second-40"), (1, "second-30", "first-unset")]
        {
            let groups = &state["spec"]["interfaces"][nic]["vfGroups"];
            assert_eq!((&groups[0]["policyName"], &groups[1]), (&json!(winner), &Value::Null));
            let message = policy_event(lab, loser, "Overridden").await;
            assert_says(&message, &["node a", winner, "overlap"]);
            assert_eq!(message.contains("an absent priority is 99"), loser == "first-unset");
        }
        assert_eq!(offered(&a), ["first-30 01:00.0#0-1", "second-30 02:00.0#0-1"]);
    });
}

#[test]
fn only_the_pods_that_hold_vfs_leave_unless_the_host_uses_the_link() {
    sriov_scenario(json!({"drain": {"force": true}}), async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        let mut with_vfs = Value::from(node("a"));
        with_vfs["status"]["capacity"]["openshift.io/fast"] = "4".into();
        let (a, _controller) =
            (Host::join(lab, with_vfs, Kernel::new(1)).await, configuring(lab).await);
        want(lab, 2).await;
        a.gets(0, &[NET; 2]).await;

        let [mut direct, mut early, plain] =
            ["direct", "early", "plain"].map(|name| pod(name, name, "a"));
        direct["spec"] = holding_vfs(direct["spec"].take(), "containers");
        early["spec"] = holding_vfs(early["spec"].take(), "initContainers");
        let mut router = workload("DaemonSet", "router", 0);
        let template = &mut router["spec"]["template"];
        template["spec"] = holding_vfs(template["spec"].take(), "containers");
        lab.api.create_all([direct, early, plain, router, workload("DaemonSet", "logs", 0)]).await;
        let running = async || {
            let pods = lab
                .api
                .list(PODS)
                .await
                .into_iter()
                .filter(|pod| pod["status"]["phase"] == "Running");
            pods.map(|pod| pod["metadata"]["labels"]["app"].as_str().unwrap().to_owned())
                .collect::<Vec<_>>()
        };
        until("all run", async || running().await.len() == 5).await;

        hang_at(&a, "sriov_numvfs 0", want(lab, 4)).await;
        assert_eq!(
            (running().await, lab.cordons().await),
            (vec!["logs".into(), "plain".into()], vec!["a".into()])
        );
        assert_eq!(
            lab.api.get(DRAIN_LEDGER).await["spec"]["slots"][0]["answered"][0]["scope"],
            "sriov-pods"
        );
        resume(&a);
        until("the DaemonSet's pod is back", async || {
            running().await == ["logs", "plain", "router"]
        })
        .await;

        a.kernel.with(|it| it.nics[0].route = Some(false));
        hang_at(&a, "sriov_numvfs 0", want(lab, 3)).await;
        assert_eq!(running().await, ["logs"]);
        resume(&a);
        a.gets(0, &[NET; 3]).await;

        let mut anywhere = workload("DaemonSet", "anywhere", 0);
        let template = &mut anywhere["spec"]["template"];
        template["spec"] =
            holding_vfs(json!({"tolerations": [{"operator": "Exists"}]}), "containers");
        lab.api.create(anywhere).await;
        until("it runs", async || running().await.contains(&"anywhere".into())).await;
        want(lab, 2).await;
        until("it blocks the drain", async || {
            lab.api.get(&format!("{POOLS}/all")).await.to_string().contains("CannotLeave")
        })
        .await;
        assert_eq!(a.kernel.drivers(0).len(), 3);
    });
}

#[test]
fn what_the_operator_or_a_person_has_set_up_is_adopted_or_left_alone() {
    sriov_scenario(json!({}), async |lab| {
        let (kernel, operators) =
            (Kernel::new(3), format!("/etc/sriov-operator/pci/{}", pf_address(0)));
        kernel.with(|it| {
            for nic in &mut it.nics {
                (nic.is_up, nic.mtu, nic.vfs) = (true, 9000, vec![Vf::default(); 4]);
            }
            it.nics[0].vfs.iter_mut().for_each(|vf| vf.is_in_pod = true);
            it.files.insert(operators.clone(), br#"{"numVfs": 4, "mtu": 9000}"#.into());
        });
        let external = sriov_policy("external", "eth1#0-1", 2, json!({"externallyManaged": true}));
        lab.api.create_all([sriov_policy("fast", "eth0", 4, json!({"mtu": 9000})), external]).await;
        let a = Host::join(lab, node("a"), kernel).await;

        let observer = lab.controller(&format!("--disable=cidr,labels {QUICK}")).await;
        lab.status("it finds no difference", |status| status["sriov"]["nodes"]["updated"] == 1)
            .await;
        observer.stop().await;
        assert_eq!(
            (&a.state().await["spec"], &lab.api.get(ROLLOUT_LEDGER).await),
            (&json!({}), &Value::Null)
        );

        let _controller = configuring(lab).await;
        rollout_is(lab, "Complete").await;
        assert_eq!(offered(&a), ["external 02:00.0#0-1", "fast 01:00.0#0-3"]);
        assert_eq!((changes(&a), lab.cordons().await), (vec![], vec![]));
        assert!(a.kernel.file(&operators).is_some());

        for policy in ["fast", "external"] {
            delete_policy(lab, policy).await;
        }
        until("nothing is offered", async || offered(&a).is_empty()).await;
        a.gets(0, &[]).await;
        let nics = a
            .kernel
            .with(|it| it.nics.iter().map(|nic| (nic.vfs.len(), nic.mtu)).collect::<Vec<_>>());
        assert_eq!(
            (nics, a.kernel.file(&operators)),
            (vec![(0, 1500), (4, 9000), (4, 9000)], None)
        );
    });
}

#[test]
fn drift_is_repaired_and_a_driver_that_is_gone_for_a_moment_is_not_drift() {
    sriov_scenario(json!({}), async |lab| {
        lab.api.create(sriov_policy("fast", "eth0", 2, json!({"mtu": 4000}))).await;
        let (a, _controller) = (host(lab, "a").await, configuring(lab).await);
        a.gets(0, &[NET; 2]).await;
        goes_quiet(lab).await;

        // The agent has seen that it is gone once it goes on to the next VF.
        let before =
            (changes(&a), lab.proxy.seen(|it| it.writes(STATES)).len(), plugin_restarts(lab));
        hang_at(&a, "eth0/mtu", async { a.kernel.with(|it| it.nics[0].vfs[0].driver = None) })
            .await;
        a.kernel.with(|it| (it.nics[0].vfs[0].driver, it.hangs) = (Some(NET), Vec::new()));
        lab.renewals(6).await;
        assert_eq!(
            (changes(&a), lab.proxy.seen(|it| it.writes(STATES)).len(), plugin_restarts(lab)),
            before
        );

        let sound = a.kernel.with(|it| it.nics[0].clone());
        a.kernel.with(|it| {
            (it.nics[0].is_up, it.nics[0].vfs[0].driver, it.nics[0].vfs[1].mtu) =
                (false, None, 1500)
        });
        until("it is as it was", async || a.kernel.with(|it| it.nics[0] == sound)).await;
        assert_eq!(lab.cordons().await, [""; 0]);

        a.kernel.with(|it| it.nics[0].vfs[1].driver = Some(VFIO));
        until("it is as it was", async || a.kernel.with(|it| it.nics[0] == sound)).await;
        assert_eq!(lab.cordons().await, ["a"]);
    });
}
