//! Plans for a fleet, with policies that are closures.

mod dependents;
mod incremental;
mod parallel;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_jobs::labels::planner::{
    Answer, Kind, LabelPlanner, Labels, Options, Plan, PolicyAvailability, Request, View,
};
use nodeward_model::brake::Brake;
use nodeward_model::daemon_set::DaemonSet;
use nodeward_model::node::{Node, TaintEffect};
use nodeward_model::policy::{Fault, Policy};
use nodeward_model::reads::ObjectId;
use nodeward_model::text::Text;

const KEY: &str = "example.com/a";

struct Scripted<'a>(Text, &'a dyn Fn(usize, &mut Answer) -> Result<(), Fault>);

impl Policy<Labels> for Scripted<'_> {
    fn name(&self) -> &Text {
        &self.0
    }

    fn decide(&mut self, request: &Request) -> Result<Answer, Fault> {
        let mut answer = Answer::default();
        (self.1)(request.node.name.parse().unwrap(), &mut answer).map(|()| answer)
    }
}

/// Nodes are named by number. A DaemonSet selects on [`KEY`].
struct Cluster {
    planner: LabelPlanner,
    view: View,
    brake: Brake,
    now: i64,
}

fn node(n: usize, keys: &[&str]) -> Arc<Node> {
    let list = (!keys.is_empty())
        .then(|| ("nfd.node.kubernetes.io/feature-labels".to_owned(), keys.join(",")));
    Arc::new(Node {
        name: format!("{n:04}").into(),
        uid: n.to_string().as_str().into(),
        labels: keys.iter().map(|key| (*key, "1")).collect(),
        annotations: list.into_iter().collect(),
        created: -86_400,
        ..Node::default()
    })
}

fn set(answer: &mut Answer, keys: &[&str]) -> Result<(), Fault> {
    keys.iter().try_for_each(|key| answer.set(Kind::Label, key, "1", ""))
}

fn cite(answer: &mut Answer, rule: &str) -> Result<(), Fault> {
    answer.cite(rule, Some(ObjectId::default().into()))
}

impl Cluster {
    fn new(nodes: impl Iterator<Item = Arc<Node>>) -> Self {
        let mut view = View { nodes: nodes.collect(), ..View::default() };
        let (name, node_selector) = ("default/agent".into(), [(KEY, "1")].into_iter().collect());
        view.daemon_sets.push(DaemonSet { name, node_selector, ..DaemonSet::default() }.into());
        let options = Options { enable_taints: true, ..Options::default() };
        Self {
            planner: LabelPlanner::new(options.into(), true),
            view,
            brake: Brake::default(),
            now: 0,
        }
    }

    fn carrying(count: usize) -> Self {
        Self::new((0..count).map(|n| node(n, &[KEY])))
    }

    fn plan_as(&mut self, availability: PolicyAvailability) -> Plan {
        self.planner.plan(
            &self.view,
            BTreeMap::from([("nfd".into(), availability)]),
            &mut self.brake,
            self.now,
        )
    }

    fn plan(&mut self, script: impl Fn(usize, &mut Answer) -> Result<(), Fault>) -> Plan {
        let policy = Box::new(Scripted("nfd".into(), &script));
        self.plan_as(PolicyAvailability::Ready {
            policy,
            is_new: true,
            should_stop: Box::new(|| false),
        })
    }

