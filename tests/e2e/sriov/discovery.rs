//! The real binary's `--discovery`, on a folder that is laid out as a host is.

use std::fs;
use std::path::Path;
use std::process::Command;

use nodeward_lab::Process;
use nodeward_lab::host_tree::{LOCAL, lay_out, put};

use super::*;

fn agent(lab: &Lab, root: &Path) -> Process {
    agent_with(lab, root, &[])
}

fn agent_with(lab: &Lab, root: &Path, flags: &[&str]) -> Process {
    let mut command = Command::new(program());
    command
        .args([
            "agent",
            "--node-name=a",
            "--discovery",
            "--resync-period=100ms",
            "--listen=127.0.0.1:0",
            "--host-root",
        ])
        .arg(root)
        .args(flags);
    command.arg("--kubeconfig").arg(lab.plane.kubeconfig_via(&lab.proxy.url, User::Agent("a")));
    Process::start(&mut command, &lab.plane.directory().join("agent.log")).unwrap()
}

/// Less those that come from this machine's CPU.
async fn feature_labels(lab: &Lab) -> String {
    let labels = lab.labels().await.remove("a").unwrap();
    let ours =
        labels.as_object().unwrap().iter().filter_map(|(key, value)| {
            Some((key.strip_prefix("feature.node.kubernetes.io/")?, value))
        });
    let ours = ours.filter(|(key, _)| {
        !["cpu-cpuid.", "cpu-model.", "cpu-security.sgx", "cpu-security.tdx"]
            .iter()
            .any(|it| key.starts_with(it))
    });
    let mut all: Vec<_> = ours
        .map(|(key, value)| format!("{key}={}", value.as_str().unwrap()).replace("=true", ""))
        .collect();
    all.sort();
    all.join(" ")
}

#[test]
fn features_are_published_once_and_outlive_failing_sources_pod_churn_and_the_agent() {
    sriov_scenario(json!({}), async |lab| {
        let (root, path) = (lay_out(lab), format!("{OWN_FEATURES}/a"));
        let uid = lab.api.create(node("a")).await["metadata"]["uid"].take();
        let _controller =
            lab.controller(&format!("--enforce=labels --disable=cidr,drain,sriov {QUICK}")).await;
        let mut first = agent(lab, &root);
        let labels = until_some("it has labels", async || {
            Some(feature_labels(lab).await).filter(|it| !it.is_empty())
        })
        .await;
        assert_eq!(
            labels,
            "cpu-hardware_multithreading cpu-security.sev.enabled kernel-config.NO_HZ kernel-version.full=6.8.0-40_x \
             kernel-version.major=6 kernel-version.minor=8 kernel-version.revision=0 memory-numa memory-swap \
             network-sriov.capable pci-0302_10de.present plain rdma.available storage-nonrotationaldisk \
             system-os_release.ID=ubuntu system-os_release.VERSION_ID.major=24 system-os_release.VERSION_ID.minor=04 \
             system-os_release.VERSION_ID=24.04 usb-fe_1a6e_089a.present"
        );
        let published = lab.api.get(&path).await;
        assert_eq!(
            published["metadata"]["ownerReferences"],
            json!([{"apiVersion": "v1", "kind": "Node", "name": "a", "uid": uid}])
        );
        let features = &published["spec"]["features"];
        let gpu = json!({"address": "0000:3b:00.0", "class": "0302", "vendor": "10de", "device": "20b0", "driver": "nvidia", "numa_node": "1"});
        assert_eq!(features["instances"]["nodeward.pci"]["elements"], json!([{"attributes": gpu}]));
        assert_eq!(
            features["attributes"]["local.feature"]["elements"],
            json!({"plain": "true", "quiet": "1", "bad": "a b"})
        );
        assert_eq!(
            features["attributes"]["memory.hugepages"]["elements"],
            json!({"enabled": "true", "hugepages-2Mi": "16"})
        );
        assert_eq!(
            features["attributes"]["kernel.config"]["elements"],
            json!({"NO_HZ": "y", "NAME": "a b"})
        );
        assert!(features["flags"]["cpu.cpuid"]["elements"]["SSE2"].is_object());

        assert!(first.terminate().await.success());
        put(&root, "sys/class/net/cali1/ifindex", "9");
        put(&root, "sys/class/net/cali1/iflink", "3");
        put(&root, "sys/class/net/eth0v1/device/physfn", "");
        fs::remove_dir_all(root.join("boot"))
            .and_then(|()| fs::remove_dir_all(root.join("sys/bus/pci")))
            .unwrap();
        let second = agent(lab, &root);
        until("it has failed to read them", async || {
            second.log().contains("pci.device: /sys/bus/pci/devices")
        })
        .await;
        lab.renewals(4).await;
        assert_eq!(lab.api.get(&path).await, published);

        put(&root, &format!("{LOCAL}/mine"), "plain|more");
        until("the new label is there too", async || {
            feature_labels(lab).await.replace(" more", "") == labels
                && feature_labels(lab).await != labels
        })
        .await;
    });
}

