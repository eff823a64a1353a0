//! Who changes when.

use std::time::Duration;

use super::*;

const UNCONFIGURED: &str = "nodeward.io/unconfigured";

/// A blocked node soon yields, and an empty one has time to drain on a busy machine.
fn impatient_pool() -> Value {
    json!({"drain": {"timeout": "5s"}})
}

/// Hosts that have two VFs each, and a controller.
pub(super) async fn fleet<const N: usize>(lab: &Lab, names: [&str; N]) -> ([Host; N], Controller) {
    want(lab, 2).await;
    let hosts = futures::future::join_all(names.map(|name| host(lab, name))).await;
    let controller = configuring(lab).await;
    rollout_is(lab, "Complete").await;
    (hosts.try_into().ok().unwrap(), controller)
}

/// No eviction moves it, as it has no controller.
async fn block(lab: &Lab, node: &str) {
    let mut stuck = pod(&format!("on-{node}"), "stuck", node);
    stuck["spec"] = holding_vfs(stuck["spec"].take(), "containers");
    lab.api.create(stuck).await;
}

async fn unconfigured(lab: &Lab, name: &str, kernel: Kernel) -> Host {
    lab.api.create(node(name)).await;
    let taints = json!([{"key": UNCONFIGURED, "effect": "NoSchedule"}]);
    lab.api.patch(&format!("{NODES}/{name}"), json!({"spec": {"taints": taints}})).await;
    let mut host = Host::new(lab, name, kernel).await;
    host.start();
    host
}

async fn enters_service(lab: &Lab, name: &str) {
    until("it has lost its taint", async || {
        !lab.api.get(&format!("{NODES}/{name}")).await.to_string().contains(UNCONFIGURED)
    })
    .await;
}

#[test]
fn a_node_that_cannot_drain_is_passed_and_new_nodes_start_on_what_is_proven() {
    sriov_scenario(impatient_pool(), async |lab| {
        let ([a, b, c], _controller) = fleet(lab, ["a", "b", "c"]).await;
        block(lab, "a").await;
        hang_at(&b, "sriov_numvfs 4", want(lab, 4)).await;
        until("the pool names the node that has taken over the trial", async || {
            rollout_is(lab, "Proving").await["message"].to_string().contains("node b tries")
        })
        .await;
        eventually_prints(lab, "explain c", &["Waiting: node b tries", "make 4 VFs", "sriov-pods"])
            .await;

        let early = unconfigured(lab, "early", Kernel::new(1)).await;
        enters_service(lab, "early").await;
        assert_eq!([&a, &c, &early].map(|host| host.kernel.drivers(0).len()), [2; 3]);

        resume(&b);
        c.gets(0, &[NET; 4]).await;
        let late = unconfigured(lab, "late", Kernel::new(1)).await;
        enters_service(lab, "late").await;
        assert_eq!(changes(&late).iter().filter(|it| it.contains("sriov_numvfs")).count(), 1);
        late.gets(0, &[NET; 4]).await;
        early.gets(0, &[NET; 4]).await;
        assert!(!lab.cordons().await.contains(&"late".into()));
        assert_eq!(a.kernel.drivers(0).len(), 2);
    });
}

#[test]
fn when_no_old_node_can_drain_an_empty_new_one_is_the_trial_and_needs_no_slot() {
    sriov_scenario(json!({}), async |lab| {
        let ([a], _controller) = fleet(lab, ["a"]).await;
        edit_pool(lab, json!({"policies": ["absent"]})).await;
        lab.api.apply(sriov_policy("fast", "eth0", 2, vfio())).await;
        a.reports("it needs a drain", |state| state["status"]["need"].is_object()).await;

        let mut new = unconfigured(lab, "new", Kernel::new(1).without_iommu()).await;
        new.goes_down().await;
        new.boot().await;
        enters_service(lab, "new").await;
        assert_eq!(
            (new.kernel.drivers(0), a.kernel.drivers(0), lab.cordons().await),
            (vec![VFIO; 2], vec![NET; 2], vec![])
        );

        edit_pool(lab, json!({"policies": ["spread"]})).await;
        a.gets(0, &[VFIO; 2]).await;
    });
}

#[test]
fn a_policy_that_fails_everywhere_is_tried_on_one_node_and_reverting_heals_that() {
    sriov_scenario(json!({}), async |lab| {
        let (hosts @ [_, _, _], controller) = fleet(lab, ["a", "b", "c"]).await;
        let [a, b, c] = &hosts;
        hosts
            .iter()
            .for_each(|host| host.kernel.with(|it| it.refuses.push("sriov_numvfs 5".into())));
        want(lab, 5).await;
        assert_says(fails_with(a, "cannot make 5 VFs").await, &["policy fast", "PF eth0"]);
        assert_says(
            policy_event(lab, "fast", "RolloutHalted").await,
            &["node a failed", "Input/output error"],
        );
        assert_says(rollout_is(lab, "Halted").await["message"].to_string(), &["node a"]);
        condition_is(lab, "SriovDegraded", "True").await;

        controller.stop().await;
        let _controller = configuring(lab).await;
        let new = host(lab, "new").await;
        new.gets(0, &[NET; 2]).await;
        no_slots(lab).await;
        goes_quiet(lab).await;
        assert_eq!((lab.cordons().await, offered(a)), (vec!["a".into()], vec![]));
        assert_eq!([b, c].map(|host| host.kernel.drivers(0).len()), [2; 2]);

        want(lab, 2).await;
        a.gets(0, &[NET; 2]).await;
        rollout_is(lab, "Complete").await;
        assert_eq!(lab.cordons().await, ["a"]);
    });
}

