//! The allocator against a model that keeps one bit per address, on ranges small enough for that.
//!
//! The seed is fixed, so that a run can be repeated. Set `PROPTEST_RNG_SEED` to try others.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodeward_jobs::cidr::planner::MaxBlock;
use nodeward_jobs::cidr::planner::{
    Allocations, Blocks, COOL_DOWN, Claim, Ledger, Limits, ProblemKind, Range, RetryState,
    ServiceRange, Verdict, View, Wait, node_problems, plan,
};
use nodeward_model::node::Node;
use nodeward_model::prefix::{Family, Prefix};
use proptest::collection::vec;
use proptest::option::of;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::support::{Scripted, node, with_cidrs};

/// Each family has a universe of 256 addresses. IPv6's is the very end of the space, where
/// arithmetic overflows.
fn prefix(family: Family, offset: u8, host_bits: u8) -> Prefix {
    let text = match family {
        Family::V4 => format!("10.0.0.{offset}/{}", 32 - host_bits),
        Family::V6 => {
            format!("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ff{offset:02x}/{}", 128 - host_bits)
        }
    };
    Prefix::parse_lenient(&text).unwrap()
}

/// Worked out from the text, without the code under test.
fn addresses(prefix: Prefix) -> BTreeSet<(bool, u32)> {
    let net: ipnet::IpNet = prefix.to_string().parse().unwrap();
    let first = match net {
        ipnet::IpNet::V4(net) => net.addr().octets()[3],
        ipnet::IpNet::V6(net) => net.addr().octets()[15],
    };
    let size = 1 << (net.max_prefix_len() - net.prefix_len());
    (0..size).map(|n| (net.max_prefix_len() == 32, u32::from(first) + n)).collect()
}

fn all_addresses(prefixes: impl IntoIterator<Item = Prefix>) -> BTreeSet<(bool, u32)> {
    prefixes.into_iter().flat_map(addresses).collect()
}

fn free_blocks(blocks: Blocks, used: &BTreeSet<(bool, u32)>) -> Vec<Prefix> {
    let (family, whole) = (blocks.prefix.family(), addresses(blocks.prefix));
    let host_bits = family.width() - blocks.length;
    let all = (0..=255).step_by(1 << host_bits).map(|offset| prefix(family, offset, host_bits));
    all.filter(|block| addresses(*block).is_subset(&whole) && addresses(*block).is_disjoint(used))
        .collect()
}

pub fn any_prefix(host_bits: std::ops::Range<u8>) -> impl Strategy<Value = Prefix> {
    let family = prop_oneof![Just(Family::V4), Just(Family::V6)];
    (family, any::<u8>(), host_bits).prop_map(|(family, offset, bits)| prefix(family, offset, bits))
}

pub fn any_ranges() -> impl Strategy<Value = Vec<Range>> {
    let blocks = (any_prefix(5..9), 2..6u8)
        .prop_map(|(prefix, bits)| Blocks { prefix, length: prefix.family().width() - bits });
    vec(vec(blocks, 1..3), 1..4).prop_map(|ranges| {
        let named = ranges.into_iter().enumerate().map(|(n, mut families)| {
            families.dedup_by_key(|blocks| blocks.prefix.family());
            Range { name: format!("r{n}").into(), ..Range::from_flags(families) }
        });
        named.collect()
    })
}

/// Nodes that hold anything at all, duplicates included, and then nodes that hold nothing.
fn any_view() -> impl Strategy<Value = View> {
    (any_ranges(), vec(any_prefix(0..6), 0..10), vec(any_prefix(0..6), 0..3), 0..24usize).prop_map(
        |(ranges, held, services, bare)| {
            let holders = held
                .iter()
                .enumerate()
                .map(|(n, cidr)| with_cidrs(&node(&format!("old{n}")), &[*cidr]));
            View {
                nodes: holders.chain((0..bare).map(|n| node(&format!("new{n}")))).collect(),
                ranges,
                services: services
                    .into_iter()
                    .map(|prefix| ServiceRange { source: "s".into(), prefix })
                    .collect(),
                max_block: MaxBlock(u32::MAX),
            }
        },
    )
}

fn in_use(view: &View) -> BTreeSet<(bool, u32)> {
    let held = view.nodes.iter().flat_map(|node| node.prefixes());
    all_addresses(held.chain(view.services.iter().map(|service| service.prefix)))
}

#[derive(Clone, Debug)]
enum Step {
    Join(u8),
    Delete(Index),
    /// A patch that was sent at any time in the past arrives, perhaps again.
    Land(Index),
    /// The cache moves to some later moment, not always the present.
    Watch(Index),
    Pass,
    /// The process forgets everything, takes the ledger, and lists afresh.
    Restart,
    Wait(i64),
    /// The same addresses are cut into blocks with this many host bits, so claims are superseded.
    Recut(u8),
}

fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => (0..12u8).prop_map(Step::Join),
        2 => any::<Index>().prop_map(Step::Delete),
        4 => any::<Index>().prop_map(Step::Land),
        4 => any::<Index>().prop_map(Step::Watch),
        4 => Just(Step::Pass),
        1 => Just(Step::Restart),
        1 => (0..COOL_DOWN).prop_map(Step::Wait),
        1 => (2..6u8).prop_map(Step::Recut),
    ]
}

/// An API server, a network that delays at will, and one controller at a time.
#[derive(Default)]
struct Simulation {
    ranges: Vec<Range>,
    /// Every state that the Nodes have been in.
    history: Vec<Vec<Arc<Node>>>,
    cached: usize,
    earlier: Vec<Arc<Node>>,
    ledger: Ledger,
    sent: Vec<Claim>,
    now: i64,
}

impl Simulation {
    fn nodes(&self) -> Vec<Arc<Node>> {
        self.history.last().cloned().unwrap_or_default()
    }

    fn step(&mut self, step: &Step) {
        let mut nodes = self.nodes();
        match step {
            Step::Join(n) if nodes.iter().all(|node| *node.name != n.to_string()) => {
                let uid = self.history.len().to_string().as_str().into();
                nodes.push(Arc::new(Node { uid, ..Node::clone(&node(&n.to_string())) }));
            }
            Step::Delete(index) if !nodes.is_empty() => _ = nodes.remove(index.index(nodes.len())),
            Step::Land(index) if !self.sent.is_empty() => land(&mut nodes, index.get(&self.sent)),
            Step::Watch(index) => self.cached += index.index(self.history.len() - self.cached),
            Step::Pass => self.pass(),
            Step::Restart => (self.cached, self.earlier) = (self.history.len() - 1, Vec::new()),
            Step::Wait(seconds) => self.now += seconds,
            Step::Recut(bits) => {
                for blocks in self.ranges.iter_mut().flat_map(|range| &mut range.families) {
                    blocks.length = blocks.prefix.family().width() - bits;
                }
            }
            _ => {}
        }
        self.history.push(nodes);
    }

    fn pass(&mut self) {
        let view = View {
            nodes: self.history[self.cached].iter().cloned().collect(),
            ranges: self.ranges.clone(),
            ..View::default()
        };
        let ledger = self.ledger.settled(&self.earlier, &view.nodes, self.now);
        let limits = Limits { grants: 4, ..Limits::ENFORCING };
        let plan = plan(
            &view,
            &ledger,
            &RetryState::default(),
            Ok(&mut Scripted::in_order()),
            limits,
            self.now,
        );
        assert!(plan.grants.len() <= limits.grants);
        self.sent.extend(plan.grants.iter().map(|grant| grant.claim().clone()));
        (self.ledger, self.earlier) = (plan.ledger, view.nodes.to_vec());
    }

    /// No more faults: the cache is current, and every patch arrives.
    fn round_without_faults(&mut self) {
        self.cached = self.history.len() - 1;
        self.pass();
        let mut nodes = self.nodes();
        self.sent.drain(..).for_each(|claim| land(&mut nodes, &claim));
        self.history.push(nodes);
    }
}

/// As the API server does: only to that UID, and only once.
pub fn land(nodes: &mut [Arc<Node>], claim: &Claim) {
    if let Some(node) =
        nodes.iter_mut().find(|node| node.uid == claim.uid && node.pod_cidrs.is_empty())
    {
        *node = with_cidrs(node, &claim.cidrs);
    }
}

