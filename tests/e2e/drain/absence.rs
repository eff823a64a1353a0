//! Pools, labels, CRDs, Nodes and ledgers that go missing or are restored from a backup.

use super::*;

fn in_group(name: &str, group: &str) -> Value {
    node(name).label("group", group).into()
}

async fn regroup(lab: &Lab, name: &str, group: Value) {
    let labels = json!({"metadata": {"labels": {"group": group}}});
    lab.api.patch(&format!("{NODES}/{name}"), labels).await;
}

#[test]
fn a_pool_or_a_label_that_goes_missing_hands_no_node_to_the_catch_all() {
    scenario(async |lab| {
        let selector = json!({"matchLabels": {"group": "db"}});
        let strict = pool(
            "strict",
            json!({"nodeSelector": selector, "drain": {"deleteEmptyDirData": false}}),
        );
        let mut cache = owned_pod("cache", "ReplicaSet", "a");
        cache["spec"]["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
        let lax = pool("all", json!({"maxParallel": "100%"}));
        lab.api.create_all(["a", "b", "c"].map(|name| in_group(name, "db"))).await;
        lab.api.create_all([service_account("default"), strict.clone(), lax]).await;
        lab.api.create(cache).await;
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        says(lab, "a", "Blocked").await;
        ask(lab, &["b"]).await;
        says(lab, "b", "NoFreeSlot").await;

        // A prune takes the ledger too.
        lab.api.delete(DRAIN_LEDGER).await;
        lab.api.delete(&format!("{POOLS}/strict")).await;
        for name in ["a", "b"] {
            assert_says(says(lab, name, "PoolChanged").await, &["pool strict", "nodeward retry"]);
        }
        ask(lab, &["c"]).await;
        says(lab, "c", "PoolMissing").await;
        lab.api.create(strict).await;
        says(lab, "a", "Blocked").await;
        says(lab, "c", "NoFreeSlot").await;

        for name in ["a", "b"] {
            regroup(lab, name, Value::Null).await;
            says(lab, name, "PoolChanged").await;
        }
        assert_eq!(lab.cordons().await, ["a"]);

        // A person accepts the new pool. The holder still keeps the rules that it was granted under.
        lab.nodeward(["retry", "a", "b"]).ok();
        drained(lab, "b").await;
        assert_says(says(lab, "a", "Blocked").await, &["has an emptyDir"]);
        assert_eq!(evictions(lab), 0);
    });
}

#[test]
fn a_drained_node_stays_out_when_its_request_goes_with_the_crd() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        ask(lab, &["a"]).await;
        let controller = draining(lab, "").await;
        drained(lab, "a").await;
        // Times are whole seconds, and the new CRD must be seen to be later than the drain.
        lab.renewals(3).await;
        let crd = &format!("{CRDS}/drainrequests.nodeward.io");
        lab.api.delete(crd).await;
        until("the CRD is gone", async || lab.api.get(crd).await.is_null()).await;
        lab.api.apply_yaml(&lab.nodeward(["crds"]).ok()).await;
        pool_status(lab, "it is held", |status| status["slots"][0]["reason"] == "RequestsLost")
            .await;
        eventually_prints(lab, "explain a", &["deleted along with their CRD"]).await;

        // A prune of all the CRDs takes the ledger too.
        controller.stop().await;
        lab.api.delete(DRAIN_LEDGER).await;
        let _controller = draining(lab, "").await;
        until("it has the slot", async || {
            lab.api.get(DRAIN_LEDGER).await["spec"]["slots"].is_array()
        })
        .await;

        // The request is restored, with a new UID, and later released.
        ask(lab, &["a"]).await;
        drained(lab, "a").await;
        assert_eq!(lab.cordons().await, ["a"]);
        release(lab, "a").await;
        no_slots(lab).await;
        assert!(!is_cordoned(lab, "a").await);
    });
}

#[test]
fn our_cordon_is_lifted_from_a_restored_node_and_another_is_not() {
    scenario(async |lab| {
        let nodes = ["stripped", "restored", "theirs"];
        cluster(lab, &nodes, json!({"maxParallel": 3})).await;
        cordon(lab, "theirs", true).await;
        ask(lab, &nodes).await;
        let _controller = draining(lab, "").await;
        for name in nodes {
            drained(lab, name).await;
        }
        for name in ["stripped", "theirs"] {
            let stripped = json!({"metadata": {"managedFields": [{}]}});
            lab.api.patch(&format!("{NODES}/{name}"), stripped).await;
        }
        let mut backup = get_node(lab, "restored").await;
        let metadata = backup["metadata"].as_object_mut().unwrap();
        metadata.retain(|field, _| ["name", "labels", "annotations"].contains(&&**field));
        delete_node(lab, "restored").await;
        let uid = lab.api.create(backup).await["metadata"]["uid"].to_string();
        until("the slot is the new Node's", async || {
            let slots = lab.api.get(DRAIN_LEDGER).await["spec"]["slots"].to_string();
            slots.contains(&uid) && slots.matches(r#""Drained""#).count() == 3
        })
        .await;

        roll(lab, 0).await;
        no_slots(lab).await;
        for name in nodes {
            assert_eq!(is_cordoned(lab, name).await, name == "theirs", "{name}");
        }
    });
}

#[test]
fn a_blocked_node_still_yields_once_the_ledger_is_lost() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        lab.api.create(service_account("default")).await;
        lab.api.create(pod("bare", "bare", "a")).await;
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        says(lab, "a", "Blocked").await;
        lab.api.delete(DRAIN_LEDGER).await;
        ask(lab, &["b"]).await;
        edit_pool(lab, json!({"drain": {"timeout": "5s"}})).await;
        drained(lab, "b").await;
        assert!(!is_cordoned(lab, "a").await);
    });
}

#[test]
fn the_loss_of_the_pools_crd_is_reported_and_an_old_ledger_cordons_nothing() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({})).await;
        ask(lab, &["a"]).await;
        let controller = draining(lab, "").await;
        drained(lab, "a").await;
        ask(lab, &["b"]).await;
        says(lab, "b", "NoFreeSlot").await;
        let mut backup = lab.api.get(DRAIN_LEDGER).await;
        backup["metadata"] = json!({"name": "cluster"});

        let crd = &format!("{CRDS}/maintenancepools.nodeward.io");
        lab.api.delete(crd).await;
        until("the CRD is gone", async || lab.api.get(crd).await.is_null()).await;
        lab.api.apply_yaml(&lab.nodeward(["crds"]).ok()).await;
        lab.status("the node that waits is stuck", |status| {
            condition(status, "DrainDegraded")["reason"] == "NoPool"
        })
        .await;
        assert!(is_cordoned(lab, "a").await);
        lab.api.create(pool("all", json!({}))).await;
        roll(lab, 0).await;
        no_slots(lab).await;

        controller.stop().await;
        lab.api.delete(DRAIN_LEDGER).await;
        lab.api.create(backup).await;
        let _controller = draining(lab, "").await;
        no_slots(lab).await;
        assert_eq!(lab.cordons().await, ["a", "b"]);
    });
}
