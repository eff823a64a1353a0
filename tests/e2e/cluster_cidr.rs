//! ClusterCIDR objects as they come and go.

use crate::support::*;

/// Waits until a node waits for a range that has gone, and returns the hold.
async fn held(lab: &Lab, name: &str) -> Value {
    waits(lab, name, "ClusterCIDRMissing").await;
    lab.api.get(STATUS).await["status"]["cidr"]["holds"][0].take()
}

#[test]
fn a_range_that_is_pruned_with_the_ledger_keeps_its_new_nodes_until_it_is_back() {
    upstream_scenario(async |lab| {
        let spec =
            json!({"ipv4": "10.1.0.0/16", "perNodeHostBits": 8, "nodeSelector": having(&["gpu"])});
        lab.api.apply(cluster_cidr("gpu", spec.clone())).await;
        let flags = "--cluster-cidr=10.0.0.0/16";
        let controller = enforcing(lab, flags).await;
        assert_eq!(join(lab, node("a").label("gpu", "")).await, "10.1.0.0/24");

        lab.api.delete(LEDGER).await;
        lab.api.delete(&format!("{CLUSTER_CIDRS}/gpu")).await;
        lab.status("the range is gone", |status| usage(status, "10.1.0.0/16").is_null()).await;
        lab.api.create(node("b").label("gpu", "")).await;
        let hold = held(lab, "b").await;
        assert_eq!((&hold["reason"], &hold["nodes"]), (&json!("Missing"), &json!(["b"])));
        assert_eq!(condition_is(lab, "CidrDegraded", "True").await["reason"], "ChangesHeld");
        assert_says(
            lab.nodeward(["plan"]).exits(4).ok(),
            &["Would be held", "ClusterCIDR gpu (10.1.0.0/16) is gone"],
        );
        let plan = lab.nodeward(["plan", "-o", "json"]).exits(4).json();
        assert_eq!(plan["cidr"]["holds"], json!([hold]));
        assert_says(lab.nodeward(["explain", "b"]).ok(), &["would wait (ClusterCIDRMissing)"]);

        // The hold outlasts the controller and the range's last node, and stops no other node.
        controller.stop().await;
        delete_node(lab, "a").await;
        let _controller = enforcing(lab, flags).await;
        assert_eq!(join(lab, node("other")).await, "10.0.0.0/24");
        assert_eq!(held(lab, "b").await, hold);

        lab.api.apply(cluster_cidr("gpu", spec)).await;
        assert_eq!(lab.served("b").await, "10.1.1.0/24");
        condition_is(lab, "CidrDegraded", "False").await;
    });
}

#[test]
fn the_crd_may_be_installed_and_removed_while_it_runs() {
    scenario(async |lab| {
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        assert_eq!(join(lab, node("a")).await, "10.0.0.0/24");
        controller.ready().await;

        lab.install_upstream_crds().await;
        lab.api.apply(ipv4_range("later", "10.1.0.0/16")).await;
        observed(lab, "10.1.0.0/16").await;
        assert_eq!(join(lab, node("b")).await, "10.1.0.0/24");

        lab.api.delete(&format!("{CRDS}/clustercidrs.networking.x-k8s.io")).await;
        lab.status("the range is gone", |status| usage(status, "10.1.0.0/16").is_null()).await;
        lab.api.create(node("c")).await;
        lab.nodeward(["approve", held(lab, "c").await["digest"].as_str().unwrap()]).ok();
        assert_eq!(lab.served("c").await, "10.0.1.0/24");
        no_approvals(lab).await;
        controller.ready().await;
    });
}

#[test]
fn a_new_range_with_a_selector_beats_the_fallback() {
    upstream_scenario(async |lab| {
        lab.api.apply(ipv4_range("fallback", "10.0.0.0/16")).await;
        let _controller = enforcing(lab, "").await;
        assert_eq!(join(lab, node("early").label("gpu", "")).await, "10.0.0.0/24");

        let spec =
            json!({"ipv4": "10.1.0.0/25", "perNodeHostBits": 7, "nodeSelector": having(&["gpu"])});
        lab.api.apply(cluster_cidr("gpu", spec)).await;
        observed(lab, "10.1.0.0/25").await;
        assert_eq!(join(lab, node("other")).await, "10.0.1.0/24");
        assert_eq!(join(lab, node("match").label("gpu", "")).await, "10.1.0.0/25");
        assert_eq!(join(lab, node("spill").label("gpu", "")).await, "10.0.2.0/24");
    });
}

#[test]
fn blocks_stay_booked_when_their_range_is_replaced() {
    upstream_scenario(async |lab| {
        lab.api.apply(ipv4_range("old", "10.0.0.0/22")).await;
        let _controller = enforcing(lab, "").await;
        lab.api.create_all(["a", "b"].map(node)).await;
        lab.all_served().await;

        lab.api.delete(&format!("{CLUSTER_CIDRS}/old")).await;
        lab.status("the range is gone", |status| status["cidr"]["ranges"] == json!([])).await;
        lab.api.create(node("c")).await;
        assert_says(waits(lab, "c", "CIDRNotAvailable").await, &["there is no range"]);
        lab.api.apply(ipv4_range("new", "10.0.0.0/22")).await;
        assert_eq!(lab.served("c").await, "10.0.2.0/24");
    });
}