    /// Plans with two policies, if they are loaded: `nfd` sets nothing, and `other` sets [`KEY`] to 2.
    fn plan_with_other(&mut self, is_nfd_loaded: bool, is_other_loaded: bool) -> Plan {
        let availability = |policy: Scripted<'static>, is_loaded| match is_loaded {
            true => PolicyAvailability::Ready {
                policy: Box::new(policy),
                is_new: true,
                should_stop: Box::new(|| false),
            },
            false => PolicyAvailability::Waiting,
        };
        let nfd = Scripted("nfd".into(), &|_, _| Ok(()));
        let other = Scripted("other".into(), &|_, answer| answer.set(Kind::Label, KEY, "2", ""));
        let all = [
            ("nfd".into(), availability(nfd, is_nfd_loaded)),
            ("other".into(), availability(other, is_other_loaded)),
        ];
        self.planner.plan(&self.view, all.into(), &mut self.brake, self.now)
    }

    fn spent(&self) -> Vec<&String> {
        self.brake.spent().keys().collect()
    }

    /// The first `count` nodes should lose [`KEY`]. Those that may, do. Returns how many are held.
    fn strip(&mut self, count: usize) -> usize {
        let plan = self.plan(|n, answer| set(answer, if n < count { &[] } else { &[KEY] }));
        for n in plan.writes.iter().map(|write| write.node().name.parse().unwrap()) {
            self.view.nodes[n] = node(n, &[]);
        }
        plan.counts.held
    }
}

fn held_keys(plan: &Plan) -> Vec<&str> {
    plan.holds.iter().flat_map(|hold| &hold.keys).map(|key| &*key.name).collect()
}

#[test]
fn the_brake_holds_all_carriers_or_more_than_ten_and_a_tenth() {
    for (carriers, losing, is_held) in [
        (1, 1, false),
        (2, 1, false),
        (2, 2, true),
        (11, 10, false),
        (50, 11, true),
        (200, 20, false),
        (200, 21, true),
    ] {
        let mut cluster = Cluster::carrying(carriers);
        cluster.view.nodes.extend((carriers..1000).map(|n| node(n, &[])));
        let plan = cluster.plan(|n, answer| {
            set(answer, if (losing..carriers).contains(&n) { &[KEY] } else { &[] })
        });
        let want = if is_held { (losing, 0) } else { (0, losing) };
        assert_eq!((plan.counts.held, plan.writes.len()), want, "{losing} of {carriers}");
    }
}

#[test]
fn a_taint_counts_against_the_whole_fleet_and_only_if_it_evicts() {
    for (effect, nodes, held) in [
        (TaintEffect::NoExecute, 20, 0),
        (TaintEffect::NoExecute, 21, 21),
        (TaintEffect::NoSchedule, 200, 0),
    ] {
        let mut cluster = Cluster::new((0..200).map(|n| node(n, &[])));
        let taint = |n, answer: &mut Answer| {
            if n < nodes { answer.set(Kind::Taint(effect), KEY, "", "") } else { Ok(()) }
        };
        assert_eq!(cluster.plan(taint).counts.held, held, "{effect:?} on {nodes}");
    }
}

#[test]
fn the_brake_counts_ten_minutes_and_time_alone_never_releases_it() {
    let mut cluster = Cluster::carrying(100);
    assert_eq!(cluster.strip(8), 0);
    cluster.now = 600;
    assert_eq!(cluster.strip(16), 0);
    cluster.now = 1199;
    assert_eq!(cluster.strip(19), 3);
    cluster.now = 100_000;
    assert_eq!(cluster.strip(19), 3);
    assert_eq!((cluster.strip(16), cluster.strip(19)), (0, 0));
}

#[test]
fn an_approval_covers_what_was_shown_and_nothing_that_comes_after() {
    let mut cluster = Cluster::carrying(100);
    let losing =
        |count| move |n, answer: &mut Answer| set(answer, if n < count { &[] } else { &[KEY] });
    let digest = cluster.plan(losing(20)).holds[0].common.digest.clone();
    cluster.view.approvals.insert(digest.clone(), "first".into());
    let grown = cluster.plan(losing(21));
    assert_eq!((grown.counts.held, cluster.spent()), (21, vec![&digest]));
    assert_eq!(cluster.plan(losing(20)).counts.held, 20, "it has been spent");

    cluster.view.approvals.insert(digest.clone(), "second".into());
    let approved = cluster.plan(losing(20));
    assert_eq!((approved.writes.len(), cluster.spent().len()), (20, 0));
    assert_eq!(cluster.strip(40), 20);
    cluster.plan(losing(40));
    assert_eq!(cluster.spent(), [&digest]);
}

