//! Finds what has changed between two lists from one informer, so that a job plans only for that.

use std::cmp::Ordering;
use std::sync::Arc;

/// How one object differs between two lists.
#[derive(Debug, PartialEq, Eq)]
pub enum Change<'a, T> {
    Added(&'a Arc<T>),
    Updated { old: &'a Arc<T>, new: &'a Arc<T> },
    Removed(&'a Arc<T>),
}

/// Returns the changes from `old` to `new`, which are both sorted by `order`.
///
/// An informer keeps the `Arc` of an object that has not changed, so this compares addresses, and
/// reads only the objects that differ. An equal object at another address counts as updated.
pub fn between<'a, T>(
    mut old: &'a [Arc<T>],
    mut new: &'a [Arc<T>],
    order: impl Fn(&T, &T) -> Ordering,
) -> Vec<Change<'a, T>> {
    let mut changes = Vec::new();
    while let ([before, rest_of_old @ ..], [after, rest_of_new @ ..]) = (old, new) {
        if Arc::ptr_eq(before, after) {
            (old, new) = (rest_of_old, rest_of_new);
            continue;
        }
        let change;
        (change, old, new) = match order(before, after) {
            Ordering::Less => (Change::Removed(before), rest_of_old, new),
            Ordering::Greater => (Change::Added(after), old, rest_of_new),
            Ordering::Equal => {
                (Change::Updated { old: before, new: after }, rest_of_old, rest_of_new)
            }
        };
        changes.push(change);
    }
    changes.extend(old.iter().map(Change::Removed));
    changes.extend(new.iter().map(Change::Added));
    changes
}

/// Returns the objects that only `old` has, and those that only `new` has, as [`between`] finds
/// them. An updated object is in both.
pub fn removed_and_added<'a, T>(
    old: &'a [Arc<T>],
    new: &'a [Arc<T>],
    order: impl Fn(&T, &T) -> Ordering,
) -> (Vec<&'a Arc<T>>, Vec<&'a Arc<T>>) {
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    for change in between(old, new, order) {
        match change {
            Change::Removed(old) => removed.push(old),
            Change::Added(new) => added.push(new),
            Change::Updated { old, new } => {
                removed.push(old);
                added.push(new);
            }
        }
    }
    (removed, added)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn additions_updates_and_removals_are_found_at_the_ends_and_in_the_middle() {
        let [a, b, c, new_c, d, e, f] = ["a", "b", "c", "c", "d", "e", "f"].map(Arc::new);
        let old = [&a, &b, &c, &e].map(Arc::clone);
        let new = [&b, &new_c, &d, &e, &f].map(Arc::clone);
        let updated = Change::Updated { old: &c, new: &new_c };
        assert_eq!(
            between(&old, &new, Ord::cmp),
            [Change::Removed(&a), updated, Change::Added(&d), Change::Added(&f)]
        );
        assert_eq!(between(&new, &old, Ord::cmp).last(), Some(&Change::Removed(&f)));
        assert_eq!(between(&old, &old, Ord::cmp), []);
        assert_eq!(removed_and_added(&old, &new, Ord::cmp), (vec![&a, &c], vec![&new_c, &d, &f]));
    }
}
