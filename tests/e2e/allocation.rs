//! Handing out, taking back and running out, while nothing fails.

use std::collections::BTreeSet;

use crate::support::*;

#[test]
fn nodes_that_join_while_it_is_down_get_distinct_cidrs() {
    scenario(async |lab| {
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        lab.api.create_all(["b", "d", "f"].map(node)).await;
        let before = lab.all_served().await;
        controller.stop().await;

        // These are listed before, between and among the others.
        lab.api.create_all(["a", "c", "e"].map(node)).await;
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        let after = lab.all_served().await;
        assert_eq!(after.values().collect::<BTreeSet<_>>().len(), 6);
        assert!(before.iter().all(|(name, cidrs)| after[name] == *cidrs));
    });
}

#[test]
fn a_node_that_comes_back_gets_its_old_range() {
    scenario(async |lab| {
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        let (a, b) = (join(lab, node("a")).await, join(lab, node("b")).await);
        delete_node(lab, "a").await;
        delete_node(lab, "b").await;
        assert_eq!(join(lab, node("stranger")).await, "10.0.2.0/24");
        assert_eq!(join(lab, node("b")).await, b);

        controller.stop().await;
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        assert_eq!(join(lab, node("a")).await, a);
    });
}

#[test]
fn a_block_cools_for_ten_minutes_and_then_is_anyones() {
    scenario(async |lab| {
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        let block = join(lab, node("a")).await;
        delete_node(lab, "a").await;
        lab.status("the block cools", |status| usage(status, "10.0.0.0/16")["cooling"] == 1).await;
        controller.stop().await;

        let mut cooling = lab.api.get(LEDGER).await["spec"]["cooling"].take();
        let (now, until) =
            (jiff::Timestamp::now(), cooling[0]["until"].as_str().unwrap().parse().unwrap());
        assert!((400..=600).contains(&now.duration_until(until).as_secs()), "{cooling}");
        // As if nearly all of the time had passed.
        cooling[0]["until"] =
            jiff::Timestamp::from_second(now.as_second() + 5).unwrap().to_string().into();
        lab.api.patch(LEDGER, json!({"spec": {"cooling": cooling}})).await;

        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        lab.status("the block has cooled", |status| usage(status, "10.0.0.0/16")["cooling"] == 0)
            .await;
        assert_eq!(join(lab, node("b")).await, block);
    });
}

#[test]
fn a_node_keeps_its_block_until_it_is_really_gone() {
    scenario(async |lab| {
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/23").await;
        let (a, _) = (join(lab, node("a")).await, join(lab, node("b")).await);
        lab.api
            .patch(&format!("{NODES}/a"), json!({"metadata": {"finalizers": ["example.com/hold"]}}))
            .await;
        delete_node(lab, "a").await;
        lab.api.create(node("c")).await;
        waits(lab, "c", "CIDRNotAvailable").await;

        controller.stop().await;
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/23").await;
        until("it has planned", async || {
            controller.metric("nodeward_cidr_nodes{state=\"waiting\"}").await == 1.0
        })
        .await;
        assert_eq!(lab.cidrs().await["c"], "");

        lab.api.patch(&format!("{NODES}/a"), json!({"metadata": {"finalizers": null}})).await;
        assert_eq!(lab.served("c").await, a);
    });
}

#[test]
fn usage_is_right_after_a_restart_and_the_last_block_is_used() {
    scenario(async |lab| {
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/22").await;
        lab.api.create_all(["a", "b"].map(node)).await;
        lab.all_served().await;
        controller.stop().await;

        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/22").await;
        lab.api.create_all(["c", "d"].map(node)).await;
        lab.all_served().await;
        lab.api.create(node("e")).await;
        assert_says(
            waits(lab, "e", "CIDRNotAvailable").await,
            &["no free /24 in 10.0.0.0/22", "add a ClusterCIDR"],
        );
        assert_says(lab.event("Node/e", "CIDRNotAvailable").await, &["10.0.0.0/22"]);
        assert_eq!(condition_is(lab, "CidrDegraded", "True").await["reason"], "CIDRNotAvailable");

        let status =
            lab.status("all are counted", |status| status["cidr"]["nodes"]["assigned"] == 4).await;
        let full = json!({
            "cidr": "10.0.0.0/22", "blockLength": 24,
            "total": 4, "used": 4, "free": 0, "cooling": 0, "reserved": 0,
        });
        assert_eq!(usage(&status, "10.0.0.0/22"), &full);
        let blocks = r#"nodeward_cidr_range_blocks{range="--cluster-cidr",cidr="10.0.0.0/22""#;
        assert_eq!(controller.metric(&format!("{blocks},state=\"used\"")).await, 4.0);
        assert_eq!(controller.metric(blocks).await, 4.0);
    });
}

