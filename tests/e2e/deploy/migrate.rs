//! `nodeward migrate`, and the steps that it prints.

use std::fs;
use std::process::Command;

use nodeward_agent::DiscoveryConfig;
use nodeward_lab::Workloads;

use super::*;

const OLD: &str = include_str!("old-controllers.yaml");

/// The file that the printed steps install.
const CHART: &str = concat!("nodeward-", env!("CARGO_PKG_VERSION"), ".tgz");

fn migrate(input: &str) -> Value {
    offline("migrate -f - -o json", input).json()
}

#[test]
fn the_steps_lead_from_the_old_controllers_to_enforcing_with_no_label_lost_and_no_node_drained() {
    bare_scenario(async |lab| {
        lab.install_upstream_crds().await;
        let _workloads = Workloads::start(&lab.plane).await.unwrap();
        tool(lab, "kubectl", "apply -f -", OLD).ok();
        let features = "/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/old/nodefeatures/a";
        let mut labels = lab.api.get(features).await["spec"]["labels"].take();
        let mut labelled = Value::from(node("a"));
        let tracked = "example.com/recent,pci-8086.present,pci-8086.sriov.capable";
        labels["kubernetes.io/os"] = "linux".into();
        labelled["metadata"]["labels"] = labels.clone();
        labelled["metadata"]["annotations"] =
            json!({"nfd.node.kubernetes.io/feature-labels": tracked});
        lab.api.join(labelled).await;
        let kernel = Kernel::new(1);
        kernel.with(|it| (it.nics[0].is_up, it.nics[0].vfs) = (true, vec![Default::default(); 2]));
        let mut host = Host::new(lab, "a", kernel).await;

        let file = lab.plane.directory().join("values.yaml");
        fs::write(&file, lab.nodeward(["migrate"]).ok()).unwrap();
        let steps = lab.nodeward(["migrate", "-o", "json"]).json()["steps"].take();
        let mut controller: Option<Controller> = None;
        for command in
            steps.as_array().unwrap().iter().flat_map(|it| it["commands"].as_array().unwrap())
        {
            let (program, args) = command.as_str().unwrap().split_once(' ').unwrap();
            let args = args
                .replace(CHART, chart::folder().to_str().unwrap())
                .replace("values.yaml", file.to_str().unwrap());
            if program == "nodeward" {
                lab.nodeward(args.split(' ')).ok();
                continue;
            }
            let path = nodeward_lab::assets::program(program).unwrap();
            // The kubelet is simulated, so the test starts what the pods would run.
            let script = format!(
                "REPOSITORY=example.com/nodeward; {} {}",
                path.display(),
                args.replace("--wait", "--wait=hookOnly")
            );
            if args.starts_with("install") {
                install_crds_first(lab).await;
            }
            lab.run("sh".as_ref(), ["-ec", &script], "").ok();
            if program == "helm" {
                let values =
                    tool(lab, "helm", "get values nodeward -n nodeward-system -o json", "").json();
                let config =
                    DiscoveryConfig::new(values["agent"]["discoveryConfig"].clone()).unwrap();
                host.config.discovery = (values["agent"]["discovery"] == true).then_some(config);
                host.config.namespace = values["labels"]["nfdNamespace"].as_str().unwrap().into();
                host.config.resource_prefix =
                    values["sriov"]["resourcePrefix"].as_str().unwrap().into();
                host.start();
                if let Some(mut old) = controller.take() {
                    old.terminate().await;
                }
                controller = Some(deployed(lab, lab.program()).await);
            }
        }

        until("the agent has published", async || {
            lab.api.get(features).await["spec"]["features"].is_object()
        })
        .await;
        let state = host
            .reports("it has adopted the PF", |it| it["status"]["interfaces"][0]["owned"] == true)
            .await;
        assert_eq!(state["status"]["interfaces"][0]["numVfs"], 2);
        lab.nodeward(["status", "--wait"]).ok();
        let status = lab
            .status("every job enforces", |it| {
                ["labels", "drain", "sriov"].iter().all(|job| it[job]["mode"] == "enforce")
            })
            .await;
        assert_eq!((&lab.labels().await["a"], &status["labels"]["holds"]), (&labels, &json!([])));
        until("the old controllers have stopped", async || {
            lab.api.list("/api/v1/namespaces/old/pods").await.is_empty()
        })
        .await;
        assert_eq!(lab.proxy.seen(|it| it.writes(NODES)).len(), 0);
        assert_eq!(host.kernel.with(|it| it.changes.clone()), [""; 0]);
        let definition = lab
            .api
            .get("/apis/k8s.cni.cncf.io/v1/namespaces/default/network-attachment-definitions/fast")
            .await;
        assert_says(definition.to_string(), &["example.com/fast"]);
    });
}

