//! What the chart's service accounts may do. That it is enough is shown by every other test.

use super::*;

const REFUSAL: &str = "the agent of node a may";

#[test]
fn a_job_has_only_the_permissions_of_its_mode() {
    bare_scenario(async |lab| {
        install_with_pool(lab, &json!({})).await;
        until("the roles are in force", async || may(lab, "nodeward", "list nodes")).await;
        let (evict, claim) = ("create pods --subresource=eviction -A", "update addressledgers");
        for what in [
            "patch nodes",
            "patch nodes --subresource=status",
            evict,
            claim,
            "patch nodestates",
            "list secrets -n nodeward-system",
        ] {
            assert!(!may(lab, "nodeward", what), "an observer may {what}");
        }

        let mut jobs = all_jobs("disabled");
        jobs["cidr"] = "enforce".into();
        helm(lab, "upgrade nodeward CHART", &json!({"jobs": jobs}));
        until("it may claim", async || may(lab, "nodeward", claim)).await;
        for what in [
            "list pods -A",
            "list deployments -A",
            evict,
            "list nodefeatures.nfd.k8s-sigs.io -A",
            "list configmaps -n default",
        ] {
            assert!(!may(lab, "nodeward", what), "the cidr job may {what}");
        }

        let namespace = "/api/v1/namespaces/nodeward-run";
        assert!(lab.api.get(namespace).await.is_null());
        helm(lab, "upgrade nodeward CHART", &json!({"jobs": {"run": "enforce"}}));
        until("it may work", async || may(lab, "nodeward", "create pods -n nodeward-run")).await;
        assert!(lab.api.get(namespace).await.is_object());
        for what in
            ["create pods -n nodeward-system", "create pods -n default", "create maintenanceruns"]
        {
            assert!(!may(lab, "nodeward", what), "the run job may {what}");
        }
    });
}

#[test]
fn an_agents_token_is_refused_on_another_nodes_objects() {
    upstream_scenario(async |lab| {
        lab.controller("--enforce=sriov").await.stop().await;
        let placed = |name: &str, node: &str| {
            let mut pod = pod(name, "sriov-device-plugin", node);
            pod["metadata"]["namespace"] = chart::NAMESPACE.into();
            pod["spec"]["serviceAccountName"] = "nodeward-agent".into();
            pod
        };
        let state = |name: &str| json!({"apiVersion": "nodeward.io/v1alpha1", "kind": "NodeState", "metadata": {"name": name}, "spec": {}});
        lab.api.create_all(["a", "b", "c"].map(node)).await;
        let theirs = [
            placed("agent-a", "a"),
            placed("plugin-a", "a"),
            placed("plugin-b", "b"),
            state("b"),
            features("b").into(),
        ];
        lab.api.create_all(theirs).await;

        // As the kubelet asks for it.
        let kubectl = |args: &str, input: &str| {
            tool(lab, "kubectl", &format!("-n nodeward-system {args}"), input)
        };
        let [bound, loose] = ["--bound-object-kind=Pod --bound-object-name=agent-a", ""]
            .map(|binding| kubectl(&format!("create token nodeward-agent {binding}"), "").ok());
        let agent = |args: &str, input: Value| {
            kubectl(&format!("--token={bound} {args}"), &input.to_string())
        };
        let (create, replace) = ("create --validate=false -f -", "replace --validate=false -f -");
        let api = lab.plane.api_with(bound.trim()).await;
        let report = async |node: &str| {
            api.try_patch(
                &format!("{STATES}/{node}/status"),
                json!({"status": {"bootID": "forged"}}),
            )
            .await
        };
        until("the policy is in force", async || {
            agent(&format!("{create} --dry-run=server"), state("c")).stderr.contains(REFUSAL)
        })
        .await;

        let mut disguised = Value::from(features("b"));
        disguised["metadata"]["name"] = "a".into();
        for (args, input) in [
            (create, state("c")),
            (create, features("c").into()),
            (replace, lab.api.get(&format!("{OWN_FEATURES}/b")).await),
            (create, disguised),
            ("delete pod plugin-b --wait=false", Value::Null),
        ] {
            assert_says(agent(args, input).stderr, &[REFUSAL]);
        }
        assert_says(report("b").await.unwrap_err(), &[REFUSAL]);
        let unbound = kubectl(&format!("--token={loose} {create}"), &state("a").to_string());
        assert_says(unbound.stderr, &["must use its pod's token"]);
        assert_says(agent("label node a mine=yes", Value::Null).stderr, &["cannot patch"]);

        agent(create, state("a")).ok();
        report("a").await.unwrap();
        agent(create, features("a").into()).ok();
        agent("delete pod plugin-a --wait=false", Value::Null).ok();
        let forged =
            api.try_patch(&format!("{STATES}/a"), json!({"spec": {"revision": "mine"}})).await;
        assert_says(forged.unwrap_err(), &["cannot patch"]);
    });
}

