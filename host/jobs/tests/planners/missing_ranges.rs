//! What the allocator does when its ranges change or vanish under it, and when patches never land.

use std::sync::Arc;

use nodeward_jobs::cidr::planner::{
    Blocks, COOL_DOWN, Ledger, Limits, Plan, Range, ServiceRange, Verdict, View, plan,
};
use nodeward_model::brake::{Approvals, Brake};
use nodeward_model::node::Node;
use nodeward_model::text::joined;

use crate::support::{Scripted, node, with_cidrs};

fn range(name: &str, cidr: &str, length: u8) -> Range {
    let families = vec![Blocks { prefix: cidr.parse().unwrap(), length }];
    Range { name: name.into(), ..Range::from_flags(families) }
}

fn holder(name: &str, cidr: &str) -> Arc<Node> {
    with_cidrs(&node(name), &[cidr.parse().unwrap()])
}

/// A controller whose policy prefers the ranges by name, and whose patches never land.
struct Allocator {
    view: View,
    has_crd: bool,
    limits: Limits<'static>,
    last: Plan,
}

impl Allocator {
    fn new(ranges: Vec<Range>, nodes: Vec<Arc<Node>>) -> Self {
        let view = View { nodes: nodes.into_iter().collect(), ranges, ..View::default() };
        Self { view, has_crd: true, limits: Limits::ENFORCING, last: Plan::default() }
    }

    fn set_ranges(&mut self, ranges: Vec<Range>) {
        self.view.ranges = ranges;
        self.last.retries.expire();
    }

    /// Returns what is sent, and why the other nodes wait.
    fn pass(&mut self, now: i64) -> String {
        let mut ledger = self.last.ledger.settled(&[], &self.view.nodes, now);
        ledger.note_ranges(&self.view, self.has_crd, now);
        let policy = &mut Scripted::in_order();
        self.last = plan(&self.view, &ledger, &self.last.retries, Ok(policy), self.limits, now);
        let sent = self.last.grants.iter().map(|grant| joined(&grant.claim().cidrs));
        let waits = self.last.decisions.iter().filter_map(|decision| match &decision.verdict {
            Verdict::Wait(wait) => Some(wait.reason().to_owned()),
            Verdict::Assign { .. } => None,
        });
        joined(sent.chain(waits))
    }
}

#[test]
fn a_claim_that_the_ranges_no_longer_allow_stays_booked_and_is_not_sent() {
    for (why, mended, sent, claims) in [
        ("other addresses", range("r", "10.1.0.0/16", 16), "10.1.0.0/16", 2),
        (
            "smaller blocks, where its claim took them all",
            range("r", "10.0.0.0/16", 24),
            "10.0.0.0/24",
            2,
        ),
        ("a wider range allows it", range("r", "10.0.0.0/8", 16), "10.0.0.0/16", 1),
    ] {
        let mut allocator = Allocator::new(vec![range("r", "10.0.0.0/16", 16)], vec![node("a")]);
        assert_eq!(allocator.pass(0), "10.0.0.0/16");
        allocator.set_ranges(vec![mended]);
        assert_eq!([allocator.pass(1), allocator.pass(2)], [sent; 2], "{why}");
        assert_eq!(allocator.last.ledger.claims.len(), claims, "{why}");

        allocator.view.nodes.push(node("b"));
        allocator.set_ranges(vec![range("r", "10.0.0.0/16", 24)]);
        assert_eq!(allocator.pass(3), "10.0.0.0/24, CIDRNotAvailable", "{why}");
    }
}

#[test]
fn a_node_waits_for_its_missing_range_until_that_is_back_replaced_or_approved() {
    let (gpu, other) = (range("gpu", "10.1.0.0/16", 24), range("other", "10.0.0.0/16", 24));
    let pruned = || {
        let mut allocator =
            Allocator::new(vec![gpu.clone(), other.clone()], vec![holder("a", "10.1.0.0/24")]);
        allocator.pass(0);
        allocator.set_ranges(vec![Range { is_closed: true, ..gpu.clone() }, other.clone()]);
        allocator.pass(1);
        // The node that showed the range to be in use goes too.
        *allocator.view.nodes = vec![node("b")];
        allocator.set_ranges(vec![other.clone()]);
        allocator.pass(2);
        assert_eq!(allocator.pass(10 * COOL_DOWN), "ClusterCIDRMissing");
        allocator
    };
    for back in [gpu.clone(), range("gpu-wider", "10.1.0.0/16", 24)] {
        let mut allocator = pruned();
        allocator.set_ranges(vec![back, other.clone()]);
        assert_eq!(allocator.pass(10 * COOL_DOWN), "10.1.0.0/24");
    }

    let mut allocator = pruned();
    let (mut brake, mut approvals) = (Brake::default(), Approvals::new());
    let unapproved = allocator.last.ledger.review(&mut brake, &approvals);
    let hold = unapproved[0].hold(&allocator.last, &"ranges".into()).unwrap();
    assert_eq!(joined(&hold.nodes), "b");
    approvals.insert(hold.digest, "now".into());
    assert!(allocator.last.ledger.review(&mut brake, &approvals).is_empty());
    assert_eq!(allocator.pass(10 * COOL_DOWN), "10.0.0.0/24");
}

