//! More than one controller: with an election, without one, and after a leader has been paused.

use std::time::Duration;

use nodeward_lab::manifests::{drain_request, pool};

use crate::support::*;

const RANGE: &str = "--enforce=cidr --cluster-cidr=10.0.0.0/16";

#[test]
fn a_standby_honours_the_claims_of_a_leader_that_was_killed() {
    scenario(async |lab| {
        let flags = format!("--enforce=cidr --cluster-cidr=10.0.0.0/24 {QUICK} {SHORT_LEASE}");
        let leader = lab.controller(&flags).await;
        observed(lab, "10.0.0.0/24").await;
        let proxy = lab.another_proxy().await;
        let _slow = proxy.inject(Fault::STALL, |request| request.writes(&format!("{NODES}/z")));
        let standby = lab.controller_via(&proxy, &flags).await;
        standby.ready().await;

        let late = lab.proxy.inject(Fault::STALL, |request| request.writes(NODES));
        lab.api.create(node("z")).await;
        late.caught(1).await;
        assert!(proxy.seen(Seen::is_write).is_empty());
        leader.kill();

        lab.api.create(node("a")).await;
        standby.leading().await;
        waits(lab, "a", "CIDRNotAvailable").await;
        late.heal();
        assert_eq!(lab.served("z").await, "10.0.0.0/24");
        assert_eq!(lab.api.get(LEASE).await["spec"]["leaseTransitions"], 1);
    });
}

#[test]
fn a_new_leader_lists_afresh_before_it_decides() {
    scenario(async |lab| {
        let flags = format!("--enforce=cidr --cluster-cidr=10.0.0.0/24 {QUICK}");
        let leader = lab.controller(&flags).await;
        observed(lab, "10.0.0.0/24").await;
        let late = lab.proxy.inject(Fault::STALL, |request| request.writes(NODES));
        let proxy = lab.another_proxy().await;
        let standby = lab.controller_via(&proxy, &flags).await;
        lab.api.create(node("z")).await;
        late.caught(1).await;
        lab.api.create(node("a")).await;
        until("the standby has both", async || {
            standby.metric("nodeward_cache_objects{resource=\"nodes\"}").await == 2.0
        })
        .await;

        // The standby's cache shows the block free, and the claim on it has been retired.
        let _stale = proxy.cut_watch(NODES).await;
        late.heal();
        until("the claim is retired", async || {
            lab.api.get(LEDGER).await["spec"]["claims"].is_null()
        })
        .await;
        leader.stop().await;
        until("it has planned", async || standby.metric("nodeward_cidr_nodes{").await > 0.0).await;
        assert!(proxy.seen(|request| request.writes(NODES)).is_empty());
        assert_eq!(standby.metric("nodeward_cidr_nodes{state=\"assigned\"}").await, 1.0);
    });
}

#[test]
fn a_clean_stop_gives_up_the_lease() {
    scenario(async |lab| {
        // Nobody could wait this Lease out.
        let flags = format!("{RANGE} {QUICK} --leader-elect-lease-duration=1h");
        let leader = lab.controller(&flags).await;
        leader.leading().await;
        lab.controller(&flags).await.stop().await;
        assert_ne!(lab.api.get(LEASE).await["spec"]["holderIdentity"], "", "a standby released it");

        let standby = lab.controller(&flags).await;
        standby.logged("standing by").await;
        leader.stop().await;
        assert_eq!(join(lab, node("a")).await, "10.0.0.0/24");
        standby.stop().await;
        assert_eq!(lab.api.get(LEASE).await["spec"]["holderIdentity"], "");
    });
}

#[test]
fn a_leader_that_cannot_renew_stops_writing() {
    scenario(async |lab| {
        let controller = lab.controller(&format!("{RANGE} {QUICK} {SHORT_LEASE}")).await;
        join(lab, node("a")).await;
        let stall = lab.proxy.inject(Fault::STALL, |request| request.path == LEASE);
        controller.logged("lost the Lease").await;
        controller.unready("leases.coordination.k8s.io").await;

        lab.api.create(node("b")).await;
        until("it has seen b", async || {
            controller.metric("nodeward_cache_objects{resource=\"nodes\"}").await == 2.0
        })
        .await;
        stall
            .caught(
                lab.proxy.seen(|request| request.path == LEASE && request.status.is_none()).len()
                    + 1,
            )
            .await;
        assert_eq!(lab.cidrs().await["b"], "");
        assert_eq!(controller.metric("nodeward_cidr_nodes{").await, 0.0);

        stall.heal();
        lab.served("b").await;
    });
}

#[test]
fn a_leader_that_wakes_up_deposed_stands_by() {
    scenario(async |lab| {
        let first = lab.controller(&format!("{RANGE} {QUICK} {SHORT_LEASE}")).await;
        join(lab, node("a")).await;
        let second =
            lab.controller_via(&lab.another_proxy().await, &format!("{RANGE} {QUICK}")).await;
        first.pause();
        second.leading().await;
        lab.api.create_all(["b", "c", "d"].map(node)).await;
        first.resume();
        first.logged("lost the Lease").await;
        lab.all_served().await;
        assert!(!first.is_leader().await && second.is_leader().await);
        assert_eq!(lab.proxy.seen(|request| request.writes(NODES)).len(), 1);
    });
}

