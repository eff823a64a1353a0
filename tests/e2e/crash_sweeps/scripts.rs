//! What each job is asked to do.

use nodeward_lab::kernel::VF_DRIVER;
use nodeward_lab::manifests::*;
use nodeward_lab::{Ending, features};

use super::*;

/// Creates the objects that stay from one run to the next.
pub async fn set_up(lab: &Lab) {
    lab.allow_cordons(1);
    let spec = json!({"drain": {"force": true, "taintWaiting": true}});
    lab.api.create_all([pool("all", spec), service_account("default")]).await;
}

/// Each node, without what differs from one run to the next.
async fn nodes(lab: &Lab) -> Value {
    let lasting = |mut node: Value| {
        let annotations = node["metadata"]["annotations"].as_object_mut();
        annotations.and_then(|all| all.get_mut("nodeward.io/drain-released")).map(Value::take);
        json!([
            node["metadata"]["labels"],
            node["metadata"]["annotations"],
            node["spec"],
            node["status"]["capacity"]
        ])
    };
    lab.api.list(NODES).await.into_iter().map(lasting).collect()
}

async fn ledger_empties(lab: &Lab, ledger: &str, field: &str) {
    until(&format!("the ledger has no {field}"), async || {
        lab.api.get(ledger).await["spec"][field].as_array().is_none_or(Vec::is_empty)
    })
    .await;
}

/// With no grace, its eviction needs no kubelet.
fn app_on(node: &str) -> Value {
    let mut pod = pod(node, "app", node);
    pod["spec"]["terminationGracePeriodSeconds"] = 0.into();
    pod
}

/// The nodes, the work that was started, and each node's trips with who asked for them.
async fn work_done(Processes { lab, run_pods, .. }: &Processes<'_>) -> Value {
    let trips = |history: Value| {
        let trips = history["spec"]["trips"].as_array().unwrap().iter();
        Value::from_iter(trips.map(|trip| json!([trip["outcome"], trip["askedBy"]])))
    };
    let histories = Value::from_iter(lab.api.list(HISTORIES).await.into_iter().map(trips));
    json!([nodes(lab).await, run_pods.started(), histories])
}

pub struct Cidrs;

impl Script for Cidrs {
    const FLAGS: &str = "--enforce=cidr --disable=labels,drain,sriov --cluster-cidr=10.0.0.0/22";

    async fn run(&self, processes @ Processes { lab, .. }: &Processes<'_>) {
        for name in ["a", "b", "c"] {
            lab.api.create(node(name)).await;
        }
        processes.start_controller().await;
        lab.all_served().await;
        join(lab, node("d")).await;
        ledger_empties(lab, LEDGER, "claims").await;
    }

    async fn end(&self, Processes { lab, .. }: &Processes<'_>) -> Value {
        nodes(lab).await
    }
}

pub struct Labels;

impl Script for Labels {
    const FLAGS: &str = "--enforce=labels --disable=cidr,drain,sriov --enable-taints";

    async fn run(&self, processes @ Processes { lab, .. }: &Processes<'_>) {
        lab.api.create_all([Value::from(node("a")), features("a").into()]).await;
        for name in ["old", "new"] {
            let key = format!("feature.node.kubernetes.io/{name}");
            let taints = json!([{"key": key, "effect": "NoSchedule"}]);
            let rule = json!({"name": "r", "labels": {&key: "1", "age": name}, "extendedResources": {&key: "1"}, "taints": taints});
            lab.api.apply(feature_rules("only", json!([rule]))).await;
            if name == "old" {
                processes.start_controller().await;
            }
            until(&format!("the node has just the {name} keys"), async || {
                let node = nodes(lab).await;
                node[0][3].get(&key).is_some()
                    && node[0][0].get(&key).is_some()
                    && (name == "old" || !node.to_string().contains("old"))
            })
            .await;
        }
    }

    async fn end(&self, Processes { lab, .. }: &Processes<'_>) -> Value {
        nodes(lab).await
    }
}

pub struct Drains;

impl Script for Drains {
    const FLAGS: &str = "--enforce=drain --disable=cidr,labels,sriov";

