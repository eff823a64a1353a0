//! The incremental planner, with the whole-fleet planner as its oracle.

use nodeward_jobs::labels::planner::{FeatureObject, FeatureSet, Write};
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::node::Cordon;
use serde_json::json;

use super::*;

const OTHER: &str = "example.com/other";
const POLICIES: [&str; 2] = ["nfd", "extra"];

/// A linear congruential generator, so that a seed names a sequence of changes.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }
}

/// A policy that does what the UID of a node's last NodeFeature says, shifted by its own version.
struct ByFeatures(Text, usize);

impl Policy<Labels> for ByFeatures {
    fn name(&self) -> &Text {
        &self.0
    }

    fn decide(&mut self, request: &Request) -> Result<Answer, Fault> {
        let mut answer = Answer::default();
        (answer.has_read_node, answer.has_read_features) = (true, true);
        let last = request.features.objects().last();
        let choice = last.map_or(0, |object| object.uid.parse().unwrap());
        let key = if &*self.0 == "nfd" { KEY } else { OTHER };
        match choice + self.1 {
            4 => {}
            5 => set(&mut answer, &[KEY, OTHER])?,
            6 => answer.partial("", "unsure")?,
            7 => answer.warn("Odd", "it is odd").and_then(|()| set(&mut answer, &[key]))?,
            8 => return Err(Fault::TimedOut(std::time::Duration::from_secs(1))),
            9 => answer.set(Kind::Taint(TaintEffect::NoExecute), key, "", "")?,
            2 | 3 => {
                answer.join_group(ObjectId::default().into(), "")?;
                set(&mut answer, &[key])?;
            }
            _ => set(&mut answer, &[key])?,
        }
        Ok(answer)
    }
}

fn features(node: &Text, namespace: &str, name: &str, choice: usize) -> FeatureObject {
    FeatureObject {
        namespace: namespace.into(),
        name: name.into(),
        uid: choice.to_string().into(),
        node: Some(node.clone()),
        content: Ok(FeatureSet::default()),
    }
}

fn publish(view: &mut View, object: FeatureObject) {
    let id = |it: &FeatureObject| format!("{}/{}", it.namespace, it.name);
    match view.features.binary_search_by_key(&id(&object), |it| id(it)) {
        Ok(index) => view.features[index] = object.into(),
        Err(index) => view.features.insert(index, object.into()),
    }
}

fn put(view: &mut View, node: Arc<Node>) {
    match view.nodes.binary_search_by(|it| it.name.cmp(&node.name)) {
        Ok(index) => view.nodes[index] = node,
        Err(index) => view.nodes.insert(index, node),
    }
}

/// Returns the node with the changes to its labels and tracking annotations made.
fn patched(write: &Write, options: &Options) -> Arc<Node> {
    let mut node = Node::clone(write.node());
    for step in write.patch(options).unwrap().1.as_array().unwrap() {
        let (map, key) = match step["path"].as_str().unwrap().split('/').collect::<Vec<_>>()[..] {
            _ if step["op"] == "test" => continue,
            [_, _, "labels", key] => (&mut node.labels, key.replace("~1", "/")),
            [_, _, "annotations", key] => (&mut node.annotations, key.replace("~1", "/")),
            _ => continue,
        };
        let kept = map.without(|other| other == key);
        *map = kept.iter().chain(step["value"].as_str().map(|value| (&*key, value))).collect();
    }
    node.into()
}

fn change_an_object(view: &mut View, random: &mut Random) {
    let n = random.below(16);
    let mut new = Node::clone(&node(n, &[]));
    let name = new.name.clone();
    let mut old = view.nodes.iter().find(|it| it.name == name).map_or(&new, |it| it).clone();
    match random.below(16) {
        0 => view.nodes.retain(|it| it.name != name),
        1 => {
            (new.uid, new.created) = (format!("{n}-{}", random.below(3)).as_str().into(), 0);
            put(view, new.into());
        }
        2 => put(view, node(n, &[KEY])),
        3 => put(view, Node { labels: [("skip", "1")].into_iter().collect(), ..old }.into()),
        4 => put(view, Node { cordon: Some(Cordon::Ours), ..old }.into()),
        5 => put(view, Node { unreadable: Some("bad".into()), ..old }.into()),
        6 | 7 => {
            (old.cordon, old.unreadable) = (None, None);
            put(view, old.into());
        }
        8 => view.features.retain(|it| it.node.as_ref().is_some_and(|node| *node != name)),
        9 => {
            let mut object = features(&name, "a-b", &format!("x{}", n % 3), random.below(10));
            match random.below(3) {
                0 => object.node = None,
                1 => object.content = Err("bad".into()),
                _ => {}
            }
            publish(view, object);
        }
        10..13 => publish(view, features(&name, "a", &name, random.below(10))),
        _ => publish(view, features(&name, "a", &name, 0)),
    }
}

/// Describes all of a plan that writes and the status are made from.
fn describe(plan: &Plan, options: &Options) -> String {
    let writes = plan.writes.iter().map(|it| (&it.node().name, it.patch(options), it.is_routine()));
    format!(
        "{:?}\n{:?}\n{:?}",
        writes.collect::<Vec<_>>(),
        (plan.counts, &plan.holds, &plan.problems, &plan.unreadable_nodes, &plan.unusable_features),
        (
            (&plan.search, plan.awaits_search, plan.is_missing_harmless),
            (&plan.unfinished, &plan.unanswered, plan.again_at),
        ),
    )
}

