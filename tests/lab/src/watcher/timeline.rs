//! Each kind has its own watch, so events of two kinds arrive in no fixed order. Their etcd revisions do have one.

use std::collections::HashMap;

/// Every state that each object of one kind has been in, by the name of its node.
pub(super) struct Timeline<T> {
    states: HashMap<String, Vec<(u64, T)>>,
    /// Every event up to this revision has been seen.
    pub complete_to: u64,
}

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self { states: HashMap::new(), complete_to: 0 }
    }
}

impl<T: Copy + PartialEq> Timeline<T> {
    pub fn record(&mut self, node: &str, revision: u64, state: T) {
        let states = self.states.entry(node.into()).or_default();
        if states.last().is_none_or(|(_, last)| *last != state) {
            states.push((revision, state));
        }
        self.complete_to = self.complete_to.max(revision);
    }

    pub fn at(&self, node: &str, revision: u64) -> Option<T> {
        let mut states = self.states.get(node)?.iter().rev();
        states.find(|(since, _)| *since <= revision).map(|(_, state)| *state)
    }

    /// Whether it entered this state between two revisions.
    pub fn entered(&self, node: &str, state: T, from: u64, to: u64) -> bool {
        let mut states = self.states.get(node).into_iter().flatten();
        states.any(|(since, it)| *it == state && (from..=to).contains(since))
    }
}
