//! Decisions that need no cluster, seen through `plan` and `explain`.

use super::*;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

fn with_condition(node: impl Into<Value>, type_: &str, status: &str) -> Value {
    let mut node = node.into();
    let conditions = node["status"]["conditions"].as_array_mut().unwrap();
    conditions.retain(|condition| condition["type"] != type_);
    conditions.push(json!({"type": type_, "status": status}));
    node
}

fn not_ready(node: impl Into<Value>) -> Value {
    with_condition(node, "Ready", "Unknown")
}

/// Node `a` with a slot in which it is evicting, and its pool and request.
fn evicting(mut node: Value) -> Vec<Value> {
    node["metadata"]["uid"] = "a".into();
    node["metadata"]["annotations"] = json!({"nodeward.io/drain-slot": "one"});
    node["spec"] = json!({"unschedulable": true});
    let since = "2100-01-01T00:00:00Z";
    let slot = json!({"id": "one", "node": "a", "uid": "a", "pool": "all", "granted": since, "phase": "Evicting", "since": since, "charged": true, "hasDrained": false});
    let spec = json!({"epoch": 1, "holder": "me", "slots": [slot]});
    let ledger = json!({"apiVersion": "nodeward.io/v1alpha1", "kind": "DrainLedger", "metadata": {"name": "cluster"}, "spec": spec});
    vec![node, ledger, pool("all", json!({})), drain_request("a", "a")]
}

#[test]
fn a_node_without_a_network_counts_as_unavailable() {
    let broken = with_condition(node("a"), "NetworkUnavailable", "True");
    let objects = [broken, node("b").into(), pool("all", json!({})), drain_request("b", "b")];
    assert_says(wait_of("b", &objects), &["maxUnavailable is 1"]);
}

#[test]
fn a_zone_with_a_node_down_counts_towards_max_domains_unless_the_pool_opts_out() {
    let wait = |asked: &str, limit: Value| {
        let objects = [
            not_ready(node("a1").label(ZONE, "a")),
            node("a2").label(ZONE, "a").into(),
            node("b1").label(ZONE, "b").into(),
            pool("all", json!({"maxUnavailable": 3, "topology": [limit]})),
            drain_request("one", asked),
        ];
        wait_of(asked, &objects)
    };
    let limit = json!({"key": ZONE, "maxDomains": 1});
    assert_says(wait("b1", limit.clone()), &["zone=a is unavailable", "maxDomains is 1"]);
    assert_eq!(wait("a2", limit), "");
    assert_eq!(wait("b1", json!({"key": ZONE, "maxDomains": 1, "ignoreUnavailable": true})), "");
}

#[test]
fn control_plane_nodes_go_one_at_a_time_across_pools_unless_a_pool_opts_out() {
    let member = |name: &str| Value::from(node(name).label(CONTROL_PLANE, "").label("name", name));
    let cluster = |third: Value, spec: Value| {
        let other = pool("other", json!({"nodeSelector": {"matchLabels": {"name": "c"}}}));
        vec![member("a"), member("b"), third, pool("all", spec), other]
    };
    let waves = |spec: Value| {
        let mut plan =
            on_files("plan --drain all --drain other -o json", &cluster(member("c"), spec)).json();
        plan["drain"]["pools"][0]["waves"].take()
    };
    assert_eq!(waves(json!({"maxParallel": 2})), json!([["a"], ["b"]]));
    assert_eq!(waves(json!({"maxParallel": 2, "parallelControlPlane": true})), json!([["a", "b"]]));

    let requests = vec![drain_request("a", "a"), drain_request("c", "c")];
    let both = [cluster(member("c"), json!({})), requests].concat();
    assert_says(wait_of("c", &both), &["another control-plane node holds a slot"]);
    let one_down =
        [cluster(not_ready(member("c")), json!({})), vec![drain_request("a", "a")]].concat();
    assert_says(wait_of("a", &one_down), &["another control-plane node is down"]);
}

