//! What the brake guards, what it expects, and what outlasts the evidence for a hold.

use nodeward_jobs::labels::planner::{FeatureObject, FeatureSet};
use nodeward_model::node::Cordon;
use nodeward_model::selector::NodeSelector;

use super::*;

const OTHER: &str = "example.com/other";

type Script<'a> = &'a dyn Fn(usize, &mut Answer) -> Result<(), Fault>;

impl Cluster {
    /// The policy is the one of the last plan, so it is asked only about nodes that have changed.
    fn replan(&mut self, script: Script) -> Plan {
        let policy = Box::new(Scripted("nfd".into(), script));
        self.plan_as(PolicyAvailability::Ready {
            policy,
            is_new: false,
            should_stop: Box::new(|| false),
        })
    }

    /// Answers the search that a plan asks for.
    fn find(&mut self, plan: &Plan, dependents: &[&str]) {
        let found = || dependents.iter().map(|&name| name.into()).collect();
        self.planner.record_search(
            plan.search.iter().map(|key| (key.clone(), found())).collect(),
            self.now,
        );
    }

    /// As after a failover: only the ledger is left.
    fn restart(&mut self) {
        self.planner = Cluster::new([].into_iter()).planner;
        self.brake = serde_json::from_value(serde_json::json!(self.brake)).unwrap();
    }

    fn edit_nodes(&mut self, edit: impl Fn(&mut Node)) {
        self.view.nodes.iter_mut().for_each(|node| edit(Arc::make_mut(node)));
    }

    /// Every node publishes a NodeFeature that differs from its last.
    fn publish(&mut self, version: &str) {
        let each = self.view.nodes.iter().map(|node| FeatureObject {
            namespace: "".into(),
            name: node.name.clone(),
            uid: version.into(),
            node: Some(node.name.clone()),
            content: Ok(FeatureSet::default()),
        });
        self.view.features = each.map(Arc::new).collect();
    }
}

fn from_features(keys: &'static [&str]) -> impl Fn(usize, &mut Answer) -> Result<(), Fault> {
    move |_, answer| {
        answer.has_read_features = true;
        set(answer, keys)
    }
}

#[test]
fn a_wide_change_waits_for_a_search_and_is_held_only_if_that_finds_something() {
    for (dependents, holds, writes) in [(&[][..], 0, 20), (&["Deployment default/web"], 1, 0)] {
        let mut cluster = Cluster::new((0..20).map(|n| node(n, &[OTHER])));
        let first = cluster.plan(|_, _| Ok(()));
        assert_eq!((first.holds.len(), first.writes.len(), first.search.len()), (0, 0, 1));

        cluster.find(&first, dependents);
        let plan = cluster.replan(&|_, _| Ok(()));
        assert_eq!((plan.holds.len(), plan.writes.len(), plan.search.len()), (holds, writes, 0));
    }
}

#[test]
fn a_narrow_change_needs_no_search_and_an_old_search_lets_no_wide_one_through() {
    let mut cluster = Cluster::new((0..20).map(|n| node(n, &[OTHER])));
    let narrow = cluster.plan(|n, answer| set(answer, if n < 5 { &[] } else { &[OTHER] }));
    assert_eq!((narrow.writes.len(), narrow.search.len()), (5, 0));

    let first = cluster.plan(|_, _| Ok(()));
    cluster.find(&first, &[]);
    cluster.now = 120;
    let later = cluster.replan(&|_, _| Ok(()));
    assert_eq!((later.writes.len(), later.search.len()), (0, 1));
}

#[test]
fn a_hold_outlasts_what_depended_on_it_and_keeps_its_digest() {
    let mut cluster = Cluster::new((0..20).map(|n| node(n, &[KEY, OTHER])));
    cluster.plan(|_, answer| cite(answer, "rule").and_then(|()| set(answer, &[KEY, OTHER])));
    let first = cluster.plan(|_, _| Ok(()));
    assert_eq!(held_keys(&first), [KEY, OTHER]);

    cluster.view.daemon_sets.clear();
    for now in [1, 1000, 2000] {
        cluster.now = now;
        let plan = cluster.replan(&|_, _| Ok(()));
        assert_eq!(plan.holds[0].common, first.holds[0].common);
        assert!(plan.writes.is_empty() && !plan.awaits_search);
        cluster.find(&plan, &[]);
        if now == 1000 {
            cluster.restart();
        }
    }
}

