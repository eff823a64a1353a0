//! A copy of an informer's last list, from which the changes in the next one are found.

use std::cmp::Ordering;
use std::sync::Arc;

use nodeward_model::changes;

/// The objects that were listed last.
#[derive(Debug)]
pub(super) struct LastList<T>(Vec<Arc<T>>);

impl<T> Default for LastList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> LastList<T> {
    /// Takes the next list, which is sorted by `order`. Returns the objects that have left it and
    /// those that have entered it. An update is one of each.
    pub fn replace(
        &mut self,
        next: &[Arc<T>],
        order: impl Fn(&T, &T) -> Ordering,
    ) -> (Vec<Arc<T>>, Vec<Arc<T>>) {
        // The ends that are the same stay in place, since cloning an `Arc` costs far more than
        // comparing one.
        let is_same = |(a, b): &(&Arc<T>, &Arc<T>)| Arc::ptr_eq(a, b);
        let head = self.0.iter().zip(next).take_while(is_same).count();
        let from_the_end = self.0[head..].iter().rev().zip(next[head..].iter().rev());
        let tail = from_the_end.take_while(is_same).count();
        let (replaced, middle) = (head..self.0.len() - tail, &next[head..next.len() - tail]);

        let (removed, added) = changes::removed_and_added(&self.0[replaced.clone()], middle, order);
        let removed = removed.into_iter().cloned().collect();
        let added = added.into_iter().cloned().collect();
        self.0.splice(replaced, middle.iter().cloned());
        (removed, added)
    }
}