#[test]
fn a_relabelled_node_stays_booked_and_is_released() {
    upstream_scenario(async |lab| {
        let spec =
            json!({"ipv4": "10.0.0.0/24", "perNodeHostBits": 8, "nodeSelector": having(&["blue"])});
        lab.api.apply(cluster_cidr("blue", spec)).await;
        let controller = enforcing(lab, "").await;
        join(lab, node("a").label("blue", "")).await;
        controller.stop().await;

        lab.api.patch(&format!("{NODES}/a"), json!({"metadata": {"labels": {"blue": null}}})).await;
        lab.api.create(node("b").label("blue", "")).await;
        let _controller = enforcing(lab, "").await;
        waits(lab, "b", "CIDRNotAvailable").await;
        delete_node(lab, "a").await;
        assert_eq!(lab.served("b").await, "10.0.0.0/24");
    });
}

#[test]
fn node_ipam_controllers_finalizer_does_not_block_deletion() {
    upstream_scenario(async |lab| {
        let (theirs, other) = ("networking.x-k8s.io/cluster-cidr-finalizer", "example.com/other");
        for (name, cidr, finalizers) in [
            ("first", "10.1.0.0/16", json!([theirs])),
            ("second", "10.2.0.0/16", json!([theirs, other])),
            ("third", "10.3.0.0/16", json!([theirs])),
        ] {
            let mut range = ipv4_range(name, cidr);
            range["metadata"]["finalizers"] = finalizers;
            lab.api.apply(range).await;
        }
        let _controller = enforcing(lab, "").await;
        assert_eq!(join(lab, node("a")).await, "10.1.0.0/24");

        let finalizers = async |name| {
            lab.api.get(&format!("{CLUSTER_CIDRS}/{name}")).await["metadata"]["finalizers"].clone()
        };
        for name in ["first", "second"] {
            lab.api.delete(&format!("{CLUSTER_CIDRS}/{name}")).await;
        }
        until("the first is gone", async || {
            lab.api.get(&format!("{CLUSTER_CIDRS}/first")).await.is_null()
        })
        .await;
        until("the second keeps the other", async || finalizers("second").await == json!([other]))
            .await;
        assert_eq!(finalizers("third").await, json!([theirs]), "it is needed for moving back");
        lab.api.create(node("b")).await;
        lab.nodeward(["approve", held(lab, "b").await["digest"].as_str().unwrap()]).ok();
        let is_second =
            |status: &Value| status["cidr"]["holds"][0]["sources"][0] == "ClusterCIDR second";
        let status = lab.status("it waits for the second", is_second).await;
        lab.nodeward(["approve", status["cidr"]["holds"][0]["digest"].as_str().unwrap()]).ok();
        assert_eq!(
            lab.served("b").await,
            "10.3.0.0/24",
            "a range that is being deleted gave a block"
        );
    });
}

#[test]
fn ranges_are_tried_in_node_ipam_controllers_order() {
    let range = |name: &str, ipv4: &str, bits: u8, keys: &[&str]| {
        cluster_cidr(
            name,
            json!({"ipv4": ipv4, "perNodeHostBits": bits, "nodeSelector": having(keys)}),
        )
    };
    let ipv6 = json!({"ipv6": "fd00::/116", "perNodeHostBits": 8, "nodeSelector": having(&["y"])});
    let dual = json!({"ipv4": "10.8.0.0/16", "ipv6": "fd01::/119", "perNodeHostBits": 8, "nodeSelector": having(&["y"])});
    let every = json!({"ipv4": "10.6.0.0/24", "perNodeHostBits": 8, "nodeSelector": {"nodeSelectorTerms": []}});
    // The names sort the other way, so that they cannot be what decides.
    let in_order = [
        range("k-more-requirements", "10.1.0.0/16", 8, &["x", "y"]),
        cluster_cidr("j-fewest-blocks-in-one-family", dual),
        range("i-fewer-blocks", "10.3.0.0/22", 8, &["y"]),
        cluster_cidr("h-longest-mask", ipv6),
        range("g-longer-mask", "10.4.0.0/21", 7, &["y"]),
        range("f-lower-selector", "10.5.0.0/20", 8, &["x"]),
        range("e-lower-range-as-text", "10.10.0.0/20", 8, &["y"]),
        range("d-higher-range-as-text", "10.2.0.0/20", 8, &["y"]),
        cluster_cidr("c-no-terms", every),
        ipv4_range("a-no-selector", "10.7.0.0/16"),
        ipv4_range("b-no-selector", "10.9.0.0/24"),
    ];
    let others = [
        range("not-selected", "10.11.0.0/24", 8, &["x", "y", "z"]),
        node("n").label("x", "").label("y", "").into(),
    ];
    let input = json!([in_order, others]).to_string();

    let explained = offline("explain n -f - -o json --cluster-cidr=10.12.0.0/24", input).json();
    let got: Vec<_> = explained["cidr"]["choices"]
        .as_array()
        .unwrap()
        .iter()
        .map(|choice| &choice["range"])
        .collect();
    let flags = json!("--cluster-cidr");
    let want: Vec<_> =
        in_order.iter().map(|range| &range["metadata"]["name"]).chain([&flags]).collect();
    assert_eq!(got, want);
}

#[test]
fn ranges_on_the_same_addresses_step_around_each_other() {
    upstream_scenario(async |lab| {
        for (name, bits) in [("small", 6), ("large", 9)] {
            let spec = json!({"ipv4": "10.0.0.0/16", "ipv6": "fd00::/108", "perNodeHostBits": bits, "nodeSelector": having(&[name])});
            lab.api.apply(cluster_cidr(name, spec)).await;
        }
        let _controller = enforcing(lab, "").await;
        assert_eq!(join(lab, node("a").label("small", "")).await, "10.0.0.0/26,fd00::/122");
        assert_eq!(join(lab, node("b").label("large", "")).await, "10.0.2.0/23,fd00::200/119");
        assert_eq!(join(lab, node("c").label("small", "")).await, "10.0.0.64/26,fd00::40/122");
    });
}