#[test]
fn kureds_flags_become_a_pool_and_what_has_no_counterpart_is_named() {
    let migration = migrate(OLD);
    let values = &migration["values"];
    let window = json!({"days": ["Sun", "Sat"], "start": "02:00", "end": "17:30", "timeZone": "Europe/Berlin"});
    let drain = json!({"force": true, "podSelector": "app!=storage", "settle": "300s"});
    assert_eq!(
        values["drain"]["defaultPool"]["spec"],
        json!({"maxParallel": 2, "windows": [window], "drain": drain})
    );
    assert_eq!(values["agent"]["rebootSentinel"], "/run/reboot-required");
    assert_eq!(
        values["policies"]["spread"]["settings"],
        json!({"blockingPodSelectors": ["app=backup"]})
    );
    assert_eq!(
        values["labels"],
        json!({"nfdNamespace": "old", "config": {"denyLabelNs": ["*.com"], "extraLabelNs": ["example.com"]}})
    );
    assert_eq!(migration["noCounterpart"][0], "DaemonSet old/kured: --notify-url");
    assert_says(
        migration["noCounterpart"][1].to_string(),
        &["nfd-master: its configuration file was not found"],
    );
    let pool = "{apiVersion: sriovnetwork.openshift.io/v1, kind: SriovNetworkPoolConfig, metadata: {name: fast}, spec: {maxUnavailable: 9}}";
    assert_eq!(migrate(&format!("{OLD}---\n{pool}"))["values"]["drain"]["clusterMaxParallel"], 2);

    let alerts = "--prometheus-url=http://p\n            - --alert-filter-regexp=^Watchdog$\n            - --alert-firing-only";
    let pool = migrate(&OLD.replace("--notify-url=slack://secret", alerts))["values"]["drain"]["defaultPool"]["spec"].take();
    assert_eq!(
        pool["pauseWhen"],
        json!([r#"ALERTS{alertname!~".*(^Watchdog$).*", alertstate="firing"}"#])
    );
    assert_says(
        migrate(&OLD.replace("Berlin", "Berln"))["noCounterpart"].to_string(),
        &["Europe/Berln"],
    );
    let misspelt = migrate(&OLD.replacen("DaemonSet", "daemonset", 1));
    assert_says(misspelt["noCounterpart"][0].to_string(), &["kured: it is not read"]);
    let ran = offline("migrate -f -", OLD.replace("2am", "soon")).exits(1);
    assert_says(ran.stderr, &["DaemonSet old/kured", "--start-time=soon"]);
}

#[test]
fn helm_values_pool_configs_and_the_allocators_flags_are_read_from_files() {
    let files = r#"
node-feature-discovery:
  master: {config: {extraLabelNs: [example.com]}}
  worker: {config: {sources: {pci: {deviceClassWhitelist: [0302]}}}}
---
kind: Pod
metadata: {name: manager, namespace: kube-system}
spec:
  containers:
    - command: [kube-controller-manager, --allocate-node-cidrs=true, --cluster-cidr=fd00::/48, --node-cidr-mask-size=60]
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkPoolConfig
metadata: {name: rest, namespace: sriov}
spec: {maxUnavailable: 0}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkPoolConfig
metadata: {name: trainers, namespace: sriov}
spec: {maxUnavailable: 50%, rdmaMode: exclusive, nodeSelector: {matchLabels: {gpu: "yes"}}}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovOperatorConfig
metadata: {name: default, namespace: sriov}
spec: {disableDrain: true, enableInjector: true}
"#;
    let migration = migrate(files);
    let values = &migration["values"];
    assert_eq!(
        values["agent"]["discoveryConfig"]["sources"]["pci"]["deviceClassWhitelist"],
        json!(["0302"])
    );
    assert_eq!(values["cidr"], json!({"clusterCIDRs": ["fd00::/48"], "maskSizeIPv6": 60}));
    let pool = json!({"nodeSelector": {"matchLabels": {"gpu": "yes"}}, "maxParallel": "50%", "drain": {"force": true}});
    assert_eq!(values["drain"]["pools"]["trainers"], pool);
    let lacking = migration["noCounterpart"].to_string();
    assert_says(&lacking, &["rdmaMode", "disableDrain", "enableInjector", "labels.nfdNamespace"]);
    assert!(!lacking.contains("maxUnavailable"));
    chart::template(values).ok();
}

#[test]
fn the_printed_values_keep_tabs_and_long_lines_and_send_no_escape_to_the_terminal() {
    for template in ["\ta=\tb\nc=d\n".into(), "x".repeat(5000), "a=\x1b[2J\nb=\u{9b}c\n".into()] {
        let rule = json!({"name": "r", "labelsTemplate": template});
        let files = json!({"worker": {"config": {"sources": {"custom": [rule]}}}}).to_string();
        let printed = offline("migrate -f -", &files).ok();
        assert!(!printed.contains(['\x1b', '\u{9b}']), "{printed:?}");
        let values: Value = serde_saphyr::from_str(&printed).unwrap();
        assert_eq!(values["agent"]["discoveryConfig"]["sources"]["custom"][0], rule);
        let mut helm = Command::new(nodeward_lab::assets::program("helm").unwrap());
        helm.args(["template", "--values=-", "--kube-version=1.34"]).arg(chart::folder());
        Ran::new(&mut helm, printed.as_bytes()).ok();
    }
}