#[test]
fn a_hold_outlasts_a_time_when_its_policy_fails_everywhere() {
    let mut cluster = Cluster::carrying(100);
    assert_eq!((cluster.strip(8), cluster.strip(11)), (0, 3));
    cluster.now = 1000;
    cluster.plan(|_, _| Err(Fault::Failed("no".into())));
    assert_eq!(cluster.strip(11), 3);
}

#[test]
fn an_approval_is_carried_on_after_a_restart_half_way() {
    let mut cluster = Cluster::carrying(100);
    let digest = cluster.plan(|_, _| Ok(())).holds[0].common.digest.clone();
    cluster.view.approvals.insert(digest, "now".into());
    cluster.plan(|_, _| Ok(()));
    (0..50).for_each(|n| cluster.view.nodes[n] = node(n, &[]));
    cluster.restart();
    let plan = cluster.plan(|_, _| Ok(()));
    assert_eq!((plan.holds.len(), plan.writes.len()), (0, 50));
}

#[test]
fn what_a_nodes_own_maintenance_changes_is_not_braked_and_an_edit_after_it_is() {
    let cordon: fn(&mut Node) = |node| node.cordon = Some(Cordon::Theirs);
    let reboot: fn(&mut Node) = |node| node.boot_id = "second".into();
    let nothing: fn(&mut Node) = |_| ();
    for (why, maintain, seconds_later, is_edit, held) in [
        ("cordoned", cordon, 0, false, 0),
        ("rebooted", reboot, 599, false, 0),
        ("rebooted long ago", reboot, 600, false, 20),
        ("not maintained", nothing, 0, false, 20),
        ("the rule was edited", reboot, 0, true, 20),
    ] {
        let mut cluster = Cluster::carrying(20);
        cluster.edit_nodes(|node| node.boot_id = "first".into());
        cluster.publish("old");
        cluster.plan(from_features(&[KEY]));
        cluster.edit_nodes(maintain);
        cluster.replan(&from_features(&[KEY]));

        cluster.now = seconds_later;
        cluster.publish("new");
        let plan = if is_edit {
            cluster.plan(from_features(&[]))
        } else {
            cluster.replan(&from_features(&[]))
        };
        assert_eq!((plan.counts.held, plan.writes.len()), (held, 20 - held), "{why}");
    }
}

#[test]
fn a_new_leader_expects_a_change_on_a_node_that_is_out_only_if_no_other_has_it() {
    for (losing, held) in [(2, 0), (3, 3)] {
        let mut cluster =
            Cluster::new((0..3).map(|n| node(n, if n < losing { &[KEY] } else { &[] })));
        cluster.edit_nodes(|node| node.cordon = (&*node.name != "0002").then_some(Cordon::Ours));
        assert_eq!(cluster.plan(|_, _| Ok(())).counts.held, held);
    }
}

#[test]
fn a_node_feature_that_disappears_is_no_part_of_a_nodes_maintenance() {
    let mut cluster = Cluster::carrying(20);
    cluster.edit_nodes(|node| node.cordon = Some(Cordon::Theirs));
    cluster.publish("own");
    let own = cluster.view.features.clone();
    cluster.publish("vendor");
    cluster.view.features.extend(own.iter().cloned());
    cluster.plan(from_features(&[KEY]));
    cluster.view.features = own;
    assert_eq!(cluster.replan(&from_features(&[])).counts.held, 20);
}

#[test]
fn a_change_in_doubt_stays_held_when_a_search_lets_the_others_go() {
    let mut cluster = Cluster::new((0..20).map(|n| node(n, &[OTHER])));
    let script =
        |n, answer: &mut Answer| if n == 0 { answer.partial("", "unsure") } else { Ok(()) };
    let first = cluster.plan(script);
    cluster.find(&first, &[]);
    let plan = cluster.replan(&script);
    assert_eq!((plan.counts.held, plan.writes.len()), (1, 19));
}

#[test]
fn no_search_is_wanted_for_a_policy_that_has_been_turned_off() {
    let mut cluster = Cluster::new((0..20).map(|n| node(n, &[OTHER])));
    assert_eq!(cluster.plan(|_, _| Ok(())).search.len(), 1);
    assert_eq!(cluster.plan_as(PolicyAvailability::Off).search.len(), 0);
}

