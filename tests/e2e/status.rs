//! HostStatus is correct, and is not written again until something changes.

use nodeward_lab::manifests::{drain_request, pool};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;

use crate::support::*;

fn seconds(condition: &Value) -> i64 {
    condition["lastTransitionTime"]
        .as_str()
        .unwrap()
        .parse::<jiff::Timestamp>()
        .unwrap()
        .as_second()
}

/// The values that a condition has had.
async fn values_of(lab: &Lab, type_: &str) -> Vec<Value> {
    let mut values: Vec<_> =
        lab.status_history().await.iter().map(|s| condition(s, type_)["status"].clone()).collect();
    values.dedup();
    values
}

#[test]
fn degraded_ignores_a_short_failure_and_reports_a_long_one_on_time() {
    scenario(async |lab| {
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/24 --degraded-after=20s").await;
        join(lab, node("a")).await;
        lab.api.create(node("brief")).await;
        condition_is(lab, "CidrDegraded", "True").await;
        delete_node(lab, "brief").await;
        condition_is(lab, "CidrDegraded", "False").await;
        lab.renewals(4).await;

        lab.api.create(node("lasting")).await;
        let began = condition_is(lab, "CidrDegraded", "True").await;
        let degraded = condition_is(lab, "Degraded", "True").await;
        assert!((20..30).contains(&(seconds(&degraded) - seconds(&began))), "{began} {degraded}");
        assert_says(
            degraded["message"].as_str().unwrap(),
            &["Node lasting", "10.0.0.0/24", "add a ClusterCIDR"],
        );
        assert_eq!(condition_is(lab, "Ready", "False").await["reason"], "CIDRNotAvailable");
        goes_quiet(lab).await;
        assert_eq!(values_of(lab, "Degraded").await, ["False", "True"]);
    });
}

#[test]
fn the_wait_for_degraded_survives_a_restart() {
    scenario(async |lab| {
        let failing = lab.proxy.inject(Fault::Fail(500), |request| request.writes(NODES));
        lab.api.create(node("a")).await;
        let flags = "--cluster-cidr=10.0.0.0/24 --degraded-after=20s";
        let controller = enforcing(lab, flags).await;
        waits(lab, "a", "CIDRAssignmentFailed").await;
        let began = condition_is(lab, "CidrDegraded", "True").await;
        controller.stop().await;

        // The new process reports while it does not know yet that the patch still fails.
        failing.heal();
        let _hanging = lab.proxy.inject(Fault::STALL, |request| request.writes(NODES));
        let _controller = enforcing(lab, flags).await;
        lab.status("it is patching", |status| {
            condition(status, "Progressing")["reason"] == "Assigning"
        })
        .await;
        condition_is(lab, "Degraded", "True").await;
        assert_eq!(seconds(&condition_is(lab, "CidrDegraded", "True").await), seconds(&began));
    });
}

#[test]
fn an_invalid_config_is_reported_once_and_then_nothing_moves() {
    upstream_scenario(async |lab| {
        let _controller = lab
            .controller(
                "--enforce=all --cluster-cidr=10.0.0.0/16 --cidr-policy=mine --degraded-after=1s",
            )
            .await;
        lab.api
            .apply(cluster_cidr("bad", json!({"ipv4": "10.1.0.0/24", "perNodeHostBits": 9})))
            .await;
        lab.api.apply(ranges_with("groupBy: 7")).await;
        lab.api.create(node("a")).await;
        lab.event("ClusterCIDR/bad", "InvalidClusterCIDR").await;
        lab.event("ConfigMap/mine", "PolicyNotLoaded").await;
        condition_is(lab, "Degraded", "True").await;
        until("it has settled", async || writes_during(lab, 2).await.is_empty()).await;

        let (settled, lists) =
            (lab.api.get(STATUS).await, lab.proxy.seen(|request| request.query.contains("limit=")));
        // A minute, at the default of one renewal in two seconds.
        let writes = writes_during(lab, 30).await;
        assert!(writes.is_empty(), "{writes:?}");
        assert_eq!(lab.api.get(STATUS).await, settled);
        assert_eq!(lab.proxy.seen(|request| request.query.contains("limit=")).len(), lists.len());
    });
}

#[test]
fn a_healthy_restart_is_never_degraded() {
    scenario(async |lab| {
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        join(lab, node("a")).await;
        condition_is(lab, "Ready", "True").await;
        controller.stop().await;
        let before = lab.status_history().await.len();

        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        join(lab, node("b")).await;
        let status =
            lab.status("b is counted", |status| status["cidr"]["nodes"]["assigned"] == 2).await;
        assert_eq!(status["observedGeneration"], 1);
        assert_eq!(values_of(lab, "Degraded").await, ["False"]);
        // On a slow machine it may say that it is starting, but it never finds fault.
        for status in &lab.status_history().await[before..] {
            let reason = condition(status, "CidrDegraded")["reason"].as_str().unwrap();
            assert!(["AsExpected", "NotSynced", "PolicyLoading"].contains(&reason), "{status}");
            assert_eq!(condition(status, "PoliciesDegraded")["status"], "False");
        }
    });
}

