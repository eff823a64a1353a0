//! Claims whose patches are refused, undone or overtaken, and a ledger that is deleted under them.

use nodeward_lab::Refusal;

use crate::support::*;

async fn claims(lab: &Lab) -> Vec<String> {
    let ledger = lab.api.get(LEDGER).await;
    let claims = ledger["spec"]["claims"].as_array().into_iter().flatten();
    claims.map(|claim| claim["cidrs"][0].as_str().unwrap().into()).collect()
}

#[test]
fn a_claim_from_a_mistake_that_has_been_mended_is_not_sent_again() {
    upstream_scenario(async |lab| {
        lab.expect_refusals();
        lab.api.apply(ranges_with("{}")).await;
        let refusal = Refusal::impose(&lab.api, "no-cidrs", &["nodes"], "Forbidden").await;
        let controller = enforcing(lab, "--cluster-cidr=11.0.0.0/16").await;
        lab.api.create(node("a")).await;
        assert_says(waits(lab, "a", "CIDRAssignmentFailed").await, &["no-cidrs", "HTTP 403"]);
        controller.stop().await;
        let is_claimed = async |cidr: &str| {
            let what = format!("{cidr} is claimed");
            until(&what, async || claims(lab).await.last().is_some_and(|it| it == cidr)).await;
        };

        // The flag is mended, then a ClusterCIDR is replaced, and then the policy is edited.
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        is_claimed("10.0.0.0/24").await;
        let refused = || lab.proxy.seen(|it| it.writes(NODES) && it.status == Some(403)).len();
        let before = refused();
        until("that is refused too", async || refused() >= before + 2).await;
        controller.ready().await;
        controller.stop().await;
        lab.api.apply(ipv4_range("pods", "11.1.0.0/16")).await;
        let _controller = enforcing(lab, "--cidr-policy=mine").await;
        is_claimed("11.1.0.0/24").await;
        lab.api.delete(&format!("{CLUSTER_CIDRS}/pods")).await;
        lab.api.apply(ipv4_range("pods", "10.1.0.0/16")).await;
        is_claimed("10.1.0.0/24").await;
        lab.api.apply(ranges_with("sizeByPods: {addressesPerPod: 1}")).await;
        is_claimed("10.1.0.0/25").await;
        assert_eq!(claims(lab).await.len(), 5, "an earlier patch could still land");

        refusal.lift().await;
        assert_eq!(lab.served("a").await, "10.1.0.0/25");
        until("the claims are retired", async || claims(lab).await.is_empty()).await;
    });
}

#[test]
fn a_claim_that_is_no_longer_allowed_stops_even_while_the_ledger_cannot_be_written() {
    upstream_scenario(async |lab| {
        lab.api.apply(ipv4_range("pods", "11.0.0.0/16")).await;
        let nodes_refused = lab.proxy.inject(Fault::Fail(422), |it| it.writes(NODES));
        let _controller = enforcing(lab, "").await;
        lab.api.create(node("a")).await;
        nodes_refused.caught(1).await;

        let ledger_refused = lab.proxy.inject(Fault::Fail(422), |it| it.writes(LEDGER));
        lab.api.apply(ipv4_range("pods", "10.0.0.0/16")).await;
        ledger_refused.caught(2).await;
        nodes_refused.heal();
        ledger_refused.caught(7).await;
        ledger_refused.heal();
        assert_eq!(lab.served("a").await, "10.0.0.0/24");
    });
}

#[test]
fn a_thousand_nodes_whose_patches_keep_failing_hold_up_no_other() {
    scenario(async |lab| {
        lab.api.create_all((0..1000).map(|n| node(format!("bad-{n}")))).await;
        let is_bad = |it: &Seen| it.writes(NODES) && it.path.contains("/bad-");
        let refused = lab.proxy.inject(Fault::Fail(422), is_bad);
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/12").await;
        lab.status("all are reported", |it| it["cidr"]["nodes"]["waiting"] == 1000).await;
        assert_eq!(join(lab, node("good")).await, "10.3.232.0/24");

        // Now each repeat hangs, as behind a webhook that times out, and they leave room all the same.
        let stalled = lab.proxy.inject(Fault::STALL, is_bad);
        refused.heal();
        stalled.caught(16).await;
        assert_eq!(join(lab, node("later")).await, "10.3.233.0/24");
    });
}

#[test]
fn a_patch_that_is_accepted_and_undone_is_reported_and_not_repeated_in_a_loop() {
    scenario(async |lab| {
        // This is all that the controller can see of a webhook that strips the CIDRs.
        let undone = lab.proxy.inject(Fault::Fail(200), |it| it.writes(NODES));
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        lab.api.create(node("a")).await;
        undone.caught(1).await;
        for n in 0..5 {
            let labels = json!({"metadata": {"labels": {"rewritten": n.to_string()}}});
            lab.api.patch(&format!("{NODES}/a"), labels).await;
        }
        assert_says(waits(lab, "a", "CIDRAssignmentFailed").await, &["mutating"]);
        assert_eq!(lab.proxy.seen(|it| it.writes(NODES)).len(), 2);
    });
}

#[test]
fn a_ledger_that_is_deleted_keeps_the_claims_in_flight() {
    scenario(async |lab| {
        let late = lab.proxy.inject(Fault::DELIVER_ON_HEAL, |it| it.writes(&format!("{NODES}/b")));
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        let created = lab.api.create(node("b")).await;
        late.caught(1).await;

        lab.api.delete(LEDGER).await;
        until("it is made again", async || claims(lab).await == ["10.0.0.0/24"]).await;
        assert_eq!(
            lab.api.get(LEDGER).await["spec"]["claims"][0]["uid"],
            created["metadata"]["uid"]
        );
        assert_eq!(join(lab, node("a")).await, "10.0.1.0/24");
        late.heal();
        assert_eq!(lab.served("b").await, "10.0.0.0/24");
    });
}

#[test]
fn what_goes_while_no_controller_leads_is_not_given_out_at_once() {
    scenario(async |lab| {
        let services = "/apis/networking.k8s.io/v1/servicecidrs/more";
        let (metadata, spec) = (json!({"name": "more"}), json!({"cidrs": ["10.0.1.0/24"]}));
        let kind = "ServiceCIDR";
        lab.api
            .apply(json!({"apiVersion": "networking.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec}))
            .await;
        lab.forbid("10.0.1.0/24");
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        assert_eq!(join(lab, node("a")).await, "10.0.0.0/24");
        until("the claim is retired", async || claims(lab).await.is_empty()).await;
        controller.stop().await;

        delete_node(lab, "a").await;
        lab.api.delete(services).await;
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        assert_eq!(join(lab, node("b")).await, "10.0.2.0/24");
    });
}
