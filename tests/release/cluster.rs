//! The chart and the image, under a real kubelet and containerd.

use std::time::Duration;

use nodeward_lab::components::TAGGER_POLICY;
use nodeward_lab::manifests::{maintenance_run, policy_config_map, sriov_policy};
use nodeward_lab::paths::{NODES, RUNS};
use nodeward_lab::{Guest, Lab, assets, pod_cidrs, until_within};
use serde_json::{Value, json};

use crate::{programs, released, scenario};

/// Any will do, since every pod here is on the host's network. It makes the node Ready.
const NETWORK: &str = r#"echo '{"cniVersion": "0.4.0", "name": "none", "type": "loopback"}' > /etc/cni/net.d/none.conf"#;

const VFS: &str = "cat /sys/class/net/eth1/device/sriov_numvfs";

const CONTROLLERS_STATUS: &str = "for id in $(pidof nodeward); do ! grep -q controller /proc/$id/cmdline || cat /proc/$id/status; done";

fn tool(lab: &Lab, name: &str, args: &str, input: &Value) -> String {
    let args = args.split(' ').chain(["--namespace=nodeward-system"]);
    lab.run(&assets::program(name).unwrap(), args, &input.to_string()).ok()
}

async fn node_has(lab: &Lab, what: &str, passes: impl Fn(&Value) -> bool) -> Value {
    let node = async || Some(lab.api.get(&format!("{NODES}/guest")).await).filter(&passes);
    until_within(Duration::from_secs(600), &format!("the node has {what}"), node).await
}

#[test]
#[ignore = "needs QEMU and a release build: cargo xtask test --full"]
fn helm_install_gives_a_real_node_its_cidr_labels_and_vfs_and_a_run_patches_it() {
    let folder = tempfile::tempdir().unwrap();
    scenario(programs::unpack(folder.path()).join("nodeward"), async |lab| {
        let (mut guest, _control) = Guest::node(lab, &released("-image.tar")).await.unwrap();
        node_has(lab, "registered", Value::is_object).await;

        // Emulation is too slow for the usual limits on time.
        let patient = [
            "--policy-timeout=2m",
            "--leader-elect-lease-duration=90s",
            "--leader-elect-renew-deadline=60s",
        ];
        let values = json!({
            "jobs": {"cidr": "enforce", "labels": "enforce", "drain": "enforce", "sriov": "enforce", "run": "enforce"},
            "cidr": {"clusterCIDRs": ["10.244.0.0/16"]},
            "apiServer": {"host": Guest::API_SERVER},
            "controller": {"replicas": 1, "extraArgs": patient},
            "agent": {"enabled": true, "discovery": true, "extraArgs": ["--reboot-command=reboot -f"]},
        });
        let chart = released(".tgz");
        tool(
            lab,
            "kubectl",
            &format!("create -f {}", chart.with_file_name("compatible-crds.yaml").display()),
            &Value::Null,
        );
        let install = format!(
            "install nodeward {} --create-namespace --values=- --wait --timeout=10m",
            chart.display()
        );
        lab.expect_crds().await;
        tool(lab, "helm", &install, &values);

        let node = node_has(lab, "its CIDR", |node| !pod_cidrs(node).is_empty()).await;
        assert_eq!(pod_cidrs(&node), ["10.244.0.0/24"]);
        let ready = |node: &Value| {
            node["status"]["conditions"]
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["type"] == "Ready" && it["status"] == "True")
        };
        assert!(!ready(&node), "the controller was to run before there is a network");
        guest.sh(NETWORK).await;
        node_has(lab, "a network", ready).await;

        lab.api.create(sriov_policy("fast", "eth1", 3, json!({}))).await;
        let configured = "feature.node.kubernetes.io/network-sriov.configured";
        node_has(lab, "the label for VFs", |node| node["metadata"]["labels"][configured] == "true")
            .await;
        assert_eq!(guest.sh(VFS).await, "3\n");

        for version in ["one", "two"] {
            let settings =
                json!({"settings.yaml": format!("labels: {{example.com/version: {version}}}")});
            tool(
                lab,
                "kubectl",
                "apply --server-side -f -",
                &policy_config_map("labels", "tagger", settings, Some(TAGGER_POLICY)),
            );
            node_has(lab, "the policy's label", |node| {
                node["metadata"]["labels"]["example.com/version"] == version
            })
            .await;
        }
        let status = lab.nodeward(["status", "--wait", "-o", "json"]).json();
        assert_eq!([&status["agents"]["available"], &status["sriov"]["nodes"]["updated"]], [1, 1]);
        assert!(guest.sh("cat /run/nodeward/pcidp/config.json").await.contains("#0-2"));

        let confinement = guest.sh(CONTROLLERS_STATUS).await;
        for line in ["Uid:\t65532", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"] {
            assert!(confinement.contains(line), "{line:?} is not in:\n{confinement}");
        }

        a_run_changes_a_file_reboots_and_verifies(lab, &mut guest).await;

        let labels = lab.labels().await;
        tool(lab, "helm", "uninstall nodeward", &Value::Null);
        guest.sh("while pidof nodeward; do sleep 1; done").await;
        assert_eq!((lab.labels().await, guest.sh(VFS).await), (labels, "3\n".into()));
    });
}

/// A pod template that runs a script with the host's root at /host.
fn on_the_host(script: &str) -> Value {
    let container = json!({
        "name": "main",
        "image": "localhost/pause:1",
        "command": ["/bin/sh", "-ec", script],
        "volumeMounts": [{"name": "host", "mountPath": "/host"}],
    });
    let volume = json!({"name": "host", "hostPath": {"path": "/"}});
    json!({"spec": {"hostNetwork": true, "containers": [container], "volumes": [volume]}})
}

async fn a_run_changes_a_file_reboots_and_verifies(lab: &Lab, guest: &mut Guest) {
    // The cluster has no other node for the controller to move to.
    tool(lab, "kubectl", "scale deployment nodeward --replicas=0", &Value::Null);
    let controller = lab.controller("--enforce=drain,run --disable=cidr,labels,sriov").await;
    controller.leading().await;
    let boot_id = async |guest: &mut Guest| guest.sh("cat /proc/sys/kernel/random/boot_id").await;
    let first_boot = boot_id(guest).await;

    let work = on_the_host("echo patched >> /host/srv/version; : > /host/run/reboot-required");
    let verify =
        on_the_host("[ ! -e /host/run/reboot-required ]; echo verified >> /host/srv/version");
    let spec = json!({"work": work, "reboot": "IfRequired", "verify": verify});
    lab.api.create(maintenance_run("patch", spec)).await;
    guest.goes_down().await;
    assert_eq!(std::fs::read_to_string(guest.share("disk/version")).unwrap(), "patched\n");
    assert_eq!(node_has(lab, "a state", Value::is_object).await["spec"]["unschedulable"], true);

    guest.boot_as_node().await.unwrap();
    guest.sh(NETWORK).await;
    lab.nodeward(["run", "watch", "patch", "--timeout=10m"]).ok();
    node_has(lab, "been given back", |node| node["spec"]["unschedulable"].is_null()).await;
    assert_eq!(guest.sh("cat /srv/version").await, "patched\nverified\n");
    assert_ne!(boot_id(guest).await, first_boot);
    assert_eq!(lab.api.get(&format!("{RUNS}/patch")).await["status"]["attempts"], 1);
    controller.stop().await;
}
