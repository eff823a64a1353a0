//! What the Nodes cannot show: claims whose patch may yet land, and blocks that are cooling.

use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::fast::{HashMap, HashSet};
use nodeward_model::list::List;
use nodeward_model::node::{Node, Uid};
use nodeward_model::prefix::Prefix;
use nodeward_model::text::Text;

use super::address_set::AddressSet;
use super::{AddressIndex, KnownRange, KnownService};

/// How long a deleted node's blocks are kept for it, in seconds.
pub const COOL_DOWN: UnixTime = 600;

/// The most cooling entries, which keeps the stored ledger small. Those that would expire first are
/// dropped.
const MAX_COOLING: usize = 1000;

/// The most prefixes in [`Ledger::in_use`]. Blocks that are given in order merge into a few prefixes.
const MAX_IN_USE: usize = 2000;

/// The contents of the AddressLedger, which the controller stores before it patches any Node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    pub claims: Vec<Claim>,
    /// The blocks that deleted nodes left, in the order in which they expire.
    pub cooling: Vec<Cooling>,
    /// The addresses that nodes held at the last pass, merged. It shows the next leader which blocks
    /// were left while no controller led.
    pub in_use: Vec<Prefix>,
    /// The ClusterCIDRs as they were last seen, so that a missing one is noticed.
    pub ranges: Vec<KnownRange>,
    /// The service ranges as they were last seen, so that a missing one stays reserved for a while.
    pub services: Vec<KnownService>,
}

/// Blocks that have been chosen for a node. They stay allocated for as long as a patch could land.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub node: Text,
    pub uid: Uid,
    pub cidrs: Vec<Prefix>,
}

/// Blocks that a deleted node left. They are kept in case it registers again, so other nodes get
/// them last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cooling {
    /// The node's name, which is empty if no controller saw the node go.
    pub node: Text,
    pub cidrs: Vec<Prefix>,
    pub until: UnixTime,
}

impl Ledger {
    /// Drops each claim whose node has CIDRs or is gone, and marks the blocks of deleted nodes as
    /// cooling.
    ///
    /// `nodes` must come from a list that began after the ledger was taken; an older one could
    /// lack a claim's node only because it had not been created yet. `earlier` is any older view.
    pub fn settled(&self, earlier: &[Arc<Node>], nodes: &[Arc<Node>], now: UnixTime) -> Self {
        let by_uid = nodes.iter().map(|node| (node.uid.clone(), node.clone())).collect();
        let mut in_use = AddressSet::default();
        in_use.extend(nodes.iter().flat_map(|node| node.prefixes()));
        self.settle(earlier.iter(), &by_uid, &in_use, now)
    }

    /// Returns what [`Self::settled`] does for the index's nodes, and reads only those that changed.
    pub fn settled_indexed(
        &self,
        earlier: &List<Node>,
        index: &AddressIndex,
        now: UnixTime,
    ) -> Self {
        let changes = earlier.clone().replace(&index.view().nodes, Node::by_name);
        self.settle(changes.removed.iter(), &index.by_uid, &index.held, now)
    }

    /// Settles the ledger against the present nodes, which `by_uid` and `in_use` describe.
    /// `earlier` must include every node that has gone.
    fn settle<'a>(
        &self,
        earlier: impl Iterator<Item = &'a Arc<Node>>,
        by_uid: &HashMap<Uid, Arc<Node>>,
        in_use: &AddressSet,
        now: UnixTime,
    ) -> Self {
        let is_gone = |uid: &Uid| !by_uid.contains_key(uid);
        let lacks_cidrs = |uid: &Uid| by_uid.get(uid).is_some_and(|node| node.pod_cidrs.is_empty());

        // The claim of a deleted node cools too, since its patch may have landed unseen.
        let claimed = self.claims.iter().filter(|claim| is_gone(&claim.uid));
        let held = earlier.filter(|node| is_gone(&node.uid));
        let left = claimed
            .map(|claim| (&claim.node, claim.cidrs.clone()))
            .chain(held.map(|node| (&node.name, node.prefixes().collect())));

        let mut cooling: Vec<_> = self.cooling.iter().filter(|c| c.until > now).cloned().collect();
        let known: HashSet<_> = cooling.iter().map(|c| (c.node.clone(), c.cidrs.clone())).collect();
        for (node, cidrs) in left {
            if !cidrs.is_empty() && !known.contains(&(node.clone(), cidrs.clone())) {
                cooling.push(Cooling { node: node.clone(), cidrs, until: now + COOL_DOWN });
            }
        }

        let mut left_unseen = AddressSet::default();
        left_unseen.extend(self.in_use.iter().copied());
        left_unseen.remove(in_use.prefixes());
        left_unseen.remove(cooling.iter().flat_map(|entry| entry.cidrs.iter().copied()));
        cooling.extend(left_unseen.prefixes().map(|cidr| Cooling {
            node: Text::default(),
            cidrs: vec![cidr],
            until: now + COOL_DOWN,
        }));

        // A name keeps only its newest entry.
        cooling.sort_by_key(|entry| entry.until);
        let mut names = HashSet::default();
        let newest_first =
            cooling.into_iter().rev().filter(|c| c.node.is_empty() || names.insert(c.node.clone()));
        let mut cooling: Vec<_> = newest_first.take(MAX_COOLING).collect();
        cooling.reverse();

        let claims = self.claims.iter().filter(|claim| lacks_cidrs(&claim.uid)).cloned().collect();
        let in_use = in_use.prefixes().take(MAX_IN_USE).collect();
        Self {
            claims,
            cooling,
            in_use,
            ranges: self.ranges.clone(),
            services: self.services.clone(),
        }
    }

    /// Adds the entries of a deleted ledger that this one lacks.
    pub fn restore(&mut self, deleted: &Self) {
        fn add<T: Clone>(kept: &mut Vec<T>, lost: &[T], is_same: impl Fn(&T, &T) -> bool) {
            let lacking = lost.iter().filter(|entry| !kept.iter().any(|it| is_same(it, entry)));
            kept.extend(lacking.cloned().collect::<Vec<_>>());
        }
        add(&mut self.claims, &deleted.claims, Claim::eq);
        add(&mut self.cooling, &deleted.cooling, Cooling::eq);
        add(&mut self.in_use, &deleted.in_use, Prefix::eq);
        add(&mut self.ranges, &deleted.ranges, |a, b| a.range.name == b.range.name);
        add(&mut self.services, &deleted.services, |a, b| a.range == b.range);
    }
}

impl Claim {
    /// About how many bytes it takes up in the stored ledger, and no fewer.
    pub(super) fn stored_size(&self) -> usize {
        70 + self.node.len() + 46 * self.cidrs.len()
    }
}
