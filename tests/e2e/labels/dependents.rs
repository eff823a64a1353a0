//! What can depend on a key, and so have the brake guard it.

use super::*;

const DRIVER: &str = "/apis/apps/v1/namespaces/default/daemonsets/driver";
const BRAKE_LEDGER: &str = "/apis/nodeward.io/v1alpha1/brakeledgers/labels";

/// Plans for two nodes that would both lose the label and the resource `example.com/x`.
fn plan_with(object: Value) -> Value {
    let nodes = ["a", "b"].into_iter().flat_map(|name| {
        let mut node = Value::from(node(name).label("example.com/x", "1"));
        node["metadata"]["annotations"][TRACKED_LABELS] = "example.com/x".into();
        node["metadata"]["annotations"]["nfd.node.kubernetes.io/extended-resources"] =
            "example.com/x".into();
        node["status"]["capacity"]["example.com/x"] = "1".into();
        [node, features(name).into()]
    });
    let ran = offline("plan -f - -o json", nodes.chain([object]).collect::<Value>().to_string());
    serde_json::from_str::<Value>(&ran.stdout).expect(&ran.stderr)["labels"].take()
}

#[test]
fn every_kind_that_uses_a_key_has_it_held_and_what_is_over_does_not() {
    let (selector, terms) = (json!({"example.com/x": "1"}), having(&["example.com/x"]));
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let selecting = json!({"nodeSelector": selector, "containers": []});
    let requesting =
        json!({"containers": [{"name": "c", "resources": {"limits": {"example.com/x": "1"}}}]});
    let template = |pod: &Value| json!({"spec": {"template": {"spec": pod}}});
    let apart =
        json!({"affinity": {"podAntiAffinity": {required: [{"topologyKey": "example.com/x"}]}}});
    let sriov = json!({"resourceName": "r", "numVfs": 1, "nicSelector": {"vendor": "8086"}, "nodeSelector": selector});
    for (kind, mut object, is_held) in [
        ("apps/v1 Deployment", template(&selecting), true),
        ("apps/v1 Deployment", template(&apart), true),
        (
            "apps/v1 StatefulSet",
            template(&json!({"affinity": {"nodeAffinity": {required: terms}}})),
            true,
        ),
        ("batch/v1 CronJob", json!({"spec": {"jobTemplate": template(&requesting)}}), true),
        ("v1 Pod", json!({"spec": requesting}), true),
        ("v1 PersistentVolume", json!({"spec": {"nodeAffinity": {"required": terms}}}), true),
        ("node.k8s.io/v1 RuntimeClass", json!({"scheduling": {"nodeSelector": selector}}), true),
        (
            "nodeward.io/v1alpha1 MaintenancePool",
            json!({"spec": {"nodeSelector": {"matchLabels": selector}}}),
            true,
        ),
        (
            "networking.x-k8s.io/v1 ClusterCIDR",
            json!({"spec": {"ipv4": "10.0.0.0/16", "perNodeHostBits": 8, "nodeSelector": terms}}),
            true,
        ),
        ("sriovnetwork.openshift.io/v1 SriovNetworkNodePolicy", json!({"spec": sriov}), true),
        ("v1 Pod", json!({"spec": requesting, "status": {"phase": "Succeeded"}}), false),
        ("apps/v1 Deployment", template(&json!({"nodeSelector": {"example.com/y": "1"}})), false),
    ] {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        object["metadata"] = json!({"name": "user"});
        let holds = plan_with(object.clone())["holds"].take();
        let dependents: Vec<_> =
            holds.as_array().unwrap().iter().map(|it| &it["dependents"]).collect();
        let wanted = json!([format!("{kind} user")]);
        assert_eq!(dependents, if is_held { vec![&wanted] } else { vec![] }, "{object}");
    }
}

#[test]
fn a_typo_is_held_for_a_deployment_in_every_command_and_an_unused_key_goes() {
    nfd_scenario(async |lab| {
        fleet(lab, 4, 4).await;
        lab.api
            .create_all([
                gpu_rule("{gpu: 'true'}", "a"),
                rules("spare", "[{name: r, labels: {spare: '1'}}]"),
            ])
            .await;
        let mut web = daemon_set("web", "F/gpu", false);
        web["kind"] = "Deployment".into();
        lab.api.create(web).await;
        let _controller = labelling(lab, "").await;
        carried_by(lab, "F/gpu", 4).await;
        settled(lab, 4).await;
        assert_eq!(lab.proxy.seen(|request| request.lists(PODS)).len(), 0);

        let typo = gpu_rule("{gpu: 'true'}", "typo");
        let before = lab.run(&program(), ["explain", "n0001", "-f", "-"], &typo.to_string());
        assert_says(before.stdout, &["remove is held", "Deployment default/web"]);
        lab.api.apply(typo).await;
        let hold = held(lab, "Brake", 4).await;
        assert_eq!(hold["dependents"], json!(["Deployment default/web"]));
        for command in [&["status"][..], &["plan"], &["explain", "n0001"]] {
            let digest = hold["digest"].as_str().unwrap();
            assert_says(lab.nodeward(command).stdout, &[digest, "Deployment default/web"]);
        }

        lab.api.delete(&format!("{RULES}/spare")).await;
        carried_by(lab, "F/spare", 0).await;
        assert_eq!(carriers(lab, "F/gpu").await, 4);
    });
}

#[test]
fn a_hold_outlasts_its_daemon_set_the_status_and_the_ledger() {
    nfd_scenario(async |lab| {
        fleet(lab, 4, 4).await;
        lab.api
            .create_all([gpu_rule("{gpu: 'true'}", "a"), daemon_set("driver", "F/gpu", false)])
            .await;
        let controller = labelling(lab, "").await;
        carried_by(lab, "F/gpu", 4).await;
        lab.api.apply(gpu_rule("{gpu: 'true'}", "typo")).await;
        let hold = held(lab, "Brake", 4).await;

        lab.api.delete(DRIVER).await;
        goes_quiet(lab).await;
        assert_eq!(carriers(lab, "F/gpu").await, 4);
        lab.api.delete(BRAKE_LEDGER).await;
        until("the ledger is made again", async || !lab.api.get(BRAKE_LEDGER).await.is_null())
            .await;
        controller.stop().await;
        lab.api.delete(STATUS).await;

        let _controller = labelling(lab, "").await;
        assert_eq!((held(lab, "Brake", 4).await, carriers(lab, "F/gpu").await), (hold.clone(), 4));
        approve(lab, &hold);
        carried_by(lab, "F/gpu", 0).await;
    });
}
