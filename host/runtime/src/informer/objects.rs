//! The objects of one cache, kept as the list that readers are given.
//!
//! A list that a reader holds must not change, and copying one touches every object. So the lists that
//! readers have let go are brought up to date and used again, which touches only what has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::list::List;

/// A list that has missed more edits than this is given up, so that it keeps few old objects alive.
const MAX_MISSED: usize = 256;

#[derive(Debug)]
pub(super) struct Objects<T> {
    /// The sorted keys, each `name` or `namespace/name`. `list` has the objects in the same order.
    keys: Vec<Box<str>>,
    list: List<T>,
    earlier: Vec<Earlier<T>>,
}

/// A list that readers were given, and the edits that it has missed since.
#[derive(Debug)]
struct Earlier<T> {
    list: List<T>,
    missed: Vec<Edit<T>>,
}

/// A change at one index of a list.
#[derive(Debug)]
enum Edit<T> {
    Insert(usize, Arc<T>),
    Replace(usize, Arc<T>),
    Remove(usize),
}

impl<T> Objects<T> {
    pub fn new(objects: BTreeMap<Box<str>, Arc<T>>) -> Self {
        let list = objects.values().cloned().collect();
        Self { keys: objects.into_keys().collect(), list, earlier: Vec::new() }
    }

    pub fn list(&self) -> &List<T> {
        &self.list
    }

    pub fn get(&self, key: &str) -> Option<&Arc<T>> {
        self.find(key).ok().map(|index| &self.list[index])
    }

    /// Adds or replaces the object with this key, or removes it if `object` is None.
    pub fn set(&mut self, key: Box<str>, object: Option<T>) {
        let edit = match (self.find(&key), object.map(Arc::new)) {
            (Ok(index), Some(object)) => Edit::Replace(index, object),
            (Ok(index), None) => {
                self.keys.remove(index);
                Edit::Remove(index)
            }
            (Err(index), Some(object)) => {
                self.keys.insert(index, key);
                Edit::Insert(index, object)
            }
            (Err(_), None) => return,
        };
        self.earlier.retain_mut(Earlier::catch_up);
        if self.list.is_shared() {
            let current = self.earlier.iter().position(|it| it.missed.is_empty());
            // If there is none, the edit below copies the list.
            let next = current.map(|index| self.earlier.swap_remove(index).list);
            let next = next.unwrap_or_else(|| self.list.clone());
            let list = std::mem::replace(&mut self.list, next);
            self.earlier.push(Earlier { list, missed: Vec::new() });
        }
        self.earlier.iter_mut().for_each(|earlier| earlier.missed.push(edit.clone()));
        edit.apply(&mut self.list);
    }

    fn find(&self, key: &str) -> Result<usize, usize> {
        self.keys.binary_search_by(|other| (**other).cmp(key))
    }
}

impl<T> Earlier<T> {
    /// Applies the missed edits, unless a reader still holds the list. Returns whether to keep it.
    fn catch_up(&mut self) -> bool {
        if !self.list.is_shared() {
            self.missed.drain(..).for_each(|edit| edit.apply(&mut self.list));
        }
        self.missed.len() < MAX_MISSED
    }
}

impl<T> Edit<T> {
    fn apply(self, list: &mut List<T>) {
        match self {
            Self::Insert(index, object) => list.insert(index, object),
            Self::Replace(index, object) => list[index] = object,
            Self::Remove(index) => _ = list.remove(index),
        }
    }
}

impl<T> Clone for Edit<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Insert(index, object) => Self::Insert(*index, object.clone()),
            Self::Replace(index, object) => Self::Replace(*index, object.clone()),
            Self::Remove(index) => Self::Remove(*index),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(list: &List<u32>) -> Vec<u32> {
        list.iter().map(|value| **value).collect()
    }

    #[test]
    fn each_reader_keeps_what_it_saw_however_rarely_it_reads() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut objects, mut model) = (Objects::new(BTreeMap::new()), BTreeMap::new());
        let mut readers = [1, 3, 40, 600].map(|period| (period, List::default(), Vec::new()));
        for step in 0..5000 {
            let key: Box<str> = random.u8(..30).to_string().into();
            let value = (random.u8(..3) > 0).then_some(step);
            objects.set(key.clone(), value);
            _ = match value {
                Some(value) => model.insert(key.clone(), value),
                None => model.remove(&key),
            };
            assert_eq!(objects.get(&key).map(|it| **it), value);
            for (period, list, seen) in &mut readers {
                if random.u32(..*period) == 0 {
                    (*list, *seen) = (objects.list().clone(), model.values().copied().collect());
                }
                assert_eq!(values(list), *seen);
            }
            assert!(objects.earlier.len() <= readers.len() + 1);
        }
    }

    #[test]
    fn one_reader_that_keeps_up_is_given_two_lists_by_turns() {
        let mut objects = Objects::new([("a".into(), Arc::new(0))].into());
        let (mut held, mut addresses) = (objects.list().clone(), Vec::new());
        for value in 1..=6 {
            objects.set("a".into(), Some(value));
            assert_eq!(values(&held), [value - 1]);
            held = objects.list().clone();
            addresses.push(held.as_ptr());
            assert_eq!(objects.earlier.len(), 1);
        }
        assert_eq!(addresses, addresses[..2].repeat(3));
    }
}
