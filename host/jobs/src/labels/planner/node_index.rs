//! The entry of every node, and the set of nodes that a pass has to visit.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::fast::HashMap;
use nodeward_model::list::{Changes, List};
use nodeward_model::node::Node;
use nodeward_model::text::{Interner, Text};

use super::feature_index::FeatureIndex;
use super::tracking::TrackedKeys;
use super::{Counts, Features, NodeEntry, Options, View};

/// Every node's entry, keyed by the node's name.
///
/// Invariant: a node that is not active has nothing to write, hold, retry or report. So it adds
/// nothing to a plan but its share of [`Self::totals`].
#[derive(Debug, Default)]
pub(super) struct NodeIndex {
    pub features: FeatureIndex,
    listed: List<Node>,
    entries: BTreeMap<Text, NodeEntry>,
    /// The nodes that the next pass visits. Each is a key of `entries`.
    active: BTreeSet<Text>,
    selected: usize,
    without_features: usize,
    tracked: Interner<TrackedKeys>,
}

impl NodeIndex {
    /// Activates the nodes that have changed, or whose NodeFeatures have. Returns the entries of
    /// the nodes that are gone.
    pub fn update(&mut self, view: &View, options: &Options, now: UnixTime) -> Vec<NodeEntry> {
        self.features.update(&view.features);
        let Changes { removed, mut added } = self.listed.replace(&view.nodes, Node::by_name);
        let mut earlier: Vec<_> = removed.iter().filter_map(|it| self.remove(&it.name)).collect();
        for name in take(&mut self.features.changed_nodes) {
            if let Some(entry) = self.remove(&name) {
                added.push(entry.node.clone());
                earlier.push(entry);
            }
        }
        self.insert(&added, earlier, options, now)
    }

    /// Does what [`Self::update`] does, but reads every object again and activates every node.
    pub fn rebuild(&mut self, view: &View, options: &Options, now: UnixTime) -> Vec<NodeEntry> {
        let earlier = take(&mut self.entries).into_values().collect();
        *self = Self { tracked: take(&mut self.tracked), ..Self::default() };
        self.features.update(&view.features);
        self.features.changed_nodes.clear();
        self.listed = view.nodes.clone();
        self.insert(&view.nodes, earlier, options, now)
    }

    fn remove(&mut self, name: &str) -> Option<NodeEntry> {
        let entry = self.entries.remove(name)?;
        self.active.remove(name);
        self.selected -= usize::from(entry.is_selected);
        self.without_features -= usize::from(!entry.features.has_own());
        Some(entry)
    }

    /// Adds nodes, each with the earlier entry that has its UID. Returns the entries left over.
    fn insert(
        &mut self,
        nodes: &[Arc<Node>],
        earlier: Vec<NodeEntry>,
        options: &Options,
        now: UnixTime,
    ) -> Vec<NodeEntry> {
        let mut earlier: HashMap<_, _> =
            earlier.into_iter().map(|entry| (entry.node.uid.clone(), entry)).collect();
        for node in nodes {
            let features = Features::new(&node.name, self.features.of_node(&node.name), options);
            let mut entry = earlier.remove(&node.uid).unwrap_or_default();
            entry.update(node, features, &mut self.tracked, options, now);
            self.selected += usize::from(entry.is_selected);
            self.without_features += usize::from(!entry.features.has_own());
            self.active.insert(node.name.clone());
            self.entries.insert(node.name.clone(), entry);
        }
        earlier.into_values().collect()
    }

    /// Returns the counts that cover all nodes. The others are zero.
    pub fn totals(&self) -> Counts {
        let Self { selected, without_features, .. } = *self;
        Counts { total: self.entries.len(), selected, without_features, ..Counts::default() }
    }

    /// Returns every node's entry, sorted by name.
    pub fn all(&self) -> impl Iterator<Item = &NodeEntry> {
        self.entries.values()
    }

    /// Returns the entries of the active nodes, sorted by name.
    pub fn active(&self) -> Vec<&NodeEntry> {
        self.active.iter().map(|name| &self.entries[name]).collect()
    }

    /// Calls a function on each active node, in the order of their names.
    pub fn for_each_active(&mut self, mut visit: impl FnMut(&mut NodeEntry)) {
        self.retain_active(|entry| {
            visit(entry);
            true
        });
    }

    /// Visits each active node, and deactivates those for which the function returns false.
    pub fn retain_active(&mut self, mut stays_active: impl FnMut(&mut NodeEntry) -> bool) {
        self.active.retain(|name| self.entries.get_mut(name).is_some_and(&mut stays_active));
    }

    /// Activates one node, and returns its entry for the caller to change.
    pub fn activate(&mut self, name: &Text) -> Option<&mut NodeEntry> {
        let entry = self.entries.get_mut(name)?;
        self.active.insert(name.clone());
        Some(entry)
    }

    pub fn activate_all(&mut self) {
        self.active = self.entries.keys().cloned().collect();
    }
}
