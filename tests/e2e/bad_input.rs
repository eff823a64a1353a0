//! Wrong flags, wrong objects, and a cluster that is not set up.

use crate::support::*;

#[test]
fn a_wrong_flag_stops_the_start_and_shows_a_valid_form() {
    for (flags, says) in [
        ("--cluster-cidr=10.0.0.0", ["--cluster-cidr", "10.244.0.0/16"]),
        ("--cluster-cidr=10.0.0.0/16,10.1.0.0/16", ["--cluster-cidr", "one of each family"]),
        ("--cluster-cidr=10.0.0.0/25", ["--node-cidr-mask-size-ipv4", "from 25 to 32"]),
        (
            "--cluster-cidr=10.0.0.0/16 --node-cidr-mask-size=/24",
            ["--node-cidr-mask-size", "such as 24"],
        ),
        (
            "--cluster-cidr=10.0.0.0/16,fd00::/48 --node-cidr-mask-size=24",
            ["--node-cidr-mask-size:", "-ipv4=24"],
        ),
        ("--service-cluster-ip-range=services", ["--service-cluster-ip-range", "such as"]),
        ("--enforce=cidrs", ["--enforce", "all, cidr"]),
        ("--enforce=cidr --disable=cidr", ["--enforce", "keep one"]),
        ("--listen=9440", ["--listen", "127.0.0.1:9440"]),
        ("--leader-elect=maybe", ["--leader-elect", "true, false"]),
        ("--leader-elect-lease-duration=5s", ["--leader-elect-lease-duration", "15s"]),
        ("--policy-timeout=5", ["--policy-timeout", "500ms"]),
        ("--policy-memory=lots", ["--policy-memory", "64Mi"]),
        ("--cidr-policy=My_Policy", ["--cidr-policy", "my-name"]),
        ("--log-format=xml", ["--log-format", "text, json"]),
    ] {
        let ran = offline(&format!("controller {flags}"), "");
        assert_eq!(ran.code, Some(2), "{flags}: {ran:?}");
        assert_says(ran.stderr, &says);
    }
    assert_says(offline("controller", "").stderr, &["KUBECONFIG", "--kubeconfig"]);
    assert_says(
        offline("controller --kubeconfig=/no/such/file", "").stderr,
        &["--kubeconfig /no/such/file"],
    );
}

#[test]
fn bad_ranges_and_bad_cidrs_are_reported_and_stepped_around() {
    upstream_scenario(async |lab| {
        let selector =
            json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "a", "operator": "Is"}]}]});
        let bad_ranges = [
            ("bits", json!({"ipv4": "10.1.0.0/24", "perNodeHostBits": 9}), "perNodeHostBits is 9"),
            ("syntax", json!({"ipv4": "10.1/16", "perNodeHostBits": 8}), "spec.ipv4"),
            (
                "selector",
                json!({"ipv4": "10.1.0.0/16", "perNodeHostBits": 8, "nodeSelector": selector}),
                "\"Is\"",
            ),
        ];
        for (name, spec, _) in &bad_ranges {
            lab.api.apply(cluster_cidr(name, spec.clone())).await;
        }
        let bad_nodes = [
            ("host-bits", "10.0.0.7/24", "CIDRMalformed", "10.0.0.0/24"),
            ("zeros", "010.000.001.0/24", "CIDRMalformed", "10.0.1.0/24"),
            ("wide", "10.0.2.0/23", "CIDROverlap", "of node narrow"),
            ("narrow", "10.0.3.128/25", "CIDROverlap", "of node wide"),
            ("twin", "10.0.4.0/24", "CIDROverlap", "of node other-twin"),
            ("other-twin", "10.0.4.0/24", "CIDROverlap", "of node twin"),
            ("on-services", "10.96.1.0/24", "CIDROverlap", "ServiceCIDR kubernetes"),
            ("foreign", "192.168.0.0/24", "CIDROutsideRanges", "not inside any range"),
        ];
        lab.api.create_all(bad_nodes.map(|(name, cidr, ..)| node(name).cidrs(&[cidr]))).await;

        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        assert_eq!(join(lab, node("a")).await, "10.0.5.0/24");
        for (name, _, cause) in bad_ranges {
            assert_says(
                lab.event(&format!("ClusterCIDR/{name}"), "InvalidClusterCIDR").await,
                &[cause],
            );
        }
        for (name, _, reason, cause) in bad_nodes {
            assert_says(lab.event(&format!("Node/{name}"), reason).await, &[cause]);
        }
        controller.ready().await;

        // A block that two nodes hold is not freed when one of them goes.
        delete_node(lab, "twin").await;
        let status = lab
            .status("it is gone", |status| {
                status["cidr"]["nodes"]
                    == json!({"total": 8, "assigned": 8, "pending": 0, "waiting": 0})
            })
            .await;
        assert_eq!(usage(&status, "10.0.0.0/16")["used"], 6);
        assert_eq!(join(lab, node("b")).await, "10.0.6.0/24");
    });
}