pub fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0x6e6f6465);
    }
    config
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn each_node_gets_the_lowest_free_blocks_of_the_first_range_with_room(view in any_view()) {
        let plan = plan(&view, &Ledger::default(), &RetryState::default(), Ok(&mut Scripted::in_order()), Limits::NONE, 0);
        prop_assert_eq!(plan.decisions.len(), view.nodes.iter().filter(|node| node.pod_cidrs.is_empty()).count());

        let mut used = in_use(&view);
        for decision in plan.decisions {
            let lowest = |range: &Range| {
                range.families.iter().map(|f| free_blocks(*f, &used).first().copied()).collect()
            };
            let want: Option<Vec<Prefix>> = view.ranges.iter().find_map(lowest);
            match decision.verdict {
                Verdict::Assign { cidrs, .. } => prop_assert_eq!(Some(&cidrs), want.as_ref()),
                Verdict::Wait(wait) => prop_assert!(want.is_none() && matches!(wait, Wait::NoRoom(_))),
            }
            used.extend(all_addresses(want.into_iter().flatten()));
        }
    }

    #[test]
    fn no_answer_gets_a_block_that_is_in_use_or_outside_its_range(
        view in any_view(),
        choices in vec((0..4u8, of(any_prefix(3..9)), of(any::<u8>()), 0..8u8), 1..3),
    ) {
        let mut policy = Scripted::new(|_, answer| {
            for (range, within, any_length, host_bits) in &choices {
                let choice = answer.prefer(&format!("r{range}"), "")?;
                answer.set_block_length(choice, Family::V4, 32 - host_bits)?;
                any_length.iter().try_for_each(|length| answer.set_block_length(choice, Family::V6, *length))?;
                within.iter().try_for_each(|prefix| answer.stay_within(choice, &prefix.to_string()))?;
            }
            Ok(())
        });
        let plan = plan(&view, &Ledger::default(), &RetryState::default(), Ok(&mut policy), Limits::NONE, 0);

        let mut used = in_use(&view);
        for decision in &plan.decisions {
            let Verdict::Assign { range, cidrs } = &decision.verdict else { continue };
            let range = view.ranges.iter().find(|other| other.name == *range).unwrap();
            prop_assert_eq!(cidrs.len(), range.families.len());
            for (cidr, blocks) in cidrs.iter().zip(&range.families) {
                let given = addresses(*cidr);
                prop_assert!(given.is_subset(&addresses(blocks.prefix)) && given.is_disjoint(&used), "{cidr}");
                used.extend(given);
            }
        }
    }

    #[test]
    fn usage_counts_what_the_model_counts(view in any_view()) {
        let allocations = Allocations::new(&view, &Ledger::default());
        let held = all_addresses(view.nodes.iter().flat_map(|node| node.prefixes()));
        for blocks in view.ranges.iter().flat_map(|range| range.families.clone()) {
            let [total, unheld, free] = [&BTreeSet::new(), &held, &in_use(&view)]
                .map(|used| free_blocks(blocks, used).len() as u128);
            let usage = allocations.usage(blocks);
            prop_assert_eq!(
                (usage.total, usage.used, usage.reserved, usage.free),
                (total, total - unheld, unheld - free, free)
            );

            let cidrs = view.nodes.iter().flat_map(|node| node.prefixes());
            let around = cidrs.filter_map(|cidr| cidr.widened_to(blocks.length));
            let around: BTreeSet<_> = around.filter(|block| blocks.prefix.contains(*block)).collect();
            prop_assert_eq!(allocations.blocks_held_by(blocks, "absent", None), Vec::from_iter(around));
        }
    }

    #[test]
    fn exactly_the_nodes_that_overlap_something_are_reported(view in any_view()) {
        let overlaps = |node: &&Arc<Node>| {
            let mut others = view.clone();
            others.nodes.retain(|other| other != *node);
            !all_addresses(node.prefixes()).is_disjoint(&in_use(&others))
        };
        let want: BTreeSet<_> = view.nodes.iter().filter(overlaps).map(|node| node.name.clone()).collect();
        let got = node_problems(&view).into_iter().filter(|problem| problem.kind == ProblemKind::Overlap);
        prop_assert_eq!(got.map(|problem| problem.node.name.clone()).collect::<BTreeSet<_>>(), want);
    }

    #[test]
    fn stale_caches_late_patches_and_restarts_neither_overlap_nor_leak(
        ranges in any_ranges(),
        steps in vec(any_step(), 0..150),
    ) {
        let mut simulation = Simulation { ranges, history: vec![Vec::new()], ..Simulation::default() };
        steps.iter().for_each(|step| simulation.step(step));
        (0..6).for_each(|_| simulation.round_without_faults());

        simulation.history.dedup();
        for nodes in &simulation.history {
            let held: Vec<_> = nodes.iter().flat_map(|node| node.prefixes()).collect();
            let apart: usize = held.iter().map(|cidr| addresses(*cidr).len()).sum();
            prop_assert_eq!(all_addresses(held.clone()).len(), apart, "{:?} overlap", held);
        }

        let (nodes, ledger) = (simulation.nodes(), simulation.ledger.clone());
        prop_assert_eq!(&ledger.claims, &[]);
        let used = all_addresses(nodes.iter().flat_map(|node| node.prefixes()));
        let has_room = |range: &Range| range.families.iter().all(|f| !free_blocks(*f, &used).is_empty());
        let is_waiting = nodes.iter().any(|node| node.pod_cidrs.is_empty());
        prop_assert!(!(is_waiting && simulation.ranges.iter().any(has_room)), "a block has leaked");

        simulation.round_without_faults();
        prop_assert_eq!(simulation.ledger, ledger, "at rest, the ledger changes");
    }

    #[test]
    fn any_text_is_read_or_refused(text in "[0-9a-f:./é ]{0,24}") {
        if let Ok(prefix) = Prefix::parse_lenient(&text) {
            prop_assert_eq!(prefix.to_string().parse(), Ok(prefix));
        } else {
            prop_assert!(text.parse::<Prefix>().is_err());
        }
    }
}
