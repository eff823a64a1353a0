//! What other systems are told while a node is out.

use k8s_openapi::jiff::Timestamp;

use super::*;

const NO_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const NO_REMEDIATION: &str = "remediation.medik8s.io/exclude-from-remediation";

#[test]
fn a_node_leaves_load_balancers_before_its_pods_and_gets_only_its_own_labels_back() {
    scenario(async |lab| {
        cluster(lab, &["a"], json!({"maxParallel": 2, "drain": {"loadBalancerDelay": "1h"}})).await;
        lab.api.join(node("never-in").label(NO_LOAD_BALANCERS, "")).await;
        place(lab, [owned_pod("web", "ReplicaSet", "a")]).await;
        let before = lab.labels().await;
        ask(lab, &["a", "never-in"]).await;
        let _controller = draining(lab, "").await;
        let message = says(lab, "a", "LeavingLoadBalancers").await;
        let until: Timestamp = message.split(' ').find_map(|word| word.parse().ok()).unwrap();
        assert!(
            (3000..=3601).contains(&(until.as_second() - Timestamp::now().as_second())),
            "{message}"
        );
        drained(lab, "never-in").await;
        let labels = &lab.labels().await["a"];
        assert_eq!(
            ([&labels[NO_LOAD_BALANCERS], &labels[NO_REMEDIATION]], evictions(lab)),
            ([&json!("true"); 2], 0)
        );

        edit_pool(lab, json!({"drain": {"loadBalancerDelay": "2s"}})).await;
        drained(lab, "a").await;
        roll(lab, 0).await;
        no_slots(lab).await;
        assert_eq!(lab.labels().await, before);

        edit_pool(lab, json!({"drain": {"loadBalancerDelay": null}})).await;
        ask(lab, &["a"]).await;
        drained(lab, "a").await;
        let labels = &lab.labels().await["a"];
        assert_eq!(
            [&labels[NO_LOAD_BALANCERS], &labels[NO_REMEDIATION]],
            [&Value::Null, &json!("true")]
        );
    });
}
