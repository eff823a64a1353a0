//! No single node stops its pool, and one that is stuck is reported.

use super::*;

const STUCK: &str = r#"nodeward_drain_stuck_nodes{pool="all"}"#;

fn refuse_writes_to(lab: &Lab, name: &str) -> nodeward_lab::Injected {
    let path = format!("{NODES}/{name}");
    lab.proxy.inject(Fault::Fail(422), move |request| request.writes(&path))
}

#[test]
fn a_pod_that_tolerates_the_cordon_is_evicted_once() {
    is_evicted_once("tolerations", json!([{"operator": "Exists"}]));
}

#[test]
fn a_pod_whose_template_names_its_node_is_evicted_once() {
    is_evicted_once("nodeName", "a".into());
}

/// With this field in its template, a Deployment's pod comes straight back to the cordoned node.
fn is_evicted_once(field: &str, value: Value) {
    scenario(async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        cluster(lab, &["a"], json!({})).await;
        let mut operator = workload("Deployment", "operator", 1);
        operator["spec"]["template"]["spec"][field] = value;
        lab.api.create_all([operator, disruption_budget("operator", 0)]).await;
        healthy(lab, "operator", 1).await;
        // It holds the node until the replacement has landed, however quick that is.
        let mut slow = owned_pod("slow", "Job", "a");
        slow["metadata"]["finalizers"] = json!(["example.com/keep"]);
        lab.api.create(slow).await;
        let operators = async || lab.api.list(&format!("{PODS}?labelSelector=app=operator")).await;
        let first = operators().await[0]["metadata"]["uid"].take();

        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        let second = until_some("it has been replaced", async || {
            let pods = operators().await;
            let is_new =
                |pod: &Value| pod["metadata"]["uid"] != first && pod["spec"]["nodeName"] == "a";
            pods.into_iter().find(is_new)
        })
        .await;
        goes_quiet(lab).await;
        lab.api.patch(&pod_path("slow"), json!({"metadata": {"finalizers": null}})).await;
        drained(lab, "a").await;
        assert_eq!(operators().await[0]["metadata"]["uid"], second["metadata"]["uid"]);
    });
}

#[test]
fn a_node_whose_cordon_is_refused_yields() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({"drain": {"timeout": "10s"}})).await;
        let _refusal = refuse_writes_to(lab, "a");
        ask(lab, &["a"]).await;
        let controller = draining(lab, "").await;
        says(lab, "a", "RequestFailed").await;
        pool_status(lab, "it is refused", |it| it["slots"][0]["reason"] == "RequestFailed").await;
        eventually_prints(lab, "explain a", &["HTTP 422"]).await;
        ask(lab, &["b"]).await;
        until("it is counted", async || controller.metric(STUCK).await == 1.0).await;
        drained(lab, "b").await;
        assert_says(lab.event("Node/a", "DrainBlocked").await, &["could not be cordoned", "422"]);
    });
}

#[test]
fn a_node_whose_writes_are_accepted_and_undone_yields() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({"drain": {"timeout": "10s"}})).await;
        let _undoing =
            lab.proxy.inject(Fault::Fail(200), |request| request.writes(&format!("{NODES}/a")));
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        assert_says(says(lab, "a", "RequestFailed").await, &["may be undoing it"]);
        ask(lab, &["b"]).await;
        drained(lab, "b").await;
    });
}

#[test]
fn a_slot_that_is_marked_as_abandoned_in_the_ledger_is_freed() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        drained(lab, "a").await;
        lab.api.set_ready("a", false).await;
        release(lab, "a").await;
        pool_status(lab, "it is stuck", |it| it["slots"][0]["reason"] == "NodeNotReady").await;
        let mut slots = lab.api.get(DRAIN_LEDGER).await["spec"]["slots"].take();
        slots[0]["abandoned"] = true.into();
        lab.api.patch(DRAIN_LEDGER, json!({"spec": {"slots": slots}})).await;
        no_slots(lab).await;
        assert!(!is_cordoned(lab, "a").await);
    });
}

#[test]
fn force_frees_the_slot_of_a_node_whose_release_is_refused() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({"maxUnavailable": 2})).await;
        lab.allow_cordons(2);
        ask(lab, &["a", "b"]).await;
        let _controller = draining(lab, "").await;
        drained(lab, "a").await;
        let refusal = refuse_writes_to(lab, "a");
        release(lab, "a").await;
        assert_says(lab.event("Node/a", "SlotStuck").await, &["422"]);
        lab.nodeward(["release", "--force", "a"]).ok();
        drained(lab, "b").await;
        refusal.heal();
        until("the release lands after all", async || !is_cordoned(lab, "a").await).await;
    });
}

#[test]
fn a_second_yield_degrades_the_job_and_names_the_disruption_budget() {
    scenario(async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        cluster(lab, &["a"], json!({"drain": {"timeout": "2s", "force": true}})).await;
        immovable(lab, "a").await;
        ask(lab, &["a"]).await;
        let controller = draining(lab, "").await;
        let status = lab
            .status("it is degraded", |it| {
                condition(it, "DrainDegraded")["reason"] == "DrainBlocked"
            })
            .await;
        let message = condition(&status, "DrainDegraded")["message"].to_string();
        assert_says(message, &["Node a", "PodDisruptionBudget stuck"]);
        until("it is counted", async || controller.metric(STUCK).await == 1.0).await;

        lab.api.delete(&budget_path("stuck")).await;
        drained(lab, "a").await;
        condition_is(lab, "DrainDegraded", "False").await;
    });
}

#[test]
fn an_eviction_in_a_terminating_namespace_is_retried_and_the_leader_stays_ready() {
    scenario(async |lab| {
        lab.expect_refusals();
        cluster(lab, &["a"], json!({})).await;
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "going"}});
        let mut pod = owned_pod("web", "ReplicaSet", "a");
        pod["metadata"]["namespace"] = "going".into();
        for object in [namespace, service_account("going"), pod] {
            lab.api.create(object).await;
        }
        lab.api.delete("/api/v1/namespaces/going").await;
        ask(lab, &["a"]).await;
        let controller = draining(lab, "").await;
        assert_says(says(lab, "a", "Blocked").await, &["being terminated"]);
        controller.ready().await;
        lab.api.delete("/api/v1/namespaces/going/pods/web").await;
        drained(lab, "a").await;
    });
}

#[test]
fn a_pool_that_selects_no_node_is_not_ready_and_an_hour_may_have_one_digit() {
    scenario(async |lab| {
        let windows = json!([{"start": "0:00", "end": "4:00"}]);
        let selector = json!({"matchLabels": {"role": "wroker"}});
        cluster(lab, &["a"], json!({"nodeSelector": selector, "windows": windows})).await;
        let _controller = draining(lab, "").await;
        let status =
            pool_status(lab, "it is told", |it| condition(it, "Ready")["reason"] == "NoNodes")
                .await;
        assert_eq!(condition(&status, "Ready")["status"], "False");
        assert_says(lab.nodeward(["plan"]).ok(), &["Pool all selects no node"]);
    });
}
