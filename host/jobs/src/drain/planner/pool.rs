//! A MaintenancePool.

use std::cmp::Reverse;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::node::Node;
use nodeward_model::text::{Text, texts};

use super::window::{WindowState, window_state};
use super::{Pause, RepairRules, Wait, Window};

/// A MaintenancePool's spec, checked and parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub name: Text,
    /// The pool's `nodeSelector`. It is None if that is invalid, and the pool then selects no node.
    pub selector: Option<LabelSelector>,
    /// The selector, as kubectl's `-l` spells it.
    pub selector_text: Text,
    pub max_parallel: Amount,
    pub max_unavailable: Option<Amount>,
    pub topology: Vec<Topology>,
    /// The pool's policies, of which there is at least one. The first orders the nodes, and any may
    /// hold a node back.
    pub policies: Vec<Text>,
    /// Each reason for which the pool is paused.
    pub pauses: Vec<Pause>,
    /// The PromQL queries that pause the pool while they have a result.
    pub pause_when: Vec<Text>,
    /// Whether the pool's control-plane nodes are limited only by its own budget.
    pub is_control_plane_parallel: bool,
    pub windows: Vec<Window>,
    pub eviction: Eviction,
    /// With one, only the pods that match it are evicted.
    pub pod_selector: Option<LabelSelector>,
    pub taints_waiting: bool,
    pub new_nodes: NewNodes,
    /// How many seconds a node has for its trial of an SR-IOV configuration.
    pub trial_timeout: i64,
    /// The names of its `node-health` policies.
    pub health: Vec<Text>,
    pub repair: Option<RepairRules>,
    /// What is wrong with it. It then grants nothing, but keeps its nodes from laxer pools.
    pub error: Option<String>,
}

/// Which SR-IOV revision a node that joins the pool starts on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NewNodes {
    /// The revision that is being rolled out, once a trial on one node has proven it.
    #[default]
    WhenProven,
    /// The revision that is being rolled out, even before a trial has proven it.
    Target,
    /// The revision from before the rollout. The node is then updated like any other.
    Current,
}

/// A limit, either as a number of nodes or as a share of the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Nodes(usize),
    Percent(usize),
}

/// A limit on how drains spread over the values of one node label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    pub key: Text,
    pub max_domains: Option<usize>,
    pub max_per_domain: Option<usize>,
    /// Only slots count towards `max_domains`, and not nodes that are down.
    pub ignores_unavailable: bool,
}

/// A pool's rules for evicting pods. Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Eviction {
    pub timeout: i64,
    pub settle: i64,
    /// Evict pods that nothing would make again.
    pub force: bool,
    pub delete_empty_dir_data: bool,
    pub ignore_do_not_disrupt: bool,
    pub skip: bool,
    /// With one, the node leaves cloud load balancers this long before its first eviction.
    pub load_balancer_delay: Option<i64>,
}

impl Default for Eviction {
    fn default() -> Self {
        Self {
            timeout: 600,
            settle: 0,
            force: false,
            delete_empty_dir_data: true,
            ignore_do_not_disrupt: false,
            skip: false,
            load_balancer_delay: None,
        }
    }
}

impl Eviction {
    /// These rules, except that a pod which `other` would not evict is not evicted.
    pub(super) fn and(self, other: Self) -> Self {
        Self {
            force: self.force && other.force,
            delete_empty_dir_data: self.delete_empty_dir_data && other.delete_empty_dir_data,
            ignore_do_not_disrupt: self.ignore_do_not_disrupt && other.ignore_do_not_disrupt,
            ..self
        }
    }
}

impl Amount {
    /// Parses a number from 1, or a percentage from 1% to 100%.
    pub fn parse(text: &str) -> Option<Self> {
        match text.strip_suffix('%') {
            Some(percent) => {
                percent.parse().ok().filter(|it| (1..=100).contains(it)).map(Self::Percent)
            }
            None => text.parse().ok().filter(|count| *count > 0).map(Self::Nodes),
        }
    }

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

    /// Returns a pool that selects every node, and has every default.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            selector: Some(LabelSelector::default()),
            selector_text: Text::default(),
            max_parallel: Amount::Nodes(1),
            max_unavailable: None,
            topology: Vec::new(),
            policies: vec![Self::SPREAD.into()],
            pauses: Vec::new(),
            pause_when: Vec::new(),
            pod_selector: None,
            is_control_plane_parallel: false,
            windows: Vec::new(),
            eviction: Eviction::default(),
            taints_waiting: false,
            new_nodes: NewNodes::default(),
            trial_timeout: Self::TRIAL_TIMEOUT,
            health: Vec::new(),
            repair: None,
            error: None,
        }
    }

    /// Returns the node's pool, which is the most specific that selects it. The first by name wins
    /// a tie.
    pub fn of<'a>(node: &Node, pools: &'a [Arc<Self>]) -> Option<&'a Arc<Self>> {
        pools.iter().filter(|pool| pool.selects(node)).min_by_key(|pool| pool.rank())
    }

    pub fn selects(&self, node: &Node) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(&node.labels))
    }

    pub fn checks_health_by(&self, policy: &str) -> bool {
        self.health.iter().any(|name| **name == *policy)
    }

    /// Returns the pool's precedence. Of the pools that select a node, the one with the lowest rank
    /// has it.
    pub(super) fn rank(&self) -> (Reverse<usize>, &Text) {
        (Reverse(self.selector.as_ref().map_or(0, LabelSelector::specificity)), &self.name)
    }

    pub fn is_paused(&self) -> bool {
        !self.pauses.is_empty()
    }

    /// Describes all of the pool's pauses, if it has any.
    pub fn pause_reason(&self) -> Option<String> {
        self.is_paused().then(|| texts(&self.pauses).join("; "))
    }

    /// Why it may not cordon, evict or answer anyone, not even for the slots in use.
    pub fn suspension(&self) -> Option<Wait> {
        match &self.error {
            Some(error) => Some(Wait::InvalidPool(error.clone())),
            None => self.pause_reason().map(|reason| Wait::Paused(reason.into())),
        }
    }

    /// Whether its own rules let it grant slots just now.
    pub(crate) fn is_open(&self, now: UnixTime) -> bool {
        self.error.is_none()
            && !self.is_paused()
            && !matches!(window_state(&self.windows, now), WindowState::ClosedUntil(_))
    }

    /// `maxParallel` and `maxUnavailable`, for a pool of this size.
    pub(super) fn limits(&self, size: usize) -> (usize, usize) {
        let parallel = self.max_parallel.of(size);
        let usual = || parallel.max(Amount::Percent(10).of(size));
        (parallel, self.max_unavailable.map_or_else(usual, |amount| amount.of(size)))
    }
}
