//! The brake on taking VFs away.

use nodeward_jobs::sriov::planner::POLICY_KIND;
use nodeward_model::brake::{Hold, Present, Reason};
use nodeward_model::text::Pairs;
use serde_json::json;

use super::cluster::{Cluster, fast};

/// Lets the agents do all that they are told, and returns the one hold.
#[track_caller]
fn held(cluster: &mut Cluster) -> Hold {
    let [only] = cluster.roll().holds.try_into().unwrap();
    only.hold
}

#[test]
fn a_resource_is_not_taken_from_every_node_whatever_the_cause() {
    for (policy, cause) in [
        (None, "is gone"),
        (Some(json!({"nodeSelector": {"sriov": "yse"}})), "no longer gives"),
        (Some(json!({"nicSelector": {"pfNames": ["eht0"]}})), "no longer gives"),
        (Some(json!({"resourceName": "fats"})), "no longer gives"),
    ] {
        let mut cluster = Cluster::of(["a", "b", "c"]);
        let before = cluster.view.states.clone();
        cluster.want(policy.map(|more| fast(2, more)));
        let hold = held(&mut cluster);
        let start = "3 nodes would lose VFs of the resource fast, since policy fast";
        assert!(hold.message.starts_with(&format!("{start} {cause}")), "{}", hold.message);
        assert_eq!(cluster.view.states, before);

        cluster.want([fast(2, json!({}))]);
        assert!(cluster.pass().holds.is_empty() && cluster.brake.engaged().is_empty());
    }
}

#[test]
fn an_approval_lets_that_change_through_and_is_then_spent() {
    let mut cluster = Cluster::of(["a", "b"]);
    cluster.want([]);
    let digest = held(&mut cluster).digest;
    cluster.view.approvals.insert(digest.clone(), "now".into());
    assert!(cluster.roll().holds.is_empty());
    assert_eq!(cluster.given(), [0, 0]);
    assert!(cluster.brake.spent().contains_key(&digest) && cluster.brake.engaged().is_empty());
}

#[test]
fn nodes_that_are_relabelled_one_by_one_are_counted_together() {
    // As `kubectl label --all` does it: not even the first is told.
    let mut cluster = Cluster::of(["a", "b", "c"]);
    for name in ["a", "b", "c"] {
        cluster.node(name).labels = Pairs::default();
        cluster.pass();
        cluster.now += 3;
        cluster.pass();
        assert_eq!(cluster.given(), [2; 3]);
    }
    assert_eq!(held(&mut cluster).nodes.len(), 3);

    let names: Vec<_> = (0..20).map(|n| format!("n{n:02}")).collect();
    let mut cluster = Cluster::of(&names);
    for name in &names[..12] {
        cluster.node(name).labels = Pairs::default();
        cluster.roll();
    }
    assert_eq!(cluster.given(), [[0; 10], [2; 10]].concat());
}

#[test]
fn resources_of_one_node_each_are_counted_together() {
    let own =
        |name| fast(2, json!({"name": name, "resourceName": name, "nodeSelector": {"name": name}}));
    let mut cluster = Cluster::of([""; 0]);
    ["a", "b"].iter().for_each(|name| cluster.join(name));
    cluster.want([own("a"), own("b")]);
    cluster.roll();
    cluster.want([]);
    assert_eq!((cluster.roll().holds.len(), cluster.given()), (2, vec![2, 2]));
}

#[test]
fn when_the_crd_went_nothing_is_taken_even_from_one_node() {
    let mut cluster = Cluster::of(["a"]);
    cluster.brake.track_kind(POLICY_KIND, &[("fast".into(), "uid".into())].into(), Some("crd"));
    cluster.brake.track_kind(POLICY_KIND, &Present::new(), None);
    cluster.want([]);
    assert_eq!((held(&mut cluster).reason, cluster.given()), (Reason::Missing, vec![2]));

    cluster.loses_state("a");
    assert_eq!((held(&mut cluster).reason, cluster.given()), (Reason::Missing, vec![2]));
}

#[test]
fn a_hold_outlives_its_evidence_and_a_node_that_joins_gets_the_resource() {
    let mut cluster = Cluster::of(["a", "b"]);
    cluster.want([]);
    held(&mut cluster);
    cluster.delete("b");
    cluster.loses_state("a");
    cluster.join("new");
    assert_eq!((held(&mut cluster).nodes.len(), cluster.given()), (2, vec![2, 2]));
}

#[test]
fn an_ordinary_day_needs_no_approval() {
    let mut cluster = Cluster::of(["a", "b", "c"]);
    cluster.want([fast(4, json!({"mtu": 1500, "name": "renamed"}))]);
    cluster.join("d");
    cluster.roll();
    cluster.delete("a");
    cluster.node("b").labels = Pairs::default();
    assert!(cluster.roll().holds.is_empty());
    assert_eq!(cluster.given(), [0, 4, 4]);
}
