//! Installing and uninstalling, with a simulated kubelet. `tests/release` has a real one.

use std::collections::BTreeSet;

use nodeward_lab::Workloads;
use nodeward_lab::kernel::VF_DRIVER;

use super::*;

#[test]
fn values_that_make_no_sense_are_refused_by_name() {
    for (values, says) in [
        (json!({"job": {"cidr": "enforce"}}), "'job' not allowed"),
        (json!({"jobs": {"cidr": false}}), "/jobs/cidr"),
        (json!({"jobs": {"label": "enforce"}}), "jobs.label is not a job"),
        (json!({"cidr": {"clusterCIDRs": ["10.244.0.0"]}}), "/cidr/clusterCIDRs/0"),
        (json!({"policies": {"mine": {"hook": "cidr"}}}), "/policies/mine"),
        (
            json!({"policies": {"mine": {"hook": "drain", "source": "builtin:spread"}}}),
            "policies.mine.hook is \"drain\", and must be one of cidr, drain-order,",
        ),
        (json!({"sandbox": {"allowReads": ["secrets"]}}), "/sandbox/allowReads/0"),
        (json!({"sandbox": {"allowReads": ["secrets."]}}), "/sandbox/allowReads/0"),
        (json!({"sandbox": {"allowReads": ["team-a/secrets"]}}), "/sandbox/allowReads/0"),
        (json!({"sandbox": {"allowFiles": ["policies"]}}), "/sandbox/allowFiles/0"),
        (json!({"sandbox": {"policyKeys": "cosign.pub"}}), "/sandbox/policyKeys"),
        (json!({"labels": {"config": {"enableTaint": true}}}), "'enableTaint' not allowed"),
        (
            json!({"drain": {"defaultPool": {"spec": {"maxParalel": 2}}}}),
            "'maxParalel' not allowed",
        ),
        (
            json!({"jobs": {"run": "enforce"}, "run": {"namespace": "nodeward-system"}}),
            "run.namespace",
        ),
        (json!({"agent": {"discoveryConfig": "worker.conf"}}), "--set-file"),
        (json!({"controller": {"replicas": null}}), "replicas"),
        (json!({"agent": {"discovery": true}}), "need agent.enabled"),
        (
            json!({"agent": {"enabled": true}, "devicePlugin": {"enabled": true}}),
            "devicePlugin.image",
        ),
        (json!({"controller": {"extraArgs": ["--enforce=all"]}}), "use the value for it"),
        (json!({"agent": {"extraArgs": ["--discovery"]}}), "use the value for it"),
    ] {
        let ran = chart::template(&values);
        assert_eq!(ran.code, Some(1), "{values}");
        assert_says(ran.stderr, &[says]);
    }
}

#[test]
fn the_policy_keys_reach_the_file_that_the_flag_names() {
    const KEY: &str = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n";
    bare_scenario(async |lab| {
        let values = json!({"sandbox": {"policyKeys": KEY, "allowFiles": ["/a", "/b"]}, "drain": {"defaultPool": {"enabled": false}}});
        helm(lab, "install nodeward CHART --create-namespace", &values);
        let pod = lab.api.get(DEPLOYMENT).await["spec"]["template"].take();
        assert_eq!(pod["metadata"]["annotations"]["nodeward.io/policy-keys"], KEY);
        let (container, volume) = (&pod["spec"]["containers"][0], &pod["spec"]["volumes"][0]);
        let (mount, item) = (&container["volumeMounts"][0], &volume["downwardAPI"]["items"][0]);
        assert_eq!(mount["name"], volume["name"]);
        assert_eq!(
            item["fieldRef"]["fieldPath"],
            "metadata.annotations['nodeward.io/policy-keys']"
        );
        let [folder, file] = [&mount["mountPath"], &item["path"]].map(|it| it.as_str().unwrap());
        let flags = [&format!("--policy-keys={folder}/{file}"), "--allow-files=/a,/b"];
        assert_says(container["args"].to_string(), &flags);
    });
}

