//! Changes that would evict pods.

use super::*;

#[test]
fn an_edit_that_would_strip_every_carrier_in_a_large_fleet_changes_none() {
    // The carriers are under a tenth of the fleet, and more than ten.
    let (all, count) = (sized(500, 5000), sized(30, 300));
    upstream_scenario(async |lab| {
        lab.api.create_all(names(all).map(node)).await;
        // Only the carriers have anything to be written.
        let own = names(all).enumerate().map(|(n, name)| {
            features(name).attribute("gpu.kind", "name", if n < count { "a" } else { "b" })
        });
        lab.api.create_all(own).await;
        lab.api.apply(gpu_rule("{gpu: 'true', gpu-extra: '1'}", "a")).await;
        lab.api.create(daemon_set("driver", "F/gpu", false)).await;
        let controller = labelling(lab, "").await;
        carried_by(lab, "F/gpu", count).await;
        settled(lab, all).await;

        lab.api.apply(gpu_rule("{gpu-renamed: 'true'}", "a")).await;
        let hold = held(lab, "Brake", count).await;
        assert_eq!(
            hold["message"],
            full(&format!(
                "label F/gpu would be removed from {count} of the {count} nodes that have it"
            ))
        );
        assert_eq!(hold["sources"], json!(["NodeFeatureRule gpu, rule cards"]));
        assert_eq!(
            (&hold["daemonSets"], &hold["keyCount"]),
            (&json!(["default/driver"]), &json!(3))
        );
        assert_says(lab.event("NodeFeatureRule/gpu", "ChangesHeld").await, &["default/driver"]);

        controller.stop().await;
        let controller = labelling(lab, "").await;
        has_planned(lab, &controller).await;
        goes_quiet(lab).await;
        assert_eq!((held(lab, "Brake", count).await, node_writes(lab)), (hold.clone(), count));

        approve(lab, &hold);
        carried_by(lab, "F/gpu-renamed", count).await;
        assert_eq!(carriers(lab, "F/gpu").await + carriers(lab, "F/gpu-extra").await, 0);
    });
}

#[test]
fn a_hold_ends_with_its_cause_and_holds_up_nothing_else() {
    upstream_scenario(async |lab| {
        fleet(lab, 4, 3).await;
        lab.api.apply(gpu_rule("{gpu: 'true'}", "a")).await;
        lab.api.create(daemon_set("driver", "F/gpu", true)).await;
        let _controller = labelling(lab, "").await;
        carried_by(lab, "F/gpu", 3).await;

        lab.api.delete(&format!("{RULES}/gpu")).await;
        held(lab, "Brake", 3).await;
        lab.api.create(rules("other", "[{name: r, labels: {other: '1'}}]")).await;
        gets_labels(lab, "n0000", "F/gpu=true,F/other=1,F/seen=true").await;
        lab.api.apply(gpu_rule("{gpu: 'true'}", "a")).await;
        nothing_is_held(lab).await;

        lab.api.apply(gpu_rule("{gpu: changed}", "a")).await;
        assert_says(held(lab, "Brake", 3).await.to_string(), &["would change on 3 of the 3"]);
        approve(lab, &held(lab, "Brake", 3).await);
        carried_by(lab, "F/gpu=changed", 3).await;
    });
}

#[test]
fn a_wipe_that_comes_node_by_node_is_stopped_even_across_a_restart() {
    upstream_scenario(async |lab| {
        fleet(lab, 40, 0).await;
        lab.api.create(daemon_set("agent", "F/seen", false)).await;
        let mut controller = labelling(lab, "").await;
        carried_by(lab, "F/seen", 40).await;

        for (n, name) in names(13).enumerate() {
            lab.api
                .patch(&format!("{OWN_FEATURES}/{name}"), json!({"spec": {"labels": null}}))
                .await;
            if n < 10 {
                gets_labels(lab, &name, "").await;
            }
            if n == 5 {
                lab.status("six are counted", |status| {
                    status["labels"]["recent"][0]["nodeCount"] == 6
                })
                .await;
                controller.stop().await;
                controller = labelling(lab, "").await;
            }
        }
        assert_says(held(lab, "Brake", 3).await.to_string(), &["13 of the 40"]);
        assert_eq!(carriers(lab, "F/seen").await, 30);
    });
}

#[test]
fn a_no_execute_taint_for_the_whole_fleet_is_held() {
    upstream_scenario(async |lab| {
        fleet(lab, 3, 1).await;
        let _controller = labelling(lab, "--enable-taints").await;
        let tainted = async |key: &str| {
            let nodes = lab.api.list(NODES).await;
            nodes.iter().filter(|node| node["spec"]["taints"].to_string().contains(key)).count()
        };
        let yaml = "
            - {name: all, taints: [{key: example.com/all, effect: NoExecute}]}
            - {name: mild, taints: [{key: example.com/mild, effect: NoSchedule}]}
            - {name: one, taints: [{key: example.com/one, effect: NoExecute}], matchFeatures: [{feature: gpu.kind}]}";
        carried_by(lab, "F/seen", 3).await;
        lab.api.create(rules("taints", yaml)).await;
        let hold = held(lab, "Brake", 3).await;
        assert_eq!(hold["keys"], json!([{"kind": "taint", "key": "example.com/all:NoExecute"}]));
        until("the others land", async || {
            (tainted("/mild").await, tainted("/one").await) == (3, 1)
        })
        .await;
        assert_eq!(tainted("/all").await, 0);
        approve(lab, &hold);
        until("it lands", async || tainted("/all").await == 3).await;
    });
}
