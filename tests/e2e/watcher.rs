//! The lab's watcher can fail, or the other tests would prove little.

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn it_sees_an_overlap_that_has_healed_and_a_write_with_no_claim() {
    let lab = Lab::start(program()).await.unwrap();
    lab.api.create_all([node("a").cidrs(&["10.0.0.0/23"]), node("b"), node("c")]).await;
    for (name, cidr) in [("b", "10.0.1.0/24"), ("c", "10.96.0.0/24")] {
        let path = format!("{NODES}/{name}?fieldManager=nodeward");
        lab.api.patch(&path, json!({"spec": {"podCIDR": cidr, "podCIDRs": [cidr]}})).await;
    }
    delete_node(&lab, "a").await;
    assert_says(
        lab.violations().await.join("\n"),
        &[
            "b got 10.0.1.0/24, which overlaps 10.0.0.0/23 of a",
            "10.96.0.0/16 of services",
            "before the ledger had it",
        ],
    );
}
