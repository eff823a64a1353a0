//! The limit across all pools.

use super::*;

/// Two pools of two nodes, each of which would let both go.
fn two_pools() -> Vec<Value> {
    let nodes = ["a1", "a2", "b1", "b2"].map(|name| node(name).label("pool", &name[..1]).into());
    let pools = ["a", "b"].map(|name| {
        pool(name, json!({"nodeSelector": {"matchLabels": {"pool": name}}, "maxParallel": 2}))
    });
    [&nodes[..], &pools].concat()
}

/// Returns the nodes that would get slots now.
fn next(flag: &str, objects: &[Value]) -> Vec<&'static str> {
    let is_next = |node: &&str| {
        on_files(&format!("explain {node} -o json {flag}"), objects).json()["drain"]["isNext"]
            == true
    };
    ["a1", "a2", "b1", "b2"].into_iter().filter(is_next).collect()
}

#[test]
fn the_slots_are_shared_between_pools_unless_a_priority_says_otherwise() {
    let asked = |priority: i32| {
        let requests = [("a1", 0), ("a2", 0), ("b1", priority), ("b2", priority)];
        let requests = requests
            .map(|(name, priority)| request_with(name, name, json!({"priority": priority})));
        [two_pools(), requests.into()].concat()
    };
    assert_eq!(next("--cluster-max-parallel=50%", &asked(0)), ["a1", "b1"]);
    assert_eq!(next("--cluster-max-parallel=2", &asked(1)), ["b1", "b2"]);
}

#[test]
fn a_node_that_is_down_in_another_pool_uses_up_the_limit_and_its_holder_is_named() {
    scenario(async |lab| {
        lab.allow_cordons(2);
        lab.api.create_all(two_pools()).await;
        tool(lab, "kubectl", "cordon b2", "").ok();
        ask(lab, &["a1", "a2"]).await;
        let _controller = draining(lab, "--cluster-max-unavailable=2").await;
        drained(lab, "a1").await;
        assert_says(says(lab, "a2", "ClusterLimit").await, &["--cluster-max-unavailable is 2"]);
        eventually_prints(lab, "explain a2", &["ClusterLimit", "Holding slots: a1"]).await;
        lab.status("b2 is listed", |it| {
            it["drain"]["takenByOthers"] == json!([{"node": "b2", "by": "kubectl"}])
        })
        .await;
        let status = lab.nodeward(["status"]).ok();
        assert!(
            status.lines().any(|line| line.split_whitespace().eq(["b2", "kubectl"])),
            "{status}"
        );
        let counts = lab.api.get(&format!("{POOLS}/a")).await["status"]["nodes"].take();
        assert_eq!([&counts["holding"], &counts["waiting"], &counts["unavailable"]], [1, 1, 1]);

        cordon(lab, "b2", false).await;
        drained(lab, "a2").await;
    });
}
