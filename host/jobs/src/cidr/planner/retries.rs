//! What one pass tells the next about the nodes that lack CIDRs.
//!
//! A failed call may have used its whole fuel budget, so it is repeated only after a backoff. A
//! *round* asks about each node once. If a pass is cut short, the next one continues its round, so
//! that a slow policy reaches every node.

use std::collections::HashMap;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::{Node, Uid};
use nodeward_model::node_reads::NodeReads;
use nodeward_model::policy::Rationale;
use nodeward_model::prefix::Prefix;

use super::allocations::FreeSpace;
use super::{Claim, View, Wait};

const FIRST_DELAY: UnixTime = 5;
const MAX_DELAY: UnixTime = 600;

/// Which nodes wait and when the policy is next asked about each, and which claims need no asking.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RetryState {
    by_node: HashMap<Uid, WaitingNode>,
    /// The claim of each node that the policy and the ranges, as they are now, have chosen.
    confirmed: HashMap<Uid, (Vec<Prefix>, Rationale)>,
    /// The view with which the unfinished round began.
    pub(super) round: Option<View>,
}

/// A node that got no CIDRs when the policy was last asked about it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct WaitingNode {
    pub wait: Wait,
    /// The node as it was then. If it has changed since, it is due at once.
    node: Arc<Node>,
    retry: Retry,
    /// What the answer was made from, if that is known. The answer is valid until that changes.
    basis: Option<(NodeReads, Arc<FreeSpace>)>,
}

impl WaitingNode {
    /// Whether the policy would say the same again.
    pub fn is_still_valid(&self, node: &Node, free_space: &FreeSpace) -> bool {
        self.basis
            .as_ref()
            .is_some_and(|(reads, then)| reads.are_same(&self.node, node) && **then == *free_space)
    }
}

/// When the policy is next asked about a waiting node.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Retry {
    Now,
    NextRound,
    /// The time of the retry and the delay before it, which doubles with each failure.
    At(UnixTime, UnixTime),
}

impl RetryState {
    /// Makes every node due, for when the policy or the ranges have changed.
    pub fn expire(&mut self) {
        self.confirmed.clear();
        self.by_node.values_mut().for_each(|it| (it.retry, it.basis) = (Retry::Now, None));
    }

    /// Records that the present policy and ranges chose this claim, so that it may be sent again.
    pub(super) fn confirm(&mut self, claim: &Claim, rationale: &Rationale) {
        self.confirmed.insert(claim.uid.clone(), (claim.cidrs.clone(), rationale.clone()));
    }

    /// Returns why the claim was chosen, if it is confirmed.
    pub(super) fn confirmation(&self, claim: &Claim) -> Option<&Rationale> {
        self.confirmed.get(&claim.uid).filter(|(cidrs, _)| *cidrs == claim.cidrs).map(|it| &it.1)
    }

    /// Makes the nodes that were asked about in this round due again.
    pub(super) fn end_round(&mut self) {
        let asked = self.by_node.values_mut().filter(|s| matches!(s.retry, Retry::NextRound));
        asked.for_each(|waiting_node| waiting_node.retry = Retry::Now);
    }

    pub(super) fn get(&self, node: &Node) -> Option<&WaitingNode> {
        self.by_node.get(&node.uid)
    }

    /// When the policy may be asked about this node. This also orders the queue, so a node that is
    /// due at once gets -1, or 0 if the policy failed for it.
    pub(super) fn due(&self, node: &Node) -> UnixTime {
        let Some(waiting_node) = self.get(node) else { return -1 };
        match if *waiting_node.node == *node { waiting_node.retry } else { Retry::Now } {
            Retry::Now if matches!(waiting_node.wait, Wait::PolicyFailed(_)) => 0,
            Retry::Now => -1,
            Retry::NextRound => UnixTime::MAX,
            Retry::At(time, _) => time,
        }
    }

    /// The earliest time at which a failed call is to be repeated.
    pub(super) fn next_retry(&self) -> Option<UnixTime> {
        let times = self.by_node.values().filter_map(|waiting_node| match waiting_node.retry {
            Retry::At(time, _) => Some(time),
            Retry::Now | Retry::NextRound => None,
        });
        times.min()
    }

    /// Carries over a node that this pass did not ask about.
    pub(super) fn keep(&mut self, waiting_node: &WaitingNode) {
        self.by_node.insert(waiting_node.node.uid.clone(), waiting_node.clone());
    }

    /// Records that a node waits. `earlier` is its entry from the last pass, which sets the
    /// backoff.
    pub(super) fn add(
        &mut self,
        node: &Arc<Node>,
        wait: &Wait,
        basis: Option<(NodeReads, Arc<FreeSpace>)>,
        earlier: Option<&WaitingNode>,
        now: UnixTime,
    ) {
        let delay = match earlier {
            Some(WaitingNode { retry: Retry::At(_, delay), .. }) => (delay * 2).min(MAX_DELAY),
            _ => FIRST_DELAY,
        };
        let retry = match wait {
            Wait::PolicyFailed(_) => Retry::At(now + delay, delay),
            _ => Retry::NextRound,
        };
        self.by_node.insert(
            node.uid.clone(),
            WaitingNode { wait: wait.clone(), node: node.clone(), retry, basis },
        );
    }
}