#[test]
fn an_unused_range_is_forgotten_by_itself_unless_its_crd_went_too_or_a_node_has_waited() {
    for (has_crd, has_waited, in_the_end) in [
        (true, false, "10.0.0.0/24"),
        (false, false, "ClusterCIDRMissing"),
        (true, true, "ClusterCIDRMissing"),
    ] {
        let other = range("other", "10.0.0.0/16", 24);
        let ranges = vec![range("gpu", "10.1.0.0/16", 24), other.clone()];
        let mut allocator = Allocator::new(ranges, Vec::new());
        allocator.pass(0);
        allocator.set_ranges(vec![other]);
        allocator.pass(0);
        assert_eq!(allocator.last.again_at, Some(COOL_DOWN));

        allocator.has_crd = has_crd;
        allocator.view.nodes.push(node("a"));
        if has_waited {
            assert_eq!(allocator.pass(1), "ClusterCIDRMissing");
        }
        assert_eq!(allocator.pass(COOL_DOWN), in_the_end);
    }
}

#[test]
fn a_service_range_that_has_gone_stays_reserved_for_a_while() {
    let mut allocator = Allocator::new(vec![range("r", "10.0.0.0/24", 24)], vec![node("a")]);
    let prefix = "10.0.0.0/25".parse().unwrap();
    allocator.view.services.push(ServiceRange { source: "s".into(), prefix });
    allocator.pass(0);
    allocator.view.services.clear();
    assert_eq!(allocator.pass(5), "CIDRNotAvailable");
    assert_eq!(allocator.last.again_at, Some(5 + COOL_DOWN));
    assert_eq!(allocator.pass(5 + COOL_DOWN), "10.0.0.0/24");
}

#[test]
fn blocks_that_were_left_while_no_controller_led_cool_too() {
    let holders = (0..4).map(|n| holder(&n.to_string(), &format!("10.0.{n}.0/24"))).collect();
    let mut allocator = Allocator::new(vec![range("r", "10.0.0.0/16", 24)], holders);
    allocator.pass(0);
    assert_eq!(joined(&allocator.last.ledger.in_use), "10.0.0.0/22");
    allocator.view.nodes.splice(..3, [node("new")]);
    assert_eq!(allocator.pass(1), "10.0.4.0/24");
    let cooling = allocator.last.ledger.cooling.iter().flat_map(|entry| &entry.cidrs);
    assert_eq!(joined(cooling), "10.0.0.0/23, 10.0.2.0/24");
}

#[test]
fn a_full_ledger_takes_no_more_claims_and_a_new_leader_still_sends_those_that_it_has() {
    let nodes = ["a", "b", "c"].map(node).into();
    let mut allocator = Allocator::new(vec![range("r", "10.0.0.0/16", 24)], nodes);
    allocator.limits.claim_bytes = 200;
    for _ in 0..2 {
        assert_eq!(allocator.pass(0), "10.0.0.0/24, 10.0.1.0/24");
        assert_eq!((allocator.last.queued, allocator.last.again_at), (1, None));
        allocator.last.retries = Default::default();
    }
}

#[test]
fn a_ledger_that_is_made_again_gets_back_what_the_deleted_one_had() {
    let nodes = vec![holder("a", "10.0.0.0/24"), node("b")];
    let mut allocator = Allocator::new(vec![range("r", "10.0.0.0/16", 24)], nodes);
    allocator.pass(0);
    let mut again = Ledger::default();
    for _ in 0..2 {
        again.restore(&allocator.last.ledger);
        assert_eq!(again, allocator.last.ledger);
    }
}
