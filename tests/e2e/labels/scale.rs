//! Churn, and memory. The figures of a release build are the benchmark's.

use futures::{StreamExt, stream};
use nodeward_lab::{FLEET_RULES, machine};

use super::*;

fn peak_megabytes(controller: &Controller) -> u64 {
    controller.peak_memory().unwrap() / 1_000_000
}

#[test]
fn a_standby_stays_small_through_a_flood_of_updates_and_takes_over_with_no_write() {
    upstream_scenario(async |lab| {
        fleet(lab, 50, 0).await;
        let leader = labelling(lab, "").await;
        carried_by(lab, "F/seen", 50).await;
        let standby = labelling(lab, "").await;
        standby.ready().await;
        standby.logged("loaded").await;
        let (before, labels, writes) =
            (peak_megabytes(&standby), lab.labels().await, node_writes(lab));

        // Kept, these would come to 40 MB or more.
        let updates = sized(1_000, 50_000);
        let padding = "x".repeat(sized(40_000, 8_000));
        let flood = stream::iter(names(50)).for_each_concurrent(16, async |name| {
            for n in 0..updates / 50 {
                let update = Value::from(features(&name).attribute(
                    "cpu.kind",
                    "name",
                    &format!("{name}{n}{padding}"),
                ));
                lab.api
                    .patch(&format!("{OWN_FEATURES}/{name}"), json!({"spec": update["spec"]}))
                    .await;
            }
        });
        flood.await;
        leader.stop().await;
        has_planned(lab, &standby).await;
        let after = peak_megabytes(&standby);
        assert!(after < before + 25, "from {before} MB to {after} MB");
        assert_eq!((lab.labels().await, node_writes(lab)), (labels, writes));
    });
}

#[test]
fn full_size_features_are_shared_and_a_relist_does_not_double_them() {
    upstream_scenario(async |lab| {
        lab.api.apply_yaml(FLEET_RULES).await;
        let mut published = 0;
        let mut peaks = Vec::new();
        for count in [sized(75, 1000), sized(300, 4000)] {
            lab.api.create_all(names(count).skip(published).map(node)).await;
            let machines = names(count).zip(0..).skip(published).map(|(name, n)| machine(&name, n));
            lab.api.create_all(machines).await;
            published = count;

            // How far a compile and the list overlap would otherwise decide the peak.
            let stalled = lab.proxy.inject(Fault::STALL, |request| request.lists(FEATURES));
            let controller = labelling(lab, "").await;
            controller.logged("loaded").await;
            let base = controller.forget_peak_memory().unwrap() / 1_000_000;
            stalled.heal();
            carried_by(lab, "F/kernel-version.full", count).await;
            let (started, writes) = (peak_megabytes(&controller) - base, node_writes(lab));

            let first_pages = || lab.proxy.seen(|r| r.lists(FEATURES) && !r.is_later_page()).len();
            let listed = first_pages();
            let _gone =
                lab.proxy.inject_times(1, Fault::Expire, |request| request.watches(FEATURES));
            lab.proxy.cut_watch(FEATURES).await.heal();
            until("it lists again", async || first_pages() > listed).await;
            controller.ready().await;
            goes_quiet(lab).await;
            peaks.push((started, peak_megabytes(&controller) - base));
            assert_eq!(node_writes(lab), writes);
            controller.stop().await;
        }

        // On the wire, with managedFields, each is 280 KB. The budget is a seventh of that.
        let [(few, _), (many, relisted)] = peaks[..] else { unreachable!() };
        let budget = 15 + (published as u64 * 3 / 4) * 40 / 1000;
        eprintln!("MB that the list adds, at start and after a relist: {peaks:?}");
        assert!(many < few + budget && relisted < many + 15, "{peaks:?}");
    });
}

#[test]
fn nodes_come_and_go_and_features_that_come_early_are_used() {
    upstream_scenario(async |lab| {
        let controller = labelling(lab, "").await;
        let remove = async |skip: usize, take: usize| {
            let each = stream::iter(names(500).skip(skip).take(take));
            each.for_each_concurrent(16, async |name| {
                delete_node(lab, &name).await;
                lab.api.delete(&format!("{OWN_FEATURES}/{name}")).await;
            })
            .await;
        };
        lab.api.create(features("early").label("seen", "early")).await;
        // Some go with their patches still on the way.
        let slow = lab.proxy.inject(Fault::STALL, |request| request.writes(NODES));
        fleet(lab, 500, 0).await;
        slow.caught(1).await;
        remove(0, 200).await;
        slow.heal();
        carried_by(lab, "F/seen", 300).await;

        controller.stop().await;
        remove(200, 300).await;
        let _controller = labelling(lab, "").await;
        lab.api.create(node("early")).await;
        gets_labels(lab, "early", "F/seen=early").await;
        let labels = settled(lab, 1).await;
        assert_eq!((&labels["holdCount"], &labels["problemCount"]), (&json!(0), &json!(0)));
        goes_quiet(lab).await;
    });
}
