//! Halts and trials, when nodes die and objects go missing.

use std::sync::Arc;

use nodeward_jobs::sriov::planner::{Silences, Stage};
use nodeward_nodestate::DesiredState;
use nodeward_nodestate::planner::{Failure, Record};
use serde_json::json;

use super::fleet::{Fleet, fast};

/// Node a has proven four VFs, and the others wait for a drain.
fn proven() -> Fleet {
    let mut fleet = Fleet::of(["a", "b", "c"]);
    fleet.want([fast(4, json!({}))]);
    fleet.pass();
    assert_eq!(fleet.given(), [4, 2, 2]);
    fleet.applies("a");
    fleet.wait();
    ["b", "c"].iter().for_each(|name| fleet.asks_for_drain(name));
    assert_eq!(fleet.given(), [4, 4, 4]);
    fleet
}

#[track_caller]
fn assert_halted(fleet: &mut Fleet, name: &str, cause: &str) {
    fleet.wait();
    let stage = fleet.stage(name);
    assert!(matches!(&stage, Stage::Halted(why) if why.contains(cause)), "{stage:?}");
}

#[test]
fn a_halt_outlives_its_node_its_policy_and_old_retries_and_ends_with_a_new_retry() {
    let mut fleet = proven();
    fleet.retry("c");
    fleet.pass();
    fleet.asks_for_drain("c");
    fleet.fails("b");
    assert_halted(&mut fleet, "c", "node b failed: no luck");
    fleet.delete("b");
    assert_halted(&mut fleet, "c", "node b failed");

    fleet.want([]);
    fleet.pass();
    fleet.want([fast(4, json!({}))]);
    assert_halted(&mut fleet, "c", "node b failed");
    // The new NodeState lacks the old retry, which is therefore copied again.
    fleet.loses_state("c");
    assert_halted(&mut fleet, "c", "node b failed");
    assert_eq!(fleet.given(), [4, 2]);

    fleet.retry("c");
    fleet.wait();
    assert_eq!(fleet.given(), [4, 4]);
}

#[test]
fn a_halt_ends_when_its_node_recovers_and_a_mended_policy_is_not_halted() {
    let mut fleet = proven();
    fleet.fails("b");
    assert_halted(&mut fleet, "c", "node b failed");
    fleet.applies("b");
    assert_eq!(fleet.stage("c"), Stage::Updating);

    fleet.fails("c");
    fleet.pass();
    fleet.delete("c");
    fleet.want([fast(3, json!({}))]);
    fleet.roll();
    assert_eq!(fleet.given(), [3, 3]);
}

#[test]
fn a_failed_trial_is_remembered_while_its_policy_is_gone() {
    let mut fleet = Fleet::of(["a", "b"]);
    fleet.want([fast(4, json!({}))]);
    fleet.pass();
    fleet.fails("a");
    fleet.pass();
    fleet.delete("a");
    fleet.want([]);
    fleet.pass();
    fleet.want([fast(4, json!({}))]);
    assert_halted(&mut fleet, "b", "node a failed");
    fleet.retry("b");
    assert_eq!(fleet.stage("b"), Stage::Trying);
}

#[test]
fn a_node_that_a_proven_configuration_cuts_off_halts_it_by_being_deleted() {
    let mut fleet = proven();
    fleet.view.drains.holders.insert("b".into());
    fleet.applies("b");
    fleet.node("b").is_ready = false;
    assert_eq!(fleet.stage("c"), Stage::Updating);
    fleet.delete("b");
    assert_halted(&mut fleet, "c", "node b stopped working");

    // One that works may be scaled down while it is drained.
    let mut fleet = proven();
    fleet.view.drains.holders.insert("b".into());
    fleet.pass();
    fleet.delete("b");
    assert_eq!(fleet.stage("c"), Stage::Updating);
}

#[test]
fn a_node_that_does_not_work_proves_nothing() {
    let mut fleet = Fleet::of(["a", "b"]);
    fleet.want([fast(4, json!({}))]);
    fleet.pass();
    fleet.applies("a");
    fleet.node("a").is_ready = false;
    fleet.wait();
    assert_eq!(fleet.given(), [4, 2]);
    fleet.node("a").is_ready = true;
    fleet.node("a").is_network_unavailable = true;
    fleet.wait();
    assert_eq!(fleet.given(), [4, 2]);
    fleet.node("a").is_network_unavailable = false;
    fleet.view.drains.unchecked.insert("a".into());
    fleet.wait();
    assert_eq!(fleet.given(), [4, 2]);
    fleet.view.drains.unchecked.clear();
    fleet.view.drains.unfit.insert("a".into());
    fleet.wait();
    assert_eq!(fleet.given(), [4, 2]);
    fleet.view.drains.unfit.clear();
    fleet.wait();
    assert_eq!(fleet.given(), [4, 4]);
}