#[test]
fn a_controller_that_has_lost_the_ledger_acts_on_nothing_that_it_believed() {
    scenario(async |lab| {
        let first =
            lab.controller(&format!("{RANGE} --leader-elect=false --node-cidr-mask-size=23")).await;
        observed(lab, "10.0.0.0/16").await;
        // Its claim on 10.0.0.0/23 arrives only after a rival has given away part of that.
        let held = lab.proxy.inject(Fault::STALL, |request| request.writes(LEDGER));
        lab.api.create(node("z")).await;
        held.caught(1).await;
        lab.api.create(node("a")).await;
        let proxy = lab.another_proxy().await;
        let _failing =
            proxy.inject(Fault::Fail(500), |request| request.writes(&format!("{NODES}/z")));
        let second = lab.controller_via(&proxy, &format!("{RANGE} --leader-elect=false")).await;
        lab.served("a").await;
        second.kill();

        held.heal();
        first.logged("lost the ledger").await;
        // Its own flags do not allow the rival's claim on a /24, so it makes a new one.
        assert_eq!(lab.served("z").await, "10.0.2.0/23", "it sent the claim that it had believed");
    });
}

#[test]
fn two_controllers_with_different_block_sizes_never_overlap() {
    let seed = std::env::var("NODEWARD_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    scenario(async |lab| {
        let _slow =
            lab.proxy.inject(Fault::Delay(Duration::from_millis(20)), |request| request.is_write());
        let controllers = [
            lab.controller(&format!("{RANGE} --leader-elect=false --node-cidr-mask-size=24")).await,
            lab.controller(&format!("{RANGE} --leader-elect=false --node-cidr-mask-size=26")).await,
        ];
        let mut names = Vec::new();
        for round in 0..40 {
            let mut add = async |count| {
                let added: Vec<_> =
                    (0..count).map(|n| format!("n-{round}-{}", names.len() + n)).collect();
                lab.api.create_all(added.iter().map(node)).await;
                names.extend(added.clone());
                added
            };
            // Both set to work on these, and one is frozen wherever it has got to.
            add(random.usize(1..4)).await;
            tokio::time::sleep(Duration::from_millis(random.u64(0..60))).await;
            let paused = &controllers[random.usize(0..2)];
            paused.pause();
            lab.served(&add(1).await[0]).await;
            if random.bool() {
                delete_node(lab, &names.swap_remove(random.usize(0..names.len()))).await;
            }
            paused.resume();
        }

        let cidrs = lab.all_served().await;
        assert_eq!(lab.violations().await, [""; 0]);
        assert!(
            ["/24", "/26"].iter().all(|size| cidrs.values().any(|cidr| cidr.ends_with(size))),
            "{cidrs:?}"
        );
        assert!(lab.api.get(LEDGER).await["spec"]["epoch"].as_i64() > Some(4), "they hardly met");
    });
}

#[test]
fn a_new_leader_does_not_report_what_was_put_right_while_it_stood_by() {
    scenario(async |lab| {
        let flags = format!("--enforce=cidr --cluster-cidr=10.0.0.0/24 --cidr-policy=mine {QUICK}");
        lab.api.apply(ranges_with("")).await;
        let leader = lab.controller(&flags).await;
        join(lab, node("a")).await;
        let proxy = lab.another_proxy().await;
        let standby = lab.controller_via(&proxy, &flags).await;
        lab.api.apply(ranges_with("broken: true")).await;
        standby.logged("unknown field `broken`").await;
        let loads = standby.log().matches("loaded policy=").count();
        lab.api.apply(ranges_with("sizeByPods: {}")).await;
        until("it has the fix", async || standby.log().matches("loaded policy=").count() > loads)
            .await;
        // Or the standby would finish the swap, and have that to report.
        lab.nodeward(["status", "--wait"]).ok();

        leader.stop().await;
        lab.api.create(node("b")).await;
        lab.event("Node/b", "CIDRNotAvailable").await;
        assert_eq!(proxy.seen(|request| request.path.contains("/events/")).len(), 1);

        // The Lease that is left behind says nothing about a controller that needs none.
        standby.stop().await;
        delete_node(lab, "b").await;
        let _lone = lab.controller(&format!("{flags} --leader-elect=false")).await;
        lab.nodeward(["status", "--wait", "--timeout=2m"]).ok();
    });
}

#[test]
fn a_lease_that_is_given_up_is_taken_without_waiting_for_the_next_try() {
    scenario(async |lab| {
        let timing = "--leader-elect-retry-period=1h --leader-elect-renew-deadline=2h --leader-elect-lease-duration=3h";
        let leader = lab.controller(&format!("{RANGE} {timing}")).await;
        leader.leading().await;
        let standby = lab.controller(&format!("{RANGE} {timing}")).await;
        standby.logged("standing by").await;
        leader.stop().await;
        assert_eq!(join(lab, node("a")).await, "10.0.0.0/24");
    });
}

#[test]
fn a_job_that_is_busy_delays_neither_the_lease_nor_another_job() {
    scenario(async |lab| {
        lab.api.create_all([node("a").into(), pool("all", json!({}))]).await;
        lab.api.create(policy(json!({}), Some(UNRULY_POLICY))).await;
        // These limits let one call keep the cidr job busy for longer than the test lasts.
        let limits = "--cidr-policy=mine --policy-fuel=1E --policy-timeout=1h";
        let flags = format!("--enforce=cidr,drain --cluster-cidr=10.0.0.0/16 {limits} {QUICK}");
        let controller = lab.controller(&flags).await;
        lab.served("a").await;
        lab.api.create(node("endless").label("misbehave", "log-and-loop")).await;
        controller.logged("this call never ends").await;

        lab.api.create(drain_request("a", "a")).await;
        until("the drain job has acted", async || lab.cordons().await == ["a"]).await;
        lab.renewals(20).await;
        assert_eq!(lab.cidrs().await["endless"], "");
        assert_eq!(controller.metric("nodeward_policy_failures").await, 0.0);
        assert_eq!(lab.api.get(LEASE).await["spec"]["leaseTransitions"], 0);
    });
}