#[test]
fn what_is_missing_is_waited_for_until_answers_without_it_change_nothing() {
    let mut cluster = Cluster::carrying(1);
    cluster.plan(|_, answer| set(answer, &[KEY]));
    cluster.view.missing.insert("nfd".into(), "the rules have gone".into());
    assert!(
        !cluster.plan_as(PolicyAvailability::Waiting).is_missing_harmless,
        "its answers are older"
    );

    let plan = cluster.plan(|_, _| Ok(()));
    assert_eq!((plan.is_missing_harmless, plan.counts.held), (false, 1));
    cluster.find(&plan, &["Deployment default/web"]);
    let hold = cluster.replan(&|_, _| Ok(())).holds.remove(0).common;
    assert!(hold.message.starts_with("keys would be removed"), "{}", hold.message);
    assert!(hold.dependents.contains("Deployment default/web"));
    cluster.view.nodes[0] = node(0, &[]);
    assert!(cluster.replan(&|_, _| Ok(())).is_missing_harmless);
}

#[test]
fn an_addition_that_makes_a_daemon_set_leave_is_held_except_on_nodes_that_join() {
    for (operator, values, held) in
        [("DoesNotExist", "[]", 20), ("NotIn", r#"["1"]"#, 20), ("NotIn", r#"["2"]"#, 0)]
    {
        let term = format!(r#"{{"key": "{KEY}", "operator": "{operator}", "values": {values}}}"#);
        let json = format!(r#"{{"nodeSelectorTerms": [{{"matchExpressions": [{term}]}}]}}"#);
        let cluster = || {
            let mut cluster = Cluster::new((0..20).map(|n| node(n, &[])));
            let daemon_set = Arc::get_mut(&mut cluster.view.daemon_sets[0]).unwrap();
            daemon_set.node_selector = Default::default();
            daemon_set.required_affinity = Some(NodeSelector::from_json(json.clone()).unwrap());
            cluster
        };
        let mut edited = cluster();
        assert_eq!(edited.plan(|_, answer| set(answer, &[KEY])).counts.held, held, "{term}");
        edited.view.daemon_sets.clear();
        assert_eq!(edited.replan(&from_features(&[KEY])).counts.held, held, "it is being replaced");

        let mut growing = cluster();
        let on_new = |n, answer: &mut Answer| match n {
            20.. => set(answer, &[KEY])
                .and_then(|()| answer.set(Kind::Taint(TaintEffect::NoExecute), KEY, "", "")),
            _ => Ok(()),
        };
        growing.plan(on_new);
        let joining = |n| Node { created: 0, ..Node::clone(&node(n, &[])) }.into();
        growing.view.nodes.extend((20..50).map(joining));
        // The leader changes before their features arrive.
        growing.restart();
        growing.plan(from_features(&[]));
        growing.publish("first");
        let plan = growing.replan(&on_new);
        assert_eq!((plan.counts.held, plan.writes.len()), (0, 30), "{term}");
    }
}

#[test]
fn a_resource_may_grow_widely_and_not_shrink() {
    for (amount, writes) in [("8", 20), ("2", 0)] {
        let mut cluster = Cluster::new((0..20).map(|n| node(n, &[])));
        cluster.edit_nodes(|node| {
            node.capacity = [(KEY, "4")].into_iter().collect();
            node.annotations =
                [("nfd.node.kubernetes.io/extended-resources", KEY)].into_iter().collect();
        });
        let plan = cluster.plan(|_, answer| answer.set(Kind::Resource, KEY, amount, ""));
        assert_eq!(plan.writes.len(), writes, "{amount}");
    }
}

#[test]
fn a_key_that_flaps_is_frozen_and_reported_until_it_is_calm_or_a_rule_is_edited() {
    let wants = |_, answer: &mut Answer| set(answer, &[OTHER]);
    // Every write is undone at once. Returns how many were made, and whether that is reported.
    let fight = |cluster: &mut Cluster| {
        let plans = (0..50).map(|_| {
            let plan = cluster.plan(wants);
            plan.writes.iter().for_each(|write| cluster.planner.record_write(write, cluster.now));
            (plan.writes.len(), plan.problems.iter().any(|it| &*it.reason == "KeyFlapping"))
        });
        plans.reduce(|(all, _), (writes, is_reported)| (all + writes, is_reported)).unwrap()
    };
    let mut cluster = Cluster::new([node(0, &[])].into_iter());
    assert_eq!(fight(&mut cluster), (10, true));
    cluster.now = 300;
    assert_eq!(fight(&mut cluster), (1, true));
    cluster.planner.record_edit();
    assert_eq!(fight(&mut cluster), (10, true));

    (cluster.now, cluster.view.nodes[0]) = (660, node(0, &[OTHER]));
    assert_eq!(cluster.plan(wants).problems, []);
}
