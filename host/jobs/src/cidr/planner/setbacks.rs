//! What one pass tells the next about the nodes that lack CIDRs.
//!
//! A call that loops burns all its fuel, so it is not repeated on every pass. And a pass that is cut
//! short leaves a *round* unfinished: the next goes on from there, so that a slow policy reaches
//! every node.

use std::collections::HashMap;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::{Node, Uid};
use nodeward_model::prefix::Prefix;

use super::{Claim, View, Wait};

const FIRST_DELAY: UnixTime = 5;
const MAX_DELAY: UnixTime = 600;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setbacks {
    by_node: HashMap<Uid, Setback>,
    /// The claim of each node that the policy and the ranges, as they are now, have chosen.
    confirmed: HashMap<Uid, Vec<Prefix>>,
    /// The view with which the unfinished round began.
    pub(super) round: Option<View>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Setback {
    pub wait: Wait,
    node: Arc<Node>,
    retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Retry {
    Now,
    NextRound,
    /// With the delay that led there.
    At(UnixTime, UnixTime),
}

impl Setbacks {
    /// Makes every node due, for when the policy or the ranges have changed.
    pub fn expire(&mut self) {
        self.confirmed.clear();
        self.by_node.values_mut().for_each(|setback| setback.retry = Retry::Now);
    }

    pub(super) fn confirm(&mut self, claim: &Claim) {
        self.confirmed.insert(claim.uid.clone(), claim.cidrs.clone());
    }

    pub(super) fn is_confirmed(&self, claim: &Claim) -> bool {
        self.confirmed.get(&claim.uid) == Some(&claim.cidrs)
    }

    pub(super) fn end_round(&mut self) {
        let asked = self.by_node.values_mut().filter(|s| matches!(s.retry, Retry::NextRound));
        asked.for_each(|setback| setback.retry = Retry::Now);
    }

    pub(super) fn get(&self, node: &Node) -> Option<&Setback> {
        self.by_node.get(&node.uid)
    }

    /// When the policy may be asked about this node. Those that it failed for come after the rest.
    pub(super) fn due(&self, node: &Node) -> UnixTime {
        let Some(setback) = self.get(node) else { return -1 };
        match if *setback.node == *node { setback.retry } else { Retry::Now } {
            Retry::Now if matches!(setback.wait, Wait::PolicyFailed(_)) => 0,
            Retry::Now => -1,
            Retry::NextRound => UnixTime::MAX,
            Retry::At(time, _) => time,
        }
    }

    pub(super) fn next_retry(&self) -> Option<UnixTime> {
        let times = self.by_node.values().filter_map(|setback| match setback.retry {
            Retry::At(time, _) => Some(time),
            Retry::Now | Retry::NextRound => None,
        });
        times.min()
    }

    pub(super) fn keep(&mut self, setback: &Setback) {
        self.by_node.insert(setback.node.uid.clone(), setback.clone());
    }

    pub(super) fn add(
        &mut self,
        node: &Arc<Node>,
        wait: &Wait,
        earlier: Option<&Setback>,
        now: UnixTime,
    ) {
        let delay = match earlier {
            Some(Setback { retry: Retry::At(_, delay), .. }) => (delay * 2).min(MAX_DELAY),
            _ => FIRST_DELAY,
        };
        let retry = match wait {
            Wait::PolicyFailed(_) => Retry::At(now + delay, delay),
            _ => Retry::NextRound,
        };
        self.by_node
            .insert(node.uid.clone(), Setback { wait: wait.clone(), node: node.clone(), retry });
    }
}
