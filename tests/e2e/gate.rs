//! `status --wait` as a pipeline's gate, and what commands say when no controller runs.

use nodeward_lab::features;
use nodeward_lab::manifests::{feature_rules, pool, sriov_policy, workload};

use crate::labels::carriers;
use crate::support::*;

const GPU: &str = "feature.node.kubernetes.io/gpu";

fn wait(lab: &Lab, timeout: &str) -> Ran {
    lab.nodeward(["status", "--wait", "--timeout", timeout])
}

/// The gate must not open. On a busy machine it may time out before it gets as far as this cause.
async fn stays_closed(lab: &Lab, cause: &str) {
    let says_so = async || wait(lab, "2s").exits(1).stderr.contains(cause);
    until(&format!("status --wait says {cause:?}"), says_so).await;
}

fn rule(label: &str) -> Value {
    feature_rules("gpu", json!([{"name": "all", "labels": {label: "true"}}]))
}

async fn three_nodes(lab: &Lab) {
    lab.api.create_all(["a", "b", "c"].map(node)).await;
    lab.api.create_all(["a", "b", "c"].map(features)).await;
}

#[test]
fn the_gate_opens_only_once_each_job_has_acted_on_what_was_applied() {
    upstream_scenario(async |lab| {
        three_nodes(lab).await;
        let _controller =
            lab.controller(&format!("--enforce=all --cluster-cidr=10.0.0.0/16 {QUICK}")).await;
        wait(lab, "2m").ok();

        let mut paused = pool("all", json!({}));
        paused["metadata"]["annotations"] = json!({"nodeward.io/paused": "true"});
        for (collection, object) in [
            (RULES, rule(GPU)),
            (CLUSTER_CIDRS, ipv4_range("more", "10.1.0.0/16")),
            (SRIOV_POLICIES, sriov_policy("fast", "eth0", 2, json!({}))),
            (POOLS, pool("all", json!({}))),
            // This does not raise the generation.
            (POOLS, paused),
        ] {
            let unseen = lab.proxy.cut_watch(collection).await;
            lab.api.apply(object).await;
            stays_closed(lab, collection.rsplit('/').next().unwrap()).await;
            unseen.heal();
            wait(lab, "2m").ok();
        }
        assert_eq!(lab.api.get(&format!("{POOLS}/all")).await["status"]["paused"], true);
        assert_eq!(carriers(lab, GPU).await, 3);

        // A deletion counts too, and so do the writes that follow from it.
        let slow = lab.proxy.inject(Fault::STALL, |request| request.writes(NODES));
        lab.api.delete(&format!("{RULES}/gpu")).await;
        stays_closed(lab, "the labels job has not finished").await;
        slow.heal();
        wait(lab, "2m").ok();
        assert_eq!(carriers(lab, GPU).await, 0);

        // Writes that have another cause do not keep it closed, however long they go on.
        let slow = lab.proxy.inject(Fault::STALL, |request| request.writes(NODES));
        lab.api.apply(features("a").label("new", "true")).await;
        condition_is(lab, "Progressing", "True").await;
        wait(lab, "2m").ok();
        slow.heal();
        goes_quiet(lab).await;
    });
}

#[test]
fn the_gate_fails_at_once_on_a_policy_whose_change_is_held_and_opens_after_the_approval() {
    upstream_scenario(async |lab| {
        three_nodes(lab).await;
        let mut driver = workload("DaemonSet", "driver", 0);
        driver["spec"]["template"]["spec"]["nodeSelector"] = json!({GPU: "true"});
        lab.api.create_all([driver, rule("gpu")]).await;
        let _controller =
            lab.controller(&format!("--enforce=labels --disable=cidr,drain,sriov {QUICK}")).await;
        wait(lab, "2m").ok();
        assert_eq!(carriers(lab, GPU).await, 3);

        let bare = json!({"source": "builtin:nfd", "settings.yaml": "disableAutoPrefix: true"});
        lab.api.apply(policy_config_map("labels", "nfd", bare, None)).await;
        let held = wait(lab, "1m").exits(1).stderr;
        let status = lab.api.get(STATUS).await;
        let digest = status["status"]["labels"]["holds"][0]["digest"].as_str().unwrap();
        assert_says(held, &["error: changes are held", GPU, &format!("nodeward approve {digest}")]);

        lab.nodeward(["approve", digest]).ok();
        wait(lab, "2m").ok();
        assert_eq!(carriers(lab, GPU).await, 0);
    });
}