#[test]
fn an_agents_objects_go_with_its_node_and_one_that_is_early_waits_for_it() {
    sriov_scenario(json!({}), async |lab| {
        let _collector = lab.plane.garbage_collector().unwrap();
        let count = if nodeward_lab::is_full_scale() { 500 } else { 20 };
        let names: Vec<_> = (0..count).map(|n| format!("n{n}")).collect();
        let mut hosts = Vec::new();
        for name in &names {
            let host = hosts.push_mut(Host::new(lab, name, Kernel::new(1)).await);
            (host.config.discovery, host.config.resync) =
                (Some(Default::default()), std::time::Duration::from_secs(30));
            host.start();
        }
        let flags = format!("--enforce=labels,sriov --disable=cidr,drain {QUICK}");
        let controller = lab.controller(&flags).await;
        lab.api.create_all(names.iter().map(node)).await;
        let objects =
            async || (lab.api.list(STATES).await.len(), lab.api.list(FEATURES).await.len());
        until("all have both", async || objects().await == (count, count)).await;

        drop(hosts);
        let (early, late) = names.split_at(count / 2);
        futures::future::join_all(early.iter().map(|name| delete_node(lab, name))).await;
        controller.stop().await;
        futures::future::join_all(late.iter().map(|name| delete_node(lab, name))).await;
        let _controller = lab.controller(&flags).await;
        until("they are gone", async || objects().await == (0, 0)).await;
        goes_quiet(lab).await;
    });
}

#[test]
fn the_workers_configuration_chooses_the_labels_and_its_custom_rules_add_some() {
    const CONFIGURED: [(&str, &str); 3] = [
        (
            "core: {sources: [pci, usb], sleepInterval: 60s, klog: {v: 1}}\nsources:\n  cpu:\n  pci: {deviceClassWhitelist: [0302, 12], deviceLabelFields: [device, vendor]}\n  usb: {deviceClassWhitelist: []}",
            "pci-10de_20b0.present",
        ),
        (
            "core: {featureSources: [all, -usb, -pci], labelWhiteList: '^(kernel-config|usb|pci|cpu-cpuid|plain)'}\nsources: {kernel: {configOpts: [NO_HZ, NAME]}, cpu: {cpuid: {attributeWhitelist: [SSE2, X86_64_V1]}}}",
            "cpu-cpuid.SSE2 cpu-cpuid.X86_64_V1 kernel-config.NO_HZ plain",
        ),
        (
            r#"core: {labelSources: [custom]}
sources:
  custom:
    - {name: old, matchOn: [{loadedKMod: [ib_uverbs]}]}
    - name: short forms
      vars: {rdma: true}
      matchFeatures:
        - {feature: kernel.loadedmodule, matchExpressions: [ib_uverbs]}
        - {feature: kernel.version, matchExpressions: {major: 6, minor: {op: Gt, value: 7}, full: }}
    - name: template
      labelsTemplate: "{{range .pci.device}}example.com/gpu={{.device}}{{end}}"
      matchFeatures:
        - {feature: rule.matched, matchExpressions: [rdma=true]}
        - {feature: pci.device, matchExpressions: {class: [0302]}}"#,
            "example.com/gpu=20b0 rdma.available",
        ),
    ];
    sriov_scenario(json!({}), async |lab| {
        let (root, file) = (lay_out(lab), lab.plane.directory().join("nfd-worker.conf"));
        let flag = format!("--discovery-config={}", file.display());
        lab.api.create(node("a")).await;
        for (config, expected) in CONFIGURED {
            fs::write(&file, config).unwrap();
            let agent = agent_with(lab, &root, &[&flag]);
            until(expected, async || {
                let all = lab.api.list(OWN_FEATURES).await;
                let labels = all.iter().filter_map(|it| it["spec"]["labels"].as_object()).flatten();
                let labels = Vec::from_iter(
                    labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap())),
                );
                labels.join(" ").replace("feature.node.kubernetes.io/", "").replace("=true", "")
                    == expected
            })
            .await;
            assert_eq!(agent.log().contains("dropped matchOn"), config.contains("matchOn"));
        }

        for (config, says) in [
            (
                "sources: {pci: {deviceClassWhiteList: []}}",
                "sources.pci.deviceClassWhiteList: unknown field",
            ),
            ("core: {labelSources: [gpu]}", "no source \"gpu\""),
            (
                "sources: {custom: [{matchFeatures: [{feature: a.b, matchName: {op: Near}}]}]}",
                "sources.custom[0]",
            ),
        ] {
            fs::write(&file, config).unwrap();
            let host = format!("--host-root={}", root.display());
            assert_says(
                lab.nodeward(["agent", "--node-name=a", "--discovery", &flag, &host])
                    .exits(1)
                    .stderr,
                &[says],
            );
        }
    });
}