#[test]
fn changing_the_families_leaves_old_nodes_booked_and_untouched() {
    scenario(async |lab| {
        for (flag, name, want) in [
            ("10.0.0.0/16,fd00::/48", "a", "10.0.0.0/24,fd00::/64"),
            ("fd00::/48,10.0.0.0/16", "b", "fd00:0:0:1::/64,10.0.1.0/24"),
            ("10.0.0.0/16", "c", "10.0.2.0/24"),
            ("fd00::/48", "d", "fd00:0:0:2::/64"),
        ] {
            let before = lab.api.list(NODES).await;
            let controller = enforcing(lab, &format!("--cluster-cidr={flag}")).await;
            assert_eq!(join(lab, node(name)).await, want);
            controller.stop().await;
            assert_eq!(lab.api.list(NODES).await[..before.len()], before);
        }
        assert_eq!(lab.proxy.seen(|request| request.writes(NODES)).len(), 4);
    });
}

#[test]
fn a_node_gets_both_families_or_neither() {
    scenario(async |lab| {
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/22,fd00::/64").await;
        assert_eq!(join(lab, node("a")).await, "10.0.0.0/24,fd00::/64");
        lab.api.create(node("b")).await;
        assert_says(waits(lab, "b", "CIDRNotAvailable").await, &["fd00::/64"]);

        // Each change to the node is another try.
        let calls = async || controller.metric("nodeward_policy_call_duration_seconds_count").await;
        for retry in 0..5 {
            let before = calls().await;
            lab.api
                .patch(
                    &format!("{NODES}/b"),
                    json!({"metadata": {"labels": {"try": retry.to_string()}}}),
                )
                .await;
            until("the policy is asked again", async || calls().await > before).await;
        }
        goes_quiet(lab).await;
        assert_eq!(lab.cidrs().await["b"], "");
        assert_eq!(usage(&lab.api.get(STATUS).await["status"], "10.0.0.0/22")["used"], 1);
    });
}

#[test]
fn waiting_nodes_are_served_as_soon_as_there_is_room() {
    upstream_scenario(async |lab| {
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/23").await;
        let (a, _) = (join(lab, node("a")).await, join(lab, node("b")).await);
        for name in ["c", "d"] {
            lab.api.create(node(name)).await;
            waits(lab, name, "CIDRNotAvailable").await;
        }
        goes_quiet(lab).await;

        delete_node(lab, "a").await;
        assert_eq!(lab.served("c").await, a);
        waits(lab, "d", "CIDRNotAvailable").await;
        lab.api.apply(ipv4_range("more", "10.1.0.0/24")).await;
        assert_eq!(lab.served("d").await, "10.1.0.0/24");
        condition_is(lab, "CidrDegraded", "False").await;
    });
}

#[test]
fn a_range_can_be_of_any_size() {
    upstream_scenario(async |lab| {
        let spec =
            json!({"ipv6": "fd01::/16", "perNodeHostBits": 8, "nodeSelector": having(&["vast"])});
        lab.api.apply(cluster_cidr("vast", spec)).await;
        let _controller = enforcing(lab, "--cluster-cidr=fd00::/32 --node-cidr-mask-size=80").await;
        assert_eq!(join(lab, node("a")).await, "fd00::/80");
        assert_eq!(join(lab, node("b")).await, "fd00::1:0:0:0/80");
        assert_eq!(join(lab, node("c").label("vast", "")).await, "fd01::/120");

        let status =
            lab.status("all are counted", |status| status["cidr"]["nodes"]["assigned"] == 3).await;
        assert_eq!(usage(&status, "fd00::/32")["free"], (1u64 << 48) - 2);
        assert_eq!(
            (&usage(&status, "fd01::/16")["used"], &usage(&status, "fd01::/16")["total"]),
            (&json!(1), &json!(i64::MAX))
        );
    });
}

