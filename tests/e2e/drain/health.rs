//! The `node-health` hook, in pools that repair nothing.

use super::*;

#[test]
fn an_unfit_node_counts_as_unavailable_and_is_not_given_back_even_if_its_policy_fails_or_goes() {
    scenario(async |lab| {
        cluster(lab, &["a", "b"], json!({"health": ["gpus"], "maxUnavailable": 1})).await;
        lab.api.create(health_policy("gpus")).await;
        let _controller = draining(lab, "").await;
        set_broken(lab, "a", Some("1")).await;
        assert_says(unfit(lab, "a", "Unfit").await, &["policy gpus says: a GPU has failed"]);
        eventually_prints(lab, "explain a", &["a GPU has failed"]).await;
        ask(lab, &["b"]).await;
        says(lab, "b", "TooManyUnavailable").await;

        set_broken(lab, "a", None).await;
        drained(lab, "b").await;
        let stays_out = async |why: &str| {
            pool_status(lab, why, |it| it["slots"][0]["message"].to_string().contains(why)).await;
            assert!(is_cordoned(lab, "b").await);
        };
        set_broken(lab, "b", Some("1")).await;
        unfit(lab, "b", "Unfit").await;
        release(lab, "b").await;
        stays_out("a GPU has failed").await;
        set_broken(lab, "b", Some("many")).await;
        stays_out("policy gpus failed").await;
        pool_status(lab, "it is degraded", |it| {
            condition(it, "Degraded")["reason"] == "HealthUnknown"
        })
        .await;

        lab.api.delete(&format!("{CONFIG_MAPS}/gpus")).await;
        stays_out("there is no ConfigMap").await;
        set_broken(lab, "b", None).await;
        lab.api.create(health_policy("gpus")).await;
        no_slots(lab).await;
    });
}

#[test]
fn a_policy_that_is_missing_holds_a_node_out_and_one_in_shadow_only_reports() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({"health": ["gpus"]})).await;
        set_broken(lab, "a", Some("1")).await;
        let _controller = draining(lab, "").await;
        let is_named =
            |it: &Value| condition(it, "Degraded")["message"].to_string().contains("no ConfigMap");
        pool_status(lab, "the policy is missed", is_named).await;

        let mut shadow = health_policy("gpus");
        shadow["data"]["mode"] = "shadow".into();
        lab.api.create(shadow).await;
        lab.status("the shadow has found it", |it| {
            it["policies"].to_string().contains(r#""differing":1"#)
        })
        .await;
        let status = pool_status(lab, "all is well", |it| !is_named(it)).await;
        assert_eq!((&status["unfit"], &status["nodes"]["unavailable"]), (&Value::Null, &json!(0)));
    });
}

#[test]
fn a_policy_sees_the_pods_of_a_node_although_no_drain_is_wanted() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({"health": ["pods"]})).await;
        let settings = "unfit: [{when: 'health.pods.exists(pod, pod.name == \"alarm\")', reason: it has an alarm}]";
        let data = json!({"source": "builtin:cel", "settings.yaml": settings});
        lab.api
            .create_all([
                policy_config_map("node-health", "pods", data, None),
                service_account("default"),
            ])
            .await;
        let _controller = draining(lab, "").await;
        lab.nodeward(["status", "--wait"]).ok();
        lab.api.create(owned_pod("alarm", "DaemonSet", "a")).await;
        assert_says(unfit(lab, "a", "Unfit").await, &["it has an alarm"]);
        assert_says(lab.nodeward(["plan"]).planned().ok(), &["it has an alarm"]);

        lab.api.delete(&pod_path("alarm")).await;
        pool_status(lab, "it is fit again", |status| status["unfit"].is_null()).await;
    });
}
