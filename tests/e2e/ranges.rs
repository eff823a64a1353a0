//! The built-in `cidr` policy.

use crate::support::*;

#[test]
fn ranges_sizes_blocks_and_keeps_racks_together() {
    scenario(async |lab| {
        let settings =
            "sizeByPods: {}\ngroupBy: {label: rack, ipv4PrefixLength: 22, ipv6PrefixLength: 60}";
        lab.api.apply(ranges_with(settings)).await;
        let _controller =
            enforcing(lab, "--cluster-cidr=10.0.0.0/16,fd00::/48 --cidr-policy=mine").await;
        let in_rack = |name, rack, pods| node(name).label("rack", rack).pods(pods);
        for (node, want) in [
            (in_rack("a1", "a", 30), "10.0.0.0/26,fd00::/64"),
            (in_rack("b1", "b", 110), "10.0.4.0/24,fd00:0:0:10::/64"),
            (node("no-rack"), "10.0.8.0/24,fd00:0:0:20::/64"),
            (in_rack("a2", "a", 250), "10.0.2.0/23,fd00:0:0:1::/64"),
            (in_rack("a3", "a", 110), "10.0.1.0/24,fd00:0:0:2::/64"),
        ] {
            assert_eq!(join(lab, node).await, want);
        }
        delete_node(lab, "b1").await;
        assert_eq!(join(lab, in_rack("c1", "c", 110)).await, "10.0.12.0/24,fd00:0:0:30::/64");
        assert_eq!(join(lab, in_rack("b1", "b", 110)).await, "10.0.4.0/24,fd00:0:0:10::/64");

        lab.api.create(in_rack("a4", "a", 110)).await;
        assert_says(
            waits(lab, "a4", "CIDRNotAvailable").await,
            &["no room in the /22 of rack=a", "overflow"],
        );
        lab.api.apply(ranges_with(&settings.replace("60}", "60, overflow: true}"))).await;
        assert_eq!(lab.served("a4").await, "10.0.16.0/24,fd00:0:0:3::/64");
    });
}

#[test]
fn ranges_keeps_racks_apart_within_one_batch() {
    let nodes =
        (0..600).map(|n| node(format!("n{n:03}")).label("rack", &format!("r{}", n % 40)).into());
    let objects: Vec<Value> =
        nodes.chain([ranges_with("groupBy: {label: rack, ipv4PrefixLength: 20}")]).collect();
    let plan = offline(
        "plan -f - -o json --cluster-cidr=10.0.0.0/14 --cidr-policy=mine",
        json!(objects).to_string(),
    )
    .json();
    let assignments = plan["cidr"]["assignments"].as_array().unwrap();
    assert_eq!(assignments.len(), 600);
    for (n, assignment) in assignments.iter().enumerate() {
        let block = n % 40 * 16 + n / 40;
        assert_eq!(
            assignment["cidrs"],
            json!([format!("10.{}.{}.0/24", block / 256, block % 256)]),
            "{assignment}"
        );
    }
}

#[test]
fn ranges_does_not_group_a_range_that_is_narrower_than_a_group() {
    let objects = json!([
        Value::from(node("a").label("rack", "a")),
        Value::from(node("b").label("rack", "b")),
        cluster_cidr(
            "narrow",
            json!({"ipv4": "10.0.0.0/16", "ipv6": "fd00::/104", "perNodeHostBits": 8})
        ),
        ranges_with("groupBy: {label: rack, ipv4PrefixLength: 20, ipv6PrefixLength: 56}"),
    ]);
    let plan = offline("plan -f - -o json --cidr-policy=mine", objects.to_string()).json();
    assert_eq!(plan["cidr"]["assignments"][1]["cidrs"], json!(["10.0.16.0/24", "fd00::100/120"]));
}

#[test]
fn a_selector_beats_a_group_and_explain_says_what_was_passed_over() {
    let gpu =
        json!({"ipv4": "10.8.0.0/20", "perNodeHostBits": 8, "nodeSelector": having(&["gpu"])});
    let objects = json!([
        Value::from(node("cpu").label("rack", "a").cidrs(&["10.0.0.0/24"])),
        Value::from(node("gpu").label("rack", "a").label("gpu", "")),
        Value::from(node("more").label("rack", "a").pods(10)),
        cluster_cidr("gpu", gpu),
        ipv4_range("added-later", "10.9.0.0/16"),
        ranges_with("groupBy: {label: rack, ipv4PrefixLength: 20}\nsizeByPods:\n"),
    ]);
    let explain = |node| {
        let args = format!("explain {node} -f - --cidr-policy=mine --cluster-cidr=10.0.0.0/16");
        offline(&args, objects.to_string()).ok()
    };
    assert_says(explain("gpu"), &["would get 10.8.0.0/24 from gpu"]);
    assert_says(
        explain("more"),
        &["would get 10.0.1.0/27", "Note: added-later has no room in the /20 of rack=a"],
    );
}
