//! Keys that something keeps changing back.

use super::*;

#[test]
fn a_taint_that_another_instance_keeps_removing_is_frozen_and_reported() {
    upstream_scenario(async |lab| {
        fleet(lab, 1, 1).await;
        let rule = "[{name: r, taints: [{key: example.com/t, effect: NoSchedule}], matchFeatures: [{feature: gpu.kind}]}]";
        lab.api.create(rules("taints", rule)).await;
        let _one = labelling(lab, "--enable-taints --instance=one").await;
        settled(lab, 1).await;

        // The other instance shares the list of taints, and wants none.
        let undo = json!({"metadata": {"annotations": {"nfd.node.kubernetes.io/taints": null}}, "spec": {"taints": null}});
        until("the key is frozen", async || {
            lab.api.patch(&format!("{NODES}/n0000"), undo.clone()).await;
            node_writes(lab) > 30
                || condition(&lab.api.get(STATUS).await["status"], "LabelsDegraded")["status"]
                    == "True"
        })
        .await;
        assert!(node_writes(lab) <= 11, "{} writes", node_writes(lab));
        assert_says(
            lab.event("Node/n0000", "KeyFlapping").await,
            &["taint example.com/t:NoSchedule"],
        );
        eventually_prints(lab, "explain n0000", &["KeyFlapping"]).await;

        lab.api.apply(features("n0000").label("seen", "again")).await;
        gets_labels(lab, "n0000", "F/seen=again").await;
        condition_is(lab, "LabelsDegraded", "False").await;
    });
}
