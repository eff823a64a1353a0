//! Follows an informer's list from one pass to the next.

use std::sync::Arc;

use nodeward_model::changes::{Change, between};
use nodeward_model::text::Text;

/// A copy of a list that is sorted by name, kept in order to find what changes in it.
#[derive(Debug)]
pub struct ListTracker<T>(Vec<Arc<T>>);

/// One object before and after a change. None means that it did not exist.
pub struct Replacement<T> {
    pub name: Text,
    pub old: Option<Arc<T>>,
    pub new: Option<Arc<T>>,
}

impl<T> Default for ListTracker<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> ListTracker<T> {
    /// Returns the changes since the last call. It neither reads nor clones an unchanged object.
    pub fn update(&mut self, list: &[Arc<T>], name_of: fn(&T) -> &Text) -> Vec<Replacement<T>> {
        let changes = between(&self.0, list, |a, b| name_of(a).cmp(name_of(b)));
        let replacements = changes.into_iter().map(|change| {
            let (name, old, new) = match change {
                Change::Added(new) => (name_of(new), None, Some(new)),
                Change::Updated { old, new } => (name_of(new), Some(old), Some(new)),
                Change::Removed(old) => (name_of(old), Some(old), None),
            };
            Replacement { name: name.clone(), old: old.cloned(), new: new.cloned() }
        });
        let replacements: Vec<_> = replacements.collect();
        for Replacement { name, old, new } in &replacements {
            let start = self.0.partition_point(|object| name_of(object) < name);
            self.0.splice(start..start + usize::from(old.is_some()), new.clone());
        }
        replacements
    }
}
