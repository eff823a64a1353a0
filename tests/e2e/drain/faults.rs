//! Two controllers at once, and writes that land late.

use super::*;

const ALONE: &str = "--enforce=drain --disable=cidr,labels --leader-elect=false";

#[test]
fn two_controllers_at_once_keep_one_budget() {
    scenario(async |lab| {
        let nodes = ["a", "b", "c", "d", "e", "f", "g", "h"];
        cluster(lab, &nodes, json!({"maxParallel": 2})).await;
        let proxy = lab.another_proxy().await;
        let rivals = [lab.controller(ALONE).await, lab.controller_via(&proxy, ALONE).await];
        ask(lab, &nodes).await;
        roll(lab, 0).await;
        no_slots(lab).await;
        for name in nodes {
            assert!(!is_cordoned(lab, name).await, "{name}");
        }
        // A third, with no job, renews the Lease, whose renewals `goes_quiet` counts.
        let _clock = lab.controller(&format!("--disable=all {QUICK}")).await;
        goes_quiet(lab).await;
        assert!(rivals.iter().any(|rival| rival.log().contains("lost the ledger")));
    });
}

#[test]
fn a_dead_controllers_cordon_cannot_land_after_the_release() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        ask(lab, &["a"]).await;
        let late = lab.proxy.inject(Fault::STALL, patches_node);
        let first = lab.controller(ALONE).await;
        late.caught(1).await;
        first.kill();

        release(lab, "a").await;
        ask(lab, &["b"]).await;
        let _second = lab.controller_via(&lab.another_proxy().await, ALONE).await;
        drained(lab, "b").await;
        late.heal();
        node_writes_land(lab).await;
        assert_eq!(lab.cordons().await, ["b"]);
    });
}

#[test]
fn a_dead_controllers_release_cannot_land_once_a_new_demand_is_answered() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        ask(lab, &["a"]).await;
        let first = lab.controller(ALONE).await;
        drained(lab, "a").await;
        let late = lab.proxy.inject(Fault::STALL, patches_node);
        release(lab, "a").await;
        late.caught(1).await;
        first.kill();

        lab.api.create(drain_request("again", "a")).await;
        let second = lab.controller_via(&lab.another_proxy().await, ALONE).await;
        drained(lab, "again").await;
        second.kill();
        late.heal();
        node_writes_land(lab).await;
        assert!(is_cordoned(lab, "a").await);
    });
}

#[test]
fn a_controller_that_lost_the_ledger_while_reading_a_node_writes_nothing() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        ask(lab, &["a"]).await;
        // Its first cordon fails, so the slot is stored already when it reads the Node again.
        let is_a = |request: &Seen| request.path == format!("{NODES}/a");
        let failure =
            lab.proxy.inject(Fault::Fail(500), move |request| is_a(request) && request.is_write());
        let _first = lab.controller(ALONE).await;
        failure.caught(1).await;
        let slow =
            lab.proxy.inject(Fault::STALL, move |request| is_a(request) && !request.is_write());
        slow.caught(1).await;
        failure.heal();

        release(lab, "a").await;
        ask(lab, &["b"]).await;
        let _second = lab.controller_via(&lab.another_proxy().await, ALONE).await;
        drained(lab, "b").await;
        slow.heal();
        until("it has read on", async || {
            lab.proxy.seen(|r| is_a(r) && r.status.is_none() && !r.is_write()).is_empty()
        })
        .await;
        roll(lab, 0).await;
        no_slots(lab).await;
        assert_eq!(lab.cordons().await, ["b"]);
    });
}

#[test]
fn nothing_is_granted_or_told_until_the_ledger_and_the_pods_can_be_had() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        let pods = lab.proxy.inject(Fault::Fail(500), |request| request.lists(PODS));
        let _controller = draining(lab, "").await;
        ask(lab, &["a"]).await;
        says(lab, "a", "NotSynced").await;
        until("it names the list", async || {
            condition_is(lab, "DrainDegraded", "True").await.to_string().contains("list pods")
        })
        .await;

        let ledger = lab.proxy.inject(Fault::Fail(500), |request| request.writes(DRAIN_LEDGER));
        pods.heal();
        ledger.caught(3).await;
        assert_eq!(
            (lab.cordons().await.len(), &request_status(lab, "a").await["phase"]),
            (0, &json!("Pending"))
        );
        ledger.heal();
        drained(lab, "a").await;
    });
}
