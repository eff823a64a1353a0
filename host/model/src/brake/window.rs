//! Decides whether a change is wide. Changes are added up over ten minutes, so that one that
//! arrives node by node is caught too.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::UnixTime;
use crate::node::Uid;

const WINDOW_SECONDS: i64 = 600;

/// How many nodes the changes to one subject would affect, and out of how many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChangeExtent {
    /// The number of nodes that would change or have changed in the last ten minutes.
    pub nodes: usize,
    /// The number of nodes that the subject applies to.
    pub among: usize,
    /// The number of nodes that would stay unchanged only because the answer for them is uncertain.
    pub unsure: usize,
}

/// The total of the changes to one subject that the brake has let through in the last ten minutes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Recent {
    /// The number of nodes that were changed.
    pub nodes: usize,
    /// The number of nodes that the subject applied to at the time.
    pub among: usize,
    /// The time of the last change.
    pub at: UnixTime,
}

/// The changes to one subject in the last ten minutes.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Window {
    /// When each node was changed, so that a node that changes again is not counted twice.
    nodes: BTreeMap<Uid, UnixTime>,
    /// Earlier changes of which only the total was stored, and not the nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    inherited: Option<Recent>,
    /// The number of nodes that the subject applied to at the last change.
    among: usize,
}

impl ChangeExtent {
    /// Whether the changes affect every node out of at least two, or more than 10 nodes and more
    /// than 10% of them. Uncertain nodes count only towards "every node".
    pub fn is_wide(self) -> bool {
        let Self { nodes, among, unsure } = self;
        (nodes.saturating_add(unsure) >= among && among > 1) || (nodes > 10 && nodes > among / 10)
    }
}

impl Recent {
    /// Returns the time at which these changes stop counting.
    pub(super) fn ends_at(&self) -> UnixTime {
        self.at.saturating_add(WINDOW_SECONDS)
    }
}

impl From<Recent> for Window {
    fn from(recent: Recent) -> Self {
        Self { nodes: BTreeMap::new(), inherited: Some(recent), among: recent.among }
    }
}

impl Window {
    pub fn extent<'a>(
        &self,
        wanted: &HashSet<&Uid>,
        concerned: impl Iterator<Item = &'a Uid>,
    ) -> ChangeExtent {
        let is_new = |node: &&Uid| !self.nodes.contains_key(*node);
        let among = concerned.filter(is_new).count() + self.nodes.len();
        ChangeExtent {
            nodes: self.total().nodes.saturating_add(wanted.iter().copied().filter(is_new).count()),
            among: among.max(self.inherited.map_or(0, |recent| recent.among)),
            unsure: 0,
        }
    }

    pub fn add(&mut self, node: &Uid, extent: ChangeExtent, now: UnixTime) {
        if !self.nodes.contains_key(node) {
            self.nodes.insert(node.clone(), now);
            self.among = extent.among;
        }
    }

    /// Drops the changes that are more than ten minutes old, and returns whether any are left.
    pub fn expire(&mut self, now: UnixTime) -> bool {
        self.nodes.retain(|_, at| now < *at + WINDOW_SECONDS);
        self.inherited.take_if(|recent| now >= recent.ends_at());
        !self.nodes.is_empty() || self.inherited.is_some()
    }

    pub fn total(&self) -> Recent {
        let times = self.nodes.values().copied().chain(self.inherited.map(|recent| recent.at));
        Recent {
            nodes: self.nodes.len().saturating_add(self.inherited.map_or(0, |it| it.nodes)),
            among: self.among,
            at: times.max().unwrap_or(0),
        }
    }
}