#[test]
fn with_no_controller_every_command_warns_and_the_gate_stays_closed() {
    scenario(async |lab| {
        lab.api.create(node("a")).await;
        assert_says(lab.nodeward(["plan"]).stderr, &["no controller has reported", "defaults"]);
        let flags = format!("--cluster-cidr=10.0.0.0/16 {SHORT_LEASE}");
        let controller = enforcing(lab, &flags).await;
        wait(lab, "2m").ok();
        assert_eq!(lab.nodeward(["explain", "a"]).stderr, "");

        // A leader whose Lease is deleted makes it again.
        lab.api.delete(LEASE).await;
        wait(lab, "2m").ok();

        // The Lease has not lapsed yet, and yet nobody renews it.
        controller.kill();
        wait(lab, "2s").exits(1);
        stays_closed(lab, "no controller holds the Lease (it has lapsed)").await;
        lab.api.delete(LEASE).await;
        stays_closed(lab, "no controller holds the Lease (it does not exist)").await;
        for command in [
            "status",
            "plan",
            "explain a",
            "history",
            "drain a",
            "release a",
            "retry a",
            "approve 0",
        ] {
            let ran = lab.nodeward(command.split(' '));
            assert_says(ran.stderr, &["warning: no controller holds the Lease"]);
        }
        assert_says(lab.nodeward(["explain", "a"]).ok(), &["Nothing is being done"]);

        // A new leader does not pass on what the last one wrote.
        let mute = lab.proxy.inject(Fault::Fail(500), |request| request.writes(STATUSES));
        let controller = enforcing(lab, &flags).await;
        stays_closed(lab, "the leader has not written the status").await;
        mute.heal();
        wait(lab, "2m").ok();

        let proxy = lab.another_proxy().await;
        let _refused = proxy.inject(Fault::Fail(403), |request| request.path == LEASE);
        let kubeconfig = lab.plane.kubeconfig_via(&proxy.url, User::Admin);
        let blind = offline(&format!("status --wait --kubeconfig={}", kubeconfig.display()), "");
        assert_says(blind.exits(1).stderr, &["error: cannot tell whether a controller is running"]);

        // In a namespace that is being deleted, the Lease cannot be made again.
        lab.expect_refusals();
        lab.api.delete("/api/v1/namespaces/nodeward-system").await;
        until("the Lease stays deleted", async || {
            if !lab.api.get(LEASE).await.is_null() {
                lab.api.delete(LEASE).await;
            }
            controller.log().contains("being terminated")
        })
        .await;
        controller.unready("being terminated").await;
        stays_closed(lab, "no controller holds the Lease").await;
    });
}

#[test]
fn a_leader_that_observes_while_a_standby_would_enforce_is_shown() {
    scenario(async |lab| {
        let flags = format!("--cluster-cidr=10.0.0.0/16 {SHORT_LEASE}");
        let observer = lab.controller(&format!("--disable=labels,drain {QUICK} {flags}")).await;
        wait(lab, "2m").ok();
        let standby = enforcing(lab, &flags).await;
        let is_shown = async || lab.nodeward(["status"]).stderr.contains("would enforce cidr");
        until("status shows it", is_shown).await;
        stays_closed(lab, "error: nodeward is still not well after 2s: a standby would").await;

        // The mark does not outlast the standby.
        standby.kill();
        wait(lab, "2m").ok();

        let _standby = enforcing(lab, &flags).await;
        until("status shows it again", is_shown).await;
        observer.stop().await;
        assert_says(wait(lab, "2m").ok(), &["enforcing"]);
    });
}

#[test]
fn a_timeout_holds_against_a_server_that_never_answers() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    let config = json!({
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", silent.local_addr().unwrap())}}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "current-context": "a",
    });
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    for command in ["drain a", "status"] {
        let args =
            format!("{command} --wait --timeout=1s --kubeconfig={}", kubeconfig.path().display());
        // A request that ran into its own deadline would say so instead.
        let error = offline(&args, "").exits(1).stderr;
        assert!(error.contains("after 1s") && !error.contains("did not answer within"), "{error}");
    }
}
