//! A CRD or a flag that is gone is no instruction.

use super::*;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

async fn delete_crd(lab: &Lab, plural: &str) {
    let path = format!("{CRDS}/{plural}.nfd.k8s-sigs.io");
    lab.api.delete(&path).await;
    until("the CRD is gone", async || lab.api.get(&path).await.is_null()).await;
}

#[test]
fn deleting_the_rules_crd_keeps_every_label_until_the_rules_return_or_it_is_approved() {
    nfd_scenario(async |lab| {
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
fn deleting_the_features_crd_keeps_a_third_partys_labels_while_the_workers_return() {
    nfd_scenario(async |lab| {
        lab.api.create(node("a")).await;
        let (own, vendors) =
            (features("a"), features("a").named("default", "vendor").label("card", "1"));
        lab.api.create_all([own.clone(), vendors.clone()]).await;
        let _controller = labelling(lab, "").await;
        gets_labels(lab, "a", "F/card=1").await;

        delete_crd(lab, "nodefeatures").await;
        lab.install_upstream_crds().await;
        lab.api.create(own.label("back", "1")).await;
        until("the worker is heard", async || labels_of(lab, "a").await.contains("back")).await;
        assert_eq!(labels_of(lab, "a").await, "F/back=1,F/card=1");
        assert_says(held(lab, "Missing", 1).await.to_string(), &["namespace default"]);
        lab.api.create(vendors).await;
        nothing_is_held(lab).await;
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