#[test]
fn a_trial_moves_on_from_a_silent_agent_and_from_a_dead_node() {
    let mut fleet = Fleet::of(["a", "b", "c"]);
    let mut silences = Silences::default();
    fleet.want([fast(4, json!({}))]);
    fleet.wait();
    assert_eq!(fleet.given(), [4, 2, 2]);
    let overdue_at = silences.update(&fleet.view, fleet.now).unwrap();
    let overdue = |at| silences.overdue(&fleet.view, at).map(|it| &*it.name).collect::<Vec<_>>();
    assert_eq!((overdue(overdue_at - 1), overdue(overdue_at)), (vec![], vec!["a"]));

    fleet.now += 60;
    fleet.wait();
    assert_eq!(fleet.given(), [2, 4, 2]);

    fleet.asks_for_drain("b");
    fleet.node("b").is_ready = false;
    fleet.wait();
    fleet.now += 60;
    fleet.wait();
    assert_eq!(fleet.given(), [2, 2, 4]);
}

#[test]
fn a_node_that_loses_its_node_state_keeps_what_it_has() {
    // Node a is neither at its pool's current revision nor at the target, which b is trying.
    let mut fleet = proven();
    fleet.view.drains.holders.insert("b".into());
    fleet.want([fast(6, json!({}))]);
    assert_eq!(fleet.stage("b"), Stage::Trying);
    fleet.loses_state("a");
    fleet.wait();
    assert_eq!(fleet.given()[0], 4);

    // With the revisions gone too, it gets no spec, and so its agent touches no NIC.
    fleet.view.revisions.retain(|name, _| *name == fleet.view.target.name);
    fleet.loses_state("a");
    fleet.wait();
    assert_eq!(fleet.state("a").desired, DesiredState::default());

    // One that has lost its VFs to a boot as well gets those of its pool back.
    let mut fleet = Fleet::of(["a", "b"]);
    fleet.want([fast(4, json!({}))]);
    fleet.pass();
    let pf = &mut fleet.state("b").report.interfaces[0];
    (pf.num_vfs, pf.vfs) = (0, Vec::new());
    fleet.loses_state("b");
    fleet.wait();
    assert_eq!(fleet.given(), [4, 2]);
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
    let mut fleet = Fleet::of(["a", "b"]);
    fleet.want([fast(4, json!({}))]);
    let pools = std::mem::take(&mut fleet.view.pools);
    fleet.wait();
    fleet.view.pools = pools;
    fleet.join("new");
    fleet.pass();
    assert_eq!(fleet.given(), [4, 2, 2]);

    fleet.view.pools.clear();
    fleet.pass();
    fleet.now += 24 * 3600;
    assert!(!fleet.pass().ledger.current.contains_key("all"));
}

#[test]
fn a_pause_holds_back_a_change_that_needs_no_drain() {
    let mut fleet = Fleet::of(["a"]);
    let edit = fast(2, json!({"excludeTopology": true}));
    Arc::make_mut(&mut fleet.view.pools[0]).is_paused = true;
    let before = fleet.state("a").desired.clone();
    // The agent would begin those parts of the first edit that need no drain.
    for edit in [fast(4, json!({})), edit] {
        fleet.want([edit]);
        fleet.wait();
        assert_eq!(fleet.state("a").desired, before);
        assert_eq!(fleet.stage("a").message(), "its pool, all, is paused");
    }
    Arc::make_mut(&mut fleet.view.pools[0]).is_paused = false;
    fleet.pass();
    assert_ne!(fleet.state("a").desired, before);
}

#[test]
fn a_change_that_waits_on_a_pause_is_not_let_go_by_the_loss_of_its_pool() {
    let mut fleet = Fleet::of(["a", "b"]);
    Arc::make_mut(&mut fleet.view.pools[0]).is_paused = true;
    fleet.want([fast(4, json!({}))]);
    fleet.wait();
    let other = Arc::make_mut(&mut fleet.view.pools[0]);
    (other.name, other.is_paused) = ("catch-all".into(), false);
    assert_halted(&mut fleet, "b", "waited in the paused pool all");
    assert_eq!(fleet.given(), [2, 2]);

    fleet.retry("b");
    fleet.wait();
    assert_eq!(fleet.given(), [2, 4]);
}
