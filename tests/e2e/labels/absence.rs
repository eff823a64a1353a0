//! The loss of a CRD or of a flag removes no key.

use super::*;

async fn delete_crd(lab: &Lab, plural: &str) {
    let path = format!("{CRDS}/{plural}.nfd.k8s-sigs.io");
    lab.api.delete(&path).await;
    until("the CRD is gone", async || lab.api.get(&path).await.is_null()).await;
}

#[test]
fn deleting_the_rules_crd_keeps_every_label_until_the_rules_return_or_it_is_approved() {
    upstream_scenario(async |lab| {
        fleet(lab, 3, 3).await;
        let both =
            [gpu_rule("{gpu: 'true'}", "a"), rules("other", "[{name: r, labels: {other: '1'}}]")];
        lab.api.create_all(both.clone()).await;
        let controller = labelling(lab, "").await;
        carried_by(lab, "F/other", 3).await;
        settled(lab, 3).await;
        let before = lab.labels().await;

        delete_crd(lab, "nodefeaturerules").await;
        assert_says(held(lab, "Missing", 3).await.to_string(), &["NodeFeatureRule gpu"]);
        condition_is(lab, "LabelsDegraded", "True").await;
        assert_says(lab.nodeward(["plan"]).stdout, &["Would be held (Missing)"]);

        // The CRD comes back first, and its objects one by one.
        lab.install_upstream_crds().await;
        lab.api.create(both[0].clone()).await;
        lab.status("only the other rule is missed", |status| {
            status["labels"]["holds"][0]["message"].as_str().is_some_and(|it| !it.contains("gpu"))
        })
        .await;
        lab.api.create(both[1].clone()).await;
        nothing_is_held(lab).await;
        assert_eq!((lab.labels().await, node_writes(lab)), (before.clone(), 3));

        // While no controller runs, and for good. A node that joins still gets what can be known.
        controller.stop().await;
        delete_crd(lab, "nodefeaturerules").await;
        let _controller = labelling(lab, "").await;
        let hold = held(lab, "Missing", 3).await;
        assert_eq!(lab.labels().await, before);
        lab.api
            .create_all([node("new").into(), Value::from(features("new").label("seen", "true"))])
            .await;
        gets_labels(lab, "new", "F/seen=true").await;
        approve(lab, &hold);
        gets_labels(lab, "n0000", "F/seen=true").await;
        until("the rules are forgotten", async || {
            !lab.nodeward(["explain", "new"]).stdout.contains("CRD")
        })
        .await;
        lab.api.apply(features("new").label("seen", "again")).await;
        gets_labels(lab, "new", "F/seen=again").await;
    });
}

#[test]
fn a_hold_that_outlives_its_ledger_covers_later_edits_until_one_is_approved() {
    upstream_scenario(async |lab| {
        fleet(lab, 3, 3).await;
        lab.api.create(gpu_rule("{gpu: 'true'}", "a")).await;
        let controller = labelling(lab, "").await;
        carried_by(lab, "F/gpu", 3).await;
        let before = lab.labels().await;
        delete_crd(lab, "nodefeaturerules").await;
        held(lab, "Missing", 3).await;

        // Without the ledger, the next leader cannot know that this rule is all that was missing.
        controller.stop().await;
        lab.api.delete(BRAKE_LEDGER).await;
        lab.install_upstream_crds().await;
        lab.api.create(gpu_rule("{gpu: edited}", "a")).await;
        let _controller = labelling(lab, "").await;
        lab.status("the edit is held", |status| {
            let message = status["labels"]["holds"][0]["message"].to_string();
            message.contains("would change") && message.contains("some rules or NodeFeatures")
        })
        .await;
        assert_eq!(lab.labels().await, before);

        approve(lab, &held(lab, "Missing", 3).await);
        nothing_is_held(lab).await;
        until("the loss is forgotten", async || {
            !lab.api.get(BRAKE_LEDGER).await["spec"].to_string().contains("missing")
        })
        .await;
        lab.api.apply(gpu_rule("{gpu: again}", "a")).await;
        until("an edit needs no approval", async || {
            labels_of(lab, "n0000").await.contains("again")
        })
        .await;
    });
}

