//! `plan`, `status`, `explain` and `crds`, against a cluster.

use nodeward_lab::features;
use nodeward_lab::manifests::{pod, service_account};

use crate::support::*;

fn run(lab: &Lab, args: &str, input: &str) -> Ran {
    lab.run(&program(), args.split_whitespace(), input)
}

#[test]
fn plan_foretells_what_the_controller_does_and_writes_nothing() {
    bare_scenario(async |lab| {
        lab.api
            .create_all([
                node("a").cidrs(&["10.0.1.0/24"]),
                node("b"),
                node("c"),
                node("d"),
                node("e"),
            ])
            .await;
        let nodes = lab.api.list(NODES).await;
        let flags = "--cluster-cidr=10.0.0.0/22";
        let plan = run(lab, &format!("plan -o json {flags}"), "").json();
        assert_eq!(
            plan["cidr"]["nodes"],
            json!({"total": 5, "assigned": 1, "pending": 3, "waiting": 1})
        );
        assert_says(
            run(lab, &format!("plan {flags}"), "").ok(),
            &["3 would get them", "10.0.3.0/24", "CIDRNotAvailable", "1 of 4"],
        );
        assert_eq!(lab.api.list(NODES).await, nodes);

        let dump = tool(lab, "kubectl", "get nodes,servicecidrs -o yaml", "").ok();
        assert_eq!(
            offline(&format!("plan -f - -o json {flags}"), dump).json()["cidr"],
            plan["cidr"]
        );

        lab.install_roles().await;
        lab.install_crds().await;
        let _controller = enforcing(lab, flags).await;
        for assignment in plan["cidr"]["assignments"].as_array().unwrap() {
            assert_eq!(
                lab.served(assignment["node"].as_str().unwrap()).await,
                assignment["cidrs"][0]
            );
        }
    });
}

#[test]
fn plan_audits_a_cluster_that_has_nothing_of_ours() {
    bare_scenario(async |lab| {
        for crd in offline("crds --compatible -o json", "").json()["items"].as_array().unwrap() {
            if crd["spec"]["group"] == "nfd.k8s-sigs.io" {
                lab.api.apply(crd.clone()).await;
            }
        }
        let mut found = Value::from(features("a").label("gpu", "true"));
        found["metadata"]["namespace"] = "default".into();
        let nodes = [("a", "10.0.1.0/24"), ("b", "10.0.1.0/24"), ("c", "10.0.2.0/24")];
        lab.api.create_all(nodes.map(|(name, cidr)| node(name).cidrs(&[cidr]))).await;
        lab.api.create_all([found, service_account("default")]).await;
        lab.api.create(pod("lonely", "lonely", "c")).await;

        let kubeconfig = lab.plane.kubeconfig_via(&lab.proxy.url, User::Admin);
        let audit = format!("plan --kubeconfig={} --context=lab", kubeconfig.display());
        let findings = [
            "CIDROverlap",
            "10.0.1.0/24 of node b",
            "feature.node.kubernetes.io/gpu",
            "default/lonely has no controller",
        ];
        assert_says(offline(&audit, "").ok(), &findings);
        let undrainable = offline(&format!("{audit} -o json"), "").json()["undrainable"].take();
        assert_eq!(
            (undrainable.as_array().unwrap().len(), &undrainable[0]["node"]),
            (1, &json!("c"))
        );
        assert_eq!(lab.proxy.seen(Seen::is_write).len(), 0);
    });
}

#[test]
fn operators_can_see_why_a_node_waits_and_try_a_fix() {
    scenario(async |lab| {
        assert_says(run(lab, "status", "").stderr, &["no controller has reported"]);
        lab.api.apply(ranges_with("sizeByPods: {addressesPerPod: 4}")).await;
        let controller =
            lab.controller("--enforce=all --cluster-cidr=10.0.0.0/23 --cidr-policy=mine").await;
        join(lab, node("a")).await;
        assert_says(run(lab, "status --wait", "").ok(), &["Ready", "enforcing", "mine"]);
        lab.api.create(node("b")).await;
        waits(lab, "b", "CIDRNotAvailable").await;

        assert_says(
            run(lab, "status", "").ok(),
            &["CidrDegraded", "node/b", "no free /23", "2 of 2"],
        );
        until("the JSON is the status", async || {
            run(lab, "status -o json", "").json() == lab.api.get(STATUS).await["status"]
        })
        .await;
        assert_eq!(run(lab, "status --wait --timeout=1s", "").code, Some(1));

        // The controller's flags and policy are found, and need not be given again.
        assert_says(
            run(lab, "explain a", "").ok(),
            &["has 10.0.0.0/23, in --cluster-cidr", "sized for 110 pods"],
        );
        assert_says(
            run(lab, "explain b", "").ok(),
            &["has no pod CIDRs", "would wait (CIDRNotAvailable)"],
        );
        let missing = run(lab, "explain nobody", "");
        assert_eq!(missing.code, Some(1));
        assert_says(missing.stderr, &["no node \"nobody\""]);

        let fix = ipv4_range("more", "10.1.0.0/16").to_string();
        let plan = run(lab, "plan -f - -o json", &fix).json();
        assert_eq!(
            plan["cidr"]["assignments"],
            json!([{"node": "b", "cidrs": ["10.1.0.0/23"], "range": "more"}])
        );
        let decision = run(lab, "explain b -f - -o json", &fix).json()["cidr"]["decision"].take();
        assert_eq!(
            decision,
            json!({"action": "Assign", "range": "more", "cidrs": ["10.1.0.0/23"]})
        );
        assert_eq!(lab.cidrs().await["b"], "");
        controller.stop().await;
        assert_says(run(lab, "status", "").stderr, &["no controller holds the Lease"]);
    });
}

#[test]
fn crds_prints_upstream_kinds_only_when_asked() {
    let names = |args| {
        let crds = offline(args, "").json()["items"].take();
        crds.as_array()
            .unwrap()
            .iter()
            .map(|crd| crd["metadata"]["name"].clone())
            .collect::<Vec<_>>()
    };
    let own = [
        "addressledgers",
        "brakeledgers",
        "drainledgers",
        "nodehistories",
        "rolloutledgers",
        "runledgers",
        "drainrequests",
        "hoststatuses",
        "maintenancepools",
        "maintenanceruns",
        "nodestates",
        "maintenancepauses",
    ];
    assert_eq!(names("crds -o json"), own.map(|plural| format!("{plural}.nodeward.io")));
    assert_eq!(names("crds -o json --serve=nvidia"), ["nodemaintenances.maintenance.nvidia.com"]);
    let nfd = ["nodefeatures", "nodefeaturegroups", "nodefeaturerules"];
    let upstream = names("crds -o json --compatible").split_off(own.len());
    assert_eq!(upstream[0], "clustercidrs.networking.x-k8s.io");
    assert_eq!(upstream[1], "network-attachment-definitions.k8s.cni.cncf.io");
    assert_eq!(upstream[2..5], nfd.map(|plural| format!("{plural}.nfd.k8s-sigs.io")));
    let sriov = ["sriovnetworks", "sriovnetworknodepolicies"];
    assert_eq!(upstream[5..], sriov.map(|plural| format!("{plural}.sriovnetwork.openshift.io")));
}
