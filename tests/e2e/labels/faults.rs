//! An API server that stalls, fails and forgets.

use std::time::Duration;

use super::*;

async fn labelled(lab: &Lab, count: usize) -> Controller {
    fleet(lab, count, count).await;
    lab.api.apply(gpu_rule("{gpu: 'true'}", "a")).await;
    let controller = labelling(lab, "").await;
    carried_by(lab, "F/gpu", count).await;
    settled(lab, count).await;
    controller
}

async fn assert_nothing_was_ever_held(lab: &Lab) {
    for status in lab.status_history().await {
        assert_eq!(status["labels"]["holdCount"].as_i64().unwrap_or(0), 0, "{status}");
    }
}

#[test]
fn no_node_is_written_until_every_input_is_listed() {
    upstream_scenario(async |lab| {
        labelled(lab, 50).await.stop().await;
        let before = (lab.labels().await, node_writes(lab));
        for (path, type_) in [(FEATURES, "LabelsDegraded"), (RULES, "PoliciesDegraded")] {
            let kind = path.rsplit('/').next().unwrap();
            for (fault, says) in
                [(Fault::STALL, "waiting for a complete list"), (Fault::Fail(504), "HTTP 504")]
            {
                let fault = lab.proxy.inject(fault, move |request| request.lists(path));
                let controller = labelling(lab, "").await;
                lab.status("it says what it waits for", |status| {
                    let message = condition(status, type_)["message"].as_str().unwrap_or_default();
                    message.contains(kind) && message.contains(says)
                })
                .await;
                controller.unready(kind).await;
                fault.heal();
                has_planned(lab, &controller).await;
                condition_is(lab, type_, "False").await;
                controller.stop().await;
            }
        }
        assert_eq!((lab.labels().await, node_writes(lab)), before);
        assert_nothing_was_ever_held(lab).await;
    });
}

#[test]
fn cidrs_are_handed_out_while_node_features_are_still_listing() {
    upstream_scenario(async |lab| {
        let stall = lab.proxy.inject(Fault::STALL, |request| request.lists(FEATURES));
        let _controller = lab.controller("--enforce=all --cluster-cidr=10.0.0.0/16").await;
        fleet(lab, 1, 0).await;
        assert_eq!(
            (lab.served("n0000").await, labels_of(lab, "n0000").await),
            ("10.0.0.0/24".into(), "".into())
        );
        stall.heal();
        gets_labels(lab, "n0000", "F/seen=true").await;
    });
}

#[test]
fn a_list_that_expires_half_way_is_begun_again() {
    upstream_scenario(async |lab| {
        labelled(lab, 60).await.stop().await;
        let writes = node_writes(lab);
        let is_later_page = |request: &Seen| request.lists(FEATURES) && request.is_later_page();
        let first_pages =
            || lab.proxy.seen(|request| request.lists(FEATURES) && !request.is_later_page()).len();

        let (expiry, before) =
            (lab.proxy.inject_times(2, Fault::Fail(410), is_later_page), first_pages());
        let controller = labelling(lab, "").await;
        has_planned(lab, &controller).await;
        expiry.caught(2).await;
        // The list also starts over if it has begun before the controller leads.
        assert!((3..=4).contains(&(first_pages() - before)), "{}", first_pages() - before);
        expiry.heal();

        let (_expiry, before) =
            (lab.proxy.inject_times(2, Fault::Fail(410), is_later_page), first_pages());
        let _gone = lab.proxy.inject_times(1, Fault::Expire, |request| request.watches(FEATURES));
        lab.proxy.cut_watch(FEATURES).await.heal();
        until("it has listed afresh", async || first_pages() - before == 3).await;
        controller.ready().await;
        goes_quiet(lab).await;
        assert_eq!(node_writes(lab), writes);
        assert_nothing_was_ever_held(lab).await;
    });
}

#[test]
fn a_deletion_that_the_watch_missed_is_found_by_the_relist() {
    upstream_scenario(async |lab| {
        let vendor = |node: &str| {
            features(node).named("default", &format!("vendor-{node}")).label("vendor", "1")
        };
        lab.api.create_all(["n0000", "n0001"].map(vendor)).await;
        let _controller = labelled(lab, 3).await;
        carried_by(lab, "F/vendor", 2).await;
        let writes = node_writes(lab);

        let cut = lab.proxy.cut_watch(FEATURES).await;
        lab.api
            .delete(&format!("{}/vendor-n0000", OWN_FEATURES.replace("nodeward-system", "default")))
            .await;
        let _gone = lab.proxy.inject_times(1, Fault::Expire, |request| request.watches(FEATURES));
        cut.heal();
        gets_labels(lab, "n0000", "F/gpu=true,F/seen=true").await;
        goes_quiet(lab).await;
        assert_eq!((carriers(lab, "F/vendor").await, node_writes(lab)), (1, writes + 1));
    });
}