#[test]
fn the_lease_is_renewed_at_the_priority_of_leader_election() {
    // The API server must be new, or its counter would include the requests of other tests.
    bare_scenario(async |lab| {
        lab.install_roles().await;
        lab.install_crds().await;
        let _controller = enforcing(lab, "").await;
        let counted = r#"apiserver_flowcontrol_dispatched_requests_total{flow_schema="nodeward",priority_level="leader-election"}"#;
        until("the FlowSchema matches", async || {
            tool(lab, "kubectl", "get --raw /metrics", "").ok().contains(counted)
        })
        .await;
    });
}

#[test]
fn a_viewer_can_run_the_commands_that_read_and_a_requestor_can_drain_and_release() {
    upstream_scenario(async |lab| {
        let subject = |name: &str| json!([{"kind": "User", "name": name}]);
        let pools = json!({"gpu": {"nodeSelector": {"matchLabels": {"gpu": "true"}}, "pauseWhen": ["ALERTS"]}});
        let values = json!({"access": {"viewers": subject("vera"), "requestors": subject("remy")}, "drain": {"pools": pools}});
        for object in chart::objects(&values) {
            let name = object["metadata"]["name"].to_string();
            if object["kind"] == "MaintenancePool"
                || name.contains("viewer")
                || name.contains("requestor")
            {
                lab.api.apply(object).await;
            }
        }
        assert_eq!(
            lab.api.get(&format!("{POOLS}/gpu")).await["spec"]["pauseWhen"],
            json!(["ALERTS"])
        );
        lab.api
            .create_all([
                node("a").into(),
                features("a").into(),
                sriov_policy("fast", "eth0", 2, json!({})),
            ])
            .await;
        let _controller = lab
            .controller("--enforce=drain --serve=nvidia,medik8s,sriov-operator --disable=cidr,run")
            .await;
        let run_as = |user: &str, args: &str| {
            let admin = std::fs::read_to_string(lab.plane.kubeconfig(User::Admin)).unwrap();
            let file = lab.plane.directory().join(user);
            std::fs::write(
                &file,
                admin.replace("\"token\"", &format!("\"as\": \"{user}\", \"token\"")),
            )
            .unwrap();
            lab.nodeward(format!("--kubeconfig={} {args}", file.display()).split(' '))
        };
        lab.status("it has reported", |it| it["drain"].is_object()).await;
        for (user, args) in [
            ("remy", "drain a --wait --timeout=5m"),
            ("vera", "status"),
            ("vera", "plan"),
            ("vera", "explain a"),
            ("vera", "history a"),
            ("remy", "release a"),
        ] {
            let ran = run_as(user, args).planned();
            assert!(!ran.stderr.contains("forbidden"), "{user} {args}: {}", ran.stderr);
            ran.ok();
        }
        for (user, args) in
            [("vera", "drain a"), ("vera", "pause --reason=x"), ("remy", "pause --reason=x")]
        {
            assert_says(run_as(user, args).exits(1).stderr, &["forbidden"]);
        }
    });
}

#[test]
fn a_tool_is_served_only_by_name_and_written_to_only_by_a_job_that_enforces() {
    let rendered = |drain: &str, serve: &[&str]| {
        let values = json!({"jobs": {"drain": drain}, "drain": {"serve": serve, "clusterMaxParallel": "5%"}});
        let is_the_controllers = |it: &Value| it["metadata"]["name"] == "nodeward";
        Value::from_iter(chart::objects(&values).into_iter().filter(is_the_controllers)).to_string()
    };
    assert!(!rendered("enforce", &[]).contains("nodemaintenances"));
    let observing = rendered("observe", &["nvidia"]);
    assert_says(
        &observing,
        &["--serve=nvidia", "--cluster-max-parallel=5%", "maintenance.nvidia.com"],
    );
    assert!(!observing.contains("nodemaintenances/status") && !observing.contains("medik8s"));
}