#[test]
fn an_approval_is_spent_although_another_policy_never_answers() {
    let mut cluster = Cluster::carrying(3);
    cluster.view.loading.insert("other".into());
    let plan = |cluster: &mut Cluster, is_loaded| cluster.plan_with_other(is_loaded, false);
    let digest = plan(&mut cluster, true).holds[0].common.digest.clone();
    cluster.view.approvals.insert(digest.clone(), "once".into());
    assert_eq!(plan(&mut cluster, true).writes.len(), 3);

    cluster.planner = Cluster::carrying(3).planner;
    plan(&mut cluster, false);
    assert!(cluster.spent().is_empty(), "after a restart, its own policy has yet to answer");
    assert_eq!(plan(&mut cluster, true).writes.len(), 3);

    cluster.view.nodes = (0..3).map(|n| node(n, &[])).collect();
    plan(&mut cluster, true);
    assert_eq!(cluster.spent(), [&digest]);
    cluster.view.nodes = Cluster::carrying(3).view.nodes;
    assert_eq!(plan(&mut cluster, true).counts.held, 3, "it works once");
}

#[test]
fn an_approval_outlasts_a_restart_in_which_either_policy_behind_its_changes_fails_to_load() {
    for is_nfd_loaded in [false, true] {
        let mut cluster = Cluster::carrying(3);
        let digest = cluster.plan_with_other(true, true).holds[0].common.digest.clone();
        cluster.view.approvals.insert(digest, "once".into());
        assert_eq!(cluster.plan_with_other(true, true).writes.len(), 3);

        cluster.planner = Cluster::carrying(3).planner;
        cluster.plan_with_other(is_nfd_loaded, !is_nfd_loaded);
        assert_eq!(cluster.plan_with_other(true, true).writes.len(), 3, "{is_nfd_loaded}");
    }
}

#[test]
fn a_policy_that_never_answers_keeps_only_the_approvals_of_its_own_holds() {
    let mut cluster = Cluster::new([node(0, &[])].into_iter());
    cluster.view.earlier_holds.insert("own".into(), "other".into());
    cluster.view.approvals = ["own", "stale"].map(|digest| (digest.into(), "once".into())).into();
    cluster.plan_with_other(true, false);
    assert_eq!(cluster.spent(), ["stale"]);
}

#[test]
fn a_slow_policys_edit_counts_only_once_every_node_has_been_asked() {
    let mut cluster = Cluster::carrying(30);
    cluster.strip(0);
    let asked = Cell::new(0);
    let script = |_, _: &mut Answer| {
        asked.set(asked.get() + 1);
        Ok(())
    };
    for turn in 1..=6 {
        let policy = Box::new(Scripted("nfd".into(), &script));
        let should_stop = Box::new(|| asked.get() == turn * 5);
        let plan =
            cluster.plan_as(PolicyAvailability::Ready { policy, is_new: turn == 1, should_stop });
        let want = if turn < 6 { (1, 0) } else { (0, 30) };
        assert_eq!(((plan.unfinished.len(), plan.counts.held), plan.writes.len()), (want, 0));
    }
    assert_eq!(cluster.plan_as(PolicyAvailability::Waiting).counts.held, 30);
}

#[test]
fn a_braked_rule_still_labels_new_nodes_and_repairs_old_ones() {
    let (b, c) = ("example.com/b", "example.com/c");
    let mut cluster = Cluster::new((0..2).map(|n| node(n, &[KEY, b])));
    cluster.plan(|_, answer| cite(answer, "rule").and_then(|()| set(answer, &[KEY, b])));
    let mut damaged = Node::clone(&cluster.view.nodes[1]);
    damaged.labels = damaged.labels.without(|key| key == b);
    *cluster.view.nodes = vec![node(0, &[KEY, b]), damaged.into(), node(2, &[])];

    let plan = cluster.plan(|_, answer| cite(answer, "rule").and_then(|()| set(answer, &[b, c])));
    let written = plan.writes.iter().flat_map(|write| {
        let free = write.changes().filter(|(_, is_held)| !is_held);
        free.map(|(change, _)| (&*write.node().name, &*change.key.name))
    });
    assert_eq!(written.collect::<Vec<_>>(), [("0001", b), ("0002", b), ("0002", c)]);
    assert_eq!(held_keys(&plan), [KEY, c]);
}

