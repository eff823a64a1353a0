//! Halts and trials, when nodes die and objects go missing.

use std::sync::Arc;

use nodeward_jobs::drain::planner::Pause;
use nodeward_jobs::sriov::planner::{NodeRolloutState, SilentAgents};
use nodeward_nodestate::DesiredState;
use nodeward_nodestate::planner::{Failure, Record};
use serde_json::json;

use super::cluster::{Cluster, fast};

/// Node a has proven four VFs, and the others wait for a drain.
fn proven() -> Cluster {
    let mut cluster = Cluster::of(["a", "b", "c"]);
    cluster.want([fast(4, json!({}))]);
    cluster.pass();
    assert_eq!(cluster.given(), [4, 2, 2]);
    cluster.applies("a");
    cluster.wait();
    ["b", "c"].iter().for_each(|name| cluster.asks_for_drain(name));
    assert_eq!(cluster.given(), [4, 4, 4]);
    cluster
}

#[track_caller]
fn assert_halted(cluster: &mut Cluster, name: &str, cause: &str) {
    cluster.wait();
    let stage = cluster.stage(name);
    assert!(matches!(&stage, NodeRolloutState::Halted(why) if why.contains(cause)), "{stage:?}");
}

#[test]
fn a_halt_outlives_its_node_its_policy_and_old_retries_and_ends_with_a_new_retry() {
    let mut cluster = proven();
    cluster.retry("c");
    cluster.pass();
    cluster.asks_for_drain("c");
    cluster.fails("b");
    assert_halted(&mut cluster, "c", "node b failed: no luck");
    cluster.delete("b");
    assert_halted(&mut cluster, "c", "node b failed");

    cluster.want([]);
    cluster.pass();
    cluster.want([fast(4, json!({}))]);
    assert_halted(&mut cluster, "c", "node b failed");
    // The new NodeState lacks the old retry, which is therefore copied again.
    cluster.loses_state("c");
    assert_halted(&mut cluster, "c", "node b failed");
    assert_eq!(cluster.given(), [4, 2]);

    cluster.retry("c");
    cluster.wait();
    assert_eq!(cluster.given(), [4, 4]);
}

#[test]
fn a_halt_ends_when_its_node_recovers_and_a_mended_policy_is_not_halted() {
    let mut cluster = proven();
    cluster.fails("b");
    assert_halted(&mut cluster, "c", "node b failed");
    cluster.applies("b");
    assert_eq!(cluster.stage("c"), NodeRolloutState::Updating);

    cluster.fails("c");
    cluster.pass();
    cluster.delete("c");
    cluster.want([fast(3, json!({}))]);
    cluster.roll();
    assert_eq!(cluster.given(), [3, 3]);
}

#[test]
fn a_failed_trial_is_remembered_while_its_policy_is_gone() {
    let mut cluster = Cluster::of(["a", "b"]);
    cluster.want([fast(4, json!({}))]);
    cluster.pass();
    cluster.fails("a");
    cluster.pass();
    cluster.delete("a");
    cluster.want([]);
    cluster.pass();
    cluster.want([fast(4, json!({}))]);
    assert_halted(&mut cluster, "b", "node a failed");
    cluster.retry("b");
    assert_eq!(cluster.stage("b"), NodeRolloutState::Trying);
}

#[test]
fn a_node_that_a_proven_configuration_cuts_off_halts_it_by_being_deleted() {
    let mut cluster = proven();
    cluster.view.drains.holders.insert("b".into());
    cluster.applies("b");
    cluster.node("b").is_ready = false;
    assert_eq!(cluster.stage("c"), NodeRolloutState::Updating);
    cluster.delete("b");
    assert_halted(&mut cluster, "c", "node b stopped working");

    // One that works may be scaled down while it is drained.
    let mut cluster = proven();
    cluster.view.drains.holders.insert("b".into());
    cluster.pass();
    cluster.delete("b");
    assert_eq!(cluster.stage("c"), NodeRolloutState::Updating);
}

#[test]
fn a_node_that_does_not_work_proves_nothing() {
    let mut cluster = Cluster::of(["a", "b"]);
    cluster.want([fast(4, json!({}))]);
    cluster.pass();
    cluster.applies("a");
    cluster.node("a").is_ready = false;
    cluster.wait();
    assert_eq!(cluster.given(), [4, 2]);
    cluster.node("a").is_ready = true;
    cluster.node("a").is_network_unavailable = true;
    cluster.wait();
    assert_eq!(cluster.given(), [4, 2]);
    cluster.node("a").is_network_unavailable = false;
    cluster.view.drains.unchecked.insert("a".into());
    cluster.wait();
    assert_eq!(cluster.given(), [4, 2]);
    cluster.view.drains.unchecked.clear();
    cluster.view.drains.unfit.insert("a".into());
    cluster.wait();
    assert_eq!(cluster.given(), [4, 2]);
    cluster.view.drains.unfit.clear();
    cluster.wait();
    assert_eq!(cluster.given(), [4, 4]);
}

