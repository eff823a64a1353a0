//! Agents that are paused, killed or stuck.

use std::time::Duration;

use super::*;

#[test]
fn a_policy_that_is_deleted_in_mid_apply_is_undone_and_never_said_to_have_succeeded() {
    sriov_scenario(json!({}), async |lab| {
        let (a, _controller) = (host(lab, "a").await, configuring(lab).await);
        rollout_is(lab, "Complete").await;
        hang_at(&a, "sriov_numvfs 4", want(lab, 4)).await;
        assert_says(a.kernel.file(Host::RECORD).unwrap(), &[&pf_address(0)]);
        delete_policy(lab, "fast").await;
        let is_told = |it: &Value| {
            it["spec"]["interfaces"].is_null()
                && it["status"]["observedGeneration"] == it["metadata"]["generation"]
        };
        assert_eq!(a.reports("it has heard", is_told).await["status"]["syncStatus"], "InProgress");

        resume(&a);
        a.gets(0, &[]).await;
        assert_says(changes(&a).last().unwrap(), &["sriov_numvfs 0"]);
        assert!(!a.kernel.file(Host::RECORD).unwrap().contains(&pf_address(0)));
    });
}

#[test]
fn an_agent_that_is_killed_at_any_step_carries_on_within_the_same_drain() {
    sriov_scenario(json!({}), async |lab| {
        want(lab, 2).await;
        let (mut a, _controller) = (host(lab, "a").await, configuring(lab).await);
        a.gets(0, &[NET; 2]).await;
        let steps = [
            "Mtu(",
            "sriov_numvfs 0",
            "sriov_numvfs 3",
            "VfMac(1",
            "unbind 0000:01:10.1",
            "replace /run/nodeward",
        ];
        a.kernel.with(|it| it.hangs = steps.map(Into::into).into());
        lab.api
            .apply(sriov_policy("fast", "eth0", 3, json!({"deviceType": VFIO, "mtu": 9000})))
            .await;
        for step in steps {
            until(step, async || a.kernel.with(|it| it.hanging > 0)).await;
            a.kill();
            a.kernel.with(|it| it.hangs.remove(0));
            until("the call has ended", async || a.kernel.with(|it| it.hanging == 0)).await;
            assert_eq!(
                lab.api.get(&format!("{NODES}/a")).await["spec"]["unschedulable"],
                true,
                "{step}"
            );
            a.start();
        }
        a.gets(0, &[VFIO; 3]).await;
        assert!(a.kernel.with(|it| it.nics[0].vfs.iter().all(|vf| vf.mac != [0; 6])));
        assert_eq!((lab.cordons().await.len(), offered(&a)), (1, vec!["fast 01:00.0#0-2".into()]));
    });
}

#[test]
fn a_call_that_hangs_is_reported_and_stops_no_other_pf() {
    sriov_scenario(json!({}), async |lab| {
        let mut a = host(lab, "a").await;
        a.config.hang_timeout = Duration::from_secs(1);
        a.start();
        let _controller = configuring(lab).await;
        hang_at(&a, "01:00.0/sriov_numvfs 2", want(lab, 2)).await;
        assert_says(fails_with(&a, "make 2 VFs").await, &["PF eth0", "has not returned"]);
        lab.api.create(sriov_policy("other", "eth1", 3, json!({}))).await;
        until("the other is offered", async || offered(&a) == ["other 02:00.0#0-2"]).await;
        resume(&a);
        a.gets(0, &[NET; 2]).await;

        hang_at(&a, "read /sys/bus/pci/devices/0000:01:00.0/sriov_numvfs", async {}).await;
        fails_with(&a, "a call to read it has not returned").await;
        a.kernel.with(|it| it.nics[1].is_up = false);
        until("the other is repaired", async || a.kernel.with(|it| it.nics[1].is_up)).await;
        resume(&a);
        a.gets(0, &[NET; 2]).await;
    });
}

#[test]
fn a_lost_record_or_node_state_or_a_forged_answer_never_resets_a_pf() {
    // While its policy is absent, the pool grants no slot.
    sriov_scenario(json!({"policies": ["absent"]}), async |lab| {
        want(lab, 2).await;
        let (mut a, controller) = (host(lab, "a").await, configuring(lab).await);
        a.gets(0, &[NET; 2]).await;
        let (before, path) = (changes(&a), format!("{STATES}/a"));
        delete_policy(lab, "fast").await;
        let asking = a.reports("it needs a drain", |it| it["status"]["need"].is_object()).await;
        controller.stop().await;

        let forged = lab
            .api
            .patch(&path, json!({"spec": {"drained": {"token": "another", "scope": "reboot"}}}))
            .await;
        a.reports("it has seen that", |it| {
            it["status"]["observedGeneration"] == forged["metadata"]["generation"]
        })
        .await;
        lab.api.delete(&path).await;
        a.reports("it is back", |it| {
            it["status"]["bootID"].is_string() && it["metadata"]["uid"] != asking["metadata"]["uid"]
        })
        .await;

        a.kill();
        a.kernel.with(|it| it.files.get_mut(Host::RECORD).unwrap().truncate(40));
        a.start();
        edit_pool(lab, json!({"policies": null})).await;
        let _controller = configuring(lab).await;
        assert_says(lab.event("Node/a", "AgentWarning").await, &["its record was corrupt"]);
        a.gets(0, &[NET; 2]).await;
        assert_eq!((changes(&a), lab.cordons().await), (before, vec![]));
    });
}

#[test]
fn another_card_at_the_same_address_is_not_ours() {
    sriov_scenario(json!({}), async |lab| {
        want(lab, 2).await;
        let (mut a, _controller) = (host(lab, "a").await, configuring(lab).await);
        a.gets(0, &[NET; 2]).await;
        a.kill();
        delete_policy(lab, "fast").await;
        a.reports("its spec is empty", |it| it["spec"]["interfaces"].is_null()).await;
        let before = changes(&a);
        a.kernel.with(|it| it.card_serial = 1);
        a.start();
        a.gets(0, &[NET; 2]).await;
        assert_eq!((changes(&a), lab.cordons().await), (before, vec![]));
    });
}

#[test]
fn a_need_that_arrives_after_it_was_met_drains_nothing() {
    sriov_scenario(json!({}), async |lab| {
        let (mut a, _controller) = (host(lab, "a").await, configuring(lab).await);
        rollout_is(lab, "Complete").await;
        goes_quiet(lab).await;
        let is_report = |request: &Seen| request.writes(&format!("{STATES}/a/status"));
        let late = lab.proxy.inject_times(1, Fault::DELIVER_ON_HEAL, is_report);
        a.set_sentinel();
        a.goes_down().await;
        a.boot().await;
        no_slots(lab).await;

        late.heal();
        until("it has arrived", async || !lab.proxy.is_delivering()).await;
        goes_quiet(lab).await;
        assert!(!lab.proxy.seen(|it| is_report(it) && it.status == Some(422)).is_empty());
        assert_eq!(lab.cordons().await, ["a"]);
    });
}
