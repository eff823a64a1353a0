//! Which addresses are in use during one pass, and which blocks are free.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::prefix::Prefix;

use super::MaxBlock;
use super::address_set::AddressSet;
use super::label_index::LabelIndex;
use super::{AddressIndex, Blocks, Claim, Cooling, Ledger, Range, View};

/// The addresses that are on Nodes, claimed (chosen for a node, but not yet seen on it), reserved
/// for Services, or cooling (recently left by a deleted node, and so given to other nodes last).
/// A pass adds each new claim, so that the next node cannot get the same block.
#[derive(Clone, Debug)]
pub struct Allocations {
    ranges: Vec<Range>,
    cooling: Vec<Cooling>,
    /// The CIDRs that are on Nodes, indexed by their nodes' labels.
    assigned: Arc<LabelIndex>,
    /// The CIDRs that are claimed for nodes, indexed by their nodes' labels.
    claimed: LabelIndex,
    /// The addresses that are on a Node, or claimed for one.
    held: AddressSet,
    /// The addresses in `held` and the service ranges. They are never given out.
    taken: AddressSet,
    /// The addresses in `taken` and those that are cooling, which are given out last.
    taken_or_cooling: AddressSet,
    pub(super) max_block: MaxBlock,
}

/// What a policy can read of [`Allocations`], except which nodes hold which addresses.
#[derive(Debug, PartialEq)]
pub(super) struct FreeSpace {
    ranges: Vec<Range>,
    cooling: Vec<Cooling>,
    taken: AddressSet,
}

/// How much of one family of one range is in use, counted in its own blocks. Counts saturate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub total: u128,
    /// The blocks that nodes hold or have claimed, wholly or in part.
    pub used: u128,
    /// The blocks that would be free if they did not overlap a service range.
    pub reserved: u128,
    /// The free blocks that are given out only when no other is free.
    pub cooling: u128,
    /// The free blocks, including those that are cooling.
    pub free: u128,
}

impl Allocations {
    /// Counts every Node's CIDRs as held, whoever set them and whatever the ranges say. The caller
    /// must add the ledger's claims.
    pub fn new(view: &View, ledger: &Ledger) -> Self {
        Self::from_index(&AddressIndex::new(view.clone().into()), ledger)
    }

    /// Returns what [`Self::new`] does for the index's view, without reading its nodes.
    pub(super) fn from_index(index: &AddressIndex, ledger: &Ledger) -> Self {
        let (view, held) = (index.view(), index.held.clone());
        let mut taken = held.clone();
        taken.extend(view.services.iter().map(|service| service.prefix));
        taken.extend(ledger.known_services());

        let is_free = |entry: &&Cooling| !entry.cidrs.iter().any(|cidr| taken.overlaps(*cidr));
        let cooling: Vec<_> = ledger.cooling.iter().filter(is_free).cloned().collect();
        let mut taken_or_cooling = taken.clone();
        taken_or_cooling.extend(cooling.iter().flat_map(|entry| entry.cidrs.iter().copied()));

        let open = view.ranges.iter().filter(|range| !range.is_closed).cloned();
        let missing =
            ledger.missing_ranges().map(|it| Range { is_closed: true, ..it.range.clone() });
        let mut ranges: Vec<_> = open.chain(missing).collect();
        ranges.sort_by(|a, b| a.name.cmp(&b.name));
        let (assigned, claimed) = (index.by_label.clone(), LabelIndex::default());
        Self {
            ranges,
            cooling,
            assigned,
            claimed,
            held,
            taken,
            taken_or_cooling,
            max_block: view.max_block,
        }
    }

    pub(super) fn free_space(&self) -> Arc<FreeSpace> {
        FreeSpace {
            ranges: self.ranges.clone(),
            cooling: self.cooling.clone(),
            taken: self.taken.clone(),
        }
        .into()
    }

    /// Marks claimed CIDRs as held. If a node is given, policies also find them under its labels.
    pub(super) fn allocate(&mut self, node: Option<&Arc<Node>>, cidrs: &[Prefix]) {
        for set in [&mut self.held, &mut self.taken, &mut self.taken_or_cooling] {
            set.extend(cidrs.iter().copied());
        }
        if let Some(node) = node {
            cidrs.iter().for_each(|cidr| self.claimed.add(node, *cidr));
        }
    }

    /// Calls `decide` with one node's claims freed, which must overlap nothing else. Only one patch
    /// can land on a node, so it may use the blocks of its own claims again, and it prefers the
    /// newest.
    pub(super) fn without_claims<T>(
        allocations: &mut Arc<Self>,
        claims: &[&Claim],
        decide: impl FnOnce(&Arc<Self>) -> T,
    ) -> T {
        let Some(Claim { node, cidrs, .. }) = claims.last() else { return decide(allocations) };
        let claimed: Vec<_> = claims.iter().flat_map(|claim| claim.cidrs.clone()).collect();
        let own = Arc::make_mut(allocations);
        for set in [&mut own.held, &mut own.taken, &mut own.taken_or_cooling] {
            set.remove(claimed.iter().copied());
        }
        own.cooling.insert(0, Cooling { node: node.clone(), cidrs: cidrs.clone(), until: 0 });

        let decision = decide(allocations);
        let own = Arc::make_mut(allocations);
        own.cooling.remove(0);
        own.allocate(None, &claimed);
        decision
    }