#[test]
fn a_pod_that_asks_not_to_be_disrupted_holds_its_node_unless_the_pool_opts_out() {
    let annotated = |key: &str, value: &str| {
        let mut pod = owned_pod("job", "Job", "a");
        pod["metadata"]["annotations"] = json!({key: value});
        pod["status"] = json!({"phase": "Running", "startTime": "2020-01-01T00:00:00Z"});
        pod
    };
    let wait = |pod: Value, drain: Value| {
        let pool = pool("all", json!({"drain": drain}));
        wait_of("a", &[node("a").into(), pod, pool, drain_request("a", "a")])
    };
    let karpenter = "karpenter.sh/do-not-disrupt";
    let autoscaler = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    for (key, value) in [(karpenter, "true"), (karpenter, "900000h"), (autoscaler, "false")] {
        assert_says(wait(annotated(key, value), json!({})), &["pod default/job", key]);
    }
    assert_eq!(wait(annotated(karpenter, "1h"), json!({})), "");
    assert_eq!(wait(annotated(karpenter, "true"), json!({"ignoreDoNotDisrupt": true})), "");

    let too_late = [evicting(node("a").into()), vec![annotated(karpenter, "true")]].concat();
    assert_eq!(explained("a", &too_late)["slot"]["blockers"][0]["reason"], "DoNotDisrupt");
}

#[test]
fn a_pod_whose_deletion_is_overdue_is_waited_for_only_on_a_node_that_is_ready() {
    let mut pod = owned_pod("stuck", "ReplicaSet", "a");
    pod["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z".into();
    let [dead, alive] = [not_ready(node("a")), node("a").into()]
        .map(|node| [evicting(node), vec![pod.clone()]].concat());
    assert_eq!(explained("a", &dead)["slot"]["podCount"], 0);
    assert_eq!(explained("a", &alive)["slot"]["podCount"], 1);
    let cannot_drain =
        |objects| on_files("plan -o json", objects).json()["drain"]["cannotDrain"].take();
    assert_eq!(cannot_drain(&dead), json!([]));
    assert_eq!(cannot_drain(&alive)[0]["message"], "pod default/stuck is terminating");
}

#[test]
fn a_volume_that_only_the_node_lists_is_waited_for_too() {
    let mut node = Value::from(node("a"));
    node["status"]["volumesAttached"] =
        json!([{"name": "kubernetes.io/iscsi/disk", "devicePath": ""}]);
    assert_eq!(explained("a", &evicting(node))["slot"]["reason"], "VolumeAttached");
}

#[test]
fn a_need_gets_no_slot_while_its_node_is_not_ready() {
    let need = json!({"token": "one", "scope": "reboot", "reason": "a new kernel", "since": "2020-01-01T00:00:00Z"});
    let state = json!({"apiVersion": "nodeward.io/v1alpha1", "kind": "NodeState", "metadata": {"name": "a"}, "spec": {}, "status": {"need": need}});
    let wait = |node: Value| wait_of("a", &[node, state.clone(), pool("all", json!({}))]);
    assert_says(wait(not_ready(node("a"))), &["until the node is Ready"]);
    assert_eq!(wait(node("a").into()), "");
}

#[test]
fn explain_says_what_is_wrong_with_a_node_that_nobody_has_asked_for() {
    let mut node = not_ready(node("a"));
    node["spec"] = json!({"unschedulable": true});
    node["metadata"]["managedFields"] =
        json!([{"manager": "kubectl-cordon", "fieldsV1": {"f:spec": {"f:unschedulable": {}}}}]);
    let mut paused = pool("all", json!({}));
    paused["metadata"]["annotations"] = json!({"nodeward.io/paused": "verify failed"});
    let objects = [node, paused, pod("bare", "bare", "a")];
    assert_says(
        on_files("explain a", &objects).ok(),
        &[
            "is NotReady",
            "cordoned by kubectl-cordon",
            "could never drain",
            "default/bare",
            "verify failed",
        ],
    );
    assert_says(on_files("plan", &objects).ok(), &["Pool all is paused: verify failed"]);
}

#[test]
fn a_requests_text_cannot_start_a_line_of_output() {
    let mut request = drain_request("a", "a");
    request["spec"]["reason"] = "bios\nForged".into();
    let objects =
        [node("a").into(), pool("all", json!({})), request, drain_request("b", "b\nForged")];
    for command in ["explain a", "plan"] {
        let text = on_files(command, &objects).ok();
        assert_says(&text, &["\\nForged"]);
        assert!(!text.lines().any(|line| line.trim_start().starts_with("Forged")), "{text}");
    }
}