/// The watcher checks at every event that no resource is untracked.
#[test]
fn a_resource_is_never_left_untracked() {
    upstream_scenario(async |lab| {
        fleet(lab, 1, 0).await;
        let is_status =
            |request: &Seen| request.is_write() && request.path == format!("{NODES}/n0000/status");
        let slots =
            async || get_node(lab, "n0000").await["status"]["capacity"][full("F/slots")].clone();
        lab.api
            .apply(rules("r", "[{name: r, labels: {a: '1'}, extendedResources: {slots: '4'}}]"))
            .await;

        let lost = lab.proxy.inject(Fault::Fail(503), is_status);
        let controller = labelling(lab, SHORT_LEASE).await;
        lost.caught(1).await;
        controller.kill();
        assert_eq!(
            (labels_of(lab, "n0000").await, slots().await),
            ("F/a=1,F/seen=true".into(), Value::Null)
        );
        lost.heal();
        let _controller = labelling(lab, "").await;
        until("it is added", async || slots().await == "4").await;

        lab.api.apply(rules("r", "[{name: r, extendedResources: {slots: '5'}}]")).await;
        until("it is changed", async || {
            get_node(lab, "n0000").await["status"]["allocatable"][full("F/slots")] == "5"
        })
        .await;

        let once = lab.proxy.inject_times(1, Fault::Fail(500), is_status);
        lab.api.delete(&format!("{RULES}/r")).await;
        until("it is removed", async || slots().await.is_null()).await;
        once.caught(1).await;
        assert_eq!(
            get_node(lab, "n0000").await["metadata"]["annotations"],
            json!({TRACKED_LABELS: "seen"})
        );
    });
}

#[test]
fn a_late_patch_fails_whole_and_others_taints_are_left_alone() {
    upstream_scenario(async |lab| {
        fleet(lab, 1, 0).await;
        let _controller = labelling(lab, "--enable-taints").await;
        gets_labels(lab, "n0000", "F/seen=true").await;

        let late =
            lab.proxy.inject_times(1, Fault::DELIVER_ON_HEAL, |request| request.writes(NODES));
        lab.api.apply(rules("r", "[{name: r, labels: {old: '1'}}]")).await;
        late.caught(1).await;
        lab.api
            .apply(rules(
                "r",
                "[{name: r, labels: {new: '1'}, taints: [{key: F/t, effect: NoSchedule}]}]",
            ))
            .await;
        gets_labels(lab, "n0000", "F/new=1,F/seen=true").await;
        late.heal();
        until("it is refused", async || {
            !lab.proxy.seen(|r| r.writes(NODES) && r.status == Some(422)).is_empty()
        })
        .await;
        assert_eq!(labels_of(lab, "n0000").await, "F/new=1,F/seen=true");

        let late =
            lab.proxy.inject_times(1, Fault::DELIVER_ON_HEAL, |request| request.writes(NODES));
        lab.api.apply(features("n0000").label("seen", "stale")).await;
        late.caught(1).await;
        lab.api.apply(features("n0000").label("seen", "fresh")).await;
        gets_labels(lab, "n0000", "F/new=1,F/seen=fresh").await;
        let refusals = || lab.proxy.seen(|r| r.writes(NODES) && r.status == Some(422)).len();
        let before = refusals();
        late.heal();
        until("a value alone is refused too", async || refusals() > before).await;

        // While the removal of our taint is on its way, another takes its place in the list.
        let slow = lab.proxy.inject_times(1, Fault::STALL, |request| request.writes(NODES));
        lab.api.delete(&format!("{RULES}/r")).await;
        slow.caught(1).await;
        let cut = lab.proxy.cut_watch(NODES).await;
        let theirs =
            json!([{"key": "a", "effect": "NoSchedule"}, {"key": "b", "effect": "NoSchedule"}]);
        let taints = json!([theirs[0], theirs[1], {"key": full("F/t"), "effect": "NoSchedule"}]);
        lab.api.patch(&format!("{NODES}/n0000"), json!({"spec": {"taints": taints}})).await;
        slow.heal();
        node_writes_land(lab).await;
        cut.heal();
        gets_labels(lab, "n0000", "F/seen=fresh").await;
        assert_eq!(get_node(lab, "n0000").await["spec"]["taints"], theirs);
    });
}

#[test]
fn a_node_that_cannot_be_written_is_reported_and_holds_up_no_other() {
    upstream_scenario(async |lab| {
        fleet(lab, 3, 0).await;
        let refusal =
            lab.proxy.inject(Fault::Fail(500), |request| request.writes(&format!("{NODES}/n0000")));
        let _controller = labelling(lab, "").await;
        carried_by(lab, "F/seen", 2).await;
        assert_says(lab.event("Node/n0000", "NodeUpdateFailed").await, &["HTTP 500"]);
        true_condition_passes(lab, "LabelsDegraded", |it| it["reason"] == "NodeUpdateFailed").await;
        refusal.heal();
        carried_by(lab, "F/seen", 3).await;
    });
}

#[test]
fn renewals_do_not_queue_behind_many_patches_and_a_lost_lease_stops_them() {
    let count = sized(600, 2000);
    upstream_scenario(async |lab| {
        fleet(lab, count, count).await;
        lab.api.apply(gpu_rule("{gpu: old}", "a")).await;
        let controller = labelling(lab, SHORT_LEASE).await;
        carried_by(lab, "F/gpu", count).await;

        let slow =
            lab.proxy.inject(Fault::Delay(Duration::from_secs(8)), |request| request.writes(NODES));
        lab.api.apply(gpu_rule("{gpu: new}", "a")).await;
        slow.caught(64).await;
        lab.renewals(16).await;
        assert!(!controller.log().contains("lost the Lease"));

        let blocked = lab.proxy.inject(Fault::STALL, |request| request.path == LEASE);
        controller.logged("lost the Lease").await;
        slow.heal();
        node_writes_land(lab).await;
        let (writes, done) = (node_writes(lab), carriers(lab, "F/gpu=new").await);
        blocked.caught(lab.proxy.seen(|r| r.path == LEASE && r.status.is_none()).len() + 1).await;
        assert!(0 < done && done < count, "{done}");
        assert_eq!((node_writes(lab), carriers(lab, "F/gpu").await), (writes, count));

        blocked.heal();
        carried_by(lab, "F/gpu=new", count).await;
    });
}