#[test]
fn a_failure_after_the_proof_or_a_trial_that_times_out_halts_the_rest() {
    sriov_scenario(impatient_pool(), async |lab| {
        let ([a, b, c], _controller) = fleet(lab, ["a", "b", "c"]).await;
        b.kernel.with(|it| it.refuses.push("sriov_numvfs 0".into()));
        block(lab, "c").await;
        want(lab, 4).await;
        fails_with(&b, "cannot remove its VFs").await;
        edit_pool(lab, json!({"trialTimeout": "1s"})).await;
        let is_withdrawn = |state: &Value| {
            state["spec"]["interfaces"][0]["numVfs"] == 2 && state["status"]["need"].is_null()
        };
        c.reports("it has its earlier spec back", is_withdrawn).await;

        b.kernel.with(|it| it.refuses.clear());
        lab.nodeward(["retry", "b"]).ok();
        b.gets(0, &[NET; 4]).await;
        // With a second to begin in, node a could lose the next trial to node b.
        edit_pool(lab, json!({"trialTimeout": "30m"})).await;
        delete_node(lab, "c").await;
        rollout_is(lab, "Complete").await;
        no_slots(lab).await;

        hang_at(&a, "sriov_numvfs 6", want(lab, 6)).await;
        edit_pool(lab, json!({"trialTimeout": "1s"})).await;
        assert_says(
            rollout_is(lab, "Halted").await["message"].to_string(),
            &["node a has not applied it", "trialTimeout"],
        );
        assert_eq!(b.kernel.drivers(0).len(), 4);
        resume(&a);
        b.gets(0, &[NET; 6]).await;
    });
}

#[test]
fn a_target_that_changes_while_events_are_late_never_disrupts_two_nodes() {
    sriov_scenario(json!({}), async |lab| {
        let (hosts, _controller) = fleet(lab, ["a", "b", "c", "d"]).await;
        let _late = lab
            .proxy
            .inject(Fault::Delay(Duration::from_millis(300)), |it| it.path.starts_with(STATES));
        let mut targets = vec![6, 3, 5];
        want(lab, 4).await;
        until("every node has the last target", async || {
            let cordoned = async || {
                let nodes = lab.api.list(NODES).await.into_iter();
                nodes.map(|node| node["spec"]["unschedulable"] == true).collect::<Vec<_>>()
            };
            let (before, withdrawn, after) = (
                cordoned().await,
                hosts.each_ref().map(|it| offered(it).is_empty()),
                cordoned().await,
            );
            assert!(
                (0..4).all(|n| !withdrawn[n] || before[n] || after[n]),
                "{withdrawn:?} {after:?}"
            );
            if lab.cordons().await.len() > 4 - targets.len()
                && let Some(next) = targets.pop()
            {
                // The controller hears nothing of its agents while the target changes.
                let deaf = lab.proxy.cut_watch(STATES).await;
                want(lab, next).await;
                lab.renewals(2).await;
                deaf.heal();
            }
            hosts.iter().all(|host| host.kernel.drivers(0).len() == 6)
        })
        .await;
        rollout_is(lab, "Complete").await;
    });
}

#[test]
fn a_revision_in_use_comes_back_and_old_ones_are_pruned() {
    sriov_scenario(json!({"newNodes": "Current"}), async |lab| {
        let ([a, b], _controller) = fleet(lab, ["a", "b"]).await;
        let current = b.state().await["spec"]["revision"].as_str().unwrap().to_owned();
        block(lab, "b").await;
        want(lab, 4).await;
        a.gets(0, &[NET; 4]).await;
        lab.api.delete(&format!("{REVISIONS}/{current}")).await;
        let new = host(lab, "new").await;
        until("it has VFs", async || !new.kernel.drivers(0).is_empty()).await;
        assert_says(
            changes(&new).iter().find(|it| it.contains("numvfs")).unwrap(),
            &["sriov_numvfs 2"],
        );

        for n in 0..8 {
            lab.api.apply(sriov_policy("elsewhere", &format!("absent{n}"), 1, json!({}))).await;
            rollout_is(lab, "Rolling").await;
        }
        assert_says(policy_event(lab, "elsewhere", "MatchesNothing").await, &["no NIC"]);
        until("the two in use and five more are left", async || {
            lab.api.list(REVISIONS).await.len() == 7
        })
        .await;
        assert!(lab.api.get(&format!("{REVISIONS}/{current}")).await.is_object());
    });
}

#[test]
fn a_trial_whose_node_vanishes_halts_and_a_bad_new_machine_stops_no_other() {
    sriov_scenario(json!({}), async |lab| {
        let ([a, b], _controller) = fleet(lab, ["a", "b"]).await;
        let faulty = Kernel::new(1);
        faulty.with(|it| it.refuses.push("sriov_numvfs 2".into()));
        let faulty = Host::join(lab, node("faulty"), faulty).await;
        fails_with(&faulty, "cannot make 2 VFs").await;
        host(lab, "sound").await.gets(0, &[NET; 2]).await;
        for name in ["faulty", "sound"] {
            delete_node(lab, name).await;
        }

        hang_at(&a, "sriov_numvfs 4", want(lab, 4)).await;
        let has_started = async || {
            lab.api.get(ROLLOUT_LEDGER).await["spec"]["rollouts"]["trials"]
                .to_string()
                .contains(r#""started":1"#)
        };
        until("its clock runs", has_started).await;
        delete_node(lab, "a").await;
        assert_says(rollout_is(lab, "Halted").await["message"].to_string(), &["node a went away"]);
        assert_eq!(b.kernel.drivers(0).len(), 2);
        lab.nodeward(["retry", "b"]).ok();
        b.gets(0, &[NET; 4]).await;
    });
}
