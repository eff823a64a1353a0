//! What can depend on a key, and so have the brake guard it.

use std::collections::BTreeSet;

use nodeward_lab::manifests::{pool, sriov_policy};

use super::*;

const DRIVER: &str = "/apis/apps/v1/namespaces/default/daemonsets/driver";

/// Two nodes that would both lose the label and the resource of each of these names.
fn losing(keys: &[String]) -> Vec<Value> {
    let nodes = ["a", "b"].into_iter().flat_map(|name| {
        let mut node = Value::from(node(name));
        for key in keys {
            node["metadata"]["labels"][key] = "1".into();
            node["status"]["capacity"][key] = "1".into();
        }
        let resources = "nfd.node.kubernetes.io/extended-resources";
        node["metadata"]["annotations"] =
            json!({TRACKED_LABELS: keys.join(","), resources: keys.join(",")});
        [node, features(name).into()]
    });
    nodes.collect()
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
    let cases = [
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
    ];

    // Each object gets a key of its own.
    let keys: Vec<_> = (0..cases.len()).map(|n| format!("example.com/x{n}")).collect();
    let (mut input, mut wanted) = (losing(&keys), BTreeSet::new());
    for (n, (kind, mut object, is_held)) in cases.into_iter().enumerate() {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        object["metadata"] = json!({"name": format!("user{n}")});
        input.push(object.to_string().replace("example.com/x", &keys[n]).parse().unwrap());
        wanted.extend(is_held.then(|| format!("{} for {kind} user{n}", keys[n])));
    }
    let plan = offline("plan -f - -o json", json!(input).to_string()).exits(4).json();
    let holds = plan["labels"]["holds"].as_array().unwrap().iter().map(|hold| {
        let dependents =
            hold["dependents"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        format!(
            "{} for {}",
            hold["keys"][0]["key"].as_str().unwrap(),
            Vec::from_iter(dependents).join(",")
        )
    });
    assert_eq!(holds.collect::<BTreeSet<_>>(), wanted);
}

#[test]
fn plan_shows_what_a_held_label_would_lead_to_in_other_jobs() {
    let selector = json!({"example.com/nic": "1"});
    let mut input = losing(&["example.com/nic".into()]);
    let vf = json!({"vfID": 0, "pciAddress": "0000:01:10.0", "driver": "igbvf", "mtu": 1500});
    let pf = json!({
        "name": "eth0", "pciAddress": "0000:01:00.0", "linkType": "ETH", "linkAdminState": "up",
        "mtu": 1500, "totalvfs": 7, "numVfs": 1, "Vfs": [vf], "owned": true,
    });
    input.extend(["a", "b"].map(|name| {
        json!({
            "apiVersion": "nodeward.io/v1alpha1", "kind": "NodeState", "metadata": {"name": name}, "spec": {},
            "status": {"bootID": "1", "observedGeneration": 1, "resourcePrefix": "openshift.io", "host": {}, "interfaces": [pf]},
        })
    }));
    input.push(pool("nics", json!({"nodeSelector": {"matchLabels": selector}})));
    input.push(sriov_policy("fast", "eth0", 1, json!({"nodeSelector": selector})));
    assert_says(
        offline("plan -f -", json!(input).to_string()).exits(4).ok(),
        &[
            "Would be held (Brake): label example.com/nic would be removed from 2",
            "SriovNetworkNodePolicy nodeward-system/fast",
            "eth0: remove its VFs",
            "move from pool nics to no pool",
        ],
    );
}

#[test]
fn a_typo_is_held_for_a_deployment_in_every_command_and_an_unused_key_goes() {
    upstream_scenario(async |lab| {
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
        let controller = labelling(lab, "").await;
        carried_by(lab, "F/gpu", 4).await;
        settled(lab, 4).await;
        assert_eq!(lab.proxy.seen(|request| request.lists(PODS)).len(), 0);

        let typo = gpu_rule("{gpu: 'true'}", "typo");
        let before = lab.run(&program(), ["explain", "n0001", "-f", "-"], &typo.to_string());
        assert_says(before.stdout, &["remove is held", "Deployment default/web"]);
        lab.api.apply(typo).await;
        let hold = held(lab, "Brake", 4).await;
        assert_eq!(hold["dependents"], json!(["Deployment default/web"]));
        let metric = r#"nodeward_holds{part="labels",reason="Brake"}"#;
        until("it is counted", async || controller.metric(metric).await == 1.0).await;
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
    upstream_scenario(async |lab| {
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
