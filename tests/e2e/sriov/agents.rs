//! Many agents at once, and their DaemonSet.

use nodeward_lab::Workloads;

use super::*;

const DAEMON_SET: &str = "/apis/apps/v1/namespaces/nodeward-system/daemonsets/agent";

#[test]
fn idle_agents_and_an_idle_controller_neither_list_nor_write() {
    sriov_scenario(json!({}), async |lab| {
        want(lab, 2).await;
        let mut hosts = Vec::new();
        for n in 0..10 {
            let host = hosts.push_mut(host(lab, &format!("n{n}")).await);
            host.config.discovery = Some(Default::default());
            host.start();
        }
        let _controller = configuring(lab).await;
        rollout_is(lab, "Complete").await;
        until("all have published", async || lab.api.list(FEATURES).await.len() == 10).await;
        goes_quiet(lab).await;
        let requests = || {
            lab.proxy
                .seen(|it| !it.path.contains("/leases") && !it.query.contains("watch=true"))
                .len()
        };
        let before = requests();
        lab.renewals(6).await;
        assert_eq!(requests(), before);
    });
}

#[test]
fn the_status_follows_a_daemon_set_that_comes_and_goes_while_all_else_churns() {
    sriov_scenario(json!({}), async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        let (a, _controller) = (host(lab, "a").await, configuring(lab).await);
        let mut agents = workload("DaemonSet", "agent", 0);
        agents["metadata"] = json!({"name": "agent", "namespace": "nodeward-system", "labels": {"app.kubernetes.io/name": "nodeward-agent"}});
        for round in 0..8 {
            // Kubernetes' own controller may ignore a DaemonSet for minutes if a namesake has just gone.
            let mut passing = agents.clone();
            passing["metadata"]["name"] = format!("agent-{round}").into();
            lab.api.create(passing).await;
            lab.api.join(node(format!("n{round}"))).await;
            want(lab, 1 + round % 3).await;
            lab.api.delete(&format!("{DAEMON_SET}-{round}")).await;
            delete_node(lab, &format!("n{round}")).await;
        }
        a.gets(0, &[NET; 2]).await;

        agents["spec"]["template"]["spec"]["schedulerName"] = "absent".into();
        lab.api.apply(agents.clone()).await;
        lab.status("a node lacks its agent", |status| {
            let degraded = condition(status, "AgentsDegraded");
            degraded["status"] == "True" && degraded["message"].to_string().contains("1 Ready node")
        })
        .await;
        agents["spec"]["template"]["spec"]["schedulerName"] = "default-scheduler".into();
        lab.api.apply(agents).await;
        let is_well = |status: &Value| {
            let counts = status["agents"] == json!({"desired": 1, "updated": 1, "available": 1})
                && status["sriov"]["nodes"]["updated"] == 1;
            counts
                && condition(status, "Ready")["status"] == "True"
                && condition(status, "AgentsDegraded")["status"] == "False"
        };
        lab.status("all is well", is_well).await;
        assert!(
            lab.proxy.seen(|it| it.path.ends_with("/status") && it.status == Some(409)).is_empty()
        );
    });
}
