//! What the log and `explain` say about why something was done.

use super::*;

/// Waits for a line of the log that has this message, and returns it.
async fn line(controller: &Controller, message: &str) -> String {
    controller.logged(message).await;
    controller.log().lines().find(|line| line.contains(message)).unwrap().into()
}

#[test]
fn the_reason_for_a_cidr_is_logged_and_outlives_the_policy_that_gave_it() {
    scenario(async |lab| {
        let controller = enforcing(lab, FLAGS).await;
        let first = swap(lab, unruly("length: 25"), "Running").await;
        let digest = first["running"].as_str().unwrap();
        join(lab, node("a")).await;
        let logged = line(&controller, "assigned pod CIDRs").await;
        assert_says(logged, &["10.0.0.0/25", "mine", digest, "it is the first"]);

        swap(lab, giving(26), "Running").await;
        let given = format!("Policy mine chose that, in version {digest}: it is the first");
        assert_says(lab.nodeward(["explain", "a"]).ok(), &[&given]);
    });
}

#[test]
fn the_reason_for_a_slot_is_logged() {
    scenario(async |lab| {
        lab.allow_cordons(1);
        lab.api
            .create_all([node("a").into(), pool("all", json!({})), drain_request("a", "a")])
            .await;
        let controller =
            lab.controller(&format!("--enforce=drain --disable=cidr,labels {QUICK}")).await;
        let status =
            lab.status("spread runs", |it| entry(it, "spread")["phase"] == "Running").await;
        let digest = entry(&status, "spread")["running"].as_str().unwrap();
        assert_says(
            line(&controller, "granted a slot").await,
            &["spread", digest, "pods to evict: 0"],
        );
    });
}

#[test]
fn the_reason_for_a_held_change_is_logged() {
    scenario(async |lab| {
        lab.api.create(node("a").label("rack", "r1")).await;
        let controller =
            lab.controller(&format!("--enforce=labels --disable=cidr,drain {QUICK}")).await;
        let copy = cel::with("labels", "copy", "labels: {example.com/rack: node.labels.rack}");
        let running = swap(lab, copy, "Running").await;
        until("it is copied", async || lab.labels().await["a"]["example.com/rack"] == "r1").await;

        lab.api.patch(&format!("{NODES}/a"), json!({"metadata": {"labels": {"rack": null}}})).await;
        let digest = running["running"].as_str().unwrap();
        assert_says(
            line(&controller, "held a change").await,
            &["copy", digest, "labels[example.com/rack]"],
        );
        assert_eq!(lab.labels().await["a"]["example.com/rack"], "r1");
    });
}
