//! The brake that all jobs share, through restarts.

use nodeward_model::brake::{Approvals, Brake, Present};
use nodeward_model::node::Uid;

fn restarted(brake: &Brake) -> Brake {
    serde_json::from_value(serde_json::json!(brake)).unwrap()
}

/// One pass that wants these changes. Returns the digest of what is held, and how much that is.
fn pass(brake: &mut Brake, approvals: &Approvals, changes: &[u32]) -> Option<(String, usize)> {
    let mut review = brake.review("sriov", approvals);
    let held = review.submit("resource", changes.iter().map(|n| (n.to_string(), ())));
    review.finish();
    held.map(|held| (held.digest, held.changes.len()))
}

#[test]
fn an_approval_outlasts_a_restart_half_way_and_covers_nothing_new() {
    let mut brake = Brake::default();
    let (digest, _) = pass(&mut brake, &Approvals::new(), &[1, 2, 3]).unwrap();
    let approvals = Approvals::from([(digest.clone(), "now".into())]);
    assert_eq!(pass(&mut brake, &approvals, &[1, 2, 3]), None);

    brake = restarted(&brake);
    assert_eq!(pass(&mut brake, &approvals, &[2, 3]), None);
    assert_eq!(pass(&mut brake, &approvals, &[3, 4]).unwrap().1, 1);
    assert!(brake.spent().is_empty());

    assert_eq!(pass(&mut brake, &approvals, &[]), None);
    brake = restarted(&brake);
    assert_eq!(*brake.spent(), approvals);
    assert_eq!(pass(&mut brake, &approvals, &[1, 2, 3]), Some((digest, 3)), "it works once");
}

#[test]
fn a_used_approval_that_is_restored_lets_nothing_through_and_a_new_one_does() {
    let (mut brake, none) = (Brake::default(), Approvals::new());
    let (digest, _) = pass(&mut brake, &none, &[1]).unwrap();
    let [first, second] = ["monday", "tuesday"].map(|day| [(digest.clone(), day.into())].into());
    assert_eq!(pass(&mut brake, &first, &[1]), None);
    pass(&mut brake, &first, &[]);
    pass(&mut brake, &none, &[]);
    // The second approval is removed before the pass that would spend it.
    assert_eq!(pass(&mut brake, &second, &[1]), None);
    pass(&mut brake, &none, &[]);

    for backup in [first, second] {
        let mut next_leader = Brake::default();
        next_leader.merge(restarted(&brake));
        assert_eq!(pass(&mut next_leader, &backup, &[1]), Some((digest.clone(), 1)));
        assert_eq!(*next_leader.spent(), backup, "it is removed again");
    }
}

#[test]
fn only_the_last_hundred_used_approvals_are_stored() {
    let mut brake = Brake::default();
    for n in 0..=100 {
        pass(&mut brake, &[("sriov-00".into(), n.to_string())].into(), &[]);
    }
    brake.merge(restarted(&brake));
    let expected = Vec::from_iter((1..=100).map(|n| ("sriov-00", n.to_string())));
    assert_eq!(serde_json::json!(brake)["used"], serde_json::json!(expected));
}

#[test]
fn an_approval_that_is_taken_back_lets_nothing_more_through() {
    let (mut brake, none) = (Brake::default(), Approvals::new());
    let (digest, _) = pass(&mut brake, &none, &[1, 2, 3]).unwrap();
    assert_eq!(pass(&mut brake, &[(digest, "now".into())].into(), &[1, 2, 3]), None);
    assert_eq!(pass(&mut brake, &none, &[2, 3]).unwrap().1, 2);
}

#[test]
fn a_pass_that_has_not_seen_everything_spends_an_approval_only_if_it_has_seen_the_origin() {
    for (unseen, is_spent) in [("rules", false), ("another policy", true)] {
        let mut brake = Brake::default();
        let (digest, _) = pass(&mut brake, &Approvals::new(), &[1]).unwrap();
        let approvals = Approvals::from([(digest, "now".into())]);
        let mut review = brake.review("sriov", &approvals);
        assert!(
            review.submit_from(["rules".into()].into(), "resource", [("1".into(), ())]).is_none()
        );
        review.finish();
        assert!(brake.spent().is_empty(), "the change is still wanted");

        brake = restarted(&brake);
        brake.review("sriov", &approvals).finish_partly(|origin| **origin == *unseen, |_| true);
        assert_eq!(pass(&mut brake, &approvals, &[1]).is_some(), is_spent, "{unseen}");
    }
}

#[test]
fn a_ledger_that_missed_the_spending_of_an_approval_does_not_bring_it_back() {
    let mut brake = Brake::default();
    let (digest, _) = pass(&mut brake, &Approvals::new(), &[1]).unwrap();
    let approvals = Approvals::from([(digest.clone(), "now".into())]);
    assert_eq!(pass(&mut brake, &approvals, &[1]), None);
    let stored = restarted(&brake);
    assert_eq!(pass(&mut brake, &approvals, &[]), None);

    brake.merge(stored);
    assert_eq!(pass(&mut brake, &approvals, &[1]), Some((digest, 1)));
}

#[test]
fn a_job_spends_only_its_own_approvals() {
    let approvals = ["sriov-00", "cidr-00", "00"].map(|digest| (digest.into(), "now".into()));
    let mut brake = Brake::default();
    pass(&mut brake, &approvals.into(), &[]);
    assert_eq!(Vec::from_iter(brake.spent().keys()), ["sriov-00"]);
}

#[test]
fn an_object_is_missing_only_if_it_went_with_its_crd() {
    // Each step has the objects, as a name and a UID, and the UID of the CRD.
    for (why, steps, missing) in [
        ("deleted by itself", &[("b1", Some("crd"))][..], ""),
        ("its CRD is being deleted", &[("b1", None), ("", None)], "ab"),
        ("the CRD is back, and empty", &[("", None), ("", Some("new"))], "ab"),
        ("the CRD was back before we looked", &[("b1", Some("new")), ("", Some("new"))], "ab"),
        ("one has been restored", &[("", None), ("a2", Some("new"))], "b"),
        ("restored, and then deleted", &[("a2 b2", Some("new")), ("b2", Some("new"))], ""),
    ] {
        let mut brake = Brake::default();
        for (objects, crd) in [&[("a1 b1", Some("crd"))], steps].concat() {
            let present: Present =
                objects.split_whitespace().map(|it| (it[..1].into(), it.into())).collect();
            brake.track_kind("rules", &present, crd);
            brake = restarted(&brake);
        }
        assert_eq!(Vec::from_iter(brake.missing("rules")).concat(), missing, "{why}");
    }
}

#[test]
fn an_object_that_outlives_the_start_of_its_crds_deletion_is_missed_again_when_it_goes() {
    let (mut brake, last) = (Brake::default(), Present::from([("b".into(), "1".into())]));
    brake.track_kind("rules", &last, Some("crd"));
    brake.track_kind("rules", &last, None);
    brake.forget_missing("rules");
    brake.track_kind("rules", &Present::new(), None);
    assert_eq!(brake.missing("rules").len(), 1);
}

#[test]
fn a_change_that_is_still_wanted_after_a_restart_is_not_counted_twice() {
    let (nodes, mut brake) = (["a", "b"].map(Uid::from), Brake::default());
    let extent = |brake: &Brake| brake.extent("resource", &[&nodes[0]].into(), nodes.iter());
    let first = extent(&brake);
    brake.let_through("resource", &nodes[0], first, 0);
    assert_eq!((extent(&restarted(&brake)), first.is_wide()), (first, false));
}