#[test]
fn random_changes_give_the_same_plans_incrementally_as_from_the_whole_fleet() {
    let node_selector = LabelSelector::parse("!skip").unwrap();
    let options = Arc::new(Options { enable_taints: true, node_selector, ..Options::default() });
    let (mut passes_that_skipped, mut passes_with_holds) = (0, 0);
    for seed in 0..20 {
        let mut random = Random(seed);
        let Cluster { mut view, mut now, .. } = Cluster::carrying(12);
        for node in view.nodes.clone().iter() {
            publish(&mut view, features(&node.name, "a", &node.name, 0));
        }
        let new = || (LabelPlanner::new(options.clone(), true), Brake::default());
        let ((mut whole, mut whole_brake), (mut incremental, mut brake)) = (new(), new());
        let (mut modes, mut versions, mut last_groups) = ([9, 9], [0, 0], Vec::new());
        let listed: Vec<_> = (0..8).map(|n| format!("{:04}", n * 2)).collect();

        for step in 0..120 {
            let mut is_new = [false; 2];
            let policy = random.below(2);
            match random.below(30) {
                0..3 => modes[policy] = random.below(7),
                3 => (versions[policy], is_new[policy]) = ([0, 0, 2, 4][random.below(4)], true),
                4 => now += [31, 301, 700][random.below(3)],
                5 if view.missing.is_empty() => _ = view.missing.insert("nfd".into(), "x".into()),
                5..9 => view.missing.clear(),
                9 => [&mut whole, &mut incremental].into_iter().for_each(LabelPlanner::record_edit),
                _ => (0..random.below(3)).for_each(|_| change_an_object(&mut view, &mut random)),
            }
            let calls = if random.below(8) == 0 { random.below(4) } else { usize::MAX };
            let policies = || {
                let present = (0..2).filter(|&index| modes[index] != 0);
                let each = present.map(|index| {
                    let (name, mut calls) = (Text::from(POLICIES[index]), 0..calls);
                    let availability = match modes[index] {
                        1 => PolicyAvailability::Off,
                        2 => PolicyAvailability::Waiting,
                        _ => PolicyAvailability::Ready {
                            policy: Box::new(ByFeatures(name.clone(), versions[index])),
                            is_new: is_new[index],
                            should_stop: Box::new(move || calls.next().is_none()),
                        },
                    };
                    (name, availability)
                });
                each.collect()
            };

            let at = format!("seed {seed}, step {step}");
            let counts = incremental.third_party_counts(&view).clone();
            let want = whole.plan(&view, policies(), &mut whole_brake, now);
            let got = incremental.plan_incrementally(&view, policies(), &mut brake, now);
            assert_eq!(describe(&got, &options), describe(&want, &options), "{at}");
            assert_eq!(json!(brake), json!(whole_brake), "{at}");
            assert_eq!(counts, *whole.third_party_counts(&view), "{at}");
            let groups = |planner: &LabelPlanner| {
                POLICIES.map(|name| planner.group(name, &ObjectId::default(), &listed)).to_vec()
            };
            if got.have_groups_changed || step == 0 {
                last_groups = groups(&incremental);
            }
            assert_eq!(last_groups, groups(&whole), "{at}");
            passes_that_skipped += usize::from(got.visited < want.visited);
            passes_with_holds += usize::from(!got.holds.is_empty());

            for write in &want.writes {
                // A write that is counted many times over freezes its keys.
                for _ in 0..[0, 1, 1, 1, 1, 10][random.below(6)] {
                    whole.record_write(write, now);
                    incremental.record_write(write, now);
                    put(&mut view, patched(write, &options));
                }
            }
            let found = Vec::from_iter((random.below(2) == 0).then(|| Text::from("Pod a/b")));
            for planner in [&mut whole, &mut incremental] {
                let each =
                    want.search.iter().map(|key| (key.clone(), found.iter().cloned().collect()));
                planner.record_search(each.collect(), now);
            }
            if let Some(hold) = want.holds.first().filter(|_| random.below(3) == 0) {
                view.approvals.insert(hold.common.digest.clone(), step.to_string());
            }
        }
    }
    assert!(passes_that_skipped > 400, "only {passes_that_skipped} passes skipped a node");
    assert!(passes_with_holds > 40, "only {passes_with_holds} passes had a hold");
}

#[test]
fn a_join_visits_only_the_node_that_joins() {
    let mut cluster = Cluster::new((0..500).map(|n| node(n * 2, &[KEY])));
    let pass = |Cluster { planner, view, brake, .. }: &mut Cluster| {
        let policy = Box::new(ByFeatures("nfd".into(), 0));
        let ready =
            PolicyAvailability::Ready { policy, is_new: false, should_stop: Box::new(|| false) };
        planner.plan_incrementally(view, [("nfd".into(), ready)].into(), brake, 0)
    };
    let cost = |plan: &Plan| (plan.visited, plan.writes.len(), plan.have_groups_changed);
    assert_eq!(cost(&pass(&mut cluster)), (500, 0, true));
    assert_eq!(cost(&pass(&mut cluster)), (0, 0, false));

    let joining = node(501, &[]);
    put(&mut cluster.view, joining.clone());
    let joined = pass(&mut cluster);
    assert_eq!(cost(&joined), (1, 1, false));
    put(&mut cluster.view, patched(&joined.writes[0], &Options::default()));
    assert_eq!(cost(&pass(&mut cluster)), (1, 0, false));
    publish(&mut cluster.view, features(&joining.name, "a", &joining.name, 0));
    assert_eq!(cost(&pass(&mut cluster)), (1, 0, false));
    assert_eq!(cost(&pass(&mut cluster)), (0, 0, false));
}
