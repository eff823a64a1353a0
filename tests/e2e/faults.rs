//! Writes that fail, land late or land unseen, and caches that fall behind.

use std::time::Duration;

use crate::support::*;

fn writes_node(name: &'static str) -> impl Fn(&Seen) -> bool {
    move |request| request.writes(&format!("{NODES}/{name}"))
}

#[test]
fn nodes_that_vanish_at_once_leak_nothing() {
    scenario(async |lab| {
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/18").await;
        observed(lab, "10.0.0.0/18").await;
        let delay = lab
            .proxy
            .inject(Fault::Delay(Duration::from_millis(500)), |request| request.writes(NODES));
        for batch in 0..20 {
            let names: Vec<_> = (0..10).map(|n| format!("brief-{batch}-{n}")).collect();
            lab.api.create_all(names.iter().map(node)).await;
            for name in &names {
                delete_node(lab, name).await;
            }
        }
        delay.caught(1).await;
        goes_quiet(lab).await;
        let status = lab.api.get(STATUS).await["status"].take();
        assert_eq!(usage(&status, "10.0.0.0/18")["free"], 64);

        lab.api.create_all((0..64).map(|n| node(format!("lasting-{n}")))).await;
        assert_eq!(lab.all_served().await.len(), 64);
    });
}

#[test]
fn a_failed_patch_frees_nothing() {
    scenario(async |lab| {
        let failing = lab.proxy.inject(Fault::Fail(500), writes_node("a"));
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/24").await;
        lab.api.create(node("a")).await;
        failing.caught(4).await;
        lab.api.create(node("b")).await;
        waits(lab, "b", "CIDRNotAvailable").await;
        assert_says(
            lab.event("Node/a", "CIDRAssignmentFailed").await,
            &["patch nodes a", "HTTP 500"],
        );

        failing.heal();
        assert_eq!(lab.served("a").await, "10.0.0.0/24");
        assert_eq!(lab.cidrs().await["b"], "");
    });
}

#[test]
fn a_patch_that_timed_out_may_still_land() {
    scenario(async |lab| {
        let late = lab.proxy.inject(Fault::DeliverLate(Duration::from_secs(5)), writes_node("a"));
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/24").await;
        lab.api.create(node("a")).await;
        late.caught(1).await;
        lab.api.create(node("b")).await;
        assert_eq!(lab.served("a").await, "10.0.0.0/24");
        waits(lab, "b", "CIDRNotAvailable").await;
        assert!(lab.proxy.seen(writes_node("b")).is_empty());
    });
}

#[test]
fn a_late_patch_misses_a_node_that_was_recreated() {
    scenario(async |lab| {
        let late = lab.proxy.inject(Fault::DELIVER_ON_HEAL, writes_node("a"));
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/24").await;
        lab.api.create(node("a")).await;
        late.caught(1).await;
        delete_node(lab, "a").await;
        assert_eq!(join(lab, node("b")).await, "10.0.0.0/24");
        controller.stop().await;

        lab.api.create(node("a")).await;
        late.heal();
        until("the late patches land", async || {
            lab.proxy.seen(writes_node("a")).iter().all(|r| r.status.is_some())
        })
        .await;
        assert_eq!(lab.cidrs().await["a"], "");
    });
}

#[test]
fn a_patch_whose_reply_is_lost_is_not_undone() {
    scenario(async |lab| {
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/23").await;
        observed(lab, "10.0.0.0/23").await;
        let lost = lab.proxy.inject(Fault::DropReply, |request| request.writes(NODES));
        lab.api.create_all(["a", "b"].map(node)).await;
        lab.all_served().await;
        lost.caught(2).await;
        lab.api.create(node("c")).await;
        waits(lab, "c", "CIDRNotAvailable").await;
        goes_quiet(lab).await;
    });
}

#[test]
fn no_node_is_patched_until_the_ledger_has_its_claim() {
    scenario(async |lab| {
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        observed(lab, "10.0.0.0/16").await;
        for (name, fault) in
            [("a", Fault::Fail(500)), ("b", Fault::DropReply), ("c", Fault::DELIVER_ON_HEAL)]
        {
            let broken = lab.proxy.inject(fault, |request| request.writes(LEDGER));
            lab.api.create(node(name)).await;
            broken.caught(3).await;
            assert!(lab.proxy.seen(writes_node(name)).is_empty(), "{fault:?}");
            broken.heal();
            lab.served(name).await;
        }
        goes_quiet(lab).await;
        assert_eq!(lab.api.get(LEDGER).await["spec"]["claims"], Value::Null);
    });
}

#[test]
fn a_deleted_ledger_is_made_again() {
    scenario(async |lab| {
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        join(lab, node("a")).await;
        lab.api.delete(LEDGER).await;
        assert_eq!(join(lab, node("b")).await, "10.0.1.0/24");
    });
}

#[test]
fn a_claim_that_a_stranger_lands_on_is_not_sent_again() {
    scenario(async |lab| {
        let failing = lab.proxy.inject(Fault::Fail(500), writes_node("a"));
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        lab.api.create(node("a")).await;
        failing.caught(1).await;
        lab.api.create(node("stranger").cidrs(&["10.0.0.0/24"])).await;
        lab.status("the stranger is seen", |status| status["cidr"]["nodes"]["assigned"] == 1).await;

        failing.heal();
        assert_eq!(lab.served("a").await, "10.0.1.0/24");
    });
}