#[test]
fn a_failed_source_holds_what_is_its_own_or_cannot_be_traced() {
    let (own, others) = ("example.com/own", "example.com/others");
    for (failing, is_remembered, want) in [
        ("first", true, &[own][..]),
        ("first, renamed", true, &[own]),
        ("first", false, &[others, own]),
    ] {
        let mut cluster = Cluster::new([node(0, &[others, own])].into_iter());
        if is_remembered {
            cluster.plan(|_, answer| {
                cite(answer, "first").and_then(|()| set(answer, &[own]))?;
                cite(answer, "second").and_then(|()| set(answer, &[others]))
            });
        }
        let plan = cluster.plan(|_, answer| {
            cite(answer, failing).and_then(|()| answer.partial_source("it failed"))?;
            cite(answer, "second").and_then(|()| set(answer, &["example.com/new"]))
        });
        assert_eq!((held_keys(&plan), plan.writes.len()), (want.to_vec(), 1), "{failing}");
    }
}

#[test]
fn with_no_features_keys_may_be_added_but_not_taints() {
    let mut cluster = Cluster::carrying(1);
    let plan = cluster.plan(|_, answer| {
        answer.has_read_features = true;
        answer.set(Kind::Label, KEY, "changed", "")?;
        answer.set(Kind::Label, "example.com/new", "1", "")?;
        answer.set(Kind::Taint(TaintEffect::NoSchedule), "example.com/taint", "", "")
    });
    assert_eq!(held_keys(&plan), [KEY, "example.com/taint"]);
    let patch = plan.writes[0].patch(&Options::default()).unwrap().1.to_string();
    assert!(
        patch.contains("example.com/a,example.com/new") && !patch.contains("changed"),
        "{patch}"
    );
}

#[test]
fn a_policy_that_fails_is_off_or_is_waiting_moves_nothing() {
    let mut cluster = Cluster::carrying(1);
    let failed = cluster.plan(|_, _| Err(Fault::Failed("no".into())));
    assert!(failed.problems[0].is_failure);
    for plan in [
        failed,
        cluster.plan_as(PolicyAvailability::Off),
        cluster.plan_as(PolicyAvailability::Waiting),
    ] {
        assert_eq!((plan.counts.differing, plan.writes.len()), (0, 0));
    }
}

#[test]
fn a_carrier_that_nothing_is_known_of_does_not_let_the_rest_be_stripped() {
    for is_partial in [false, true] {
        let plan = Cluster::carrying(8).plan(|n, answer| match n {
            0 if is_partial => answer.partial("", "unsure"),
            0 => Err(Fault::Failed("no".into())),
            _ => Ok(()),
        });
        assert_eq!((plan.holds[0].common.nodes.len(), plan.writes.len()), (7, 0));
    }
}

#[test]
fn taints_with_different_keys_are_counted_together() {
    let mut cluster = Cluster::new((0..50).map(|n| node(n, &[])));
    let plan = cluster.plan(|n, answer| {
        answer.set(Kind::Taint(TaintEffect::NoExecute), &format!("example.com/{n}"), "", "")
    });
    assert_eq!((plan.holds.len(), plan.counts.held), (1, 50));
}

