//! The CIDR planner with an index that is kept from pass to pass, against the one that reads every node.

use std::sync::Arc;

use nodeward_jobs::cidr::planner::{
    AddressIndex, Blocks, COOL_DOWN, Cidr, Claim, Limits, Plan, Range, ServiceRange, View,
    node_problems, plan, plan_indexed,
};
use nodeward_model::list::List;
use nodeward_model::node::Node;
use nodeward_model::policy::{Fault, Hook};
use nodeward_model::prefix::{Family, PodCidr, Prefix};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::allocator::{any_prefix, any_ranges, config, land};
use crate::support::{Scripted, node, with_cidrs};

#[derive(Clone, Debug)]
enum Step {
    /// A node registers, in place of any that has its name. Someone else may have given it CIDRs.
    Join(u8, Vec<Prefix>),
    Delete(Index),
    Edit(Index, Edit),
    /// A patch that was sent at any time in the past arrives.
    Land(Index),
    /// The informer lists again, and every node has a new address in memory.
    Relist,
    SetRanges(Vec<Range>),
    SetServices(Vec<Prefix>),
    Wait(i64),
    /// A pass updates the index, and then stores nothing.
    BlockedPass,
    /// A pass runs, and is cut short after one policy call if this is true.
    Pass(bool),
}

#[derive(Clone, Debug)]
enum Edit {
    Rack(u8),
    Cidrs(Vec<Prefix>),
    CopyCidrsOf(Index),
    MalformedCidr(&'static str),
    ToggleDeleting,
    ToggleUnreadable,
}

fn any_step() -> impl Strategy<Value = Step> {
    let cidrs = || vec(any_prefix(0..7), 0..3);
    let edit = prop_oneof![
        4 => (0..4u8).prop_map(Edit::Rack),
        1 => cidrs().prop_map(Edit::Cidrs),
        1 => any::<Index>().prop_map(Edit::CopyCidrsOf),
        1 => prop_oneof![Just("nonsense"), Just("10.0.0.9/30")].prop_map(Edit::MalformedCidr),
        1 => Just(Edit::ToggleDeleting),
        1 => Just(Edit::ToggleUnreadable),
    ];
    prop_oneof![
        8 => (0..12u8).prop_map(|name| Step::Join(name, Vec::new())),
        2 => (0..12u8, cidrs()).prop_map(|(name, cidrs)| Step::Join(name, cidrs)),
        4 => any::<Index>().prop_map(Step::Delete),
        8 => (any::<Index>(), edit).prop_map(|(which, edit)| Step::Edit(which, edit)),
        10 => any::<Index>().prop_map(Step::Land),
        1 => Just(Step::Relist),
        1 => any_ranges().prop_map(Step::SetRanges),
        1 => cidrs().prop_map(Step::SetServices),
        2 => (0..COOL_DOWN).prop_map(Step::Wait),
        2 => Just(Step::BlockedPass),
        16 => prop::bool::weighted(0.2).prop_map(Step::Pass),
    ]
}

/// Prefers every range, fails for rack 3, and writes down all that it can learn about other nodes.
fn recording_policy(seen: &mut Vec<String>) -> Scripted<'_> {
    Scripted::new(|request, answer| {
        let (rack, allocations) = (request.node.labels.get("rack"), &request.allocations);
        let size = Cidr::size(request);
        seen.push(format!(
            "{size} {:?}",
            ["0", "1", "2"].map(|it| allocations.held_by("rack", it))
        ));
        for range in allocations.ranges() {
            for &blocks in &range.families {
                let held = allocations.blocks_held_by(blocks, "rack", rack);
                seen.push(format!("{held:?} {:?}", allocations.usage(blocks)));
            }
            answer.prefer(&range.name, "")?;
        }
        if rack == Some("3") { Err(Fault::OutOfFuel(1)) } else { Ok(()) }
    })
}

/// A cluster and its controller.
#[derive(Default)]
struct Simulation {
    view: View,
    index: AddressIndex,
    /// The nodes that the last complete pass saw.
    earlier: List<Node>,
    last: Plan,
    sent: Vec<Claim>,
    joins: usize,
    now: i64,
}