#[test]
fn each_missing_piece_is_named_until_it_is_put_right() {
    bare_scenario(async |lab| {
        lab.expect_refusals();
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        for cause in
            [r#":nodeward" cannot list resource "nodes""#, r#"cannot get resource "leases""#]
        {
            controller.unready(cause).await;
            controller.logged(cause).await;
        }
        assert!(controller.http("/healthz").await.0.contains(" 200 "));

        lab.install_roles().await;
        let how = "nodeward crds | kubectl apply --server-side -f -";
        controller.unready(how).await;
        controller.logged(how).await;
        assert_says(lab.nodeward(["status"]).stderr, &[how]);

        tool(lab, "kubectl", "apply --server-side -f -", &lab.nodeward(["crds"]).ok()).ok();
        lab.install_crds().await;
        join(lab, node("a")).await;
        controller.ready().await;
    });
}

#[test]
fn a_missing_namespace_and_a_missing_permission_to_patch_are_named() {
    scenario(async |lab| {
        let lost =
            lab.controller_with(&lab.plane.kubeconfig(User::Admin), "--namespace=elsewhere").await;
        lost.unready("kubectl create namespace elsewhere").await;
        lost.stop().await;

        lab.expect_refusals();
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/nodeward";
        let mut rules = lab.api.get(role).await["rules"].take();
        rules.as_array_mut().unwrap().retain(|rule| rule["verbs"] != json!(["patch"]));
        lab.api.patch(role, json!({"rules": rules})).await;
        until("it may not patch", async || !may(lab, "nodeward", "patch nodes")).await;
        observed(lab, "10.0.0.0/16").await;
        lab.api.create(node("a")).await;
        controller.unready(r#"cannot patch resource "nodes""#).await;
        controller.logged(r#"cannot patch resource "nodes""#).await;

        lab.install_roles().await;
        lab.served("a").await;
        controller.ready().await;
    });
}

#[test]
fn an_unreachable_api_server_is_retried_with_backoff() {
    scenario(async |lab| {
        let down = lab.proxy.inject(Fault::DropReply, |_| true);
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        controller.unready("cannot list nodes: the API server at http://127.0.0.1:").await;
        let delays = async || {
            let log = controller.log();
            let lines = log.lines().filter(|line| {
                line.contains("cannot list nodes:") && line.contains("is unreachable")
            });
            let delays = lines.filter_map(|line| {
                line.split_once("retry_in=")?.1.parse::<jiff::SignedDuration>().ok()
            });
            Some(delays.collect::<Vec<_>>()).filter(|delays| delays.len() >= 5)
        };
        let delays = until_some("it has tried five times", delays).await;
        assert!(delays[4] >= delays[0] * 8, "{delays:?}");

        down.heal();
        join(lab, node("a")).await;
        controller.ready().await;
        let _down = lab.proxy.inject(Fault::STALL, |_| true);
        controller.stop().await;
    });
}

#[test]
fn a_ledger_that_cannot_be_read_stops_allocation_and_loses_nothing() {
    scenario(async |lab| {
        let claims = json!([{"node": "a", "uid": "1", "cidrs": ["ten"]}]);
        let ledger = json!({
            "apiVersion": "nodeward.io/v1alpha1",
            "kind": "AddressLedger",
            "metadata": {"name": "cluster"},
            "spec": {"epoch": 7, "holder": "someone", "claims": claims},
        });
        lab.api.apply(ledger).await;
        lab.api.create(node("b")).await;
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        controller.unready("bad claim for node \"a\"").await;
        assert_eq!(lab.api.get(LEDGER).await["spec"]["claims"], claims);
        assert_eq!(lab.cidrs().await["b"], "");

        lab.api.patch(LEDGER, json!({"spec": {"claims": null}})).await;
        lab.served("b").await;
    });
}