#[test]
fn deleting_the_features_crd_keeps_a_third_partys_labels_while_the_workers_return() {
    upstream_scenario(async |lab| {
        lab.api.create_all(["a", "b"].map(node)).await;
        let vendors =
            |name| features(name).named("default", &format!("vendor-{name}")).label("card", "1");
        lab.api.create_all([features("a"), features("b"), vendors("a"), vendors("b")]).await;
        let _controller = labelling(lab, "").await;
        carried_by(lab, "F/card", 2).await;

        delete_crd(lab, "nodefeatures").await;
        lab.install_upstream_crds().await;
        lab.api.create_all([features("a"), vendors("a")]).await;
        lab.api.create(features("b").label("back", "1")).await;
        until("the worker is heard", async || labels_of(lab, "b").await.contains("back")).await;
        assert_eq!(labels_of(lab, "b").await, "F/back=1,F/card=1");
        assert_says(held(lab, "Missing", 1).await.to_string(), &["namespace default"]);
        lab.api.create(vendors("b")).await;
        nothing_is_held(lab).await;
    });
}

#[test]
fn without_its_ledger_the_job_labels_new_nodes_changes_no_key_and_says_so() {
    upstream_scenario(async |lab| {
        lab.api.delete(&format!("{CRDS}/brakeledgers.nodeward.io")).await;
        fleet(lab, 2, 2).await;
        lab.api.create(gpu_rule("{gpu: 'true'}", "a")).await;
        let _controller = labelling(lab, "").await;
        carried_by(lab, "F/gpu", 2).await;
        lab.api.apply(features("n0000").label("seen", "changed")).await;
        true_condition_passes(lab, "LabelsDegraded", |it| it.to_string().contains("nodeward crds"))
            .await;
        assert_eq!(carriers(lab, "F/seen=true").await, 2);
        lab.api.apply_yaml(&lab.nodeward(["crds"]).ok()).await;
        gets_labels(lab, "n0000", "F/gpu=true,F/seen=changed").await;
    });
}

#[test]
fn a_new_leader_does_not_act_on_the_rules_and_features_of_a_dead_watch() {
    upstream_scenario(async |lab| {
        fleet(lab, 1, 1).await;
        lab.api.create(gpu_rule("{gpu: old}", "a")).await;
        let leader = labelling(lab, "").await;
        gets_labels(lab, "n0000", "F/gpu=old,F/seen=true").await;
        let proxy = lab.another_proxy().await;
        let is_dead = |request: &Seen| request.watches(RULES) || request.watches(FEATURES);
        let _silence = proxy.inject(Fault::STALL, is_dead);
        let flags = format!("--enforce=labels --disable=cidr,drain {QUICK}");
        let standby = lab.controller_via(&proxy, &flags).await;
        until("the standby has listed both", async || proxy.seen(is_dead).len() >= 2).await;
        standby.logged("loaded").await;

        lab.api.apply(gpu_rule("{gpu: new}", "a")).await;
        lab.api
            .apply(features("n0000").label("seen", "new").attribute("gpu.kind", "name", "a"))
            .await;
        gets_labels(lab, "n0000", "F/gpu=new,F/seen=new").await;
        leader.stop().await;
        let has_planned = async || standby.http("/metrics").await.1.contains("label_nodes{");
        until("the standby has planned", has_planned).await;
        settled(lab, 1).await;
        assert_eq!(labels_of(lab, "n0000").await, "F/gpu=new,F/seen=new");
        assert_eq!(proxy.seen(|request| request.writes(NODES)).len(), 0);
    });
}

#[test]
fn without_its_flag_a_taint_is_held_and_another_instances_is_left_alone() {
    let mut tainted = Value::from(node("a"));
    tainted["metadata"]["annotations"]["nfd.node.kubernetes.io/taints"] =
        "example.com/t=y:NoSchedule".into();
    tainted["spec"]["taints"] =
        json!([{"key": "example.com/t", "value": "y", "effect": "NoSchedule"}]);
    let input = json!([tainted, Value::from(features("a"))]).to_string();
    for (flags, pending, held) in [("", 0, 1), ("--instance=two", 0, 0), ("--enable-taints", 1, 0)]
    {
        let plan = offline(&format!("plan -f - -o json {flags}"), &input).stdout;
        let nodes = serde_json::from_str::<Value>(&plan).unwrap()["labels"]["nodes"].take();
        assert_eq!((&nodes["pending"], &nodes["held"]), (&json!(pending), &json!(held)), "{flags}");
    }
}
