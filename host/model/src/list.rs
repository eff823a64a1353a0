//! The objects of one collection, shared by every job, and what has changed between two such lists.

use std::cmp::Ordering;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// A list of objects that is cheap to clone. It is copied only when a holder changes it.
#[derive(Debug, PartialEq, Eq)]
pub struct List<T>(Arc<Vec<Arc<T>>>);

/// The objects that differ between two lists. One that was updated is in both fields.
#[derive(Debug, PartialEq, Eq)]
pub struct Changes<T> {
    pub removed: Vec<Arc<T>>,
    pub added: Vec<Arc<T>>,
}

impl<T> List<T> {
    /// Whether it has a clone, so that a change would copy it.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Becomes `next`, and returns what has changed. Both lists must be sorted by `order`.
    ///
    /// An informer keeps the `Arc` of an object that has not changed, so this compares addresses,
    /// and reads only the objects that differ. An equal object at another address counts as updated.
    pub fn replace(&mut self, next: &Self, order: impl Fn(&T, &T) -> Ordering) -> Changes<T> {
        let (last, mut removed, mut added) =
            (std::mem::replace(self, next.clone()), vec![], vec![]);
        if !Arc::ptr_eq(&last.0, &next.0) {
            let (mut old, mut new) = (last.iter().peekable(), next.iter().peekable());
            while let (Some(before), Some(after)) = (old.peek(), new.peek()) {
                if Arc::ptr_eq(before, after) {
                    _ = (old.next(), new.next());
                    continue;
                }
                let order = order(before, after);
                removed.extend(old.next_if(|_| order.is_le()).cloned());
                added.extend(new.next_if(|_| order.is_ge()).cloned());
            }
            removed.extend(old.cloned());
            added.extend(new.cloned());
        }
        Changes { removed, added }
    }
}

impl<T> Changes<T> {
    /// Iterates over the removed objects, and then the added ones.
    pub fn all(&self) -> impl Iterator<Item = &Arc<T>> {
        self.removed.iter().chain(&self.added)
    }
}

impl<T> Clone for List<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Deref for List<T> {
    type Target = Vec<Arc<T>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        Arc::make_mut(&mut self.0)
    }
}

impl<T> FromIterator<Arc<T>> for List<T> {
    fn from_iter<I: IntoIterator<Item = Arc<T>>>(objects: I) -> Self {
        Self(Vec::from_iter(objects).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn additions_updates_and_removals_are_found_at_the_ends_and_in_the_middle() {
        let [a, b, c, new_c, d, e, f] = ["a", "b", "c", "c", "d", "e", "f"].map(Arc::new);
        let old = List::from_iter([&a, &b, &c, &e].map(Arc::clone));
        let new = List::from_iter([&b, &new_c, &d, &e, &f].map(Arc::clone));
        let (gone, come) = (vec![a, c], vec![new_c, d, f]);
        let mut list = old.clone();
        assert_eq!(
            list.replace(&new, Ord::cmp),
            Changes { removed: gone.clone(), added: come.clone() }
        );
        assert_eq!(list.replace(&old, Ord::cmp), Changes { removed: come, added: gone });
        assert_eq!(list.replace(&old, Ord::cmp).all().count(), 0);
    }

    #[test]
    fn an_edit_of_one_clone_leaves_the_others_alone() {
        let list = List::from_iter([Arc::new(1)]);
        let mut edited = list.clone();
        edited.clear();
        assert_eq!((list.len(), edited.len()), (1, 0));
    }
}