#[test]
fn its_pods_are_placed_apart_on_nodes_that_have_no_network_yet() {
    bare_scenario(async |lab| {
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        let zoned = |(name, zone)| node(name).label("topology.kubernetes.io/zone", zone);
        lab.api.create_all([("a", "east"), ("b", "east"), ("c", "west")].map(zoned)).await;
        let values = json!({
            "agent": {"enabled": true, "podLabels": {"team": "nodes"}},
            "devicePlugin": {"enabled": true, "image": "example.com/plugin:1"},
            "monitoring": {"dashboard": true, "labels": {"release": "theirs"}},
            "drain": {"defaultPool": {"enabled": false}},
        });
        let notes = helm(lab, "install nodeward CHART --create-namespace --wait", &values);
        assert_says(notes, &["only observes", "nodeward plan", "--set jobs.cidr=enforce"]);

        let pods = lab.api.list(PODS).await;
        let nodes_of = |name: &str| -> BTreeSet<_> {
            let own =
                pods.iter().filter(|it| it["metadata"]["labels"]["app.kubernetes.io/name"] == name);
            own.map(|it| it["spec"]["nodeName"].as_str().unwrap()).collect()
        };
        assert_eq!(
            ["nodeward", "nodeward-agent", "nodeward-device-plugin"].map(|it| nodes_of(it).len()),
            [2, 3, 3]
        );
    });
}

#[test]
fn values_reach_the_controller_and_uninstalling_changes_no_label_cidr_or_vf() {
    bare_scenario(async |lab| {
        let module = policy_config_map("labels", "", json!({}), Some(TAGGER_POLICY))["binaryData"]
            ["plugin.wasm"]
            .take();
        let values = json!({
            "jobs": all_jobs("enforce"),
            "cidr": {"clusterCIDRs": ["10.0.0.0/16"], "maskSizeIPv4": 26},
            "labels": {"config": {"labelWhiteList": "^(seen|rack)$"}},
            "drain": {"defaultPool": {"spec": {"maxParallel": 2}}},
            "agent": {"enabled": true},
            "policies": {
                "tagger": {"hook": "labels", "module": module, "settings": {"labels": {"example.com/rack": 7}}},
                "nfd": {"hook": "labels", "source": "builtin:nfd", "settings": "disableAutoPrefix: true"},
            },
        });
        install_with_pool(lab, &values).await;
        outlives_its_removal(lab, "example.com/rack", || {
            _ = helm(lab, "uninstall nodeward", &Value::Null)
        })
        .await;
        assert_eq!(lab.cidrs().await["a"], "10.0.0.0/26");
        let labels = &lab.labels().await["a"];
        // The usual nfd, which would have given the bare key a prefix, has not taken over.
        assert_eq!(labels["example.com/rack"], "7");
        assert!(!labels.to_string().contains("seen"), "{labels}");
    });
}

#[test]
fn install_yaml_applies_at_once_and_deleting_it_changes_no_label_cidr_or_vf() {
    bare_scenario(async |lab| {
        let _collector = lab.plane.garbage_collector().unwrap();
        let file = checkout().join("deploy/install.yaml");
        tool(lab, "kubectl", &format!("apply --server-side -f {}", file.display()), "").ok();
        let observer = deployed(lab, lab.program()).await;
        lab.nodeward(["status", "--wait"]).ok();
        drop(observer);

        let values = json!({"jobs": all_jobs("enforce"), "cidr": {"clusterCIDRs": ["10.0.0.0/16"]}, "agent": {"enabled": true}});
        tool(lab, "kubectl", "apply --server-side -f -", &chart::template(&values).ok()).ok();
        outlives_its_removal(lab, "seen", || {
            _ = tool(lab, "kubectl", &format!("delete -f {}", file.display()), "").ok()
        })
        .await;
    });
}

/// The controller and the agent run on through the removal, as pods that are slow to stop would.
async fn outlives_its_removal(lab: &Lab, label: &str, remove: impl FnOnce()) {
    lab.expect_refusals();
    let crds = checkout().join("deploy/compatible-crds.yaml");
    tool(lab, "kubectl", &format!("create -f {}", crds.display()), "").ok();
    lab.install_crds().await;
    lab.install_upstream_crds().await;
    lab.api
        .create_all([
            features("a").label("seen", "true").into(),
            sriov_policy("fast", "eth0", 2, json!({})),
        ])
        .await;
    let controller = deployed(lab, lab.program()).await;
    let host = Host::join(lab, node("a"), Kernel::new(1)).await;
    host.gets(0, &[VF_DRIVER; 2]).await;
    lab.served("a").await;
    until("it is labelled", async || lab.labels().await["a"].to_string().contains(label)).await;
    goes_quiet(lab).await;
    let state = async || {
        (lab.api.get(&format!("{NODES}/a")).await, host.kernel.with(|it| it.changes.clone()))
    };
    let before = state().await;

    remove();
    until("it has given up", async || controller.log().contains("lost the Lease")).await;
    assert_eq!(state().await, before);
}
