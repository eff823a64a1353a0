//! Turns a missing ClusterCIDR into a hold of the brake.

use std::collections::BTreeSet;

use nodeward_model::brake::{Approvals, Brake, Hold, Reason};
use nodeward_model::text::{Text, joined};

use super::{KnownRange, Ledger, Plan, Verdict, Wait};

/// The name of the job's BrakeLedger, and the prefix of its digests.
pub const JOB: &str = "cidr";

/// A missing range whose absence nobody has approved.
#[derive(Debug)]
pub struct UnapprovedRange {
    known: KnownRange,
    digest: String,
}

impl Ledger {
    /// Forgets the missing ranges whose absence has been approved, and returns the others.
    ///
    /// A digest covers the range and the time at which it went, and not the nodes that wait. So it
    /// stays valid while more of them join.
    pub fn review(&mut self, brake: &mut Brake, approvals: &Approvals) -> Vec<UnapprovedRange> {
        let (mut review, mut unapproved) = (brake.review(JOB, approvals), Vec::new());
        self.ranges.retain(|known| {
            let Some(missing) = known.missing else { return true };
            let subject = format!("ClusterCIDR {}", known.range.name);
            let change = format!("{subject} missing since {}", missing.since);
            let Some(held) = review.submit(&subject, [(change, ())]) else { return false };
            unapproved.push(UnapprovedRange { known: known.clone(), digest: held.digest });
            true
        });
        review.finish();
        unapproved
    }
}

impl UnapprovedRange {
    /// Returns the hold to report. There is none for a range that will be forgotten by itself, and
    /// that no node waits for.
    pub fn hold(&self, plan: &Plan, policy: &Text) -> Option<Hold> {
        let KnownRange { range, missing } = &self.known;
        let waits = Verdict::Wait(Wait::RangeMissing(range.name.clone()));
        let waiting = plan.decisions.iter().filter(|decision| decision.verdict == waits);
        let nodes: BTreeSet<_> = waiting.map(|decision| decision.node.name.clone()).collect();
        if nodes.is_empty() && !missing.is_some_and(|missing| missing.needs_approval) {
            return None;
        }
        let cidrs = joined(range.families.iter().map(|blocks| blocks.prefix));
        Some(Hold {
            digest: self.digest.clone(),
            reason: Reason::Missing,
            policy: policy.clone(),
            message: format!(
                "ClusterCIDR {} ({cidrs}) is gone, so its new nodes would get their pod CIDRs from another range",
                range.name
            ),
            sources: [format!("ClusterCIDR {}", range.name).into()].into(),
            dependents: nodes.iter().map(|node| format!("Node {node}").into()).collect(),
            nodes,
        })
    }
}
