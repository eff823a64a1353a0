//! node-ipam-controller's own CRD and examples, where they are at hand, and its predecessor.

use std::process::Command;

use ipnet::IpNet;
use nodeward_lab::{Process, assets};

use crate::support::*;

/// The examples select on a label that the API server refuses to put on a Node, for its underscore.
/// So `plan` gets them as they are written, and the cluster gets them with that one character changed.
const AS_WRITTEN: &str = "platform.node_group";
const LEGAL: &str = "platform.node-group";

/// A node group, and the range and prefix length of each CIDR that its nodes should get.
type Case<'a> = (&'a str, &'a [(&'a str, u8)]);

fn example(file: &str, cases: &[Case], then: impl AsyncFnOnce(&Lab)) {
    let data = upstream_data();
    let read = |path: &str| std::fs::read_to_string(data.join(path)).unwrap();
    let (crd, example) = (read("crds/clustercidr.yaml"), read(&format!("clustercidr/{file}")));
    let labelled = |n: usize, prefix: &str, group: &str| {
        node(format!("n{n:02}")).label(&format!("{prefix}/{group}"), "")
    };
    let check = |got: &str, (group, want): &Case| {
        let got: Vec<IpNet> = got.split(',').map(|cidr| cidr.parse().unwrap()).collect();
        assert_eq!(got.len(), want.len(), "{group}");
        for (got, (range, length)) in got.iter().zip(*want) {
            assert!(
                range.parse::<IpNet>().unwrap().contains(got) && got.prefix_len() == *length,
                "{group}: {got}"
            );
        }
    };
    scenario(async |lab| {
        lab.api.apply_yaml(&crd).await;
        lab.api.apply_yaml(&example.replace(AS_WRITTEN, LEGAL)).await;
        let _controller = enforcing(lab, "").await;
        for (n, case) in cases.iter().chain(cases).enumerate() {
            let got = join(lab, labelled(n, LEGAL, case.0)).await;
            check(&got, case);
        }

        let nodes: Vec<Value> = cases
            .iter()
            .enumerate()
            .map(|(n, case)| labelled(n, AS_WRITTEN, case.0).into())
            .collect();
        let plan = offline("plan -f - -o json", format!("{example}\n---\n{}", json!(nodes))).json();
        for (n, case) in cases.iter().enumerate() {
            let cidrs: Vec<String> =
                serde_json::from_value(plan["cidr"]["assignments"][n]["cidrs"].clone()).unwrap();
            check(&cidrs.join(","), case);
        }
        then(lab).await;
    });
}

const V4: &str = "10.244.0.0/16";
const V6: &str = "2001:db8::/110";

#[test]
#[ignore = "needs ../shared/data: cargo xtask test --full"]
fn upstream_data_ipv4() {
    example("ipv4.yaml", &[("any", &[(V4, 24)])], async |_| {});
}

#[test]
#[ignore = "needs ../shared/data: cargo xtask test --full"]
fn upstream_data_ipv6() {
    example("ipv6.yaml", &[("any", &[(V6, 120)])], async |_| {});
}

#[test]
#[ignore = "needs ../shared/data: cargo xtask test --full"]
fn upstream_data_dual() {
    example("dual.yaml", &[("any", &[(V4, 24), (V6, 120)])], async |_| {});
}

#[test]
#[ignore = "needs ../shared/data: cargo xtask test --full"]
fn upstream_data_different_node_groups() {
    let cases: &[Case] = &[
        ("control-plane", &[(V4, 25)]),
        ("worker-xlarge", &[(V4, 22)]),
        ("worker-xsmall", &[(V4, 26)]),
        ("worker-large", &[(V4, 23)]),
        ("worker-small", &[(V4, 25)]),
        ("worker-medium", &[(V4, 24)]),
    ];
    example("different-node-groups.yaml", cases, async |lab| {
        lab.api.create(node("no-group")).await;
        assert_says(
            waits(lab, "no-group", "CIDRNotAvailable").await,
            &["no range selects this node"],
        );
    });
}

#[test]
#[ignore = "needs ../shared/data: cargo xtask test --full"]
fn upstream_data_different_ip_pools_for_same_node_group() {
    example(
        "different-ip-pools-for-same-node-group.yaml",
        &[("worker-medium", &[(V4, 24)])],
        async |lab| {
            let medium = |n| node(format!("m{n}")).label(&format!("{LEGAL}/worker-medium"), "");
            lab.api.create_all((0..254).map(medium)).await;
            assert!(lab.all_served().await.values().all(|cidr| cidr.starts_with("10.244.")));
            assert_eq!(join(lab, medium(254)).await, "10.245.0.0/24");
        },
    );
}

#[test]
fn a_cluster_moves_over_from_kube_controller_manager_and_back() {
    let program = assets::program("kube-controller-manager").unwrap();
    scenario(async |lab| {
        let flags = "--allocate-node-cidrs=true --cluster-cidr=10.0.0.0/16,fd00::/56 --node-cidr-mask-size-ipv4=25 \
            --service-cluster-ip-range=10.96.0.0/16 --cidr-allocator-type=RangeAllocator --leader-elect=false";
        let old = || {
            let mut command = Command::new(&program);
            command.args(flags.split_whitespace()).args([
                "--controllers=nodeipam",
                "--secure-port=0",
                "--kubeconfig",
            ]);
            Process::start(
                command.arg(lab.plane.kubeconfig(User::Admin)),
                &lab.plane.directory().join("kcm.log"),
            )
            .unwrap()
        };
        let (theirs, observer) = (old(), lab.controller(flags).await);
        assert_eq!(join(lab, node("a")).await, "10.0.0.0/25,fd00::/64");
        let seen =
            lab.status("it is observed", |status| status["cidr"]["nodes"]["assigned"] == 1).await;
        assert_eq!(seen["cidr"]["problems"], json!([]));
        drop((theirs, observer));

        let ours = enforcing(lab, flags).await;
        assert_eq!(join(lab, node("b")).await, "10.0.0.128/25,fd00:0:0:1::/64");
        ours.stop().await;

        let _theirs = old();
        assert_eq!(join(lab, node("c")).await, "10.0.1.0/25,fd00:0:0:2::/64");
    });
}
