//! Which pool each node was in, so that a pool or a label that goes missing does not hand the node
//! to a pool with laxer rules.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::node::Node;
use nodeward_model::text::Text;

use super::{ABSENCE_SECONDS, Pool, Wait, marks};

/// What the ledger remembers of pools and their members.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memberships {
    /// The selectors of the pools that exist, and those that have just been deleted or edited away.
    pub selectors: Vec<KnownSelector>,
    /// The pools of the nodes that are asked for, hold a slot, or are down while others are asked
    /// for, keyed by the node's name.
    pub nodes: BTreeMap<Text, Membership>,
}

/// A pool's `nodeSelector`, as it is or recently was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KnownSelector {
    pub pool: Text,
    /// The selector, as kubectl's `-l` spells it.
    pub selector: Text,
    pub gone_since: Option<UnixTime>,
}

/// The pool whose rules a node is drained under.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    pub pool: Text,
    /// The node's retry annotation while it was last in that pool. A new one accepts its new pool.
    pub retry: Option<Text>,
}

impl Memberships {
    pub(super) fn note_pools(&mut self, pools: &[Arc<Pool>], now: UnixTime) {
        let is_current = |known: &KnownSelector| {
            pools.iter().any(|pool| pool.name == known.pool && pool.selector_text == known.selector)
        };
        self.selectors.retain_mut(|known| {
            !is_current(known) && now < *known.gone_since.get_or_insert(now) + ABSENCE_SECONDS
        });
        self.selectors.extend(pools.iter().map(|pool| KnownSelector {
            pool: pool.name.clone(),
            selector: pool.selector_text.clone(),
            gone_since: None,
        }));
    }

    /// Records the node's pool. Fails if the node is in `pool` only because the pool that it was in
    /// has gone or stopped selecting it. A more specific pool that appears simply takes the node.
    pub(super) fn follow(
        &mut self,
        node: &Node,
        pool: Option<&Pool>,
        earlier: Option<Membership>,
        pools: &[Arc<Pool>],
    ) -> Result<(), Wait> {
        let still_selects =
            |name: &Text| pools.iter().any(|pool| pool.name == *name && pool.selects(node));
        let retry = marks::retry_of(node);
        match (earlier, pool) {
            (Some(earlier), _) if !still_selects(&earlier.pool) && earlier.retry == retry => {
                let from = earlier.pool.clone();
                self.nodes.insert(node.name.clone(), earlier);
                Err(if pool.is_some() { Wait::PoolChanged { from } } else { Wait::NoPool })
            }
            (_, None) => Err(Wait::NoPool),
            (earlier, Some(pool)) => {
                if earlier.is_none() {
                    let mut missing = self.selectors.iter().filter(|it| !still_selects(&it.pool));
                    missing.try_for_each(|known| known.gives_way(node, pool))?;
                }
                self.nodes.insert(node.name.clone(), Membership { pool: pool.name.clone(), retry });
                Ok(())
            }
        }
    }

    pub(super) fn pool_of(&self, node: &str) -> Option<&Text> {
        self.nodes.get(node).map(|membership| &membership.pool)
    }
}

impl KnownSelector {
    /// A selector that has only just gone keeps its nodes from `pool`, since it may be about to return.
    fn gives_way(&self, node: &Node, pool: &Pool) -> Result<(), Wait> {
        let Some(since) = self.gone_since else { return Ok(()) };
        let would_win = LabelSelector::parse(&self.selector).is_ok_and(|selector| {
            selector.matches(&node.labels)
                && (Reverse(selector.specificity()), &self.pool) < pool.rank()
        });
        match would_win {
            true => {
                Err(Wait::PoolMissing { pool: self.pool.clone(), until: since + ABSENCE_SECONDS })
            }
            false => Ok(()),
        }
    }
}
