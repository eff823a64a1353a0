//! How many of one pool's nodes are out, and whether one more may go.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use nodeward_model::node::{Node, Uid};
use nodeward_model::text::Text;

use super::{Pool, Slot, Topology, View, Wait};

/// The budgets of one pass.
pub(super) struct Budgets<'a> {
    /// In the order of the view's pools.
    pub pools: Vec<Budget<'a>>,
    pub cluster: Option<Budget<'a>>,
}

/// One pool's limits, and the nodes that count against them during a pass.
pub(super) struct Budget<'a> {
    pool: &'a Pool,
    pub max_parallel: usize,
    pub max_unavailable: usize,
    /// Every slot that counts here, oldest first, with whether it is charged.
    holders: Vec<(&'a Node, bool)>,
    /// Those among them that hold no slot yet, and only have their place kept.
    reserved: Vec<&'a Uid>,
    /// Members and holders that are NotReady, without a network, unfit, cordoned or being removed.
    down: HashMap<&'a Uid, &'a Node>,
}

impl<'a> Budget<'a> {
    /// `holders` has the pool's members that hold slots, and former members that got theirs here.
    /// `former` has the nodes that the pool has lost, which count for as long as they are down.
    pub fn new(
        view: &View,
        pool: &'a Pool,
        members: &[&'a Arc<Node>],
        former: impl Iterator<Item = &'a Node>,
        holders: &[(&'a Node, &Slot)],
    ) -> Self {
        let (max_parallel, max_unavailable) = pool.limits(members.len());
        let holders: Vec<_> = holders.iter().map(|(node, slot)| (*node, slot.is_charged)).collect();
        let all = members.iter().map(|&node| &**node).chain(holders.iter().map(|(node, _)| *node));
        let down = all.chain(former).filter(|node| view.is_unavailable(node));
        let down = down.map(|node| (&node.uid, node)).collect();
        Self { pool, max_parallel, max_unavailable, holders, reserved: Vec::new(), down }
    }

    /// Counts the nodes that hold slots or are down.
    pub fn out(&self) -> usize {
        self.count_with(self.holders.iter())
    }

    pub fn holders(&self) -> Vec<Text> {
        self.holders.iter().map(|(node, _)| node.name.clone()).collect()
    }

    pub fn free_slots(&self) -> usize {
        let by_slots = self.max_parallel.saturating_sub(self.holders.len());
        by_slots.min(self.max_unavailable.saturating_sub(self.out()))
    }

    fn is_down(&self, node: &Node) -> bool {
        self.down.contains_key(&node.uid)
    }

    fn count_with<'b>(&self, holders: impl Iterator<Item = &'b (&'b Node, bool)>) -> usize {
        self.down.len() + holders.filter(|(node, _)| !self.down.contains_key(&node.uid)).count()
    }

    /// Checks whether the node may get a slot. One that is down already makes nothing worse, so it
    /// needs no room in `maxUnavailable`.
    pub fn admits(&self, node: &Node) -> Result<(), Wait> {
        if self.holders.len() >= self.max_parallel {
            return Err(Wait::NoSlot { max_parallel: self.max_parallel });
        }
        if !self.is_down(node) && self.out() >= self.max_unavailable {
            return Err(Wait::TooManyUnavailable { max_unavailable: self.max_unavailable });
        }
        self.pool.topology.iter().try_for_each(|topology| self.fits(node, topology))
    }

    fn fits(
        &self,
        node: &Node,
        Topology { key, max_domains, max_per_domain, ignores_unavailable }: &Topology,
    ) -> Result<(), Wait> {
        let mut domains: BTreeMap<_, usize> = BTreeMap::new();
        for (holder, _) in &self.holders {
            *domains.entry(holder.labels.get(key)).or_default() += 1;
        }
        let limit = match domains.get(&node.labels.get(key)) {
            Some(count) => {
                max_per_domain.filter(|max| count >= max).map(|max| ("maxPerDomain", max))
            }
            None => max_domains.filter(|max| domains.len() >= *max).map(|max| ("maxDomains", max)),
        };
        if let Some((field, max)) = limit {
            return Err(Wait::Topology { key: key.clone(), field, max });
        }

        // A domain with a node down is disrupted already, whoever did that.
        let Some(max) = max_domains.filter(|_| !ignores_unavailable) else { return Ok(()) };
        let down: BTreeSet<_> = self.down.values().map(|down| down.labels.get(key)).collect();
        let disrupted: BTreeSet<_> = down.iter().chain(domains.keys()).copied().collect();
        if disrupted.len() < max || disrupted.contains(&node.labels.get(key)) {
            return Ok(());
        }
        let domain = down.into_iter().find(|domain| !domains.contains_key(domain)).flatten();
        Err(Wait::DomainDown { key: key.clone(), domain: domain.unwrap_or_default().into(), max })
    }

    pub fn add(&mut self, node: &'a Node) {
        self.holders.push((node, false));
    }

    /// Counts the node as a holder, until [`Self::drop_reservations`].
    pub fn reserve(&mut self, node: &'a Node) {
        self.add(node);
        self.reserved.push(&node.uid);
    }

    pub fn drop_reservations(&mut self) {
        let reserved = std::mem::take(&mut self.reserved);
        self.holders.retain(|(node, _)| !reserved.contains(&&node.uid));
    }

    /// Checks whether a holder may be cordoned now. This is asked each time, since nodes may have gone down
    /// since the grant. Among holders that are charged the older goes first, so none waits for ever.
    pub fn lets_cordon(&self, node: &Node) -> Result<(), Wait> {
        let index = self.holders.iter().position(|(holder, _)| holder.uid == node.uid);
        let is_charged = index.is_some_and(|index| self.holders[index].1);
        let rivals =
            self.holders.iter().enumerate().filter(|(other, (holder, is_rival_charged))| {
                *is_rival_charged
                    && Some(*other) != index
                    && (!is_charged || Some(*other) < index || holder.cordon.is_some())
            });
        let rivals = rivals.map(|(_, holder)| holder);
        let others = if self.is_down(node) { rivals.count() } else { self.count_with(rivals) };
        let max_unavailable = self.max_unavailable;
        if others < max_unavailable {
            Ok(())
        } else {
            Err(Wait::TooManyUnavailable { max_unavailable })
        }
    }

    pub fn charge(&mut self, node: &Uid) {
        self.holders
            .iter_mut()
            .filter(|(holder, _)| holder.uid == *node)
            .for_each(|holder| holder.1 = true);
    }
}
