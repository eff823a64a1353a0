//! Objects that are deleted by mistake, or along with something else.

use super::rollouts::fleet;
use super::*;

/// Waits for a hold that has this text anywhere in it.
async fn hold(lab: &Lab, text: &str) -> Value {
    let has_it = |status: &Value| status["sriov"]["holds"][0].to_string().contains(text);
    lab.status(&format!("a hold says {text:?}"), has_it).await["sriov"]["holds"][0].take()
}

async fn no_hold(lab: &Lab) {
    lab.status("nothing is held", |status| status["sriov"]["holds"].is_null()).await;
}

#[test]
fn no_node_loses_its_vfs_to_a_deletion_or_a_typo_until_that_is_approved() {
    sriov_scenario(json!({}), async |lab| {
        let ([a, b], controller) = fleet(lab, ["a", "b"]).await;
        let mut user = pod("user", "user", "b");
        user["spec"] = holding_vfs(user["spec"].take(), "containers");
        lab.api.create_all([user, pod("bystander", "bystander", "b")]).await;

        lab.api.delete(&format!("{CRDS}/sriovnetworknodepolicies.sriovnetwork.openshift.io")).await;
        let held = hold(lab, "Pod default/user").await;
        assert_says(
            held.to_string(),
            &["2 nodes", "resource fast", "policy fast went with its CRD"],
        );
        assert_eq!(held["dependents"], json!(["Pod default/user"]));
        assert_eq!(condition_is(lab, "SriovDegraded", "True").await["reason"], "ChangesHeld");
        let plan = lab.nodeward(["plan", "-o", "json"]).exits(4).json();
        assert_eq!(plan["sriov"]["holds"], json!([held]));
        eventually_prints(lab, "explain a", &[held["digest"].as_str().unwrap()]).await;

        lab.install_upstream_crds().await;
        want(lab, 2).await;
        no_hold(lab).await;

        controller.stop().await;
        let _controller = lab.controller(&format!("{FLAGS} {QUICK} --sriov-namespace=typo")).await;
        let held = hold(lab, "policy fast is gone").await;
        assert_eq!((offered(&a).len(), offered(&b).len(), lab.cordons().await), (1, 1, vec![]));

        lab.api.delete("/api/v1/namespaces/default/pods/user?gracePeriodSeconds=0").await;
        lab.nodeward(["approve", held["digest"].as_str().unwrap()]).ok();
        a.gets(0, &[]).await;
        b.gets(0, &[]).await;
        no_hold(lab).await;
    });
}

#[test]
fn a_halt_outlives_the_node_that_failed_the_ledger_and_the_controller() {
    sriov_scenario(json!({}), async |lab| {
        let ([a, mut b, mut c], controller) = fleet(lab, ["a", "b", "c"]).await;
        b.kernel.with(|it| it.refuses.push("sriov_numvfs 4".into()));
        // No eviction moves this pod, so c cannot go before b.
        let mut stuck = pod("stuck", "stuck", "c");
        stuck["spec"] = holding_vfs(stuck["spec"].take(), "containers");
        lab.api.create(stuck).await;
        want(lab, 4).await;
        fails_with(&b, "cannot make 4 VFs").await;
        assert_eq!(a.kernel.drivers(0).len(), 4);
        let is_withdrawn = |it: &Value| {
            it["spec"]["interfaces"][0]["numVfs"] == 2 && it["status"]["need"].is_null()
        };
        c.reports("it has its earlier spec back", is_withdrawn).await;
        lab.api.delete("/api/v1/namespaces/default/pods/stuck?gracePeriodSeconds=0").await;

        // It may have been cordoned for a moment, before its agent dropped its need.
        no_slots(lab).await;
        let cordons = lab.cordons().await;

        b.kill();
        delete_node(lab, "b").await;
        lab.api.delete(&format!("{STATES}/b")).await;
        lab.status("b is gone", |status| status["sriov"]["nodes"]["total"] == 2).await;
        assert_says(rollout_is(lab, "Halted").await["message"].to_string(), &["node b failed"]);
        lab.api.delete(ROLLOUT_LEDGER).await;
        until("the ledger is back", async || {
            lab.api.get(ROLLOUT_LEDGER).await.to_string().contains("node b failed")
        })
        .await;

        controller.stop().await;
        c.kill();
        lab.api.delete(&format!("{STATES}/c")).await;
        c.start();
        let _controller = configuring(lab).await;
        c.gets(0, &[NET; 2]).await;
        goes_quiet(lab).await;
        assert_eq!(lab.cordons().await, cordons);

        lab.nodeward(["retry", "c"]).ok();
        c.gets(0, &[NET; 4]).await;
    });
}

/// The test stands in for the controller.
#[test]
fn an_agent_retries_a_refused_report_and_begins_nothing_on_an_answer_that_is_withdrawn() {
    sriov_scenario(json!({"paused": true}), async |lab| {
        let is_report = |request: &Seen| request.writes(&format!("{STATES}/a/status"));
        let refused = lab.proxy.inject_times(1, Fault::Fail(422), is_report);
        let mut a = Host::join(lab, node("a"), Kernel::new(1).without_iommu()).await;
        refused.caught(1).await;
        lab.api.create(sriov_policy("fast", "eth0", 2, vfio())).await;
        let controller = configuring(lab).await;
        let need = a.reports("it needs a reboot", |it| it["status"]["need"].is_object()).await["status"]["need"].take();
        controller.stop().await;

        let answer = async |drained: Value| {
            let state =
                lab.api.patch(&format!("{STATES}/a"), json!({"spec": {"drained": drained}})).await;
            a.reports("it has heard", |it| {
                it["status"]["observedGeneration"] == state["metadata"]["generation"]
            })
            .await
        };
        let drained = json!({"token": need["token"], "scope": "reboot"});
        hang_at(&a, "grubby --update", async { _ = answer(drained.clone()).await }).await;
        assert_eq!(answer(Value::Null).await["status"]["need"], need);
        resume(&a);
        until("the arguments are set", async || !changes(&a).is_empty()).await;
        // Each of these takes a resync, which is the clock by which the agent is seen to wait.
        for mtu in [1501, 1502, 1503] {
            a.kernel.with(|it| it.nics[0].mtu = mtu);
            a.reports("it has looked again", |it| it["status"]["interfaces"][0]["mtu"] == mtu)
                .await;
        }
        assert!(!a.kernel.with(|it| it.is_rebooting));

        answer(drained).await;
        a.goes_down().await;
    });
}

#[test]
fn a_spec_that_is_refused_is_reported_and_lands_once_it_is_allowed() {
    sriov_scenario(json!({}), async |lab| {
        let a = host(lab, "a").await;
        want(lab, 2).await;
        let is_spec = |request: &Seen| {
            request.writes(&format!("{STATES}/a")) && !request.writes(&format!("{STATES}/a/status"))
        };
        let refused = lab.proxy.inject(Fault::Fail(422), is_spec);
        let _controller = configuring(lab).await;
        true_condition_passes(lab, "SriovDegraded", |it| it["reason"] == "RequestFailed").await;
        refused.heal();
        a.gets(0, &[NET; 2]).await;
        condition_is(lab, "SriovDegraded", "False").await;
    });
}