#[test]
fn service_ranges_are_never_given_out() {
    scenario(async |lab| {
        // The API server's own ServiceCIDR is 10.96.0.0/16.
        lab.forbid("10.97.0.128/25");
        let _controller =
            enforcing(lab, "--cluster-cidr=10.96.0.0/15 --service-cluster-ip-range=10.97.0.128/25")
                .await;
        assert_eq!(join(lab, node("a")).await, "10.97.1.0/24");

        lab.forbid("10.97.2.0/23");
        let more = json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "ServiceCIDR",
            "metadata": {"name": "more"},
            "spec": {"cidrs": ["10.97.2.0/23"]},
        });
        lab.api.apply(more).await;
        lab.status("it is reserved", |status| {
            usage(status, "10.96.0.0/15")["reserved"] == 256 + 1 + 2
        })
        .await;
        assert_eq!(join(lab, node("b")).await, "10.97.4.0/24");
    });
}

#[test]
fn more_nodes_than_the_ledger_holds_are_served_in_batches() {
    scenario(async |lab| {
        lab.api.create_all((0..1100).map(|n| node(format!("n{n}")))).await;
        let stall = lab.proxy.inject(Fault::STALL, |request| request.writes(NODES));
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/12").await;
        let is_assigning = |status: &Value| {
            condition(status, "Progressing")["message"].to_string().contains("to 1100 nodes")
        };
        lab.status("it says that it is at work", is_assigning).await;
        let claims = async || lab.api.get(LEDGER).await["spec"]["claims"].as_array().unwrap().len();
        until("the ledger is full", async || claims().await >= 1000).await;
        assert_eq!(claims().await, 1000);

        stall.heal();
        lab.status("all are served", |status| status["cidr"]["nodes"]["assigned"] == 1100).await;
        assert_eq!(lab.api.get(LEDGER).await["spec"]["claims"], Value::Null);
    });
}

#[test]
fn observing_writes_to_no_node() {
    upstream_scenario(async |lab| {
        let mut leftover = ipv4_range("leftover", "10.9.0.0/16");
        leftover["metadata"]["finalizers"] = json!(["networking.x-k8s.io/cluster-cidr-finalizer"]);
        lab.api.apply(leftover).await;
        lab.api.delete(&format!("{CLUSTER_CIDRS}/leftover")).await;
        lab.api.create_all([node("a").cidrs(&["10.0.0.0/24"]), node("b"), node("c")]).await;
        let before = lab.api.list(NODES).await;

        let controller = lab.controller(&format!("{QUICK} --cluster-cidr=10.0.0.0/23")).await;
        let status =
            lab.status("it has planned", |status| status["cidr"]["mode"] == "observe").await;
        assert_eq!(
            status["cidr"]["nodes"],
            json!({"total": 3, "assigned": 1, "pending": 1, "waiting": 1})
        );
        assert_eq!(usage(&status, "10.0.0.0/23")["used"], 1);
        condition_is(lab, "Ready", "True").await;
        goes_quiet(lab).await;
        controller.stop().await;

        let is_own = |request: &Seen| request.writes(STATUSES) || request.path.contains("/leases");
        let others = lab.proxy.seen(|request| request.is_write() && !is_own(request));
        assert!(others.is_empty(), "{others:?}");
        assert_eq!(lab.api.list(NODES).await, before);
    });
}

#[test]
fn it_runs_with_no_flags_and_with_the_job_disabled() {
    scenario(async |lab| {
        lab.api.create_all([node("a").cidrs(&["10.0.0.0/24"]), node("b")]).await;
        let controller = lab.controller("").await;
        condition_is(lab, "Ready", "True").await;
        let status = lab.api.get(STATUS).await["status"].take();
        for job in ["cidr", "labels"] {
            assert_eq!(
                (&status[job]["mode"], &status[job]["problems"]),
                (&json!("observe"), &json!([]))
            );
        }
        controller.stop().await;

        let proxy = lab.another_proxy().await;
        let controller = lab
            .controller_via(
                &proxy,
                "--enforce=all --cluster-cidr=10.0.0.0/16 --allocate-node-cidrs=false --disable=labels,drain,sriov,run",
            )
            .await;
        let status = lab.status("the job is gone", |status| status["cidr"].is_null()).await;
        assert!(condition(&status, "CidrDegraded").is_null());
        controller.ready().await;
        assert!(proxy.seen(|request| request.path.starts_with(NODES)).is_empty());
    });
}