    /// The ranges that a policy chooses from. A closed one has gone missing, and gives out nothing.
    pub fn ranges(&self) -> &[Range] {
        &self.ranges
    }

    /// Whether the range with this name is a ClusterCIDR that has gone missing.
    pub(super) fn is_missing(&self, name: &str) -> bool {
        self.ranges.iter().any(|range| range.is_closed && *range.name == *name)
    }

    /// How many CIDRs a policy can find by label, which sets the budget of a call.
    pub(super) fn cidr_count(&self) -> usize {
        self.assigned.len() + self.claimed.len()
    }

    pub(super) fn are_free(&self, cidrs: &[Prefix]) -> bool {
        !cidrs.iter().any(|cidr| self.taken.overlaps(*cidr))
    }

    /// The cooling entries that nobody has taken any part of.
    pub(super) fn still_cooling(&self) -> impl Iterator<Item = &Cooling> {
        self.cooling.iter().filter(|entry| self.are_free(&entry.cidrs))
    }

    /// Returns the blocks that a deleted node of this name left, if they are all still free.
    pub(super) fn cooling_for(&self, name: &str) -> Option<&[Prefix]> {
        let entry = self.cooling.iter().find(|entry| &*entry.node == name)?;
        self.are_free(&entry.cidrs).then_some(&entry.cidrs)
    }

    /// The lowest free block that is not cooling.
    pub(super) fn first_not_cooling(&self, blocks: Blocks) -> Option<Prefix> {
        self.taken_or_cooling.first_free(blocks.prefix, blocks.length)
    }

    /// Returns the lowest free block that is not cooling. If there is none, it returns a free block
    /// from those that have been cooling for longest.
    pub(super) fn first_free(&self, blocks: Blocks) -> Option<Prefix> {
        self.first_not_cooling(blocks).or_else(|| {
            self.cooling.iter().flat_map(|entry| &entry.cidrs).find_map(|cidr| {
                let around = cidr.widened_to(blocks.length).unwrap_or(*cidr);
                self.taken.first_free(around.intersection(blocks.prefix)?, blocks.length)
            })
        })
    }

    pub fn has_room(&self, blocks: Blocks) -> bool {
        self.taken.first_free(blocks.prefix, blocks.length).is_some()
    }

    pub fn count_free(&self, blocks: Blocks) -> u128 {
        self.taken.count_free(blocks.prefix, blocks.length)
    }

    /// Returns a block in which nothing is in use. A node that registers again gets the block that
    /// its CIDR was in, if that is still empty.
    pub fn first_empty(&self, blocks: Blocks, node: &Node) -> Option<Prefix> {
        let left = self.cooling_for(&node.name).into_iter().flatten();
        left.filter_map(|cidr| cidr.widened_to(blocks.length))
            .find(|around| blocks.prefix.contains(*around) && self.are_free(&[*around]))
            .or_else(|| self.first_free(blocks))
    }

    /// The CIDRs held or claimed by nodes with this label, in address order.
    pub fn held_by(&self, key: &str, value: &str) -> Vec<Prefix> {
        self.by_label(key, Some(value), |held| held.iter().copied().collect())
    }

    /// Returns the blocks that contain a CIDR of a node with this label. With no value, it returns
    /// those of the nodes that lack the label.
    pub fn blocks_held_by(&self, blocks: Blocks, key: &str, value: Option<&str>) -> Vec<Prefix> {
        self.by_label(key, value, |held| {
            let mut found = Vec::new();
            let (mut from, to) =
                (Bound::Included(blocks.prefix), Bound::Included(blocks.prefix.last()));
            // One look-up per block, however many nodes it holds.
            while let Some(cidr) = held.range((from, to)).next() {
                let around = cidr.widened_to(blocks.length).filter(|b| blocks.prefix.contains(*b));
                found.extend(around);
                from = Bound::Excluded(around.map_or(*cidr, Prefix::last));
            }
            found
        })
    }

    /// Merges what `find` finds among the assigned CIDRs with this label, and among the claimed ones.
    fn by_label(
        &self,
        key: &str,
        value: Option<&str>,
        find: impl Fn(&BTreeSet<Prefix>) -> Vec<Prefix>,
    ) -> Vec<Prefix> {
        let mut found = self.assigned.read(key, value, &find);
        found.extend(self.claimed.read(key, value, &find));
        found.sort();
        found.dedup();
        found
    }

    pub fn usage(&self, blocks: Blocks) -> Usage {
        let [total, unheld, free, not_cooling] =
            [&AddressSet::default(), &self.held, &self.taken, &self.taken_or_cooling]
                .map(|set| set.count_free(blocks.prefix, blocks.length));
        Usage {
            total,
            used: total - unheld,
            reserved: unheld - free,
            cooling: free - not_cooling,
            free,
        }
    }
}