impl Simulation {
    fn step(&mut self, step: Step) {
        let nodes = &mut *self.view.nodes;
        match step {
            Step::Join(name, cidrs) => {
                self.joins += 1;
                let (name, uid) = (name.to_string(), self.joins.to_string().as_str().into());
                nodes.retain(|node| *node.name != name);
                nodes.push(with_cidrs(&Node { uid, ..Node::clone(&node(&name)) }, &cidrs));
                nodes.sort_by(|a, b| a.name.cmp(&b.name));
            }
            Step::Delete(_) | Step::Edit(..) if nodes.is_empty() => {}
            Step::Delete(which) => _ = nodes.remove(which.index(nodes.len())),
            Step::Edit(which, edit) => {
                let mut node = Node::clone(which.get::<Arc<Node>>(nodes));
                match edit {
                    Edit::Rack(rack) => {
                        node.labels = [("rack", rack.to_string().as_str())].into_iter().collect();
                    }
                    Edit::Cidrs(cidrs) => node = Node::clone(&with_cidrs(&node, &cidrs)),
                    Edit::CopyCidrsOf(other) => {
                        node.pod_cidrs = nodes[other.index(nodes.len())].pod_cidrs.clone();
                    }
                    Edit::MalformedCidr(text) => node.pod_cidrs = [PodCidr::read(text)].into(),
                    Edit::ToggleDeleting => node.is_deleting ^= true,
                    Edit::ToggleUnreadable => {
                        node.unreadable = node.unreadable.is_none().then(|| "why".into());
                    }
                }
                *which.get_mut(nodes) = node.into();
            }
            Step::Land(_) if self.sent.is_empty() => {}
            Step::Land(which) => land(nodes, which.get(&self.sent)),
            Step::Relist => nodes.iter_mut().for_each(|node| *node = Node::clone(node).into()),
            Step::SetRanges(ranges) => {
                self.view.ranges = ranges;
                self.last.retries.expire();
            }
            Step::SetServices(prefixes) => {
                let service = |prefix| ServiceRange { source: "s".into(), prefix };
                self.view.services = prefixes.into_iter().map(service).collect();
            }
            Step::Wait(seconds) => self.now += seconds,
            Step::BlockedPass => _ = self.index.update(self.view.clone().into()),
            Step::Pass(is_cut_short) => _ = self.pass(is_cut_short),
        }
    }

    /// Makes a pass in both ways, and compares them. Returns how many nodes the index read.
    fn pass(&mut self, is_cut_short: bool) -> usize {
        let read = self.index.update(self.view.clone().into());
        let Self { view, index, earlier, last, now, .. } = &*self;
        let mut ledger = last.ledger.settled_indexed(earlier, index, *now);
        assert_eq!(ledger, last.ledger.settled(earlier, &view.nodes, *now));
        ledger.note_ranges(view, true, *now);

        let limits = Limits { grants: 4, should_stop: &|| is_cut_short, ..Limits::ENFORCING };
        let (mut seen, mut seen_by_oracle) = (Vec::new(), Vec::new());
        let got = plan_indexed(
            index,
            &ledger,
            &last.retries,
            Ok(&mut recording_policy(&mut seen)),
            limits,
            *now,
        );
        let want = plan(
            view,
            &ledger,
            &last.retries,
            Ok(&mut recording_policy(&mut seen_by_oracle)),
            limits,
            *now,
        );
        assert_eq!(got, want);
        assert_eq!(seen, seen_by_oracle);

        // The status is made from the view, the plan and these two.
        assert_eq!(Vec::from_iter(index.problems().cloned()), node_problems(view));
        let assigned = view.nodes.iter().filter(|node| !node.pod_cidrs.is_empty());
        assert_eq!(index.assigned(), assigned.count());

        // Both ways share code, so uniqueness is also checked without it.
        let mut taken: Vec<_> = view.nodes.iter().flat_map(|node| node.prefixes()).collect();
        taken.extend(view.services.iter().map(|service| service.prefix));
        for &cidr in got.grants.iter().flat_map(|grant| &grant.claim().cidrs) {
            assert!(taken.iter().all(|other| other.intersection(cidr).is_none()), "{cidr}");
            taken.push(cidr);
        }

        self.sent.extend(got.grants.iter().map(|grant| grant.claim().clone()));
        (self.earlier, self.last) = (self.view.nodes.clone(), got);
        read
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: config().cases / 4, ..config() })]

    #[test]
    fn any_changes_give_the_plan_and_the_status_that_reading_every_node_gives(
        ranges in any_ranges(),
        steps in vec(any_step(), 0..150),
    ) {
        let mut simulation = Simulation::default();
        simulation.view.ranges = ranges;
        steps.into_iter().for_each(|step| simulation.step(step));
    }
}

#[test]
fn a_node_that_joins_and_leaves_is_the_only_one_that_is_read() {
    let block = |n: u128| Prefix::around(Family::V4, (10 << 24) + (n << 8), 24).unwrap();
    let blocks = Blocks { prefix: "10.0.0.0/8".parse().unwrap(), length: 24 };
    let mut simulation = Simulation::default();
    simulation.view.ranges = vec![Range::from_flags(vec![blocks])];
    simulation.view.nodes =
        (0..1000).map(|n| with_cidrs(&node(&format!("old{n:03}")), &[block(n)])).collect();
    // An overlap between two other nodes does not make a join cost more.
    simulation.view.nodes.push(with_cidrs(&node("twin"), &[block(0)]));
    assert_eq!(simulation.pass(false), 1001);

    simulation.view.nodes.insert(0, node("new"));
    assert_eq!(simulation.pass(false), 1);
    assert_eq!(simulation.last.decisions.len(), 1);
    assert_eq!(simulation.sent[0].cidrs, [block(1000)]);

    land(&mut simulation.view.nodes, &simulation.sent[0]);
    assert_eq!(simulation.pass(false), 2, "the node as it was, and as it is");
    Arc::make_mut(&mut simulation.view.nodes[0]).labels = [("rack", "1")].into_iter().collect();
    assert_eq!(simulation.pass(false), 2);
    assert_eq!(simulation.pass(false), 0);

    simulation.view.nodes.remove(0);
    assert_eq!(simulation.pass(false), 1);
    assert_eq!(simulation.last.ledger.cooling[0].cidrs, [block(1000)]);
}
