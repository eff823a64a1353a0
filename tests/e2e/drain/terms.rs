//! What a DrainRequest may ask for besides its node: filters, pods to wait for, a priority, an expiry,
//! and the node to itself.

use super::*;

/// Runs `nodeward drain` for node `a`, and returns the name of the request.
fn drain(lab: &Lab, flags: &str) -> String {
    let outcome = lab.nodeward(format!("drain a -o json {flags}").split_whitespace()).json();
    outcome["nodes"][0]["request"].as_str().unwrap().into()
}

#[test]
fn filters_choose_the_pods_and_a_pools_selector_spares_none_that_would_lose_its_device() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({"drain": {"podSelector": "app notin (storage,training)"}}))
            .await;
        let plain = ["batch", "storage", "web"].map(|name| owned_pod(name, "ReplicaSet", "a"));
        place(lab, plain.into_iter().chain([pod_using("training", "nvidia.com/gpu", "a")])).await;
        let _controller = draining(lab, "").await;
        let filtered = drain(lab, "--pod-selector app=web");
        drained(lab, &filtered).await;
        assert_eq!(pod_names(lab).await, ["batch", "storage", "training"]);
        let conditions = async || get_node(lab, "a").await["status"].take();
        until("it is in maintenance", async || {
            condition(&conditions().await, "MaintenanceInProgress").is_object()
        })
        .await;
        assert!(condition(&conditions().await, "Drained").is_null());

        let edit = json!({"spec": {"podSelector": null}});
        let refused = lab.api.try_patch(&format!("{REQUESTS}/{filtered}"), edit).await;
        assert_says(refused.unwrap_err(), &["podSelector cannot be changed"]);
        assert_eq!(drain(lab, "--pod-selector app=web --priority 3"), filtered);
        drained(lab, &drain(lab, "")).await;
        assert_eq!(pod_names(lab).await, ["storage", "training"]);
        drained(lab, &drain(lab, "--pod-resource ^nvidia.com/")).await;
        assert_eq!(pod_names(lab).await, ["storage"]);

        lab.api.create(request_with("typo", "a", json!({"podResources": ["gpu("]}))).await;
        assert_says(says(lab, "typo", "Refused").await, &["spec.podResources", "gpu("]);
        assert_says(lab.nodeward(["plan"]).exits(3).ok(), &["typo", "Refused"]);
        assert_eq!(lab.cordons().await, ["a"]);
    });
}

#[test]
fn nothing_is_evicted_until_the_awaited_pods_end_or_their_time_is_up() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({"maxParallel": 2})).await;
        let pods = [("job", "a"), ("web", "a"), ("endless", "b")]
            .map(|(name, node)| owned_pod(name, "ReplicaSet", node));
        place(lab, pods).await;
        let controller = draining(lab, "").await;
        let request = drain(lab, "--wait-for-pods app=job");
        assert_says(says(lab, &request, "WaitingForPods").await, &["default/job"]);
        controller.stop().await;

        let wait = json!({"waitForPods": {"selector": "app=endless", "timeout": "1s"}});
        lab.api.create(request_with("b", "b", wait)).await;
        let _controller = draining(lab, "").await;
        drained(lab, "b").await;
        assert_eq!(
            (pod_names(lab).await, is_cordoned(lab, "a").await),
            (vec![json!("job"), json!("web")], true)
        );
        lab.api
            .patch(
                &format!("{}/status", pod_path("job")),
                json!({"status": {"phase": "Succeeded"}}),
            )
            .await;
        drained(lab, &request).await;
        assert_eq!(pod_names(lab).await, [""; 0]);
    });
}

#[test]
fn exclusive_requests_take_turns_in_one_slot_and_one_that_expires_gives_the_node_back() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        let _controller = draining(lab, "").await;
        let first = drain(lab, "--exclusive --requestor alice");
        drained(lab, &first).await;
        let second = drain(lab, "--exclusive --requestor bob --priority 9");
        ask(lab, &["a", "b"]).await;
        for waiting in [&second, "a"] {
            assert_says(says(lab, waiting, "NodeInUse").await, &["alice has the node first"]);
        }
        eventually_prints(lab, "explain a", &["bob", "alice has the node first"]).await;

        // The turn outlasts a cordon that is lifted while the pool may not set it again.
        cordon(lab, "b", true).await;
        cordon(lab, "a", false).await;
        says(lab, &first, "TooManyUnavailable").await;
        cordon(lab, "b", false).await;
        drained(lab, &first).await;
        says(lab, &second, "NodeInUse").await;

        assert_eq!(drain(lab, "--exclusive --requestor alice --expires-after 1s"), first);
        says(lab, &first, "Expired").await;
        drained(lab, &second).await;
        until("it waits for bob", async || {
            says(lab, "a", "NodeInUse").await.contains("bob has the node first")
        })
        .await;
        release(lab, &second).await;
        drained(lab, "a").await;
        release(lab, "a").await;
        drained(lab, "b").await;
        assert_eq!(lab.cordons().await, ["a", "a", "b"]);
    });
}

#[test]
fn a_higher_priority_goes_first() {
    let requests = [("a", -1), ("b", 0), ("c", 5)]
        .map(|(name, priority)| request_with(name, name, json!({"priority": priority})));
    let nodes = ["a", "b", "c"].map(|name| node(name).into());
    let plan =
        on_files("plan -o json", &[&nodes[..], &requests, &[pool("all", json!({}))]].concat())
            .json();
    assert_eq!(plan["drain"]["pools"][0]["waves"], json!([["c"], ["b"], ["a"]]));
}

#[test]
fn a_blank_or_invalid_filter_is_refused_before_anything_is_asked_for() {
    for flag in ["--pod-selector=", "--wait-for-pods=a=b=c", "--pod-resource=(", "--priority=1001"]
    {
        let Ran { code, stderr, .. } = offline(&format!("drain a {flag}"), "");
        assert_eq!(code, Some(2), "{stderr}");
        assert_says(stderr, &[flag.split('=').next().unwrap()]);
    }
}
