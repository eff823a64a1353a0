//! A MaintenancePool.

use std::sync::Arc;

use super::Window;
use super::window::{Gate, gate};
use crate::UnixTime;
use crate::label_selector::LabelSelector;
use crate::node::Node;
use crate::sriov::NewNodes;
use crate::text::Text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub name: Text,
    /// None selects no node.
    pub selector: Option<LabelSelector>,
    pub max_parallel: Amount,
    pub max_unavailable: Option<Amount>,
    pub topology: Vec<Topology>,
    /// The first orders, and any may hold a node back. Never empty.
    pub policies: Vec<Text>,
    pub is_paused: bool,
    pub windows: Vec<Window>,
    pub eviction: Eviction,
    pub taints_waiting: bool,
    pub new_nodes: NewNodes,
    /// In seconds.
    pub trial_timeout: i64,
    /// What is wrong with it. It then grants nothing, but keeps its nodes from laxer pools.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Nodes(usize),
    Percent(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    pub key: Text,
    pub max_domains: Option<usize>,
    pub max_per_domain: Option<usize>,
}

/// Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Eviction {
    pub timeout: i64,
    pub settle: i64,
    /// Evict pods that nothing would make again.
    pub force: bool,
    pub delete_empty_dir_data: bool,
    pub skip: bool,
}

impl Default for Eviction {
    fn default() -> Self {
        Self { timeout: 600, settle: 0, force: false, delete_empty_dir_data: true, skip: false }
    }
}

impl Amount {
    /// A percentage is rounded down, to at least 1.
    fn of(self, total: usize) -> usize {
        match self {
            Self::Nodes(count) => count,
            Self::Percent(percent) => (total * percent / 100).max(1),
        }
    }
}

impl Pool {
    /// The built-in policy.
    pub const SPREAD: &str = "spread";

    pub(crate) const TRIAL_TIMEOUT: i64 = 1800;

    /// It selects every node, and has every default.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            selector: Some(LabelSelector::default()),
            max_parallel: Amount::Nodes(1),
            max_unavailable: None,
            topology: Vec::new(),
            policies: vec![Self::SPREAD.into()],
            is_paused: false,
            windows: Vec::new(),
            eviction: Eviction::default(),
            taints_waiting: false,
            new_nodes: NewNodes::default(),
            trial_timeout: Self::TRIAL_TIMEOUT,
            error: None,
        }
    }

    /// The most specific that selects the node, and then the first.
    pub fn of<'a>(node: &Node, pools: &'a [Arc<Self>]) -> Option<&'a Arc<Self>> {
        let selecting = pools.iter().filter_map(|pool| {
            let selector =
                pool.selector.as_ref().filter(|selector| selector.matches(&node.labels))?;
            Some((std::cmp::Reverse(selector.specificity()), pool))
        });
        selecting.min_by_key(|(rank, _)| *rank).map(|(_, pool)| pool)
    }

    /// Whether its own rules let it grant slots just now.
    pub(crate) fn is_open(&self, now: UnixTime) -> bool {
        self.error.is_none()
            && !self.is_paused
            && !matches!(gate(&self.windows, now), Gate::ClosedUntil(_))
    }

    /// `maxParallel` and `maxUnavailable`, for a pool of this size.
    pub(super) fn limits(&self, size: usize) -> (usize, usize) {
        let parallel = self.max_parallel.of(size);
        let usual = || parallel.max(Amount::Percent(10).of(size));
        (parallel, self.max_unavailable.map_or_else(usual, |amount| amount.of(size)))
    }
}
