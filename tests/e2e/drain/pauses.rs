//! MaintenancePauses, `nodeward pause` and `resume`, and `pauseWhen`.

use nodeward_lab::Prometheus;
use nodeward_lab::kernel::VF_DRIVER;

use super::*;

fn command(lab: &Lab, args: &str) -> Ran {
    lab.nodeward(args.split_whitespace())
}

#[test]
fn a_pause_of_all_pools_covers_later_ones_and_lasts_until_every_holder_has_resumed() {
    scenario(async |lab| {
        let _controller = draining(lab, "").await;
        let paused = command(
            lab,
            "pause --reason incident-4711 --holder alice --until 2100-01-02T08:00:00Z",
        )
        .ok();
        assert_says(paused, &["all pools", "nodeward resume --holder alice"]);
        lab.nodeward(["status", "--wait"]).ok();
        cluster(lab, &["a"], json!({})).await;
        ask(lab, &["a"]).await;
        let facts = ["incident-4711", "by alice", "until 2100-01-02T08:00:00Z"];
        assert_says(says(lab, "a", "Paused").await, &facts);
        pool_status(lab, "it is paused", |it| it["pauses"][0]["holder"] == "alice").await;
        for args in ["status", "explain a", "plan"] {
            assert_says(command(lab, args).ok(), &facts);
        }

        let typo = command(lab, "pause al --reason typo").exits(1);
        assert_says(typo.stderr, &["no MaintenancePool \"al\"", "the pools are: all"]);
        // A later pause of the same holder does not shorten an earlier one.
        for more in ["", "", "--for 1s"] {
            command(lab, &format!("pause all --reason second --holder bob {more}")).ok();
        }
        assert_eq!(lab.api.list(PAUSES).await.len(), 3);
        assert_says(
            command(lab, "resume all --holder alice").exits(1).ok(),
            &["it pauses all pools", "second (by bob"],
        );
        assert_says(command(lab, "resume --holder alice").exits(1).ok(), &["Resumed", "Kept"]);
        pool_status(lab, "only bob's is left", |it| {
            it["pauses"][0]["holder"] == "bob" && it["pauses"][1].is_null()
        })
        .await;
        assert_eq!(lab.cordons().await, [""; 0]);

        command(lab, "pause --reason briefly --for 2s").ok();
        assert_says(command(lab, "resume all --holder bob").stdout, &["Resumed"]);
        drained(lab, "a").await;
        assert_says(command(lab, "resume --force").ok(), &["Nothing was paused"]);
        assert_eq!(lab.api.list(PAUSES).await.len(), 0);

        lab.api.create(maintenance_pause("typo", json!({"pools": ["al", "all"]}))).await;
        assert_says(lab.event("MaintenancePause/typo", "PoolNotFound").await, &["\"al\""]);
        command(lab, "resume all --force").ok();
        assert_eq!(lab.api.list(PAUSES).await[0]["spec"]["pools"], json!(["al"]));
    });
}

#[test]
fn deleting_the_crd_of_pauses_resumes_nothing() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        lab.api.create(maintenance_pause("incident", json!({}))).await;
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        says(lab, "a", "Paused").await;
        tool(lab, "kubectl", "delete crd maintenancepauses.nodeward.io", "").ok();
        lab.status("the kind is missed", |it| {
            it["conditions"].to_string().contains("nodeward crds")
        })
        .await;
        tool(lab, "kubectl", "apply --server-side -f -", &lab.nodeward(["crds"]).ok()).ok();
        tool(
            lab,
            "kubectl",
            "wait --for=condition=Established crd/maintenancepauses.nodeward.io",
            "",
        )
        .ok();
        until("the pause is back", async || lab.api.list(PAUSES).await.len() == 1).await;
        lab.nodeward(["status", "--wait"]).ok();
        assert_eq!(lab.api.get(DRAIN_LEDGER).await["spec"]["slots"], Value::Null);
        assert_eq!(lab.cordons().await, [""; 0]);
        command(lab, "resume --force").ok();
        drained(lab, "a").await;
    });
}

#[test]
fn a_pause_stops_a_change_of_vfs_that_needs_no_drain() {
    upstream_scenario(async |lab| {
        lab.api.create(pool("all", json!({}))).await;
        let a = Host::join(lab, node("a"), Kernel::new(2)).await;
        lab.api.create(sriov_policy("first", "eth0", 1, json!({}))).await;
        let _controller = draining(lab, "--enforce=sriov").await;
        a.gets(0, &[VF_DRIVER]).await;
        command(lab, "pause --reason incident").ok();
        lab.nodeward(["status", "--wait"]).ok();
        lab.api.create(sriov_policy("second", "eth1", 1, json!({}))).await;
        until("the change waits", async || {
            command(lab, "explain a").ok().contains("its pool, all, is paused")
        })
        .await;
        goes_quiet(lab).await;
        assert_eq!(a.kernel.drivers(1).len(), 0);
        command(lab, "resume").ok();
        a.gets(1, &[VF_DRIVER]).await;
    });
}

#[test]
#[ignore = "needs prometheus: cargo xtask test --full"]
fn a_query_pauses_its_pool_while_it_has_a_result_is_invalid_or_gets_no_answer() {
    scenario(async |lab| {
        let prometheus = Prometheus::start().await.unwrap();
        prometheus.set_incident(true);
        cluster(lab, &["a", "b"], json!({"pauseWhen": [r#"ALERTS{alertstate="firing"}"#]})).await;
        let paused_by = async |source: &str, text: &str| {
            let what = format!("the pool is paused by {source}: {text}");
            let is_so = |it: &Value| {
                it["pauses"][0]["source"] == source
                    && it["pauses"][0]["reason"].to_string().contains(text)
            };
            pool_status(lab, &what, is_so).await
        };
        let without_server = draining(lab, "").await;
        paused_by("QueryFailed", "no --prometheus-url").await;
        without_server.stop().await;

        let url = prometheus.url.replace("//", "//reader:hunter2@");
        let controller =
            draining(lab, &format!("--prometheus-url={url} --prometheus-interval=300ms")).await;
        paused_by("Query", "Incident").await;
        ask(lab, &["a"]).await;
        assert_says(says(lab, "a", "Paused").await, &["Incident", "pauseWhen ALERTS"]);
        assert_says(command(lab, "explain a").ok(), &["Paused", "Incident"]);
        assert_says(command(lab, "resume").exits(1).ok(), &["pauseWhen", "Incident"]);
        assert_eq!(lab.cordons().await, [""; 0]);
        prometheus.set_incident(false);
        drained(lab, "a").await;

        edit_pool(lab, json!({"pauseWhen": ["ALERTS{"]})).await;
        let status = paused_by("QueryFailed", "parse error").await;
        assert_eq!(condition(&status, "Degraded")["reason"], "PauseQueryFailed");
        edit_pool(lab, json!({"pauseWhen": ["nothing"]})).await;
        pool_status(lab, "it is not paused", |it| it["paused"] == false).await;
        drop(prometheus);
        paused_by("QueryFailed", "Prometheus cannot be asked").await;
        let status = lab
            .status("it is Degraded", |it| condition(it, "DrainDegraded")["status"] == "True")
            .await;
        assert!(!format!("{status}{}", controller.log()).contains("hunter2"));
    });
}
