//! What counts as wide. Changes are added up over ten minutes, so one that comes node by node is caught too.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::UnixTime;
use crate::node::Uid;

const WINDOW_SECONDS: i64 = 600;

/// How far the changes to one subject would go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reach {
    /// The nodes that would change, and those that have changed in the last ten minutes.
    pub nodes: usize,
    /// All the nodes concerned.
    pub among: usize,
    /// The nodes that would stay as they are only because nothing sure is known of them.
    pub unsure: usize,
}

/// What the brake has let through for one subject in the last ten minutes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Recent {
    pub nodes: usize,
    /// The nodes that those were counted against.
    pub among: usize,
    /// The time of the last change.
    pub at: UnixTime,
}

/// The changes to one subject in the last ten minutes.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Window {
    /// When each node was changed. A node that is still wanted later is not counted twice.
    nodes: BTreeMap<Uid, UnixTime>,
    /// Changes of which only the total has been stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    inherited: Option<Recent>,
    among: usize,
}

impl Reach {
    /// Whether it is all the nodes concerned, if more than one, or more than 10 and more than 10%.
    pub fn is_wide(self) -> bool {
        let Self { nodes, among, unsure } = self;
        (nodes.saturating_add(unsure) >= among && among > 1) || (nodes > 10 && nodes > among / 10)
    }
}

impl Recent {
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
    pub fn reach<'a>(
        &self,
        wanted: &HashSet<&Uid>,
        concerned: impl Iterator<Item = &'a Uid>,
    ) -> Reach {
        let is_new = |node: &&Uid| !self.nodes.contains_key(*node);
        let among = concerned.filter(is_new).count() + self.nodes.len();
        Reach {
            nodes: self.total().nodes.saturating_add(wanted.iter().copied().filter(is_new).count()),
            among: among.max(self.inherited.map_or(0, |recent| recent.among)),
            unsure: 0,
        }
    }

    pub fn add(&mut self, node: &Uid, reach: Reach, now: UnixTime) {
        if !self.nodes.contains_key(node) {
            self.nodes.insert(node.clone(), now);
            self.among = reach.among;
        }
    }

    /// Drops what is too old, and returns whether anything is left.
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