#[test]
fn nothing_is_written_before_the_list_is_complete() {
    scenario(async |lab| {
        let holder = |n: u32| {
            node(format!("old-{n:03}")).cidrs(&[&format!("10.{}.{}.0/24", n / 256, n % 256)])
        };
        lab.api
            .create_all((0..600).map(|n| node(format!("new-{n:03}"))).chain((0..600).map(holder)))
            .await;

        let expired = lab.proxy.inject_times(2, Fault::Fail(410), |request| {
            request.lists(NODES) && request.is_later_page()
        });
        let stall = lab
            .proxy
            .inject(Fault::STALL, |request| request.lists(NODES) && request.is_later_page());
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/12").await;
        expired.caught(2).await;
        stall.caught(1).await;
        let waiting = lab
            .status("it says what it waits for", |status| {
                condition(status, "Available")["reason"] == "NotSynced"
            })
            .await;
        assert_says(
            condition(&waiting, "Available")["message"].as_str().unwrap(),
            &["list of nodes"],
        );
        controller.unready("nodes").await;
        assert!(lab.proxy.seen(|request| request.writes(NODES)).is_empty());
        assert_eq!(lab.api.get(LEDGER).await["spec"]["claims"], Value::Null);

        stall.heal();
        let status = lab
            .status("all are served", |status| status["cidr"]["nodes"]["assigned"] == 1200)
            .await;
        assert_eq!(usage(&status, "10.0.0.0/12")["used"], 1200);
    });
}

#[test]
fn nothing_is_decided_while_the_ranges_cannot_be_listed() {
    upstream_scenario(async |lab| {
        lab.api.apply(ipv4_range("preferred", "10.1.0.0/16")).await;
        lab.api.create(node("a")).await;
        let failing = lab.proxy.inject(Fault::Fail(504), |request| request.lists(CLUSTER_CIDRS));
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        controller.unready("list clustercidrs.networking.x-k8s.io").await;
        let names_it = |status: &Value| {
            condition(status, "Available")["message"].to_string().contains("clustercidrs")
        };
        lab.status("it says what it waits for", names_it).await;

        failing.heal();
        assert_eq!(lab.served("a").await, "10.1.0.0/24");
        let lists = lab.proxy.seen(|request| request.lists(CLUSTER_CIDRS));
        assert!(
            lists[0].query.contains("limit=500") && lists[1].query.contains("limit=125"),
            "{lists:?}"
        );
    });
}

#[test]
fn deletions_that_the_watch_missed_free_their_blocks() {
    scenario(async |lab| {
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/23").await;
        let (a, b) = (join(lab, node("a")).await, join(lab, node("b")).await);
        lab.status("both are seen", |status| status["cidr"]["nodes"]["assigned"] == 2).await;

        let cut = lab.proxy.cut_watch(NODES).await;
        delete_node(lab, "a").await;
        lab.api.create(node("a")).await;
        delete_node(lab, "b").await;
        let expired = lab.proxy.inject_times(1, Fault::Expire, |request| request.watches(NODES));
        let lists = || lab.proxy.seen(|request| request.lists(NODES)).len();
        let before = lists();
        cut.heal();
        expired.caught(1).await;

        assert_eq!(lab.served("a").await, a);
        assert_eq!(lists(), before + 1);
        lab.status("b's block is free", |status| usage(status, "10.0.0.0/23")["free"] == 1).await;
        assert_eq!(join(lab, node("c")).await, b);
    });
}

#[test]
fn a_claim_outlasts_its_patch_until_the_cache_shows_it() {
    scenario(async |lab| {
        let held = lab.proxy.inject(Fault::STALL, writes_node("a"));
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/24").await;
        lab.api.create(node("a")).await;
        held.caught(1).await;
        lab.api.create(node("b")).await;
        waits(lab, "b", "CIDRNotAvailable").await;

        let cut = lab.proxy.cut_watch(NODES).await;
        held.heal();
        controller.logged("assigned pod CIDRs").await;
        lab.renewals(2).await;
        assert_eq!(lab.api.get(LEDGER).await["spec"]["claims"][0]["node"], "a");

        cut.heal();
        until("the claim is retired", async || {
            lab.api.get(LEDGER).await["spec"]["claims"].is_null()
        })
        .await;
        assert_eq!(lab.cidrs().await["b"], "");
    });
}

#[test]
fn a_cold_start_sends_32_patches_at_a_time_and_rests_when_it_is_told_to() {
    scenario(async |lab| {
        lab.api.create_all((0..300).map(|n| node(format!("n{n}")))).await;
        let stalled = lab.proxy.inject(Fault::STALL, |request| request.writes(NODES));
        let busy = lab.proxy.inject(Fault::Fail(429), |request| request.writes(NODES));
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/15").await;
        let patches = || lab.proxy.seen(|request| request.writes(NODES));
        stalled.caught(32).await;
        lab.renewals(2).await;
        // They are not given up on for 15 seconds.
        let first = patches();
        assert_eq!(first.iter().filter(|it| it.at < first[0].at + RETRY_AFTER * 10).count(), 32);

        let told = std::time::Instant::now();
        stalled.heal();
        busy.caught(33).await;
        busy.heal();
        assert!(patches()[first.len()].at >= told + RETRY_AFTER);
        lab.all_served().await;
    });
}