#[test]
fn under_churn_no_status_write_conflicts_and_no_report_is_lost() {
    scenario(async |lab| {
        lab.api.apply(ranges_with("")).await;
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16 --cidr-policy=mine").await;
        observed(lab, "10.0.0.0/16").await;
        let _stale = lab.proxy.cut_watch(STATUSES).await;
        for n in 1..=30 {
            lab.api.create(node(format!("n{n}"))).await;
            lab.api.apply(ranges_with(if n % 2 == 0 { "broken: true" } else { "" })).await;
            lab.served(&format!("n{n}")).await;
        }
        lab.status("both loops have had the last word", |status| {
            status["cidr"]["nodes"]["assigned"] == 30
                && condition(status, "PoliciesDegraded")["status"] == "True"
        })
        .await;
        assert!(
            lab.proxy
                .seen(|request| request.writes(STATUS) && request.status == Some(409))
                .is_empty()
        );
    });
}

#[test]
fn status_and_events_are_retried_without_holding_up_the_work() {
    scenario(async |lab| {
        let failing = lab.proxy.inject(Fault::Fail(500), |request| {
            request.writes(STATUSES) || request.path.contains("/events/")
        });
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/24").await;
        join(lab, node("a")).await;
        lab.api.create(node("b")).await;
        until("an Event has failed", async || {
            !lab.proxy.seen(|request| request.path.contains("/events/")).is_empty()
        })
        .await;

        failing.heal();
        lab.event("Node/b", "CIDRNotAvailable").await;
        waits(lab, "b", "CIDRNotAvailable").await;
        lab.api.delete(STATUS).await;
        waits(lab, "b", "CIDRNotAvailable").await;
    });
}

#[test]
fn a_status_or_an_event_that_is_refused_is_retried_and_shown_and_starves_no_other() {
    scenario(async |lab| {
        lab.expect_refusals();
        let once = |request: &Seen| request.writes(&format!("{REQUESTS}/once"));
        let _once = lab.proxy.inject_times(1, Fault::Fail(422), once);
        let always = |request: &Seen| request.writes(&format!("{REQUESTS}/always"));
        let status_refused = lab.proxy.inject(Fault::Fail(403), always);
        let event_refused =
            lab.proxy.inject(Fault::Fail(403), |request| request.path.contains("/events/a."));
        lab.api.create_all(["always", "once"].map(|name| drain_request(name, "nowhere"))).await;
        lab.api.create_all(["a", "b"].map(node)).await;
        let controller =
            lab.controller(&format!("--enforce=cidr,drain --disable=labels {QUICK}")).await;
        let is_answered = async |name: &str| {
            lab.api.get(&format!("{REQUESTS}/{name}")).await["status"]["phase"] == "Pending"
        };
        until("the request is answered", async || is_answered("once").await).await;
        lab.event("Node/b", "CIDRNotAvailable").await;
        lab.status("both refusals are shown", |status| {
            let message = condition(status, "StatusDegraded")["message"].to_string();
            message.contains("drainrequests.nodeward.io always") && message.contains("events a.")
        })
        .await;
        controller.ready().await;

        status_refused.heal();
        event_refused.heal();
        until("the other is answered", async || is_answered("always").await).await;
        lab.event("Node/a", "CIDRNotAvailable").await;
        lab.status("it is over", |status| condition(status, "StatusDegraded").is_null()).await;
    });
}

#[test]
fn a_status_that_something_keeps_changing_is_repaired_ever_more_slowly() {
    scenario(async |lab| {
        lab.api.create(pool("all", json!({}))).await;
        let controller = lab.controller(&format!("--disable=cidr,labels,sriov {QUICK}")).await;
        condition_is(lab, "Ready", "True").await;
        let pool = format!("{POOLS}/all");
        let spoil = json!({"status": {"observedGeneration": 99}});
        until("both are noticed", async || {
            for path in [STATUS, &pool] {
                lab.api.patch(&format!("{path}/status"), spoil.clone()).await;
            }
            let log = controller.log();
            log.contains("keeps changing HostStatus") && log.contains("nodeward.io all do not last")
        })
        .await;
        let repaired = async || lab.api.get(&pool).await["status"]["observedGeneration"] == 1;
        until("the pool's status is repaired", repaired).await;

        // As after a restore from a backup, which has no status.
        lab.api.delete(STATUS).await;
        lab.nodeward(["status", "--wait", "--timeout=2m"]).ok();
    });
}

#[test]
fn readyz_tells_its_causes_only_to_a_client_at_its_own_address() {
    bare_scenario(async |lab| {
        lab.install_roles().await;
        let controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        controller.unready("CRDs are not installed").await;

        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.2:0".parse().unwrap()).unwrap();
        let mut stream = socket.connect(controller.address().parse().unwrap()).await.unwrap();
        stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n").await.unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        assert!(reply.contains(" 503 ") && !reply.contains("CRDs"), "{reply}");
    });
}