    async fn run(&self, processes @ Processes { lab, .. }: &Processes<'_>) {
        for name in ["a", "b"] {
            lab.api.create_all([node(name).into(), app_on(name), drain_request(name, name)]).await;
        }
        processes.start_controller().await;
        for name in ["a", "b"] {
            let request = format!("{REQUESTS}/{name}");
            until(&format!("{name} is drained"), async || {
                lab.api.get(&request).await["status"]["phase"] == "Drained"
            })
            .await;
            assert!(lab.api.list(PODS).await.iter().all(|pod| pod["spec"]["nodeName"] != name));
            assert_eq!(
                lab.api.get(&format!("{NODES}/{name}")).await["spec"]["unschedulable"],
                true
            );
            lab.api.delete(&request).await;
        }
        ledger_empties(lab, DRAIN_LEDGER, "slots").await;
    }

    async fn end(&self, Processes { lab, .. }: &Processes<'_>) -> Value {
        nodes(lab).await
    }
}

pub struct Runs;

impl Script for Runs {
    const FLAGS: &str = "--enforce=drain,run --disable=cidr,labels,sriov";

    async fn run(&self, processes @ Processes { lab, run_pods, .. }: &Processes<'_>) {
        for name in ["a", "b"] {
            lab.api.join(node(name)).await;
            lab.api.create(app_on(name)).await;
        }
        lab.api.create(maintenance_run("patch", json!({"verify": run_step("check")}))).await;
        processes.start_controller().await;
        let run = async || lab.api.get(&format!("{RUNS}/patch")).await["status"].take();
        until("the run has succeeded", async || run().await["phase"] == "Succeeded").await;
        assert_eq!(
            run_pods.started(),
            ["patch work a", "patch verify a", "patch work b", "patch verify b"]
        );
        until("both trips are on record", async || lab.api.list(HISTORIES).await.len() == 2).await;
    }

    async fn end(&self, processes: &Processes<'_>) -> Value {
        work_done(processes).await
    }
}

/// A reboot does not mend the node, and then a run does.
pub struct Repairs;

impl Script for Repairs {
    const FLAGS: &str = "--enforce=drain,run --disable=cidr,labels,sriov";

    async fn run(&self, processes @ Processes { lab, kernel, run_pods, .. }: &Processes<'_>) {
        let repair = json!({"after": "1s", "steps": ["Reboot", {"run": "mend"}]});
        edit_pool(lab, json!({"repair": repair})).await;
        let mut host = Host::join(lab, node("a"), kernel.clone()).await;
        let mend = maintenance_run("mend", json!({"nodeSelector": null}));
        lab.api.create_all([app_on("a"), mend]).await;
        let path = format!("{NODES}/a");
        lab.api.set_condition(&path, "NetworkUnavailable", "True").await.unwrap();
        run_pods.set("mend work a", Ending::Never);
        processes.start_controller().await;

        host.goes_down().await;
        host.boot().await;
        run_pods.running("mend work a").await;
        lab.api.set_condition(&path, "NetworkUnavailable", "False").await.unwrap();
        run_pods.end("mend work a", Ending::SUCCESS).await;
        until("the trip is on record", async || !lab.api.list(HISTORIES).await.is_empty()).await;
        assert_eq!(kernel.with(|it| it.changes.clone()), ["run systemctl reboot"]);
    }

    async fn end(&self, processes: &Processes<'_>) -> Value {
        work_done(processes).await
    }
}

pub struct Rollouts;

impl Script for Rollouts {
    const FLAGS: &str = "--enforce=sriov,drain --disable=cidr,labels";

    async fn run(&self, processes @ Processes { lab, kernel, .. }: &Processes<'_>) {
        lab.api.join(node("a")).await;
        let mut host = Host::new(lab, "a", kernel.clone()).await;
        host.start();
        processes.host.replace(Some(host));
        // This one starts no agent and only reads, so the other can be killed meanwhile.
        let reader = Host::new(lab, "a", kernel.clone()).await;

        lab.api.apply(sriov_policy("fast", "eth0", 1, json!({}))).await;
        processes.start_controller().await;
        reader.gets(0, &[VF_DRIVER]).await;
        lab.api
            .apply(sriov_policy("fast", "eth0", 2, json!({"deviceType": "vfio-pci", "mtu": 9000})))
            .await;
        reader.gets(0, &["vfio-pci"; 2]).await;
        ledger_empties(lab, DRAIN_LEDGER, "slots").await;
    }

    async fn end(&self, Processes { lab, kernel, .. }: &Processes<'_>) -> Value {
        let spec = lab.api.get(&format!("{STATES}/a")).await["spec"]["interfaces"].take();
        json!([
            nodes(lab).await,
            spec,
            kernel.with(|it| format!("{:?}", it.nics)),
            kernel.file(Host::PLUGIN_CONFIG)
        ])
    }
}