#[test]
fn after_a_restart_a_failed_source_still_holds_the_value_that_it_had_overridden() {
    let script = |_, answer: &mut Answer| {
        cite(answer, "earlier").and_then(|()| answer.set(Kind::Label, KEY, "uncovered", ""))?;
        cite(answer, "later").and_then(|()| answer.partial_source("it failed"))
    };
    assert_eq!(held_keys(&Cluster::carrying(1).plan(script)), [KEY]);

    // But a value that was ours, and that someone has changed by hand, is put back.
    let mut cluster = Cluster::carrying(1);
    let tampered = cluster.view.nodes[0].clone();
    cluster.view.nodes[0] =
        Node { labels: [(KEY, "uncovered")].into_iter().collect(), ..(*tampered).clone() }.into();
    cluster.plan(script);
    cluster.view.nodes[0] = tampered;
    assert_eq!(cluster.plan_as(PolicyAvailability::Waiting).writes.len(), 1);
}

#[test]
fn a_failed_source_does_not_hold_the_keys_of_another_object_that_is_deleted() {
    let mut cluster = Cluster::carrying(1);
    let failing = |answer: &mut Answer| {
        cite(answer, "rule").and_then(|()| answer.partial_source("it failed"))
    };
    let other = Arc::new(ObjectId { name: "other".into(), ..ObjectId::default() });
    cluster.plan(|_, answer| {
        answer.cite("rule", Some(other.clone())).and_then(|()| set(answer, &[KEY]))?;
        failing(answer)
    });
    let plan = cluster.plan(|_, answer| failing(answer));
    assert_eq!((plan.holds.len(), plan.writes.len()), (0, 1));
}

#[test]
fn a_round_ends_although_calls_time_out_for_longer_than_they_wait_to_be_retried() {
    let mut cluster = Cluster::new((0..20).map(|n| node(n, &[])));
    let script = |n, answer: &mut Answer| match n {
        0..10 => Err(Fault::TimedOut(std::time::Duration::from_secs(5))),
        _ => set(answer, &[KEY]),
    };
    let writes = (0..20).map(|turn| {
        cluster.now += 5;
        let (policy, mut calls) = (Box::new(Scripted("nfd".into(), &script)), 0..1);
        let should_stop = Box::new(move || calls.next().is_none());
        cluster
            .plan_as(PolicyAvailability::Ready { policy, is_new: turn == 0, should_stop })
            .writes
            .len()
    });
    assert_eq!(writes.max(), Some(10));
}

#[test]
fn a_key_stays_with_an_owner_that_is_unsure_of_it() {
    let mut cluster = Cluster::carrying(1);
    let (unsure, eager) = (
        |_, answer: &mut Answer| answer.partial("", "unsure"),
        |_, answer: &mut Answer| set(answer, &[KEY]),
    );
    let ready = |name: &str, script| {
        let policy = Box::new(Scripted(name.into(), script));
        (
            name.into(),
            PolicyAvailability::Ready { policy, is_new: true, should_stop: Box::new(|| false) },
        )
    };
    let plan = cluster.planner.plan(
        &cluster.view,
        [ready("nfd", &unsure), ready("other", &eager)].into(),
        &mut cluster.brake,
        0,
    );
    assert_eq!((&*plan.problems[0].reason, plan.writes.len()), ("KeyClash", 0));
}

#[test]
fn no_policy_can_fill_a_nodes_annotations() {
    let flood = |_, answer: &mut Answer| {
        (0..300).try_for_each(|n| {
            answer.set(Kind::Annotation, &format!("example.com/{n}"), &"x".repeat(1024), "")
        })
    };
    let plan = Cluster::new([node(0, &[])].into_iter()).plan(flood);
    assert!((100..128).contains(&plan.writes[0].changes().count()));
    assert!(plan.problems[0].message.contains("131072 bytes"));
}

#[test]
fn the_brake_stays_on_while_its_changes_are_in_doubt() {
    let mut cluster = Cluster::carrying(100);
    for sure in [100, 0, 1] {
        let plan = cluster.plan(|n, answer| match n {
            50.. => set(answer, &[KEY]),
            _ if n < sure => Ok(()),
            _ => answer.partial("", "its features are gone"),
        });
        assert_eq!((plan.holds.len(), plan.counts.held, plan.writes.len()), (1, 50, 0));
    }
}
