//! Which addresses are in use, during one pass.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::prefix::Prefix;

use super::neighbours::Neighbours;
use super::space::Space;
use super::{Blocks, Claim, Cooling, Ledger, NodeIndex, Range, View};

#[derive(Clone, Debug)]
pub struct AddressBook {
    ranges: Vec<Range>,
    cooling: Vec<Cooling>,
    /// The CIDRs on Nodes, by label.
    assigned: Arc<Neighbours>,
    /// The claimed CIDRs, by label.
    claimed: Neighbours,
    /// On a Node, or claimed for one.
    held: Space,
    /// `held`, and the service ranges: never given out.
    taken: Space,
    /// `taken`, and what is cooling: given out last.
    avoided: Space,
}

/// One family of one range, counted in its own blocks. Counts saturate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub total: u128,
    /// Wholly or partly held by nodes, or claimed for them.
    pub used: u128,
    /// Otherwise free, but overlapping a service range.
    pub reserved: u128,
    /// Free, but given out only when nothing else is.
    pub cooling: u128,
    /// `cooling` included.
    pub free: u128,
}

impl AddressBook {
    /// Books every Node's CIDRs, whoever set them and whatever the ranges say.
    /// The ledger's claims are left to the caller.
    pub fn new(view: &View, ledger: &Ledger) -> Self {
        Self::from_index(&NodeIndex::new(view.clone().into()), ledger)
    }

    pub(super) fn from_index(index: &NodeIndex, ledger: &Ledger) -> Self {
        let (view, held) = (index.view(), index.held.clone());
        let mut taken = held.clone();
        taken.extend(view.services.iter().map(|service| service.prefix));
        taken.extend(ledger.known_services());

        let is_free = |entry: &&Cooling| !entry.cidrs.iter().any(|cidr| taken.overlaps(*cidr));
        let cooling: Vec<_> = ledger.cooling.iter().filter(is_free).cloned().collect();
        let mut avoided = taken.clone();
        avoided.extend(cooling.iter().flat_map(|entry| entry.cidrs.iter().copied()));

        let open = view.ranges.iter().filter(|range| !range.is_closed).cloned();
        let missing =
            ledger.missing_ranges().map(|it| Range { is_closed: true, ..it.range.clone() });
        let mut ranges: Vec<_> = open.chain(missing).collect();
        ranges.sort_by(|a, b| a.name.cmp(&b.name));
        let (assigned, claimed) = (index.by_label.clone(), Neighbours::default());
        Self { ranges, cooling, assigned, claimed, held, taken, avoided }
    }

    pub(super) fn book(&mut self, node: Option<&Arc<Node>>, cidrs: &[Prefix]) {
        for space in [&mut self.held, &mut self.taken, &mut self.avoided] {
            space.extend(cidrs.iter().copied());
        }
        if let Some(node) = node {
            cidrs.iter().for_each(|cidr| self.claimed.add(node, *cidr));
        }
    }

    /// Shows `decide` the book as it is for the node that has these claims, which overlap nothing else.
    ///
    /// Only one patch can land on a node, so its own claims are free to it. It prefers the newest.
    pub(super) fn without_claims<T>(
        book: &mut Arc<Self>,
        claims: &[&Claim],
        decide: impl FnOnce(&Arc<Self>) -> T,
    ) -> T {
        let Some(Claim { node, cidrs, .. }) = claims.last() else { return decide(book) };
        let claimed: Vec<_> = claims.iter().flat_map(|claim| claim.cidrs.clone()).collect();
        let own = Arc::make_mut(book);
        for space in [&mut own.held, &mut own.taken, &mut own.avoided] {
            space.remove(claimed.iter().copied());
        }
        own.cooling.insert(0, Cooling { node: node.clone(), cidrs: cidrs.clone(), until: 0 });

        let decision = decide(book);
        let own = Arc::make_mut(book);
        own.cooling.remove(0);
        own.book(None, &claimed);
        decision
    }

    /// The ranges that a policy chooses from. A closed one has gone missing, and gives out nothing.
    pub fn ranges(&self) -> &[Range] {
        &self.ranges
    }

    pub(super) fn is_missing(&self, name: &str) -> bool {
        self.ranges.iter().any(|range| range.is_closed && *range.name == *name)
    }

    pub(super) fn holdings(&self) -> usize {
        self.assigned.len() + self.claimed.len()
    }

    pub(super) fn are_free(&self, cidrs: &[Prefix]) -> bool {
        !cidrs.iter().any(|cidr| self.taken.overlaps(*cidr))
    }

    /// The cooling entries that nobody has taken any part of.
    pub(super) fn still_cooling(&self) -> impl Iterator<Item = &Cooling> {
        self.cooling.iter().filter(|entry| self.are_free(&entry.cidrs))
    }

    /// What a deleted node of this name left, if it can still have it.
    pub(super) fn left_by(&self, name: &str) -> Option<&[Prefix]> {
        let entry = self.cooling.iter().find(|entry| &*entry.node == name)?;
        self.are_free(&entry.cidrs).then_some(&entry.cidrs)
    }

    /// The lowest free block that is not cooling.
    pub(super) fn first_cold(&self, blocks: Blocks) -> Option<Prefix> {
        self.avoided.first_free(blocks.prefix, blocks.length)
    }

    /// That, or failing it a free block from those that have been cooling for longest.
    pub(super) fn first_free(&self, blocks: Blocks) -> Option<Prefix> {
        self.first_cold(blocks).or_else(|| {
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

    /// A block in which nothing is in use; for a node that is coming back, the one that it was in.
    pub fn first_empty(&self, blocks: Blocks, node: &Node) -> Option<Prefix> {
        let left = self.left_by(&node.name).into_iter().flatten();
        left.filter_map(|cidr| cidr.widened_to(blocks.length))
            .find(|around| blocks.prefix.contains(*around) && self.are_free(&[*around]))
            .or_else(|| self.first_free(blocks))
    }

    /// The CIDRs held or claimed by nodes with this label, in address order.
    pub fn held_by(&self, key: &str, value: &str) -> Vec<Prefix> {
        self.by_label(key, Some(value), |held| held.iter().copied().collect())
    }

    /// The blocks that contain such CIDRs. With no value: those of nodes that lack the label.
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
        let [total, unheld, free, cold] =
            [&Space::default(), &self.held, &self.taken, &self.avoided]
                .map(|space| space.count_free(blocks.prefix, blocks.length));
        Usage { total, used: total - unheld, reserved: unheld - free, cooling: free - cold, free }
    }
}