#[test]
fn a_trial_moves_on_from_a_silent_agent_and_from_a_dead_node() {
    let mut cluster = Cluster::of(["a", "b", "c"]);
    let mut silent_agents = SilentAgents::default();
    cluster.want([fast(4, json!({}))]);
    cluster.wait();
    assert_eq!(cluster.given(), [4, 2, 2]);
    let overdue_at = silent_agents.update(&cluster.view, cluster.now).unwrap();
    let overdue =
        |at| silent_agents.overdue(&cluster.view, at).map(|it| &*it.name).collect::<Vec<_>>();
    assert_eq!((overdue(overdue_at - 1), overdue(overdue_at)), (vec![], vec!["a"]));

    cluster.now += 60;
    cluster.wait();
    assert_eq!(cluster.given(), [2, 4, 2]);

    cluster.asks_for_drain("b");
    cluster.node("b").is_ready = false;
    cluster.wait();
    cluster.now += 60;
    cluster.wait();
    assert_eq!(cluster.given(), [2, 2, 4]);
}

#[test]
fn a_node_that_loses_its_node_state_keeps_what_it_has() {
    // Node a is neither at its pool's current revision nor at the target, which b is trying.
    let mut cluster = proven();
    cluster.view.drains.holders.insert("b".into());
    cluster.want([fast(6, json!({}))]);
    assert_eq!(cluster.stage("b"), NodeRolloutState::Trying);
    cluster.loses_state("a");
    cluster.wait();
    assert_eq!(cluster.given()[0], 4);

    // With the revisions gone too, it gets no spec, and so its agent touches no NIC.
    cluster.view.revisions.retain(|name, _| *name == cluster.view.target.name);
    cluster.loses_state("a");
    cluster.wait();
    assert_eq!(cluster.state("a").desired, DesiredState::default());

    // One that has lost its VFs to a boot as well gets those of its pool back.
    let mut cluster = Cluster::of(["a", "b"]);
    cluster.want([fast(4, json!({}))]);
    cluster.pass();
    let pf = &mut cluster.state("b").report.interfaces[0];
    (pf.num_vfs, pf.vfs) = (0, Vec::new());
    cluster.loses_state("b");
    cluster.wait();
    assert_eq!(cluster.given(), [4, 2]);
}

#[test]
fn an_agent_takes_no_empty_or_restored_spec_for_a_retry() {
    let failure = Some(Failure { digest: "bad".into(), message: "no luck".into() });
    let before = Record { failure, retry: "2030-01-02T00:00:00Z".into(), ..Record::default() };
    let mut record = before.clone();
    for retry in ["", "2030-01-01T00:00:00Z"] {
        record.catch_up(
            &DesiredState { retry: retry.into(), ..DesiredState::default() },
            "boot",
            &[],
        );
        assert_eq!(record, before);
    }
    record.catch_up(
        &DesiredState { retry: "2030-01-03T00:00:00Z".into(), ..DesiredState::default() },
        "boot",
        &[],
    );
    assert_eq!(record.failure, None);
}

#[test]
fn a_pool_that_is_deleted_for_a_moment_keeps_its_current_revision() {
    let mut cluster = Cluster::of(["a", "b"]);
    cluster.want([fast(4, json!({}))]);
    let pools = std::mem::take(&mut cluster.view.pools);
    cluster.wait();
    cluster.view.pools = pools;
    cluster.join("new");
    cluster.pass();
    assert_eq!(cluster.given(), [4, 2, 2]);

    cluster.view.pools.clear();
    cluster.pass();
    cluster.now += 24 * 3600;
    assert!(!cluster.pass().ledger.current.contains_key("all"));
}

#[test]
fn a_pause_holds_back_a_change_that_needs_no_drain() {
    let mut cluster = Cluster::of(["a"]);
    let edit = fast(2, json!({"excludeTopology": true}));
    Arc::make_mut(&mut cluster.view.pools[0]).pauses = vec![Pause::Spec];
    let before = cluster.state("a").desired.clone();
    // The agent would begin those parts of the first edit that need no drain.
    for edit in [fast(4, json!({})), edit] {
        cluster.want([edit]);
        cluster.wait();
        assert_eq!(cluster.state("a").desired, before);
        assert_eq!(cluster.stage("a").message(), "its pool, all, is paused");
    }
    Arc::make_mut(&mut cluster.view.pools[0]).pauses.clear();
    cluster.pass();
    assert_ne!(cluster.state("a").desired, before);
}

#[test]
fn a_change_that_waits_on_a_pause_is_not_let_go_by_the_loss_of_its_pool() {
    let mut cluster = Cluster::of(["a", "b"]);
    Arc::make_mut(&mut cluster.view.pools[0]).pauses = vec![Pause::Spec];
    cluster.want([fast(4, json!({}))]);
    cluster.wait();
    let other = Arc::make_mut(&mut cluster.view.pools[0]);
    (other.name, other.pauses) = ("catch-all".into(), Vec::new());
    assert_halted(&mut cluster, "b", "waited in the paused pool all");
    assert_eq!(cluster.given(), [2, 2]);

    cluster.retry("b");
    cluster.wait();
    assert_eq!(cluster.given(), [2, 4]);
}

#[test]
fn a_spec_that_is_taken_back_leaves_a_node_its_vfs_although_its_node_state_was_deleted() {
    // The pool's current revision has no VFs, and only node a has got beyond that.
    let mut cluster = Cluster::of(["a", "b"]);
    cluster.want([]);
    cluster.ledger.current.insert("all".into(), cluster.view.target.name.clone());
    cluster.delete("b");
    cluster.join("b");
    cluster.node("b").is_ready = false;

    cluster.want([fast(4, json!({}))]);
    cluster.loses_state("a");
    cluster.wait();
    cluster.asks_for_drain("a");
    assert_eq!(cluster.given()[0], 4);

    // Its NIC cannot have this many.
    cluster.want([fast(9, json!({}))]);
    cluster.wait();
    assert_eq!(cluster.given()[0], 2);
}
